//! Going back from the root to the leaves: for marginals, for draws and for the best state.

use rand::RngExt;
use rayon::prelude::*;

use super::algebra::{Axis, MaxLog, Table, fill_axes};
use super::contraction::{Operand, operands};
use super::{Contraction, Halt, Inputs, Real, Semiring, Wide};
use crate::{Seed, State};

impl<S: Real> Contraction<S> {
    /// After [`forward`](Self::forward), calls `visit(variable, state, weights)` with the total weight
    /// of each state in this slice: one number for each entry of the root.
    ///
    /// A node's *outside* is the contraction of all leaves not below it. It is the product of the
    /// parent's outside and the sibling's table.
    pub fn beliefs(&mut self, inputs: Inputs<'_>, mut visit: impl FnMut(usize, usize, &[Wide])) -> Result<(), Halt> {
        let schedule = inputs.schedule;
        let root = self.tables.len() - 1;
        let open = schedule.scopes.get(root);
        let rows = schedule.len(open);
        // Steps are in post-order, so going back finds each outside on top of a stack.
        let mut outsides = vec![Table::<S>::copied(&vec![1.0; rows], &mut self.multiplier.pool)];
        let (mut summed, mut weights) = (Vec::new(), vec![Wide::ZERO; rows]);
        for steps in schedule.segments().rev() {
            self.restore(inputs, steps.clone())?;
            for step in steps.rev() {
                let (node, children) = (schedule.leaves + step, schedule.children(step));
                self.discard(node);
                if !schedule.sums_below[node] {
                    children.into_iter().for_each(|child| self.discard(child));
                    continue;
                }
                let mut outside = outsides.pop().expect("the parent left an outside");
                schedule.summed(step, &mut summed);
                let witness = schedule.witness(step).filter(|_| !summed.is_empty());
                for (side, child) in children.into_iter().enumerate() {
                    if !schedule.sums_below[child] && witness != Some(child) {
                        continue;
                    }
                    let [own, sibling] = operands(&mut self.tables, inputs, [child, children[1 - side]]);
                    let parent = Operand { table: &mut outside, scope: schedule.scopes.get(node), weights: &[] };
                    let mut result = self.multiplier.multiply(inputs, [parent, sibling], own.scope)?;
                    if witness == Some(child) {
                        let rest = Operand { table: &mut result, scope: own.scope, weights: &[] };
                        summed.extend(open);
                        let joint = self.multiplier.multiply(inputs, [own, rest], &summed)?;
                        summed.truncate(summed.len() - open.len());
                        self.split_joint(inputs, joint, &summed, &mut weights, &mut visit);
                    }
                    if schedule.sums_below[child] {
                        outsides.push(result);
                    } else {
                        result.recycle(&mut self.multiplier.pool);
                    }
                }
                outside.recycle(&mut self.multiplier.pool);
                children.into_iter().for_each(|child| self.discard(child));
            }
        }
        Ok(())
    }

    /// Visits the weights of each variable of a joint table, summing the slowest one away in turn.
    fn split_joint(
        &mut self,
        inputs: Inputs<'_>,
        mut joint: Table<S>,
        variables: &[u32],
        weights: &mut [Wide],
        visit: &mut impl FnMut(usize, usize, &[Wide]),
    ) {
        let (exponent, rows, one) = (joint.scale.exponent, weights.len(), S::one());
        let add = |sums: &mut [S::Value], terms: &[S::Value]| {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| S::add_product(sum, term, &one));
        };
        let mut values = joint.own_values();
        for &variable in variables {
            let first = self.slice.iter().find(|&&(sliced, _)| sliced == variable).map_or(0, |&(_, state)| state);
            let len = values.len() / inputs.schedule.domains[variable as usize] as usize;
            for (state, block) in values.chunks_exact(len).enumerate() {
                for (row, weight) in weights.iter_mut().enumerate() {
                    let mut sum = S::zero();
                    block[row..].iter().step_by(rows).for_each(|term| S::add_product(&mut sum, term, &one));
                    *weight = S::widen(sum, exponent);
                }
                visit(variable as usize, first + state, weights);
            }
            let (sums, rest) = values.split_at_mut(len);
            rest.chunks_exact(len).for_each(|block| add(sums, block));
            values = sums;
        }
        joint.recycle(&mut self.multiplier.pool);
    }

    /// After [`forward`](Self::forward), draws states of this slice into each of `blocks`.
    ///
    /// A draw depends only on the seed and on its number. The tables stay, and if the schedule has
    /// one segment this can be called again.
    pub fn draw(&mut self, inputs: Inputs<'_>, seed: Seed, blocks: &mut [DrawBlock]) -> Result<(), Halt> {
        self.descend(inputs, |tables, steps| {
            let fill = |block: &mut DrawBlock| block.fill(inputs, tables, steps.clone(), seed);
            if let [block] = blocks { fill(block) } else { blocks.par_iter_mut().try_for_each(fill) }
        })?;
        for block in blocks {
            let draws = block.numbers.len();
            for &(variable, state) in &self.slice {
                block.states[variable as usize * draws..][..draws].fill(state as State);
            }
        }
        Ok(())
    }
}

