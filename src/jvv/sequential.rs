//! From counting to sampling: each variable in turn, from its marginal given those before it.

use super::Inference;
use super::bracket::{Bracket, Panel};
use super::inference::oracle_control;
use super::oracle::MEMO_BYTES;
use crate::independent::{Independent, Noise, Procedure};
use crate::meter::{Meter, is_unlimited};
use crate::{Control, Interval, Law, Result, Sampler, Seed, State, Stop};

/// With no limit given, a draw is paused once its work exceeds this, plus a share for each variable drawn.
const PATIENCE: u64 = 1 << 31;
const PATIENCE_PER_VARIABLE: u64 = 1 << 18;
/// Charged to make the driver pause a draw.
pub(super) const GIVE_UP: u64 = 1 << 50;

impl Inference {
    /// An exact sampler. Each variable gets one uniform number, and its bounds are refined until they
    /// show which state that number selects. See [`Jvv`](super::Jvv) for the guarantee.
    pub fn sampler(&self, seed: Seed, control: &Control) -> Result<Box<dyn Sampler + Send>> {
        Independent::start(Sequential(self.clone()), seed, control)
    }
}

struct Sequential(Inference);

struct Draw {
    panel: Panel,
    noise: Noise,
    /// The variables drawn so far.
    states: Vec<State>,
    /// The bounds of the next one, if it has been started.
    bracket: Bracket,
    is_started: bool,
    work: u64,
}

impl Procedure for Sequential {
    type Job = Draw;

    const IS_INTERRUPTIBLE: bool = false;

    fn law(&self) -> Law {
        Law::Exact
    }

    fn width(&self) -> usize {
        self.0.scene().fixed.len()
    }

    fn bytes(&self) -> (u64, u64) {
        (0, (14 * self.width() + 2 * MEMO_BYTES) as u64)
    }

    fn patience(&self) -> (u64, &'static str) {
        (
            GIVE_UP - 1,
            "the bounds on a marginal close too slowly, as they do where correlations do not decay; try cftp or exact",
        )
    }

    fn job(&self) -> Draw {
        let (panel, bracket) = (self.0.fork(), Bracket::default());
        Draw { panel, noise: Noise::default(), states: Vec::new(), bracket, is_started: false, work: 0 }
    }

    fn begin(&self, draw: &mut Draw, noise: Noise) {
        (draw.noise, draw.is_started, draw.work) = (noise, false, 0);
        draw.states.clear();
    }

    fn finish(&self, draw: &mut Draw, meter: &mut Meter<'_>, rows: &mut Vec<State>) -> Result<(), Stop> {
        let Draw { panel, noise, states, bracket, is_started, work } = draw;
        let (control, is_unlimited) = (oracle_control(meter.control()), is_unlimited(meter.control()));
        while states.len() < self.width() {
            let variable = states.len();
            if !std::mem::replace(is_started, true) {
                bracket.restart(self.0.scene(), panel, variable);
            }
            let uniform = noise.at(variable as u64).uniform();
            let state = loop {
                if bracket.is_exact {
                    break select(bracket.centre(), uniform);
                }
                if let Some(state) = settled(&bracket.bounds, uniform) {
                    break state;
                }
                let patience = PATIENCE + PATIENCE_PER_VARIABLE * variable as u64;
                if bracket.price().is_none_or(|price| is_unlimited && *work + price / 4 > patience) {
                    return give_up(meter);
                }
                let spent = bracket.step(panel, &|other| states.get(other).copied(), &control)?.work;
                *work += spent;
                meter.charge(spent)?;
            };
            states.push(state as State);
            *is_started = false;
        }
        rows.extend_from_slice(states);
        Ok(())
    }
}

/// Pauses a draw that cannot go on. With no limit given that ends the run, and otherwise the limit does.
pub(super) fn give_up(meter: &mut Meter<'_>) -> Result<(), Stop> {
    meter.charge(if is_unlimited(meter.control()) { GIVE_UP } else { 1 << 20 })?;
    Err(Stop::WorkLimit)
}

/// The state whose cell of the unit interval holds `uniform`, if it is the same for every law inside `bounds`.
#[inline]
fn settled(bounds: &[Interval], uniform: f64) -> Option<usize> {
    let (all_lower, all_upper) =
        bounds.iter().fold((0.0, 0.0), |sums, next| (sums.0 + next.lower, sums.1 + next.upper));
    let (mut lower, mut upper) = (0.0, 0.0);
    for (state, bounds) in bounds.iter().enumerate() {
        lower += bounds.lower;
        upper += bounds.upper;
        // The cell's end is bounded by the states up to it, and also by those after it.
        if uniform < f64::min(upper, 1.0 - (all_lower - lower)) {
            return (uniform < f64::max(lower, 1.0 - (all_upper - upper))).then_some(state);
        }
    }
    None
}

/// The state that `uniform` selects from `probabilities`. Rounding never selects one that has none.
pub(super) fn select(probabilities: impl Iterator<Item = f64>, mut uniform: f64) -> usize {
    let mut chosen = 0;
    for (state, probability) in probabilities.enumerate().filter(|&(_, probability)| probability > 0.0) {
        chosen = state;
        uniform -= probability;
        if uniform < 0.0 {
            break;
        }
    }
    chosen
}
