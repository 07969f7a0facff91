//! Every kind of edit, under every engine.

use std::collections::BTreeMap;

use partita::dynamic::{Dynamic, Edit, Engine, Status};
use partita::model::{Lattice, families};
use partita::{Control, Error, Law, Model, Seed};
use rand::RngExt;

use crate::common::{ASYMMETRIC, EXCLUSION, Enumeration, FALSE_ALARM, model, on_threads, path};
use crate::mirror::Mirror;
use crate::{ENGINES, apply, p_value, start};

/// Applies random batches, and calls `check` after each that leaves the draws current.
fn follow_stream(engine: Engine, draws: usize, seed: u64, hard: bool, mut check: impl FnMut(&Dynamic, &Model)) {
    let (mut mirror, mut rng) = (Mirror::default(), Seed::from(seed).rng(0));
    let mut dynamic = start(&mirror.model(), engine, draws, seed);
    let mut reported = BTreeMap::new();
    for _ in 0..40 {
        let batch: Vec<_> = (0..rng.random_range(1..=3)).map(|_| mirror.random_edit(&mut rng, hard)).collect();
        let update = dynamic.apply(&batch, &Control::default().with_work_limit(2000 * draws as u64)).unwrap();
        let (status, edited) = (update.status, mirror.model());
        for &(variable, state) in update.changed {
            assert_ne!(reported.insert(variable, state), Some(state), "an unchanged variable was reported");
        }
        assert_eq!(status == Status::Infeasible, !Enumeration::of(&edited).is_feasible(), "{engine:?}, stream {seed}");
        assert_eq!(dynamic.draw(0).is_some(), status == Status::Current);
        if let Some(draw) = dynamic.draw(0) {
            assert!(dynamic.variables().eq(mirror.domains.keys().copied()));
            assert!(dynamic.variables().map(|variable| reported[&variable]).eq(draw), "{engine:?}, stream {seed}");
            check(&dynamic, &edited);
        }
    }
}

/// Fewer than 1,000 checks at a thousandth of the usual rate.
#[test]
fn the_joint_law_follows_streams_of_every_kind_of_edit() {
    for engine in ENGINES.into_iter().chain([Engine::Spatial { radius: 0 }, Engine::Exact]) {
        let mut checked = 0;
        // A short Gibbs run is far from the law where hard factors cut the states apart.
        for (seed, hard) in (0..3).map(|seed| (seed, seed > 0 && engine.law() == Law::Exact)) {
            follow_stream(engine, 1000, seed, hard, |dynamic, edited| {
                assert!(p_value(dynamic, edited) > FALSE_ALARM / 1000.0, "{engine:?}, stream {seed}");
                checked += 1;
            });
        }
        assert!(checked > 65, "{engine:?} was current {checked} times");
    }
}

#[test]
fn draws_are_feasible_and_the_exported_model_is_the_edited_one() {
    for engine in ENGINES.into_iter().chain([Engine::Auto, Engine::Exact]) {
        for seed in 100..140 {
            follow_stream(engine, 2, seed, true, |dynamic, edited| {
                assert!((0..2).all(|index| edited.is_feasible(&dynamic.draw(index).unwrap())), "{engine:?}, {seed}");
                let [ours, theirs] =
                    [edited, &dynamic.to_model().unwrap()].map(|model| Enumeration::of(model).probabilities);
                assert!(ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-12));
            });
        }
    }
}

#[test]
fn an_edit_that_rules_out_the_draw_or_the_model_is_survived() {
    let before = path(3, EXCLUSION);
    let occupy = |variable| Edit::Observe { variable, state: 1 };
    for engine in ENGINES {
        let mut dynamic = start(&before, engine, 5000, 1);
        assert_eq!(apply(&mut dynamic, &[occupy(1)]), Status::Current);
        assert_eq!(dynamic.marginal(0).unwrap(), [1.0, 0.0]);
        assert_eq!(apply(&mut dynamic, &[occupy(0)]), Status::Infeasible);
        assert!(dynamic.state(0).is_none() && matches!(dynamic.marginal(0), Err(Error::Infeasible)));
        assert_eq!(apply(&mut dynamic, &[Edit::SetFactor { factor: 1, weights: &ASYMMETRIC }]), Status::Infeasible);
        assert_eq!(
            apply(&mut dynamic, &[Edit::Release { variable: 1 }, Edit::Release { variable: 0 }]),
            Status::Current
        );
        let after = model(&[2; 3], &[(&[0, 1], &EXCLUSION), (&[1, 2], &ASYMMETRIC)]);
        assert!(p_value(&dynamic, &after) > FALSE_ALARM, "{engine:?}");
    }
}

