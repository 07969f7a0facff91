//! Loopy belief propagation.

use super::messages::Messages;
use super::potentials::Potentials;
use super::{no_states, unproved};
use crate::model::{Fate, Query, Simplified};
use crate::{Control, Error, Estimator, Guarantee, LnZ, Marginals, Model, Result, Run, Seed};

/// With no limit in the `Control`, no sweep starts after this many table entries were read.
const DEFAULT_WORK: u64 = 5_000_000_000;

/// Sum-product message passing on the factor graph.
///
/// **Result.** Approximate marginals, and the Bethe approximation to ln Z.
///
/// **Guarantee.** None: the answers are [`Heuristic`](Guarantee::Heuristic). They are right on a
/// tree, and usually close where couplings are weak or cycles long. In an ordered phase the
/// messages settle on one mode, or on none.
///
/// **Preconditions.** No projection.
///
/// **Cost.** A sweep reads each table once for each of its variables. Clauses and parities cost
/// their length.
///
/// ```
/// use partita::Control;
/// use partita::model::{Lattice, families};
/// use partita::variational::BeliefPropagation;
///
/// let model = families::hardcore(Lattice::torus(30, 30), 0.5)?;
/// let beliefs = BeliefPropagation::default().beliefs(&model, &Control::default())?.value;
/// assert!(beliefs.convergence.converged);
/// assert!((beliefs.marginals.of(0)[1] - 0.17).abs() < 0.01);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// Yedidia, Freeman and Weiss, *Constructing free-energy approximations and generalized belief
/// propagation algorithms*, 2005.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BeliefPropagation {
    /// The share of its old value that a message keeps, from 0 up to but excluding 1. If `None`, it
    /// starts at 0 and rises whenever the messages stop settling.
    pub damping: Option<f64>,
    /// The messages have converged when a sweep changes none by more than this, relatively.
    pub tolerance: f64,
    /// The most sweeps.
    pub max_sweeps: u32,
}

impl Default for BeliefPropagation {
    fn default() -> Self {
        Self { damping: None, tolerance: 1e-9, max_sweeps: 2000 }
    }
}

/// How far the messages had settled when a run ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Convergence {
    /// Whether the last sweep met the tolerance. If not, trust the answer even less.
    pub converged: bool,
    /// The whole sweeps made.
    pub sweeps: u32,
    /// The largest relative change of a message in the last of them.
    pub residual: f64,
}

/// What belief propagation found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Beliefs {
    /// The approximate marginals.
    pub marginals: Marginals,
    /// The Bethe approximation.
    pub ln_z: LnZ,
    /// Whether the messages settled.
    pub convergence: Convergence,
}

impl BeliefPropagation {
    /// The method's name in errors and on the command line.
    pub const NAME: &str = "bp";

    /// The marginals and ln Z. [`Error::Infeasible`] is a proof, but not every model without a
    /// feasible state is noticed.
    pub fn beliefs(&self, model: &Model, control: &Control) -> Result<Run<Beliefs>> {
        if let Some(damping) = self.damping.filter(|damping| !(0.0..1.0).contains(damping)) {
            return Err(Error::invalid("damping", format!("found {damping}, expected at least 0 and below 1")));
        }
        if !(0.0..1.0).contains(&self.tolerance) {
            let cause = format!("found {}, expected at least 0 and below 1", self.tolerance);
            return Err(Error::invalid("tolerance", cause));
        }
        model.refuse_projection(Self::NAME)?;
        let simplified = Simplified::new(model, Query::States, control)?.ok_or(Error::Infeasible)?;
        let potentials = Potentials::new(&simplified.model, control)?;
        let mut messages = Messages::new(&potentials, control)?;
        let is_limited = control.time_left().is_some() || control.work_limit().is_some();
        let run = messages.converge(self, if is_limited { u64::MAX } else { DEFAULT_WORK }, control);
        let ln_z = unproved(messages.ln_z(), model);
        let beliefs = messages.into_beliefs();
        let probability = |fate| match fate {
            Fate::Never => 0.0,
            Fate::Always => 1.0,
            Fate::Becomes(variable, state) => beliefs[potentials.starts[variable as usize] + usize::from(state)],
        };
        let probabilities = simplified.fates().into_iter().map(probability).collect();
        let marginals = Marginals::new(model, probabilities, Guarantee::Heuristic);
        Ok(run.map(|convergence| Beliefs { marginals, ln_z, convergence }))
    }
}

impl Estimator for BeliefPropagation {
    fn estimate(&self, model: &Model, _: Seed, control: &Control) -> Result<Run<LnZ>> {
        match self.beliefs(model, control) {
            Err(Error::Infeasible) => Ok(Run::finished(no_states(model), 0)),
            outcome => Ok(outcome?.map(|beliefs| beliefs.ln_z)),
        }
    }
}
