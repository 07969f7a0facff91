//! Oracles and models that the integration tests share.
#![allow(dead_code, reason = "each test binary uses its own part")]

use partita::model::Table;
use partita::{Model, Seed, State};
use rand::RngExt;
use rand::seq::index::sample;
use statrs::distribution::{ChiSquared, ContinuousCDF};

/// The chance that one check of a correct sampler fails.
pub const FALSE_ALARM: f64 = 1e-6;

/// A model's whole law, by visiting every state.
pub struct Enumeration {
    pub domains: Vec<State>,
    /// By state, the last variable running fastest. NaN if no state is feasible.
    pub probabilities: Vec<f64>,
    pub ln_z: f64,
}

impl Enumeration {
    pub fn of(model: &Model) -> Self {
        let mut law = Self { domains: model.domains().to_vec(), probabilities: Vec::new(), ln_z: 0.0 };
        let count: usize = law.domains.iter().map(|&states| usize::from(states)).product();
        let ln_weights: Vec<f64> = (0..count).map(|index| model.ln_weight(&law.state(index))).collect();
        let top = ln_weights.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = ln_weights.iter().map(|ln| (ln - top).exp()).sum();
        law.ln_z = top + total.ln();
        law.probabilities = ln_weights.iter().map(|ln| (ln - top).exp() / total).collect();
        law
    }

    pub fn is_feasible(&self) -> bool {
        self.ln_z > f64::NEG_INFINITY
    }

    pub fn state(&self, mut index: usize) -> Vec<State> {
        let mut state = vec![0; self.domains.len()];
        for (value, &states) in state.iter_mut().zip(&self.domains).rev() {
            *value = (index % usize::from(states)) as State;
            index /= usize::from(states);
        }
        state
    }

    pub fn index(&self, state: &[State]) -> usize {
        assert_eq!(state.len(), self.domains.len());
        state.iter().zip(&self.domains).fold(0, |index, (&value, &states)| {
            assert!(value < states);
            index * usize::from(states) + usize::from(value)
        })
    }

    pub fn marginal(&self, variable: usize) -> Vec<f64> {
        let mut marginal = vec![0.0; self.domains[variable].into()];
        for (index, probability) in self.probabilities.iter().enumerate() {
            marginal[usize::from(self.state(index)[variable])] += probability;
        }
        marginal
    }

    /// The chi-square p-value of independent draws against the joint law; 0 if one is infeasible.
    pub fn p_value<'a>(&self, draws: impl IntoIterator<Item = &'a [State]>) -> f64 {
        let mut counts = vec![0.0; self.probabilities.len()];
        draws.into_iter().for_each(|draw| counts[self.index(draw)] += 1.0);
        chi_square_p_value(&counts, &self.probabilities)
    }
}

/// Rare cells are pooled, so that the statistic follows its limit law far into the tail.
pub fn chi_square_p_value(counts: &[f64], probabilities: &[f64]) -> f64 {
    const LEAST_EXPECTED: f64 = 25.0;
    let total: f64 = counts.iter().sum();
    assert!(total > 0.0, "no draws");
    let mut cells: Vec<(f64, f64)> = probabilities.iter().map(|p| p * total).zip(counts.iter().copied()).collect();
    if cells.iter().any(|&(expected, seen)| expected == 0.0 && seen > 0.0) {
        return 0.0;
    }
    cells.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut pooled = vec![(0.0, 0.0)];
    for (expected, seen) in cells {
        match pooled.last_mut() {
            Some(last) if last.0 < LEAST_EXPECTED => *last = (last.0 + expected, last.1 + seen),
            _ => pooled.push((expected, seen)),
        }
    }
    let statistic: f64 = pooled.iter().map(|(expected, seen)| (seen - expected).powi(2) / expected).sum();
    ChiSquared::new(pooled.len() as f64 - 1.0).map_or(1.0, |law| law.sf(statistic))
}

