//! What a search adds up: whole numbers or weights.

use num_bigint::BigUint;

use crate::eliminate::Wide;
use crate::sat::{Encoding, Lit};

/// Sums and products over the branches of a search.
pub(super) trait Tally {
    type Value: Clone;

    fn zero() -> Self::Value;

    fn is_zero(value: &Self::Value) -> bool;

    /// The value of the assignments that make `literals` true and give the `free` variables any values.
    fn leaf(&mut self, literals: impl Iterator<Item = Lit>, free: impl Iterator<Item = usize>) -> Self::Value;

    fn product(&mut self, a: &Self::Value, b: &Self::Value) -> Self::Value;

    fn sum(&mut self, a: &Self::Value, b: &Self::Value) -> Self::Value;

    /// What a value holds on the heap.
    fn value_bytes(_: &Self::Value) -> usize {
        0
    }

    /// What the tally itself holds.
    fn bytes(&self) -> u64 {
        0
    }
}

/// Counts solutions.
pub(super) struct Counting;

/// A whole number that needs the heap only when it is large.
#[derive(Clone)]
pub(super) enum Whole {
    Small(u64),
    Large(Box<BigUint>),
}

impl Counting {
    #[inline]
    fn combine(
        a: &Whole,
        b: &Whole,
        small: fn(u64, u64) -> Option<u64>,
        large: fn(BigUint, &BigUint) -> BigUint,
    ) -> Whole {
        match (a, b) {
            (&Whole::Small(a), &Whole::Small(b)) => {
                small(a, b).map_or_else(|| Whole::Large(large(a.into(), &b.into()).into()), Whole::Small)
            }
            (other, Whole::Large(big)) | (Whole::Large(big), other) => {
                Whole::Large(large(other.clone().into(), big).into())
            }
        }
    }
}

impl From<Whole> for BigUint {
    fn from(whole: Whole) -> Self {
        match whole {
            Whole::Small(small) => small.into(),
            Whole::Large(large) => *large,
        }
    }
}

impl Tally for Counting {
    type Value = Whole;

    fn zero() -> Whole {
        Whole::Small(0)
    }

    fn is_zero(value: &Whole) -> bool {
        matches!(value, Whole::Small(0))
    }

    fn leaf(&mut self, _: impl Iterator<Item = Lit>, free: impl Iterator<Item = usize>) -> Whole {
        match free.count() {
            doublings @ ..64 => Whole::Small(1 << doublings),
            doublings => Whole::Large((BigUint::from(1u8) << doublings).into()),
        }
    }

    fn product(&mut self, a: &Whole, b: &Whole) -> Whole {
        if Self::is_zero(a) || Self::is_zero(b) {
            Self::zero()
        } else {
            Self::combine(a, b, u64::checked_mul, |a, b| a * b)
        }
    }

    fn sum(&mut self, a: &Whole, b: &Whole) -> Whole {
        Self::combine(a, b, u64::checked_add, |a, b| a + b)
    }

    fn value_bytes(value: &Whole) -> usize {
        match value {
            Whole::Small(_) => 0,
            Whole::Large(large) => 64 + large.bits() as usize / 8,
        }
    }
}

/// Adds up the weights of solutions.
#[derive(Clone, Copy)]
pub(super) struct Weighing<'a>(pub &'a Encoding);

impl Weighing<'_> {
    /// The weights of false and true together.
    pub fn total(self, variable: usize) -> Wide {
        self.0.weight(Lit::new(variable, false)) + self.0.weight(Lit::new(variable, true))
    }
}

impl Tally for Weighing<'_> {
    type Value = Wide;

    fn zero() -> Wide {
        Wide::ZERO
    }

    fn is_zero(value: &Wide) -> bool {
        value.is_zero()
    }

    fn leaf(&mut self, literals: impl Iterator<Item = Lit>, free: impl Iterator<Item = usize>) -> Wide {
        let weights = literals.map(|literal| self.0.weight(literal)).chain(free.map(|variable| self.total(variable)));
        weights.fold(Wide::ONE, |product, weight| product * weight)
    }

    fn product(&mut self, &a: &Wide, &b: &Wide) -> Wide {
        a * b
    }

    fn sum(&mut self, &a: &Wide, &b: &Wide) -> Wide {
        a + b
    }
}
