//! From a network's scopes to a schedule: orders, trees, layouts and memory.
//!
//! Costs are predicted nanoseconds on one core. Search effort is counted in the same unit, from the
//! operations done and never from a clock, so a seed always gives the same plan.

mod anneal;
mod forest;
mod graph;
mod layout;
mod min_fill;
mod order;
mod schedule;
mod search;

pub(crate) use order::greedy_order;
pub(crate) use schedule::{Demand, Pass, Schedule};
pub(crate) use search::{Goal, Search};

use super::{Network, entries};
use crate::model::Lists;

/// No plan has a step over more variables than this, or over more than 2 to this power entries.
pub(crate) const MAX_WIDTH: usize = 60;

/// The cost of a step's set-up.
const STEP_COST: f64 = 120.0;
/// The cost of reading or writing an entry.
const ENTRY_COST: f64 = 0.3;

/// The cost of a step's arithmetic and of its traffic in the entries of its three tables.
#[inline]
fn join_cost(operations: f64, traffic: f64) -> f64 {
    0.05 * operations + ENTRY_COST * traffic
}

/// A way to contract a network. Leaves are the first nodes, and join `i` makes node `leaves + i`
/// from two earlier nodes. A variable is summed as soon as one node holds all its leaves.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    pub joins: Vec<[u32; 2]>,
    pub cost: f64,
    /// The entries of the largest result.
    pub largest: f64,
}

/// The scope of each node of a growing tree.
struct Scopes<'a> {
    domains: &'a [u32],
    of: Lists,
    /// For each variable, the nodes without a parent that hold it.
    holders: Vec<u32>,
    tree: Tree,
    /// The variables of the latest join's result, and those that it summed.
    kept: Vec<u32>,
    summed: Vec<u32>,
}

impl<'a> Scopes<'a> {
    fn new(network: &'a Network) -> Self {
        let mut holders = vec![0; network.domains.len()];
        network.scopes.items().iter().for_each(|&variable| holders[variable as usize] += 1);
        let (domains, of) = (&network.domains[..], network.scopes.clone());
        Self { domains, of, holders, tree: Tree::default(), kept: Vec::new(), summed: Vec::new() }
    }

    /// The scopes of a whole tree.
    fn replay(network: &'a Network, joins: &[[u32; 2]]) -> Self {
        let mut scopes = Self::new(network);
        for &pair in joins {
            scopes.join(pair);
        }
        scopes
    }

    fn entries(&self, node: u32) -> f64 {
        entries(self.domains, self.of.get(node as usize))
    }

    /// Returns the new node.
    fn join(&mut self, pair: [u32; 2]) -> u32 {
        let [a, b] = pair.map(|node| self.of.get(node as usize));
        self.kept.clear();
        self.summed.clear();
        for &variable in a {
            let shared = b.contains(&variable);
            self.holders[variable as usize] -= u32::from(shared);
            let is_summed = shared && self.holders[variable as usize] == 1;
            if is_summed { &mut self.summed } else { &mut self.kept }.push(variable);
        }
        self.summed.iter().for_each(|&variable| self.holders[variable as usize] = 0);
        self.kept.extend(b.iter().filter(|variable| !a.contains(variable)));

        let [a, b, kept, summed] = [a, b, &self.kept, &self.summed].map(|scope| entries(self.domains, scope));
        self.tree.cost += STEP_COST + join_cost(kept * summed, a + b + kept);
        self.tree.largest = self.tree.largest.max(kept);
        self.tree.joins.push(pair);
        self.of.push(self.kept.iter().copied());
        self.of.len() as u32 - 1
    }
}

/// Renumbers the joins below `root` in post-order, visiting each node's children as listed.
fn post_order(leaves: usize, root: u32, children: impl Fn(usize) -> [u32; 2]) -> Vec<[u32; 2]> {
    let mut joins = Vec::with_capacity(leaves - 1);
    let (mut pending, mut done) = (vec![(root, false)], Vec::new());
    while let Some((node, is_ready)) = pending.pop() {
        if (node as usize) < leaves {
            done.push(node);
        } else if is_ready {
            let (first, second) = (done.len() - 2, done.len() - 1);
            joins.push([done[first], done[second]]);
            done.truncate(first);
            done.push((leaves + joins.len() - 1) as u32);
        } else {
            let [first, second] = children(node as usize - leaves);
            pending.extend([(node, true), (second, false), (first, false)]);
        }
    }
    joins
}
