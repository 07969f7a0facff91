//! Time for one effective sample, as the size and the degree grow. Each benchmark also prints the
//! synchronous steps that the sample takes: one for each colour class, or three for each round.

#[path = "../examples/shared/mixing.rs"]
mod mixing;

use std::time::{Duration, Instant};

use criterion::Criterion;
use partita::Control;

fn main() {
    let second = Duration::from_secs(1);
    let mut criterion =
        Criterion::default().sample_size(10).warm_up_time(second / 4).measurement_time(second).configure_from_args();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for (family, build) in [("colourings", mixing::colourings as fn(_, _) -> _), ("ising", mixing::ising)] {
        for (variables, degree) in [(512, 4), (4096, 4), (32768, 4), (512, 8), (512, 16), (512, 32)] {
            let model = build(variables, degree).unwrap();
            let mut group = criterion.benchmark_group(format!("{family}/n={variables}/degree={degree}"));
            for (name, filter) in mixing::CONTENDERS {
                let mut measured = None;
                group.bench_function(name, |bencher| {
                    let (chains, steps) = measured.get_or_insert_with(|| {
                        let mut chains = mixing::start(&model, filter).unwrap();
                        let steps = mixing::steps_per_sample(&mut chains, 20_000).unwrap();
                        let synchronous = steps * chains.synchronous_steps() as f64;
                        println!("\n{steps:.1} sweeps or rounds, {synchronous:.1} synchronous steps");
                        (chains, steps)
                    });
                    bencher.iter_custom(|samples| {
                        let started = Instant::now();
                        pool.install(|| chains.advance(samples, &Control::default()));
                        started.elapsed().mul_f64(*steps)
                    });
                });
            }
        }
    }
    criterion.final_summary();
}
