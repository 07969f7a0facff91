//! One-line answers, by the strongest method that fits the limits.
//!
//! **Result.** ln Z, marginals or draws, with the name of the method and why it was chosen.
//!
//! **Guarantee.** That of the method, which the answer carries. [`exact`] is used
//! wherever it fits. Otherwise marginals and draws come from [`glauber`](crate::glauber) chains:
//! marginals only if the chains look mixed, and draws with the law
//! [`Asymptotic`](crate::Law::Asymptotic). A formula without weights is counted and drawn
//! from by [`hashing`] instead. There is no other second method for ln Z.
//!
//! **Cost.** The method's. Finding that a model is too wide for `exact` takes up to two seconds,
//! or for a formula up to 30 s or half the time limit.
//!
//! ```
//! use partita::model::{Lattice, families};
//! use partita::{Guarantee, auto};
//!
//! let model = families::ising(Lattice::grid(10, 10), 0.3)?;
//! let ln_z = auto::ln_z(&model)?.value;
//! let marginals = auto::marginals(&model, 7)?.value;
//! let draws = auto::draws(&model, 100, 7)?;
//!
//! assert_eq!((ln_z.guarantee, marginals.guarantee()), (Guarantee::Exact, Guarantee::Exact));
//! assert_eq!((draws.method, draws.value.len()), ("exact", 100));
//! # Ok::<(), partita::Error>(())
//! ```

use std::time::Duration;

use crate::chains::{ChainOptions, Chains};
use crate::diagnostics::Diagnostics;
use crate::exact::{self, DEFAULT_PATIENCE, Exact};
use crate::glauber::{Glauber, Schedule};
use crate::hashing::{self, AlmostUniform, Hashing};
use crate::{
    Control, Draws, Error, Estimator, Law, LnZ, Marginals, Method, Model, Result, Run, Sampler, Seed, Sink, Stop,
};

/// The method's name in errors and on the command line.
pub const NAME: &str = "auto";

/// The draws of each chain in the first round. Each round is longer, and burns in the next.
const FIRST_ROUND: u64 = 256;
const GROWTH: u64 = 3;
/// Chains run until no marginal has a greater standard error, if the limits allow.
const WANTED_ERROR: f64 = 0.004;
/// With no time limit, no round starts after this many site updates, or after this many sweeps.
const MOST_UPDATES: u64 = 4_000_000_000;
const MOST_SWEEPS: u64 = 300_000;
/// How long exact inference is tried on a formula when there is no time limit.
const FORMULA_PATIENCE: Duration = Duration::from_secs(30);

/// An answer, and how it was reached.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Chosen<T> {
    /// The answer.
    pub value: T,
    /// The name of the method that gave it.
    pub method: &'static str,
    /// Why that method was used, as a phrase for people.
    pub reason: String,
    /// What the chains showed, if chains gave the answer.
    pub diagnostics: Option<Diagnostics>,
}

impl<T> Chosen<T> {
    fn exactly(value: T) -> Self {
        Self { value, method: exact::NAME, reason: "exact inference fits the limits".to_owned(), diagnostics: None }
    }

    fn by_hashing(value: T, reason: String) -> Self {
        Self { value, method: hashing::NAME, reason, diagnostics: None }
    }

    fn by_chains(value: T, reason: String, diagnostics: Option<Diagnostics>) -> Self {
        Self { value, method: Schedule::Chromatic.name(), reason, diagnostics }
    }
}

/// The sampler that [`Auto`] chose.
#[non_exhaustive]
pub enum AnySampler {
    /// Its draws are independent.
    Independent(Box<dyn Sampler + Send>),
    /// Its draws should be judged with [`Chains::tally`].
    Chains(Box<Chains>),
}

impl Sampler for AnySampler {
    fn law(&self) -> Law {
        match self {
            Self::Independent(sampler) => sampler.law(),
            Self::Chains(chains) => chains.law(),
        }
    }

    fn sample(&mut self, n: u64, sink: &mut dyn Sink, control: &Control) -> Result<Run<u64>> {
        match self {
            Self::Independent(sampler) => sampler.sample(n, sink, control),
            Self::Chains(chains) => chains.sample(n, sink, control),
        }
    }
}

/// The settings of the automatic choice: an [`Estimator`] and a [`Method`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Auto {
    /// The options of chains, should they be used. If `None`, options that suit the model.
    pub chains: Option<ChainOptions>,
    /// The accuracy of a formula's count, should it be hashed.
    pub hashing: Hashing,
    /// The tolerance of a formula's draws, should it be hashed.
    pub almost_uniform: AlmostUniform,
}

