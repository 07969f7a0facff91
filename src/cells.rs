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
}
