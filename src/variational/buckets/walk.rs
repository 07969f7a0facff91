//! A clique, visited a block at a time without ever being stored.
//!
//! A block has a row for each state of the eliminated variable. Its lanes are adjacent entries of
//! the clique's message, so that all arithmetic runs along rows.

use super::Plan;
use crate::variational::numerics::{exp_below_one, greater, ln};

/// The entries of a block, unless two variables alone make more.
const BLOCK: usize = 1024;

/// How an input's entries lie along the lanes.
#[derive(Clone, Copy, PartialEq)]
enum Pattern {
    Constant,
    Adjacent,
    Scattered,
}

struct Reader {
    table: usize,
    /// From one state of the eliminated variable to the next.
    step: usize,
    pattern: Pattern,
}

#[derive(Default)]
pub(super) struct Walk {
    pub states: usize,
    pub lanes: usize,
    pub blocks: usize,
    /// The sizes of the variables that number the blocks, the fastest first.
    outer: Vec<usize>,
    readers: Vec<Reader>,
    /// By reader: its stride in each of those variables, and its offset in each lane.
    strides: Vec<usize>,
    offsets: Vec<u32>,
}

impl Walk {
    pub fn prepare(&mut self, plan: &Plan, rank: usize, clique: usize) {
        let size = |rank: u32| plan.domains[rank as usize];
        let scope = plan.scopes.get(plan.factors + clique);
        let mut split = scope.len();
        (self.states, self.lanes) = (plan.domains[rank], 1);
        while split > 0 && (self.lanes == 1 || self.states * self.lanes * size(scope[split - 1]) <= BLOCK) {
            split -= 1;
            self.lanes *= size(scope[split]);
        }
        self.outer.clear();
        self.outer.extend(scope[..split].iter().rev().map(|&rank| size(rank)));
        self.blocks = self.outer.iter().product();
        self.readers.clear();
        self.strides.clear();
        self.offsets.clear();
        for table in plan.inputs.get(clique).iter().map(|&table| table as usize) {
            let own = plan.scopes.get(table);
            let stride = |rank: u32| match own.iter().position(|&other| other == rank) {
                Some(at) => own[at + 1..].iter().map(|&later| size(later)).product(),
                None => 0,
            };
            self.strides.extend(scope[..split].iter().rev().map(|&rank| stride(rank)));
            let (start, mut is_constant, mut is_adjacent) = (self.offsets.len(), true, true);
            self.offsets.resize(start + self.lanes, 0);
            let mut filled = 1;
            for &inner in scope[split..].iter().rev() {
                let step = stride(inner);
                (is_constant, is_adjacent) = (is_constant && step == 0, is_adjacent && step == filled);
                let (done, rest) = self.offsets[start..][..filled * size(inner)].split_at_mut(filled);
                for (copy, state) in rest.chunks_exact_mut(filled).zip(1..) {
                    copy.iter_mut().zip(&*done).for_each(|(offset, first)| *offset = first + state * step as u32);
                }
                filled *= size(inner);
            }
            let pattern = match (is_constant, is_adjacent) {
                (true, _) => Pattern::Constant,
                (_, true) => Pattern::Adjacent,
                _ => Pattern::Scattered,
            };
            self.readers.push(Reader { table, step: stride(rank as u32), pattern });
        }
    }

    /// Each reader with its first entry in a block, and its offsets from there.
    #[inline(always)]
    fn readers(&self, block: usize) -> impl Iterator<Item = (&Reader, usize, &[u32])> {
        self.readers.iter().enumerate().map(move |(at, reader)| {
            let (mut origin, mut rest) = (0, block);
            for (size, stride) in self.outer.iter().zip(&self.strides[at * self.outer.len()..]) {
                let (above, digit) = if *size == 2 { (rest >> 1, rest & 1) } else { (rest / size, rest % size) };
                (origin, rest) = (origin + digit * stride, above);
            }
            (reader, origin, &self.offsets[at * self.lanes..][..self.lanes])
        })
    }

