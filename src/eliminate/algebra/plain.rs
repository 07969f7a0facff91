//! Contraction by nested loops, for small tables and for numbers that have no vector kernel.

use rayon::prelude::*;

use super::axes::{A, Axis, B, OUT, Offsets, add, all_offsets, fuse, offsets_at, spanning, volume};
use super::{Halt, Job, Semiring};

/// The operations between two looks at the limits, and in one parallel task.
const TASK: usize = 1 << 16;

pub(super) fn contract<S: Semiring>(job: Job<'_, S::Value>) -> Result<(), Halt> {
    let Job { axes, a, b, out, watch } = job;
    let operations = volume(&*axes);
    if operations <= 32 {
        out.fill(S::zero());
        nest::<S>(axes, a, b, out, [0; 3]);
        return Ok(());
    }
    // The result's slowest axes number the tasks, so that each task owns one run of it.
    let mut outer = Vec::new();
    if operations > TASK {
        axes.sort_unstable_by_key(|axis| axis.strides[OUT]);
        while volume(&*axes) > TASK && axes.last().is_some_and(|axis| axis.is_in(OUT)) {
            outer.splice(0..0, axes.pop());
        }
    }
    let largest = [(a.len(), A), (b.len(), B), (out.len(), OUT)].into_iter().max().map_or(OUT, |(_, table)| table);
    axes.sort_unstable_by_key(|axis| (axis.strides[largest].wrapping_sub(1), axis.strides));
    fuse(axes);
    let run = out.len() / volume(&outer);
    let task = |task: usize, out: &mut [S::Value]| {
        let [at_a, at_b, _] = offsets_at(&outer, task);
        out.fill(S::zero());
        nest::<S>(axes, a, b, out, [at_a, at_b, 0]);
    };
    if outer.is_empty() {
        task(0, out);
        return Ok(());
    }
    let between_checks = (TASK / volume(&*axes)).max(1);
    out.par_chunks_mut(run).enumerate().with_min_len(between_checks).try_for_each(|(index, out)| {
        task(index, out);
        if index % between_checks == 0 { watch.check() } else { Ok(()) }
    })
}

/// The first axis is the innermost loop.
fn nest<S: Semiring>(axes: &[Axis], a: &[S::Value], b: &[S::Value], out: &mut [S::Value], mut at: Offsets) {
    match axes {
        [] => S::add_product(&mut out[at[OUT]], &a[at[A]], &b[at[B]]),
        [only] => line::<S>(only, a, b, out, at),
        [inner, outer] => {
            for _ in 0..outer.size {
                line::<S>(inner, a, b, out, at);
                at = add(at, outer.strides);
            }
        }
        [inner @ .., outer] => {
            for _ in 0..outer.size {
                nest::<S>(inner, a, b, out, at);
                at = add(at, outer.strides);
            }
        }
    }
}

#[inline(always)]
fn line<S: Semiring>(axis: &Axis, a: &[S::Value], b: &[S::Value], out: &mut [S::Value], mut at: Offsets) {
    if axis.size >= 8 {
        let run = |table: usize| at[table]..at[table] + axis.size;
        let scaled = |out: &mut [S::Value], values: &[S::Value], by: &S::Value| {
            out.iter_mut().zip(values).for_each(|(sum, value)| S::add_product(sum, value, by));
        };
        match axis.strides {
            [1, 0, 1] => return scaled(&mut out[run(OUT)], &a[run(A)], &b[at[B]]),
            [0, 1, 1] => return scaled(&mut out[run(OUT)], &b[run(B)], &a[at[A]]),
            [1, 1, 1] => {
                let pairs = a[run(A)].iter().zip(&b[run(B)]);
                return out[run(OUT)].iter_mut().zip(pairs).for_each(|(sum, (x, y))| S::add_product(sum, x, y));
            }
            [step_a, step_b, 0] => {
                let mut sum = std::mem::replace(&mut out[at[OUT]], S::zero());
                (0..axis.size).for_each(|i| S::add_product(&mut sum, &a[at[A] + i * step_a], &b[at[B] + i * step_b]));
                return out[at[OUT]] = sum;
            }
            _ => {}
        }
    }
    for _ in 0..axis.size {
        S::add_product(&mut out[at[OUT]], &a[at[A]], &b[at[B]]);
        at = add(at, axis.strides);
    }
}

/// Fills `out` from `source`, whose strides are those of the first operand.
pub(crate) fn gather<V: Clone + Send + Sync>(axes: &mut Vec<Axis>, source: &[V], out: &mut [V]) {
    axes.retain(|axis| axis.is_in(OUT));
    axes.sort_unstable_by_key(|axis| axis.strides[OUT]);
    let (inner, outer) = axes.split_at(spanning(axes, out.len().isqrt().clamp(64, 1024)));
    let places: Vec<usize> = all_offsets(inner).into_iter().map(|at| at[A]).collect();
    let copy = |(block, out): (usize, &mut [V])| {
        let source = &source[offsets_at(outer, block)[A]..];
        out.iter_mut().zip(&places).for_each(|(entry, &at)| entry.clone_from(&source[at]));
    };
    if out.len() <= TASK {
        out.chunks_mut(places.len()).enumerate().for_each(copy);
    } else {
        out.par_chunks_mut(places.len()).enumerate().with_min_len((TASK / places.len()).max(1)).for_each(copy);
    }
}
