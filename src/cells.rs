//! States packed into bytes, as the samplers store them.

use crate::State;

/// The room that one state takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Width {
    Bit,
    Byte,
    /// Two bytes: a whole [`State`].
    Wide,
}

impl Width {
    #[inline(always)]
    pub fn bytes(self, cells: usize) -> usize {
        match self {
            Self::Bit => cells.div_ceil(8),
            Self::Byte => cells,
            Self::Wide => 2 * cells,
        }
    }

    /// The state in `cell`, given a way to read bytes.
    #[inline(always)]
    pub fn decode(self, cell: usize, byte: impl Fn(usize) -> u8) -> State {
        match self {
            Self::Bit => (byte(cell / 8) >> (cell % 8) & 1).into(),
            Self::Byte => byte(cell).into(),
            Self::Wide => State::from_ne_bytes([byte(2 * cell), byte(2 * cell + 1)]),
        }
    }

    #[inline(always)]
    pub fn load(self, cells: &[u8], cell: usize) -> State {
        self.decode(cell, |at| cells[at])
    }

    #[inline(always)]
    pub fn store(self, cells: &mut [u8], cell: usize, state: State) {
        match self {
            Self::Bit => cells[cell / 8] = cells[cell / 8] & !(1 << (cell % 8)) | (state as u8) << (cell % 8),
            Self::Byte => cells[cell] = state as u8,
            Self::Wide => cells[2 * cell..][..2].copy_from_slice(&state.to_ne_bytes()),
        }
    }

    /// Copies some of the 64 `lanes` (a bit each) of every block of 64 cells.
    pub fn copy_lanes(self, from: &[u8], to: &mut [u8], lanes: u64) {
        let mask = self.lane_mask(lanes);
        for (from, to) in from.chunks(mask.len()).zip(to.chunks_mut(mask.len())).filter(|_| lanes != 0) {
            to.iter_mut().zip(from).zip(mask).for_each(|((to, from), mask)| *to ^= (*to ^ from) & mask);
        }
    }

    /// Exchanges some of the 64 `lanes` (a bit each) of every block of 64 cells.
    pub fn swap_lanes(self, first: &mut [u8], second: &mut [u8], lanes: u64) {
        let mask = self.lane_mask(lanes);
        for (first, second) in first.chunks_mut(mask.len()).zip(second.chunks_mut(mask.len())) {
            for ((first, second), mask) in first.iter_mut().zip(second).zip(mask) {
                let difference = (*first ^ *second) & mask;
                (*first, *second) = (*first ^ difference, *second ^ difference);
            }
        }
    }

    /// Whole blocks' worth of bytes, with ones in the given lanes.
    fn lane_mask(self, lanes: u64) -> [u8; 128] {
        let whole = |lane: usize| ((lanes >> (lane % 64)) as u8 & 1).wrapping_neg();
        std::array::from_fn(|at| match self {
            Self::Bit => lanes.to_le_bytes()[at % 8],
            Self::Byte => whole(at),
            Self::Wide => whole(at / 2),
        })
    }
}
