//! An elimination order for any model, however wide.

use crate::eliminate::Network;
use crate::eliminate::planning::{Goal, Search, Tree};
use crate::model::Lists;
use crate::{Control, Model, Seed};

/// Above this many variables the planner would take longer than the bounds do.
const MOST_PLANNED: usize = 200_000;

/// The order of the best contraction tree found in about `effort` nanoseconds. If the model is too
/// wide for the planner, the reverse of a breadth-first order, which is exact on trees.
pub(crate) fn elimination_order(model: &Model, incidence: &Lists, effort: f64, control: &Control) -> Vec<u32> {
    let variables = model.variable_count();
    let planned = (1..=MOST_PLANNED).contains(&variables).then(|| {
        let mut network =
            Network { domains: model.domains().iter().map(|&states| states.into()).collect(), ..Network::default() };
        (0..model.factor_count()).for_each(|factor| network.scopes.push(model.scope(factor).iter().copied()));
        for variable in 0..variables {
            (incidence.get(variable).len()..2).for_each(|_| network.scopes.push([variable as u32]));
        }
        let goal = Goal { runs: 1.0, allowed: 1e16, effort };
        Search::new(goal, Seed::from(0), control).tree(&network).map(|tree| summing_order(&network, &tree))
    });
    planned.flatten().filter(|order| order.len() == variables).unwrap_or_else(|| inwards(model, incidence))
}

/// The variables in the order in which `tree` sums them.
fn summing_order(network: &Network, tree: &Tree) -> Vec<u32> {
    let mut holders = vec![0u32; network.domains.len()];
    network.scopes.items().iter().for_each(|&variable| holders[variable as usize] += 1);
    let (mut scopes, mut order, mut kept) = (network.scopes.clone(), Vec::new(), Vec::new());
    for join in &tree.joins {
        let [a, b] = join.map(|node| scopes.get(node as usize));
        kept.extend(b.iter().filter(|variable| !a.contains(variable)));
        for &variable in a {
            holders[variable as usize] -= u32::from(b.contains(&variable));
            if holders[variable as usize] == 1 { &mut order } else { &mut kept }.push(variable);
        }
        scopes.push(kept.drain(..));
    }
    order
}

/// Each component from its farthest variables in to its first.
pub(crate) fn inwards(model: &Model, incidence: &Lists) -> Vec<u32> {
    let (mut order, mut next) = (Vec::with_capacity(model.variable_count()), 0);
    let (mut is_reached, mut is_crossed) = (vec![false; model.variable_count()], vec![false; model.factor_count()]);
    for root in 0..model.variable_count() {
        order.extend((!std::mem::replace(&mut is_reached[root], true)).then_some(root as u32));
        while let Some(&variable) = order.get(next) {
            next += 1;
            for &factor in incidence.get(variable as usize) {
                if !std::mem::replace(&mut is_crossed[factor as usize], true) {
                    let scope = model.scope(factor as usize).iter();
                    order.extend(scope.filter(|&&other| !std::mem::replace(&mut is_reached[other as usize], true)));
                }
            }
        }
    }
    order.reverse();
    order
}
