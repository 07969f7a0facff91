//! No oracle's interval ever misses.

use partita::exact::Exact;
use partita::jvv::oracle::{Query, Verdict};
use partita::jvv::{Accuracy, Inference, Scene};
use partita::model::{Lattice, families};
use partita::{Control, Error, Guarantee, Interval, Seed, Stop};
use rand::RngExt;

use crate::common::{self, Enumeration, on_threads};
use crate::models::{covers, only, oracles, varied};

const ANYTHING: Interval = Interval { lower: 0.0, upper: 1.0 };

#[test]
fn every_level_of_every_oracle_holds_under_random_pins() {
    let (control, mut open_intervals, mut walks) = (&Control::default(), 0, 0);
    for seed in 0..1500 {
        let model = varied(seed);
        let law = Enumeration::of(&model);
        let scene = match Scene::new(&model, control) {
            Err(Error::Infeasible) if !law.is_feasible() => continue,
            scene => scene.unwrap(),
        };
        assert!(law.is_feasible(), "seed {seed}");
        let mut rng = Seed::from(seed).rng(9);
        let state = partita::search::feasible_state(&model, Seed::from(seed), control).unwrap();
        let variable = rng.random_range(0..state.len());
        if law.marginal(variable).iter().filter(|&&p| p > 0.0).count() < 2 {
            continue;
        }
        let pins: Vec<_> =
            (0..state.len()).map(|v| (v != variable && rng.random_bool(0.2)).then(|| state[v])).collect();
        let pinned = pins.iter().enumerate().filter_map(|(v, state)| Some((v, (*state)?.into())));
        let truth = Enumeration::of(&model.given(pinned).unwrap()).marginal(variable);
        let rounding = if seed % 6 < 4 { 1e-14 } else { 1e-11 };

        for (name, mut oracle) in oracles(&scene) {
            walks += usize::from(name == "walks");
            for level in 0.. {
                let mut bounds = vec![ANYTHING; truth.len()];
                let query = Query { variable, pins: &|v| pins[v], level, budget: 1 << 30, control };
                let verdict = oracle.narrow(query, &mut bounds).unwrap().verdict;
                let holds = bounds.iter().zip(&truth).all(|(&bounds, &p)| covers(bounds, p, rounding));
                assert!(holds, "seed {seed}, {name}, level {level}: {bounds:?} against {truth:?}");
                if verdict != Verdict::Bounded {
                    let is_tight = bounds.iter().all(|bounds| bounds.upper - bounds.lower < 1e-9);
                    assert!(
                        is_tight && verdict != Verdict::TooCostly || (name, seed % 6) == ("walks", 5),
                        "seed {seed}, {name}"
                    );
                    break;
                }
                open_intervals += 1;
            }
        }
    }
    assert!(open_intervals > 2000 && walks > 400, "{open_intervals} open intervals, {walks} trees of walks");
}

#[test]
fn a_walk_that_runs_out_of_budget_still_gives_true_bounds() {
    let (model, control) =
        (families::ising_with(Lattice::grid(5, 5), 0.3, |_| 1.0, |_| 0.4).unwrap(), &Control::default());
    let truth = Exact::default().marginals(&model, Seed::from(0), control).unwrap().value.marginals.of(12)[1];
    let (_, mut walks) = oracles(&Scene::new(&model, control).unwrap()).pop().unwrap();
    for budget in [1, 30, 300, 3000] {
        let mut bounds = [ANYTHING; 2];
        let reply = walks.narrow(Query { variable: 12, pins: &|_| None, level: 20, budget, control }, &mut bounds);
        assert_eq!(reply.unwrap().verdict, Verdict::TooCostly);
        assert!(bounds[1].contains(truth) && bounds[1].lower > 0.0);
    }
}

