//! A plain record of an edited model, kept apart from the library's, and random edits to it.

use std::collections::BTreeMap;

use partita::Model;
use partita::dynamic::Edit;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Default)]
pub struct Mirror {
    pub domains: BTreeMap<usize, usize>,
    factors: BTreeMap<usize, (Vec<usize>, Vec<f64>)>,
    unaries: BTreeMap<usize, Vec<f64>>,
    observed: BTreeMap<usize, usize>,
    next_variable: usize,
    next_factor: usize,
}

impl Mirror {
    pub fn model(&self) -> Model {
        let mut builder = Model::builder();
        let places: BTreeMap<_, _> =
            self.domains.iter().map(|(&variable, &states)| (variable, builder.variable(states).unwrap())).collect();
        for (scope, weights) in self.factors.values() {
            builder.factor(&scope.iter().map(|variable| places[variable]).collect::<Vec<_>>(), weights).unwrap();
        }
        for (variable, weights) in &self.unaries {
            builder.factor(&[places[variable]], weights).unwrap();
        }
        builder.build().given(self.observed.iter().map(|(variable, &state)| (places[variable], state))).unwrap()
    }

    pub fn apply(&mut self, edit: &Edit<'_>) {
        let indicator = |arity: usize, holds: &dyn Fn(Vec<bool>) -> bool| {
            let bits = |entry: usize| (0..arity).rev().map(|bit| entry >> bit & 1 == 1).collect();
            (0..1 << arity).map(|entry| f64::from(holds(bits(entry)))).collect()
        };
        match *edit {
            Edit::AddFactor { scope, weights } => self.add(scope.to_vec(), weights.to_vec()),
            Edit::AddClause { literals } => {
                let holds = |bits: Vec<bool>| bits.iter().zip(literals).any(|(&bit, &(_, value))| bit == value);
                self.add(literals.iter().map(|&(variable, _)| variable).collect(), indicator(literals.len(), &holds));
            }
            Edit::AddParity { scope, odd } => {
                let holds = |bits: Vec<bool>| bits.iter().fold(false, |sum, bit| sum ^ bit) == odd;
                self.add(scope.to_vec(), indicator(scope.len(), &holds));
            }
            Edit::SetFactor { factor, weights } => self.factors.get_mut(&factor).unwrap().1 = weights.to_vec(),
            Edit::RemoveFactor { factor } => drop(self.factors.remove(&factor)),
            Edit::SetUnary { variable, weights } => {
                self.factors.values_mut().filter(|(scope, _)| *scope == [variable]).for_each(|(_, own)| own.fill(1.0));
                self.unaries.insert(variable, weights.to_vec());
            }
            Edit::AddVariable { states } => {
                self.domains.insert(self.next_variable, states);
                self.next_variable += 1;
            }
            Edit::RemoveVariable { variable } => {
                self.factors.retain(|_, (scope, _)| !scope.contains(&variable));
                self.domains.remove(&variable);
                self.unaries.remove(&variable);
                self.observed.remove(&variable);
            }
            Edit::Observe { variable, state } => drop(self.observed.insert(variable, state)),
            Edit::Release { variable } => drop(self.observed.remove(&variable)),
            _ => unreachable!("every kind of edit is mirrored"),
        }
    }

    /// Applies a random valid edit, and returns it. It leaks its lists, which a test can afford.
    pub fn random_edit(&mut self, rng: &mut ChaCha8Rng, hard: bool) -> Edit<'static> {
        let edit = std::iter::repeat_with(|| self.propose(rng, hard)).flatten().next().unwrap();
        self.apply(&edit);
        edit
    }

    fn add(&mut self, scope: Vec<usize>, weights: Vec<f64>) {
        self.factors.insert(self.next_factor, (scope, weights));
        self.next_factor += 1;
    }

    fn propose(&self, rng: &mut ChaCha8Rng, hard: bool) -> Option<Edit<'static>> {
        let table = |rng: &mut ChaCha8Rng, entries: usize| -> &'static [f64] {
            let zeros = if hard && rng.random_bool(0.4) { 0.25 } else { 0.0 };
            let weight = |_| if rng.random_bool(zeros) { 0.0 } else { rng.random_range(0.8..2.4) };
            (0..entries).map(weight).collect::<Vec<_>>().leak()
        };
        let variables: Vec<usize> = self.domains.keys().copied().collect();
        if variables.len() < rng.random_range(1..=5) {
            return Some(Edit::AddVariable { states: [1, 2, 2, 2, 3][rng.random_range(0..5)] });
        }
        let arity = [0, 1, 2, 2, 2, 2, 3, 3][rng.random_range(0..8)];
        let scope: &[usize] = variables.sample(rng, arity).copied().collect::<Vec<_>>().leak();
        let is_logical = hard && arity > 0 && scope.iter().all(|variable| self.domains[variable] == 2);
        let has_room = self.factors.len() < 5;
        let (variable, factor) = (*variables.choose(rng)?, self.factors.keys().copied().choose(rng));
        let states = self.domains[&variable];
        Some(match rng.random_range(0..16) {
            0..=3 if has_room => {
                Edit::AddFactor { scope, weights: table(rng, scope.iter().map(|v| self.domains[v]).product()) }
            }
            4 if has_room && is_logical => {
                Edit::AddClause { literals: scope.iter().map(|&v| (v, rng.random())).collect::<Vec<_>>().leak() }
            }
            5 if has_room && is_logical => Edit::AddParity { scope, odd: rng.random() },
            6..=7 => Edit::SetFactor { factor: factor?, weights: table(rng, self.factors[&factor?].1.len()) },
            8..=9 => Edit::RemoveFactor { factor: factor? },
            10 => Edit::SetUnary { variable, weights: table(rng, states) },
            11 => Edit::RemoveVariable { variable },
            12 => Edit::Observe { variable, state: rng.random_range(0..states) },
            13..=15 => Edit::Release { variable: self.observed.keys().copied().choose(rng)? },
            _ => return None,
        })
    }
}
