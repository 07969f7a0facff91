//! Plausible variants of the parallel chains that have the wrong law.
//!
//! A plain reference round is written out here, with a switch for each mistake. Every mistake must
//! fail the joint-law test that the library passes on the same model, and one round of the library
//! must have the reference's transition probabilities.

use partita::glauber::Schedule;
use partita::local_metropolis::Filter;
use partita::model::Table;
use partita::{Control, Model, Sampler, Seed, State};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::common::{ASYMMETRIC, EXCLUSION, Enumeration, FALSE_ALARM, chi_square_p_value, model, path};
use crate::{Kind, options};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trap {
    None,
    SwappedArguments,
    ClampedWeights,
    CoinPerEndpoint,
    NoAllNewCorner,
    OnlyAllNewCorner,
    OrdinaryRatio,
    SkipsPartlyIdleFactors,
    OnlyAllNewAndOneNewCorners,
    NeighboursUpdateTogether,
}

/// The chance that a factor passes, over variables with uniform proposals.
fn pass_chance(
    model: &Model,
    index: usize,
    old: &[State],
    proposed: &[Option<State>],
    filter: Filter,
    trap: Trap,
) -> f64 {
    let factor = model.factor(index);
    let Table::Dense(table) = factor.table else { unreachable!() };
    let top = table.iter().copied().fold(0.0, f64::max);
    let variable = |at: usize| factor.scope[at] as usize;
    let active =
        (0..factor.scope.len()).filter(|&at| proposed[variable(at)].is_some()).fold(0usize, |set, at| set | 1 << at);
    let state = |corner: usize, at: usize| {
        if corner >> at & 1 == 1 { proposed[variable(at)].unwrap() } else { old[variable(at)] }
    };
    let weight = |corner: usize| match trap {
        Trap::SwappedArguments if corner == 1 => factor.weight_with(|at| state(corner, 1 - at)) / top,
        Trap::ClampedWeights => factor.weight_with(|at| state(corner, at)).min(1.0),
        _ => factor.weight_with(|at| state(corner, at)) / top,
    };
    let corners = (1..=active).filter(|corner| corner & !active == 0).filter(|&corner| match trap {
        Trap::NoAllNewCorner => corner != active,
        Trap::OnlyAllNewCorner => corner == active,
        Trap::OnlyAllNewAndOneNewCorners => corner == active || corner.count_ones() == 1,
        _ => true,
    });
    match (trap, filter) {
        (Trap::SkipsPartlyIdleFactors, _) if active.count_ones() < factor.scope.len() as u32 => 1.0,
        (Trap::OrdinaryRatio, _) => (weight(active) / weight(0)).min(1.0),
        (_, Filter::Product) => corners.map(weight).product(),
        (_, Filter::Minimum) => corners.map(weight).fold(weight(0), f64::min) / weight(0),
    }
}

fn reference_round(model: &Model, state: &mut [State], activity: f64, trap: Trap, rng: &mut ChaCha8Rng) {
    if trap == Trap::NeighboursUpdateTogether {
        let old = state.to_vec();
        for (variable, value) in state.iter_mut().enumerate() {
            let weight = |own| {
                let factors = model.factors();
                factors
                    .map(|f| {
                        f.weight_with(
                            |at| if f.scope[at] as usize == variable { own } else { old[f.scope[at] as usize] },
                        )
                    })
                    .product::<f64>()
            };
            *value = rng.random_bool(weight(1) / (weight(0) + weight(1))).into();
        }
        return;
    }
    let proposed: Vec<_> = state.iter().map(|_| rng.random_bool(activity).then(|| rng.random_range(0..2))).collect();
    let mut adopted = proposed.clone();
    for index in 0..model.factor_count() {
        let chance = pass_chance(model, index, state, &proposed, Filter::Product, trap);
        let mut coin: f64 = rng.random();
        for &variable in model.scope(index) {
            if trap == Trap::CoinPerEndpoint {
                coin = rng.random();
            }
            adopted[variable as usize].take_if(|_| coin >= chance);
        }
    }
    state.iter_mut().zip(adopted).for_each(|(value, adopted)| *value = adopted.unwrap_or(*value));
}

fn ternary() -> Model {
    model(&[2; 3], &[(&[0, 1, 2], &[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.25])])
}

