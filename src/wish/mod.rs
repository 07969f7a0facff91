//! Partition functions from the heaviest points of random parity cells.
//!
//! **Result.** ln Z of a model, or of any weight function on bits, by one of four [`Mode`]s.
//!
//! **Guarantee.** It follows from what was proved. The lower bound of [`LnZ::probable`] holds with
//! probability 1 − δ for any code and any search, however the run is stopped. An upper bound needs
//! dense codes and complete searches; with both, the answer is [`Probable`](Guarantee::Probable).
//! Otherwise the estimate is [`Heuristic`](Guarantee::Heuristic), and tends to be too low.
//!
//! **Preconditions.** No projection, and at most [`MAX_BITS`] bits after simplification.
//!
//! **Cost.** Searching a cell is NP-hard. The effort given to each grows in rounds, until the bounds
//! are proved or a limit is reached. Work is counted in predicted nanoseconds; with no time or work
//! limit a run ends after about twenty seconds' worth. Cells are searched in parallel.
//!
//! ```
//! use partita::model::{Lattice, families};
//! use partita::wish::{Mode, Wish};
//! use partita::{Control, Estimator, Guarantee, Seed};
//!
//! let model = families::ising(Lattice::grid(4, 4), 0.44)?;
//! let wish = Wish { mode: Mode::Sum { epsilon: 0.2 }, ..Wish::default() };
//! let ln_z = wish.estimate(&model, Seed::from(1), &Control::default())?.value;
//! assert_eq!(ln_z.guarantee, Guarantee::Probable);
//! assert!((ln_z.estimate - 13.67).abs() < 0.2);
//! # Ok::<(), partita::Error>(())
//! ```
//!
//! Ermon, Gomes, Sabharwal and Selman, *Taming the curse of dimensionality: discrete integration by
//! hashing and optimization*, 2013.

mod basis;
mod branch;
mod cell;
mod chain;
mod decoding;
mod encoding;
mod levels;
mod optimiser;
mod surrogate;
mod threshold;
mod trials;

use std::f64::consts::LN_2;

pub use crate::hashing::Code;
pub use branch::BranchAndBound;
pub use cell::{Cell, Generator};
pub use decoding::Decoding;
pub use encoding::Encoded;
pub use optimiser::{Optimiser, Request, Searched};

use crate::variational::potentials::{allow_for_simplification, crude_bounds};
use crate::variational::{checked_delta, no_states, width_of};
use crate::{Control, Error, Estimator, Guarantee, Interval, LnZ, Model, Result, Run, Seed, Stop};
use trials::{Bench, TIE};

/// The method's name in errors and on the command line.
pub const NAME: &str = "wish";

/// The most bits in a point.
pub const MAX_BITS: usize = 2048;

/// How the cells' heavy points become an estimate. The factors are those of complete searches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    /// WISH: the median maximum at each level. The bounds span a factor of 32, or up to 96 where
    /// levels are skipped.
    #[default]
    Levels,
    /// The greatest scaled maximum along nested cells. The bounds span a factor of 24 for far less
    /// work, but the estimate is noisier.
    Chain,
    /// Sums over all the points above a threshold.
    Sum {
        /// The estimate is within a factor 1 + `epsilon`. About 200/`epsilon`² points are listed.
        epsilon: f64,
    },
    /// Partial sums, for the best lower bound that the time allows, and no upper one.
    LowerBound,
}

/// How the cells of a model are searched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Search {
    /// Branch and bound in each cell where it is predicted to finish, and decoding in the others.
    #[default]
    Auto,
    /// [`BranchAndBound`] alone.
    BranchAndBound,
    /// [`Decoding`] alone.
    Decoding,
}

/// The settings of WISH: an [`Estimator`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wish {
    /// The estimator.
    pub mode: Mode,
    /// The parity constraints. Only dense ones give an upper bound.
    pub code: Code,
    /// The optimiser for a model. [`estimate_with`](Self::estimate_with) takes its own.
    pub search: Search,
    /// The chance that the probable bounds miss.
    pub delta: f64,
}

impl Default for Wish {
    fn default() -> Self {
        Self { mode: Mode::default(), code: Code::Dense, search: Search::default(), delta: 0.05 }
    }
}

