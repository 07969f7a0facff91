//! Long clauses and parities as chains of small tables.

use crate::model::{Model, Table};
use crate::{Result, State};

/// `model` with only dense tables. Each link of a chain has a new variable, numbered after the old
/// ones, for the value of the constraint so far. The old variables determine it, so weights, counts
/// and draws are unchanged. The scale is left out.
pub(super) fn with_chains(model: &Model) -> Result<Model> {
    if model.factors().all(|factor| matches!(factor.table, Table::Dense(_))) {
        return Ok(model.clone());
    }
    let mut builder = Model::builder();
    for &states in model.domains() {
        builder.variable(states.into())?;
    }
    let mut stored = vec![None; model.table_count()];
    for (index, factor) in model.factors().enumerate() {
        let scope: Vec<usize> = factor.scope.iter().map(|&variable| variable as usize).collect();
        if let Table::Dense(weights) = factor.table {
            let known = &mut stored[model.table_id(index).index()];
            let table = *known.insert(known.map_or_else(|| builder.table(weights), Ok)?);
            builder.shared_factor(&scope, table)?;
            continue;
        }
        let step = |so_far: usize, position: usize, state: usize| match factor.table {
            Table::Clause(forbidden) => so_far | usize::from(state as State != forbidden[position]),
            _ => so_far ^ state,
        };
        let wanted = usize::from(factor.table != Table::Parity { odd: false });
        // The first link reads the first variable in place of an earlier link.
        let mut earlier = scope[0];
        for position in 1..scope.len() {
            let value =
                |bits: usize| step(if position == 1 { step(0, 0, bits >> 1) } else { bits >> 1 }, position, bits & 1);
            if position + 1 == scope.len() {
                builder
                    .factor(&[earlier, scope[position]], &[0, 1, 2, 3].map(|bits| f64::from(value(bits) == wanted)))?;
            } else {
                let link = builder.variable(2)?;
                let weights: [f64; 8] = std::array::from_fn(|bits| f64::from(value(bits >> 1) == bits & 1));
                builder.factor(&[std::mem::replace(&mut earlier, link), scope[position], link], &weights)?;
            }
        }
    }
    Ok(builder.build())
}
