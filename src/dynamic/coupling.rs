//! Incremental coupling from the past: a log of bounding sets that reaches far enough back to end
//! in singletons.
//!
//! A variable's set is full before its history starts. That is a true bound wherever each history
//! starts, so every choice of depths that coalesces gives the same draw, which is a function of the
//! model and the noise. Depths can therefore be raised and cut at will, by looking at this very run,
//! and only where it needs them. No edit has to pay for the slowest spot in the model.

use hashbrown::{HashMap, HashSet};

use super::Status;
use super::editable::Change;
use super::log::Log;
use super::marks::Marks;
use super::tracker::{PATIENCE, Scene, Tracker};
use crate::State;
use crate::independent::Noise;
use crate::meter::Meter;
use crate::network::Network;

const LEAST_DEPTH: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Coupling {
    log: Log,
    /// The base depth at which the draw was last settled.
    settled_base: Option<usize>,
    /// The unresolved variables before the base was last doubled, until the next are counted.
    before_doubling: Option<usize>,
    /// The variables that were deepened since the last trim, and their entries beyond the base.
    deep: Marks,
    surplus: u64,
    /// What `surplus` came back to after that trim.
    needed_surplus: Option<u64>,
    /// The entries beyond the base that edits have had to recompute since then.
    surplus_work: u64,
    work_since_review: u64,
}

impl Tracker for Coupling {
    fn restart(&mut self, _: &Network, noise: Noise) {
        self.log.reseed(noise, self.settled_base.unwrap_or(LEAST_DEPTH));
        self.forget_deep();
    }

    fn note(&mut self, network: &Network, change: &Change<'_>) {
        self.log.note(network, change);
    }

    fn settle(&mut self, scene: Scene<'_>, meter: &mut Meter<'_>) -> Result<(), Status> {
        let (network, started) = (scene.network, meter.work());
        if self.needed_surplus.is_some() && self.settled_base == Some(self.log.base()) {
            self.economise(network);
        }
        self.log.catch_up(scene, meter)?;
        if self.unresolved(network, &self.log.moved).next().is_some() {
            self.resolve(scene, meter)?;
        }
        self.settled_base = Some(self.log.base());
        self.before_doubling = None;
        self.needed_surplus.get_or_insert(self.surplus);
        self.work_since_review += meter.work() - started;
        Ok(())
    }

    fn abandon_effort(&mut self, network: &Network) {
        match self.settled_base.unwrap_or(LEAST_DEPTH) {
            base if base < self.log.base() => self.rebuild(base),
            _ => self.trim(network),
        }
    }

    fn patience(&self, network: &Network) -> u64 {
        let sweeps = self.settled_base.map_or(4096, |base| 16 * base as u64);
        PATIENCE + sweeps.min(1 << 16) * network.size() + 8192 * self.log.touched().len() as u64
    }

    fn value(&self, network: &Network, variable: usize) -> State {
        self.log.value(network, variable, 0).expect("a settled draw")
    }

    fn moved(&self) -> &Marks {
        &self.log.moved
    }

    fn clear_moved(&mut self) {
        self.log.moved.clear();
    }
}

impl Coupling {
    fn unresolved(&self, network: &Network, among: &Marks) -> impl Iterator<Item = usize> {
        among.iter().filter(|&variable| self.log.value(network, variable, 0).is_none())
    }

    fn forget_deep(&mut self) {
        self.deep.clear();
        (self.surplus, self.needed_surplus, self.surplus_work) = (0, None, 0);
    }

    fn rebuild(&mut self, base: usize) {
        self.log.rebuild(base);
        self.forget_deep();
        self.work_since_review = 0;
    }

    fn trim(&mut self, network: &Network) {
        self.log.trim(network, self.deep.iter());
        self.forget_deep();
    }

