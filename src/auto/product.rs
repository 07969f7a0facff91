//! Draws of a model, put together from draws of its independent parts.

use super::{AnySampler, Chosen};
use crate::dynamic::Engine;
use crate::model::Simplified;
use crate::{Batch, Control, Law, Model, Result, Run, Sampler, Sink, State, Stop};

/// The draws of the first batch. Later ones grow, up to this many states.
const FIRST_BATCH: u64 = 64;
const BATCH_STATES: usize = 1 << 22;

struct Source {
    sampler: AnySampler,
    /// The number of each of its variables in the simplified model.
    variables: Vec<u32>,
    waiting: Waiting,
}

/// Draws that wait for those of the other parts. None is ever dropped, since that could bias the rest.
#[derive(Default)]
struct Waiting {
    rows: Vec<State>,
    draws: u64,
}

impl Sink for Waiting {
    fn accept(&mut self, batch: &Batch<'_>) -> Result<()> {
        batch.append_to(&mut self.rows);
        self.draws += batch.len() as u64;
        Ok(())
    }
}

pub(super) struct Product {
    width: usize,
    simplified: Simplified,
    sources: Vec<Source>,
    delivered: u64,
    /// Whether some part's draws are biased given that they were made in time.
    minds_limits: bool,
    is_cut_short: bool,
}

impl Product {
    pub fn new(
        original: &Model,
        simplified: Simplified,
        parts: impl Iterator<Item = (Vec<u32>, Chosen<AnySampler>)>,
    ) -> Self {
        let mut minds_limits = false;
        let source = |(variables, chosen): (Vec<u32>, Chosen<AnySampler>)| {
            minds_limits |= chosen.method == Engine::Cftp.name();
            Source { sampler: chosen.value, variables, waiting: Waiting::default() }
        };
        let sources = parts.map(source).collect();
        Self { width: original.variable_count(), simplified, sources, delivered: 0, minds_limits, is_cut_short: false }
    }

    /// Delivers the first `draws` that wait in every part.
    fn deliver(&mut self, draws: usize, sink: &mut dyn Sink) -> Result<()> {
        let mut columns = vec![0; self.simplified.model.variable_count() * draws];
        for Source { variables, waiting, .. } in &mut self.sources {
            for (local, &variable) in variables.iter().enumerate() {
                let column = &mut columns[variable as usize * draws..][..draws];
                let states = waiting.rows[local..].iter().step_by(variables.len());
                column.iter_mut().zip(states).for_each(|(cell, &state)| *cell = state);
            }
            waiting.rows.drain(..draws * variables.len());
            waiting.draws -= draws as u64;
        }
        let columns = self.simplified.restore(columns, draws, |_, _| ());
        let mut rows = Vec::with_capacity(self.width * draws);
        (0..draws).for_each(|draw| rows.extend(columns.iter().skip(draw).step_by(draws)));
        self.delivered += draws as u64;
        sink.accept(&Batch::from_rows(&rows, draws))
    }
}

impl Sampler for Product {
    fn law(&self) -> Law {
        let own = if self.is_cut_short && self.minds_limits { Law::WithinTv(1.0) } else { Law::Exact };
        self.sources.iter().map(|source| source.sampler.law()).fold(own, |whole, part| match (whole, part) {
            (Law::Asymptotic, _) | (_, Law::Asymptotic) => Law::Asymptotic,
            (Law::WithinTv(one), Law::WithinTv(other)) => Law::WithinTv((one + other).min(1.0)),
            (Law::Exact, law) | (law, Law::Exact) => law,
        })
    }

    fn sample(&mut self, n: u64, sink: &mut dyn Sink, control: &Control) -> Result<Run<u64>> {
        let mut run = Run::finished(0, 0);
        self.is_cut_short = true;
        while run.value < n && run.stop == Stop::Finished {
            let room = (BATCH_STATES / self.width.max(1)).max(1) as u64;
            let batch = (n - run.value).min(room).min(self.delivered.max(FIRST_BATCH));
            for Source { sampler, waiting, .. } in &mut self.sources {
                let left = control.work_limit().map(|limit| limit.saturating_sub(run.work));
                let limited = left.map(|left| control.clone().with_work_limit(left));
                let missing = batch.saturating_sub(waiting.draws);
                let part = sampler.sample(missing, waiting, limited.as_ref().unwrap_or(control))?;
                run.work += part.work;
                if part.value < missing {
                    run.stop = part.stop;
                    break;
                }
            }
            let ready = self.sources.iter().map(|source| source.waiting.draws).fold(batch, u64::min);
            if ready > 0 {
                self.deliver(ready as usize, sink)?;
                run.value += ready;
            }
        }
        self.is_cut_short = run.value < n;
        Ok(run)
    }
}
