//! What an update reports.

use std::fmt;
use std::ops::Range;

use crate::{Error, State, Stop};

/// Whether the draws belong to the present model, and if not, why.
///
/// Edits are taken in every status, and the draws come back as soon as they can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The draws are from the present model.
    Current,
    /// It was proved that the present model has no feasible state.
    Infeasible,
    /// A limit came first. [`resume`](super::Dynamic::resume) goes on from there.
    Paused(Stop),
    /// The draws need more memory than the limit allows.
    OutOfMemory,
    /// Some hard factors keep the bounding chains of [`Engine::Cftp`](super::Engine) from ever starting.
    NeverStarts,
    /// [`Engine::Exact`](super::Engine) would take too long on the present model.
    TooWide,
}

impl Status {
    /// What the failure of a search or of exact inference means for the draws.
    pub(super) fn of(error: Error) -> Self {
        match error {
            Error::Infeasible => Self::Infeasible,
            Error::Stopped { stop, .. } => Self::Paused(stop),
            Error::Unsupported { .. } => Self::TooWide,
            _ => Self::OutOfMemory,
        }
    }

    /// The name used in JSON output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Current => Stop::Finished.name(),
            Self::Infeasible => "infeasible",
            Self::Paused(stop) => stop.name(),
            Self::OutOfMemory => "memory-limit",
            Self::NeverStarts => "never-starts",
            Self::TooWide => "too-wide",
        }
    }
}

impl From<Stop> for Status {
    fn from(stop: Stop) -> Self {
        Self::Paused(stop)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Current => f.write_str("the draws are current"),
            Self::Infeasible => Error::Infeasible.fmt(f),
            Self::Paused(stop) => write!(
                f,
                "{stop} before the draws were current: the interactions may be too strong for this method; \
                 resume, weaken them, or use mcmc for an approximate draw"
            ),
            Self::OutOfMemory => f.write_str(
                "the draws need more memory than the limit allows; raise the limit, keep fewer draws, or try resample",
            ),
            Self::NeverStarts => f.write_str(
                "some hard factors let no state be ruled out while the neighbours are unknown, so the bounding \
                 chains can never start; try resample or exact",
            ),
            Self::TooWide => f.write_str(
                "exact inference would take too long on this model; remove factors, set a long time limit, or use \
                 mcmc for an approximate draw",
            ),
        }
    }
}

/// The outcome of a batch of edits that was applied, or of a resume or a redraw.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "the status says whether there is a draw"]
pub struct Update<'a> {
    /// Whether the draws are current.
    pub status: Status,
    /// The `(variable, state)` pairs in which the first draw differs from the last current one, by
    /// ascending variable. New variables are among them. Empty unless the draws are current.
    pub changed: &'a [(usize, State)],
    /// The numbers of the variables that the batch added.
    pub variables: Range<usize>,
    /// The numbers of the factors that the batch added.
    pub factors: Range<usize>,
    /// The work done, in units of about one site update of a lattice.
    pub work: u64,
}
