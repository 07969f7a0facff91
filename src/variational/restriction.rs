//! A lower bound by exact elimination over part of each domain.
//!
//! Dropping states can only lower Z. Unlikely states are dropped, around one feasible assignment,
//! until no bucket is too large; a variable left with one state is a member of a cutset.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::buckets::{Buckets, Plan, Target};
use super::potentials::Potentials;
use crate::model::ModelError;
use crate::{Control, Model, Result, State};

/// The loss, in nats, presumed for any cut: it favours variables that stay long in the buckets.
const LEAST_LOSS: f64 = 1e-4;

/// A certified lower bound on ln Z with no bucket above `limit` entries, and its predicted cost.
/// `marginals` say which states matter, and those of `anchor` are always kept.
pub(super) fn restricted_bound(
    potentials: &Potentials,
    order: &[u32],
    limit: f64,
    (marginals, anchor): (&[f64], &[State]),
    control: &Control,
) -> Result<(f64, f64)> {
    let mut ranking = Ranking::new(potentials, marginals, anchor);
    ranking.shrink(order, libm::log2(limit), control)?;
    let restricted = Potentials::new(&ranking.restricted_model()?, control)?;
    let plan = Plan::new(&restricted.model, order, f64::INFINITY, control)?;
    let cost = plan.cost + 300.0 * plan.scopes.len() as f64;
    Ok((Buckets::new(&restricted, plan, Target::Sum, control)?.total.at_least(), cost))
}

struct Ranking<'p> {
    potentials: &'p Potentials,
    /// By variable, its states from the most wanted down, and their running mass.
    states: Vec<State>,
    masses: Vec<f64>,
    kept: Vec<usize>,
}

impl<'p> Ranking<'p> {
    fn new(potentials: &'p Potentials, marginals: &[f64], anchor: &[State]) -> Self {
        let (mut states, mut masses) = (Vec::with_capacity(marginals.len()), Vec::with_capacity(marginals.len()));
        for (variable, &first) in anchor.iter().enumerate() {
            let (start, marginal) = (states.len(), &marginals[potentials.span(variable)]);
            states.push(first);
            states.extend((0..marginal.len() as State).filter(|&state| state != first));
            states[start + 1..].sort_by(|&a, &b| marginal[usize::from(b)].total_cmp(&marginal[usize::from(a)]));
            masses.extend(states[start..].iter().scan(0.1, |sum, &state| {
                *sum += marginal[usize::from(state)];
                Some(*sum)
            }));
        }
        let kept = potentials.model.domains().iter().map(|&states| states.into()).collect();
        Self { potentials, states, masses, kept }
    }

    /// Follows the elimination, and cuts domains wherever a bucket would pass `most_bits`.
    fn shrink(&mut self, order: &[u32], most_bits: f64, control: &Control) -> Result<()> {
        let model = &self.potentials.model;
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, &variable)| ranks[variable as usize] = rank);
        let bits = |kept: usize| if kept == 2 { 1.0 } else { libm::log2(kept as f64) };
        // The scopes that wait in each bucket. One moves on if its first variable loses all choice.
        let mut passed: Vec<Vec<u32>> = vec![Vec::new(); order.len()];
        for (rank, &variable) in order.iter().enumerate() {
            if rank % 4096 == 4095 {
                control.check(0, "while a lower bound was being chosen")?;
            }
            let mut scope = std::mem::take(&mut passed[rank]);
            let factors = self.potentials.incidence.get(variable as usize).iter();
            if self.kept[variable as usize] > 1 {
                scope.extend(factors.flat_map(|&factor| model.scope(factor as usize)));
            }
            scope.retain(|&other| ranks[other as usize] >= rank && self.kept[other as usize] > 1);
            scope.sort_unstable_by_key(|&other| ranks[other as usize]);
            scope.dedup();
            let mut excess = scope.iter().map(|&other| bits(self.kept[other as usize])).sum::<f64>() - most_bits;
            if excess > 1e-9 {
                let price = |this: &Self, other: usize| {
                    let (masses, kept) = (&this.masses[this.potentials.span(other)], this.kept[other]);
                    let loss = masses[kept - 1] / masses[fewer(kept) - 1] - 1.0 + LEAST_LOSS;
                    let relief = (bits(kept) - bits(fewer(kept))) * ((ranks[other] - rank + 1) as f64).sqrt();
                    Reverse(((loss / relief).to_bits(), other))
                };
                let mut cuts: BinaryHeap<_> = scope.iter().map(|&other| price(self, other as usize)).collect();
                while let Some(Reverse((_, other))) = cuts.pop().filter(|_| excess > 1e-9) {
                    excess -= bits(self.kept[other]) - bits(fewer(self.kept[other]));
                    self.kept[other] = fewer(self.kept[other]);
                    cuts.extend((self.kept[other] > 1).then(|| price(self, other)));
                }
            }
            scope.retain(|&other| other != variable && self.kept[other as usize] > 1);
            if let Some(&next) = scope.first() {
                passed[ranks[next as usize]].append(&mut scope);
            }
        }
        Ok(())
    }

    /// The model over the kept states. A variable with one is in no scope.
    fn restricted_model(&self) -> Result<Model, ModelError> {
        let (model, mut builder) = (&self.potentials.model, Model::builder());
        builder.scale(model.ln_scale())?;
        self.kept.iter().try_for_each(|&kept| builder.variable(kept).map(drop))?;
        let (mut places, mut wider, mut scope, mut weights) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut whole = vec![None; model.table_count()];
        for factor in 0..model.factor_count() {
            let variables = model.scope(factor).iter().map(|&variable| variable as usize);
            let is_whole = |variable: usize| self.kept[variable] == model.states(variable);
            let table = self.potentials.weights(factor);
            scope.clear();
            scope.extend(variables.clone().filter(|&variable| self.kept[variable] > 1));
            if variables.clone().all(is_whole) {
                let known = &mut whole[model.table_id(factor).index()];
                let shared = *known.insert(known.map_or_else(|| builder.table(table), Ok)?);
                builder.shared_factor(&scope, shared)?;
                continue;
            }
            places.clear();
            places.push(0);
            for variable in variables {
                let ranked = &self.states[self.potentials.span(variable)];
                let state = |at: usize| if is_whole(variable) { at } else { ranked[at].into() };
                let extended =
                    |&place: &usize| (0..self.kept[variable]).map(move |at| place * ranked.len() + state(at));
                wider.clear();
                wider.extend(places.iter().flat_map(extended));
                std::mem::swap(&mut places, &mut wider);
            }
            weights.clear();
            weights.extend(places.iter().map(|&place| table[place]));
            builder.factor(&scope, &weights)?;
        }
        Ok(builder.build())
    }
}

/// The size of a domain after one cut.
fn fewer(kept: usize) -> usize {
    kept - kept.div_ceil(8)
}
