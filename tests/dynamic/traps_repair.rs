//! Plausible variants of the two repairing engines. Each fails a check that the engine passes.

use partita::State;
use partita::dynamic::{Edit, Engine};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::common::{ASYMMETRIC, EXCLUSION};
use crate::toy::{Toy, choose, variations};

const DRAWS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trap {
    NoCorrection,
    CorrectionAfterRedraw,
    MinimumOverTheSet,
    SetNeverGrows,
    NanPasses,
    OneEndpoint,
    NoRepair,
    PinWrittenFirst,
    FilterIgnoresLiftedZero,
    RetryFromOldState,
    CancelAndKeepOldState,
    NoFilter,
    SkipsImpossibleBoundaries,
    RedrawsOnlyTheCentre,
    FiltersBySingleSite,
    AddsOnlyNeighbours,
}

/// One round of resampling. Returns the next set.
fn round(toy: &Toy, state: &mut [State], set: &[usize], trap: Option<Trap>, rng: &mut ChaCha8Rng) -> Vec<usize> {
    let old = state.to_vec();
    set.iter().for_each(|&variable| state[variable] = rng.random_bool(toy.ones[variable]).into());
    let mut next = Vec::new();
    for edge in (0..toy.edges.len()).filter(|edge| set.contains(edge) || set.contains(&(edge + 1))) {
        let given = if trap == Some(Trap::CorrectionAfterRedraw) { &*state } else { &old };
        let varies = |end: &usize| set.contains(end) == (trap == Some(Trap::MinimumOverTheSet));
        let free: Vec<usize> = [edge, edge + 1].into_iter().filter(varies).collect();
        let least = variations(given, &free).iter().map(|varied| toy.edge(edge, varied)).fold(1.0, f64::min);
        let correction = match least / toy.edge(edge, given) {
            _ if trap == Some(Trap::NoCorrection) => 1.0,
            ratio if ratio.is_nan() && trap != Some(Trap::NanPasses) => 1.0,
            ratio => ratio,
        };
        if rng.random::<f64>() >= correction * toy.edge(edge, state) {
            next.extend(
                [edge, edge + 1].into_iter().filter(|end| trap != Some(Trap::SetNeverGrows) || set.contains(end)),
            );
        }
    }
    next.dedup();
    next
}

fn resample(toy: &Toy, mut state: Vec<State>, set: &[usize], trap: Option<Trap>, rng: &mut ChaCha8Rng) -> Vec<State> {
    let mut set = set.to_vec();
    // Some variants can loop for ever; the right one needs this many rounds with a chance below 1e-20.
    for _ in 0..300 {
        if set.is_empty() {
            break;
        }
        set = round(toy, &mut state, &set, trap, rng);
    }
    state
}

#[test]
fn resampling_needs_its_correction_and_a_set_that_grows() {
    let toy = Toy::path(3, EXCLUSION);
    let traps = [Trap::NoCorrection, Trap::CorrectionAfterRedraw, Trap::SetNeverGrows, Trap::NanPasses];
    toy.assert_exposes(&traps, 4000, |trap, rng| resample(&toy, vec![0; 3], &[0, 1, 2], trap, rng));
    toy.assert_reached(&toy, &[], Engine::Resample, DRAWS);

    let soft = Toy::path(3, ASYMMETRIC);
    soft.assert_exposes(&[Trap::MinimumOverTheSet], DRAWS, |trap, rng| {
        resample(&soft, vec![0; 3], &[0, 1, 2], trap, rng)
    });
    soft.assert_reached(&soft, &[], Engine::Resample, DRAWS);
}

#[test]
fn an_added_factor_needs_its_whole_scope_repaired() {
    let (before, after) = (Toy::path(2, [1.0; 4]), Toy::path(2, ASYMMETRIC));
    let draw = before.drawer();
    after.assert_exposes(&[Trap::OneEndpoint], DRAWS, |trap, rng| {
        resample(&after, draw(rng), if trap.is_some() { &[0] } else { &[0, 1] }, None, rng)
    });
    after.assert_reached(&before, &[Edit::AddFactor { scope: &[0, 1], weights: &ASYMMETRIC }], Engine::Resample, DRAWS);
}

#[test]
fn a_removed_factor_needs_repair_and_a_lifted_zero_never_passes_the_filter() {
    for (table, trap) in [(ASYMMETRIC, Trap::NoRepair), (EXCLUSION, Trap::FilterIgnoresLiftedZero)] {
        let (before, after) = (Toy::path(2, table), Toy::path(2, [1.0; 4]));
        let draw = before.drawer();
        after.assert_exposes(&[trap], DRAWS, |trap, rng| {
            let state = draw(rng);
            let counts = |old: &f64| *old > 0.0 || trap != Some(Trap::FilterIgnoresLiftedZero);
            let passing = before.edges[0].into_iter().filter(counts).fold(1.0, f64::min) / before.edge(0, &state);
            let passes = trap == Some(Trap::NoRepair) || rng.random_bool(passing);
            resample(&after, state, if passes { &[] } else { &[0, 1] }, None, rng)
        });
        after.assert_reached(&before, &[Edit::RemoveFactor { factor: 0 }], Engine::Resample, DRAWS);
    }
}

