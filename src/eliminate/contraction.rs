//! Running a schedule from the leaves to the root.

use std::ops::Range;

use super::algebra::{Axis, Job, Pool, Table, Watch, fill_axes, gather};
use super::{Halt, Schedule, Semiring};
use crate::Control;

/// The work between two looks at the limits.
const CHECK_INTERVAL: u64 = 1 << 18;
/// The work counted for setting up a step, beside its multiplications.
const STEP_WORK: u64 = 64;

/// What a contraction reads.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub schedule: &'a Schedule,
    /// The weights of each leaf.
    pub leaves: &'a [&'a [f64]],
    pub control: &'a Control,
}

impl<'a> Inputs<'a> {
    /// The weights that a node's table may borrow.
    #[inline]
    pub(super) fn weights(self, node: usize) -> &'a [f64] {
        self.leaves.get(node).copied().unwrap_or_default()
    }

    /// Looks at the deadline and at cancellation.
    pub(super) fn check(self) -> Result<(), Halt> {
        Watch { control: self.control, work: 0 }.check()
    }
}

/// A table with its scope and the weights that it may borrow.
pub(super) struct Operand<'a, S: Semiring> {
    pub table: &'a mut Table<S>,
    pub scope: &'a [u32],
    pub weights: &'a [f64],
}

/// The scratch space of table products, and the work done in them.
pub(super) struct Multiplier<S: Semiring> {
    pub pool: Pool<S::Value>,
    axes: Vec<Axis>,
    work: u64,
    next_check: u64,
}

impl<S: Semiring> Multiplier<S> {
    /// The product of two tables, summed onto `scope`.
    pub fn multiply(
        &mut self,
        inputs: Inputs<'_>,
        [a, b]: [Operand<'_, S>; 2],
        scope: &[u32],
    ) -> Result<Table<S>, Halt> {
        let watch = Watch { control: inputs.control, work: self.work };
        if self.work >= self.next_check {
            self.next_check = self.work + CHECK_INTERVAL;
            watch.check()?;
        }
        fill_axes(&mut self.axes, &inputs.schedule.domains, [a.scope, b.scope, scope]);
        let operations: usize = self.axes.iter().map(|axis| axis.size).product();
        let len = inputs.schedule.len(scope);
        self.work += operations as u64 + STEP_WORK;

        let scale = S::align([(a.table, a.weights), (b.table, b.weights)], operations / len, &mut self.pool)?;
        let mut values = self.pool.take(len);
        let (a, b) = (a.table.values(a.weights), b.table.values(b.weights));
        S::contract(Job { axes: &mut self.axes, a, b, out: &mut values, watch }, &mut self.pool)?;
        Ok(Table::new(values, scale))
    }
}

/// The tables of one schedule, for one slice at a time.
pub(crate) struct Contraction<S: Semiring> {
    /// By node.
    pub(super) tables: Vec<Option<Table<S>>>,
    pub(super) multiplier: Multiplier<S>,
    /// The state of each sliced variable.
    pub(super) slice: Vec<(u32, usize)>,
}

impl<S: Semiring> Contraction<S> {
    /// `work` is what the run has done before.
    pub fn new(schedule: &Schedule, work: u64) -> Self {
        let pool = Pool::new(S::zero(), schedule.peak_entries, schedule.allowed_entries);
        Self {
            tables: std::iter::repeat_with(|| None).take(schedule.scopes.len()).collect(),
            multiplier: Multiplier { pool, axes: Vec::new(), work, next_check: 0 },
            slice: Vec::new(),
        }
    }

    /// The work done, in multiplications.
    pub fn work(&self) -> u64 {
        self.multiplier.work
    }

    /// An upper bound on the bytes of the tables, in use and idle.
    pub fn bytes_held(&self, schedule: &Schedule) -> f64 {
        schedule.peak_entries.max(self.multiplier.pool.held() as f64) * size_of::<S::Value>() as f64
    }

