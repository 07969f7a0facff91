//! Pilot runs of the exact samplers whose time is not known beforehand.
//!
//! Each draw of theirs has its own randomness. The first draws are the pilot and are thrown away, so
//! what is decided from them says nothing about those that are delivered.

use std::time::Instant;

use super::Chosen;
use super::budget::{Allowance, Budget, attempt};
use crate::dynamic::Engine;
use crate::{Method, Model, Result, Sampler, Seed, State};

/// Roughly the nanoseconds of a site update, the samplers' unit of work.
const UNIT: f64 = 10.0;
/// A small model's time varies much from draw to draw, so its pilot makes several.
const SMALL_MODEL: usize = 10_000;
const PILOT_DRAWS: u64 = 3;

/// A sampler whose pilot has finished.
pub(super) struct Proven {
    pub chosen: Chosen<Box<dyn Sampler + Send>>,
    /// The predicted nanoseconds of all the draws that are wanted.
    pub cost: f64,
}

/// The sampler, if its pilot takes at most `most` nanoseconds and `draws` draws will meet the deadline.
pub(super) fn pilot(
    engine: Engine,
    model: &Model,
    (draws, most): (u64, f64),
    seed: Seed,
    budget: &mut Budget,
) -> Result<Option<Proven>> {
    if budget.left() == 0.0 {
        return Ok(None);
    }
    let Ok(mut sampler) = attempt(engine.start(model, seed, &budget.until(0.5)))? else { return Ok(None) };
    let (tried, started) = (if model.variable_count() < SMALL_MODEL { PILOT_DRAWS } else { 1 }, Instant::now());
    let allowance = Allowance::share(0.2).at_most(most).in_units_of(UNIT);
    let run = budget.run(allowance, |control| sampler.sample(tried, &mut |_: &[State]| (), control))?;
    let Some(run) = run.ok().filter(|run| run.value == tried) else { return Ok(None) };

    let multiple = draws as f64 / tried as f64;
    // Draws that a deadline cuts short lose their guarantee, so there must be time to spare.
    let seconds = started.elapsed().as_secs_f64() * multiple;
    let is_late = draws != u64::MAX && budget.time_left().is_some_and(|left| seconds > 0.6 * left.as_secs_f64());
    let reason = "a pilot run with its own randomness made an exact draw quickly";
    let chosen = Chosen::new(sampler, engine.name(), reason);
    Ok((!is_late).then_some(Proven { chosen, cost: UNIT * run.work as f64 * multiple }))
}
