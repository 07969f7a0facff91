//! WISH itself: the weights of the 2ⁱ-th heaviest points, from the medians of cells' maxima.
//!
//! A cell of level i holds a point above the 2ⁱ⁻²-th heaviest with probability at most 1/4 (Markov).
//! A dense one misses the heaviest 2ⁱ⁺² with probability at most 1/5 (Cantelli). If no median does
//! either, W = M₀ + Σ 2ⁱ⁻¹Mᵢ satisfies W/4 ≤ Z ≤ 8W. That one event covers every level, so levels may
//! be skipped and searches stopped at will: bounds on the Mᵢ bound W.

use std::f64::consts::LN_2;

use super::trials::{Bench, FIRST_EFFORT, Finding, GROWTH, Trial, above, ln_sum, median, repetitions};
use crate::Seed;

/// Levels are skipped while that leaves W uncertain by less than this factor.
const SKIPPING: f64 = 3.0;
/// Below this much work, no level is skipped in the end.
const CHEAP: u64 = 200_000_000;

struct Levels {
    trials: Vec<Trial>,
    /// Ascending, from 0 to the last.
    queried: Vec<usize>,
}

pub(super) fn estimate(bench: &mut Bench<'_>, delta: f64, seed: Seed) -> Finding {
    let last = bench.optimiser.bits();
    let chances = if bench.is_dense() { &[0.25, 0.2][..] } else { &[0.25] };
    let trials = Trial::many(repetitions(chances, delta / last.max(1) as f64), last, seed.child(0));
    let mut levels = Levels { trials, queried: (0..=8).map(|eighth| eighth * last / 8).collect() };
    levels.queried.dedup();
    let mut effort = FIRST_EFFORT;
    for round in 1.. {
        bench.control.report("wish", round, None);
        bench.climb(effort, seed.child(round));
        levels.trials.iter_mut().for_each(|trial| trial.learn(bench.summit));
        for level in levels.by_importance() {
            levels.refine(bench, level, effort);
        }
        let is_settled = |levels: &Levels| levels.queried.iter().all(|&level| levels.is_settled(level));
        while bench.stop().is_none() {
            let tolerance = if bench.work < CHEAP && is_settled(&levels) { 1.0 } else { SKIPPING };
            let Some(level) = levels.bisect(tolerance) else { break };
            levels.refine(bench, level, effort);
        }
        let finding = levels.finding(bench.is_dense());
        if bench.stop().is_some() || is_settled(&levels) || (finding.is_two_sided && bench.work >= CHEAP) {
            bench.summit.0 = levels.trials.iter().map(|trial| trial.lower[0]).fold(bench.summit.0, f64::max);
            return finding;
        }
        effort = effort.saturating_mul(GROWTH);
    }
    unreachable!("the rounds end with the work")
}

impl Levels {
    fn lower_median(&self, level: usize) -> f64 {
        median(self.trials.iter().map(|trial| trial.lower[level]))
    }

    fn upper_median(&self, level: usize) -> f64 {
        median(self.trials.iter().map(|trial| trial.upper[level]))
    }

    fn is_settled(&self, level: usize) -> bool {
        self.upper_median(level) <= above(above(self.lower_median(level)))
    }

    /// Searches the cells that could raise a level's median, until each has had `effort`.
    fn refine(&mut self, bench: &mut Bench<'_>, level: usize, effort: u64) {
        let mut is_searched = vec![level == 0; self.trials.len()];
        while bench.stop().is_none() {
            let middle = self.lower_median(level);
            let is_due = |(trial, is_searched): &(&mut Trial, &mut bool)| {
                !**is_searched && trial.lower[level] <= middle && trial.is_open(level, middle)
            };
            let due: Vec<_> = self.trials.iter_mut().zip(&mut is_searched).filter(is_due).collect();
            if due.is_empty() {
                return;
            }
            bench.each(due, |bench, (trial, is_searched), share| {
                *is_searched = true;
                trial.search(bench, level, middle, effort.min(share))
            });
        }
    }

    /// A lower bound on each level's median, or on a deeper one's.
    fn floors(&self) -> Vec<f64> {
        let mut floors: Vec<f64> = (0..self.trials[0].lower.len()).map(|level| self.lower_median(level)).collect();
        (1..floors.len()).rev().for_each(|level| floors[level - 1] = floors[level - 1].max(floors[level]));
        floors
    }

    /// The queried levels, from the one that adds most to W.
    fn by_importance(&self) -> Vec<usize> {
        let (floors, mut levels) = (self.floors(), self.queried.clone());
        let share = |level: usize| floors[level] + level as f64 * LN_2;
        levels.sort_by(|&a, &b| share(b).total_cmp(&share(a)).then(b.cmp(&a)));
        levels
    }

    /// Queries the middle of the gap that leaves W most uncertain, if all gaps do by over `tolerance`.
    fn bisect(&mut self, tolerance: f64) -> Option<usize> {
        let floors = self.floors();
        let gap = |ends: &[usize]| {
            let spread = |level: usize| {
                ln_width(level) + floors[ends[0]] + libm::log1p(-libm::exp(floors[level] - floors[ends[0]]))
            };
            ln_sum((ends[0] + 1..ends[1]).filter(|&level| floors[level] < floors[ends[0]]).map(spread))
        };
        let gaps: Vec<f64> = self.queried.windows(2).map(gap).collect();
        let widest = (0..gaps.len()).max_by(|&a, &b| gaps[a].total_cmp(&gaps[b]))?;
        (ln_sum(gaps.into_iter()) > ln_w(&floors) + libm::log(tolerance - 1.0)).then(|| {
            let level = self.queried[widest].midpoint(self.queried[widest + 1]);
            self.queried.insert(widest + 1, level);
            level
        })
    }

    fn finding(&self, is_dense: bool) -> Finding {
        let floors = self.floors();
        let mut guesses = floors.clone();
        for ends in self.queried.windows(2).filter(|ends| floors[ends[1]].is_finite()) {
            let slope = (floors[ends[1]] - floors[ends[0]]) / (ends[1] - ends[0]) as f64;
            for (guess, step) in guesses[ends[0]..ends[1]].iter_mut().zip(0..) {
                *guess = guess.max(floors[ends[0]] + slope * f64::from(step));
            }
        }
        let ceilings = (0..floors.len()).scan(f64::INFINITY, |least, level| {
            *least = least.min(self.upper_median(level));
            Some(*least)
        });
        let (least, most) = (ln_w(&floors), if is_dense { ln_w(&ceilings.collect::<Vec<_>>()) } else { f64::INFINITY });
        let is_two_sided = most - least <= libm::log(SKIPPING) + 0.01;
        Finding { estimate: ln_w(&guesses), lower: least - 2.0 * LN_2, upper: most + 3.0 * LN_2, is_two_sided }
    }
}

/// The logarithm of the number of points that a level's median stands for.
fn ln_width(level: usize) -> f64 {
    level.saturating_sub(1) as f64 * LN_2
}

fn ln_w(medians: &[f64]) -> f64 {
    ln_sum(medians.iter().enumerate().map(|(level, median)| ln_width(level) + median))
}
