//! Each factor's chance of passing, in `f64`.

use std::ops::Range;

use super::Filter;
use crate::model::Table;
use crate::sweep::{Reduced, Rule, Slices, View, exp2};
use crate::{Model, State};

/// A free variable of a factor.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub cell: u32,
    pub states: u32,
    /// Its stride in a table, or the state that a clause forbids it.
    key: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    /// Normalised log weights, from this offset in the slices.
    Sliced(u32),
    /// A table too large to copy: the factor, the fixed variables' offset, and its greatest log weight.
    Whole {
        factor: u32,
        offset: u32,
        top: f64,
    },
    /// `satisfied` by a fixed variable.
    Clause {
        satisfied: bool,
    },
    Parity,
}

/// The filters of a list of factors. An outcome is 0 for a pass and 1 for a failure.
pub(super) struct Filters {
    model: Model,
    filter: Filter,
    /// 1 if a proposal's cell holds 0 for an idle variable and otherwise one more than the state.
    pub idle: u32,
    /// From a variable's cell to its proposal's.
    pub proposal_offset: u32,
    pub slices: Slices,
    factors: Vec<(Form, Range<u32>)>,
    members: Vec<Member>,
}

impl Filters {
    pub fn new(model: &Model, filter: Filter, lazy: bool, proposal_offset: u32) -> Self {
        let (slices, factors, members) = Default::default();
        Self { model: model.clone(), filter, idle: lazy.into(), proposal_offset, slices, factors, members }
    }

    pub fn len(&self) -> usize {
        self.factors.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.factors[..]) + size_of_val(&self.members[..]) + size_of_val(&self.slices.values[..])
    }

    pub fn get(&self, item: usize) -> (Form, &[Member]) {
        let (form, members) = &self.factors[item];
        (*form, &self.members[members.start as usize..members.end as usize])
    }

    pub fn truncate(&mut self, len: usize) {
        self.members.truncate(self.factors[len].1.start as usize);
        self.factors.truncate(len);
    }

    pub fn push(&mut self, reduced: &Reduced<'_>, cell_of: &[u32], index: u32) {
        let (factor, first) = (reduced.model.factor(index as usize), self.members.len());
        let sliced = reduced.is_tabular(index);
        let (mut stride, mut offset, mut satisfied) = (1u32, 0u32, false);
        for (position, &variable) in factor.scope.iter().enumerate().rev() {
            let (cell, states) = (cell_of[variable as usize], reduced.states(variable) as u32);
            match (reduced.fixed(variable), factor.table) {
                (Some(_), _) if sliced => continue,
                (Some(state), Table::Clause(forbidden)) => satisfied |= state != forbidden[position],
                (Some(state), _) => offset = offset.wrapping_add(stride.wrapping_mul(state.into())),
                (None, Table::Clause(forbidden)) if !sliced => {
                    self.members.push(Member { cell, states, key: forbidden[position].into() })
                }
                (None, _) => self.members.push(Member { cell, states, key: stride }),
            }
            stride = stride.wrapping_mul(states);
        }
        let form = match factor.table {
            _ if sliced => Form::Sliced(self.slices.table(reduced, index, None)),
            Table::Dense(weights) => {
                Form::Whole { factor: index, offset, top: libm::log2(weights.iter().copied().fold(0.0, f64::max)) }
            }
            Table::Clause(_) => Form::Clause { satisfied },
            Table::Parity { .. } => Form::Parity,
        };
        self.factors.push((form, first as u32..self.members.len() as u32));
    }

    /// The chance that a factor passes, given the states and the proposals by cell.
    pub fn chance(&self, item: usize, read: impl Fn(u32) -> usize) -> f64 {
        let (form, members) = self.get(item);
        let old = |member: &Member| read(member.cell);
        let proposed = |member: &Member| read(member.cell + self.proposal_offset).checked_sub(self.idle as usize);
        match form {
            Form::Sliced(start) => {
                self.box_chance(members, old, proposed, |at| self.slices.values[start as usize + at])
            }
            Form::Whole { factor, offset, top } => {
                let Table::Dense(weights) = self.model.factor(factor as usize).table else {
                    unreachable!("a dense table")
                };
                self.box_chance(members, old, proposed, |at| libm::log2(weights[offset as usize + at]) - top)
            }
            // With weights 0 and 1, both filters pass exactly when the box holds no zero.
            Form::Clause { satisfied } => {
                let can_falsify = |member: &Member| {
                    old(member) == member.key as usize || proposed(member) == Some(member.key as usize)
                };
                f64::from(satisfied || !members.iter().all(can_falsify))
            }
            Form::Parity => {
                f64::from(members.iter().all(|member| proposed(member).is_none_or(|state| state == old(member))))
            }
        }
    }

    #[inline]
    fn box_chance(
        &self,
        members: &[Member],
        old: impl Fn(&Member) -> usize,
        proposed: impl Fn(&Member) -> Option<usize>,
        log_weight: impl Fn(usize) -> f64,
    ) -> f64 {
        // Each free variable at least doubles the table, so there are at most 28.
        let mut steps = [0isize; 32];
        let (mut at, mut moving, mut repeats) = (0, 0, 1.0);
        for member in members {
            let (old, stride) = (old(member) as isize, member.key as isize);
            at += old * stride;
            match proposed(member).map(|state| state as isize - old) {
                None => {}
                // Proposing the old state lists every corner of the box twice.
                Some(0) => repeats *= 2.0,
                Some(change) => {
                    steps[moving] = change * stride;
                    moving += 1;
                }
            }
        }
        let current = log_weight(at as usize);
        let (mut least, mut sum) = (current, current);
        // A Gray code reaches each corner by moving one variable.
        for corner in 1..1u32 << moving {
            let step = &mut steps[corner.trailing_zeros() as usize];
            at += *step;
            *step = -*step;
            let log = log_weight(at as usize);
            (least, sum) = (least.min(log), sum + log);
        }
        let log_chance = match self.filter {
            Filter::Minimum => least - current,
            Filter::Product => sum * repeats - current,
        };
        if log_chance > -80.0 { exp2(log_chance) } else { 0.0 }
    }
}

impl Rule for Filters {
    fn decide(&self, item: usize, view: View<'_>, uniform: f64, _: &mut Vec<f64>) -> State {
        State::from(uniform >= self.chance(item, |cell| view.get(cell)))
    }
}