#[test]
fn a_contradiction_that_spans_the_model_is_proved_and_undone() {
    const DIFFER: [f64; 4] = [0.0, 1.0, 1.0, 0.0];
    let chain = path(300, DIFFER).given([(0, 0)]).unwrap();
    for engine in [Engine::Cftp, Engine::MCMC] {
        let mut dynamic = start(&chain, engine, 1, 1);
        assert_eq!(apply(&mut dynamic, &[Edit::AddFactor { scope: &[0, 298], weights: &DIFFER }]), Status::Infeasible);
        assert_eq!(apply(&mut dynamic, &[Edit::Observe { variable: 0, state: 1 }]), Status::Infeasible);
        assert_eq!(apply(&mut dynamic, &[Edit::RemoveFactor { factor: 299 }]), Status::Current);
        assert_eq!(dynamic.state(299), Some(0));
    }
}

#[test]
fn a_model_that_starts_infeasible_can_be_mended() {
    let impossible = path(2, EXCLUSION).given([(0, 1), (1, 1)]).unwrap();
    for engine in ENGINES {
        let mut dynamic = start(&impossible, engine, 1, 1);
        assert_eq!(dynamic.status(), Status::Infeasible);
        let update = dynamic.apply(&[Edit::Release { variable: 1 }], &Control::default()).unwrap();
        assert_eq!(update.changed, [(0, 1), (1, 0)]);
    }
}

