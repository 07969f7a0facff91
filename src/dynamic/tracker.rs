//! What every engine offers: one draw that follows a network.

use super::Status;
use super::editable::Change;
use super::marks::Marks;
use crate::State;
use crate::independent::Noise;
use crate::meter::Meter;
use crate::network::Network;

/// What a tracker works on.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub network: &'a Network,
    /// A feasible state that owes nothing to the draw, if the engine asks for one.
    pub witness: &'a [State],
    /// The bytes that the tracker may hold.
    pub memory: u64,
}

/// The least default limit, in site updates: a second or so.
pub(super) const PATIENCE: u64 = 1 << 25;

pub(super) trait Tracker: Send + Sync {
    /// Forgets the draw. The next one depends on nothing but `noise` and the model.
    fn restart(&mut self, network: &Network, noise: Noise);

    /// Takes note of a change before it is made. It may come while the draw is not settled.
    fn note(&mut self, network: &Network, change: &Change<'_>);

    /// Takes a draw that was made together with the others, if the engine makes them so.
    fn receive(&mut self, _draw: &[State]) {}

    /// Brings the draw up to date, or says why not. A later call goes on from there.
    fn settle(&mut self, scene: Scene<'_>, meter: &mut Meter<'_>) -> Result<(), Status>;

    /// Drops the effort that went into a model which has since been edited. It must not bias the draw.
    fn abandon_effort(&mut self, _network: &Network) {}

    /// The work to allow [`settle`](Self::settle) if the caller sets no limit.
    fn patience(&self, network: &Network) -> u64;

    /// A variable's value in a settled draw.
    fn value(&self, network: &Network, variable: usize) -> State;

    /// The variables whose values may have changed since this was last cleared.
    fn moved(&self) -> &Marks;

    /// Only a settled draw may be cleared.
    fn clear_moved(&mut self);
}
