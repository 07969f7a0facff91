//! Runs any sampling method, for `sample` and `marginals` alike.

use partita::chains::{ChainOptions, Chains};
use partita::diagnostics::{Diagnostics, Tally};
use partita::{Control, Error, Law, Model, Result, Run, Sampler, Seed, Sink};

use crate::args::Tuning;
use crate::methods::{Engine, Method};
use crate::mixing::Sampling;

/// A sampler that is ready to draw.
pub struct Started {
    pub method: &'static str,
    kind: Kind,
}

enum Kind {
    Chains(Box<Chains>),
}

impl Started {
    /// `draws` is roughly how many will be wanted.
    pub fn new(
        method: &Method,
        tuning: &Tuning,
        draws: u64,
        model: Model,
        seed: Seed,
        control: &Control,
    ) -> Result<Self> {
        let kind = match method.engine {
            Engine::Auto => return Self::new(Method::named("glauber"), tuning, draws, model, seed, control),
            Engine::Chains(start) => {
                Kind::Chains(Box::new(start(tuning, chain_options(tuning, &model, draws), &model, seed, control)?))
            }
        };
        Ok(Self { method: method.name, kind })
    }

    /// The number of chains, if the draws come from chains.
    pub fn chains(&self) -> Option<u64> {
        match &self.kind {
            Kind::Chains(chains) => Some(chains.options().chains as u64),
        }
    }

    pub fn law(&self) -> Law {
        match &self.kind {
            Kind::Chains(chains) => chains.law(),
        }
    }

    /// A sink that estimates marginals from the next `draws` draws.
    pub fn tally(&self, draws: u64, control: &Control) -> Result<Tally> {
        match &self.kind {
            Kind::Chains(chains) => chains.tally(draws, control),
        }
    }

    /// A run that a limit stops before its first draw is an error.
    pub fn sample(&mut self, draws: u64, sink: &mut dyn Sink, control: &Control) -> Result<Run<u64>> {
        let run = match &mut self.kind {
            Kind::Chains(chains) => chains.sample(draws, sink, control)?,
        };
        if run.value > 0 {
            return Ok(run);
        }
        let cause = match &self.kind {
            Kind::Chains(chains) => {
                let ChainOptions { burn_in, thin, .. } = chains.options();
                format!(
                    "after {} of the {} sweeps before the first draw",
                    chains.sweeps(),
                    burn_in.saturating_add(thin)
                )
            }
        };
        Err(Error::Stopped { stop: run.stop, cause })
    }

    pub fn report(&self, draws: u64, diagnostics: Option<Diagnostics>) -> Sampling {
        let total_variation = if let Law::WithinTv(distance) = self.law() { Some(distance) } else { None };
        let chains = match &self.kind {
            Kind::Chains(chains) => Some((chains.options(), chains.kernels())),
        };
        Sampling { draws, total_variation, chains, diagnostics }
    }
}

fn chain_options(tuning: &Tuning, model: &Model, draws: u64) -> ChainOptions {
    let suited = ChainOptions::suited_to(model, draws);
    ChainOptions {
        chains: tuning.chains.unwrap_or(suited.chains),
        burn_in: tuning.burn_in.unwrap_or(suited.burn_in),
        thin: tuning.thin.unwrap_or(suited.thin),
        ..suited
    }
}
