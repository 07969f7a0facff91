//! Table algebra: the product of two dense tables, summed onto any of their variables.
//!
//! The order of every sum depends on the shapes alone, so results are the same on any number of
//! threads.

mod axes;
mod kernel;
mod plain;
mod pool;
mod route;
mod semiring;
mod table;
mod wide;

pub(crate) use axes::{Axis, fill_axes};
pub(crate) use plain::gather;
pub(crate) use pool::Pool;
pub(crate) use route::{Route, SMALL_JOB};
pub(crate) use semiring::{BigCount, MaxLog, Real, Semiring, SmallCount, Sum, WideSum};
pub(crate) use table::Table;
pub(crate) use wide::Wide;

use crate::{Control, Stop};

/// Why a contraction ended without a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Halt {
    /// Some entry might leave the range of `f64`: the job needs [`WideSum`].
    OutOfRange,
    /// A limit was reached.
    Stopped(Stop),
}

/// The limits of a run, and the work that it has done.
#[derive(Clone, Copy)]
pub(crate) struct Watch<'a> {
    pub control: &'a Control,
    pub work: u64,
}

impl Watch<'_> {
    pub fn check(self) -> Result<(), Halt> {
        self.control.should_stop(self.work).map_or(Ok(()), |stop| Err(Halt::Stopped(stop)))
    }
}

/// One contraction: each entry of `out` becomes the sum of `a * b` over the axes that it lacks.
pub(crate) struct Job<'a, V> {
    pub axes: &'a mut Vec<Axis>,
    pub a: &'a [V],
    pub b: &'a [V],
    pub out: &'a mut [V],
    pub watch: Watch<'a>,
}