impl Auto {
    /// ln Z. A model that is too wide for exact inference is refused with its cost.
    pub fn ln_z(&self, model: &Model, seed: Seed, control: &Control) -> Result<Run<Chosen<LnZ>>> {
        if can_hash(model) {
            return match on_formula(control, |exact, control| exact.estimate(model, seed, control))? {
                Ok(run) => Ok(run.map(Chosen::exactly)),
                Err(why) => Ok(self.hashing.estimate(model, seed, control)?.map(|ln_z| Chosen::by_hashing(ln_z, why))),
            };
        }
        match or_obstacle(model, Exact::default().estimate(model, seed, control))? {
            Ok(run) => Ok(run.map(Chosen::exactly)),
            Err(obstacle) => {
                let cause = format!("{obstacle}. No other method for ln Z is available");
                Err(Error::Unsupported { method: NAME, cause })
            }
        }
    }

    /// All marginals. If chains must be used and do not look mixed within the limits, it is an error.
    pub fn marginals(&self, model: &Model, seed: Seed, control: &Control) -> Result<Run<Chosen<Marginals>>> {
        match or_obstacle(model, leaving_time(control).marginals(model, seed, control))? {
            Ok(run) => Ok(run.map(|posterior| Chosen::exactly(posterior.marginals))),
            Err(obstacle) => mixed_marginals(self.start_chains(model, u64::MAX, seed, control)?, obstacle, control),
        }
    }

    /// A sampler that suits about `draws` draws.
    pub fn sampler(&self, model: &Model, draws: u64, seed: Seed, control: &Control) -> Result<Chosen<AnySampler>> {
        if can_hash(model) {
            return Ok(match on_formula(control, |exact, control| exact.start(model, seed, control))? {
                Ok(sampler) => Chosen::exactly(AnySampler::Independent(sampler)),
                Err(why) => {
                    let sampler = AlmostUniform { draws, ..self.almost_uniform }.start(model, seed, control)?;
                    Chosen::by_hashing(AnySampler::Independent(sampler), why)
                }
            });
        }
        Ok(match or_obstacle(model, leaving_time(control).start(model, seed, control))? {
            Ok(sampler) => Chosen::exactly(AnySampler::Independent(sampler)),
            Err(obstacle) => {
                let chains = Box::new(self.start_chains(model, draws, seed, control)?);
                Chosen::by_chains(AnySampler::Chains(chains), obstacle, None)
            }
        })
    }

    fn start_chains(&self, model: &Model, draws: u64, seed: Seed, control: &Control) -> Result<Chains> {
        let options = self.chains.unwrap_or_else(|| ChainOptions::suited_to(model, draws));
        Glauber { schedule: Schedule::Chromatic, options }.chains(model, seed, control)
    }
}

impl Estimator for Auto {
    fn estimate(&self, model: &Model, seed: Seed, control: &Control) -> Result<Run<LnZ>> {
        Ok(self.ln_z(model, seed, control)?.map(|chosen| chosen.value))
    }
}

impl Method for Auto {
    fn start(&self, model: &Model, seed: Seed, control: &Control) -> Result<Box<dyn Sampler + Send>> {
        Ok(Box::new(self.sampler(model, u64::MAX, seed, control)?.value))
    }
}

/// [`Auto::ln_z`] with the default limits.
pub fn ln_z(model: &Model) -> Result<Chosen<LnZ>> {
    Ok(Auto::default().ln_z(model, Seed::from(0), &Control::default())?.value)
}

/// [`Auto::marginals`] with the default limits.
pub fn marginals(model: &Model, seed: impl Into<Seed>) -> Result<Chosen<Marginals>> {
    Ok(Auto::default().marginals(model, seed.into(), &Control::default())?.value)
}

/// `n` draws from [`Auto::sampler`] with the default limits. They are exact unless the answer has
/// diagnostics, which then say how far to trust them.
pub fn draws(model: &Model, n: u64, seed: impl Into<Seed>) -> Result<Chosen<Draws>> {
    let control = Control::default();
    let Chosen { value: sampler, method, reason, .. } = Auto::default().sampler(model, n, seed.into(), &control)?;
    let (value, diagnostics) = match sampler {
        AnySampler::Chains(mut chains) if n > 0 => {
            let (mut draws, mut tally) = (Draws::default(), chains.tally(n, &control)?);
            chains.sample(n, &mut (&mut draws, &mut tally), &control)?;
            (draws, Some(tally.finish()?.1))
        }
        mut sampler => (sampler.draws(n, &control)?, None),
    };
    Ok(Chosen { value, method, reason, diagnostics })
}

