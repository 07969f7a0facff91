//! What a file calls its variables and states.

use std::borrow::Cow;
use std::sync::Arc;

use crate::Model;
use crate::model::ModelError;

/// The names by which users know the variables and states of a model.
///
/// They are the model's own names or indices, except where a format numbers things its own way:
/// DIMACS and Gset count from 1, coupling lists may skip labels, and spins are `-1` and `1`.
#[derive(Clone, Debug)]
pub struct Labels {
    model: Model,
    numbering: Numbering,
    spins: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Numbering {
    OfModel,
    FromOne,
    /// Each variable's number, ascending.
    Listed(Arc<[usize]>),
}

const SPINS: [&str; 2] = ["-1", "1"];

impl Labels {
    /// The model's own names.
    pub fn of(model: &Model) -> Self {
        Self::new(model, Numbering::OfModel, false)
    }

    pub(super) fn new(model: &Model, numbering: Numbering, spins: bool) -> Self {
        Self { model: model.clone(), numbering, spins }
    }

    pub(super) fn model(&self) -> &Model {
        &self.model
    }

    /// The name of a variable.
    pub fn variable(&self, variable: usize) -> Cow<'_, str> {
        match &self.numbering {
            Numbering::OfModel => self.model.variable_name(variable),
            Numbering::FromOne => (variable + 1).to_string().into(),
            Numbering::Listed(numbers) => numbers[variable].to_string().into(),
        }
    }

    /// The name of a state.
    pub fn state(&self, variable: usize, state: usize) -> Cow<'_, str> {
        if self.spins { SPINS[state].into() } else { self.model.state_name(variable, state) }
    }

    /// The variable called `name`.
    pub fn find_variable(&self, name: &str) -> Result<usize, ModelError> {
        let number = name.parse::<usize>().ok();
        let count = self.model.variable_count();
        let found = match &self.numbering {
            Numbering::OfModel => return self.model.find_variable(name),
            Numbering::FromOne => number.and_then(|number| number.checked_sub(1)).filter(|&variable| variable < count),
            Numbering::Listed(numbers) => number.and_then(|number| numbers.binary_search(&number).ok()),
        };
        found.ok_or_else(|| {
            let range =
                |last| format!(": the file's variables run from {} to {}", self.variable(0), self.variable(last));
            ModelError::UnknownVariable {
                name: name.to_owned(),
                hint: count.checked_sub(1).map(range).unwrap_or_default(),
            }
        })
    }

    /// The state of `variable` called `name`. A number may be written `1.0` or `+1`, as data frames
    /// do, and the states 0 and 1 of a binary variable may be written `false` and `true`.
    pub fn find_state(&self, variable: usize, name: &str) -> Result<usize, ModelError> {
        let find = |name: &str| match self.spins {
            true => SPINS.iter().position(|&spin| spin == name),
            false => self.model.find_state(variable, name).ok(),
        };
        let states = self.model.states(variable);
        let as_number = || name.parse::<f64>().ok().and_then(|number| find(&number.to_string()));
        let as_truth = || {
            let truth = ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(name));
            truth.filter(|_| states == 2).and_then(|truth| find(&truth.to_string()))
        };
        find(name).or_else(as_number).or_else(as_truth).ok_or_else(|| {
            const LISTED: usize = 20;
            let mut known: Vec<_> = (0..states.min(LISTED)).map(|state| self.state(variable, state)).collect();
            if states > LISTED {
                known.extend(["...".into(), self.state(variable, states - 1)]);
            }
            let (variable, name) = (self.variable(variable).into_owned(), name.to_owned());
            ModelError::UnknownState { variable, name, known: known.join(", ") }
        })
    }

    /// Checks that no variable is observed in two states, and names the one that is.
    pub fn check_consistent(&self, observations: impl IntoIterator<Item = (usize, usize)>) -> Result<(), ModelError> {
        let mut sorted: Vec<_> = observations.into_iter().collect();
        sorted.sort_unstable();
        match sorted.windows(2).find(|two| two[0].0 == two[1].0 && two[0].1 != two[1].1) {
            Some(&[(variable, first), (_, second)]) => Err(ModelError::ConflictingEvidence {
                variable: self.variable(variable).into_owned(),
                first: self.state(variable, first).into_owned(),
                second: self.state(variable, second).into_owned(),
            }),
            _ => Ok(()),
        }
    }
}
