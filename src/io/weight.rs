//! Weights as files write them, including those that no `f64` can hold.

use std::f64::consts::LN_10;

use crate::model::{Builder, ModelError};

/// The widest range of logarithms that [`Builder::log_factor`] takes in one table.
pub(super) const MAX_LN_SPAN: f64 = 1400.0;

/// A number that is finite and not negative.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Weight {
    Plain(f64),
    /// The logarithm of a positive number outside the range of `f64`.
    Ln(f64),
}

impl Weight {
    /// A decimal number or a fraction such as `1/4`; otherwise what the token fails to be.
    pub fn parse(token: &[u8]) -> Result<Self, &'static str> {
        let Some(slash) = memchr::memchr(b'/', token) else { return Self::parse_decimal(token) };
        match (Self::parse_decimal(&token[..slash])?, Self::parse_decimal(&token[slash + 1..])?) {
            (_, Self::Plain(0.0)) => Err("finite"),
            (Self::Plain(0.0), _) => Ok(Self::Plain(0.0)),
            (Self::Plain(above), Self::Plain(below)) if (above / below).is_normal() => Ok(Self::Plain(above / below)),
            (above, below) => Ok(Self::Ln(above.ln() - below.ln())),
        }
    }

    pub fn ln(self) -> f64 {
        match self {
            Self::Plain(weight) => libm::log(weight),
            Self::Ln(ln) => ln,
        }
    }

    fn parse_decimal(token: &[u8]) -> Result<Self, &'static str> {
        let hint = if token.contains(&b',') { "a number with a decimal point and no comma" } else { "a number" };
        let value: f64 = fast_float2::parse(token).map_err(|_| hint)?;
        let (mantissa, exponent) = match memchr::memchr2(b'e', b'E', token) {
            Some(e) => (&token[..e], fast_float2::parse(&token[e + 1..]).map_err(|_| hint)?),
            None => (token, 0.0),
        };
        let Some(first) = mantissa.iter().position(|byte| (b'1'..=b'9').contains(byte)) else {
            return if value == 0.0 { Ok(Self::Plain(0.0)) } else { Err("finite") };
        };
        if value.is_sign_negative() {
            return Err("zero or more");
        }
        if value > 0.0 && value.is_finite() {
            return Ok(Self::Plain(value));
        }
        let point = memchr::memchr(b'.', mantissa).unwrap_or(mantissa.len());
        let digits = mantissa[first..].iter().filter(|byte| byte.is_ascii_digit());
        let fraction = digits.rev().fold(0.0, |rest, digit| (f64::from(digit - b'0') + rest) / 10.0);
        let places = point as f64 - first as f64 + f64::from(first > point);
        let ln = libm::log(fraction) + (places + exponent) * LN_10;
        if ln.is_finite() { Ok(Self::Ln(ln)) } else { Err("finite") }
    }
}

/// A table being read. It turns to logarithms at the first weight that needs them.
#[derive(Default)]
pub(super) struct Weights {
    values: Vec<f64>,
    logarithmic: bool,
}

impl Weights {
    pub fn clear(&mut self) {
        self.values.clear();
        self.logarithmic = false;
    }

    #[inline]
    pub fn push(&mut self, weight: Weight) {
        match weight {
            Weight::Plain(value) if !self.logarithmic => self.values.push(value),
            _ => self.push_ln(weight.ln()),
        }
    }

    /// The weights, if each fits an `f64`.
    pub fn plain(&self) -> Option<&[f64]> {
        (!self.logarithmic).then_some(&self.values)
    }

    pub fn add_factor(&self, builder: &mut Builder, scope: &[usize]) -> Result<usize, ModelError> {
        if self.logarithmic { builder.log_factor(scope, &self.values) } else { builder.factor(scope, &self.values) }
    }

    fn push_ln(&mut self, ln: f64) {
        if !std::mem::replace(&mut self.logarithmic, true) {
            self.values.iter_mut().for_each(|value| *value = libm::log(*value));
        }
        self.values.push(ln);
    }
}
