//! A model seen with its determined variables held fixed.

use crate::model::{Lists, Support};
use crate::{Model, State};

/// No variable has this many states, so it is no variable's value.
const FREE: State = State::MAX;

/// A model, the variables that can take one value only, and each variable's factors.
pub(crate) struct Reduced<'m> {
    pub model: &'m Model,
    pub incidence: Lists,
    fixed: Vec<State>,
}

impl<'m> Reduced<'m> {
    /// Fixes observed and one-state variables, and those that `support` has narrowed to one value.
    pub fn new(model: &'m Model, support: Option<&Support<'_>>) -> Self {
        let mut fixed: Vec<State> = match support {
            Some(support) => {
                (0..model.variable_count()).map(|variable| support.fixed(variable).unwrap_or(FREE)).collect()
            }
            None => model.domains().iter().map(|&states| if states == 1 { 0 } else { FREE }).collect(),
        };
        model.evidence().for_each(|(variable, state)| fixed[variable] = state);
        Self { model, incidence: model.incidence(|_| true), fixed }
    }

    #[inline]
    pub fn fixed(&self, variable: u32) -> Option<State> {
        Some(self.fixed[variable as usize]).filter(|&state| state != FREE)
    }

    #[inline]
    pub fn is_free(&self, variable: u32) -> bool {
        self.fixed[variable as usize] == FREE
    }

    pub fn free_variables(&self) -> impl Iterator<Item = u32> {
        (0..self.fixed.len() as u32).filter(|&variable| self.is_free(variable))
    }

    pub fn fixed_variables(&self) -> impl Iterator<Item = u32> {
        (0..self.fixed.len() as u32).filter(|&variable| !self.is_free(variable))
    }

    #[inline]
    pub fn states(&self, variable: u32) -> usize {
        self.model.states(variable as usize)
    }

    /// A factor's free variables, in scope order.
    #[inline]
    pub fn free_scope(&self, factor: u32) -> impl DoubleEndedIterator<Item = u32> + Clone {
        self.model.scope(factor as usize).iter().copied().filter(|&variable| self.is_free(variable))
    }

    /// Whether a factor joins two or more free variables.
    #[inline]
    pub fn interacts(&self, factor: u32) -> bool {
        self.free_scope(factor).nth(1).is_some()
    }
}