    /// Contracts one slice, and keeps the tables that the schedule's pass goes back through.
    /// Returns the entries of the root and their binary exponent.
    pub fn forward(&mut self, inputs: Inputs<'_>, slice: u64) -> Result<(&[S::Value], i64), Halt> {
        let schedule = inputs.schedule;
        (0..self.tables.len()).for_each(|node| self.discard(node));
        self.slice = schedule.slice(slice);
        for steps in schedule.segments() {
            let keeps_all = schedule.goes_back && steps.end == schedule.steps.len();
            for step in steps.clone() {
                self.compute(inputs, step)?;
                for child in schedule.children(step) {
                    let is_checkpoint = (schedule.leaves..schedule.leaves + steps.start).contains(&child);
                    if !keeps_all && !is_checkpoint {
                        self.discard(child);
                    }
                }
            }
        }
        let root = self.tables.last().and_then(Option::as_ref).expect("the last step is the root");
        Ok((root.values(&[]), root.scale.exponent))
    }

    /// Computes again the tables inside a segment, which [`forward`](Self::forward) dropped.
    pub(super) fn restore(&mut self, inputs: Inputs<'_>, steps: Range<usize>) -> Result<(), Halt> {
        if steps.end == inputs.schedule.steps.len() {
            return Ok(());
        }
        steps.into_iter().try_for_each(|step| self.compute(inputs, step))
    }

    pub(super) fn discard(&mut self, node: usize) {
        if let Some(table) = self.tables[node].take() {
            table.recycle(&mut self.multiplier.pool);
        }
    }

    fn compute(&mut self, inputs: Inputs<'_>, step: usize) -> Result<(), Halt> {
        let schedule = inputs.schedule;
        let children = schedule.children(step);
        for child in children {
            if child < schedule.leaves {
                self.tables[child] = Some(self.load(inputs, child));
            }
        }
        let node = schedule.leaves + step;
        let operands = operands(&mut self.tables, inputs, children);
        let table = self.multiplier.multiply(inputs, operands, schedule.scopes.get(node))?;
        self.discard(node);
        self.tables[node] = Some(table);
        Ok(())
    }

    /// A leaf's table, in the current slice.
    fn load(&mut self, inputs: Inputs<'_>, leaf: usize) -> Table<S> {
        let (schedule, weights) = (inputs.schedule, inputs.leaves[leaf]);
        let scope = schedule.scopes.get(leaf);
        if self.slice.is_empty() || weights.len() == schedule.len(scope) {
            return Table::of(weights, &mut self.multiplier.pool);
        }
        let axes = &mut self.multiplier.axes;
        fill_axes(axes, &schedule.domains, [&[], &[], scope]);
        let (mut origin, mut stride) = (0, 1);
        for &variable in scope.iter().rev() {
            origin +=
                stride * self.slice.iter().find(|&&(sliced, _)| sliced == variable).map_or(0, |&(_, state)| state);
            axes.iter_mut().filter(|axis| axis.variable == variable).for_each(|axis| axis.strides[0] = stride);
            stride *= schedule.states(variable);
        }
        let mut part = vec![0.0; schedule.len(scope)];
        gather(axes, &weights[origin..], &mut part);
        Table::copied(&part, &mut self.multiplier.pool)
    }
}

/// The tables of two nodes.
pub(super) fn operands<'a, S: Semiring>(
    tables: &'a mut [Option<Table<S>>],
    inputs: Inputs<'a>,
    nodes: [usize; 2],
) -> [Operand<'a, S>; 2] {
    let [a, b] = tables.get_disjoint_mut(nodes).expect("a step joins two nodes");
    [(a, nodes[0]), (b, nodes[1])].map(|(table, node)| Operand {
        table: table.as_mut().expect("a step's operands are kept until it runs"),
        scope: inputs.schedule.scopes.get(node),
        weights: inputs.weights(node),
    })
}
