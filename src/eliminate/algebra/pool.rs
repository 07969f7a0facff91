//! Reuse of large buffers, whose first touch costs more than a contraction into them.

use std::ops::{Deref, DerefMut};

use crate::memory::advise_huge_pages;

/// Shorter buffers are left to the allocator.
const POOLED: usize = 512;
const CACHE_LINE: usize = 64;

/// Entries with arbitrary initial values. A long buffer starts on a cache line.
#[derive(Debug)]
pub(crate) struct Buffer<V> {
    storage: Box<[V]>,
    start: usize,
    len: usize,
}

impl<V> Deref for Buffer<V> {
    type Target = [V];

    #[inline]
    fn deref(&self) -> &[V] {
        &self.storage[self.start..self.start + self.len]
    }
}

impl<V> DerefMut for Buffer<V> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [V] {
        &mut self.storage[self.start..self.start + self.len]
    }
}

/// Hands out buffers. It holds at most `allowed` entries, lent and idle together, as long as the
/// buffers in use at one time ask for at most `needed`.
#[derive(Debug)]
pub(crate) struct Pool<V> {
    filler: V,
    idle: Vec<Box<[V]>>,
    held: usize,
    allowed: usize,
    /// How many times too long a reused buffer may be.
    slack: f64,
}

impl<V: Clone> Pool<V> {
    pub fn new(filler: V, needed: f64, allowed: f64) -> Self {
        let slack = (allowed / needed).clamp(1.0, 4.0);
        Self { filler, idle: Vec::new(), held: 0, allowed: (needed * slack) as usize, slack }
    }

    pub fn take(&mut self, len: usize) -> Buffer<V> {
        if len < POOLED {
            return Buffer { storage: vec![self.filler.clone(); len].into(), start: 0, len };
        }
        let padding = CACHE_LINE / size_of::<V>();
        let fitting = len + padding..=(len as f64 * self.slack) as usize + padding;
        // Among equals the latest is taken, as it may still be in cache.
        let candidates = self.idle.iter().enumerate().rev().take(64).filter(|(_, idle)| fitting.contains(&idle.len()));
        let storage = match candidates.min_by_key(|(_, idle)| idle.len()) {
            Some((at, _)) => self.idle.remove(at),
            None => self.allocate(len + padding),
        };
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<V>();
        Buffer { storage, start, len }
    }

    /// The entries of the long buffers, lent and idle.
    pub fn held(&self) -> usize {
        self.held
    }

    pub fn give(&mut self, buffer: Buffer<V>) {
        if buffer.len >= POOLED {
            self.idle.push(buffer.storage);
        }
    }

    fn allocate(&mut self, len: usize) -> Box<[V]> {
        self.held += len;
        let mut released = 0;
        while self.held > self.allowed && released < self.idle.len() {
            self.held -= self.idle[released].len();
            released += 1;
        }
        self.idle.drain(..released);
        let mut storage = vec![self.filler.clone(); len].into_boxed_slice();
        advise_huge_pages(&mut storage);
        storage
    }
}
