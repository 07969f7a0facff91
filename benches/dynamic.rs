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
/// Regimes are measured on the square of this many variables.
const SIDE: usize = 100;
const STREAM_TIME: Duration = Duration::from_millis(250);
/// The work that a first draw or one edit may take, in sweeps of the model.
const LIMIT_SWEEPS: u64 = 4000;

struct Row {
    family: &'static str,
    strength: f64,
    engines: &'static [Engine],
    model: fn(f64) -> Model,
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    // `cargo test --benches` only checks that this starts.
    if !std::env::args().any(|word| word == "--bench") {
        return;
    }
    // An engine that fails is spared the stronger models of that family.
    let mut failed = Vec::new();
    for Row { family, strength, engines, model } in rows() {
        let mut built = None;
        for &engine in engines {
            let name = format!("{family} {strength} {}", engine.name());
            if failed.contains(&(family, engine)) || !words.iter().all(|word| name.split(' ').any(|part| part == word))
            {
                continue;
            }
            let model = built.get_or_insert_with(|| model(strength));
            let measure = if family.starts_with("static") { static_draw } else { stream };
            let outcome = measure(model, engine).inspect_err(|_| failed.push((family, engine)));
            println!("{name:42} {}", outcome.unwrap_or_else(|cause| cause));
        }
    }
}

fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    let mut add = |family, engines, strengths: &[f64], model| {
        rows.extend(strengths.iter().map(|&strength| Row { family, strength, engines, model }));
    };
    let auto: &[Engine] = &[Engine::Auto];
    add(
        "scaling 100 ising",
        auto,
        &[0.1, 0.3, 0.35],
        (|beta| families::ising(torus(100), beta).unwrap()) as fn(f64) -> _,
    );
    add("scaling 1024 ising", auto, &[0.1, 0.3, 0.35], |beta| families::ising(torus(1024), beta).unwrap());
    add("scaling 100 hardcore", auto, &[1.5], |lambda| families::hardcore(torus(100), lambda).unwrap());
    add("scaling 1024 hardcore", auto, &[1.5], |lambda| families::hardcore(torus(1024), lambda).unwrap());
    add("static 1024 colouring", &[Engine::Cftp], &[12.0], |q| families::colouring(torus(1024), q as usize).unwrap());

    let mut regime = |family, strengths: &[f64], model| add(family, &ENGINES, strengths, model);
    regime("regime torus ising", &[0.1, 0.125, 0.15, 0.2, 0.3, 0.4, 0.45], |beta| {
        families::ising(torus(SIDE), beta).unwrap()
    });
    regime("regime torus hardcore", &[0.3, 0.5, 0.7, 1.0, 2.0, 3.0], |lambda| {
        families::hardcore(torus(SIDE), lambda).unwrap()
    });
    regime("regime torus potts3", &[0.2, 0.4, 0.6, 0.8], |beta| families::potts(torus(SIDE), 3, beta).unwrap());
    regime("regime torus colouring", &[20.0, 12.0, 9.0, 8.0], |q| {
        families::colouring(torus(SIDE), q as usize).unwrap()
    });
    regime("regime regular ising", &[0.1, 0.2, 0.3, 0.5, 0.6], |beta| families::ising(&cubic(), beta).unwrap());
    regime("regime regular hardcore", &[0.5, 1.0, 2.0, 3.0, 5.0], |lambda| {
        families::hardcore(&cubic(), lambda).unwrap()
    });
    regime("regime 3-sat", &[0.2, 0.4, 0.6, 0.8, 1.0], |density| random_formula(3, density));
    regime("regime 5-sat", &[0.2, 0.4, 0.6, 1.0], |density| random_formula(5, density));
    regime("hub", &[10_000.0], |leaves| star(leaves as u32));
    rows
}

fn torus(side: usize) -> Lattice {
    Lattice::torus(side, side)
}

fn cubic() -> Graph {
    random_regular(SIDE * SIDE, 3, Seed::from(1)).unwrap()
}

fn limited(model: &Model) -> Control {
    Control::default().with_work_limit(LIMIT_SWEEPS * model.variable_count() as u64)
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

fn static_draw(model: &Model, engine: Engine) -> Result<String, String> {
    let (control, started) = (limited(model), ProcessTime::now());
    let drawn = engine.start(model, Seed::from(1), &control).and_then(|mut sampler| sampler.draws(1, &control));
    drawn.map(|_| format!("first draw {:8.3} s", started.elapsed().as_secs_f64())).map_err(|error| error.to_string())
}

fn stream(model: &Model, engine: Engine) -> Result<String, String> {
    let (control, started) = (limited(model), ProcessTime::now());
    let mut dynamic = Dynamic::new(model, Options { engine, draws: 1 }, Seed::from(1), &control).unwrap();
    if dynamic.status() != Status::Current {
        return Err(format!("no first draw: {}", dynamic.status().name()));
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

        let started = ProcessTime::now();
        for edit in &round {
            let update = dynamic.apply(std::slice::from_ref(edit), &control).unwrap();
            if update.status != Status::Current {
                return Err(format!("first draw {first_draw:8.3} s   an edit stopped: {}", update.status.name()));
            }
            work += update.work;
        }
        (spent, edits) = (spent + started.elapsed(), edits + round.len());
    }
    let (micros, work) = (spent.as_secs_f64() * 1e6 / edits as f64, work as f64 / edits as f64);
    Ok(format!("first draw {first_draw:8.3} s   edit {micros:9.2} µs   work {work:8.0}"))
}
