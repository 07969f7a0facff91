//! What WISH asks of a search for heavy points.

use super::Cell;
use crate::{Control, Seed};

/// Finds the heavy points of cells. Weights are logarithms, with `-inf` for an impossible point.
pub trait Optimiser: Sync {
    /// The number of bits in a point.
    fn bits(&self) -> usize;

    /// Shows `visit` points of the cell that weigh at least the floor, each with its true weight.
    ///
    /// `visit` returns the floor from then on, which is never lower: above the point's weight when
    /// the maximum is wanted, and unchanged when all are. A point may be shown more than once.
    /// Lower bounds on Z hold however many points are missed.
    fn search(&self, request: &Request<'_>, visit: &mut dyn FnMut(&[u64], f64) -> f64) -> Searched;
}

/// One search.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// Where to look.
    pub cell: &'a Cell,
    /// The least weight of interest, at first.
    pub floor: f64,
    /// About how many nanoseconds to spend. Count operations rather than read a clock, so that a
    /// seed gives one result. A search that is cut short is asked again with more.
    pub effort: u64,
    /// The source of any randomness.
    pub seed: Seed,
    /// Stop soon after `control.should_stop(0)` says so.
    pub control: &'a Control,
}

impl<'a> Request<'a> {
    /// A request for all points of positive weight, with no limit on effort.
    pub fn new(cell: &'a Cell, seed: Seed, control: &'a Control) -> Self {
        Self { cell, floor: f64::MIN, effort: u64::MAX, seed, control }
    }
}

/// How a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Searched {
    /// Whether it is proved that every point at or above the final floor was shown. Upper bounds on
    /// Z rest on this.
    pub is_complete: bool,
    /// The effort spent.
    pub work: u64,
}

/// Counts a search's work, and looks at the limits now and then.
pub(super) struct Meter<'a> {
    pub work: u64,
    next_check: u64,
    request: &'a Request<'a>,
}

impl<'a> Meter<'a> {
    /// Starts with the cost of eliminating in the cell.
    pub fn new(request: &'a Request<'a>) -> Self {
        Self { work: request.cell.elimination_cost(), next_check: 0, request }
    }

    /// Whether the search may go on after this much more work.
    #[inline(always)]
    pub fn spend(&mut self, work: u64) -> bool {
        self.work += work;
        if self.work < self.next_check {
            return true;
        }
        self.next_check = self.request.effort.min(self.work + 200_000);
        self.work < self.request.effort && self.request.control.should_stop(0).is_none()
    }

    pub fn end(&self, is_complete: bool) -> Searched {
        Searched { is_complete, work: self.work }
    }
}
