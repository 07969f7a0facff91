//! Bytes of text per second through each reader: `cargo bench --bench read`.

use std::fmt::Write;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use partita::io::{self, Labels, ReadOptions, Source};
use partita::model::{Lattice, families, random_regular};
use partita::{Model, Seed};
use rand::{Rng, RngExt};

const VARIABLES: usize = 100_000;

fn uai(model: &Model) -> Vec<u8> {
    let mut text = Vec::new();
    io::write_uai(model, &mut text).unwrap();
    text
}

fn spin_glass(rng: &mut impl Rng) -> Model {
    let graph = random_regular(VARIABLES, 6, Seed::from(1)).unwrap();
    families::ising_with(&graph, 0.3, |_| rng.random_range(-1.0..1.0), |_| 0.0).unwrap()
}

/// Large tables of short numbers, which is the most parsing for each byte.
fn dense_tables(rng: &mut impl Rng) -> Model {
    let mut builder = Model::builder();
    builder.variables(100, 100).unwrap();
    for variable in 1..100 {
        let weights: Vec<f64> = (0..10_000).map(|_| f64::from(rng.random_range(0..10_000)) / 1e4).collect();
        builder.factor(&[variable - 1, variable], &weights).unwrap();
    }
    builder.build()
}

fn lines(header: String, count: usize, mut line: impl FnMut(usize) -> String) -> Vec<u8> {
    (0..count).fold(header, |text, index| text + &line(index) + "\n").into_bytes()
}

fn three_sat(rng: &mut impl Rng) -> Vec<u8> {
    let mut literal = || rng.random_range(1..=VARIABLES as i32) * if rng.random() { 1 } else { -1 };
    let header = format!("p cnf {VARIABLES} {}\n", 4 * VARIABLES);
    lines(header, 4 * VARIABLES, |_| format!("{} {} {} 0", literal(), literal(), literal()))
}

fn coupling_list(rng: &mut impl Rng) -> Vec<u8> {
    lines("# vartype=SPIN\n".to_owned(), 3 * VARIABLES, |edge| {
        format!("{} {} {:.6}", edge / 3, rng.random_range(0..VARIABLES), rng.random_range(-1.0..1.0))
    })
}

fn network(variables: usize, rng: &mut impl Rng) -> Vec<u8> {
    lines("network chain {}\n".to_owned(), variables, |child| {
        let mut text = format!("variable v{child} {{ type discrete [ 2 ] {{ absent, present }}; }}\n");
        if child == 0 {
            return text + "probability ( v0 ) { table 0.5, 0.5; }";
        }
        writeln!(text, "probability ( v{child} | v{} ) {{", child - 1).unwrap();
        for state in ["absent", "present"] {
            let p: f64 = rng.random();
            writeln!(text, "  ({state}) {p:.7}, {:.7};", 1.0 - p).unwrap();
        }
        text + "}"
    })
}

fn read_model(text: &[u8], beta: Option<f64>) -> Model {
    let options = ReadOptions { beta, ..ReadOptions::default() };
    io::read_model_from(Source::new("text", text).unwrap(), &options).unwrap().model
}

fn readers(criterion: &mut Criterion) {
    let rng = &mut Seed::from(1).rng(0);
    let mut group = criterion.benchmark_group("read");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    for (name, text, beta) in [
        ("uai/lattice", uai(&families::ising(Lattice::torus(512, 512), 0.4).unwrap()), None),
        ("uai/spin-glass", uai(&spin_glass(rng)), None),
        ("uai/dense-tables", uai(&dense_tables(rng)), None),
        ("uai/hardcore", uai(&families::hardcore(Lattice::torus(512, 512), 2.0).unwrap()), None),
        ("cnf", three_sat(rng), None),
        ("coo", coupling_list(rng), Some(0.3)),
        ("bif", network(20_000, rng), None),
    ] {
        group.throughput(Throughput::BytesDecimal(text.len() as u64));
        group.bench_function(name, |bencher| bencher.iter(|| read_model(&text, beta)));
    }

    let labels = Labels::of(&read_model(&network(10, rng), None));
    let header = (0..10).map(|variable| format!("v{variable}")).collect::<Vec<_>>().join(",") + "\n";
    let table = lines(header, 10_000, |_| [(); 10].map(|()| ["absent", "present"][rng.random_range(0..2)]).join(","));
    group.throughput(Throughput::BytesDecimal(table.len() as u64));
    group.bench_function("csv-evidence", |bencher| {
        bencher.iter(|| io::read_evidence_from(Source::new("cases.csv", &table[..]).unwrap(), &labels, None).unwrap());
    });
}

criterion_group!(benches, readers);
criterion_main!(benches);
