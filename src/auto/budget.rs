//! Sharing the limits among the methods that are tried.
//!
//! Pilot runs are limited by predicted work, so the choice depends on the clock only if a deadline
//! is near.

use std::time::Duration;

use super::NAME;
use crate::{Control, Error, Result, Run, Stop};

/// The predicted nanoseconds that approximate methods may take when the caller sets no limit.
const DEFAULT_WORK: f64 = 25e9;
/// The time in which a cancelled run finds something to say.
const GRACE: Duration = Duration::from_millis(100);

/// A result, or the obstacle that another method may get round.
pub(super) type Attempt<T> = std::result::Result<T, Error>;

/// What is left of the limits.
pub(super) struct Budget {
    control: Control,
    /// In predicted nanoseconds; infinite if only the deadline counts.
    work: f64,
    spent: f64,
    is_callers: bool,
    is_grace: bool,
}

/// How much one method may take.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    share: f64,
    most: f64,
    unit: f64,
}

impl Allowance {
    /// This share of what is left.
    pub fn share(share: f64) -> Self {
        Self { share, most: f64::INFINITY, unit: 1.0 }
    }

    pub fn at_most(self, nanoseconds: f64) -> Self {
        Self { most: nanoseconds, ..self }
    }

    /// For a method whose unit of work takes this long.
    pub fn in_units_of(self, nanoseconds: f64) -> Self {
        Self { unit: nanoseconds, ..self }
    }
}

impl Budget {
    pub fn new(control: &Control) -> Self {
        let unlimited = if control.time_left().is_some() { f64::INFINITY } else { DEFAULT_WORK };
        let work = control.work_limit().map_or(unlimited, |limit| limit as f64);
        let is_callers = control.time_left().is_some() || control.work_limit().is_some();
        Self { control: control.clone(), work, spent: 0.0, is_callers, is_grace: false }
    }

    /// The budget, or a moment's worth if the run was cancelled with nothing established.
    pub fn with_grace(control: &Control) -> Self {
        if control.should_stop(0) != Some(Stop::Cancelled) {
            return Self::new(control);
        }
        let brief = Control::default().with_memory_limit(control.memory_limit()).with_time_limit(GRACE);
        Self { is_grace: true, ..Self::new(&brief) }
    }

    /// The predicted nanoseconds that are left.
    pub fn left(&self) -> f64 {
        let time = self.control.time_left().map_or(f64::INFINITY, |left| left.as_nanos() as f64);
        if self.control.should_stop(0).is_some() { 0.0 } else { time.min(self.work_left()) }
    }

    pub fn work_left(&self) -> f64 {
        (self.work - self.spent).max(0.0)
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.control.time_left()
    }

    pub fn spent(&self) -> u64 {
        self.spent as u64
    }

    pub fn charge(&mut self, nanoseconds: f64) {
        self.spent += nanoseconds;
    }

    /// Whether the caller has asked for what there is, by a limit or by cancelling.
    pub fn is_callers(&self) -> bool {
        self.is_callers || self.limit() == Stop::Cancelled
    }

    /// Whether the caller's own deadline or cancellation has come, or all but come.
    pub fn is_over(&self) -> bool {
        self.is_grace || self.control.should_stop(0).is_some()
    }

    /// The limit that ends a run which is not yet accurate enough.
    pub fn limit(&self) -> Stop {
        match self.control.should_stop(0) {
            _ if self.is_grace => Stop::Cancelled,
            Some(stop) => stop,
            None if self.left() < self.work_left() => Stop::TimeLimit,
            None => Stop::WorkLimit,
        }
    }

    /// The error of a run that has no answer to give.
    pub fn refusal(&self, cause: String) -> Error {
        if self.is_over() {
            Error::Stopped { stop: self.limit(), cause: format!("before an answer could be trusted: {cause}") }
        } else {
            Error::Unsupported { method: NAME, cause }
        }
    }

    /// Gives `job` a share of what is left as a budget of its own.
    pub fn within<T>(&mut self, share: f64, job: impl FnOnce(&mut Self) -> T) -> T {
        let mut part = Self { control: self.until(share), work: share * self.work_left(), spent: 0.0, ..*self };
        let result = job(&mut part);
        self.spent += part.spent;
        result
    }

    /// The limits of a method with this allowance.
    pub fn control(&self, Allowance { share, most, unit }: Allowance) -> Control {
        let work = most.min(share * self.work_left());
        let control = self.until(share);
        if work.is_finite() { control.with_work_limit(((work / unit) as u64).max(1)) } else { control }
    }

    /// The deadline after `share` of the time, for a step whose work the caller counts.
    pub fn until(&self, share: f64) -> Control {
        let mut control = self.control.clone();
        if control.work_limit().is_some() {
            control = control.with_work_limit(u64::MAX);
        }
        match control.time_left() {
            Some(left) if share < 1.0 => control.with_time_limit(left.mul_f64(share)),
            _ => control,
        }
    }

    /// Runs a method within its allowance, and charges for it.
    pub fn run<T>(
        &mut self,
        allowance: Allowance,
        method: impl FnOnce(&Control) -> Result<Run<T>>,
    ) -> Result<Attempt<Run<T>>> {
        let control = self.control(allowance);
        let outcome = attempt(method(&control))?;
        self.spent += allowance.unit
            * match &outcome {
                Ok(run) => run.work as f64,
                Err(Error::Stopped { stop: Stop::WorkLimit, .. }) => control.work_limit().unwrap_or(0) as f64,
                Err(_) => 0.0,
            };
        Ok(outcome)
    }
}

/// Separates an obstacle from an error that no method would avoid.
pub(super) fn attempt<T>(outcome: Result<T>) -> Result<Attempt<T>> {
    match outcome {
        Ok(_) | Err(Error::Unsupported { .. } | Error::MemoryLimit { .. } | Error::Stopped { .. }) => Ok(outcome),
        Err(error) => Err(error),
    }
}