#[test]
fn an_observed_variable_keeps_its_old_value_for_the_first_round() {
    let before = Toy::path(2, ASYMMETRIC);
    let (after, draw) = (before.clone().with_prior(0, 1.0), before.drawer());
    after.assert_exposes(&[Trap::PinWrittenFirst], DRAWS, |trap, rng| {
        let mut state = draw(rng);
        state[0] |= State::from(trap.is_some());
        resample(&after, state, &[0], None, rng)
    });
    after.assert_reached(&before, &[Edit::Observe { variable: 0, state: 1 }], Engine::Resample, DRAWS);
}

#[test]
fn a_repair_that_meets_its_limit_may_not_go_back_to_the_old_state() {
    let before = Toy::path(2, ASYMMETRIC);
    let (after, draw) = (before.clone().with_prior(0, 0.75), before.drawer());
    after.assert_exposes(&[Trap::RetryFromOldState, Trap::CancelAndKeepOldState], DRAWS, |trap, rng| {
        let old = draw(rng);
        loop {
            let mut state = old.clone();
            let left = round(&after, &mut state, &[0], None, rng);
            match trap {
                Some(Trap::RetryFromOldState) if !left.is_empty() => {}
                Some(Trap::CancelAndKeepOldState) if !left.is_empty() => return old,
                _ => return resample(&after, state, &left, None, rng),
            }
        }
    });
    after.assert_reached(&before, &[Edit::SetUnary { variable: 0, weights: &[1.0, 3.0] }], Engine::Resample, DRAWS);
}

/// The block sampler as published, with the least marginal found over whole boundaries.
fn spatial(
    toy: &Toy,
    mut state: Vec<State>,
    set: &[usize],
    radius: usize,
    trap: Option<Trap>,
    rng: &mut ChaCha8Rng,
) -> Vec<State> {
    let mut set = set.to_vec();
    while let Some(&centre) = set.choose(rng) {
        let near = |block: &[usize], within: usize| -> Vec<usize> {
            let is_near = |variable: &usize| block.iter().any(|inner| inner.abs_diff(*variable) <= within);
            (0..toy.len())
                .filter(|variable| is_near(variable) && !set.contains(variable) && !block.contains(variable))
                .collect()
        };
        let block = [vec![centre], near(&[centre], radius)].concat();
        let weight = |block: &[usize], state: &[State]| {
            let edges = (0..toy.edges.len()).filter(|edge| block.contains(edge) || block.contains(&(edge + 1)));
            edges
                .map(|edge| toy.edge(edge, state))
                .chain(block.iter().map(|&v| toy.prior(v, state[v])))
                .product::<f64>()
        };
        let filtered = if trap == Some(Trap::FiltersBySingleSite) { &block[..1] } else { &block };
        let marginal = |state: &[State]| {
            let sum = |free| variations(state, free).iter().map(|varied| weight(filtered, varied)).sum::<f64>();
            sum(&filtered[1..]) / sum(filtered)
        };
        let marginals = variations(&state, &near(&block, 1)).into_iter().map(|varied| marginal(&varied));
        let least = marginals.filter(|&m| m > 0.0 || trap != Some(Trap::SkipsImpossibleBoundaries)).fold(1.0, f64::min);
        if trap == Some(Trap::NoFilter) || rng.random::<f64>() < least / marginal(&state) {
            let redrawn = if trap == Some(Trap::RedrawsOnlyTheCentre) { &block[..1] } else { &block };
            let mut options = variations(&state, redrawn);
            let weights: Vec<f64> = options.iter().map(|option| weight(redrawn, option)).collect();
            state = options.swap_remove(choose(&weights, rng));
            set.retain(|&variable| variable != centre);
        } else {
            let added = near(if trap == Some(Trap::AddsOnlyNeighbours) { &block[..1] } else { &block }, 1);
            set.extend(added);
        }
    }
    state
}

#[test]
fn the_block_sampler_needs_its_filter_and_its_whole_block_and_boundary() {
    let cases = [
        (Trap::NoFilter, Toy::path(2, ASYMMETRIC), 0, 2000),
        (Trap::SkipsImpossibleBoundaries, Toy::path(2, EXCLUSION), 0, 5000),
        (Trap::RedrawsOnlyTheCentre, Toy::path(2, ASYMMETRIC), 1, 2000),
        (Trap::FiltersBySingleSite, Toy::path(3, ASYMMETRIC), 1, 10_000),
        (Trap::AddsOnlyNeighbours, Toy::path(4, [1.0, 8.0, 6.0, 1.0]), 1, 60_000),
    ];
    for (trap, before, radius, draws) in cases {
        let (after, draw) = (before.clone().with_prior(0, 0.9), before.drawer());
        after.assert_exposes(&[trap], draws, |trap, rng| spatial(&after, draw(rng), &[0], radius, trap, rng));
        let edit = Edit::SetUnary { variable: 0, weights: &[0.1, 0.9] };
        after.assert_reached(&before, &[edit], Engine::Spatial { radius }, draws);
    }
}
