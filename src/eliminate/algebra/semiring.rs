//! The kinds of number that tables hold.

use num_bigint::BigUint;

use super::table::Scale;
use super::{Halt, Job, Pool, Table, Wide, plain, route};

/// A sum and a product.
pub(crate) trait Semiring: Sized + 'static {
    type Value: Clone + Send + Sync;

    fn zero() -> Self::Value;

    fn from_weight(weight: f64) -> Self::Value;

    fn add_product(sum: &mut Self::Value, a: &Self::Value, b: &Self::Value);

    fn one() -> Self::Value {
        Self::from_weight(1.0)
    }

    /// The weights themselves, if they need no conversion.
    fn borrow(_weights: &[f64]) -> Option<&[Self::Value]> {
        None
    }

    /// Rescales two tables, each given with the weights that it may borrow, so that no product of
    /// their entries leaves the range of the numbers. Returns the scale of sums of `terms` products.
    fn align(
        _operands: [(&mut Table<Self>, &[f64]); 2],
        _terms: usize,
        _pool: &mut Pool<Self::Value>,
    ) -> Result<Scale, Halt> {
        Ok(Scale::UNKNOWN)
    }

    fn contract(job: Job<'_, Self::Value>, _pool: &mut Pool<Self::Value>) -> Result<(), Halt> {
        plain::contract::<Self>(job)
    }
}

/// A semiring of ordinary sums and products.
pub(crate) trait Real: Semiring<Value: Copy> {
    /// `value * 2^exponent`.
    fn widen(value: Self::Value, exponent: i64) -> Wide;

    /// Sets `out` to numbers in proportion to the products of `pairs`, with a finite sum.
    fn proportions(pairs: impl Iterator<Item = (Self::Value, Self::Value)> + Clone, out: &mut [f64]);
}

/// Weights in `f64`, with one binary exponent for each table.
pub(crate) struct Sum;

impl Semiring for Sum {
    type Value = f64;

    fn zero() -> f64 {
        0.0
    }

    fn from_weight(weight: f64) -> f64 {
        weight
    }

    #[inline(always)]
    fn add_product(sum: &mut f64, a: &f64, b: &f64) {
        *sum += a * b;
    }

    fn borrow(weights: &[f64]) -> Option<&[f64]> {
        Some(weights)
    }

    fn align(operands: [(&mut Table<Self>, &[f64]); 2], terms: usize, pool: &mut Pool<f64>) -> Result<Scale, Halt> {
        Table::align(operands, terms, pool)
    }

    fn contract(job: Job<'_, f64>, pool: &mut Pool<f64>) -> Result<(), Halt> {
        route::contract::<Self, false>(job, pool)
    }
}

impl Real for Sum {
    #[inline]
    fn widen(value: f64, exponent: i64) -> Wide {
        Wide::new(value, exponent)
    }

    #[inline]
    fn proportions(pairs: impl Iterator<Item = (f64, f64)> + Clone, out: &mut [f64]) {
        out.iter_mut().zip(pairs).for_each(|(product, (a, b))| *product = a * b);
    }
}

/// Weights with an exponent for each entry.
pub(crate) struct WideSum;

impl Semiring for WideSum {
    type Value = Wide;

    fn zero() -> Wide {
        Wide::ZERO
    }

    fn from_weight(weight: f64) -> Wide {
        Wide::new(weight, 0)
    }

    #[inline(always)]
    fn add_product(sum: &mut Wide, a: &Wide, b: &Wide) {
        *sum = *sum + *a * *b;
    }
}

impl Real for WideSum {
    fn widen(value: Wide, exponent: i64) -> Wide {
        value * Wide::new(1.0, exponent)
    }

    fn proportions(pairs: impl Iterator<Item = (Wide, Wide)> + Clone, out: &mut [f64]) {
        let products = pairs.map(|(a, b)| a * b);
        let total = products.clone().fold(Wide::ZERO, |total, product| total + product);
        let divisor = if total.is_zero() { Wide::ONE } else { total };
        out.iter_mut().zip(products).for_each(|(share, product)| *share = product.over(divisor));
    }
}

/// Logarithms of weights, with the maximum for a sum.
pub(crate) struct MaxLog;

impl Semiring for MaxLog {
    type Value = f64;

    fn zero() -> f64 {
        f64::NEG_INFINITY
    }

    fn from_weight(weight: f64) -> f64 {
        libm::log(weight)
    }

    #[inline(always)]
    fn add_product(best: &mut f64, a: &f64, b: &f64) {
        *best = if a + b > *best { a + b } else { *best };
    }

    fn contract(job: Job<'_, f64>, pool: &mut Pool<f64>) -> Result<(), Halt> {
        route::contract::<Self, true>(job, pool)
    }
}

/// Whole weights modulo 2¹²⁸, which gives any total that is known to be smaller.
pub(crate) struct SmallCount;

impl Semiring for SmallCount {
    type Value = u128;

    fn zero() -> u128 {
        0
    }

    fn from_weight(weight: f64) -> u128 {
        (weight as u64).into()
    }

    #[inline(always)]
    fn add_product(sum: &mut u128, a: &u128, b: &u128) {
        *sum = sum.wrapping_add(a.wrapping_mul(*b));
    }
}

/// Whole weights, with no limit on their sums and products.
pub(crate) struct BigCount;

impl Semiring for BigCount {
    type Value = BigUint;

    fn zero() -> BigUint {
        BigUint::ZERO
    }

    fn from_weight(weight: f64) -> BigUint {
        (weight as u64).into()
    }

    #[inline]
    fn add_product(sum: &mut BigUint, a: &BigUint, b: &BigUint) {
        match (a.bits(), b.bits()) {
            (0, _) | (_, 0) => {}
            (1, _) => *sum += b,
            (_, 1) => *sum += a,
            _ => *sum += a * b,
        }
    }
}
