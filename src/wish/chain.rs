//! The chain maximum: V = maxᵢ 2ⁱ · (the heaviest point of cell i), over nested cells.
//!
//! A point of weight f lifts V to v with probability between f/2v and f/v. So V ≥ 4Z with
//! probability at most 1/4 (Markov), and with dense cells V < Z/6 with at most 1/4 too (Cantelli).

use std::f64::consts::LN_2;

use super::trials::{Bench, EXTRA_LEVELS, FIRST_EFFORT, Finding, GROWTH, Trial, above, median, repetitions};
use crate::Seed;

/// The median of V/Z when no point carries much of Z: P[V < v] is then about exp(−Z / 2v ln 2).
const TYPICAL: f64 = 1.0 / (2.0 * LN_2 * LN_2);

/// The median of several chains. No round starts after `most_work`, once a point has been found.
pub(super) fn estimate(bench: &mut Bench<'_>, delta: f64, most_work: u64, seed: Seed) -> Finding {
    let last = bench.optimiser.bits() + EXTRA_LEVELS;
    let chances = if bench.is_dense() { &[0.25, 0.25][..] } else { &[0.25] };
    let mut trials = Trial::many(repetitions(chances, delta), last, seed.child(0));
    let mut effort = FIRST_EFFORT;
    for round in 1.. {
        bench.control.report("wish", round, None);
        bench.climb(effort, seed.child(round));
        trials.iter_mut().for_each(|trial| trial.learn(bench.summit));
        let middle = median(trials.iter().map(|trial| reach(&trial.lower)));
        let due: Vec<_> = trials.iter_mut().filter(|trial| reach(&trial.lower) <= above(middle)).collect();
        bench.each(due, |bench, trial, share| descend(trial, bench, middle, effort, share));

        let least = median(trials.iter().map(|trial| reach(&trial.lower)));
        let most = median(trials.iter().map(|trial| reach(&trial.upper)));
        let is_settled = most <= least + 1e-3;
        if is_settled || bench.stop().is_some() || (bench.work >= most_work && least.is_finite()) {
            // LDPC cells are not nested, which doubles the chance that a point lifts V.
            let lower = least - if bench.is_dense() { 2.0 } else { 3.0 } * LN_2;
            // The excess over 6 pays for the levels that are cut off.
            let upper = if bench.is_dense() { most + libm::log(6.00001) } else { f64::INFINITY };
            let typical = libm::log(if bench.is_dense() { TYPICAL } else { 2.0 * TYPICAL });
            return Finding { estimate: least - typical, lower, upper, is_two_sided: is_settled && bench.is_dense() };
        }
        effort = effort.saturating_mul(GROWTH);
    }
    unreachable!("the rounds end with the work")
}

/// ln V, from the maximum of each level.
fn reach(maxima: &[f64]) -> f64 {
    maxima.iter().enumerate().map(|(level, maximum)| maximum + level as f64 * LN_2).fold(f64::NEG_INFINITY, f64::max)
}

/// From the deepest cell up, looks for points that lift V above both itself and `middle`.
fn descend(trial: &mut Trial, bench: &Bench<'_>, middle: f64, effort: u64, allowance: u64) -> u64 {
    let mut work = 0;
    for level in (1..trial.lower.len()).rev() {
        let needed = reach(&trial.lower).max(middle) - level as f64 * LN_2;
        if work >= allowance || bench.control.should_stop(0).is_some() {
            break;
        }
        if trial.is_open(level, needed) {
            work += trial.search(bench, level, needed, effort.min(allowance - work));
        }
    }
    work
}
