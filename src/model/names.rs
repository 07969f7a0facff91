//! Names of variables and states. Whatever has no name goes by its index.

use std::borrow::Cow;

use hashbrown::{HashMap, HashSet};

use super::ModelError;
use super::error::valid_range;

#[derive(Debug)]
struct Named {
    name: String,
    /// Empty if the states go by their indices.
    states: Vec<String>,
}

#[derive(Debug, Default)]
pub(super) struct Names {
    by_index: HashMap<usize, Named>,
    by_name: HashMap<String, usize>,
}

impl Names {
    pub fn is_empty(&self) -> bool {
        self.by_index.is_empty()
    }

    pub fn insert(&mut self, variable: usize, name: String, states: Vec<String>) -> Result<(), ModelError> {
        let mut seen = HashSet::new();
        let repeated = states.iter().find(|&state| !seen.insert(state));
        if let Some(name) = repeated.or(self.by_name.contains_key(&name).then_some(&name)) {
            return Err(ModelError::DuplicateName { name: name.clone() });
        }
        drop(seen);
        self.by_name.insert(name.clone(), variable);
        self.by_index.insert(variable, Named { name, states });
        Ok(())
    }

    pub fn variable(&self, variable: usize) -> Cow<'_, str> {
        match self.by_index.get(&variable) {
            Some(named) => Cow::Borrowed(&named.name),
            None => Cow::Owned(variable.to_string()),
        }
    }

    pub fn state(&self, variable: usize, state: usize) -> Cow<'_, str> {
        match self.states(variable).get(state) {
            Some(name) => Cow::Borrowed(name),
            None => Cow::Owned(state.to_string()),
        }
    }

    pub fn find_variable(&self, name: &str, variables: usize) -> Result<usize, ModelError> {
        let unnamed = |variable: &usize| *variable < variables && !self.by_index.contains_key(variable);
        let candidates = self.by_name.iter().map(|(known, &variable)| (variable, known));
        (self.by_name.get(name).copied())
            .or_else(|| name.parse().ok().filter(unnamed))
            .or_else(|| only_match_in_any_case(name, candidates))
            .ok_or_else(|| {
                let numbered = format!(": variables go by their indices, and {}", valid_range(variables));
                let hint = if self.is_empty() { numbered } else { String::new() };
                ModelError::UnknownVariable { name: name.to_owned(), hint }
            })
    }

    pub fn find_state(&self, variable: usize, name: &str, states: usize) -> Result<usize, ModelError> {
        let known = self.states(variable);
        let found = match known {
            [] => name.parse().ok().filter(|&state| state < states),
            _ => (known.iter().position(|state| state == name))
                .or_else(|| only_match_in_any_case(name, known.iter().enumerate())),
        };
        found.ok_or_else(|| ModelError::UnknownState {
            variable: self.variable(variable).into_owned(),
            name: name.to_owned(),
            known: if known.is_empty() { format!("0..{}", states - 1) } else { known.join(", ") },
        })
    }

    fn states(&self, variable: usize) -> &[String] {
        self.by_index.get(&variable).map_or(&[], |named| &named.states)
    }
}

fn only_match_in_any_case<'a>(name: &str, candidates: impl Iterator<Item = (usize, &'a String)>) -> Option<usize> {
    let folded = |text: &'a str| text.chars().flat_map(char::to_lowercase);
    let wanted: Vec<char> = name.chars().flat_map(char::to_lowercase).collect();
    let mut matches = candidates.filter(|(_, known)| folded(known).eq(wanted.iter().copied()));
    let (first, _) = matches.next()?;
    matches.next().is_none().then_some(first)
}
