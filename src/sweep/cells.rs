//! The memory that holds chains' states, and the split that lets threads update it in place.
#![allow(unsafe_code, reason = "a stage reads on both sides of the cells that it writes")]

use std::marker::PhantomData;
use std::ops::Range;

use super::LANES;
use crate::State;
use crate::cells::Width;
use crate::memory::{advise_huge_pages, prefetch};

/// Zeroed bytes that start on a cache line.
pub(crate) struct Buffer {
    storage: Vec<u16>,
    span: Range<usize>,
}

impl Buffer {
    pub fn new(bytes: usize) -> Self {
        let mut storage = vec![0; (bytes + LANES).div_ceil(2)];
        advise_huge_pages(&mut storage);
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

/// A group's cells, while threads read and write different parts of them.
pub(super) struct Shared<'a> {
    base: *mut u8,
    bytes: usize,
    width: Width,
    cells: PhantomData<&'a mut [u8]>,
}

// SAFETY: the bytes are borrowed for `'a`, and the callers of `split` keep the threads apart.
unsafe impl Sync for Shared<'_> {}

impl<'a> Shared<'a> {
    pub fn new(cells: &'a mut [u8], width: Width) -> Self {
        Self { bytes: cells.len(), base: cells.as_mut_ptr(), width, cells: PhantomData }
    }

    /// The bytes `part` of those that a stage has `written`, and a reader of all outside the stage.
    ///
    /// # Safety
    /// While the results live, any other split must be of the same stage and of a disjoint part.
    pub unsafe fn split(&self, written: Range<usize>, part: Range<usize>) -> (Reader<'a>, &'a mut [u8]) {
        let Self { base, bytes, width, .. } = *self;
        assert!(
            written.start <= part.start && part.start <= part.end && part.end <= written.end && written.end <= bytes
        );
        // SAFETY: the range was checked just above, no reader touches it, and the caller has it alone.
        let part = unsafe { std::slice::from_raw_parts_mut(base.add(part.start), part.len()) };
        (
            Reader { base, bytes, written_start: written.start, written_len: written.len(), width, cells: PhantomData },
            part,
        )
    }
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
