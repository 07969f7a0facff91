//! A model simplified and cut into independent parts, each of which gets its own method.

use super::Chosen;
use super::budget::{Budget, attempt};
use crate::exact;
use crate::model::{Builder, Fate, Lists, Query, Simplified, Table};
use crate::{Error, Model, Result};

/// The most components that get a method of their own. The others share one.
const MOST_APART: usize = 30;
/// A component with at most this many states is easy for exact inference.
const EASY_STATES: f64 = 65_536.0;

pub(super) struct Part {
    pub model: Model,
    /// The number of each of its variables in the simplified model.
    pub variables: Vec<u32>,
}

pub(super) struct Split {
    /// `None` if the only part is the model as it was given.
    pub simplified: Option<Simplified>,
    /// At least one. The easy ones come first.
    pub parts: Vec<Part>,
}

impl Split {
    pub fn whole(model: &Model) -> Self {
        let variables = (0..model.variable_count() as u32).collect();
        Self { simplified: None, parts: vec![Part { model: model.clone(), variables }] }
    }

    /// A model that cannot be simplified within the limits stays whole.
    pub fn new(model: &Model, query: Query, budget: &Budget) -> Result<Self> {
        let whole = || Ok(Self::whole(model));
        let may_shrink = model.has_hard_factors() || model.evidence().len() > 0;
        if budget.left() == 0.0 || !may_shrink && model.components().len() == 1 {
            return whole();
        }
        let Ok(simplified) = attempt(Simplified::new(model, query, &budget.until(0.5)))? else { return whole() };
        let simplified = simplified.ok_or(Error::Infeasible)?;
        let simpler = &simplified.model;
        let groups = gather(simpler);
        let unobserved = model.variable_count() - model.evidence().len();
        let parts = match groups.len() {
            1 if simpler.variable_count() == unobserved => return whole(),
            1 => vec![Part { model: simpler.clone(), variables: groups.items().to_vec() }],
            _ => cut(simpler, &groups)?,
        };
        Ok(Self { simplified: Some(simplified), parts })
    }

    /// Completes `easy` with `solve` for the parts that it lacks. Each gets a share of the budget by
    /// its size, and what it leaves goes to the next.
    pub fn complete<T>(
        &self,
        easy: Vec<Option<T>>,
        budget: &mut Budget,
        mut solve: impl FnMut(usize, &mut Budget) -> Result<T>,
    ) -> Result<Vec<T>> {
        let size = |index: usize| ((1 + self.parts[index].variables.len()) as f64).sqrt();
        let hard: Vec<usize> = (0..easy.len()).filter(|&index| easy[index].is_none()).collect();
        let answer = |(index, known): (usize, Option<T>)| {
            known.map(Ok).unwrap_or_else(|| {
                let waiting: f64 = hard.iter().filter(|&&other| other >= index).map(|&other| size(other)).sum();
                budget.within(size(index) / waiting, |budget| solve(index, budget))
            })
        };
        easy.into_iter().enumerate().map(answer).collect()
    }

    /// A variable of `original` that stands for one of a part. The query must have been for states.
    pub fn original_variable(&self, original: &Model, part: usize, variable: usize) -> usize {
        let Some(simplified) = &self.simplified else { return variable };
        let wanted = self.parts[part].variables[variable];
        let value = simplified.fates().iter().position(|&fate| matches!(fate, Fate::Becomes(new, _) if new == wanted));
        original.value_starts().partition_point(|&start| start <= value.unwrap_or(0)) - 1
    }
}

/// One account of all the parts, under the name of the last of those that `weakness` ranks highest.
pub(super) fn account<T, W: Ord>(obstacle: &str, parts: &[Chosen<T>], weakness: impl Fn(&T) -> W) -> Chosen<()> {
    let is_hard = |part: &&Chosen<T>| part.method != exact::NAME;
    let weakest = parts.iter().max_by_key(|part| (weakness(&part.value), is_hard(part))).expect("at least one part");
    let reason = match (parts.len(), parts.iter().filter(is_hard).count()) {
        (1, _) => format!("{obstacle}; {}", weakest.reason),
        (all, hard) => format!(
            "{obstacle}; of {all} independent parts, {} went to exact inference, and on the hardest {}",
            all - hard,
            weakest.reason
        ),
    };
    Chosen { value: (), method: weakest.method, reason, diagnostics: weakest.diagnostics }
}

/// The variables of each part: the easy components, the smaller hard ones, and then the largest.
fn gather(model: &Model) -> Lists {
    let components = model.components();
    let states = |component: &usize| -> f64 {
        components.get(*component).iter().map(|&variable| model.states(variable as usize) as f64).product()
    };
    let (easy, mut others): (Vec<usize>, Vec<usize>) =
        (0..components.len()).partition(|component| states(component) <= EASY_STATES);
    others.sort_by_key(|&component| components.get(component).len());
    let (shared, apart) = others.split_at(others.len().saturating_sub(MOST_APART));
    let mut groups = Lists::default();
    for group in [&easy[..], shared].into_iter().chain(apart.chunks(1)).filter(|group| !group.is_empty()) {
        groups.push(group.iter().flat_map(|&component| components.get(component)).copied());
    }
    if groups.len() == 0 {
        groups.push([]);
    }
    groups
}

/// A model for each group of variables. The first takes the scale.
fn cut(model: &Model, groups: &Lists) -> Result<Vec<Part>> {
    let mut builders: Vec<Builder> = (0..groups.len()).map(|_| Model::builder()).collect();
    let mut homes = vec![(0, 0); model.variable_count()];
    for (group, builder) in builders.iter_mut().enumerate() {
        for &variable in groups.get(group) {
            homes[variable as usize] = (group, builder.variable(model.states(variable as usize))?);
        }
    }
    builders[0].scale(model.ln_scale())?;
    let (mut tables, mut scope) = (hashbrown::HashMap::new(), Vec::new());
    for (index, factor) in model.factors().enumerate() {
        let group = homes[factor.scope[0] as usize].0;
        let builder = &mut builders[group];
        scope.clear();
        scope.extend(factor.scope.iter().map(|&variable| homes[variable as usize].1));
        match factor.table {
            Table::Dense(weights) => {
                let key = (group, model.table_id(index).index());
                let table = tables.get(&key).copied().map_or_else(|| builder.table(weights), Ok)?;
                tables.insert(key, table);
                builder.shared_factor(&scope, table)?
            }
            Table::Clause(forbidden) => {
                let literals: Vec<_> =
                    scope.iter().zip(forbidden).map(|(&variable, &no)| (variable, no == 0)).collect();
                builder.clause(&literals)?
            }
            Table::Parity { odd } => builder.parity(&scope, odd)?,
        };
    }
    let part =
        |(group, builder): (usize, Builder)| Part { model: builder.build(), variables: groups.get(group).to_vec() };
    Ok(builders.into_iter().enumerate().map(part).collect())
}
