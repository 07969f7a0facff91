//! Lowering the bound by descent in the shifts and the weights.
//!
//! The bound's derivative in a clique's shift is that clique's marginal of the variable, and in its
//! weight the variable's conditional entropy there. At the optimum each bucket's cliques agree on both.

use fearless_simd::{Level, dispatch};

use super::walk::{Rows, Walk};
use super::{Buckets, Pace, Tuning, balance};
use crate::variational::numerics::{greater, ln};
use crate::{Control, Result};

/// Marginals are compared above this, which keeps a step finite.
const LEAST_MASS: f64 = 1e-9;
/// No weight falls below this share of an equal one.
const LEAST_SHARE: f64 = 0.02;
/// How much faster the weights move than the shifts.
const WEIGHT_RATE: f64 = 2.0;

impl Buckets<'_> {
    /// Takes one step that lowers the bound, or leaves it as it was. Returns the passes made.
    pub fn tighten(&mut self, control: &Control) -> Result<u32> {
        let slope = self.backward(control)?;
        let (start, bound) = (self.tuning.clone(), self.total.value());
        for attempt in 0..3 {
            self.descend(&slope);
            self.forward(false, control)?;
            if self.total.value() <= bound {
                self.step = (self.step * 1.3).min(2.0);
                return Ok(3 + attempt);
            }
            self.tuning.clone_from(&start);
            self.step *= 0.35;
        }
        self.forward(false, control).map(|()| 6)
    }

    /// The derivatives of the bound, in the cliques of split buckets.
    fn backward(&self, control: &Control) -> Result<Tuning> {
        let plan = &self.plan;
        let mut slope =
            Tuning { weights: vec![0.0; self.tuning.weights.len()], shifts: vec![0.0; self.tuning.shifts.len()] };
        // Marginals are needed only on the way down to a split bucket.
        let mut is_needed = Vec::with_capacity(slope.weights.len());
        for cliques in (0..plan.domains.len()).map(|rank| plan.cliques(rank)) {
            for clique in cliques.clone() {
                let mut children =
                    plan.inputs.get(clique).iter().filter_map(|&table| (table as usize).checked_sub(plan.factors));
                is_needed.push(cliques.len() > 1 || children.any(|child| is_needed[child]));
            }
        }
        let start_of = |table: usize| {
            table.checked_sub(plan.factors).filter(|&child| is_needed[child]).map(|child| plan.message(child).start)
        };
        let mut marginals = vec![0.0; self.messages.len()];
        let (mut walk, mut rows, mut pace) = (Walk::default(), Rows::default(), Pace::new(control));
        let (mut masses, mut entropies) = (Vec::new(), Vec::new());
        for rank in (0..plan.domains.len()).rev() {
            let is_split = plan.cliques(rank).len() > 1;
            for clique in plan.cliques(rank).filter(|&clique| is_needed[clique]) {
                walk.prepare(plan, rank, clique);
                let span = plan.message(clique);
                let (below, own) = marginals[..span.end].split_at_mut(span.start);
                if plan.scopes.get(plan.factors + clique).is_empty() {
                    own[0] = 1.0;
                }
                for sums in [&mut masses, &mut entropies] {
                    sums.clear();
                    sums.resize(walk.states * walk.lanes, 0.0);
                }
                for (block, given) in own.chunks_exact(walk.lanes).enumerate() {
                    pace.advance(walk.lanes * walk.states)?;
                    if given.iter().all(|&mass| mass < 1e-30) {
                        continue;
                    }
                    dispatch!(Level::new(), _ => {
                        walk.gather(block, self.shift(clique), |table| self.table(table), &mut rows);
                        rows.condition(self.tuning.weights[clique]);
                        weigh(&mut rows, given, is_split.then_some((&mut masses, &mut entropies)));
                        walk.scatter(block, &rows, start_of, below);
                    });
                }
                slope.weights[clique] = entropies.iter().sum();
                let marginal = &mut slope.shifts[self.shift_starts[clique]..];
                marginal
                    .iter_mut()
                    .zip(masses.chunks_exact(walk.lanes))
                    .for_each(|(mass, row)| *mass = row.iter().sum());
            }
        }
        Ok(slope)
    }

    /// Moves each clique's marginal towards the bucket's geometric mean, and weight towards low entropy.
    fn descend(&mut self, slope: &Tuning) {
        for rank in 0..self.plan.domains.len() {
            let (cliques, states) = (self.plan.cliques(rank), self.plan.domains[rank]);
            if cliques.len() == 1 {
                continue;
            }
            let span = self.shift_starts[cliques.start]..self.shift_starts[cliques.end];
            let (shifts, masses) = (&mut self.tuning.shifts[span.clone()], &slope.shifts[span]);
            let (weights, entropies) = (&mut self.tuning.weights[cliques.clone()], &slope.weights[cliques]);
            for state in 0..states {
                let ln_mass = |at: usize| ln(masses[at * states + state] + LEAST_MASS);
                let mean: f64 = weights.iter().enumerate().map(|(at, weight)| weight * ln_mass(at)).sum();
                for (at, weight) in weights.iter().enumerate() {
                    shifts[at * states + state] += self.step * weight * (mean - ln_mass(at));
                }
            }
            balance(shifts, states);
            let mean: f64 = weights.iter().zip(entropies).map(|(weight, entropy)| weight * entropy).sum();
            let least = LEAST_SHARE / weights.len() as f64;
            for (weight, entropy) in weights.iter_mut().zip(entropies) {
                *weight = greater(*weight * libm::exp(WEIGHT_RATE * self.step * (mean - entropy)), least);
            }
            let sum: f64 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= sum);
        }
    }
}

/// Turns conditionals into joint masses, and adds them and their entropy terms to `sums`.
#[inline(always)]
fn weigh(rows: &mut Rows, given: &[f64], sums: Option<(&mut Vec<f64>, &mut Vec<f64>)>) {
    if let Some((masses, entropies)) = sums {
        let sums = masses.chunks_exact_mut(given.len()).zip(entropies.chunks_exact_mut(given.len()));
        for (row, (masses, entropies)) in rows.values.chunks_exact(given.len()).zip(sums) {
            for (((&chance, given), mass), entropy) in row.iter().zip(given).zip(masses).zip(entropies) {
                *mass += chance * given;
                *entropy -= chance * given * ln(greater(chance, 1e-300));
            }
        }
    }
    for row in rows.values.chunks_exact_mut(given.len()) {
        row.iter_mut().zip(given).for_each(|(chance, given)| *chance *= given);
    }
}
