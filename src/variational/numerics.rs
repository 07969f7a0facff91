//! Logarithms that vectorise, and sums that know their own rounding error.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use crate::sweep::exp2;

/// e^x for x ≤ 0, and 0 where that is below 2⁻¹⁰⁰⁰.
#[inline(always)]
pub(crate) fn exp_below_one(x: f64) -> f64 {
    let bits = x * LOG2_E;
    if bits > -999.0 { exp2(bits) } else { 0.0 }
}

/// ln x for a normal x > 0, within a few roundings, and `-inf` for 0. It has no branch and no table.
#[inline(always)]
pub(super) fn ln(x: f64) -> f64 {
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i64 >> 52;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub((exponent << 52) as u64));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = (0..11).rev().fold(0.0, |sum, term| sum * (ratio * ratio) + 2.0 / f64::from(2 * term + 1));
    if x > 0.0 { f64::from(exponent as i32) * LN_2 + ratio * series } else { f64::NEG_INFINITY }
}

/// The greater of two numbers, neither of them NaN, in one instruction.
#[inline(always)]
pub(super) fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The greatest of `values`; `-inf` if there is none.
#[inline(always)]
pub(crate) fn greatest(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut tops = [f64::NEG_INFINITY; 8];
    for chunk in chunks {
        tops.iter_mut().zip(chunk).for_each(|(top, &value)| *top = greater(*top, value));
    }
    let top = if chunks.is_empty() { f64::NEG_INFINITY } else { tops.into_iter().fold(tops[0], greater) };
    rest.iter().copied().fold(top, greater)
}

/// The greatest absolute value among the finite `values`.
#[inline(always)]
pub(super) fn magnitude(values: &[f64]) -> f64 {
    // Non-negative floats are ordered as their bits are, and integer maxima vectorise.
    let bits = values.iter().map(|value| if value.is_finite() { value.abs().to_bits() } else { 0 });
    f64::from_bits(bits.max().unwrap_or(0))
}

/// Turns logarithms into probabilities, and returns the logarithm of their sum.
pub(crate) fn normalise_logs(values: &mut [f64]) -> f64 {
    let top = greatest(values);
    if top == f64::NEG_INFINITY {
        values.fill(0.0);
        return top;
    }
    values.iter_mut().for_each(|value| *value = exp_below_one(*value - top));
    let sum: f64 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= sum);
    top + ln(sum)
}

/// A compensated sum of logarithms, with a bound on its distance from the sum of their true values.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Total {
    sum: f64,
    lost: f64,
    error: f64,
}

impl Total {
    /// Adds a term that is off by at most `roundings` machine epsilons.
    pub fn add(&mut self, term: f64, roundings: f64) {
        let sum = self.sum + term;
        if sum.is_finite() {
            let taken = sum - self.sum;
            self.lost += (self.sum - (sum - taken)) + (term - taken);
            self.error += f64::EPSILON * (roundings + 4.0 * term.abs());
        }
        self.sum = sum;
    }

    pub fn value(self) -> f64 {
        self.sum + self.lost
    }

    pub fn at_least(self) -> f64 {
        self.value() - self.error
    }

    pub fn at_most(self) -> f64 {
        self.value() + self.error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_is_right_to_a_few_roundings() {
        for step in -40_000..40_000 {
            let x = libm::exp(f64::from(step).powi(3) * 1e-11);
            assert!((ln(x) - libm::log(x)).abs() <= 3.0 * f64::EPSILON * libm::log(x).abs(), "{x}");
        }
        assert_eq!(ln(0.0), f64::NEG_INFINITY);
    }

    #[test]
    fn a_long_sum_stays_inside_its_bounds() {
        let mut total = Total::default();
        (0..1_000_000).for_each(|_| total.add(0.1, 0.0));
        assert!(total.at_least() < 1e5 && 1e5 < total.at_most() && total.at_most() < 1e5 + 1e-9);
    }
}
