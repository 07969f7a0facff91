//! Belief propagation, mini-buckets and importance sampling, against enumeration and elimination.

mod beliefs;
mod bounds;
#[path = "../common/mod.rs"]
mod common;
mod sampling;

use partita::exact::Exact;
use partita::{Control, Estimator, Model, Seed};
use rand::RngExt;
use rand::seq::index::sample;

fn exact_ln_z(model: &Model) -> f64 {
    Exact::default().estimate(model, Seed::from(0), &Control::default()).unwrap().value.estimate
}

/// A model too wide for the first mini-buckets: asymmetric tables whose logarithms lie within
/// `spread`, and if `hard` also zeros, long clauses and long parities.
fn wide_model(seed: u64, binary: usize, spread: f64, hard: bool) -> Model {
    let mut rng = Seed::from(seed).rng(1);
    let mut builder = Model::builder();
    builder.variables(binary, 2).unwrap();
    for _ in 0..3 {
        builder.variable(rng.random_range(2..6)).unwrap();
    }
    for _ in 0..rng.random_range(3 * binary..4 * binary) {
        let arity = rng.random_range(1..=3);
        let scope = sample(&mut rng, binary + 3, arity).into_vec();
        let mut entry = |_| match hard && arity == 3 && rng.random_bool(0.08) {
            true => f64::NEG_INFINITY,
            false => rng.random_range(-spread..spread),
        };
        let ln_weights: Vec<f64> = (0..builder.table_size(&scope).unwrap()).map(&mut entry).collect();
        builder.log_factor(&scope, &ln_weights).unwrap();
    }
    if hard {
        let clause: Vec<_> = sample(&mut rng, binary, 6).into_iter().map(|v| (v, rng.random())).collect();
        builder.clause(&clause).unwrap();
        builder.parity(&sample(&mut rng, binary, 7).into_vec(), rng.random()).unwrap();
    }
    builder.build()
}