impl Contraction<MaxLog> {
    /// After [`forward`](Self::forward), a state of the greatest weight in this slice.
    pub fn best_state(&mut self, inputs: Inputs<'_>) -> Result<Vec<State>, Halt> {
        let mut states = vec![0; inputs.schedule.domains.len()];
        let mut choice = Choice::default();
        self.descend(inputs, |tables, steps| {
            for step in steps.rev() {
                let Some([a, b]) = choice.prepare(inputs, tables, step) else { continue };
                let [at_a, at_b, _] = choice.origin(|variable| states[variable]);
                let value = |&[to_a, to_b]: &[usize; 2]| a[at_a + to_a] + b[at_b + to_b];
                let terms = choice.terms.iter().map(value).enumerate();
                let mut best = terms.max_by(|x, y| x.1.total_cmp(&y.1).then(y.0.cmp(&x.0))).map_or(0, |(term, _)| term);
                for axis in &choice.summed {
                    states[axis.variable as usize] = (best % axis.size) as State;
                    best /= axis.size;
                }
            }
            Ok(())
        })?;
        self.slice.iter().for_each(|&(variable, state)| states[variable as usize] = state as State);
        Ok(states)
    }
}

impl<S: Semiring> Contraction<S> {
    /// Visits the segments from the root down, each with the operands of all its steps in place.
    fn descend(
        &mut self,
        inputs: Inputs<'_>,
        mut visit: impl FnMut(&[Option<Table<S>>], std::ops::Range<usize>) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        for steps in inputs.schedule.segments().rev() {
            self.restore(inputs, steps.clone())?;
            visit(&self.tables, steps.clone())?;
            if steps.start > 0 {
                for step in steps {
                    self.discard(inputs.schedule.leaves + step);
                    inputs.schedule.children(step).into_iter().for_each(|child| self.discard(child));
                }
            }
        }
        Ok(())
    }
}

/// The choice of the variables that one step sums, given those of its result.
#[derive(Default)]
struct Choice {
    given: Vec<Axis>,
    summed: Vec<Axis>,
    /// The offsets in both operands of each assignment to the summed axes, the first running fastest.
    terms: Vec<[usize; 2]>,
}

impl Choice {
    /// Returns the operands' entries, or `None` if the step sums nothing.
    fn prepare<'a, S: Semiring>(
        &mut self,
        inputs: Inputs<'a>,
        tables: &'a [Option<Table<S>>],
        step: usize,
    ) -> Option<[&'a [S::Value]; 2]> {
        let (schedule, [a, b]) = (inputs.schedule, inputs.schedule.children(step));
        let scopes = [a, b, schedule.leaves + step].map(|node| schedule.scopes.get(node));
        fill_axes(&mut self.given, &schedule.domains, scopes);
        self.summed.clear();
        self.summed.extend(self.given.extract_if(.., |axis| axis.strides[2] == 0));
        self.terms.clear();
        self.terms.push([0, 0]);
        for axis in &self.summed {
            for at in 0..self.terms.len() * (axis.size - 1) {
                let [to_a, to_b] = self.terms[at];
                self.terms.push([to_a + axis.strides[0], to_b + axis.strides[1]]);
            }
        }
        let values = |node: usize| tables[node].as_ref().expect("the segment is restored").values(inputs.weights(node));
        (!self.summed.is_empty()).then(|| [values(a), values(b)])
    }

    /// The offsets in both operands and in the result of the given variables' states.
    #[inline]
    fn origin(&self, state: impl Fn(usize) -> State) -> [usize; 3] {
        self.given.iter().fold([0; 3], |at, axis| {
            let state = usize::from(state(axis.variable as usize));
            [0, 1, 2].map(|table| at[table] + state * axis.strides[table])
        })
    }
}

