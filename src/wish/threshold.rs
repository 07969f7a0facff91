//! Threshold sums: unbiased estimates of Z from all the points of a band in each cell.
//!
//! For a threshold τ, level 0 takes the points with f ≥ τ, and level i those of its cell with
//! τ/2ⁱ ≤ f < 2τ/2ⁱ. Y = Σ 2ⁱ f has mean Z, and with dense cells a variance of at most 2τZ. A
//! missed point only lowers Y.

use std::f64::consts::LN_2;

use hashbrown::HashSet;

use super::trials::{Bench, EXTRA_LEVELS, FIRST_EFFORT, Finding, GROWTH, ln_sum, median};
use super::{Cell, chain};
use crate::Seed;
use crate::hashing::majority;

/// The work spent on the chains that set the threshold, if they do not settle sooner.
const PILOT_WORK: u64 = 50_000_000;
/// The sums in an epoch of the lower bound, the most epochs, and the points sought for each sum.
const BETS: u64 = 16;
const EPOCHS: u64 = 16;
const POINTS: f64 = 12.0;

/// One level of one sum.
struct Band {
    level: usize,
    /// Of its sum, whose cells are independent of all others.
    seed: Seed,
    found: HashSet<Box<[u64]>>,
    /// ln Σ 2ⁱ f over them.
    ln_total: f64,
    is_complete: bool,
}

/// Several sums with one threshold.
struct Sums {
    ln_threshold: f64,
    bands: Vec<Band>,
    levels: usize,
}

impl Sums {
    fn new(bench: &Bench<'_>, count: u64, ln_threshold: f64, seed: Seed) -> Self {
        let levels = bench.optimiser.bits() + EXTRA_LEVELS + 1;
        let band = |seed, level| {
            let is_complete = ln_threshold - level as f64 * LN_2 > bench.summit.1;
            Band { level, seed, found: HashSet::new(), ln_total: f64::NEG_INFINITY, is_complete }
        };
        let seeds = (0..count).map(|sum| seed.child(sum));
        let bands = seeds.flat_map(|seed| (0..levels).map(move |level| band(seed, level))).collect();
        Self { ln_threshold, bands, levels }
    }

    /// Searches each band that is not complete, with the effort of its level.
    fn search(&mut self, bench: &mut Bench<'_>, effort: impl Fn(usize) -> u64 + Sync) {
        let (ln_threshold, bits) = (self.ln_threshold, bench.optimiser.bits());
        let held: usize = self.bands.iter().map(|band| band.found.len()).sum();
        let room = (bench.control.memory_limit() / (64 + bits as u64 / 8)).saturating_sub(held as u64);
        let due: Vec<_> = self.bands.iter_mut().filter(|band| !band.is_complete).collect();
        let room = (room / due.len().max(1) as u64) as usize;
        bench.each(due, |bench, band, share| {
            let edge = |level: usize| ln_threshold - level as f64 * LN_2;
            let (floor, top) = (edge(band.level), band.level.checked_sub(1).map_or(f64::INFINITY, edge));
            let (cell, effort) = (Cell::random(bits, band.level, bench.code, band.seed), effort(band.level).min(share));
            let (seed, most) = (band.seed.child(effort).child(band.level as u64), band.found.len() + room);
            let searched = bench.search(&cell, (floor, effort, seed), |point, ln_weight| {
                if ln_weight < top && band.found.insert(point.into()) {
                    band.ln_total = ln_sum([band.ln_total, ln_weight + band.level as f64 * LN_2].into_iter());
                }
                if band.found.len() > most { f64::INFINITY } else { floor }
            });
            band.is_complete = searched.is_complete && band.found.len() <= most;
            if band.is_complete {
                band.found = HashSet::new();
            }
            searched.work + (band.level * bits) as u64
        });
    }

    /// Each ln Y so far, and whether it is final.
    fn totals(&self) -> impl Iterator<Item = (f64, bool)> {
        let total = |bands: &[Band]| ln_sum(bands.iter().map(|band| band.ln_total));
        self.bands.chunks_exact(self.levels).map(move |bands| (total(bands), bands.iter().all(|band| band.is_complete)))
    }
}

