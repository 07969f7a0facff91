//! What independent weights between 0 and a known bound say about their mean.

use crate::Interval;

/// The stakes of the bets against a mean. Each confidence bound takes the best of them.
const STAKES: i32 = 14;

/// Sums of weights and of their squares, in units of the largest so far.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moments {
    ln_bound: f64,
    count: f64,
    /// The logarithm of the largest weight over the bound.
    ln_unit: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    pub fn new(ln_bound: f64) -> Self {
        Self { ln_bound, count: 0.0, ln_unit: f64::MIN, sum: 0.0, squares: 0.0 }
    }

    /// Adds a weight, given as the logarithm of its ratio to the bound.
    pub fn add(&mut self, ln_ratio: f64) {
        if ln_ratio > self.ln_unit {
            let scale = libm::exp(self.ln_unit - ln_ratio);
            (self.ln_unit, self.sum, self.squares) = (ln_ratio, self.sum * scale, self.squares * scale * scale);
        }
        let weight = libm::exp(ln_ratio - self.ln_unit);
        (self.count, self.sum, self.squares) = (self.count + 1.0, self.sum + weight, self.squares + weight * weight);
    }

    pub fn ln_mean(&self) -> f64 {
        if self.sum > 0.0 { self.ln_bound + self.ln_unit + libm::log(self.sum / self.count) } else { f64::NEG_INFINITY }
    }

    /// The number of equal weights that would be as informative.
    pub fn effective_count(&self) -> f64 {
        if self.sum > 0.0 { self.sum * self.sum / self.squares } else { 0.0 }
    }

    /// The standard error of [`ln_mean`](Self::ln_mean).
    pub fn std_error(&self) -> f64 {
        (1.0 / self.effective_count() - 1.0 / self.count).max(0.0).sqrt()
    }

    /// Bounds on the logarithm of the mean. With probability 1 − `delta` they hold at every count at
    /// once, so the draws may stop for any reason.
    ///
    /// If u ≥ −1 has mean 0, then Π(1 + λu) ever reaches 1/δ with probability at most δ (Ville), and
    /// ln(1 + λu) ≥ λu − ψu² with ψ = −ln(1 − λ) − λ. For a mean m, u = Y/m − 1 bounds it from below
    /// and u = (m − Y)/bound from above. Each product is monotone in m.
    pub fn interval(&self, delta: f64) -> Interval {
        let Self { count, sum, squares, .. } = *self;
        let surprise = libm::log(f64::from(2 * STAKES + 1) / delta);
        // Running means are a reversed martingale, so Markov's inequality holds for all of them at once.
        let mut bounds = Interval { lower: self.ln_mean() - surprise, upper: self.ln_bound };
        let unit = libm::exp(self.ln_unit);
        for stake in (0..STAKES).map(|halvings| 0.8 * 0.5f64.powi(halvings)) {
            let penalty = -libm::log1p(-stake) - stake;
            let slope = stake + 2.0 * penalty;
            if let Some(inverse) = least_root(penalty * squares, slope * sum, (stake + penalty) * count + surprise) {
                bounds.lower = bounds.lower.max(self.ln_bound + self.ln_unit - libm::log(inverse));
            }
            let constant = stake * sum * unit + penalty * squares * unit * unit + surprise;
            if let Some(share) = least_root(penalty * count, stake * count + 2.0 * penalty * sum * unit, constant) {
                bounds.upper = bounds.upper.min(self.ln_bound + libm::log(share));
            }
        }
        bounds
    }
}

/// The least x > 0 with ax² − bx + c = 0, for a, b ≥ 0 and c > 0.
fn least_root(a: f64, b: f64, c: f64) -> Option<f64> {
    let discriminant = b * b - 4.0 * a * c;
    (discriminant > 0.0).then(|| 2.0 * c / (b + discriminant.sqrt()))
}
