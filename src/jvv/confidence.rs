//! A confidence interval for a product of means, each of independent values between 0 and 1.
//!
//! For ξ ≥ −1 and 0 ≤ λ < 1, exp(λξ − ψ(λ)ξ²) ≤ 1 + λξ with ψ(λ) = −ln(1 − λ) − λ. Multiplying over
//! independent terms and applying Markov's inequality bounds a weighted sum of means by the observed
//! squares, for any λ that were chosen before the data. Around earlier guesses m, each ln p is
//! ln m + (p/m − 1) plus a second-order rest. One bound covers the sum of the linear parts, so that
//! their errors add in quadrature, and a coarse bound on each mean covers its rest.

use crate::Interval;

/// The largest λ.
const MAX_BET: f64 = 0.9;

/// Sums over values between 0 and 1.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moments {
    count: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        *self = Self { count: self.count + 1.0, sum: self.sum + value, squares: self.squares + value * value };
    }

    pub fn mean(self) -> f64 {
        self.sum / self.count
    }

    /// The mean of (value / centre − 1)².
    fn spread_around(self, centre: f64) -> f64 {
        (self.squares / self.count / (centre * centre) - 2.0 * self.mean() / centre + 1.0).max(0.0)
    }

    /// The variance of the logarithm of the mean.
    pub fn ln_variance(self) -> f64 {
        self.spread_around(self.mean()) / self.count
    }

    /// A cautious forecast of `count` fresh values: their mean is off by a standard error, and they vary more.
    pub fn forecast(self, count: f64) -> Self {
        let (mean, spread) = (self.mean(), 1.1 * self.spread_around(self.mean()));
        let shifted = mean * (1.0 - (spread / self.count + spread / count).sqrt());
        Self { count, sum: count * shifted, squares: count * (shifted * shifted + spread * mean * mean) }
    }
}

/// Bounds on the sum of the logarithms of the true means behind `fresh`, which fail with probability
/// at most `delta`. Each guess has a positive mean, and was made before any fresh value.
pub(super) fn ln_product(guesses: &[Moments], fresh: &[Moments], delta: f64) -> Interval {
    let psi = |bet: f64| -libm::log1p(-bet) - bet;
    // Dividing by this keeps both value/m − 1 and its negative at or above −1.
    let range = |guess: &Moments| (1.0 / guess.mean() - 1.0).max(1.0);
    let pairs = || guesses.iter().zip(fresh);
    let (joint_level, own_level) = (-libm::log(0.4 * delta), -libm::log(0.1 * delta / guesses.len() as f64));

    let variance: f64 = pairs().map(|(guess, fresh)| guess.spread_around(guess.mean()) / fresh.count).sum();
    let most_stake = pairs().map(|(guess, fresh)| MAX_BET * fresh.count / range(guess)).fold(f64::INFINITY, f64::min);
    let stake = (2.0 * joint_level / variance).sqrt().min(most_stake);

    let (mut linear, mut penalty, mut rests) = (0.0, joint_level, 0.0);
    for (guess, fresh) in pairs() {
        let (centre, range) = (guess.mean(), range(guess));
        let (ratio, squares) = (fresh.mean() / centre, fresh.count * fresh.spread_around(centre) / (range * range));
        linear += libm::log(centre) + ratio - 1.0;
        penalty += psi(stake * range / fresh.count) * squares;

        let bet = (range * (2.0 * own_level / (fresh.count * guess.spread_around(centre))).sqrt()).min(MAX_BET);
        let error = range * (own_level + psi(bet) * squares) / (bet * fresh.count);
        let rest = |ratio: f64| libm::log(ratio.clamp(0.0, 1.0 / centre)) - (ratio.clamp(0.0, 1.0 / centre) - 1.0);
        rests += rest(ratio - error).min(rest(ratio + error));
    }
    Interval { lower: linear - penalty / stake + rests, upper: linear + penalty / stake }
}
