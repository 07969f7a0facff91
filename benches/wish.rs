//! WISH on critical Ising grids, on one thread: the time to a proof in each mode, and the time and
//! the error of each code on the 10×10 grid. `examples/wish.rs` plots the latter.

#[path = "../examples/shared/wish.rs"]
mod setting;

use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use partita::exact::Exact;
use partita::wish::{Code, Mode, Wish};
use partita::{Control, Estimator, Seed};

fn main() {
    let mut criterion =
        Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(1)).configure_from_args();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let proofs = [
        ("levels", 6, Mode::Levels),
        ("chain", 6, Mode::Chain),
        ("chain", 7, Mode::Chain),
        ("sum", 6, Mode::Sum { epsilon: 0.1 }),
    ];
    let proofs = proofs.map(|(name, side, mode)| (name, side, mode, Code::Dense, Control::default()));
    let codes = setting::CODES
        .map(|(name, code)| (name, 10, Mode::Levels, code, Control::default().with_work_limit(1_000_000_000)));

    let mut group = criterion.benchmark_group("wish");
    group.sampling_mode(SamplingMode::Flat);
    for (name, side, mode, code, control) in proofs.into_iter().chain(codes) {
        let (model, wish) = (setting::critical_grid(side).unwrap(), Wish { mode, code, ..Wish::default() });
        let truth = Exact::default().estimate(&model, Seed::from(0), &Control::default()).unwrap().value.estimate;
        let mut errors = Vec::new();
        group.bench_function(format!("{side}x{side}/{name}"), |bencher| {
            bencher.iter(|| {
                let run = pool.install(|| wish.estimate(&model, Seed::from(errors.len() as u64), &control));
                errors.push(run.unwrap().value.estimate - truth);
            });
        });
        if let Some(worst) = errors.iter().map(|error| error.abs()).reduce(f64::max) {
            println!(
                "error in ln Z: mean {:+.2}, worst {worst:.2}\n",
                errors.iter().sum::<f64>() / errors.len() as f64
            );
        }
    }
    group.finish();
    criterion.final_summary();
}
