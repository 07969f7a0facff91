//! Setting the pace of chains that are already running.

use super::Chains;

impl Chains {
    /// Roughly the nanoseconds of one sweep of all the chains, on one thread.
    pub(crate) fn sweep_cost(&self) -> u64 {
        self.plan.cost * self.times.len() as u64
    }

    /// Counts all sweeps so far as burn-in, and leaves `thin` sweeps before each draw from now on.
    pub(crate) fn thin_from_here(&mut self, thin: u64) {
        let burn_in = self.times.iter().copied().max().unwrap_or(0);
        (self.plan.options.burn_in, self.plan.options.thin) = (burn_in, thin);
        (self.next_time, self.next_chain) = (burn_in.saturating_add(thin), 0);
    }
}