#[test]
fn a_bad_edit_changes_nothing_and_names_its_fault() {
    let bad: [(&[Edit<'_>], &str); 13] = [
        (&[Edit::RemoveFactor { factor: 9 }], "factor 9 does not exist"),
        (&[Edit::RemoveFactor { factor: 0 }, Edit::RemoveFactor { factor: 0 }], "removed (edit 2 of a batch of 2)"),
        (&[Edit::RemoveVariable { variable: 0 }, Edit::SetFactor { factor: 0, weights: &ASYMMETRIC }], "was removed"),
        (&[Edit::RemoveVariable { variable: 0 }, Edit::Release { variable: 0 }], "variable 0 was removed"),
        (&[Edit::SetFactor { factor: 0, weights: &[1.0; 3] }], "has 3 weights, but its scope needs 4"),
        (&[Edit::SetFactor { factor: 0, weights: &[1.0, f64::NAN, 1.0, 1.0] }], "entry 1 is NaN"),
        (&[Edit::AddFactor { scope: &[1, 1], weights: &ASYMMETRIC }], "names variable 1 twice"),
        (&[Edit::AddFactor { scope: &[1, usize::MAX], weights: &ASYMMETRIC }], "does not exist"),
        (&[Edit::AddVariable { states: 3 }, Edit::AddParity { scope: &[0, 3], odd: true }], "needs binary variables"),
        (&[Edit::AddVariable { states: 0 }], "has 0 states"),
        (&[Edit::Observe { variable: 0, state: 1 }, Edit::Observe { variable: 1, state: 2 }], "has no state 2"),
        (&[Edit::SetUnary { variable: 0, weights: &[1.0, -1.0] }], "entry 1 is -1"),
        (&[Edit::SetUnary { variable: 0, weights: &[1.0] }], "has 2 states, but got 1 weights"),
    ];
    for engine in ENGINES {
        let [mut tried, mut spared] = [(); 2].map(|()| start(&path(3, ASYMMETRIC), engine, 50, 1));
        for (edits, fault) in bad {
            let message = tried.apply(edits, &Control::default()).unwrap_err().to_string();
            assert!(message.contains(fault), "{message}");
        }
        let good = [Edit::AddVariable { states: 2 }, Edit::AddFactor { scope: &[3, 0], weights: &ASYMMETRIC }];
        let update = tried.apply(&good, &Control::default()).unwrap();
        assert_eq!((update.variables, update.factors), (3..4, 2..3));
        apply(&mut spared, &good);
        assert!((0..50).all(|index| tried.draw(index) == spared.draw(index)), "{engine:?}");
    }
}

#[test]
fn numbers_are_never_used_twice() {
    let mut dynamic = start(&path(3, ASYMMETRIC), Engine::Cftp, 1, 1);
    let replace = [
        Edit::RemoveVariable { variable: 2 },
        Edit::AddVariable { states: 5 },
        Edit::AddFactor { scope: &[3], weights: &[0.0, 0.0, 0.0, 0.0, 1.0] },
    ];
    assert_eq!(apply(&mut dynamic, &replace), Status::Current);
    assert_eq!((dynamic.state(2), dynamic.state(3)), (None, Some(4)));
    assert!(dynamic.apply(&[Edit::RemoveFactor { factor: 1 }], &Control::default()).is_err());
}

/// However its log was deepened, cut and rebuilt on the way, a draw depends only on the seed and the model.
#[test]
fn an_edited_log_gives_the_draw_of_a_fresh_one() {
    let torus = Lattice::torus(24, 24);
    let models = [
        families::ising(torus, 0.3),
        families::hardcore(torus, 1.2),
        families::potts(torus, 3, 0.3),
        families::colouring(torus, 14),
    ];
    for (model, edits) in models.into_iter().map(Result::unwrap).zip([6000, 3000, 300, 300]) {
        for engine in [Engine::Cftp, Engine::MCMC]
            .into_iter()
            .filter(|&engine| engine == Engine::Cftp || !model.has_hard_factors())
        {
            let (mut dynamic, mut rng) = (start(&model, engine, 1, 7), Seed::from(edits).rng(0));
            for step in 1..=edits {
                let factor = rng.random_range(0..model.factor_count());
                let partita::model::Table::Dense(original) = model.factor(factor).table else { unreachable!() };
                let vary = |&weight: &f64| weight * if model.states(0) > 3 { 2.0 } else { rng.random_range(0.8..1.25) };
                let weights: Vec<f64> = original.iter().map(vary).collect();
                let prior: Vec<f64> = (0..model.states(0)).map(|_| rng.random_range(0.8..1.25)).collect();
                let unary = Edit::SetUnary { variable: rng.random_range(0..model.variable_count()), weights: &prior };
                assert_eq!(
                    apply(&mut dynamic, &[Edit::SetFactor { factor, weights: &weights }, unary]),
                    Status::Current
                );
                if step % (edits / 3) == 0 {
                    assert_eq!(
                        dynamic.draw(0),
                        start(&dynamic.to_model().unwrap(), engine, 1, 7).draw(0),
                        "{engine:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_strong_bond_deepens_the_log_only_around_itself() {
    let model = families::ising(Lattice::torus(100, 100), 0.1).unwrap();
    let (mut dynamic, control) = (start(&model, Engine::Cftp, 1, 3), Control::default());
    let bond = Edit::SetFactor { factor: 5000, weights: &[2000.0, 1.0, 1.0, 2000.0] };
    assert_eq!(apply(&mut dynamic, &[bond]), Status::Current);
    assert_eq!(dynamic.draw(0), start(&dynamic.to_model().unwrap(), Engine::Cftp, 1, 3).draw(0));
    let remove = |factor| dynamic.apply(&[Edit::RemoveFactor { factor }], &control).unwrap().work;
    let mut far: Vec<u64> = (15_000..15_100).map(remove).collect();
    far.sort_unstable();
    assert!(far[90] < 100, "edits elsewhere took {} site updates", far[90]);
}

#[test]
fn a_long_clause_is_satisfied_by_its_last_free_literal() {
    let mut builder = Model::builder();
    builder.variables(300, 2).unwrap();
    builder.clause(&(0..300).map(|variable| (variable, variable != 200)).collect::<Vec<_>>()).unwrap();
    let others = (0..300).filter(|&variable| variable != 200);
    let (model, edits) =
        (builder.build(), others.map(|variable| Edit::Observe { variable, state: 0 }).collect::<Vec<_>>());
    for engine in ENGINES {
        let mut dynamic = start(&model, engine, 1, 1);
        assert_eq!(apply(&mut dynamic, &edits), Status::Current, "{engine:?}");
        assert_eq!(dynamic.marginal(200).unwrap(), [1.0, 0.0]);
    }
}

#[test]
fn a_redraw_is_independent_of_the_draw_before() {
    let twice = model(&[2; 4], &[(&[0, 1], &ASYMMETRIC), (&[2, 3], &ASYMMETRIC)]);
    for engine in ENGINES.into_iter().chain([Engine::Exact]) {
        let mut dynamic = start(&path(2, ASYMMETRIC), engine, 1, 1);
        let mut next = || {
            assert_eq!(dynamic.redraw(&Control::default()).unwrap().status, Status::Current);
            dynamic.draw(0).unwrap()
        };
        let pairs: Vec<_> = (0..5000).map(|_| [next(), next()].concat()).collect();
        assert!(Enumeration::of(&twice).p_value(pairs.iter().map(Vec::as_slice)) > FALSE_ALARM, "{engine:?}");
    }
}

#[test]
fn many_draws_give_marginals_and_do_not_depend_on_the_thread_count() {
    let law = Enumeration::of(&path(4, ASYMMETRIC).given([(3, 1)]).unwrap());
    for engine in ENGINES {
        let [one, three] = [1, 3].map(|threads| {
            on_threads(threads, || {
                let mut dynamic = start(&path(4, ASYMMETRIC), engine, 4000, 1);
                apply(&mut dynamic, &[Edit::Observe { variable: 3, state: 1 }]);
                dynamic.marginal(2).unwrap()
            })
        });
        assert_eq!(one, three);
        assert!((one[1] - law.marginal(2)[1]).abs() < 5.0 * 0.5 / 4000f64.sqrt(), "{engine:?}");
    }
}
