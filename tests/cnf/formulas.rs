//! Random formulas, and an oracle that lists their solutions.

use std::collections::BTreeMap;

use partita::model::Builder;
use partita::{Draws, Model, Seed, State};
use rand::RngExt;
use rand::seq::index::sample;
use rand_chacha::ChaCha8Rng;

use crate::common::chi_square_p_value;

/// The weight of each assignment to the shown variables that extends to a feasible state.
pub struct Solutions(pub BTreeMap<Vec<State>, f64>);

impl Solutions {
    pub fn of(model: &Model) -> Self {
        let mut closing = vec![Vec::new(); model.variable_count()];
        for (index, factor) in model.factors().enumerate() {
            factor.scope.iter().max().into_iter().for_each(|&last| closing[last as usize].push(index));
        }
        let mut all = Self(BTreeMap::new());
        all.extend(model, &closing, &mut Vec::new());
        all
    }

    fn extend(&mut self, model: &Model, closing: &[Vec<usize>], state: &mut Vec<State>) {
        let variable = state.len();
        if variable == model.variable_count() {
            let weight = model.ln_weight(state).exp();
            self.0.extend((weight > 0.0).then(|| (model.shown().map(|shown| state[shown]).collect(), weight)));
            return;
        }
        for value in 0..model.states(variable) as State {
            state.push(value);
            if closing[variable].iter().all(|&factor| model.factor(factor).weight(state) > 0.0) {
                self.extend(model, closing, state);
            }
            state.pop();
        }
    }

    pub fn total(&self) -> f64 {
        self.0.values().sum()
    }

    pub fn probability(&self, column: usize, state: usize) -> f64 {
        let matching = self.0.iter().filter(|(solution, _)| usize::from(solution[column]) == state);
        matching.map(|(_, weight)| weight).sum::<f64>() / self.total()
    }

    /// The chi-square p-value of draws against the joint law. Panics on one that is no solution.
    pub fn p_value<'a>(&self, draws: impl Iterator<Item = &'a [State]>) -> f64 {
        let mut counts: BTreeMap<&[State], f64> = self.0.keys().map(|solution| (&solution[..], 0.0)).collect();
        draws.for_each(|draw| *counts.get_mut(draw).expect("a draw is a solution") += 1.0);
        let total = self.total();
        let probabilities: Vec<f64> = self.0.values().map(|weight| weight / total).collect();
        chi_square_p_value(&counts.into_values().collect::<Vec<_>>(), &probabilities)
    }
}

/// The draws, less half of those in which the first variable is false.
pub fn biased(draws: &Draws) -> impl Iterator<Item = &[State]> {
    draws.iter().enumerate().filter(|(at, draw)| draw[0] == 1 || at % 2 == 0).map(|(_, draw)| draw)
}

pub fn booleans(count: usize) -> Builder {
    let mut builder = Model::builder();
    builder.variables(count, 2).unwrap();
    builder
}

pub fn literals(rng: &mut ChaCha8Rng, below: usize, count: usize) -> Vec<(usize, bool)> {
    sample(rng, below, count.min(below)).into_iter().map(|variable| (variable, rng.random())).collect()
}

pub fn three_cnf(variables: usize, clauses: usize, seed: u64) -> Builder {
    let (mut builder, mut rng) = (booleans(variables), Seed::from(seed).rng(0));
    (0..clauses).for_each(|_| _ = builder.clause(&literals(&mut rng, variables, 3)).unwrap());
    builder
}

/// Makes `output` the conjunction of `inputs`.
pub fn add_gate(builder: &mut Builder, output: usize, inputs: &[(usize, bool)]) {
    let negated = inputs.iter().map(|&(input, value)| (input, !value));
    builder.clause(&negated.chain([(output, true)]).collect::<Vec<_>>()).unwrap();
    inputs.iter().for_each(|&input| _ = builder.clause(&[input, (output, false)]).unwrap());
}

/// Gates, parities and clauses of many lengths on up to 15 variables, projected for odd seeds.
pub fn mixed(seed: u64, is_weighted: bool) -> Model {
    let mut rng = Seed::from(seed).rng(1);
    let variables = rng.random_range(4..16);
    let mut builder = booleans(variables);
    for output in 2..variables {
        let count = rng.random_range(1..4);
        let inputs = literals(&mut rng, output, count);
        match rng.random_range(0..8) {
            0 | 1 => add_gate(&mut builder, output, &inputs),
            2 => {
                let terms: Vec<usize> = inputs.iter().map(|input| input.0).chain([output]).collect();
                builder.parity(&terms, rng.random()).unwrap();
            }
            _ => {}
        }
    }
    for _ in 0..rng.random_range(0..2 * variables) {
        let length = [1, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 7, 7][rng.random_range(0..16)];
        builder.clause(&literals(&mut rng, variables, length)).unwrap();
    }
    let shown: Vec<usize> = (0..variables).filter(|_| seed.is_multiple_of(2) || rng.random_bool(0.65)).collect();
    for &variable in &shown {
        if is_weighted && rng.random() {
            builder.factor(&[variable], &[rng.random_range(0.3..2.0), rng.random_range(0.3..2.0)]).unwrap();
        }
    }
    builder.build().projected(shown).unwrap()
}

/// The same model with one more variable that is hidden, which only a search can honour.
pub fn for_search(mut builder: Builder) -> Model {
    let hidden = builder.variable(2).unwrap();
    builder.build().projected(0..hidden).unwrap()
}
