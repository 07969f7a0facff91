//! The interface of every method that computes the partition function.

use num_bigint::BigUint;

use crate::{Control, Model, Result, Run, Seed};

/// What is guaranteed about a computed number, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guarantee {
    /// Right up to `f64` rounding.
    Exact,
    /// Inside bounds that always hold.
    Certified,
    /// Inside bounds that hold with a stated probability.
    Probable,
    /// An estimate with no proof.
    Heuristic,
}

impl Guarantee {
    /// The name used in JSON output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Certified => "certified",
            Self::Probable => "probable",
            Self::Heuristic => "heuristic",
        }
    }
}

/// A closed interval, whose ends may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower end.
    pub lower: f64,
    /// The upper end.
    pub upper: f64,
}

impl Interval {
    /// Whether `value` lies inside.
    pub fn contains(self, value: f64) -> bool {
        (self.lower..=self.upper).contains(&value)
    }
}

/// The natural logarithm of Z, the total weight of the states that agree with the evidence.
///
/// Stopping a method early weakens this claim, and never falsifies it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LnZ {
    /// The best estimate; `-inf` if no state is feasible.
    pub estimate: f64,
    /// What is guaranteed about the estimate.
    pub guarantee: Guarantee,
    /// The estimate's standard error, if it is random.
    pub std_error: Option<f64>,
    /// Bounds that always hold: a point when exact, possibly unbounded otherwise.
    pub certified: Interval,
    /// Bounds, and the probability with which they may fail.
    pub probable: Option<(Interval, f64)>,
    /// Z itself, where it counts states and is known exactly.
    pub count: Option<BigUint>,
}

impl LnZ {
    /// A value that is right up to rounding.
    pub fn exact(ln_z: f64, count: Option<BigUint>) -> Self {
        Self {
            estimate: ln_z,
            guarantee: Guarantee::Exact,
            std_error: None,
            certified: Interval { lower: ln_z, upper: ln_z },
            probable: None,
            count,
        }
    }

    /// The estimate as a base-10 logarithm.
    pub fn log10(&self) -> f64 {
        self.estimate / std::f64::consts::LN_10
    }
}

/// A method that computes or estimates the partition function.
pub trait Estimator {
    /// ln Z of `model`, within the limits of `control`.
    fn estimate(&self, model: &Model, seed: Seed, control: &Control) -> Result<Run<LnZ>>;
}
