//! Single-variable marginals, with their guarantee.

use std::ops::Range;

use crate::{Guarantee, Model};

/// The marginal distribution of each [shown](Model::shown) variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Marginals {
    variables: Vec<u32>,
    starts: Vec<usize>,
    probabilities: Vec<f64>,
    std_errors: Option<Vec<f64>>,
    guarantee: Guarantee,
}

impl Marginals {
    /// Marginals of the shown variables of `model`, laid end to end in `probabilities`.
    pub(crate) fn new(model: &Model, probabilities: Vec<f64>, guarantee: Guarantee) -> Self {
        let variables: Vec<u32> = model.shown().map(|variable| variable as u32).collect();
        let mut starts = vec![0];
        starts.extend(variables.iter().scan(0, |end, &variable| {
            *end += model.states(variable as usize);
            Some(*end)
        }));
        assert_eq!(starts.last(), Some(&probabilities.len()));
        Self { variables, starts, probabilities, std_errors: None, guarantee }
    }

    pub(crate) fn with_std_errors(mut self, std_errors: Vec<f64>) -> Self {
        assert_eq!(std_errors.len(), self.probabilities.len());
        self.std_errors = Some(std_errors);
        self
    }

    /// What is guaranteed about the probabilities.
    pub fn guarantee(&self) -> Guarantee {
        self.guarantee
    }

    /// The probability of each state of `variable`.
    ///
    /// # Panics
    /// If the variable is not shown.
    pub fn of(&self, variable: usize) -> &[f64] {
        &self.probabilities[self.span(variable)]
    }

    /// The standard error of each probability of `variable`, if they were estimated from draws.
    ///
    /// # Panics
    /// If the variable is not shown.
    pub fn std_errors(&self, variable: usize) -> Option<&[f64]> {
        Some(&self.std_errors.as_ref()?[self.span(variable)])
    }

    /// Each shown variable with its probabilities, in ascending order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, &[f64])> {
        let rows = self.starts.windows(2).map(|ends| &self.probabilities[ends[0]..ends[1]]);
        self.variables.iter().map(|&variable| variable as usize).zip(rows)
    }

    fn span(&self, variable: usize) -> Range<usize> {
        let row = if self.variables.get(variable) == Some(&(variable as u32)) {
            variable
        } else {
            let found = self.variables.binary_search_by(|&shown| (shown as usize).cmp(&variable));
            found.unwrap_or_else(|_| panic!("variable {variable} is not shown"))
        };
        self.starts[row]..self.starts[row + 1]
    }
}
