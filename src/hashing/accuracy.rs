//! How many solutions to find, and how often, for a wanted ε and δ.
//!
//! Let N(t) be the number of solutions that hash below t. The hashes are pairwise independent, so
//! N(t) has mean Zt and variance at most Zt. With t the k-th smallest hash, c/t is too large only
//! if N ≥ k where its mean is c/(1 + ε), and too small only if N < k where its mean is c(1 + ε).
//! Cantelli's inequality bounds both chances, and the median of several trials shrinks them.

/// A greater ε would save nothing.
const MOST_EPSILON: f64 = 1000.0;
/// Finding where the smallest hashes lie costs about as much as finding this many solutions.
const TRIAL_COST: u64 = 12;
const MOST_RANK: u64 = 1 << 56;

/// An estimator, and what it guarantees.
#[derive(Clone, Copy, Debug)]
pub(super) struct Accuracy {
    /// The k above.
    pub rank: u64,
    /// The c above.
    pub numerator: f64,
    /// An odd number.
    pub trials: u64,
    /// 1 + ε.
    pub factor: f64,
}

impl Accuracy {
    /// The cheapest estimator that misses with probability at most `delta`.
    pub fn new(epsilon: f64, delta: f64) -> Self {
        let factor = 1.0 + epsilon.min(MOST_EPSILON);
        let cost = |accuracy: &Self| accuracy.trials.saturating_mul(accuracy.rank + TRIAL_COST);
        let (mut best, mut trials): (Option<Self>, u64) = (None, 1);
        loop {
            let with_rank = |rank: u64| {
                let candidates = (1..32).map(|step| {
                    let numerator = (rank as f64 - 0.5) * libm::pow(factor, f64::from(step) / 16.0 - 1.0);
                    Self { rank, numerator, trials, factor }
                });
                candidates
                    .map(|own| (own.failure(), own))
                    .min_by(|a, b| a.0.total_cmp(&b.0))
                    .filter(|own| own.0 <= delta)
            };
            let (mut too_few, mut enough) = (0, with_rank(MOST_RANK));
            while let Some((_, own)) = enough.filter(|(_, own)| own.rank > too_few + 1) {
                let middle = too_few.midpoint(own.rank).min(8 * too_few + 8);
                match with_rank(middle) {
                    None => too_few = middle,
                    found => enough = found,
                }
            }
            match (best, enough) {
                (Some(best), Some((_, own))) if cost(&own) >= cost(&best) => return best,
                _ => best = enough.map(|(_, own)| own),
            }
            trials += 2 * (1 + trials / 8);
        }
    }

    fn failure(&self) -> f64 {
        let (low, high, rank) = (self.numerator / self.factor, self.numerator * self.factor, self.rank as f64);
        majority(self.trials, cantelli(low, rank - low)) + majority(self.trials, cantelli(high, high - rank + 1.0))
    }
}

/// A bound on the chance of straying `gap` to one side of the mean.
fn cantelli(variance: f64, gap: f64) -> f64 {
    if gap > 0.0 { variance / (variance + gap * gap) } else { 1.0 }
}

/// The chance that most of `trials` independent events happen, or 1 if that is not below a half.
pub(crate) fn majority(trials: u64, chance: f64) -> f64 {
    if chance >= 0.5 {
        return 1.0;
    }
    let (all, least) = (trials as f64, trials.div_ceil(2) as f64);
    let ln_ways = libm::lgamma(all + 1.0) - libm::lgamma(least + 1.0) - libm::lgamma(all - least + 1.0);
    let mut term = libm::exp(ln_ways + least * libm::log(chance) + (all - least) * libm::log1p(-chance));
    let mut total = 0.0;
    for count in (trials.div_ceil(2)..=trials).map(|count| count as f64) {
        total += term;
        term *= (all - count) / (count + 1.0) * chance / (1.0 - chance);
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_majority_is_a_binomial_tail() {
        assert!((majority(1, 0.2) - 0.2).abs() < 1e-12);
        assert!((majority(3, 0.2) - (3.0 * 0.04 * 0.8 + 0.008)).abs() < 1e-12);
    }

    #[test]
    fn every_accuracy_is_met() {
        for (epsilon, delta) in [(0.8, 0.2), (0.1, 0.01), (1e-6, 0.999), (f64::INFINITY, 0.5), (0.8, 1e-300)] {
            assert!(Accuracy::new(epsilon, delta).failure() <= delta);
        }
        let usual = Accuracy::new(0.8, 0.2);
        assert_eq!(usual.trials, 1);
        assert!((20..30).contains(&usual.rank), "{usual:?}");
    }
}
