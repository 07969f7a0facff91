use partita::variational::Importance;
use partita::{Control, Estimator, LnZ, Model, Seed};

use crate::common::on_threads;
use crate::{exact_ln_z, wide_model};

/// The memory limit keeps the mini-buckets split.
fn sampled(model: &Model, seed: u64, work: u64) -> LnZ {
    let control = Control::default().with_memory_limit(50_000).with_work_limit(work);
    Importance { epsilon: 1e-6, delta: 0.1 }.estimate(model, Seed::from(seed), &control).unwrap().value
}

/// At a true rate of 0.1, more than 42 misses in 200 have probability below 1e-5.
#[test]
fn probable_bounds_and_error_bars_cover_as_often_as_they_say() {
    let (mut misses, mut scores) = (0, Vec::new());
    for seed in 0..200 {
        let model = wide_model(seed, 22, 0.7, seed % 2 == 0);
        let (truth, found) = (exact_ln_z(&model), sampled(&model, seed, 5_000_000));
        misses += u32::from(found.probable.is_some_and(|(bounds, _)| !bounds.contains(truth)));
        scores
            .extend(found.std_error.filter(|_| found.probable.is_some()).map(|error| (found.estimate - truth) / error));
    }
    assert!(misses <= 42 && scores.len() > 150, "{misses} misses, {} error bars", scores.len());
    // A bias of half a standard error would fail this.
    let moment = |power| scores.iter().map(|score| score.powi(power)).sum::<f64>() / scores.len() as f64;
    assert!(moment(1).abs() < 0.4 && (0.5..1.8).contains(&moment(2)), "{} {}", moment(1), moment(2));
}

#[test]
fn a_seed_gives_one_answer_on_any_number_of_threads() {
    let model = wide_model(5, 22, 1.0, true);
    let [one, three] = [1, 3].map(|threads| on_threads(threads, || sampled(&model, 9, 30_000_000)));
    assert_eq!(one, three);
    assert_ne!(one.estimate, sampled(&model, 10, 30_000_000).estimate);
}
