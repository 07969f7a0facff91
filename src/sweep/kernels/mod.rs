//! Running blocks: the vector kernels, and the scalar code that they defer to.
//!
//! Everything generic over `Simd` is inlined, so that it is compiled with the caller's instructions.

mod lookup;
mod operands;
mod real;

use fearless_simd::{prelude::*, u8x64};

use super::cells::{self, View};
use super::conditional::span;
use super::program::{Block, Kernel, Operand, Task};
use super::{LANES, Lanes, Noise};
use crate::State;
use lookup::Ties;
pub(super) use real::ROW_CHUNK;

/// Working memory, reused from block to block.
#[derive(Default)]
pub(super) struct Scratch {
    weights: Vec<f64>,
    rows: real::RowScratch,
    ties: Ties,
}

#[inline(always)]
pub(super) fn run_vector<S: Simd>(simd: S, task: &Task<'_>, out: &mut [u8], noise: &mut Noise, scratch: &mut Scratch) {
    let out = out.as_chunks_mut::<LANES>().0;
    for (at, block) in task.blocks.iter().enumerate() {
        let live = u64::MAX >> (LANES - task.live_lanes(block));
        let unsure = match block.kernel {
            Kernel::Lookup(table) => {
                let leading = leading_bytes(noise, block);
                let (index, ties) = lookup::draw(simd, task, block, table, leading, &mut out[at]);
                if scratch.ties.note(at, ties & live, index, leading) {
                    scratch.ties.settle(task, out, noise);
                }
                continue;
            }
            Kernel::Adopt { idle } => {
                adopt(simd, task, block, idle, &mut out[at]);
                continue;
            }
            Kernel::Logistic { margin } => {
                real::logistic(simd, task, block, margin, leading_pairs(noise, block), &mut out[at])
            }
            Kernel::Rows { states } => real::rows(
                simd,
                task,
                block,
                states.into(),
                leading_pairs(noise, block),
                &mut scratch.rows,
                &mut out[at],
            ),
            Kernel::Coin => lookup::coin(simd, task, block, leading_pairs(noise, block), &mut out[at]),
            Kernel::General => live,
        };
        if unsure & live != 0 {
            apply_rule(task, at, unsure & live, &mut out[at], noise, &mut scratch.weights);
        }
    }
    scratch.ties.settle(task, out, noise);
}

/// The reference that `run_vector` agrees with, and the only path for two-byte cells.
pub(super) fn run_scalar(task: &Task<'_>, out: &mut [u8], noise: &mut Noise, scratch: &mut Scratch) {
    let wide = task.program.wide;
    for (at, (block, out)) in task.blocks.iter().zip(out.chunks_mut(LANES << u8::from(wide))).enumerate() {
        let (lanes, operands) = (task.live_lanes(block), task.operands(block));
        match block.kernel {
            Kernel::Lookup(table) => {
                for (lane, cell) in out[..lanes].iter_mut().enumerate() {
                    let digits =
                        operands.iter().map(|operand| u32::from(task.read_lane(operand, lane)) * operand.parameter);
                    let leading = leading_bytes(noise, block)[lane];
                    *cell = lookup::exact(task, table, digits.sum::<u32>() as u8, task.cell(at, lane), leading, noise);
                }
            }
            Kernel::Adopt { idle } => {
                for lane in 0..lanes {
                    let passed = operands[1..].iter().all(|operand| task.read_lane(operand, lane) == 0);
                    if let Some(state) =
                        task.read_lane(&operands[0], lane).checked_sub(State::from(idle)).filter(|_| passed)
                    {
                        cells::store(out, wide, lane, state);
                    }
                }
            }
            _ => apply_rule(task, at, u64::MAX >> (LANES - lanes), out, noise, &mut scratch.weights),
        }
    }
}

#[inline(never)]
fn apply_rule(task: &Task<'_>, at: usize, lanes: u64, out: &mut [u8], noise: &mut Noise, weights: &mut Vec<f64>) {
    let block = &task.blocks[at];
    for lane in set_bits(lanes) {
        let leading = bytemuck::cast_slice::<u32, u16>(noise.words(block.noise))[lane];
        let uniform = noise.uniform(task.cell(at, lane), leading, 16);
        let (item, chain) = match task.program.lanes {
            Lanes::Sites => (block.item as usize + lane, 0),
            Lanes::Chains => (block.item as usize, lane),
        };
        let state = task.rule.decide(item, View { reader: task.reader, chain }, uniform, weights);
        cells::store(out, task.program.wide, lane, state);
    }
}

#[inline(always)]
fn adopt<S: Simd>(simd: S, task: &Task<'_>, block: &Block, idle: u8, out: &mut [u8; LANES]) {
    let (proposal, failures) = task.operands(block).split_first().expect("a proposal");
    let mut failed = u8x64::splat(simd, 0);
    for operand in failures {
        failed |= task.read(simd, block, operand);
    }
    let proposal = task.read(simd, block, proposal);
    let adopted = failed.simd_eq(0) & proposal.simd_ge(idle);
    adopted.select(proposal - idle, u8x64::load_array_ref(simd, out)).store_array(out);
}

impl Task<'_> {
    #[inline(always)]
    fn operands(&self, block: &Block) -> &[Operand] {
        &self.program.operands[span(&block.operands)]
    }

    #[inline(always)]
    fn live_lanes(&self, block: &Block) -> usize {
        match self.program.lanes {
            Lanes::Sites => block.len.into(),
            Lanes::Chains => self.live_chains,
        }
    }

    #[inline(always)]
    fn cell(&self, at: usize, lane: usize) -> usize {
        self.first_cell + at * LANES + lane
    }
}

#[inline(always)]
fn leading_bytes<'n>(noise: &'n mut Noise, block: &Block) -> &'n [u8; LANES] {
    bytemuck::cast_slice(noise.words(block.noise)).first_chunk().expect("a block's bytes lie in one page")
}

#[inline(always)]
fn leading_pairs<'n>(noise: &'n mut Noise, block: &Block) -> &'n [u16; LANES] {
    bytemuck::cast_slice(noise.words(block.noise)).first_chunk().expect("a block's bytes lie in one page")
}

#[inline(always)]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
