//! One marginal's bounds, narrowed step by step by whichever oracle is cheapest.

use smallvec::SmallVec;

use super::Scene;
use super::oracle::{NEGLIGIBLE, Oracle, Pins, Query, Verdict};
use crate::{Control, Interval, Stop};

/// No step is given 2 to this power of work, which is days. It also marks an oracle that is done.
const NEVER: u8 = 46;

/// Where one oracle stands on one question.
#[derive(Clone, Copy, Debug)]
struct Stage {
    level: u16,
    /// The base-2 logarithm of the budget of its next step.
    price: u8,
}

/// The oracles that one thread asks.
pub(super) type Panel = Vec<Box<dyn Oracle>>;

/// Bounds that only ever tighten. They depend on nothing but the pins and the number of steps.
#[derive(Clone, Debug, Default)]
pub(super) struct Bracket {
    pub variable: usize,
    pub bounds: SmallVec<[Interval; 2]>,
    stages: SmallVec<[Stage; 4]>,
    /// Whether nothing but rounding is left.
    pub is_exact: bool,
}

impl Bracket {
    pub fn new(scene: &Scene, panel: &Panel, variable: usize) -> Self {
        let mut bracket = Self::default();
        bracket.restart(scene, panel, variable);
        bracket
    }

    /// Turns to another variable, about which only the evidence is known.
    #[inline]
    pub fn restart(&mut self, scene: &Scene, panel: &Panel, variable: usize) {
        let fixed = scene.fixed[variable];
        (self.variable, self.is_exact) = (variable, fixed.is_some());
        self.bounds.clear();
        self.bounds.resize(scene.model.states(variable), Interval { lower: 0.0, upper: f64::from(fixed.is_none()) });
        self.stages.clear();
        match fixed {
            Some(state) => self.bounds[usize::from(state)] = Interval { lower: 1.0, upper: 1.0 },
            None => {
                self.stages.extend(panel.iter().map(|oracle| Stage { level: 0, price: log2(oracle.least_budget()) }))
            }
        }
    }

    /// The budget of the next step, unless no step is left.
    #[inline]
    pub fn price(&self) -> Option<u64> {
        self.cheapest().map(|at| 1 << self.stages[at].price)
    }

    /// Takes the next step, if there is one, and returns its work.
    pub fn step(&mut self, panel: &mut Panel, pins: Pins<'_>, control: &Control) -> Result<u64, Stop> {
        let Some(at) = self.cheapest() else { return Ok(0) };
        let Stage { level, price } = self.stages[at];
        let query = Query { variable: self.variable, pins, level: level.into(), budget: 1 << price, control };
        let reply = panel[at].narrow(query, &mut self.bounds)?;
        self.is_exact = reply.verdict == Verdict::Exact;
        self.stages[at] = match reply.verdict {
            Verdict::Bounded if level < 1000 => Stage { level: level + 1, price: price.max(log2(4 * reply.work)) },
            Verdict::TooCostly => Stage { level, price: price + 2 },
            _ => Stage { level, price: NEVER },
        };
        Ok(reply.work)
    }

    /// A distribution inside the bounds.
    pub fn centre(&self) -> impl Iterator<Item = f64> + Clone {
        let room = |bounds: &Interval| if bounds.upper > NEGLIGIBLE { bounds.upper - bounds.lower } else { 0.0 };
        let missing = 1.0 - self.bounds.iter().map(|bounds| bounds.lower).sum::<f64>();
        let total: f64 = self.bounds.iter().map(room).sum();
        let share = if total > 0.0 { (missing / total).clamp(0.0, 1.0) } else { 0.0 };
        self.bounds.iter().map(move |bounds| (bounds.lower + share * room(bounds)).min(bounds.upper))
    }

    #[inline]
    fn cheapest(&self) -> Option<usize> {
        let open = (0..self.stages.len()).filter(|&at| !self.is_exact && self.stages[at].price < NEVER);
        open.min_by_key(|&at| self.stages[at].price)
    }
}

/// Rounded up.
fn log2(work: u64) -> u8 {
    (u64::BITS - work.saturating_sub(1).leading_zeros()) as u8
}
