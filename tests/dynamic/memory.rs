//! Memory under long streams of edits.
#![allow(unsafe_code, reason = "counting allocations takes an allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use partita::Seed;
use partita::dynamic::{Edit, Status};
use partita::model::{Lattice, families};
use rand::RngExt;

use crate::{ENGINES, apply, start};

thread_local! {
    /// The bytes that this thread has allocated and not freed.
    static HELD: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: `pointer` came from `System` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// `PARTITA_ROUNDS=2500000` makes it ten million edits for each engine.
#[test]
fn memory_stays_flat_while_variables_factors_and_tables_come_and_go() {
    let rounds: usize = std::env::var("PARTITA_ROUNDS").map_or(8000, |rounds| rounds.parse().unwrap());
    let lattice = families::ising(Lattice::torus(16, 16), 0.05).unwrap();
    for engine in ENGINES {
        let (before, mut rng) = (HELD.get(), Seed::from(1).rng(0));
        let mut dynamic = start(&lattice, engine, 1, 1);
        let mut peaks = [0; 2];
        for round in 0..rounds {
            let weights: [f64; 6] = std::array::from_fn(|_| rng.random_range(1.0..1.2));
            let (variable, site) = (dynamic.next_variable(), rng.random_range(0..lattice.variable_count()));
            let edits = [
                Edit::AddVariable { states: 3 },
                Edit::AddFactor { scope: &[variable, site], weights: &weights },
                Edit::SetFactor { factor: 2 * site, weights: &weights[..4] },
                if round < 20 { Edit::Release { variable } } else { Edit::RemoveVariable { variable: variable - 20 } },
            ];
            assert!(edits.iter().all(|&edit| apply(&mut dynamic, &[edit]) == Status::Current));
            let peak = &mut peaks[usize::from(round > rounds / 4)];
            *peak = (HELD.get() - before).max(*peak);
        }
        println!("{engine:?}: {} bytes at most in the first quarter, and {} after it", peaks[0], peaks[1]);
        assert!(peaks[1] < peaks[0] + peaks[0] / 10, "{engine:?}: {peaks:?}");
    }
}
