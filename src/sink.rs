//! Where draws go: borrowed batches, and the sinks that read them.

use crate::cells::Width;
use crate::{Result, State};

/// A receiver of draws. Closures `FnMut(&[State])` and pairs of sinks are sinks too.
pub trait Sink {
    /// Takes the next draws, in order. An error ends the run.
    fn accept(&mut self, batch: &Batch<'_>) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Arrangement<'a> {
    /// One draw after another, each `width` wide cells long.
    Rows { width: usize },
    /// One draw of each chain from `first` on, all in one group. Chain `c` has variable `v` in cell
    /// `cell_of[v] + c % group_size`.
    Chains { cell_of: &'a [u32], group_size: usize, first: usize },
}

/// Consecutive draws, borrowed from the sampler in whatever order it stores them.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub(crate) cells: &'a [u8],
    pub(crate) cell_width: Width,
    pub(crate) arrangement: Arrangement<'a>,
    pub(crate) draws: usize,
}

impl<'a> Batch<'a> {
    /// `draws` draws of equal length, laid end to end.
    ///
    /// # Panics
    /// If `states` cannot be cut into that many equal rows.
    pub fn from_rows(states: &'a [State], draws: usize) -> Self {
        let width = states.len().checked_div(draws).unwrap_or(0);
        assert_eq!(width * draws, states.len(), "the rows are not of equal length");
        Self {
            cells: bytemuck::cast_slice(states),
            cell_width: Width::Wide,
            arrangement: Arrangement::Rows { width },
            draws,
        }
    }

    /// The number of draws.
    pub fn len(&self) -> usize {
        self.draws
    }

    /// Whether there are no draws.
    pub fn is_empty(&self) -> bool {
        self.draws == 0
    }

    /// The number of variables in a draw.
    pub fn width(&self) -> usize {
        match self.arrangement {
            Arrangement::Rows { width } => width,
            Arrangement::Chains { cell_of, .. } => cell_of.len(),
        }
    }

    /// Appends every draw to `rows`, one after another, in variable order.
    pub fn append_to(&self, rows: &mut Vec<State>) {
        let start = rows.len();
        rows.resize(start + self.draws * self.width(), 0);
        self.unpack(0, &mut rows[start..]);
    }

    /// Calls `visit` on each draw in turn, until it fails.
    pub fn try_for_each<E>(&self, mut visit: impl FnMut(&[State]) -> Result<(), E>) -> Result<(), E> {
        const BUFFER_STATES: usize = 1 << 24;
        let width = self.width();
        let at_once = (BUFFER_STATES / width.max(1)).clamp(1, 64);
        let mut rows = vec![0; at_once.min(self.draws) * width];
        for first in (0..self.draws).step_by(at_once) {
            let count = at_once.min(self.draws - first);
            self.unpack(first, &mut rows[..count * width]);
            (0..count).try_for_each(|row| visit(&rows[row * width..][..width]))?;
        }
        Ok(())
    }

    /// Fills `rows` with whole draws, from draw `first` on.
    fn unpack(&self, first: usize, rows: &mut [State]) {
        let cells = self.cells;
        // One loop for each width, so that none of them branches on it.
        match self.cell_width {
            Width::Bit => self.unpack_with(|cell| Width::Bit.load(cells, cell), first, rows),
            Width::Byte => self.unpack_with(|cell| Width::Byte.load(cells, cell), first, rows),
            Width::Wide => self.unpack_with(|cell| Width::Wide.load(cells, cell), first, rows),
        }
    }

    fn unpack_with(&self, load: impl Fn(usize) -> State, first: usize, rows: &mut [State]) {
        // A tile's cells stay in the first-level cache while each draw takes its own from them.
        const TILE: usize = 256;
        match self.arrangement {
            Arrangement::Rows { width } => {
                rows.copy_from_slice(&bytemuck::cast_slice(self.cells)[first * width..][..rows.len()]);
            }
            Arrangement::Chains { cell_of, group_size, first: first_chain } => {
                for (tile, tile_cells) in cell_of.chunks(TILE).enumerate() {
                    for (row, lane) in rows.chunks_exact_mut(cell_of.len()).zip(first_chain % group_size + first..) {
                        for (state, &cell) in row[tile * TILE..].iter_mut().zip(tile_cells) {
                            *state = load(cell as usize + lane);
                        }
                    }
                }
            }
        }
    }
}

impl<F: FnMut(&[State])> Sink for F {
    fn accept(&mut self, batch: &Batch<'_>) -> Result<()> {
        batch.try_for_each(|draw| {
            self(draw);
            Ok(())
        })
    }
}

impl<A: Sink + ?Sized, B: Sink + ?Sized> Sink for (&mut A, &mut B) {
    fn accept(&mut self, batch: &Batch<'_>) -> Result<()> {
        self.0.accept(batch)?;
        self.1.accept(batch)
    }
}

/// Draws kept in memory. `draws[k]` is the k-th, as a slice of states.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Draws {
    states: Vec<State>,
    width: usize,
    len: usize,
}

impl Draws {
    /// The number of draws.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no draws.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Each draw in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[State]> {
        (0..self.len).map(|draw| &self[draw])
    }

    /// All draws, laid end to end.
    pub fn as_flat(&self) -> &[State] {
        &self.states
    }
}

impl std::ops::Index<usize> for Draws {
    type Output = [State];

    fn index(&self, draw: usize) -> &[State] {
        assert!(draw < self.len, "draw {draw} of {}", self.len);
        &self.states[draw * self.width..][..self.width]
    }
}

impl Sink for Draws {
    fn accept(&mut self, batch: &Batch<'_>) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        if self.len > 0 && batch.width() != self.width {
            let cause = format!("it holds draws of {} variables, not {}", self.width, batch.width());
            return Err(crate::Error::invalid("sink", cause));
        }
        self.width = batch.width();
        self.len += batch.len();
        batch.append_to(&mut self.states);
        Ok(())
    }
}
