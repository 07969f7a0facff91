//! Glauber dynamics (Gibbs sampling) and single-site Metropolis–Hastings.
//!
//! **Result.** States of independent Markov chains, each of which leaves the model invariant.
//!
//! **Guarantee.** [`Law::Asymptotic`](crate::Law::Asymptotic). Nothing is promised of a finite run,
//! so read the [diagnostics](crate::diagnostics). An update's probabilities are right to `f64`
//! rounding, and a forbidden state is never drawn.
//!
//! **Preconditions.** No projection, and a feasible state that the [search](crate::search) can
//! find. The chains converge only if single-site moves connect the feasible states, which
//! equalities and parities prevent.
//!
//! **Cost.** A sweep takes time in proportion to the sum, over factors, of arity squared.
//! [`Schedule::Chromatic`] runs on the vector kernels and on all threads, and is by far the fastest.
//!
//! ```
//! use partita::glauber::Glauber;
//! use partita::model::{Lattice, families};
//! use partita::{Control, Seed};
//!
//! let model = families::ising(Lattice::torus(16, 16), 0.2)?;
//! let control = Control::default();
//! let mut chains = Glauber::default().chains(&model, Seed::from(7), &control)?;
//! let (marginals, diagnostics) = chains.marginals(40_000, &control)?.value;
//!
//! assert!(diagnostics.looks_mixed());
//! assert!((marginals.of(0)[1] - 0.5).abs() < 0.03);
//! # Ok::<(), partita::Error>(())
//! ```
//!
//! The Luby schedule is from Feng, Sun and Yin, *What can be sampled locally?* (2017).

mod scans;

use crate::chains::{ChainOptions, Chains, Compiled};
use crate::sweep::{Colouring, Reduced};
use crate::{Control, Method, Model, Result, Sampler, Seed};

/// Which sites are updated when, and how.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Schedule {
    /// Heat-bath updates of one colour class after another.
    #[default]
    Chromatic,
    /// Heat-bath updates of sites picked uniformly at random.
    RandomScan,
    /// Rounds in which each site that outranks its neighbours, by fresh random priorities, has a
    /// heat-bath update.
    Luby,
    /// At sites picked uniformly at random, a uniform proposal under the Metropolis rule.
    Metropolis,
}

impl Schedule {
    /// The method's name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chromatic => "glauber",
            Self::RandomScan => "glauber-random",
            Self::Luby => "luby-glauber",
            Self::Metropolis => "metropolis",
        }
    }
}

/// The settings of single-site chains.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Glauber {
    /// The order and the kind of the updates.
    pub schedule: Schedule,
    /// The number of chains, their burn-in and their thinning.
    pub options: ChainOptions,
}

impl Glauber {
    /// Compiles the model and starts the chains.
    pub fn chains(&self, model: &Model, seed: Seed, control: &Control) -> Result<Chains> {
        Chains::start(self.schedule.name(), model, self.options, seed, control, |reduced| match self.schedule {
            Schedule::Chromatic => compile_chromatic(reduced, self.options.chains, control),
            Schedule::RandomScan => scans::compile(reduced, scans::Scan::Random, control),
            Schedule::Luby => scans::compile(reduced, scans::Scan::Luby, control),
            Schedule::Metropolis => scans::compile(reduced, scans::Scan::Metropolis, control),
        })
    }
}

impl Method for Glauber {
    fn start(&self, model: &Model, seed: Seed, control: &Control) -> Result<Box<dyn Sampler + Send>> {
        Ok(Box::new(self.chains(model, seed, control)?))
    }
}

fn compile_chromatic(reduced: &Reduced<'_>, chains: usize, control: &Control) -> Result<Compiled> {
    let colouring = Colouring::new(reduced, chains)?;
    let program = colouring.compile(reduced, control)?;
    Ok((colouring.placement, Box::new(program)))
}
