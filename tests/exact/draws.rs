//! The joint law of exact draws. Each check of a law fails a correct sampler with chance `FALSE_ALARM`.

use partita::exact::Task;
use partita::{Control, Draws, Error, Law, Method, Model, Seed};

use crate::common::{self, Enumeration, FALSE_ALARM};
use crate::{EXACT, models, seed};

fn draws(model: &Model, n: u64, seed: u64, control: &Control) -> Draws {
    EXACT.start(model, Seed::from(seed), control).unwrap().draws(n, control).unwrap()
}

#[test]
fn draws_follow_the_joint_law() {
    let small = (0..150).map(|seed| common::random_model(seed, seed % 3 > 0));
    let dense = (0..12).map(|seed| models::tangle(seed, 2000, (0.5, 0.1)));
    let hard = (0..20).flat_map(|seed| [models::paired(seed), models::formula(seed, 8)]);
    for (model, seed) in small.chain(dense).chain(hard).chain([models::network(1, 8, 3)]).zip(0..) {
        let law = Enumeration::of(&model);
        if law.is_feasible() {
            assert!(law.p_value(draws(&model, 20_000, seed, &Control::default()).iter()) > FALSE_ALARM, "model {seed}");
        } else {
            assert!(matches!(EXACT.start(&model, Seed::from(seed), &Control::default()), Err(Error::Infeasible)));
        }
    }
}

#[test]
fn a_planted_bias_fails_the_same_check() {
    let cycle = |last: &[f64]| {
        let table = &common::ASYMMETRIC[..];
        common::model(&[2; 4], &[(&[0, 1], table), (&[1, 2], table), (&[2, 3], table), (&[3, 0], last)])
    };
    let law = Enumeration::of(&cycle(&common::ASYMMETRIC));
    let p_value = |last: &[f64]| law.p_value(draws(&cycle(last), 20_000, 1, &Control::default()).iter());
    assert!(p_value(&common::ASYMMETRIC) > FALSE_ALARM);
    assert!(p_value(&[4.0, 1.0, 2.6, 3.0]) < FALSE_ALARM);
}

#[test]
fn consecutive_draws_are_independent() {
    let model = models::glass(2, 2, 2, 0.5);
    let (law, found) = (Enumeration::of(&model), draws(&model, 100_000, 1, &Control::default()));
    let mut counts = vec![0.0; 256];
    (0..50_000).for_each(|pair| counts[16 * law.index(&found[2 * pair]) + law.index(&found[2 * pair + 1])] += 1.0);
    let expected: Vec<f64> = (0..256).map(|at| law.probabilities[at / 16] * law.probabilities[at % 16]).collect();
    assert!(common::chi_square_p_value(&counts, &expected) > FALSE_ALARM);
}

#[test]
fn draws_follow_the_law_in_slices_and_segments() {
    let scopes: Vec<Vec<usize>> = (0..10).flat_map(|a| (0..a).map(move |b| vec![a, b])).collect();
    let model = models::random_tables(1, &[2; 10], &scopes, (0.4, 0.0));
    let law = Enumeration::of(&model);
    let mut slices = Vec::new();
    for bytes in [1500, 2500, 4000, 6000] {
        let control = Control::default().with_memory_limit(bytes);
        slices.push(EXACT.forecast(&model, Task::Draws, Seed::from(bytes).child(0), &control).unwrap().slices);
        assert!(law.p_value(draws(&model, 8_000, bytes, &control).iter()) > FALSE_ALARM, "{bytes} bytes");
    }
    assert!(slices[0] > 1, "{slices:?}");
}

#[test]
fn draws_follow_the_law_beyond_the_range_of_f64() {
    let model = crate::ranges::cancelling_extremes();
    assert!(Enumeration::of(&model).p_value(draws(&model, 20_000, 1, &Control::default()).iter()) > FALSE_ALARM);
}

#[test]
fn later_calls_go_on_with_the_same_draws() {
    let (model, control) = (models::glass(5, 5, 3, 1.0), Control::default());
    let mut sampler = EXACT.start(&model, seed(), &control).unwrap();
    let mut in_pieces = Draws::default();
    for n in [1, 0, 7, 1500] {
        assert_eq!(sampler.sample(n, &mut in_pieces, &control).unwrap().value, n);
    }
    assert_eq!(sampler.law(), Law::Exact);
    assert_eq!(in_pieces, draws(&model, 1508, 1, &control));
    assert_ne!(in_pieces, draws(&model, 1508, 2, &control));
}
