//! Independent exact draws: the tables are computed once, and each draw descends through them.

use rayon::prelude::*;

use super::part::Context;
use super::plan::{DRAWS_SHARE, Plan};
use crate::cells::Width;
use crate::eliminate::algebra::{Sum, WideSum};
use crate::eliminate::{Contraction, DrawBlock, Halt, Real, Schedule, Wide, random_fractions};
use crate::sink::Arrangement;
use crate::{Batch, Control, Error, Law, Result, Run, Sampler, Seed, Sink, State};

/// The most draws that a thread makes together.
const BLOCK: usize = 1024;
/// While all tables are kept, more states than this in one batch would only crowd the cache.
const BATCH_STATES: usize = 1 << 24;
/// The stream that picks slices. The steps have the lower ones.
const SLICE_STREAM: u64 = u64::MAX;

/// Draws of one part.
trait Source: Send + Sync {
    /// Writes the states of the part's `variables` into `blocks`, which hold those of the whole model.
    fn draw(&mut self, variables: &[u32], blocks: &mut [DrawBlock], context: &mut Context<'_>) -> Result<(), Halt>;

    fn keeps_tables(&self) -> bool;
}

struct Tables<S: Real> {
    schedule: Schedule,
    seed: Seed,
    /// The running sums of the slices' probabilities.
    slice_sums: Vec<f64>,
    kept: Option<Contraction<S>>,
}

impl<S: Real> Tables<S> {
    /// `None` if no state is feasible. The tables are kept if their bytes can be taken from `room`.
    fn start(
        schedule: &Schedule,
        seed: Seed,
        room: &std::cell::Cell<f64>,
        context: &mut Context<'_>,
    ) -> Result<Option<Box<dyn Source>>, Halt> {
        let mut contraction = Contraction::<S>::new(schedule, *context.work);
        let (mut total, mut sums) = (Wide::ZERO, Vec::new());
        for slice in 0..schedule.slice_count() {
            let (root, exponent) = contraction.forward(context.inputs(schedule), slice)?;
            total = total + S::widen(root[0], exponent);
            sums.push(total);
        }
        *context.work = contraction.work();
        if total.is_zero() {
            return Ok(None);
        }
        let bytes = contraction.bytes_held(schedule);
        let kept = (schedule.keeps_everything() && bytes <= room.get()).then(|| {
            room.set(room.get() - bytes);
            contraction
        });
        let slice_sums = sums.into_iter().map(|sum| sum.over(total)).collect();
        Ok(Some(Box::new(Self { schedule: schedule.clone(), seed, slice_sums, kept })))
    }
}

impl<S: Real> Source for Tables<S> {
    fn draw(&mut self, variables: &[u32], blocks: &mut [DrawBlock], context: &mut Context<'_>) -> Result<(), Halt> {
        let inputs = context.inputs(&self.schedule);
        // Each draw as its slice, its block and its place there.
        let mut draws = Vec::new();
        for (at, block) in blocks.iter().enumerate() {
            let mut fractions = vec![0.0; block.numbers.len()];
            if self.slice_sums.len() > 1 {
                random_fractions(self.seed, SLICE_STREAM, &block.numbers, &mut fractions);
            }
            let slice = |fraction: f64| self.slice_sums.partition_point(|&sum| sum <= fraction) as u32;
            draws.extend(fractions.into_iter().zip(0..).map(|(fraction, place)| (slice(fraction), at as u32, place)));
        }
        draws.sort();

        let mut fresh = self.kept.is_none().then(|| Contraction::<S>::new(&self.schedule, *context.work));
        for in_slice in draws.chunk_by(|a, b| a.0 == b.0) {
            if let Some(contraction) = &mut fresh {
                contraction.forward(inputs, in_slice[0].0.into())?;
            }
            let groups: Vec<&[(u32, u32, u32)]> = in_slice.chunk_by(|a, b| a.1 == b.1).collect();
            let local = |group: &&[(u32, u32, u32)]| DrawBlock {
                numbers: group.iter().map(|&(_, at, place)| blocks[at as usize].numbers[place as usize]).collect(),
                states: vec![0; variables.len() * group.len()],
            };
            let mut locals: Vec<DrawBlock> = groups.iter().map(local).collect();
            let contraction = fresh.as_mut().or(self.kept.as_mut()).expect("tables are kept or made afresh");
            contraction.draw(inputs, self.seed, &mut locals)?;
            for (group, local) in groups.iter().zip(&locals) {
                let block = &mut blocks[group[0].1 as usize];
                let len = block.numbers.len();
                for (&variable, drawn) in variables.iter().zip(local.states.chunks_exact(group.len())) {
                    let column = &mut block.states[variable as usize * len..][..len];
                    if drawn.len() == len {
                        column.copy_from_slice(drawn);
                    } else {
                        group.iter().zip(drawn).for_each(|(&(_, _, place), &state)| column[place as usize] = state);
                    }
                }
            }
        }
        *context.work = fresh.map_or(*context.work, |contraction| contraction.work());
        Ok(())
    }

