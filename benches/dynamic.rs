//! The cost of a first draw and of an edit, for each engine on each family of models.
//!
//! `cargo bench --bench dynamic -- ising 0.3` runs the rows whose names contain every word given.
//! An edit removes a random factor of several variables, or puts it back. The cost of one edit is
//! heavy-tailed and depends on the edits before it, so each row is the mean over a long stream.

use std::time::Duration;

use cpu_time::ProcessTime;
use partita::dynamic::{Dynamic, Edit, Engine, Options, Status};
use partita::model::{Lattice, Table, families, random_regular};
use partita::{Control, Method, Model, Seed};
use rand::RngExt;
use rand::seq::index::sample;

const ENGINES: [Engine; 4] = [Engine::Cftp, Engine::Resample, Engine::SPATIAL, Engine::MCMC];
/// The number of variables at which regimes are measured.
const SIDE: usize = 100;
const STREAM_TIME: Duration = Duration::from_millis(300);

struct Row {
    name: String,
    engines: &'static [Engine],
    /// The time allowed for a first draw, or for one edit.
    limit: Duration,
    model: Box<dyn Fn() -> Model>,
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    // `cargo test --benches` only checks that this starts.
    if !std::env::args().any(|word| word == "--bench") {
        return;
    }
    for row in rows() {
        let mut model = None;
        for &engine in row.engines {
            let name = format!("{} {}", row.name, engine.name());
            if words.iter().all(|word| name.split(' ').any(|part| part == word)) {
                let model = model.get_or_insert_with(&row.model);
                let measure = if row.name.starts_with("static") { static_draw } else { stream };
                println!("{name:42} {}", measure(model, engine, row.limit));
            }
        }
    }
}

fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    let mut add = |name: String, engines, seconds, model| {
        rows.push(Row { name, engines, limit: Duration::from_secs_f64(seconds), model });
    };
    let torus = |side| Lattice::torus(side, side);
    for side in [100, 1024] {
        for beta in [0.1, 0.3, 0.35] {
            let model = move || families::ising(torus(side), beta).unwrap();
            add(format!("scaling ising {beta} {side}"), &[Engine::Auto], 60.0, Box::new(model) as Box<dyn Fn() -> _>);
        }
        add(
            format!("scaling hardcore 1.5 {side}"),
            &[Engine::Auto],
            60.0,
            Box::new(move || families::hardcore(torus(side), 1.5).unwrap()),
        );
    }
    add(
        "static colouring 12 1024".into(),
        &[Engine::Cftp],
        120.0,
        Box::new(move || families::colouring(torus(1024), 12).unwrap()),
    );

    let regular = || random_regular(SIDE * SIDE, 3, Seed::from(1)).unwrap();
    let mut family = |name: &str, strengths: &[f64], model: fn(f64, &dyn Fn() -> Graph) -> Model| {
        for &strength in strengths {
            add(format!("regime {name} {strength}"), &ENGINES, 1.0, Box::new(move || model(strength, &regular)));
        }
    };
    family("torus ising", &[0.1, 0.125, 0.15, 0.2, 0.3, 0.35, 0.4], |beta, _| {
        families::ising(Lattice::torus(SIDE, SIDE), beta).unwrap()
    });
    family("torus hardcore", &[0.3, 0.5, 1.0, 1.5, 2.0, 3.0], |lambda, _| {
        families::hardcore(Lattice::torus(SIDE, SIDE), lambda).unwrap()
    });
    family("torus potts3", &[0.2, 0.4, 0.6], |beta, _| families::potts(Lattice::torus(SIDE, SIDE), 3, beta).unwrap());
    family("torus colouring", &[20.0, 12.0, 10.0, 9.0], |colours, _| {
        families::colouring(Lattice::torus(SIDE, SIDE), colours as usize).unwrap()
    });
    family("regular ising", &[0.1, 0.2, 0.3, 0.4, 0.5], |beta, graph| families::ising(&graph(), beta).unwrap());
    family("regular hardcore", &[0.5, 1.0, 2.0, 3.0], |lambda, graph| families::hardcore(&graph(), lambda).unwrap());
    family("3-sat", &[0.2, 0.4, 0.6, 0.8, 1.0, 1.5], |density, _| random_formula(3, density));
    family("5-sat", &[0.2, 0.4, 0.6, 1.0, 1.5], |density, _| random_formula(5, density));
    add("hub 10000".into(), &ENGINES, 5.0, Box::new(|| star(10_000)));
    rows
}

