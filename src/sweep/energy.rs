//! Sums over a model's factors, for 64 chains at once.

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};
use hashbrown::HashMap;

use super::slices::append_entries;
use super::{LANES, Placement, Reduced, load_block};
use crate::cells::Width;
use crate::model::TableId;
use crate::{Model, State};

/// What a table's entry adds to the sum.
type Score = Box<dyn Fn(TableId, f64) -> f64 + Send + Sync>;

/// The sum of a score over the factors with some least number of free variables.
pub(crate) struct Energy {
    model: Model,
    placement: Placement,
    score: Score,
    constant: f64,
    /// Binary pairs, expanded: each weight counts where both blocks hold 1. Sorted by weight.
    products: Vec<(f64, [u32; 2])>,
    /// Tables: where the scores start, and the blocks and strides that index them.
    tables: Vec<(usize, Vec<(u32, u32)>)>,
    scores: Vec<f64>,
    /// Factors that are read from the model.
    direct: Vec<u32>,
}

impl Energy {
    /// `placement` must have chains as its lanes. Scores must be finite.
    pub fn new(reduced: &Reduced<'_>, placement: &Placement, least_arity: usize, score: Score) -> Self {
        let (model, block_of) = (reduced.model, |variable: u32| placement.cell_of[variable as usize] / LANES as u32);
        let (mut constant, mut products, mut tables, mut scores, mut direct) =
            (0.0, Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut linear = vec![0.0; model.variable_count()];
        let mut whole_tables: HashMap<TableId, usize> = HashMap::new();
        let mut entries = Vec::new();
        for factor in 0..model.factor_count() as u32 {
            let (scope, id): (Vec<u32>, _) = (reduced.free_scope(factor).collect(), model.table_id(factor as usize));
            if scope.len() < least_arity {
                continue;
            }
            if !reduced.is_tabular(factor) || placement.width == Width::Wide {
                direct.push(factor);
                continue;
            }
            let is_whole = scope.len() == model.scope(factor as usize).len();
            let mut start = whole_tables.get(&id).copied().filter(|_| is_whole);
            if start.is_none() {
                entries.clear();
                append_entries(reduced, factor, None, |weight| score(id, weight), &mut entries);
                if let (&[u, v], &[a, b, c, d]) = (&scope[..], &entries[..]) {
                    constant += a;
                    linear[u as usize] += c - a;
                    linear[v as usize] += b - a;
                    products.push(((a + d) - (b + c), [u, v].map(block_of)));
                    continue;
                }
                if let (&[variable], &[a, b]) = (&scope[..], &entries[..]) {
                    constant += a;
                    linear[variable as usize] += b - a;
                    continue;
                }
                if entries.iter().all(|&entry| entry == 0.0) {
                    continue;
                }
                start = Some(scores.len());
                whole_tables.extend(is_whole.then_some((id, scores.len())));
                scores.extend_from_slice(&entries);
            }
            let strides = scope.iter().rev().scan(1, |stride, &variable| {
                let own = *stride;
                *stride *= reduced.states(variable) as u32;
                Some((block_of(variable), own))
            });
            tables.extend(start.map(|start| (start, strides.collect())));
        }
        products.extend(linear.into_iter().zip(0..).map(|(weight, variable)| (weight, [block_of(variable); 2])));
        products.retain(|&(weight, _)| weight != 0.0);
        products.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { model: model.clone(), placement: placement.clone(), score, constant, products, tables, scores, direct }
    }

    /// Roughly the nanoseconds that [`of`](Self::of) takes.
    pub fn cost(&self) -> u64 {
        let weights = self.products.chunk_by(|a, b| a.0 == b.0).count();
        let reads: usize = self.direct.iter().map(|&factor| 10 + self.model.scope(factor as usize).len()).sum();
        (20 + self.products.len() + 8 * weights + 50 * self.tables.len() + LANES * reads) as u64
    }

    /// The sum for each chain of a group.
    pub fn of(&self, cells: &[u8], level: Level) -> [f64; LANES] {
        let mut sums = [self.constant; LANES];
        dispatch!(level, simd => self.add_tables(simd, cells, &mut sums));
        for &index in &self.direct {
            let (factor, id) = (self.model.factor(index as usize), self.model.table_id(index as usize));
            for (chain, sum) in sums.iter_mut().enumerate() {
                let state_at = |at: usize| -> State { self.placement.get(cells, chain, factor.scope[at] as usize) };
                *sum += (self.score)(id, factor.weight_with(state_at));
            }
        }
        sums
    }

    #[inline(always)]
    fn add_tables<S: Simd>(&self, simd: S, cells: &[u8], sums: &mut [f64; LANES]) {
        let width = self.placement.width;
        // Terms of equal weight, such as a lattice's, are counted in bytes before they are weighed.
        for equal in self.products.chunk_by(|a, b| a.0 == b.0) {
            for terms in equal.chunks(u8::MAX.into()) {
                let mut counts = u8x64::splat(simd, 0);
                for &(_, [u, v]) in terms {
                    if width == Width::Bit {
                        let [u, v] = [u, v].map(|block| u64::from_le_bytes(cells.as_chunks().0[block as usize]));
                        counts = mask8x64::from_bitmask(simd, u & v).select(counts + 1, counts);
                    } else {
                        counts +=
                            load_block(simd, cells, width, u as usize) & load_block(simd, cells, width, v as usize);
                    }
                }
                for (sum, count) in sums.iter_mut().zip(counts.to_array()) {
                    *sum += terms[0].0 * f64::from(count);
                }
            }
        }
        for (start, strides) in &self.tables {
            let mut indices = [0u32; LANES];
            for &(block, stride) in strides {
                for (index, state) in indices.iter_mut().zip(load_block(simd, cells, width, block as usize).to_array())
                {
                    *index += stride * u32::from(state);
                }
            }
            let scores = &self.scores[*start..];
            for (sum, index) in sums.iter_mut().zip(indices) {
                *sum += scores[index as usize];
            }
        }
    }
}
