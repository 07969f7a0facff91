//! Weighted mini-bucket elimination, in logarithms.
//!
//! A bucket too large to eliminate whole is split into cliques with weights that sum to 1. Each
//! eliminates the variable by a power sum, and by Hölder's inequality the product of their messages
//! bounds the true one from above. With all weights 0 the same holds for maxima. Shifts that sum to
//! zero over a bucket leave the model unchanged and move the bound.

mod plan;
mod proposal;
mod tighten;
mod walk;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::numerics::{Total, greater, greatest, magnitude};
use super::potentials::Potentials;
use crate::{Control, Result};
pub(crate) use plan::Plan;
pub(super) use proposal::LANES;
use walk::{Rows, Walk};

/// The blocks of one parallel task.
const TASK_BLOCKS: usize = 64;
const STOPPED: &str = "during mini-bucket elimination";

/// What is bounded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    /// The total weight.
    Sum,
    /// The greatest weight of a state.
    Maximum,
}

/// The free parameters of the bound.
#[derive(Clone)]
struct Tuning {
    /// By clique.
    weights: Vec<f64>,
    /// By clique and state.
    shifts: Vec<f64>,
}

pub(crate) struct Buckets<'p> {
    potentials: &'p Potentials,
    pub plan: Plan,
    tuning: Tuning,
    shift_starts: Vec<usize>,
    /// Each scaled so that its greatest entry is 0.
    messages: Vec<f64>,
    /// By clique, the greatest finite magnitude in its message.
    magnitudes: Vec<f64>,
    /// The bound, which is the answer itself if the plan splits no bucket.
    pub total: Total,
    /// The length of the next tightening step.
    step: f64,
}

impl<'p> Buckets<'p> {
    /// Eliminates once, giving the cliques of each bucket equal weights and equal max-marginals.
    pub fn new(potentials: &'p Potentials, plan: Plan, target: Target, control: &Control) -> Result<Self> {
        control.check_memory(plan.bytes(), "mini-bucket elimination")?;
        let (mut weights, mut shift_starts) = (Vec::new(), vec![0]);
        for (rank, states) in plan.domains.iter().enumerate() {
            for clique in plan.cliques(rank) {
                weights.push(if target == Target::Sum { 1.0 / plan.cliques(rank).len() as f64 } else { 0.0 });
                shift_starts.push(shift_starts[clique] + states);
            }
        }
        let mut buckets = Self {
            potentials,
            messages: vec![0.0; plan.message_entries()],
            magnitudes: vec![0.0; weights.len()],
            tuning: Tuning { shifts: vec![0.0; shift_starts[weights.len()]], weights },
            plan,
            shift_starts,
            total: Total::default(),
            step: 0.5,
        };
        buckets.forward(true, control)?;
        Ok(buckets)
    }

    /// The logarithms in a factor or a message.
    #[inline]
    fn table(&self, table: usize) -> &[f64] {
        lookup(self.potentials, &self.plan, &self.messages, table)
    }

    #[inline]
    fn shift(&self, clique: usize) -> &[f64] {
        &self.tuning.shifts[self.shift_starts[clique]..self.shift_starts[clique + 1]]
    }

    /// Under [`Target::Maximum`], how far each state lowers the bound: a clique's entries less its
    /// message, with the eliminated variable running fastest.
    pub fn append_regrets(&self, rank: usize, clique: usize, regrets: &mut Vec<f64>) {
        let (mut walk, mut rows) = (Walk::default(), Rows::default());
        walk.prepare(&self.plan, rank, clique);
        for block in 0..walk.blocks {
            walk.gather(block, self.shift(clique), |table| self.table(table), &mut rows);
            rows.find_tops();
            for (lane, &top) in rows.tops.iter().enumerate() {
                regrets
                    .extend(rows.values[lane..].iter().step_by(walk.lanes).map(|value| value - greater(top, f64::MIN)));
            }
        }
    }

    /// Computes every message and the bound. After an error the messages are of no use.
    fn forward(&mut self, matches: bool, control: &Control) -> Result<()> {
        let model = &self.potentials.model;
        let (mut total, mut walk, mut rows) = (Total::default(), Walk::default(), Rows::default());
        total.add(model.ln_scale(), 0.0);
        for factor in (0..model.factor_count()).filter(|&factor| model.scope(factor).is_empty()) {
            total.add(self.potentials.ln_table(factor)[0], 0.0);
        }
        let mut pace = Pace::new(control);
        for rank in 0..self.plan.domains.len() {
            let cliques = self.plan.cliques(rank);
            if matches && cliques.len() > 1 {
                self.match_maxima(rank, &mut walk, &mut rows, &mut pace)?;
            }
            for clique in cliques.clone() {
                walk.prepare(&self.plan, rank, clique);
                pace.advance(walk.blocks.min(TASK_BLOCKS) * walk.lanes * walk.states)?;
                let top = self.eliminate(clique, &walk, &mut rows, control)?;
                total.add(top, self.roundings(clique, cliques.len()));
            }
        }
        self.total = total;
        Ok(())
    }

