//! The bounding chain that takes any model, one variable at a time.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::doubling::BoundingChain;
use super::rule::Rule;
use crate::independent::{LARGE_MODEL, Noise};
use crate::network::{Network, Sets, only_member};
use crate::sweep::colour_classes;
use crate::{Model, State};

/// About the most work in one step of a sweep.
const STEP_WORK: usize = 1 << 20;
/// The variables that one thread takes at a time.
const CHUNK: usize = 1 << 11;

pub(super) struct Scalar {
    network: Network,
    /// The variables that have a choice of states, in scan order.
    order: Vec<u32>,
    /// Parts of `order`. In a large model, the variables of one part share no factor.
    steps: Vec<Range<usize>>,
    /// Word 0 of a set is at its variable's index. Word k > 0 is k past this place, if any set has one.
    further_words: Vec<usize>,
    /// The sets at the start, as their excluded states.
    start: Vec<u64>,
}

/// Threads write sets that no other is reading, so the words need no ordering.
pub(super) struct SharedSets {
    excluded: Vec<AtomicU64>,
    rule: Rule,
}

impl Scalar {
    /// `network` is `model`'s, with the states that propagation rules out taken from its priors.
    pub fn new(model: &Model, network: Network) -> Self {
        let (variables, supports) = (network.len(), network.supports());
        let is_free = |variable: usize| only_member(&supports, variable, network.states(variable)).is_none();
        let classes: Vec<Vec<u32>> = if variables < LARGE_MODEL {
            vec![(0..variables as u32).filter(|&variable| is_free(variable as usize)).collect()]
        } else {
            let classes = colour_classes(model, &model.incidence(|factor| model.scope(factor).len() > 1), is_free);
            (0..classes.len()).map(|class| classes.get(class).to_vec()).collect()
        };
        let (mut order, mut steps) = (Vec::new(), Vec::new());
        for class in classes {
            let (mut first, mut work) = (order.len(), 0);
            for variable in class {
                order.push(variable);
                work += network.states(variable as usize) * (1 + network.links(variable as usize).len());
                if work >= STEP_WORK {
                    steps.push(first..order.len());
                    (first, work) = (order.len(), 0);
                }
            }
            steps.push(first..order.len());
        }
        if steps.is_empty() {
            steps.push(0..0);
        }

        let mut start: Vec<u64> = (0..variables).map(|variable| supports.excluded(variable, 0)).collect();
        let mut further_words = Vec::new();
        if (0..variables).any(|variable| network.states(variable) > 64) {
            for variable in 0..variables {
                further_words.push(start.len() - 1);
                start.extend((1..network.states(variable).div_ceil(64)).map(|word| supports.excluded(variable, word)));
            }
        }
        drop(supports);
        Self { network, order, steps, further_words, start }
    }

    #[inline]
    fn place(&self, variable: usize, word: usize) -> usize {
        if word == 0 { variable } else { self.further_words[variable] + word }
    }

    fn scan(&self, variables: &[u32], excluded: &[AtomicU64], rule: &mut Rule, noise: Noise) -> u64 {
        let sets = |variable, word| excluded[self.place(variable, word)].load(Relaxed);
        for &variable in variables {
            let set = rule.update(&self.network, variable as usize, &sets, noise.at(variable.into()));
            for (word, &bits) in set.iter().enumerate() {
                excluded[self.place(variable as usize, word)].store(bits, Relaxed);
            }
        }
        rule.take_work()
    }
}

impl BoundingChain for Scalar {
    type Sets = SharedSets;

    fn width(&self) -> usize {
        self.network.len()
    }

    fn bytes(&self) -> (u64, u64) {
        let sets = 8 * self.start.len() as u64;
        (self.network.bytes() + 3 * sets, sets)
    }

    fn patience(&self) -> u64 {
        (1 << 28) + 4096 * self.network.size()
    }

    fn sets(&self) -> SharedSets {
        SharedSets { excluded: self.start.iter().map(|_| AtomicU64::new(0)).collect(), rule: Rule::default() }
    }

    fn fill(&self, sets: &mut SharedSets) {
        sets.excluded.iter_mut().zip(&self.start).for_each(|(word, &bits)| *word.get_mut() = bits);
    }

    fn steps(&self) -> usize {
        self.steps.len()
    }

    fn step(&self, sets: &mut SharedSets, step: usize, noise: Noise) -> u64 {
        let variables = &self.order[self.steps[step].clone()];
        if self.width() < LARGE_MODEL || variables.len() <= CHUNK {
            return self.scan(variables, &sets.excluded, &mut sets.rule, noise);
        }
        let scan = |rule: &mut Rule, chunk| self.scan(chunk, &sets.excluded, rule, noise);
        variables.par_chunks(CHUNK).map_init(Rule::default, scan).sum()
    }

    fn read(&self, sets: &SharedSets, rows: &mut Vec<State>) -> bool {
        let sets = |variable, word| sets.excluded[self.place(variable, word)].load(Relaxed);
        let before = rows.len();
        rows.extend(
            (0..self.width()).map_while(|variable| only_member(&sets, variable, self.network.states(variable))),
        );
        let has_coalesced = rows.len() == before + self.width();
        if !has_coalesced {
            rows.truncate(before);
        }
        has_coalesced
    }
}