/// Z within a factor 1 + `epsilon`: the median of a few sums, with a threshold set by chains.
pub(super) fn estimate(bench: &mut Bench<'_>, epsilon: f64, delta: f64, seed: Seed) -> Finding {
    let pilot = chain::estimate(bench, delta / 4.0, PILOT_WORK, seed.child(0));
    if bench.stop().is_some() || !pilot.lower.is_finite() {
        return Finding { is_two_sided: false, ..pilot };
    }
    let (count, chance) = cheapest_median(0.75 * delta);
    // By Chebyshev, a sum is off by more than `error` times Z with at most that chance.
    let error = epsilon / (1.0 + epsilon);
    let ln_threshold = pilot.lower.max(bench.summit.0) + libm::log(chance / 2.0) + 2.0 * libm::log(error);
    let (mut sums, mut effort) = (Sums::new(bench, count, ln_threshold, seed.child(1)), 10 * FIRST_EFFORT);
    while bench.stop().is_none() && !sums.totals().all(|(_, is_final)| is_final) {
        bench.control.report("threshold sum", effort, None);
        sums.search(bench, |_| effort);
        effort = effort.saturating_mul(GROWTH * GROWTH);
    }
    let least = median(sums.totals().map(|(total, _)| total));
    let most = median(sums.totals().map(|(total, is_final)| if is_final { total } else { f64::INFINITY }));
    let (lower, upper) = if bench.is_dense() {
        let cut_off = ln_threshold - EXTRA_LEVELS as f64 * LN_2;
        (least - libm::log1p(error), ln_sum([most, cut_off].into_iter()) + libm::log1p(epsilon))
    } else {
        (least + libm::log(chance), f64::INFINITY)
    };
    Finding {
        estimate: if most == least { least } else { least.max(pilot.estimate) },
        lower: lower.max(pilot.lower),
        upper: upper.min(pilot.upper),
        is_two_sided: most == least && bench.is_dense(),
    }
}

/// The number of sums, and the chance that each may fail, that list the fewest points in all.
fn cheapest_median(delta: f64) -> (u64, f64) {
    let allowed = |count: u64| {
        let (mut enough, mut too_much) = (0.0, 0.5);
        for _ in 0..40 {
            let chance: f64 = f64::midpoint(enough, too_much);
            *if majority(count, chance) <= delta { &mut enough } else { &mut too_much } = chance;
        }
        (count, enough)
    };
    let cost = |&(count, chance): &(u64, f64)| count as f64 / chance;
    (1..200).step_by(2).map(allowed).min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("some counts")
}

/// A lower bound that rises for as long as it is given time. Each epoch draws fresh sums, with
/// more effort, where the last one found its points.
pub(super) fn lower_bound(bench: &mut Bench<'_>, delta: f64, seed: Seed) -> Finding {
    let pilot = chain::estimate(bench, delta / 4.0, PILOT_WORK, seed.child(0));
    let mut finding = Finding { upper: f64::INFINITY, is_two_sided: false, ..pilot };
    let (mut effort, mut fruitful, mut points) = (FIRST_EFFORT, 0..usize::MAX, POINTS);
    for epoch in 1..=EPOCHS {
        if bench.stop().is_some() || !finding.estimate.is_finite() {
            break;
        }
        bench.control.report("lower bound", epoch, None);
        let mut sums = Sums::new(bench, BETS, finding.estimate - libm::log(points), seed.child(epoch));
        sums.search(bench, |level| if fruitful.contains(&level) { effort } else { effort / 16 });
        let totals: Vec<f64> = sums.totals().map(|(total, _)| total).collect();
        finding.lower = finding.lower.max(bet(&totals, 0.75 * delta / EPOCHS as f64));
        let mean = ln_sum(totals.into_iter()) - libm::log(BETS as f64);
        let is_whole = bench.stop().is_none() && mean.is_finite();
        finding.estimate = if is_whole { mean } else { mean.max(finding.estimate) };
        if sums.totals().all(|(_, is_final)| is_final) {
            // More effort would find nothing more; only steadier sums can help, and not for long.
            if points > POINTS {
                break;
            }
            points *= 8.0;
        }
        let mut levels: Vec<_> =
            sums.bands.iter().filter(|band| band.ln_total.is_finite()).map(|band| band.level).collect();
        levels.sort_unstable();
        if !levels.is_empty() {
            fruitful = levels[levels.len() / 50].saturating_sub(1)..levels[levels.len() - 1] + 2;
        }
        effort = effort.saturating_mul(GROWTH);
    }
    finding
}

/// The greatest ln z at which a gambler who stakes half on each Y exceeding z ends with 1/`delta`.
/// If the Y have mean at most Z, that wealth at z = Z is a supermartingale (Ville).
fn bet(ln_values: &[f64], delta: f64) -> f64 {
    let wins = |ln_z: f64| {
        let factors = ln_values.iter().map(|value| ln_sum([0.0, value - ln_z].into_iter()) - LN_2);
        factors.sum::<f64>() >= -libm::log(delta)
    };
    let mut too_high = ln_values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let mut sure = too_high + libm::log(delta) - (ln_values.len() + 1) as f64 * LN_2;
    for _ in 0..40 * usize::from(sure.is_finite()) {
        let middle = sure.midpoint(too_high);
        *if wins(middle) { &mut sure } else { &mut too_high } = middle;
    }
    sure
}