    /// Computes a clique's message, and returns the scale taken out of it.
    fn eliminate(&mut self, clique: usize, walk: &Walk, rows: &mut Rows, control: &Control) -> Result<f64> {
        let span = self.plan.message(clique);
        let (earlier, message) = self.messages[..span.end].split_at_mut(span.start);
        let (potentials, plan, earlier) = (self.potentials, &self.plan, &*earlier);
        let (shift, weight) =
            (&self.tuning.shifts[self.shift_starts[clique]..][..walk.states], self.tuning.weights[clique]);
        let compute = |first: usize, part: &mut [f64], rows: &mut Rows| {
            dispatch!(Level::new(), _ => {
                for (at, out) in part.chunks_exact_mut(walk.lanes).enumerate() {
                    walk.gather(first + at, shift, |table| lookup(potentials, plan, earlier, table), rows);
                    rows.power_sums(weight, out);
                }
                greatest(part)
            })
        };
        let rescale = |part: &mut [f64], top: f64| {
            dispatch!(Level::new(), _ => {
                part.iter_mut().for_each(|value| *value -= greater(top, f64::MIN));
                magnitude(part)
            })
        };
        let task = TASK_BLOCKS * walk.lanes;
        if message.len() <= task {
            let top = compute(0, message, rows);
            self.magnitudes[clique] = rescale(message, top);
            return Ok(top);
        }
        let tops = message.par_chunks_mut(task).enumerate().map_init(Rows::default, |rows, (at, part)| {
            control.check(0, STOPPED).map(|()| compute(at * TASK_BLOCKS, part, rows))
        });
        let top = tops.try_reduce(|| f64::NEG_INFINITY, |a, b| Ok(greater(a, b)))?;
        self.magnitudes[clique] = message.par_chunks_mut(task).map(|part| rescale(part, top)).reduce(|| 0.0, greater);
        Ok(top)
    }

    /// A bound on the rounding error that a clique adds, in machine epsilons. A power sum moves by no
    /// more than its arguments do, so the errors of the cliques add up.
    fn roundings(&self, clique: usize, siblings: usize) -> f64 {
        let inputs = self.plan.inputs.get(clique);
        let of_input = |&table: &u32| match (table as usize).checked_sub(self.plan.factors) {
            Some(child) => self.magnitudes[child],
            None => self.potentials.magnitude(table as usize),
        };
        let shift = self.shift(clique);
        let largest_sum = inputs.iter().map(of_input).sum::<f64>() + magnitude(shift);
        // The last term covers the weights and the shifts of the bucket, which sum to 1 and to 0 inexactly.
        (inputs.len() + 8) as f64 * largest_sum
            + 16.0 * shift.len() as f64
            + siblings as f64 * (12.0 + magnitude(shift))
    }

    /// Shifts the cliques of a bucket so that they agree on the best weight of each state.
    fn match_maxima(&mut self, rank: usize, walk: &mut Walk, rows: &mut Rows, pace: &mut Pace<'_>) -> Result<()> {
        let (cliques, states) = (self.plan.cliques(rank), self.plan.domains[rank]);
        let mut maxima = vec![f64::NEG_INFINITY; cliques.len() * states];
        for (clique, maxima) in cliques.clone().zip(maxima.chunks_exact_mut(states)) {
            walk.prepare(&self.plan, rank, clique);
            for block in 0..walk.blocks {
                pace.advance(walk.lanes * states)?;
                dispatch!(Level::new(), _ => {
                    walk.gather(block, self.shift(clique), |table| self.table(table), rows);
                    for (top, row) in maxima.iter_mut().zip(rows.values.chunks_exact(walk.lanes)) {
                        *top = greater(*top, greatest(row));
                    }
                });
            }
        }
        let shifts = &mut self.tuning.shifts[self.shift_starts[cliques.start]..self.shift_starts[cliques.end]];
        for state in 0..states {
            let mean = maxima[state..].iter().step_by(states).sum::<f64>() / cliques.len() as f64;
            for (shift, top) in shifts[state..].iter_mut().zip(&maxima[state..]).step_by(states) {
                // A state that one clique forbids is forbidden in all.
                *shift = if mean.is_finite() { mean - top } else { f64::NEG_INFINITY };
            }
        }
        balance(shifts, states);
        Ok(())
    }
}

/// Makes a bucket's shifts sum to zero, by changing those of its first clique.
fn balance(shifts: &mut [f64], states: usize) {
    let (first, others) = shifts.split_at_mut(states);
    for (state, shift) in first.iter_mut().enumerate().filter(|(_, shift)| shift.is_finite()) {
        *shift = -others[state..].iter().step_by(states).sum::<f64>();
    }
}

#[inline(always)]
fn lookup<'a>(potentials: &'a Potentials, plan: &Plan, messages: &'a [f64], table: usize) -> &'a [f64] {
    match table.checked_sub(plan.factors) {
        Some(clique) => &messages[plan.message(clique)],
        None => potentials.ln_table(table),
    }
}

/// Looks at the limits once in so many entries.
struct Pace<'c> {
    control: &'c Control,
    unchecked: usize,
}

impl<'c> Pace<'c> {
    fn new(control: &'c Control) -> Self {
        Self { control, unchecked: 0 }
    }

    #[inline]
    fn advance(&mut self, entries: usize) -> Result<()> {
        self.unchecked += entries + 64;
        if self.unchecked < 1 << 18 {
            return Ok(());
        }
        self.unchecked = 0;
        self.control.check(0, STOPPED)
    }
}
