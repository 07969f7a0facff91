//! Site updates per second on each kernel, on one thread unless the name says otherwise.

mod workloads;

use criterion::{Criterion, Throughput};
use partita::chains::{ChainOptions, Chains};
use partita::glauber::{Glauber, Schedule};
use partita::local_metropolis::LocalMetropolis;
use partita::{Control, Model, Seed};

fn glauber(model: &Model, schedule: Schedule, chains: usize) -> Chains {
    let options = ChainOptions { chains, ..ChainOptions::default() };
    Glauber { schedule, options }.chains(model, Seed::from(1), &Control::default()).unwrap()
}

fn local_metropolis(model: &Model, chains: usize) -> Chains {
    let options = ChainOptions { chains, ..ChainOptions::default() };
    LocalMetropolis { options, ..LocalMetropolis::default() }.chains(model, Seed::from(1), &Control::default()).unwrap()
}

/// Times one sweep or round. The chains are only started if the benchmark is selected.
fn time(criterion: &mut Criterion, [group, name]: [&str; 2], sites: usize, threads: usize, start: impl Fn() -> Chains) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let (mut group, mut chains) = (criterion.benchmark_group(group), None);
    group.throughput(Throughput::Elements(sites as u64)).bench_function(name, |bencher| {
        let chains = chains.get_or_insert_with(&start);
        bencher.iter_custom(|sweeps| {
            let started = std::time::Instant::now();
            pool.install(|| chains.advance(sweeps, &Control::default()));
            started.elapsed()
        });
    });
}

fn main() {
    let second = std::time::Duration::from_secs(1);
    let criterion = &mut Criterion::default()
        .sample_size(10)
        .warm_up_time(second / 4)
        .measurement_time(second)
        .configure_from_args();
    let models = [
        ("A", workloads::lattice(256)),
        ("A-relabelled", workloads::relabelled_lattice(256)),
        ("B", workloads::spin_glass(100_000)),
        ("C", workloads::potts(256)),
        ("D", workloads::network(1000)),
    ];
    for (name, model) in &models {
        let sites = model.variable_count();
        for chains in [1, 64] {
            let group = format!("{name}x{chains}");
            time(criterion, [&group, "glauber"], sites * chains, 1, || glauber(model, Schedule::Chromatic, chains));
            time(criterion, [&group, "local-metropolis"], sites * chains, 1, || local_metropolis(model, chains));
        }
        for schedule in [Schedule::RandomScan, Schedule::Luby, Schedule::Metropolis] {
            time(criterion, [&format!("{name}x1"), schedule.name()], sites, 1, || glauber(model, schedule, 1));
        }
    }
    for (name, model) in [("threads-A", workloads::lattice(1024)), ("threads-B", workloads::spin_glass(1_000_000))] {
        for threads in [1, 2] {
            let start = || glauber(&model, Schedule::Chromatic, 1);
            time(criterion, [name, &threads.to_string()], model.variable_count(), threads, start);
        }
    }
    criterion.final_summary();
}
