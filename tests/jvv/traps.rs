//! Plausible mistakes, planted in small reference versions. Each fails a check that both its
//! reference version and the library pass.

use partita::cftp::Cftp;
use partita::jvv::oracle::{Query, Verdict};
use partita::jvv::{Accuracy, Jvv, LocalJvv, Scene, SelfReduction};
use partita::{Control, Estimator, Interval, Model, Seed, State};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::common::{ASYMMETRIC, Enumeration, FALSE_ALARM, path};
use crate::models::{hardcore, only, oracles, p_value};

const DRAWS: u64 = 30_000;

/// The p-value of the draws that `attempt` does not drop.
fn fit(model: &Model, mut attempt: impl FnMut(&mut ChaCha8Rng) -> Option<Vec<State>>) -> f64 {
    let mut rng = Seed::from(11).rng(0);
    let draws: Vec<_> = std::iter::repeat_with(|| attempt(&mut rng)).flatten().take(DRAWS as usize).collect();
    Enumeration::of(model).p_value(draws.iter().map(Vec::as_slice))
}

#[derive(Clone, Copy, PartialEq)]
enum Cycles {
    ByOrder,
    Ignored,
    AlwaysEmpty,
}

/// The chance that the last vertex of `walk` is occupied, in the tree of the hardcore triangle.
fn triangle_tree(walk: &[usize], cycles: Cycles) -> f64 {
    let (&here, earlier) = walk.split_last().unwrap();
    let others = (0..3).filter(|&other| other != here && Some(&other) != earlier.last());
    let occupied = others.filter_map(|other| match walk.iter().position(|&seen| seen == other) {
        None => Some(triangle_tree(&[walk, &[other]].concat(), cycles)),
        Some(_) if cycles == Cycles::Ignored => None,
        Some(at) => Some(f64::from(cycles == Cycles::ByOrder && here > walk[at + 1])),
    });
    let odds: f64 = occupied.map(|chance| 1.0 - chance).product();
    odds / (1.0 + odds)
}

#[test]
fn an_edge_that_closes_a_cycle_must_be_pinned_by_its_order() {
    let triangle = only("walks", &hardcore(&[(0, 1), (1, 2), (2, 0)], 1.0));
    let marginals = triangle.marginals([0], Accuracy::Additive(1e-12), &Control::default()).unwrap().value;
    let is_right = |chance: f64| (chance - 0.25).abs() < 1e-12;
    assert!(is_right(marginals.of(0)[1]) && is_right(triangle_tree(&[0], Cycles::ByOrder)));
    assert!(!is_right(triangle_tree(&[0], Cycles::Ignored)) && !is_right(triangle_tree(&[0], Cycles::AlwaysEmpty)));
}

#[derive(Clone, Copy, PartialEq)]
enum Refinement {
    SameNumber,
    FreshNumber,
    RestartAtCap,
}

#[test]
fn refinement_must_keep_its_random_number_and_never_restart() {
    let (model, control) = (path(2, ASYMMETRIC), &Control::default());
    let (_, mut walks) = oracles(&Scene::new(&model, control).unwrap()).pop().unwrap();
    let mut planted = |refinement| {
        fit(&model, |rng| {
            let mut states: Vec<State> = Vec::new();
            while states.len() < 2 {
                let mut uniform: f64 = rng.random();
                for level in 0.. {
                    let mut bounds = [Interval { lower: 0.0, upper: 1.0 }; 2];
                    let pins = &|other| states.get(other).copied();
                    let query = Query { variable: states.len(), pins, level, budget: 1 << 20, control };
                    if walks.narrow(query, &mut bounds).unwrap().verdict == Verdict::Exact
                        || !bounds[0].contains(uniform)
                    {
                        states.push((uniform > bounds[0].lower).into());
                        break;
                    }
                    match refinement {
                        Refinement::SameNumber => {}
                        Refinement::FreshNumber => uniform = rng.random(),
                        Refinement::RestartAtCap => return None,
                    }
                }
            }
            Some(states)
        })
    };
    assert!(p_value(&Jvv::default(), &model, DRAWS) > FALSE_ALARM && planted(Refinement::SameNumber) > FALSE_ALARM);
    assert!(planted(Refinement::FreshNumber) < FALSE_ALARM && planted(Refinement::RestartAtCap) < FALSE_ALARM);
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    NoWeightRatio,
    Clamped,
    SlackFromThisRun,
}