/// Some draws, which one thread makes together.
pub(crate) struct DrawBlock {
    /// The number of each draw, in ascending order.
    pub numbers: Vec<u64>,
    /// The states of each variable in turn, one for each draw.
    pub states: Vec<State>,
}

impl DrawBlock {
    /// The most running sums kept for reuse by other draws.
    const CACHED_SUMS: usize = 1 << 14;

    fn fill<S: Real>(
        &mut self,
        inputs: Inputs<'_>,
        tables: &[Option<Table<S>>],
        steps: std::ops::Range<usize>,
        seed: Seed,
    ) -> Result<(), Halt> {
        let draws = self.numbers.len();
        let (mut choice, mut sums, mut cached) = (Choice::default(), Vec::new(), Vec::new());
        let (mut rows, mut picks, mut fractions) = (vec![0; draws], vec![0; draws], vec![0.0; draws]);
        let mut unchecked = 0;
        for step in steps.rev() {
            let Some([a, b]) = choice.prepare(inputs, tables, step) else { continue };
            let terms = choice.terms.len();
            rows.fill(0);
            for axis in &choice.given {
                let states = &self.states[axis.variable as usize * draws..][..draws];
                rows.iter_mut().zip(states).for_each(|(row, &state)| *row += usize::from(state) * axis.strides[2]);
            }
            random_fractions(seed, step as u64, &self.numbers, &mut fractions);

            let distinct = choice.given.iter().map(|axis| axis.size).product::<usize>();
            let slots = distinct.min(2 * draws).min(Self::CACHED_SUMS / terms).next_power_of_two();
            sums.resize(sums.len().max(slots * terms), 0.0);
            cached.clear();
            cached.resize(slots, usize::MAX);
            for (draw, ((&row, &fraction), pick)) in rows.iter().zip(&fractions).zip(&mut picks).enumerate() {
                let slot = row & (slots - 1);
                let sums = &mut sums[slot * terms..][..terms];
                if std::mem::replace(&mut cached[slot], row) != row {
                    let [at_a, at_b, _] = choice.origin(|variable| self.states[variable * draws + draw]);
                    S::proportions(choice.terms.iter().map(|&[to_a, to_b]| (a[at_a + to_a], b[at_b + to_b])), sums);
                    (1..terms).for_each(|term| sums[term] += sums[term - 1]);
                    unchecked += terms;
                }
                // The fraction is below 1, so this finds a term, and one that raised the running sum.
                let target = fraction * sums[terms - 1];
                *pick = if terms == 2 {
                    usize::from(sums[0] <= target)
                } else {
                    sums.partition_point(|&sum| sum <= target)
                };
                if unchecked > 1 << 20 {
                    unchecked = 0;
                    inputs.check()?;
                }
            }
            unchecked += draws + 64;
            for axis in &choice.summed {
                let states = self.states[axis.variable as usize * draws..][..draws].iter_mut().zip(&mut picks);
                if axis.size == 2 {
                    states.for_each(|(state, pick)| (*state, *pick) = ((*pick % 2) as State, *pick / 2));
                } else {
                    states
                        .for_each(|(state, pick)| (*state, *pick) = ((*pick % axis.size) as State, *pick / axis.size));
                }
            }
        }
        Ok(())
    }
}

/// Sets `fractions` to the numbered values, uniform below 1, of one stream.
pub(crate) fn random_fractions(seed: Seed, stream: u64, numbers: &[u64], fractions: &mut [f64]) {
    let (mut rng, mut next) = (seed.rng(stream), 0);
    for (fraction, &number) in fractions.iter_mut().zip(numbers) {
        if number != next {
            rng.set_word_pos(2 * u128::from(number));
        }
        (*fraction, next) = (rng.random(), number + 1);
    }
}