    fn keeps_tables(&self) -> bool {
        self.kept.is_some()
    }
}

/// Draw `k` depends on the seed, the plan and `k` alone.
pub(super) struct ExactSampler {
    plan: Plan,
    sources: Vec<Box<dyn Source>>,
    /// For the variables that simplification summed out.
    leaf_seed: Seed,
    next_draw: u64,
    batch: usize,
}

impl ExactSampler {
    pub fn new(plan: Plan, seed: Seed, control: &Control) -> Result<Self> {
        let limit = control.memory_limit() as f64;
        // With several parts, room is left for the largest of them to be computed afresh.
        let reserved = if plan.parts.len() > 1 { 4.0 * plan.forecast.bytes } else { 0.0 };
        let room = &std::cell::Cell::new((1.0 - DRAWS_SHARE) * limit - reserved);
        let (mut sources, mut work) = (Vec::new(), 0);
        for (part, label) in plan.parts.iter().zip(1..) {
            let seed = seed.child(label);
            let source = plan.run(part, &[], (&mut work, control), |context| {
                part.in_range(
                    context,
                    |schedule, context| Tables::<Sum>::start(schedule, seed, room, context),
                    |schedule, context| Tables::<WideSum>::start(schedule, seed, room, context),
                )
            })?;
            sources.push(source.ok_or(Error::Infeasible)?);
        }
        // A draw is held by its part, by the dense model and by the original, beside its scratch.
        let variables = plan.original.variable_count().max(plan.dense.variable_count()).max(1);
        let mut batch = (DRAWS_SHARE * limit) as usize / (3 * variables * size_of::<State>() + 64);
        if sources.iter().all(|source| source.keeps_tables()) {
            batch = batch.min((BATCH_STATES / variables).clamp(64, 16 * BLOCK));
        }
        Ok(Self {
            plan,
            sources,
            leaf_seed: seed.child(0),
            next_draw: 0,
            batch: batch.min(u32::MAX as usize / variables).clamp(1, 1 << 20),
        })
    }

    fn draw_batch(&mut self, draws: usize, work: &mut u64, control: &Control) -> Result<Vec<DrawBlock>> {
        let plan = &self.plan;
        let numbers: Vec<u64> = (self.next_draw..).take(draws).collect();
        let block_len = draws.div_ceil(rayon::current_num_threads()).clamp(16, BLOCK);
        let empty = |numbers: &[u64]| DrawBlock {
            numbers: numbers.to_vec(),
            states: vec![0; numbers.len() * plan.dense.variable_count()],
        };
        let mut blocks: Vec<DrawBlock> = numbers.chunks(block_len).map(empty).collect();
        for (part, source) in plan.parts.iter().zip(&mut self.sources) {
            plan.run(part, &[], (work, control), |context| source.draw(&part.piece.variables, &mut blocks, context))?;
        }
        let restore = |DrawBlock { numbers, states }: &mut DrawBlock| {
            let random = |stream, fractions: &mut [f64]| random_fractions(self.leaf_seed, stream, numbers, fractions);
            *states = plan.simplified.restore(std::mem::take(states), numbers.len(), random);
        };
        if let [block] = &mut blocks[..] {
            restore(block)
        } else {
            blocks.par_iter_mut().for_each(restore)
        }
        *work += (draws * plan.original.variable_count().max(1)) as u64;
        Ok(blocks)
    }
}

impl Sampler for ExactSampler {
    fn law(&self) -> Law {
        Law::Exact
    }

    fn sample(&mut self, n: u64, sink: &mut dyn Sink, control: &Control) -> Result<Run<u64>> {
        let mut cell_of = Vec::new();
        let (mut delivered, mut work) = (0, 0);
        while delivered < n {
            let draws = (n - delivered).min(self.batch as u64);
            let batch = control.check(work, "").and_then(|()| self.draw_batch(draws as usize, &mut work, control));
            let blocks = match batch {
                Err(Error::Stopped { stop, .. }) => return Ok(Run { value: delivered, stop, work }),
                blocks => blocks?,
            };
            for DrawBlock { numbers, states } in &blocks {
                let draws = numbers.len();
                self.next_draw += draws as u64;
                cell_of.clear();
                cell_of.extend((0..states.len() as u32).step_by(draws));
                let arrangement = Arrangement::Chains { cell_of: &cell_of, group_size: draws, first: 0 };
                let cells = bytemuck::cast_slice(states);
                sink.accept(&Batch { cells, cell_width: Width::Wide, arrangement, draws })?;
            }
            delivered += draws;
            control.report("draws", delivered, Some(n));
        }
        Ok(Run::finished(delivered, work))
    }
}
