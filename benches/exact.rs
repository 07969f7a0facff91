//! Exact inference on one thread, planning included.

use criterion::Criterion;
use partita::exact::Exact;
use partita::model::{Lattice, families, random_regular};
use partita::{Control, Estimator, Method, Model, Seed, State};

fn main() -> partita::Result<()> {
    let second = std::time::Duration::from_secs(1);
    let mut criterion =
        Criterion::default().sample_size(10).warm_up_time(second / 4).measurement_time(second).configure_from_args();
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("no pool exists yet");
    let (exact, seed, control) = (Exact::default(), Seed::from(1), &Control::default());

    let models: [(&str, Model); 4] = [
        ("ising-20x20", families::ising(Lattice::grid(20, 20), 0.4)?),
        ("potts-5x5-16-states", families::potts(Lattice::grid(5, 5), 16, 1.0)?),
        ("cubic-160", families::ising(&random_regular(160, 3, seed)?, 0.4)?),
        ("path-100000", families::ising(Lattice::grid(1, 100_000), 0.4)?),
    ];
    for (name, model) in &models {
        let mut group = criterion.benchmark_group(*name);
        group.bench_function("ln-z", |bencher| bencher.iter(|| exact.estimate(model, seed, control).unwrap()));
        group.bench_function("marginals", |bencher| bencher.iter(|| exact.marginals(model, seed, control).unwrap()));
        group.bench_function("most-probable", |bencher| {
            bencher.iter(|| exact.most_probable(model, seed, control).unwrap())
        });
        group.bench_function("1000-draws", |bencher| {
            bencher.iter(|| exact.start(model, seed, control)?.sample(1000, &mut |_: &[State]| (), control).map(drop));
        });
    }

    let model = families::potts(Lattice::grid(4, 16), 3, 0.5)?;
    let rows: Vec<Vec<_>> =
        (0..10_000).map(|row| (row % 7..64).step_by(7).map(|at| (at, (row + at) % 3)).collect()).collect();
    criterion.bench_function("potts-4x16/10000-rows", |bencher| {
        bencher.iter(|| {
            exact.rows(&model, seed).unwrap().marginals(&rows, control, |_, answer| answer.map(drop)).unwrap()
        });
    });
    criterion.final_summary();
    Ok(())
}
