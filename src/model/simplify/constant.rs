//! The product of the constants that simplification takes out of a model.

use num_bigint::BigUint;

use crate::model::{Builder, Model, ModelError};

/// A whole number, with its small factors gathered before they meet the big one.
#[derive(Debug)]
struct Whole {
    big: BigUint,
    small: u128,
    twos: u64,
}

/// `fraction * 2^exponent * exp(ln_scale)`.
#[derive(Debug)]
pub(super) struct Constant {
    fraction: f64,
    exponent: i64,
    ln_scale: f64,
    whole: Option<Whole>,
}

impl Constant {
    /// The scale of `model`. If `is_whole`, so must all later factors be, and below 2⁵³.
    pub fn of(model: &Model, is_whole: bool) -> Self {
        let whole = model.whole_scale().filter(|_| is_whole).map(|big| Whole { big: big.clone(), small: 1, twos: 0 });
        Self { fraction: 1.0, exponent: 0, ln_scale: model.ln_scale(), whole }
    }

    pub fn is_whole(&self) -> bool {
        self.whole.is_some()
    }

    pub fn is_zero(&self) -> bool {
        self.fraction == 0.0
    }

    pub fn multiply(&mut self, factor: f64) {
        let (fraction, exponent) = libm::frexp(factor);
        let (product, carry) = libm::frexp(self.fraction * fraction);
        (self.fraction, self.exponent) = (product, self.exponent + i64::from(exponent + carry));
        if let Some(whole) = self.whole.as_mut().filter(|_| factor > 1.0) {
            let twos = (factor as u64).trailing_zeros();
            whole.twos += u64::from(twos);
            whole.small *= u128::from(factor as u64 >> twos);
            if whole.small >> 74 != 0 {
                whole.big *= std::mem::replace(&mut whole.small, 1);
            }
        }
    }

    /// Makes this the scale of the model being built.
    pub fn apply(&self, builder: &mut Builder) -> Result<(), ModelError> {
        match &self.whole {
            Some(whole) => builder.multiply(&((&whole.big * whole.small) << whole.twos)),
            None => {
                let ln_product = libm::log(2.0 * self.fraction) + (self.exponent - 1) as f64 * std::f64::consts::LN_2;
                builder.scale(self.ln_scale + ln_product)
            }
        }
    }
}
