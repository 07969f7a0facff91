//! The memory that holds chains' states, and the split that lets threads update it in place.
#![allow(unsafe_code, reason = "a stage reads on both sides of the cells that it writes")]

use std::marker::PhantomData;
use std::ops::Range;

use super::LANES;
use crate::State;
use crate::cells::Width;
use crate::memory::prefetch;

/// Zeroed bytes that start on a cache line.
pub(crate) struct Buffer {
    storage: Vec<u16>,
    span: Range<usize>,
}

impl Buffer {
    pub fn new(bytes: usize) -> Self {
        let storage = vec![0; (bytes + LANES).div_ceil(2)];
        let start = storage.as_ptr().addr().wrapping_neg() % LANES;
        Self { storage, span: start..start + bytes }
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.storage)[self.span.clone()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.storage)[self.span.clone()]
    }
}

/// Read access to every cell except those that the running stage writes.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    base: *const u8,
    bytes: usize,
    written_start: usize,
    written_len: usize,
    pub width: Width,
    cells: PhantomData<&'a [u8]>,
}

// SAFETY: it reads only bytes that are borrowed for `'a` and that nothing writes meanwhile.
unsafe impl Sync for Reader<'_> {}

/// Splits `cells` into the bytes `written` and a reader of the rest.
pub(super) fn split(cells: &mut [u8], written: Range<usize>, width: Width) -> (Reader<'_>, &mut [u8]) {
    let (written_start, written_len) = (written.start, cells[written].len());
    let (bytes, base) = (cells.len(), cells.as_mut_ptr());
    // SAFETY: the range was checked just above, and the reader never touches it.
    let written = unsafe { std::slice::from_raw_parts_mut(base.add(written_start), written_len) };
    (Reader { base, bytes, written_start, written_len, width, cells: PhantomData }, written)
}

impl Reader<'_> {
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        assert!(at < self.bytes && at.wrapping_sub(self.written_start) >= self.written_len);
        // SAFETY: checked just above.
        unsafe { self.peek(at) }
    }

    #[inline(always)]
    pub fn get(&self, cell: usize) -> State {
        self.width.decode(cell, |at| self.byte(at))
    }

    /// Starts fetching a cell that will soon be read.
    #[inline(always)]
    pub fn prefetch(&self, cell: usize) {
        prefetch(self.base.wrapping_add(self.width.bytes(cell)));
    }

    /// # Safety
    /// The byte must exist and lie outside the written range.
    #[inline(always)]
    pub unsafe fn peek(&self, at: usize) -> u8 {
        debug_assert!(at < self.bytes && at.wrapping_sub(self.written_start) >= self.written_len);
        // SAFETY: the caller's promise.
        unsafe { self.base.add(at).read() }
    }

    /// # Safety
    /// All `N` bytes must exist and lie outside the written range.
    #[inline(always)]
    pub unsafe fn window<const N: usize>(&self, at: usize) -> &[u8; N] {
        debug_assert!(at + N <= self.bytes);
        debug_assert!(at + N <= self.written_start || at >= self.written_start + self.written_len);
        // SAFETY: the caller's promise.
        unsafe { &*self.base.add(at).cast() }
    }
}

/// One chain's states, addressed by the cells of the group's first chain.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) reader: &'a Reader<'a>,
    pub(super) chain: usize,
}

impl View<'_> {
    #[inline(always)]
    pub fn get(self, cell: u32) -> usize {
        self.reader.get(cell as usize + self.chain).into()
    }
}
