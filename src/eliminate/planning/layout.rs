//! The order of the steps, and the order of the variables in each table.

use super::{Network, Scopes, Tree, entries, post_order};
use crate::model::Lists;

/// The vector kernel is at its best on runs of this many consecutive entries, and needs this few.
const LONG_RUN: f64 = 64.0;
const SHORT_RUN: f64 = 8.0;

/// The joins of `tree` in the post-order that holds the fewest entries at one time.
pub(super) fn order_steps(network: &Network, tree: &Tree) -> Vec<[u32; 2]> {
    let (leaves, scopes) = (network.scopes.len(), Scopes::replay(network, &tree.joins));
    let size = |node: u32| if (node as usize) < leaves { 0.0 } else { scopes.entries(node) };
    let mut peaks = vec![0.0f64; leaves];
    let mut ordered = tree.joins.clone();
    for pair in &mut ordered {
        let peak = |[first, second]: [u32; 2]| peaks[first as usize].max(size(first) + peaks[second as usize]);
        if peak([pair[1], pair[0]]) < peak(*pair) {
            pair.reverse();
        }
        peaks.push(peak(*pair).max(size(pair[0]) + size(pair[1]) + size(peaks.len() as u32)));
    }
    post_order(leaves, peaks.len() as u32 - 1, |join| ordered[join])
}

/// The scope of each node, the last variable running fastest. The `open` variable is never summed.
///
/// A result keeps the fastest variables of its larger operand for as long as they last, so that the
/// kernel finds the same run in both. Otherwise the variables that last longest run fastest.
pub(super) fn lay_out(network: &Network, steps: &[[u32; 2]], open: Option<u32>) -> Lists {
    let domains = &network.domains[..];
    let mut unordered = Scopes::new(network);
    open.into_iter().for_each(|variable| unordered.holders[variable as usize] += 1);
    let mut summed_at = vec![u32::MAX; domains.len()];
    for (step, &pair) in steps.iter().enumerate() {
        unordered.join(pair);
        unordered.summed.iter().for_each(|&variable| summed_at[variable as usize] = step as u32);
    }

    let mut scopes = network.scopes.clone();
    let (mut scope, mut run) = (Vec::new(), Vec::new());
    for (step, pair) in steps.iter().enumerate() {
        scope.clear();
        scope.extend(unordered.of.get(scopes.len()));
        scope.sort_unstable_by_key(|&variable| (summed_at[variable as usize], variable));
        let size = entries(domains, &scope);
        if size > LONG_RUN && open.is_none_or(|open| !scope.contains(&open)) {
            let mut operands = pair.map(|node| scopes.get(node as usize));
            operands.sort_by_key(|operand| entries(domains, operand).to_bits());
            let larger = operands[1];
            let lasting =
                larger.iter().rev().copied().take_while(|&variable| summed_at[variable as usize] > step as u32);
            take_run(domains, lasting, &mut run);
            if entries(domains, &run) < SHORT_RUN || 8.0 * entries(domains, larger) < size {
                take_run(domains, scope.iter().rev().copied().filter(|variable| larger.contains(variable)), &mut run);
            }
            scope.retain(|variable| !run.contains(variable));
            scope.extend(run.iter().rev());
        }
        scopes.push(scope.iter().copied());
    }
    scopes
}

/// Sets `run` to the first of `variables`, until they make a long run.
fn take_run(domains: &[u32], variables: impl Iterator<Item = u32>, run: &mut Vec<u32>) {
    run.clear();
    for variable in variables {
        run.push(variable);
        if entries(domains, run) >= LONG_RUN {
            break;
        }
    }
}
