//! Hashing, for a formula without weights that exact inference has not finished.

use super::budget::{Allowance, Attempt, Budget, attempt};
use super::{Auto, Chosen};
use crate::hashing::{self, AlmostUniform, Hashing};
use crate::{Estimator, LnZ, Method, Model, Result, Run, Sampler, Seed};

/// Roughly the nanoseconds of an assignment, the solver's unit of work.
const UNIT: f64 = 40.0;
const REASON: &str = "a formula without weights can be hashed";

pub(super) fn can_hash(model: &Model) -> bool {
    model.is_formula() && Hashing::check(model).is_ok()
}

pub(super) fn ln_z(auto: &Auto, model: &Model, seed: Seed, budget: &mut Budget) -> Result<Attempt<Run<Chosen<LnZ>>>> {
    let usual = Hashing::default();
    let (epsilon, delta) = (auto.epsilon.unwrap_or(usual.epsilon), auto.delta.unwrap_or(usual.delta));
    let method = Hashing { epsilon, delta, ..usual };
    let run = budget.run(allowance(model), |control| method.estimate(model, seed, control))?;
    Ok(run.map(|run| run.map(|ln_z| Chosen::new(ln_z, hashing::NAME, REASON))))
}

pub(super) fn sampler(
    auto: &Auto,
    model: &Model,
    draws: u64,
    seed: Seed,
    budget: &Budget,
) -> Result<Attempt<Chosen<Box<dyn Sampler + Send>>>> {
    let method = AlmostUniform { tolerance: auto.epsilon.unwrap_or(AlmostUniform::default().tolerance), draws };
    let sampler = attempt(method.start(model, seed, &budget.control(allowance(model))))?;
    Ok(sampler.map(|sampler| Chosen::new(sampler, hashing::NAME, REASON)))
}

/// Nothing can follow hashing under a projection.
fn allowance(model: &Model) -> Allowance {
    Allowance::share(if model.projection().is_some() { 1.0 } else { 0.7 }).in_units_of(UNIT)
}