type Graph = petgraph::graph::UnGraph<(), ()>;

/// Random clauses of `width` literals, `density` of them for each variable.
fn random_formula(width: usize, density: f64) -> Model {
    let (mut builder, mut rng, variables) = (Model::builder(), Seed::from(1).rng(0), SIDE * SIDE);
    builder.variables(variables, 2).unwrap();
    for _ in 0..(density * variables as f64) as usize {
        let scope = sample(&mut rng, variables, width);
        builder.clause(&scope.iter().map(|variable| (variable, rng.random())).collect::<Vec<_>>()).unwrap();
    }
    builder.build()
}

fn star(leaves: u32) -> Model {
    families::ising(&Graph::from_edges((1..=leaves).map(|leaf| (0, leaf))), 1.0 / f64::from(leaves)).unwrap()
}

fn static_draw(model: &Model, engine: Engine, limit: Duration) -> String {
    let (control, started) = (Control::default().with_time_limit(limit), ProcessTime::now());
    match engine.start(model, Seed::from(1), &control).and_then(|mut sampler| sampler.draws(1, &control)) {
        Ok(_) => format!("first draw {:8.3} s", started.elapsed().as_secs_f64()),
        Err(error) => error.to_string(),
    }
}

fn stream(model: &Model, engine: Engine, limit: Duration) -> String {
    let started = ProcessTime::now();
    let control = Control::default().with_time_limit(limit);
    let mut dynamic = Dynamic::new(model, Options { engine, draws: 1 }, Seed::from(1), &control).unwrap();
    if dynamic.status() != Status::Current {
        return format!("no first draw: {}", dynamic.status().name());
    }
    let first_draw = started.elapsed().as_secs_f64();

    let joint: Vec<usize> = (0..model.factor_count()).filter(|&factor| model.scope(factor).len() > 1).collect();
    let mut numbers = joint.clone();
    let mut rng = Seed::from(2).rng(0);
    let (mut spent, mut edits, mut work) = (Duration::ZERO, 0, 0);
    while spent < STREAM_TIME {
        // The edits are prepared off the clock. Each factor stays out for the length of a round.
        let picks = sample(&mut rng, joint.len(), 64).into_vec();
        let factors: Vec<_> = picks.iter().map(|&pick| model.factor(joint[pick])).collect();
        let scopes: Vec<Vec<usize>> =
            factors.iter().map(|factor| factor.scope.iter().map(|&v| v as usize).collect()).collect();
        let literals = |scope: &[usize], table| match table {
            Table::Clause(forbidden) => {
                scope.iter().zip(forbidden).map(|(&variable, &state)| (variable, state == 0)).collect()
            }
            _ => Vec::new(),
        };
        let clauses: Vec<Vec<_>> =
            factors.iter().zip(&scopes).map(|(factor, scope)| literals(scope, factor.table)).collect();
        let removals = picks.iter().map(|&pick| Edit::RemoveFactor { factor: numbers[pick] });
        let additions =
            factors.iter().zip(&scopes).zip(&clauses).map(|((factor, scope), literals)| match factor.table {
                Table::Dense(weights) => Edit::AddFactor { scope, weights },
                _ => Edit::AddClause { literals },
            });
        let round: Vec<Edit<'_>> = removals.chain(additions).collect();
        picks.iter().zip(dynamic.next_factor()..).for_each(|(&pick, number)| numbers[pick] = number);

        let (control, started) = (Control::default().with_time_limit(4 * limit), ProcessTime::now());
        for edit in &round {
            let update = dynamic.apply(std::slice::from_ref(edit), &control).unwrap();
            if update.status != Status::Current {
                return format!("first draw {first_draw:8.3} s   an edit stopped: {}", update.status.name());
            }
            work += update.work;
        }
        (spent, edits) = (spent + started.elapsed(), edits + round.len());
    }
    let (micros, work) = (spent.as_secs_f64() * 1e6 / edits as f64, work as f64 / edits as f64);
    format!("first draw {first_draw:8.3} s   edit {micros:9.2} µs   work {work:8.0}")
}
