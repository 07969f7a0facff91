//! Interchangeable variables, replaced by the number of them that are in state 1.
//!
//! Models grounded from first-order rules are dense, and full of such variables.

use crate::model::{MAX_STATES, Model, Table, TableId};

/// Only a model with this many factors for each variable is searched.
const DENSE: usize = 8;
/// A smaller class gains too little.
const LEAST_TWINS: usize = 8;

/// A model of the same total weight, in which the largest class of twins is one variable. Twins are
/// binary, and have the same tables alone and with the same single neighbours. `model` has no evidence.
pub(super) fn count_twins(model: &Model) -> Option<Model> {
    let is_dense = |factor: usize| matches!(model.factor(factor).table, Table::Dense(_));
    if model.factor_count() < DENSE * model.variable_count() || !(0..model.factor_count()).all(is_dense) {
        return None;
    }
    let incidence = model.incidence(|_| true);
    let signature = |variable: usize| {
        let link = |&factor: &u32| {
            let scope = model.scope(factor as usize);
            let masked = [0, 1].map(|at| scope.get(at).copied().filter(|&other| other as usize != variable));
            (scope.len() <= 2).then(|| (masked, model.table_id(factor as usize)))
        };
        let mut links: Vec<([Option<u32>; 2], TableId)> =
            incidence.get(variable).iter().map(link).collect::<Option<_>>()?;
        links.sort_unstable();
        (model.states(variable) == 2).then_some((links, variable))
    };
    let mut signatures: Vec<_> = (0..model.variable_count()).filter_map(signature).collect();
    signatures.sort_unstable();
    let class = signatures.chunk_by(|a, b| a.0 == b.0).max_by_key(|class| class.len())?;
    let twins: Vec<usize> = class.iter().map(|&(_, variable)| variable).take(MAX_STATES - 1).collect();
    if twins.len() < LEAST_TWINS {
        return None;
    }

    // The first twin becomes the count, and the others are left with one state.
    let (count, total) = (twins[0], twins.len());
    let is_twin = |variable: usize| twins.binary_search(&variable).is_ok();
    let mut builder = Model::builder();
    builder.scale(model.ln_scale()).ok()?;
    for variable in 0..model.variable_count() {
        let states = if is_twin(variable) { 1 } else { model.states(variable) };
        builder.variable(if variable == count { total + 1 } else { states }).ok()?;
    }
    let ln_factorial = |n: usize| libm::lgamma(n as f64 + 1.0);
    let ln_ways = |ones: usize| ln_factorial(total) - ln_factorial(ones) - ln_factorial(total - ones);
    builder.log_factor(&[count], &(0..=total).map(ln_ways).collect::<Vec<_>>()).ok()?;
    for factor in model.factors() {
        let scope: Vec<usize> = factor.scope.iter().map(|&variable| variable as usize).collect();
        let Table::Dense(weights) = factor.table else { return None };
        if let Some(position) = scope.iter().position(|&variable| variable == count) {
            let neighbour = scope.iter().copied().find(|&variable| variable != count);
            let ln_weight = |state: usize, ones: usize| {
                let weight = |twin| factor.weight_with(|at| if at == position { twin } else { state as u16 });
                let power = |twin, times: usize| if times == 0 { 0.0 } else { times as f64 * libm::log(weight(twin)) };
                power(0, total - ones) + power(1, ones)
            };
            let entries = (0..weights.len() / 2 * (total + 1)).map(|at| ln_weight(at / (total + 1), at % (total + 1)));
            builder
                .log_factor(&neighbour.into_iter().chain([count]).collect::<Vec<_>>(), &entries.collect::<Vec<_>>())
                .ok()?;
        } else if !scope.iter().any(|&variable| is_twin(variable)) {
            builder.factor(&scope, weights).ok()?;
        }
    }
    Some(builder.build())
}
