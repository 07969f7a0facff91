//! Which tables meet in which mini-bucket.

use std::ops::Range;

use crate::model::Lists;
use crate::{Control, Model, Result};

/// A table is tried against this many of its bucket's latest cliques, so that hubs cost linear time.
const CANDIDATES: usize = 24;
/// Predicted nanoseconds to set a clique up, and to read an input into it.
const CLIQUE_COST: f64 = 120.0;
const INPUT_COST: f64 = 40.0;

/// The mini-buckets, or cliques, of an elimination order. Variables are named by their rank in it.
///
/// Tables are numbered with the model's factors first, and then the message of each clique. A
/// clique spans its bucket's variable and the scope of its message.
pub(crate) struct Plan {
    /// The model's variable of each rank.
    pub order: Vec<u32>,
    /// The number of states, by rank.
    pub domains: Vec<usize>,
    /// The ranks in each table, the last running fastest.
    pub scopes: Lists,
    /// The tables of each clique.
    pub inputs: Lists,
    pub factors: usize,
    first_clique: Vec<u32>,
    /// Where each clique's message starts, and then the entries of all of them.
    message_starts: Vec<usize>,
    /// Predicted nanoseconds for one forward pass.
    pub cost: f64,
    /// Whether any bucket has several cliques. If none has, elimination is exact.
    pub is_split: bool,
}

#[derive(Default)]
struct Clique {
    /// Ascending.
    scope: Vec<u32>,
    entries: f64,
    inputs: Vec<u32>,
}

impl Plan {
    /// No clique has more than `limit` entries, unless one of the model's tables does.
    pub fn new(model: &Model, order: &[u32], limit: f64, control: &Control) -> Result<Self> {
        let mut ranks = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&variable, rank)| ranks[variable as usize] = rank);
        let mut plan = Self {
            order: order.to_vec(),
            domains: order.iter().map(|&variable| model.states(variable as usize)).collect(),
            scopes: Lists::default(),
            inputs: Lists::default(),
            factors: model.factor_count(),
            first_clique: vec![0],
            message_starts: vec![0],
            cost: 0.0,
            is_split: false,
        };
        let mut waiting = Waiting { latest: vec![NONE; order.len()], earlier: Vec::new() };
        for factor in 0..plan.factors {
            plan.scopes.push(model.scope(factor).iter().map(|&variable| ranks[variable as usize]));
            waiting.add(plan.scopes.get(factor));
        }
        let (mut tables, mut cliques) = (Vec::new(), vec![Clique::default()]);
        for rank in 0..order.len() {
            if rank % 4096 == 4095 {
                control.check(0, "while mini-buckets were being chosen")?;
            }
            tables.clear();
            tables.extend(waiting.tables(rank).map(|table| (plan.entries(plan.scopes.get(table as usize)), table)));
            tables.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            let count = plan.partition(rank, &tables, limit, &mut cliques);
            for clique in &cliques[..count] {
                plan.scopes.push(clique.scope[1..].iter().copied());
                plan.inputs.push(clique.inputs.iter().copied());
                let len = (clique.entries / plan.domains[rank] as f64) as usize;
                plan.message_starts.push(plan.message_entries().saturating_add(len));
                let inputs = clique.inputs.len() as f64;
                plan.cost += CLIQUE_COST + INPUT_COST * inputs + clique.entries * (2.0 + 0.4 * inputs);
                waiting.add(&clique.scope[1..]);
            }
            plan.first_clique.push(plan.inputs.len() as u32);
            plan.is_split |= count > 1;
        }
        Ok(plan)
    }

    /// Puts each table, the largest first, in the clique that it enlarges least. Returns their number.
    fn partition(&self, rank: usize, tables: &[(f64, u32)], limit: f64, cliques: &mut Vec<Clique>) -> usize {
        let open = |clique: &mut Clique| {
            clique.scope.clear();
            clique.inputs.clear();
            clique.scope.push(rank as u32);
            clique.entries = self.domains[rank] as f64;
        };
        open(&mut cliques[0]);
        let mut count = 1usize;
        for &(_, table) in tables {
            let scope = self.scopes.get(table as usize);
            let growth = |clique: &Clique| -> f64 {
                let new = scope.iter().filter(|rank| !clique.scope.contains(rank));
                new.map(|&rank| self.domains[rank as usize] as f64).product()
            };
            let fits = |&(at, growth): &(usize, f64)| {
                growth == 1.0 || cliques[at].inputs.is_empty() || cliques[at].entries * growth <= limit
            };
            let candidates = (count.saturating_sub(CANDIDATES)..count).map(|at| (at, growth(&cliques[at])));
            let at = candidates.filter(fits).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(count, |(at, _)| at);
            if at == count {
                count += 1;
                cliques.resize_with(cliques.len().max(count), Clique::default);
                open(&mut cliques[at]);
            }
            let clique = &mut cliques[at];
            clique.inputs.push(table);
            for &other in scope {
                if let Err(place) = clique.scope.binary_search(&other) {
                    clique.scope.insert(place, other);
                    clique.entries *= self.domains[other as usize] as f64;
                }
            }
        }
        count
    }

    fn entries(&self, scope: &[u32]) -> f64 {
        scope.iter().map(|&rank| self.domains[rank as usize] as f64).product()
    }

    /// The cliques of a bucket.
    #[inline]
    pub fn cliques(&self, rank: usize) -> Range<usize> {
        self.first_clique[rank] as usize..self.first_clique[rank + 1] as usize
    }

    /// The place of a clique's message among all of them.
    #[inline]
    pub fn message(&self, clique: usize) -> Range<usize> {
        self.message_starts[clique]..self.message_starts[clique + 1]
    }

    pub fn message_entries(&self) -> usize {
        self.message_starts[self.message_starts.len() - 1]
    }

    /// The bytes needed to eliminate, and to tighten if there is anything to tighten.
    pub fn bytes(&self) -> u64 {
        let shifts: usize = (0..self.domains.len()).map(|rank| self.cliques(rank).len() * self.domains[rank]).sum();
        let bookkeeping = 4 * self.scopes.items().len() + 16 * self.scopes.len() + 80 * self.inputs.len() + 24 * shifts;
        let messages = (self.message_entries() as u64).saturating_mul(if self.is_split { 16 } else { 8 });
        messages.saturating_add(bookkeeping as u64)
    }
}

const NONE: u32 = u32::MAX;

/// The tables in each bucket, as linked lists.
struct Waiting {
    latest: Vec<u32>,
    earlier: Vec<u32>,
}

impl Waiting {
    /// Files the next table under the first of its variables to be eliminated.
    fn add(&mut self, scope: &[u32]) {
        let table = self.earlier.len() as u32;
        let first = scope.iter().min();
        self.earlier.push(first.map_or(NONE, |&rank| std::mem::replace(&mut self.latest[rank as usize], table)));
    }

    fn tables(&self, rank: usize) -> impl Iterator<Item = u32> {
        let listed = |table: u32| (table != NONE).then_some(table);
        std::iter::successors(listed(self.latest[rank]), move |&table| listed(self.earlier[table as usize]))
    }
}
