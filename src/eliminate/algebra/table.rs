//! Tables, and the scaling that keeps `f64` entries from overflowing or underflowing.
//!
//! Each table carries bounds on its positive entries. The bounds of a result follow from those of
//! its operands, so entries are read for scaling only when the bounds have drifted to the edge of
//! the range. Scaling is by powers of two and no product is ever subnormal, so nothing is lost.

use fearless_simd::{Level, dispatch};

use super::pool::Buffer;
use super::wide::power_of_two;
use super::{Halt, Pool, Semiring, Sum};

/// The least binary exponent of an entry. It leaves room for a product with a random fraction.
const LOWEST: i32 = -960;
/// The greatest. It leaves room for the sum of a whole table.
const HIGHEST: i32 = 980;

/// Entries stand for `entry * 2^exponent`, and the positive ones lie from `2^low` to `2^high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scale {
    pub exponent: i64,
    low: i32,
    high: i32,
}

impl Scale {
    pub(super) const UNKNOWN: Self = Self { exponent: 0, low: -1074, high: 1024 };

    fn product(self, other: Self, terms: usize) -> Option<Self> {
        let low = self.low + other.low;
        let high = self.high + other.high + terms.next_power_of_two().ilog2() as i32;
        (low >= LOWEST && high <= HIGHEST).then_some(Self { exponent: self.exponent + other.exponent, low, high })
    }

    fn measure(&mut self, values: &[f64]) {
        // Non-negative floats are ordered as their bits are, and subtracting 1 sends zero to the top.
        #[inline(always)]
        fn extremes(values: &[f64]) -> (u64, u64) {
            let bits = values.iter().map(|value| value.to_bits());
            bits.fold((u64::MAX, 0), |(least, most), bits| (least.min(bits.wrapping_sub(1)), most.max(bits)))
        }
        let (least, most) =
            if values.len() < 64 { extremes(values) } else { dispatch!(Level::new(), _ => extremes(values)) };
        let exponent =
            |bits: u64| if bits >> 52 == 0 { bits.ilog2() as i32 - 1074 } else { (bits >> 52) as i32 - 1023 };
        (self.low, self.high) = if most == 0 { (0, 0) } else { (exponent(least + 1), exponent(most) + 1) };
    }
}

/// The entries of a table. One made from a model's weights may go on borrowing them.
pub(crate) struct Table<S: Semiring> {
    own: Option<Buffer<S::Value>>,
    pub scale: Scale,
}

impl<S: Semiring> Table<S> {
    pub fn new(values: Buffer<S::Value>, scale: Scale) -> Self {
        Self { own: Some(values), scale }
    }

    /// A table with a copy of `weights`.
    pub fn copied(weights: &[f64], pool: &mut Pool<S::Value>) -> Self {
        let mut values = pool.take(weights.len());
        values.iter_mut().zip(weights).for_each(|(value, &weight)| *value = S::from_weight(weight));
        Self::new(values, Scale::UNKNOWN)
    }

    /// A table that borrows `weights` if it can.
    pub fn of(weights: &[f64], pool: &mut Pool<S::Value>) -> Self {
        if S::borrow(weights).is_some() {
            Self { own: None, scale: Scale::UNKNOWN }
        } else {
            Self::copied(weights, pool)
        }
    }

    /// The entries, given the weights that the table was made [`of`](Self::of), if any.
    #[inline]
    pub fn values<'a>(&'a self, weights: &'a [f64]) -> &'a [S::Value] {
        self.own.as_deref().or_else(|| S::borrow(weights)).expect("a table owns the entries that it cannot borrow")
    }

    /// The entries of a result.
    pub fn own_values(&mut self) -> &mut [S::Value] {
        self.own.as_deref_mut().expect("a result owns its entries")
    }

    pub fn recycle(self, pool: &mut Pool<S::Value>) {
        self.own.into_iter().for_each(|buffer| pool.give(buffer));
    }
}

impl Table<Sum> {
    /// See [`Semiring::align`].
    pub(super) fn align(
        mut operands: [(&mut Self, &[f64]); 2],
        terms: usize,
        pool: &mut Pool<f64>,
    ) -> Result<Scale, Halt> {
        let product = |[(a, _), (b, _)]: &[(&mut Self, &[f64]); 2]| a.scale.product(b.scale, terms);
        for (table, weights) in &mut operands {
            if table.scale == Scale::UNKNOWN {
                table.measure(weights);
            }
        }
        if let Some(scale) = product(&operands) {
            return Ok(scale);
        }
        for (table, weights) in &mut operands {
            table.measure(weights);
            table.centre(weights, pool)?;
        }
        product(&operands).ok_or(Halt::OutOfRange)
    }

    fn measure(&mut self, weights: &[f64]) {
        self.scale.measure(self.own.as_deref().unwrap_or(weights));
    }

    fn centre(&mut self, weights: &[f64], pool: &mut Pool<f64>) -> Result<(), Halt> {
        let Scale { exponent, low, high } = self.scale;
        if high - low > HIGHEST - LOWEST {
            return Err(Halt::OutOfRange);
        }
        let shift = -(low + high) / 2;
        if shift.abs() > 16 {
            let values = self.own.get_or_insert_with(|| {
                let mut copy = pool.take(weights.len());
                copy.copy_from_slice(weights);
                copy
            });
            let (first, second) = (power_of_two(shift / 2), power_of_two(shift - shift / 2));
            values.iter_mut().for_each(|value| *value = *value * first * second);
            self.scale = Scale { exponent: exponent - i64::from(shift), low: low + shift, high: high + shift };
        }
        Ok(())
    }
}
