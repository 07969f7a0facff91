//! The local sampler and the network decomposition.

use partita::jvv::{Decomposition, LocalJvv};
use partita::model::{Lattice, families, random_regular};
use partita::{Control, Method, Model, Seed};

use crate::common::{self, Enumeration, FALSE_ALARM, on_threads};
use crate::models::{p_value, varied};

#[test]
fn draws_follow_the_whole_law() {
    for seed in (0..24).filter(|seed| seed % 6 < 5) {
        let model = varied(seed);
        if Enumeration::of(&model).is_feasible() {
            assert!(p_value(&LocalJvv::default(), &model, 3_000) > FALSE_ALARM, "seed {seed}");
        }
    }
}

/// With much slack the estimates are coarse, so it is the filter that makes the draws exact.
#[test]
fn attempts_are_biased_and_those_that_pass_are_not() {
    let edge: (&[usize], &[f64]) = (&[0, 1], &[1.0, 1.0, 1.0, 0.62]);
    let model = common::model(&[2, 2], &[edge, (&[0], &[1.0, 1.3]), (&[1], &[1.0, 20.0])]);
    let (law, control) = (Enumeration::of(&model), Control::default());
    let prepare = |seed| LocalJvv { slack: 2.6 }.prepare(&model, Seed::from(seed), &control).unwrap();
    let run = (0..100).map(prepare).find(|run| run.decomposition().order() == [0, 1]).unwrap();
    let attempts: Vec<_> = (0..60_000).map(|number| run.attempt(number, &control).unwrap()).collect();
    let passed = attempts.iter().filter(|attempt| attempt.failed.is_empty());
    assert!(law.p_value(attempts.iter().take(passed.clone().count()).map(|attempt| &attempt.state[..])) < FALSE_ALARM);
    assert!(law.p_value(passed.map(|attempt| &attempt.state[..])) > FALSE_ALARM);
}

#[test]
fn states_that_need_repairs_are_drawn_exactly() {
    let colouring = families::colouring(Lattice::torus(1, 5), 3).unwrap();
    let equalities = common::path(4, [2.0, 0.0, 0.0, 3.0]);
    for model in [colouring, equalities] {
        assert!(p_value(&LocalJvv::default(), &model, 5_000) > FALSE_ALARM);
    }
}

#[test]
fn clusters_run_side_by_side_and_keep_every_pair_of_neighbours_right() {
    let model = common::path(400, [1.0, 1.0, 1.3, 1.0]);
    let (control, seed) = (Control::default(), Seed::from(2));
    let run = LocalJvv::default().prepare(&model, seed, &control).unwrap();
    let parts = run.decomposition();
    assert!((0..parts.phase_count()).any(|phase| parts.clusters(phase).len() > 1));
    let draws = |threads, count| on_threads(threads, || run.sampler(&control).unwrap().draws(count, &control).unwrap());
    let many = draws(3, 25);
    assert!(draws(1, 4).iter().eq(many.iter().take(4)));

    // Pairs 8 apart are independent to within 10⁻⁸, and have the law of the middle of a short path.
    let short = Enumeration::of(&common::path(14, [1.0, 1.0, 1.3, 1.0]));
    let (mut expected, mut seen) = ([0.0; 4], [0.0; 4]);
    short.probabilities.iter().enumerate().for_each(|(index, p)| expected[index >> 6 & 3] += p);
    let pairs = many.iter().flat_map(|draw| draw[8..392].chunks(8));
    pairs.for_each(|pair| seen[usize::from(2 * pair[0] + pair[1])] += 1.0);
    assert!(common::chi_square_p_value(&seen, &expected) > FALSE_ALARM);
    let locality = run.locality();
    assert!(locality.radius < 20 && locality.rounds >= locality.phases as u64 * u64::from(locality.radius));
}

/// The trial estimates see only the isolated variables, so the radius is too small for the path.
#[test]
fn an_estimate_that_reads_into_another_cluster_waits_for_it() {
    let linked = [0, 2, 3, 4, 6, 7, 8, 10, 11, 12, 14, 15];
    let mut builder = Model::builder();
    builder.variables(16, 2).unwrap();
    for pair in linked.windows(2) {
        builder.factor(pair, &[9.0, 1.0, 1.0, 8.0]).unwrap();
    }
    let (model, control) = (builder.build(), Control::default());
    let prepare = |seed| LocalJvv::default().prepare(&model, Seed::from(seed), &control).unwrap();
    let run = (0..100).map(prepare).find(|run| run.attempt(0, &control).unwrap().waits > 0).unwrap();
    let draws = run.sampler(&control).unwrap().draws(3_000, &control).unwrap();
    let on_path: Vec<_> = draws.iter().map(|draw| linked.map(|variable| draw[variable])).collect();
    let law = Enumeration::of(&common::path(12, [9.0, 1.0, 1.0, 8.0]));
    assert!(law.p_value(on_path.iter().map(|draw| &draw[..])) > FALSE_ALARM);
    assert!(LocalJvv { slack: -1.0 }.start(&model, Seed::from(0), &control).is_err());
}

#[test]
fn clusters_of_a_phase_are_far_apart_and_cover_every_variable_once() {
    let regular = families::ising(&random_regular(300, 3, Seed::from(1)).unwrap(), 0.1).unwrap();
    let models = [families::ising(Lattice::torus(30, 30), 0.1).unwrap(), common::path(2000, [2.0; 4]), regular];
    for (model, radius) in models.iter().flat_map(|model| [(model, 1), (model, 2), (model, 3)]) {
        let parts = Decomposition::new(model, radius, Seed::from(u64::from(radius)), &Control::default()).unwrap();
        let mut order = parts.order().to_vec();
        order.sort_unstable();
        assert!(order.into_iter().eq(0..model.variable_count() as u32));
        assert!(parts.phase_count() <= 40);
        for phase in 0..parts.phase_count() {
            // The least and the greatest cluster within each distance in turn.
            let mut near = vec![(usize::MAX, 0); model.variable_count()];
            for (number, cluster) in parts.clusters(phase).enumerate() {
                cluster.iter().for_each(|&variable| near[variable as usize] = (number, number));
            }
            for _ in 0..radius {
                let before = near.clone();
                for [u, v] in
                    model.factors().flat_map(|edge| [[0, 1], [1, 0]].map(|ends| ends.map(|at| edge.scope[at] as usize)))
                {
                    near[u] = (near[u].0.min(before[v].0), near[u].1.max(before[v].1));
                }
            }
            assert!(
                parts.clusters(phase).flatten().all(|&variable| near[variable as usize].0 == near[variable as usize].1)
            );
        }
    }
}
