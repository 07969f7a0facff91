//! The interface of every method that draws states.

use crate::{Control, Draws, Error, Model, Result, Run, Seed, Sink, Stop};

/// What is guaranteed about the distribution of draws.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Law {
    /// Independent draws from the model, up to `f64` rounding.
    Exact,
    /// Each draw is within this total-variation distance of the model.
    WithinTv(f64),
    /// States of Markov chains that leave the model invariant. They approach it in the limit if
    /// the chain's moves connect the feasible states; nothing is promised of a finite run.
    Asymptotic,
}

impl Law {
    /// The name used in JSON output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::WithinTv(_) => "within-tv",
            Self::Asymptotic => "asymptotic",
        }
    }
}

/// A source of draws from one model.
///
/// A draw holds the states of the model's [shown](Model::shown) variables.
pub trait Sampler {
    /// The guarantee on the draws.
    fn law(&self) -> Law;

    /// Hands `n` more draws to `sink`, and returns how many it delivered.
    ///
    /// That is fewer than `n` only if a limit stopped the run. A later call goes on from there.
    fn sample(&mut self, n: u64, sink: &mut dyn Sink, control: &Control) -> Result<Run<u64>>;

    /// `n` draws, kept in memory. A run that a limit cuts short is an error.
    fn draws(&mut self, n: u64, control: &Control) -> Result<Draws> {
        let mut draws = Draws::default();
        let run = self.sample(n, &mut draws, control)?;
        match run.stop {
            Stop::Finished => Ok(draws),
            stop => Err(Error::Stopped { stop, cause: format!("after {} of {n} draws", run.value) }),
        }
    }
}

/// A sampler's settings, which can be started on any model.
pub trait Method {
    /// Prepares a sampler within the limits of `control`.
    fn start(&self, model: &Model, seed: Seed, control: &Control) -> Result<Box<dyn Sampler + Send>>;
}
