//! Sharing a long series of short steps among threads.
//!
//! A fork and a join for each step would take a sixth of a large lattice's sweep. Here the threads
//! stay together for the whole series, and each keeps to its own parts while it can, so that those
//! stay in its cache. No thread is waited for unless it holds a part, so a busy pool only slows it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The parts of a step for each thread, at most.
pub(super) const PARTS_PER_THREAD: usize = 32;

#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicU64);

/// Lets the other threads go if this one panics.
struct Abandon<'a>(&'a AtomicU64);

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.fetch_or(1 << 63, Relaxed);
        }
    }
}

/// Calls a worker once on each part of each step. `steps` gives each step with its number of parts.
/// A step begins only after all calls for the one before have returned.
pub(super) fn run<S: Copy, W: FnMut(S, usize)>(
    threads: usize,
    steps: impl Iterator<Item = (S, usize)> + Clone + Sync,
    worker: impl Fn() -> W + Sync,
) {
    // For each part, the number of the last step in which it was taken.
    let taken: Vec<Counter> = (0..threads * PARTS_PER_THREAD).map(|_| Counter::default()).collect();
    let finished = Counter::default();
    let take_part = |thread: usize| {
        let (_abandon, mut work, mut due) = (Abandon(&finished.0), worker(), 0);
        for ((step, parts), number) in steps.clone().zip(1..) {
            due += parts as u64;
            if finished.0.load(Acquire) >= due {
                continue;
            }
            let home = |thread: usize| thread * parts / threads..(thread + 1) * parts / threads;
            let takes = |&part: &usize| taken[part].0.fetch_max(number, Relaxed) < number;
            let others = (1..threads).flat_map(|other| home((thread + other) % threads).rev().take_while(takes));
            let done = home(thread).filter(takes).chain(others).fold(0, |done, part| {
                work(step, part);
                done + 1
            });
            finished.0.fetch_add(done, Release);
            wait_until(|| finished.0.load(Acquire) >= due);
        }
    };
    rayon::scope(|scope| {
        let take_part = &take_part;
        (1..threads).for_each(|thread| scope.spawn(move |_| take_part(thread)));
        take_part(0);
    });
}

fn wait_until(is_ready: impl Fn() -> bool) {
    const SPINS: u32 = 500;
    let mut spins = 0;
    while !is_ready() {
        if spins < SPINS {
            spins += 1;
            std::hint::spin_loop();
        } else {
            std::thread::yield_now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_runs_once_and_after_the_whole_step_before() {
        let steps = (0..3_000u64).map(|step| (step, 1 + step as usize * 7 % 64));
        for (pool, threads) in [(1, 4), (2, 2), (5, 3)] {
            let calls: Vec<AtomicU64> = steps.clone().map(|_| AtomicU64::new(0)).collect();
            let all = |step: u64| u64::MAX >> (63 - step * 7 % 64);
            let work = |step: u64, part: usize| {
                assert!(step == 0 || calls[step as usize - 1].load(Relaxed) == all(step - 1));
                assert_eq!(calls[step as usize].fetch_or(1 << part, Relaxed) >> part & 1, 0);
            };
            let pool = rayon::ThreadPoolBuilder::new().num_threads(pool).build().unwrap();
            pool.install(|| run(threads, steps.clone(), || work));
            assert_eq!(calls[2_999].load(Relaxed), all(2_999));
        }
    }
}