    /// Sets `rows` to the sum of `shift` and the inputs, over one block.
    #[inline(always)]
    pub fn gather<'t>(&self, block: usize, shift: &[f64], table: impl Fn(usize) -> &'t [f64], rows: &mut Rows) {
        rows.start(shift, self.lanes);
        for (reader, origin, offsets) in self.readers(block) {
            let values = table(reader.table);
            for (state, row) in rows.values.chunks_exact_mut(self.lanes).enumerate() {
                let values = &values[origin + state * reader.step..];
                match reader.pattern {
                    Pattern::Constant => row.iter_mut().for_each(|sum| *sum += values[0]),
                    Pattern::Adjacent => row.iter_mut().zip(values).for_each(|(sum, value)| *sum += value),
                    Pattern::Scattered => {
                        row.iter_mut().zip(offsets).for_each(|(sum, &at)| *sum += values[at as usize])
                    }
                }
            }
        }
    }

    /// Adds each entry of `rows` to its place in every input that `start` gives a place in `sums`.
    #[inline(always)]
    pub fn scatter(&self, block: usize, rows: &Rows, start: impl Fn(usize) -> Option<usize>, sums: &mut [f64]) {
        for (reader, origin, offsets) in self.readers(block) {
            let Some(start) = start(reader.table) else { continue };
            for (state, row) in rows.values.chunks_exact(self.lanes).enumerate() {
                let sums = &mut sums[start + origin + state * reader.step..];
                match reader.pattern {
                    Pattern::Constant => sums[0] += row.iter().sum::<f64>(),
                    Pattern::Adjacent => sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value),
                    Pattern::Scattered => row.iter().zip(offsets).for_each(|(value, &at)| sums[at as usize] += value),
                }
            }
        }
    }
}

/// A row of lanes for each state of one variable.
#[derive(Default)]
pub(super) struct Rows {
    pub values: Vec<f64>,
    /// By lane.
    pub tops: Vec<f64>,
    pub sums: Vec<f64>,
}

impl Rows {
    /// Fills each state's row with its shift.
    #[inline(always)]
    pub fn start(&mut self, shift: &[f64], lanes: usize) {
        self.values.resize(shift.len() * lanes, 0.0);
        self.tops.resize(lanes, 0.0);
        self.sums.resize(lanes, 0.0);
        self.values.chunks_exact_mut(lanes).zip(shift).for_each(|(row, &shift)| row.fill(shift));
    }

    #[inline(always)]
    pub fn find_tops(&mut self) {
        self.tops.fill(f64::NEG_INFINITY);
        for row in self.values.chunks_exact(self.tops.len()) {
            for (top, &value) in self.tops.iter_mut().zip(row) {
                *top = greater(*top, value);
            }
        }
    }

    /// Replaces each logarithm by exp((it - top) / weight), and sums those in each lane.
    #[inline(always)]
    pub fn exponentiate(&mut self, weight: f64) {
        self.find_tops();
        self.sums.fill(0.0);
        let sharpness = 1.0 / weight;
        for row in self.values.chunks_exact_mut(self.tops.len()) {
            for ((value, sum), &top) in row.iter_mut().zip(&mut self.sums).zip(&self.tops) {
                *value = exp_below_one((*value - greater(top, f64::MIN)) * sharpness);
                *sum += *value;
            }
        }
    }

    /// Writes each lane's power sum, (Σ exp(value)^(1/weight))^weight, as a logarithm.
    #[inline(always)]
    pub fn power_sums(&mut self, weight: f64, out: &mut [f64]) {
        if weight == 0.0 {
            self.find_tops();
            return out.copy_from_slice(&self.tops);
        }
        self.exponentiate(weight);
        for ((out, top), &sum) in out.iter_mut().zip(&self.tops).zip(&self.sums) {
            *out = top + weight * ln(sum);
        }
    }

    /// Replaces the logarithms by each lane's distribution under `weight`: all 0 if it has none.
    #[inline(always)]
    pub fn condition(&mut self, weight: f64) {
        self.exponentiate(weight);
        self.sums.iter_mut().for_each(|sum| *sum = 1.0 / greater(*sum, 1.0));
        for row in self.values.chunks_exact_mut(self.sums.len()) {
            row.iter_mut().zip(&self.sums).for_each(|(value, scale)| *value *= scale);
        }
    }
}
