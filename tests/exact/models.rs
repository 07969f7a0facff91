//! Random models that reach the vector kernels, the chains of long clauses and the simplifier.

use partita::model::{Lattice, Topology};
use partita::{Model, Seed};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand::seq::index::sample;

/// Tables over `scopes`, with log weights within `spread` of 0, and a share of `zeros`.
pub fn random_tables(seed: u64, domains: &[usize], scopes: &[Vec<usize>], (spread, zeros): (f64, f64)) -> Model {
    let mut rng = Seed::from(seed).rng(1);
    let mut builder = Model::builder();
    for &states in domains {
        builder.variable(states).unwrap();
    }
    for scope in scopes {
        let weight = |_| if rng.random_bool(zeros) { 0.0 } else { rng.random_range(-spread..=spread).exp() };
        let weights: Vec<f64> = (0..builder.table_size(scope).unwrap()).map(weight).collect();
        builder.factor(scope, &weights).unwrap();
    }
    builder.build()
}

/// A densely connected model with mixed domains and at most `most_states` states.
pub fn tangle(seed: u64, most_states: usize, weights: (f64, f64)) -> Model {
    let mut rng = Seed::from(seed).rng(0);
    let sizes: &[usize] = [&[2][..], &[2, 2, 3], &[2, 3, 5, 7], &[3, 11, 17]][seed as usize % 4];
    let mut domains = Vec::new();
    while domains.iter().product::<usize>() * sizes[sizes.len() - 1] <= most_states {
        domains.push(sizes[rng.random_range(0..sizes.len())]);
    }
    let n = domains.len();
    let scope = |_| {
        let arity = [2, 2, 3, 3, 4, 7][rng.random_range(0..6)].min(n);
        sample(&mut rng, n, arity).into_vec()
    };
    let scopes: Vec<Vec<usize>> = (0..2 * n).map(scope).collect();
    random_tables(seed, &domains, &scopes, weights)
}

/// A lattice with a different asymmetric table on each edge.
pub fn glass(rows: usize, columns: usize, states: usize, spread: f64) -> Model {
    let scopes: Vec<Vec<usize>> = Lattice::grid(rows, columns).edges().map(|(ends, _)| ends.to_vec()).collect();
    random_tables(3, &vec![states; rows * columns], &scopes, (spread, 0.0))
}

/// Clauses and parities of every length, with equivalences and evidence.
pub fn formula(seed: u64, variables: usize) -> Model {
    let mut rng = Seed::from(seed).rng(0);
    let mut builder = Model::builder();
    builder.variables(variables, 2).unwrap();
    for _ in 0..rng.random_range(1..=variables) {
        let length = [2, 2, 3, 3, 5, 6, variables][rng.random_range(0..7)];
        let scope = sample(&mut rng, variables, length).into_vec();
        match rng.random_range(0..3) {
            0 => builder.parity(&scope, rng.random()),
            _ => builder.clause(&scope.iter().map(|&variable| (variable, rng.random())).collect::<Vec<_>>()),
        }
        .unwrap();
    }
    let observed = rng.random_range(0..3);
    let evidence: Vec<_> = (0..observed).map(|variable| (variable, rng.random_range(0..2))).collect();
    builder.build().given(evidence).unwrap()
}

/// Soft tables beside weighted one-to-one constraints, which may form cycles.
pub fn paired(seed: u64) -> Model {
    let mut rng = Seed::from(seed).rng(0);
    let mut builder = Model::builder();
    builder.variables(6, 3).unwrap();
    for _ in 0..7 {
        let mut partners = [0, 1, 2];
        partners.shuffle(&mut rng);
        let is_hard = rng.random_bool(0.5);
        let weight = |at: usize| if is_hard && partners[at / 3] != at % 3 { 0.0 } else { rng.random_range(0.5..2.0) };
        let weights: Vec<f64> = (0..9).map(weight).collect();
        builder.factor(&sample(&mut rng, 6, 2).into_vec(), &weights).unwrap();
    }
    builder.build()
}

/// A Bayesian network of binary variables, each with `parents` random earlier ones if there are enough.
pub fn network(seed: u64, variables: usize, parents: usize) -> Model {
    let mut rng = Seed::from(seed).rng(0);
    let mut builder = Model::builder();
    for child in builder.variables(variables, 2).unwrap() {
        let mut scope = sample(&mut rng, child, parents.min(child)).into_vec();
        let rows: Vec<f64> = (0..1 << scope.len()).map(|_| rng.random_range(0.1..0.9)).collect();
        scope.push(child);
        builder.factor(&scope, &rows.iter().flat_map(|&p| [p, 1.0 - p]).collect::<Vec<_>>()).unwrap();
    }
    builder.build()
}
