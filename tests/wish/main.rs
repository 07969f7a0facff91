//! Parity cells, their optimisers, and the coverage of every mode, against enumeration.

mod cells;
#[path = "../common/mod.rs"]
mod common;
mod coverage;
mod labels;

use partita::{Model, Seed};
use rand::RngExt;

/// A ring with chords that simplification leaves whole: mixed domains and asymmetric tables, and if
/// `hard` also zeros and a long clause.
fn ring(seed: u64, binary: usize, hard: bool) -> Model {
    let (mut rng, mut builder) = (Seed::from(seed).rng(2), Model::builder());
    builder.variables(binary, 2).unwrap();
    builder.variable(3 + 2 * (seed % 2) as usize).unwrap();
    let spread = [0.01, 0.7, 3.0][seed as usize % 3];
    for (first, step) in (0..=binary).map(|at| (at, 1)).chain([(0, 3), (2, 3)]) {
        let scope = [first, (first + step) % (binary + 1)];
        let mut ln_weights: Vec<f64> =
            (0..builder.table_size(&scope).unwrap()).map(|_| rng.random_range(-spread..spread)).collect();
        if hard && first % 3 == 0 {
            ln_weights[3] = f64::NEG_INFINITY;
        }
        builder.log_factor(&scope, &ln_weights).unwrap();
    }
    if hard {
        builder.clause(&(0..5).map(|variable| (variable, variable % 3 > 0)).collect::<Vec<_>>()).unwrap();
    }
    builder.build()
}
