//! Tables as the kernels read them: fixed variables cut out, and weights as base-2 logarithms.

use std::hash::BuildHasher;

use hashbrown::HashMap;

use super::Reduced;
use crate::model::TableId;
use crate::{Control, Error, Result, State};

/// The leading zeros, which pad a block's shorter sums.
const NULL_ROW: usize = 256;

/// Rows of log weights, each shifted so that its largest entry is 0 and each stored once.
pub(crate) struct Slices {
    pub values: Vec<f64>,
    /// Numbers each way of cutting and ordering a table.
    cuts: HashMap<Vec<u32>, u32>,
    known: HashMap<(TableId, u32), u32>,
    by_content: HashMap<u64, u32>,
    cut: Vec<u32>,
}

impl Default for Slices {
    fn default() -> Self {
        let (cuts, known, by_content) = Default::default();
        Self { values: vec![0.0; NULL_ROW], cuts, known, by_content, cut: Vec::new() }
    }
}

impl Slices {
    /// Where a factor's table starts. It runs over the free variables in scope order, the last
    /// fastest, and is one row; or, given a variable to put `last`, has rows over that variable.
    pub fn table(&mut self, reduced: &Reduced<'_>, factor: u32, last: Option<u32>) -> u32 {
        self.cut.clear();
        self.cut.extend(reduced.model.scope(factor as usize).iter().flat_map(|&variable| {
            let role = reduced.fixed(variable).map_or(u32::MAX - u32::from(last == Some(variable)), u32::from);
            [reduced.states(variable) as u32, role]
        }));
        let next = self.cuts.len() as u32;
        let cut = *self.cuts.entry_ref(&self.cut[..]).or_insert(next);
        let key = (reduced.model.table_id(factor as usize), cut);
        if let Some(&start) = self.known.get(&key) {
            return start;
        }
        let start = self.values.len();
        append_logs(reduced, factor, last, &mut self.values);
        let row = last.map_or(self.values.len() - start, |variable| reduced.states(variable));
        self.values[start..].chunks_mut(row).for_each(normalise);
        // A symmetric table is the same from both ends. A whole table's offset must imply its shape.
        let start = if last.is_some() { self.share_tail(start) } else { start as u32 };
        self.known.insert(key, start);
        start
    }

    /// Where a row equal to `row`, once normalised, starts.
    pub fn row(&mut self, row: &[f64]) -> u32 {
        let start = self.values.len();
        self.values.extend_from_slice(row);
        normalise(&mut self.values[start..]);
        self.share_tail(start)
    }

    /// Drops the values from `start` on if they were stored before. Returns where they are.
    fn share_tail(&mut self, start: usize) -> u32 {
        let (earlier, tail) = self.values.split_at(start);
        let hash = self.by_content.hasher().hash_one(bytemuck::cast_slice::<f64, u64>(tail));
        let first = *self.by_content.entry(hash).or_insert(start as u32);
        if !earlier[first as usize..].starts_with(tail) {
            return start as u32;
        }
        self.values.truncate(start);
        first
    }

    /// Refuses to go on once the rows, with their `f32` copy, outgrow the limit or their offsets.
    pub fn check_size(&self, control: &Control) -> Result<()> {
        control.check_memory(12 * self.values.len() as u64, "compiling the model's tables")?;
        if self.values.len() > 1 << 31 {
            let cause = "the model's distinct tables have too many entries to compile".to_owned();
            return Err(Error::Unsupported { method: "sampling by Markov chain", cause });
        }
        Ok(())
    }
}

/// Appends an interaction's log weights, in the order of [`Slices::table`].
pub(super) fn append_logs(reduced: &Reduced<'_>, factor: u32, last: Option<u32>, logs: &mut Vec<f64>) {
    let table = reduced.model.table_id(factor as usize);
    append_entries(reduced, factor, last, |weight| reduced.heat.log(table, weight), logs);
}

pub(super) fn append_entries(
    reduced: &Reduced<'_>,
    index: u32,
    last: Option<u32>,
    map: impl Fn(f64) -> f64,
    out: &mut Vec<f64>,
) {
    let factor = reduced.model.factor(index as usize);
    let mut tuple: Vec<State> = factor.scope.iter().map(|&variable| reduced.fixed(variable).unwrap_or(0)).collect();
    let mut fastest_first: Vec<usize> =
        (0..tuple.len()).rev().filter(|&at| reduced.is_free(factor.scope[at])).collect();
    fastest_first.sort_by_key(|&at| Some(factor.scope[at]) != last);
    'tuples: loop {
        out.push(map(factor.weight_with(|at| tuple[at])));
        for &at in &fastest_first {
            tuple[at] += 1;
            if usize::from(tuple[at]) < factor.states_at(at) {
                continue 'tuples;
            }
            tuple[at] = 0;
        }
        return;
    }
}

fn normalise(row: &mut [f64]) {
    let top = row.iter().copied().fold(f64::MIN, f64::max);
    row.iter_mut().for_each(|log| *log -= top);
}
