//! Counting work in an inner loop, and looking at the clock only now and then.

use crate::{Control, Stop};

/// The work between two looks at the clock and the cancel flag.
const POLL_WORK: u64 = 1 << 14;

#[derive(Clone, Debug)]
pub(crate) struct Meter<'c> {
    control: &'c Control,
    work: u64,
    limit: u64,
    next_poll: u64,
}

impl<'c> Meter<'c> {
    /// Stops at `limit` work, or when the deadline or the cancel flag of `control` says so.
    pub fn new(control: &'c Control, limit: u64) -> Self {
        Self { control, work: 0, limit, next_poll: limit.min(POLL_WORK) }
    }

    pub fn control(&self) -> &'c Control {
        self.control
    }

    pub fn work(&self) -> u64 {
        self.work
    }

    /// Counts work that was just done. Callers stop only after some, so that every call gains ground.
    #[inline]
    pub fn charge(&mut self, work: u64) -> Result<(), Stop> {
        self.work += work;
        if self.work < self.next_poll { Ok(()) } else { self.poll() }
    }

    #[cold]
    fn poll(&mut self) -> Result<(), Stop> {
        if self.work >= self.limit {
            return Err(Stop::WorkLimit);
        }
        self.control.should_stop(0).map_or(Ok(()), Err)?;
        self.next_poll = self.limit.min(self.work + POLL_WORK);
        Ok(())
    }
}

/// Whether `control` leaves it to a method to keep itself from running for ever.
pub(crate) fn is_unlimited(control: &Control) -> bool {
    control.work_limit().is_none() && control.time_left().is_none()
}
