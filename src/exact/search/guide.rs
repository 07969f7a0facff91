//! Which variables to decide first: those near the middle of a tree decomposition.
//!
//! See Korhonen and Järvisalo, *Integrating tree decompositions into decision heuristics of
//! propositional model counters* (2021).

use crate::eliminate::Network;
use crate::eliminate::planning::greedy_order;
use crate::model::Lists;
use crate::sat::Formula;
use crate::{Control, Seed};

/// A smaller formula is counted sooner than it is decomposed.
const LEAST_VARIABLES: usize = 16;
/// A longer clause is left out of the graph.
const LONGEST_CLAUSE: usize = 100;
/// The bonus of the first variables, however wide the decomposition is.
const LEAST_BONUS: f64 = 300.0;
/// The entries that all bags may have, beyond a few for each variable.
const MOST_ENTRIES: usize = 1 << 22;
const UNRANKED: u32 = u32::MAX;

/// A bonus for each variable, in the units of its frequency, and the width. The narrower the decomposition is
/// beside the formula, the more it outweighs all else.
pub(super) fn bonuses(formula: &Formula, seed: Seed, control: &Control) -> (Vec<f64>, usize) {
    let variables = formula.variables;
    let mut scopes = Lists::default();
    for clause in formula.clauses.iter().filter(|clause| variables >= LEAST_VARIABLES && clause.len() <= LONGEST_CLAUSE)
    {
        scopes.push(clause.iter().map(|literal| literal.variable() as u32));
    }
    let network = Network { domains: vec![2; variables], scopes };
    let order = if variables < LEAST_VARIABLES { None } else { greedy_order(&network, seed, control) };
    let Some((tree, order)) = order.and_then(|order| Some((Decomposition::new(&network.scopes, &order)?, order)))
    else {
        return (vec![0.0; variables], variables);
    };
    let ranks = tree.ranks();
    let last = f64::from(ranks.iter().copied().max().unwrap_or(0).max(1));
    let narrowness = (variables as f64 / tree.width as f64).min(30.0);
    let weight = (100.0 * libm::exp(narrowness) / variables as f64).max(LEAST_BONUS);
    let mut bonuses = vec![0.0; variables];
    order
        .iter()
        .zip(ranks)
        .for_each(|(&variable, rank)| bonuses[variable as usize] = weight * (1.0 - f64::from(rank) / last));
    (bonuses, tree.width)
}

/// A node for each step of an elimination. Variables are named by their steps too.
struct Decomposition {
    /// The variable that a step eliminates, and its neighbours at that time.
    bags: Lists,
    neighbours: Lists,
    width: usize,
}

impl Decomposition {
    /// `None` if it is too wide to be worth its memory.
    fn new(scopes: &Lists, order: &[u32]) -> Option<Self> {
        let mut step_of = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&variable, step)| step_of[variable as usize] = step);
        let mut buckets: Vec<Vec<u32>> = (0..order.len() as u32).map(|step| vec![step]).collect();
        for scope in 0..scopes.len() {
            let steps = scopes.get(scope).iter().map(|&variable| step_of[variable as usize]);
            buckets[steps.clone().min().unwrap_or(0) as usize].extend(steps);
        }
        let (mut bags, mut edges, mut width) = (Lists::default(), Vec::new(), 1);
        for step in 0..order.len() {
            let mut bag = std::mem::take(&mut buckets[step]);
            bag.sort_unstable();
            bag.dedup();
            if let Some(&parent) = bag.get(1) {
                buckets[parent as usize].extend(&bag[1..]);
                edges.extend([(step as u32, parent), (parent, step as u32)]);
            }
            width = width.max(bag.len());
            bags.push(bag);
            if bags.items().len() > MOST_ENTRIES + 8 * order.len().min(MOST_ENTRIES) {
                return None;
            }
        }
        Some(Self { bags, neighbours: Lists::grouped(order.len(), || edges.iter().copied()), width })
    }

    /// How far from the middle each variable first appears.
    fn ranks(&self) -> Vec<u32> {
        let nodes = self.bags.len();
        let (mut ranks, mut is_done, mut sizes) = (vec![UNRANKED; nodes], vec![false; nodes], vec![0; nodes]);
        let mut trees: Vec<(u32, u32)> = (0..nodes as u32).map(|node| (node, 0)).collect();
        let mut depths = vec![0; nodes];
        while let Some((start, depth)) = trees.pop() {
            if is_done[start as usize] {
                continue;
            }
            let tree = self.walk(start, &is_done);
            tree.iter().for_each(|&(node, _)| sizes[node as usize] = 1);
            tree[1..].iter().rev().for_each(|&(node, parent)| sizes[parent as usize] += sizes[node as usize]);
            let (middle, _) =
                *tree.iter().rfind(|&&(node, _)| 2 * sizes[node as usize] > tree.len()).expect("the root");
            // Each decision reads all that is left of its component, so a long thin tree is halved again.
            let is_long = tree.len() > 16 * self.width * self.width;
            depths[middle as usize] = depth;
            for (node, parent) in if is_long { vec![(middle, middle)] } else { self.walk(middle, &is_done) } {
                let (depth, mut has_new) = (depths[parent as usize], false);
                for &variable in self.bags.get(node as usize) {
                    if ranks[variable as usize] == UNRANKED {
                        (ranks[variable as usize], has_new) = (depth, true);
                    }
                }
                (depths[node as usize], is_done[node as usize]) = (depth + u32::from(has_new), true);
            }
            trees.extend(self.neighbours.get(middle as usize).iter().map(|&next| (next, depth + 1)));
        }
        ranks
    }

    /// The nodes that can be reached from `root`, the nearest first, each with its parent.
    fn walk(&self, root: u32, is_barred: &[bool]) -> Vec<(u32, u32)> {
        let (mut found, mut at) = (vec![(root, root)], 0);
        while let Some(&(node, parent)) = found.get(at) {
            let next =
                self.neighbours.get(node as usize).iter().filter(|&&next| next != parent && !is_barred[next as usize]);
            found.extend(next.map(|&next| (next, node)));
            at += 1;
        }
        found
    }
}