#[test]
fn marginals_reach_the_accuracy_asked_for() {
    let control = &Control::default();
    for seed in 2000..2400 {
        let model = varied(seed);
        let law = Enumeration::of(&model);
        let Ok(inference) = Inference::new(&model, control) else {
            assert!(!law.is_feasible());
            continue;
        };
        for accuracy in [Accuracy::Additive(0.02), Accuracy::Multiplicative(0.02)] {
            let run = inference.marginals(0..model.variable_count(), accuracy, control).unwrap();
            assert_eq!((run.stop, run.value.guarantee()), (Stop::Finished, Guarantee::Certified));
            for (variable, estimates) in run.value.iter() {
                assert!((estimates.iter().sum::<f64>() - 1.0).abs() < 1e-9);
                for ((&bounds, &estimate), truth) in
                    run.value.bounds(variable).unwrap().iter().zip(estimates).zip(law.marginal(variable))
                {
                    assert!(covers(bounds, truth, 1e-11) && bounds.contains(estimate), "seed {seed}");
                    assert!(match accuracy {
                        Accuracy::Additive(_) => bounds.upper - bounds.lower <= 0.04,
                        Accuracy::Multiplicative(_) => bounds.upper <= 1.02 * bounds.lower + 1e-300,
                    });
                }
            }
        }
    }
}

#[test]
fn bounds_are_rounded_outwards() {
    // One third is not a float, so a point cannot hold it. `mul_add` compares without rounding.
    for name in ["walks", "balls", "component"] {
        let inference = only(name, &common::path(2, common::EXCLUSION));
        let marginals = inference.marginals([0], Accuracy::Additive(1e-30), &Control::default()).unwrap().value;
        let Interval { lower, upper } = marginals.bounds(0).unwrap()[1];
        assert!(lower.mul_add(3.0, -1.0) < 0.0 && upper.mul_add(3.0, -1.0) > 0.0 && upper - lower < 1e-9, "{name}");
    }
}

#[test]
fn balls_hold_on_lattices_with_and_without_frustration() {
    let control = &Control::default();
    for seed in 0..6 {
        let [mut couplings, mut fields] = [0, 1].map(|stream| Seed::from(seed).rng(stream));
        let lattice = Lattice::grid(9, 9);
        let model = match seed % 3 {
            0 => families::hardcore(lattice, 1.0 + seed as f64),
            1 => families::ising_with(lattice, 0.3, |_| -1.0, |_| fields.random_range(-1.0..1.0)),
            _ => families::ising_with(lattice, 0.3, |_| couplings.random_range(-1.0..1.0), |_| 0.3),
        };
        let model = model.unwrap().given([(22, 1), (58, 0)]).unwrap();
        let truth = Exact::default().marginals(&model, Seed::from(0), control).unwrap().value.marginals.of(40)[1];
        let (_, mut balls) = oracles(&Scene::new(&model, control).unwrap()).remove(0);
        for level in 0..if seed % 3 == 2 { 2 } else { 7 } {
            let mut bounds = [ANYTHING; 2];
            let reply =
                balls.narrow(Query { variable: 40, pins: &|_| None, level, budget: 1 << 22, control }, &mut bounds);
            assert_eq!(reply.unwrap().verdict, Verdict::Bounded);
            assert!(bounds[1].contains(truth), "seed {seed}, level {level}");
        }
    }
}

#[test]
fn the_work_of_a_marginal_does_not_grow_with_the_model() {
    let query = |side: usize| {
        let (model, control) = (families::hardcore(Lattice::grid(side, side), 1.0).unwrap(), &Control::default());
        let centre = side / 2 * (side + 1);
        let run =
            Inference::new(&model, control).unwrap().marginals([centre], Accuracy::Additive(1e-3), control).unwrap();
        (run.work, run.value.bounds(centre).unwrap().to_vec())
    };
    let (small, large) = (query(150), query(400));
    assert_eq!(small, large);
    // The density of hard squares, from Baxter's corner transfer matrices.
    assert!(small.1[1].contains(0.226_570_8));
}

#[test]
fn threads_do_not_change_the_bounds() {
    let model = families::potts(Lattice::grid(12, 12), 3, 0.2).unwrap().given([(50, 1)]).unwrap();
    let control = Control::default().with_work_limit(1 << 22);
    let run =
        || Inference::new(&model, &control).unwrap().marginals(0..144, Accuracy::Additive(0.01), &control).unwrap();
    assert_eq!(on_threads(1, run), on_threads(3, run));
}