/// Exact inference that is only started if it should end well before the deadline.
fn leaving_time(control: &Control) -> Exact {
    // A power of two, so that the choice seldom depends on the clock.
    let most_of = |left: Duration| (0.75 * left.as_secs_f64()).log2().floor().exp2();
    Exact {
        patience: Some(control.time_left().map_or(DEFAULT_PATIENCE, |left| Duration::from_secs_f64(most_of(left)))),
    }
}

fn can_hash(model: &Model) -> bool {
    model.is_formula() && Hashing::check(model).is_ok()
}

/// Tries exact inference, whose search has no forecast, in a way that leaves time for hashing.
fn on_formula<T>(control: &Control, attempt: impl FnOnce(Exact, &Control) -> Result<T>) -> Result<Result<T, String>> {
    let (patience, sooner) = match control.time_left() {
        Some(left) => {
            (leaving_time(control).patience.map(|most| most / 2), control.clone().with_time_limit(left.mul_f64(0.7)))
        }
        None => (Some(FORMULA_PATIENCE), control.clone()),
    };
    match attempt(Exact { patience }, &sooner) {
        Err(Error::Unsupported { .. } | Error::MemoryLimit { .. } | Error::Stopped { stop: Stop::TimeLimit, .. }) => {
            Ok(Err("exact inference did not finish within its share of the limits".to_owned()))
        }
        outcome => outcome.map(Ok),
    }
}

/// Separates an obstacle that another method may get round from an error that none would.
fn or_obstacle<T>(model: &Model, outcome: Result<T>) -> Result<Result<T, String>> {
    match outcome {
        // Chains cannot honour a projection.
        Err(error @ (Error::Unsupported { .. } | Error::MemoryLimit { .. })) if model.projection().is_none() => {
            Ok(Err(error.to_string()))
        }
        outcome => outcome.map(Ok),
    }
}

/// Runs ever longer rounds until the chains look mixed and the errors are small.
fn mixed_marginals(mut chains: Chains, obstacle: String, control: &Control) -> Result<Run<Chosen<Marginals>>> {
    let (mut length, mut work) = (FIRST_ROUND, 0u64);
    let mut latest: Option<(Marginals, Diagnostics)> = None;
    let stop = loop {
        let left = control.work_limit().map(|limit| control.clone().with_work_limit(limit.saturating_sub(work)));
        let round = match chains.marginals(length * chains.options().chains as u64, left.as_ref().unwrap_or(control)) {
            Err(Error::Stopped { stop, .. }) if latest.is_some() => break stop,
            round => round?,
        };
        work += round.work;
        let (marginals, diagnostics) = &round.value;
        // A round that was cut short has fewer draws than the one before, and then says less.
        if latest.as_ref().is_some_and(|(_, before)| before.draws > diagnostics.draws) {
            break round.stop;
        }
        let errors = || marginals.iter().flat_map(|(variable, _)| marginals.std_errors(variable).unwrap_or_default());
        let is_good = diagnostics.looks_mixed() && errors().all(|&error| error <= WANTED_ERROR);
        let is_futile =
            diagnostics.mixing.is_some_and(|mixing| mixing.r_hat.is_infinite()) && length > 16 * FIRST_ROUND;
        let is_long = control.time_left().is_none() && (work >= MOST_UPDATES || chains.sweeps() >= MOST_SWEEPS);
        latest = Some(round.value);
        if round.stop != Stop::Finished || is_good || is_futile || is_long {
            break round.stop;
        }
        length *= GROWTH;
    };
    let (marginals, diagnostics) = latest.expect("the loop ends only after a round");
    if !diagnostics.looks_mixed() {
        let cause = format!(
            "{obstacle}. Chains were tried instead, but after {} sweeps {diagnostics}. A longer time limit may help, \
             and the method glauber gives their estimates regardless",
            chains.sweeps()
        );
        return Err(Error::Unsupported { method: NAME, cause });
    }
    Ok(Run { value: Chosen::by_chains(marginals, obstacle, Some(diagnostics)), stop, work })
}
