//! The predicted cost of exact inference.

use std::fmt;

use crate::eliminate::Schedule;
use crate::eliminate::planning::{MAX_WIDTH, Tree};

/// What a question would cost. It displays as a phrase for people.
///
/// Planning stops at the first component that is refused, so the figures of a refusal are those of
/// the components up to that one. If no order of width at most 60 was found, they are infinite.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// The variables that simplification leaves.
    pub variables: usize,
    /// The base-2 logarithm of the entries of the largest table before slicing. For binary variables
    /// it is the width of the elimination.
    pub width: f64,
    /// Seconds on one core of a current machine, usually right to a factor of two.
    pub seconds: f64,
    /// The most bytes of tables held at one time.
    pub bytes: f64,
    /// The most runs that a component is cut into, to fit the memory limit.
    pub slices: u64,
    /// Why the question would be refused and what to try, if it would be.
    pub refusal: Option<String>,
}

impl Forecast {
    pub(super) fn add(&mut self, tree: &Tree, schedule: &Schedule) {
        self.width = self.width.max(tree.largest.log2());
        self.seconds += schedule.cost * 1e-9;
        self.bytes = self.bytes.max(8.0 * schedule.peak_entries);
        self.slices = self.slices.max(schedule.slice_count());
    }

    pub(super) fn add_hopeless(&mut self) {
        (self.width, self.seconds, self.bytes) = (f64::INFINITY, f64::INFINITY, f64::INFINITY);
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.width.is_infinite() {
            return write!(f, "every order tried needs more than 2^{MAX_WIDTH} table entries, or years of work");
        }
        let time = Seconds(self.seconds);
        write!(f, "width {:.0}, about {time} on one core and {} of memory", self.width, Bytes(self.bytes))?;
        if self.slices > 1 {
            write!(f, ", in {} slices", self.slices)?;
        }
        Ok(())
    }
}

pub(super) struct Seconds(pub f64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units =
            [(1e-3, "ms"), (1.0, "s"), (60.0, "minutes"), (3600.0, "hours"), (86_400.0, "days"), (3.156e7, "years")];
        write_in_units(f, self.0, &units)
    }
}

pub(super) struct Bytes(pub f64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB"];
        write_in_units(f, self.0, &std::array::from_fn::<_, 6, _>(|at| (1024f64.powi(at as i32), names[at])))
    }
}

/// Uses the largest unit of which there are at least two.
fn write_in_units(f: &mut fmt::Formatter<'_>, value: f64, units: &[(f64, &str)]) -> fmt::Result {
    let (unit, name) = units.iter().rfind(|&&(unit, _)| value >= 2.0 * unit).unwrap_or(&units[0]);
    let amount = value / unit;
    write!(f, "{amount:.*} {name}", usize::from(amount < 10.0 && amount.fract() > 0.0))
}