impl Wish {
    /// ln Σ f over all points, for the weights f that `optimiser` searches.
    ///
    /// ```
    /// use partita::wish::{Decoding, Mode, Wish};
    /// use partita::{Control, Seed};
    ///
    /// // Σ 2^(number of ones) over 12 bits is 3¹².
    /// let weights = Decoding::black_box(12, |point| f64::from(point[0].count_ones()) * 2f64.ln());
    /// let wish = Wish { mode: Mode::Chain, ..Wish::default() };
    /// let ln_z = wish.estimate_with(&weights, Seed::from(1), &Control::default())?.value;
    /// assert!(ln_z.probable.unwrap().0.contains(12.0 * 3f64.ln()));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn estimate_with(&self, optimiser: &dyn Optimiser, seed: Seed, control: &Control) -> Result<Run<LnZ>> {
        self.check()?;
        let bits = optimiser.bits();
        encoding::check_bits(bits)?;
        // The hashes and their bounds, for about as many trials as any mode makes.
        let trials = 16.0 - 8.0 * libm::log(self.delta / (bits + 1) as f64);
        control.check_memory(trials as u64 * (bits * (bits / 8 + 32)) as u64, "the parity constraints")?;
        let bench = &mut Bench::new(optimiser, self.code, control);
        let found = match self.mode {
            Mode::Levels => levels::estimate(bench, self.delta, seed),
            Mode::Chain => chain::estimate(bench, self.delta, u64::MAX, seed),
            Mode::Sum { epsilon } => threshold::estimate(bench, epsilon, self.delta, seed),
            Mode::LowerBound => threshold::lower_bound(bench, self.delta, seed),
        };
        if bench.is_infeasible() {
            return Ok(Run::finished(LnZ::exact(f64::NEG_INFINITY, None), bench.work));
        }
        let stop = if found.is_two_sided { Stop::Finished } else { bench.stop().unwrap_or(Stop::Finished) };
        if !found.estimate.max(bench.summit.0).is_finite() {
            let stop = if stop == Stop::Finished { Stop::WorkLimit } else { stop };
            return Err(Error::Stopped { stop, cause: "before a state of positive weight was found".to_owned() });
        }
        let rounding = TIE + 1e-12 * bench.summit.0.abs().min(f64::MAX);
        let certified =
            Interval { lower: bench.summit.0 - rounding, upper: bench.summit.1 + bits as f64 * LN_2 + rounding };
        let probable = Interval { lower: found.lower - TIE, upper: found.upper + TIE };
        let guarantee = if found.is_two_sided { Guarantee::Probable } else { Guarantee::Heuristic };
        let probable = Some((probable, self.delta));
        let value = LnZ { estimate: found.estimate, guarantee, std_error: None, certified, probable, count: None };
        Ok(Run { value: within(value, certified), stop, work: bench.work })
    }

    fn check(&self) -> Result<()> {
        if let Mode::Sum { epsilon } = self.mode {
            width_of(epsilon)?;
        }
        checked_delta(self.delta)?;
        self.code.check()
    }

    fn estimate_encoded(&self, encoded: &Encoded, seed: Seed, control: &Control) -> Result<Run<LnZ>> {
        let (complete, heuristic) = (|| BranchAndBound::new(encoded, control), || Decoding::new(encoded, control));
        match self.search {
            Search::Auto => self.estimate_with(&Either(complete()?, heuristic()?), seed, control),
            Search::BranchAndBound => self.estimate_with(&complete()?, seed, control),
            Search::Decoding => self.estimate_with(&heuristic()?, seed, control),
        }
    }
}

impl Estimator for Wish {
    fn estimate(&self, model: &Model, seed: Seed, control: &Control) -> Result<Run<LnZ>> {
        self.check()?;
        let encoded = match Encoded::new(model, control) {
            Err(Error::Infeasible) => return Ok(Run::finished(no_states(model), 0)),
            encoded => encoded?,
        };
        Ok(self.estimate_encoded(&encoded, seed, control)?.map(|ln_z| {
            if ln_z.guarantee == Guarantee::Exact {
                return no_states(model);
            }
            let ln_z = within(ln_z, crude_bounds(&encoded.potentials.model));
            let probable = ln_z.probable.map(|(bounds, delta)| (allow_for_simplification(bounds, model), delta));
            LnZ { certified: allow_for_simplification(ln_z.certified, model), probable, ..ln_z }
        }))
    }
}

/// The same answer, given that ln Z is certainly inside `bounds`.
fn within(ln_z: LnZ, bounds: Interval) -> LnZ {
    let clamp = |value: f64, Interval { lower, upper }| value.max(lower).min(upper);
    let narrow = |wide: Interval, by| Interval { lower: clamp(wide.lower, by), upper: clamp(wide.upper, by) };
    let certified = narrow(ln_z.certified, bounds);
    // Ends that cross show a failure, of which there is then nothing to keep.
    let probable = ln_z
        .probable
        .map(|(wide, delta)| (if wide.lower <= wide.upper { narrow(wide, certified) } else { certified }, delta));
    let estimate = clamp(ln_z.estimate, probable.map_or(certified, |(bounds, _)| bounds));
    LnZ { estimate, certified, probable, ..ln_z }
}

/// The optimiser of [`Search::Auto`].
struct Either<'e>(BranchAndBound<'e>, Decoding<'e>);

impl Optimiser for Either<'_> {
    fn bits(&self) -> usize {
        self.0.bits()
    }

    fn search(&self, request: &Request<'_>, visit: &mut dyn FnMut(&[u64], f64) -> f64) -> Searched {
        let (predicted, mut work) = self.0.forecast(request);
        let mut floor = request.floor;
        // With no floor yet the forecast is void, as the first points found will prune the rest.
        let is_blind = floor <= f64::MIN || request.cell.level() == 0;
        if is_blind || predicted <= request.effort as f64 {
            let effort = if is_blind { request.effort / 2 } else { request.effort.saturating_mul(2) };
            let searched = self.0.search(&Request { effort, ..*request }, &mut |point, ln_weight| {
                floor = visit(point, ln_weight);
                floor
            });
            work += searched.work;
            if searched.is_complete {
                return Searched { work, ..searched };
            }
        }
        let searched = self.1.search(&Request { floor, ..*request }, visit);
        Searched { work: work + searched.work, ..searched }
    }
}