/// The chance of each state of a path's variable `at`, given the earlier ones and that the next is `beyond`.
fn conditional(model: &Model, state: &[State], at: usize, beyond: State) -> [f64; 2] {
    let weights = [0, 1].map(|value| {
        let read = |variable: usize| {
            [state[variable], value, beyond][usize::from(variable >= at) + usize::from(variable > at)]
        };
        let own = model.factors().filter(|factor| factor.scope.contains(&(at as u32)));
        own.map(|factor| factor.weight_with(|position| read(factor.scope[position] as usize))).product::<f64>()
    });
    weights.map(|weight| weight / (weights[0] + weights[1]))
}

/// The local filter on a path with estimates of radius 0, which take the next variable to be 0.
fn filtered(model: &Model, fault: Fault) -> f64 {
    let (law, count) = (Enumeration::of(model), model.variable_count());
    let estimate = |state: &[State]| {
        (0..count).map(|at| conditional(model, state, at, 0)[usize::from(state[at])]).product::<f64>()
    };
    let ratios = |target: &[State]| -> Vec<f64> {
        let hybrid = |step: usize| [&target[..step], &vec![0; count - step]].concat();
        let weight = |state: &[State]| if fault == Fault::NoWeightRatio { 1.0 } else { model.ln_weight(state).exp() };
        let excess = |step| weight(&hybrid(step)) / estimate(&hybrid(step));
        (0..count).map(|step| excess(step + 1) / excess(step)).collect()
    };
    let feasible: Vec<_> =
        (0..1 << count).map(|index| law.state(index)).filter(|state| model.is_feasible(state)).collect();
    let worst = feasible.iter().flat_map(|state| ratios(state)).fold(1.0, f64::max);
    let passes = |state: &Vec<State>| {
        let width = |at: usize| {
            let [low, high] = [0, 1].map(|beyond| conditional(model, state, at, beyond)[usize::from(state[at])]);
            (low / high).ln().abs()
        };
        let slack = match fault {
            Fault::Clamped => 1.0,
            Fault::SlackFromThisRun => (-(0..count).map(width).sum::<f64>() / count as f64).exp() / worst,
            _ => 1.0 / worst,
        };
        ratios(state).iter().map(|ratio| (slack * ratio).min(1.0)).product::<f64>()
    };
    // A draw and all its flags, in one toss for each feasible state.
    let chances: Vec<f64> = feasible.iter().map(|state| estimate(state) * passes(state)).collect();
    let most = chances.iter().copied().fold(0.0, f64::max);
    fit(model, |rng| {
        let at = rng.random_range(0..feasible.len());
        rng.random_bool(chances[at] / most).then(|| feasible[at].clone())
    })
}

#[test]
fn the_filter_needs_the_weight_ratio_and_a_slack_that_is_fixed_beforehand() {
    let cases = [
        (hardcore(&[(0, 1)], 2.0), Fault::NoWeightRatio),
        (path(2, ASYMMETRIC), Fault::Clamped),
        (path(3, ASYMMETRIC), Fault::SlackFromThisRun),
    ];
    for (model, fault) in cases {
        assert!(
            p_value(&LocalJvv::default(), &model, DRAWS) > FALSE_ALARM && filtered(&model, Fault::None) > FALSE_ALARM
        );
        assert!(filtered(&model, fault) < FALSE_ALARM);
    }
}

#[test]
fn a_count_keeps_the_constants_of_its_tables() {
    let (seed, control) = (Seed::from(1), &Control::default());
    let (model, normalised) = (path(3, ASYMMETRIC), path(3, ASYMMETRIC.map(|weight| weight / 4.0)));
    let truth = Enumeration::of(&model).ln_z;
    let reduction = SelfReduction { delta: FALSE_ALARM, block: 1, ..SelfReduction::new(&Cftp) };
    for estimator in [&Jvv::default() as &dyn Estimator, &reduction] {
        let error = |model| (estimator.estimate(model, seed, control).unwrap().value.estimate - truth).abs();
        assert!(error(&model) < 0.1 && error(&normalised) > 0.1);
    }
}
