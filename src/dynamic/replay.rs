//! Dynamic MCMC: a log of a Gibbs run of fixed length from the witness.
//!
//! The old and the new run share their noise, which couples them: a step keeps its value unless
//! its conditional law moved past the noise.

use super::Status;
use super::editable::Change;
use super::log::Log;
use super::marks::Marks;
use super::tracker::{Scene, Tracker};
use crate::State;
use crate::independent::Noise;
use crate::meter::Meter;
use crate::network::Network;

#[derive(Debug)]
pub(super) struct Replay {
    log: Log,
    sweeps: usize,
}

impl Replay {
    pub fn new(sweeps: usize) -> Self {
        Self { log: Log::new(true), sweeps }
    }
}

impl Tracker for Replay {
    fn restart(&mut self, _: &Network, noise: Noise) {
        self.log.reseed(noise, self.sweeps);
    }

    fn note(&mut self, network: &Network, change: &Change<'_>) {
        self.log.note(network, change);
    }

    fn settle(&mut self, scene: Scene<'_>, meter: &mut Meter<'_>) -> Result<(), Status> {
        self.log.catch_up(scene, meter)
    }

    /// The run has a fixed length, so it always ends.
    fn patience(&self, _: &Network) -> u64 {
        u64::MAX
    }

    fn value(&self, network: &Network, variable: usize) -> State {
        self.log.value(network, variable, 0).expect("a run from one feasible state")
    }

    fn moved(&self) -> &Marks {
        &self.log.moved
    }

    fn clear_moved(&mut self) {
        self.log.moved.clear();
    }
}