/// A model from its domain sizes and `(scope, weights)` factors.
pub fn model(domains: &[usize], factors: &[(&[usize], &[f64])]) -> Model {
    let mut builder = Model::builder();
    for &states in domains {
        builder.variable(states).unwrap();
    }
    for (scope, weights) in factors {
        builder.factor(scope, weights).unwrap();
    }
    builder.build()
}

/// A path of `n` binary variables with the same table on every edge.
pub fn path(n: usize, table: [f64; 4]) -> Model {
    let scopes: Vec<[usize; 2]> = (1..n).map(|v| [v - 1, v]).collect();
    model(&vec![2; n], &scopes.iter().map(|scope| (&scope[..], &table[..])).collect::<Vec<_>>())
}

pub const ASYMMETRIC: [f64; 4] = [4.0, 1.0, 2.0, 3.0];
pub const EXCLUSION: [f64; 4] = [1.0, 1.0, 1.0, 0.0];

/// Up to six variables with mixed domains, and asymmetric tables of arity 0 to 3. If `hard`, also
/// zeros, clauses, parities and evidence, so that it may be infeasible or disconnected.
pub fn random_model(seed: u64, hard: bool) -> Model {
    let mut rng = Seed::from(seed).rng(0);
    let mut builder = Model::builder();
    let domains: Vec<usize> =
        (0..rng.random_range(1..=6)).map(|_| [1, 2, 2, 2, 2, 3, 4][rng.random_range(0..7)]).collect();
    for &states in &domains {
        builder.variable(states).unwrap();
    }
    for _ in 0..rng.random_range(0..=8) {
        let arity = [0, 1, 2, 2, 2, 3][rng.random_range(0..6)].min(domains.len());
        let scope = sample(&mut rng, domains.len(), arity).into_vec();
        let logical = hard && arity > 0 && scope.iter().all(|&variable| domains[variable] == 2);
        match rng.random_range(0..6) {
            0 if logical => builder.clause(&scope.iter().map(|&v| (v, rng.random())).collect::<Vec<_>>()),
            1 if logical => builder.parity(&scope, rng.random()),
            kind => {
                let zeros = if hard && kind < 3 && arity > 0 { 0.25 } else { 0.0 };
                let weights: Vec<f64> = (0..builder.table_size(&scope).unwrap())
                    .map(|_| if rng.random_bool(zeros) { 0.0 } else { rng.random_range(0.7..2.5) })
                    .collect();
                builder.factor(&scope, &weights)
            }
        }
        .unwrap();
    }
    let mut evidence = Vec::new();
    for (variable, &states) in domains.iter().enumerate() {
        if hard && rng.random_bool(0.12) {
            evidence.push((variable, rng.random_range(0..states)));
        }
    }
    builder.build().given(evidence).unwrap()
}

/// Disjoint copies of a model, so that one draw holds many independent ones.
pub fn copies(model: &Model, count: usize) -> Model {
    let (mut builder, n) = (Model::builder(), model.variable_count());
    for _ in 0..count {
        let first = builder.variable_count();
        model.domains().iter().for_each(|&states| drop(builder.variable(states.into())));
        for factor in model.factors() {
            let scope: Vec<usize> = factor.scope.iter().map(|&variable| first + variable as usize).collect();
            match factor.table {
                Table::Dense(weights) => builder.factor(&scope, weights),
                Table::Clause(forbidden) => {
                    builder.clause(&scope.iter().zip(forbidden).map(|(&v, &no)| (v, no == 0)).collect::<Vec<_>>())
                }
                Table::Parity { odd } => builder.parity(&scope, odd),
            }
            .unwrap();
        }
    }
    let evidence = (0..count).flat_map(|copy| model.evidence().map(move |(v, state)| (copy * n + v, state.into())));
    builder.build().given(evidence).unwrap()
}

/// Runs `job` on a pool of exactly `threads` threads.
pub fn on_threads<T: Send>(threads: usize, job: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(job)
}
