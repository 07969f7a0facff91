//! The regime report.

use partita::jvv::{Regime, uniqueness_threshold};
use partita::model::{Lattice, families};
use partita::{Control, Model, State};

use crate::common::{self, Enumeration, random_model};
use crate::models::varied;

fn regime(model: &Model) -> Regime {
    Regime::of(model, &Control::default()).unwrap()
}

/// The largest total influence by its definition, over pairs of feasible states.
fn influence(model: &Model) -> f64 {
    let law = Enumeration::of(model);
    let conditional = |state: &[State], variable: usize| {
        let with = |value| [&state[..variable], &[value], &state[variable + 1..]].concat();
        let weights: Vec<f64> =
            (0..law.domains[variable]).map(|value| law.probabilities[law.index(&with(value))]).collect();
        weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect::<Vec<_>>()
    };
    let pair = |variable: usize, other: usize| {
        let mut most = 0f64;
        for mut state in (0..law.probabilities.len()).map(|index| law.state(index)) {
            let first = conditional(&state, variable);
            for value in 0..state[other] {
                state[other] = value;
                // An infeasible surrounding gives NaN, which `max` skips.
                most =
                    most.max(first.iter().zip(conditional(&state, variable)).map(|(a, b)| (a - b).abs() / 2.0).sum());
            }
        }
        most
    };
    let variables = || 0..model.variable_count();
    variables().map(|v| variables().filter(|&u| u != v).map(|u| pair(v, u)).sum()).fold(0.0, f64::max)
}

#[test]
fn the_reported_influence_is_an_upper_bound() {
    for seed in 0..150 {
        let model = if seed % 6 < 4 { varied(seed) } else { random_model(seed, false) };
        if model.variable_count() <= 7 && Enumeration::of(&model).is_feasible() {
            assert!(regime(&model).dobrushin >= influence(&model) - 1e-9, "seed {seed}");
        }
    }
}

#[test]
fn the_classic_models_have_their_known_figures() {
    let (lattice, is_near) = (Lattice::torus(6, 6), |a: f64, b: f64| (a - b).abs() < 1e-9);
    assert!(is_near(regime(&families::ising(lattice, 0.2).unwrap()).dobrushin, 4.0 * 0.2f64.tanh()));
    assert!(is_near(regime(&families::potts(lattice, 3, 0.4).unwrap()).dobrushin, 4.0 * 0.2f64.tanh()));
    assert!(regime(&families::ising(lattice, 0.038).unwrap()).resampling.holds());
    assert!(!regime(&families::ising(lattice, 0.039).unwrap()).resampling.holds());
    assert!(is_near(uniqueness_threshold(3), 4.0) && is_near(uniqueness_threshold(4), 27.0 / 16.0));
    for (lambda, is_unique) in [(1.68, true), (1.69, false)] {
        let regime = regime(&families::hardcore(lattice, lambda).unwrap());
        let hardcore = regime.hardcore.unwrap();
        assert!(is_near(regime.dobrushin, 4.0 * lambda / (1.0 + lambda)) && is_near(hardcore.activity, lambda));
        assert_eq!((hardcore.degree, hardcore.is_unique()), (4, is_unique));
    }
    // State 0 is the occupied one here, and the activity is spread over the edges.
    assert!(is_near(regime(&common::path(4, [0.0, 3.0, 3.0, 1.0])).hardcore.unwrap().activity, 9.0));
    assert_eq!(regime(&families::ising(lattice, 0.2).unwrap()).hardcore, None);
}