    /// Gives back depth that earlier models needed. Each step waits until it has been paid for.
    #[inline]
    fn economise(&mut self, network: &Network) {
        let (variables, base) = (network.len(), self.log.base());
        let entries = (variables * base) as u64;
        let deep = self.log.touched().iter().filter(|&variable| self.deep.contains(variable));
        self.surplus_work += deep.map(|variable| self.log.depth(variable).saturating_sub(base) as u64).sum::<u64>();
        if self.work_since_review > 8 * entries {
            self.work_since_review = 0;
            let suffices = |sweeps: usize| {
                let mut open =
                    (0..variables).filter(|&variable| self.log.value(network, variable, base - sweeps).is_none());
                open.nth(variables / 8192).is_none()
            };
            let halves = std::iter::successors(Some(base / 2), |sweeps| Some(sweeps / 2));
            if let Some(enough) = halves.take_while(|&sweeps| sweeps >= LEAST_DEPTH && suffices(sweeps)).last() {
                return self.rebuild(enough);
            }
        }
        // Sweeping forwards computes each entry once, which beats chasing changes from everywhere.
        if self.log.touched().len() > 64 + variables / 3 {
            self.rebuild(base);
        } else if self.surplus_work > (1 << 16) + 32 * self.surplus
            || self.needed_surplus.is_some_and(|needed| self.surplus > 2 * needed + entries)
        {
            self.trim(network);
        }
    }

    /// Reaches further back until every latest entry is a singleton.
    #[cold]
    fn resolve(&mut self, scene: Scene<'_>, meter: &mut Meter<'_>) -> Result<(), Status> {
        let (network, variables) = (scene.network, scene.network.len());
        let (mut open, mut deepened) = (Marks::default(), 0);
        open.extend(self.unresolved(network, &self.log.moved));
        let mut cleared = HashSet::new();
        if open.iter().any(|variable| self.log.rule.never_starts(network, variable, &mut cleared)) {
            return Err(Status::NeverStarts);
        }
        while !open.is_empty() {
            let doubling_pays = self.before_doubling.take().is_some_and(|before| 2 * open.len() < before);
            let is_widespread = open.len() > variables / if doubling_pays { 2048 } else { 32 };
            let mut still_open = Marks::default();
            if is_widespread || self.deep.len() > variables / 4 {
                self.before_doubling = Some(open.len());
                self.rebuild(2 * self.log.base());
                self.log.catch_up(scene, meter)?;
            } else {
                let quota = 16 * open.len() + deepened / 2;
                let (horizon, work) = self.trace(network, open.clone(), quota);
                // Only an update with no possible value makes doubt out of singletons.
                if horizon.is_empty() {
                    return Err(Status::Infeasible);
                }
                deepened += horizon.len();
                for (variable, age) in horizon {
                    let (before, depth) = (self.log.depth(variable), (age + age / 4 + 1).next_power_of_two());
                    self.log.deepen(scene, variable, depth)?;
                    self.deep.insert(variable);
                    self.surplus += (depth - before) as u64;
                }
                meter.charge(work)?;
                self.log.catch_up(scene, meter)?;
                still_open.extend(self.unresolved(network, &open));
            }
            if still_open.is_empty() {
                still_open.extend(self.unresolved(network, &self.log.moved));
            }
            open = still_open;
        }
        Ok(())
    }

    /// Follows doubt back from the latest entries of `level`, to the first `quota` or so variables
    /// that are read before their histories start. Returns each with that age, and the work.
    fn trace(&self, network: &Network, mut level: Marks, quota: usize) -> (Vec<(usize, usize)>, u64) {
        let (mut older, mut horizon, mut work) = (Marks::default(), HashMap::new(), 0);
        let (mut age, mut last_age) = (0, usize::MAX);
        while !level.is_empty() && age <= last_age {
            let mut visited = 0;
            while let Some(variable) = level.get(visited).filter(|_| horizon.len() < quota) {
                visited += 1;
                network.for_each_neighbour(variable, |other| {
                    let read = age + usize::from(other > variable);
                    work += 1;
                    if self.log.value(network, other, read).is_some() {
                    } else if read >= self.log.depth(other) {
                        horizon.insert(other, read);
                        last_age = last_age.min(age + age / 4 + 2);
                    } else if read == age {
                        level.insert(other);
                    } else {
                        older.insert(other);
                    }
                });
            }
            level.clear();
            std::mem::swap(&mut level, &mut older);
            age += 1;
        }
        let mut horizon: Vec<_> = horizon.into_iter().collect();
        horizon.sort_unstable();
        (horizon, work / 2)
    }
}
