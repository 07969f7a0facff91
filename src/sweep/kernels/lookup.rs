//! The kernels that compare random bits with stored thresholds.

use fearless_simd::{mask8x64, prelude::*, u8x16, u8x64, u16x32};

use super::set_bits;
use crate::sweep::program::{Block, Kernel, LookupTable, Task};
use crate::sweep::{LANES, Noise};

/// Draws a block from one random byte a lane. Returns each lane's index, and the lanes whose byte
/// equals a threshold's leading byte, which further bits must settle.
#[inline(always)]
pub(super) fn draw<S: Simd>(
    simd: S,
    task: &Task<'_>,
    block: &Block,
    table: LookupTable,
    leading: &[u8; LANES],
    out: &mut [u8; LANES],
) -> (u8x64<S>, u64) {
    // No live lane overflows its byte, so bytes can be multiplied and added two at a time.
    let mut index = u16x32::splat(simd, 0);
    for operand in task.operands(block) {
        index += task.read(simd, block, operand).bitcast::<u16x32<S>>() * operand.parameter as u16;
    }
    let index: u8x64<S> = index.bitcast();
    let (place, leading) = (index & 15, u8x64::load_array_ref(simd, leading));
    let pieces = usize::from(table.pieces);
    let mut coarse = &task.program.coarse[table.coarse as usize..];
    let (mut outcome, mut ties) = (u8x64::splat(simd, 0), mask8x64::splat(simd, false));
    for _ in 0..table.thresholds {
        let mut threshold = shuffle(simd, &coarse[0], place);
        for (piece, bytes) in coarse[..pieces].iter().enumerate().skip(1) {
            threshold = index.simd_ge(16 * piece as u8).select(shuffle(simd, bytes, place), threshold);
        }
        coarse = &coarse[pieces..];
        outcome = leading.simd_gt(threshold).select(outcome + 1, outcome);
        ties |= leading.simd_eq(threshold);
    }
    outcome.store_array(out);
    (index, ties.to_bitmask())
}

#[inline(always)]
fn shuffle<S: Simd>(simd: S, piece: &[u8; 16], place: u8x64<S>) -> u8x64<S> {
    u8x64::block_splat(u8x16::load_array_ref(simd, piece)).swizzle_dyn_within_blocks(place)
}

/// One lane's outcome from its whole uniform number.
#[inline(always)]
pub(super) fn exact(task: &Task<'_>, table: LookupTable, index: u8, cell: usize, leading: u8, noise: &mut Noise) -> u8 {
    let count = usize::from(table.thresholds);
    let thresholds = &task.program.fine[table.fine as usize + usize::from(index) * count..];
    let uniform = noise.uniform(cell, leading.into(), 8);
    if count == 1 {
        return u8::from(uniform >= thresholds[0]);
    }
    thresholds[..count].iter().map(|&threshold| u8::from(uniform >= threshold)).sum()
}

const HELD: usize = 16;

/// Blocks with ties, put aside. A fifth of all blocks have one, which no branch could predict.
#[repr(align(64))]
pub(super) struct Ties {
    indices: [[u8; LANES]; HELD],
    leading: [[u8; LANES]; HELD],
    lanes: [u64; HELD],
    blocks: [u32; HELD],
    len: usize,
}

impl Default for Ties {
    fn default() -> Self {
        Self { indices: [[0; LANES]; HELD], leading: [[0; LANES]; HELD], lanes: [0; HELD], blocks: [0; HELD], len: 0 }
    }
}

impl Ties {
    /// Keeps a block if any of its `lanes` tied. Returns whether it is time to settle.
    #[inline(always)]
    pub fn note<S: Simd>(&mut self, block: usize, lanes: u64, indices: u8x64<S>, leading: &[u8; LANES]) -> bool {
        let at = self.len % HELD;
        indices.store_array(&mut self.indices[at]);
        (self.leading[at], self.lanes[at], self.blocks[at]) = (*leading, lanes, block as u32);
        self.len += usize::from(lanes != 0);
        self.len == HELD
    }

    #[inline(always)]
    pub fn settle(&mut self, task: &Task<'_>, out: &mut [[u8; LANES]], noise: &mut Noise) {
        for at in 0..std::mem::take(&mut self.len) {
            let block = self.blocks[at] as usize;
            let Kernel::Lookup(table) = task.blocks[block].kernel else { unreachable!("only lookups tie") };
            for lane in set_bits(self.lanes[at]) {
                let (index, leading) = (self.indices[at][lane], self.leading[at][lane]);
                out[block][lane] = exact(task, table, index, task.cell(block, lane), leading, noise);
            }
        }
    }
}

/// Draws binary outcomes against each lane's own table. Returns the lanes that tied.
#[inline(always)]
pub(super) fn coin<S: Simd>(
    simd: S,
    task: &Task<'_>,
    block: &Block,
    leading: &[u16; LANES],
    out: &mut [u8; LANES],
) -> u64 {
    let coins = &task.program.coins[..];
    let (mut offsets, mut thresholds) = ([0; LANES], [0; LANES]);
    task.offsets(simd, block, &mut task.operands(block), coins.len() as u32 - 1, &mut offsets);
    for (threshold, offset) in thresholds.iter_mut().zip(offsets) {
        *threshold = coins[offset as usize];
    }
    let (mut ones, mut ties) = (0, 0);
    for first in [0, 32] {
        let leading = u16x32::from_slice(simd, &leading[first..][..32]);
        let thresholds = u16x32::from_slice(simd, &thresholds[first..][..32]);
        ones |= leading.simd_gt(thresholds).to_bitmask() << first;
        ties |= leading.simd_eq(thresholds).to_bitmask() << first;
    }
    store_bits(simd, ones, out);
    ties
}

#[inline(always)]
pub(super) fn store_bits<S: Simd>(simd: S, ones: u64, out: &mut [u8; LANES]) {
    mask8x64::from_bitmask(simd, ones).select(u8x64::splat(simd, 1), u8x64::splat(simd, 0)).store_array(out);
}