#[test]
fn every_trap_fails_the_test_that_the_library_passes() {
    let (asymmetric, hardcore) = (path(2, ASYMMETRIC), path(3, EXCLUSION));
    let cases = [
        (Trap::None, &asymmetric, 1.0, 10_000),
        (Trap::SwappedArguments, &asymmetric, 1.0, 2_000),
        (Trap::ClampedWeights, &asymmetric, 1.0, 2_000),
        (Trap::CoinPerEndpoint, &asymmetric, 1.0, 60_000),
        (Trap::NoAllNewCorner, &asymmetric, 1.0, 2_000),
        (Trap::OnlyAllNewCorner, &hardcore, 1.0, 6_000),
        (Trap::OrdinaryRatio, &hardcore, 1.0, 6_000),
        (Trap::SkipsPartlyIdleFactors, &asymmetric, 0.5, 2_000),
        (Trap::OnlyAllNewAndOneNewCorners, &ternary(), 1.0, 6_000),
        (Trap::NeighboursUpdateTogether, &asymmetric, 1.0, 2_000),
    ];
    for (trap, model, activity, draws) in cases {
        let (law, mut rng) = (Enumeration::of(model), Seed::from(1).rng(0));
        let mut state = vec![0; model.variable_count()];
        let planted: Vec<Vec<State>> = (0..draws)
            .map(|_| {
                (0..60).for_each(|_| reference_round(model, &mut state, activity, trap, &mut rng));
                state.clone()
            })
            .collect();
        let p = law.p_value(planted.iter().map(Vec::as_slice));
        assert_eq!(p > FALSE_ALARM, trap == Trap::None, "{trap:?}: p = {p}");

        let kinds = match trap {
            Trap::NeighboursUpdateTogether => [Schedule::Luby, Schedule::Chromatic].map(Kind::Single),
            _ => [Filter::Product, Filter::Minimum].map(|filter| Kind::Local(filter, activity)),
        };
        for kind in kinds {
            let real = kind.start(model, options(draws, 300), 2).draws(draws as u64, &Control::default()).unwrap();
            assert!(law.p_value(real.iter()) > FALSE_ALARM, "{kind:?} where {trap:?} fails");
        }
    }
}

/// The law of one round from `old`, summed over all proposals and coins.
fn transition(model: &Model, law: &Enumeration, old: &[State], filter: Filter, activity: f64) -> Vec<f64> {
    let mut row = vec![0.0; law.probabilities.len()];
    for choice in 0..3usize.pow(old.len() as u32) {
        let proposed: Vec<_> =
            (0..old.len() as u32).map(|v| [None, Some(0), Some(1)][choice / 3usize.pow(v) % 3]).collect();
        let chance: f64 =
            proposed.iter().map(|state| if state.is_some() { activity / 2.0 } else { 1.0 - activity }).product();
        for failures in 0..1 << model.factor_count() {
            let mut next: Vec<State> = old.iter().zip(&proposed).map(|(&old, new)| new.unwrap_or(old)).collect();
            let mut chance = chance;
            for index in 0..model.factor_count() {
                let pass = pass_chance(model, index, old, &proposed, filter, Trap::None);
                if failures >> index & 1 == 1 {
                    model.scope(index).iter().for_each(|&v| next[v as usize] = old[v as usize]);
                }
                chance *= if failures >> index & 1 == 1 { 1.0 - pass } else { pass };
            }
            row[law.index(&next)] += chance;
        }
    }
    row
}

#[test]
fn one_round_has_the_specified_transition_probabilities() {
    const CHAINS: usize = 20_000;
    for model in [path(3, ASYMMETRIC), path(3, EXCLUSION), ternary()] {
        let law = Enumeration::of(&model);
        for (filter, activity) in
            [(Filter::Product, 1.0), (Filter::Product, 0.7), (Filter::Minimum, 1.0), (Filter::Minimum, 0.7)]
        {
            let mut chains = Kind::Local(filter, activity).start(&model, options(CHAINS, 0), 3);
            for old in (0..8).map(|index| law.state(index)).filter(|state| model.is_feasible(state)) {
                (0..CHAINS).for_each(|chain| chains.set_state(chain, &old).unwrap());
                let mut counts = [0.0; 8];
                chains
                    .sample(CHAINS as u64, &mut |draw: &[State]| counts[law.index(draw)] += 1.0, &Control::default())
                    .unwrap();
                let p = chi_square_p_value(&counts, &transition(&model, &law, &old, filter, activity));
                assert!(p > FALSE_ALARM, "{filter:?}, activity {activity}, from {old:?}: p = {p}");
            }
        }
    }
}
