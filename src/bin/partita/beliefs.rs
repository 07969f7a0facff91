//! Belief propagation, for `count` and `marginals`.

use partita::variational::{BeliefPropagation, Beliefs};
use partita::{Result, Run, Stop};

use crate::args::names_given;
use crate::session::{Session, tell};

#[derive(clap::Args)]
#[command(next_help_heading = "Belief propagation")]
pub struct Propagation {
    /// The share of its old value that a message keeps [default: 0, rising if messages do not settle]
    #[arg(long, value_name = "D")]
    damping: Option<f64>,
}

impl Propagation {
    /// The names of the options that were given.
    pub fn given(&self) -> Vec<&'static str> {
        names_given([("damping", self.damping.is_some())])
    }

    pub fn run(&self, session: &Session, case: usize) -> Result<Run<Beliefs>> {
        let method = BeliefPropagation { damping: self.damping, ..BeliefPropagation::default() };
        let run = method.beliefs(&session.model_of(case)?, &session.control)?;
        let convergence = run.value.convergence;
        if run.stop == Stop::Finished && !convergence.converged {
            tell(format_args!(
                "warning: the messages still changed by {:.1e} after {} sweeps, so the answer may be far off",
                convergence.residual, convergence.sweeps
            ));
        }
        Ok(run)
    }
}
