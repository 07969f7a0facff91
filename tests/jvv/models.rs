//! Models and helpers for these tests.

use partita::jvv::oracle::{Balls, Component, Oracle, Walks};
use partita::jvv::{Inference, Scene};
use partita::model::families;
use partita::{Control, Interval, Method, Model, Seed};
use petgraph::graph::UnGraph;
use rand::RngExt;
use rand::seq::index::sample;

use crate::common::{Enumeration, random_model};

/// Two-valued variables on a multigraph with many cycles, with evidence. Some edges forbid one pair
/// of states, and the weights are raised to the power `stretch`.
pub fn pairwise(seed: u64, stretch: f64) -> Model {
    let mut rng = Seed::from(seed).rng(1);
    let (mut builder, count) = (Model::builder(), rng.random_range(2..=9));
    builder.variables(count, 2).unwrap();
    let risky: Vec<usize> = (0..count).map(|_| rng.random_range(0..2)).collect();
    let zeros = [0.0, 0.3, 1.0][rng.random_range(0..3)];
    for _ in 0..rng.random_range(1..=3 * count) {
        let arity = rng.random_range(1..=4).min(2);
        let scope = sample(&mut rng, count, arity).into_vec();
        let mut table: Vec<f64> = (0..1 << arity).map(|_| (stretch * rng.random_range(-1.0..1.0)).exp()).collect();
        if arity == 2 && rng.random_bool(zeros) {
            table[if rng.random_bool(0.97) { 2 * risky[scope[0]] + risky[scope[1]] } else { rng.random_range(0..4) }] =
                0.0;
        }
        builder.factor(&scope, &table).unwrap();
    }
    let evidence: Vec<_> = (0..count).map(|v| (v, rng.random_range(0..20))).filter(|&(_, state)| state < 2).collect();
    builder.build().given(evidence).unwrap()
}

/// A ring of mixed domains with some chords and zeros, so that balls of several radii have a boundary.
pub fn ring(seed: u64) -> Model {
    let mut rng = Seed::from(seed).rng(2);
    let (mut builder, count) = (Model::builder(), rng.random_range(5..=8));
    for _ in 0..count {
        builder.variable([2, 2, 3][rng.random_range(0..3)]).unwrap();
    }
    for first in 0..count {
        let scope: Vec<usize> = (0..[2, 2, 2, 3][rng.random_range(0..4)]).map(|step| (first + step) % count).collect();
        let weight = |_| if rng.random_bool(0.15) { 0.0 } else { rng.random_range(0.5..2.0) };
        let table: Vec<f64> = (0..builder.table_size(&scope).unwrap()).map(weight).collect();
        builder.factor(&scope, &table).unwrap();
    }
    builder.build()
}

/// One of every kind in turn, with weights up to 10^±300.
pub fn varied(seed: u64) -> Model {
    match seed % 6 {
        0 => random_model(seed, true),
        1 => ring(seed),
        2 | 3 => pairwise(seed, 1.0),
        4 => pairwise(seed, 30.0),
        _ => pairwise(seed, 690.0),
    }
}

pub fn hardcore(edges: &[(u32, u32)], lambda: f64) -> Model {
    families::hardcore(&UnGraph::<(), ()>::from_edges(edges), lambda).unwrap()
}

/// Each oracle that applies, with its name.
pub fn oracles(scene: &std::sync::Arc<Scene>) -> Vec<(&'static str, Box<dyn Oracle>)> {
    let mut all: Vec<(_, Box<dyn Oracle>)> =
        vec![("balls", Box::new(Balls::new(scene))), ("component", Box::new(Component::new(scene)))];
    all.extend(Walks::new(scene).map(|walks| ("walks", Box::new(walks) as _)));
    all
}

/// Inference with the one oracle of this name.
pub fn only(name: &str, model: &Model) -> Inference {
    let scene = Scene::new(model, &Control::default()).unwrap();
    let chosen = oracles(&scene).into_iter().filter(|oracle| oracle.0 == name).map(|oracle| oracle.1).collect();
    Inference::with_oracles(scene, chosen)
}

/// Whether `bounds` meet a value from enumeration, whose own relative error is at most `rounding`.
pub fn covers(bounds: Interval, value: f64, rounding: f64) -> bool {
    let margin = rounding * value.abs() + 1e-307;
    bounds.lower <= value + margin && value - margin <= bounds.upper
}

pub fn p_value(method: &dyn Method, model: &Model, draws: u64) -> f64 {
    let control = Control::default();
    let mut sampler = method.start(model, Seed::from(7), &control).unwrap();
    let draws = sampler.draws(draws, &control).unwrap();
    assert_eq!(sampler.law(), partita::Law::Exact);
    Enumeration::of(model).p_value(draws.iter())
}
