//! Counts and draws by hashing.

use std::time::Duration;

use partita::hashing::{AlmostUniform, Code, Hashing};
use partita::model::{Lattice, families};
use partita::{Control, Error, Estimator, Guarantee, Law, LnZ, Method, Model, Run, Seed, Stop};
use statrs::distribution::{Binomial, DiscreteCDF};

use crate::common::{ASYMMETRIC, FALSE_ALARM, on_threads, path};
use crate::formulas::{Solutions, add_gate, biased, booleans, mixed, three_cnf};

const SEEDS: u64 = 200;
const LOOSE: Hashing = Hashing { epsilon: 0.8, delta: 0.2, code: Code::Dense };

/// Checks the certain bounds of every run, and that the probable ones miss no more than `delta` explains.
fn check_coverage(runs: &[Run<LnZ>], ln_z: f64, delta: f64) {
    let holds = |lower: f64, upper: f64| lower - 1e-9 <= ln_z && ln_z <= upper + 1e-9;
    assert!(runs.iter().all(|run| holds(run.value.certified.lower, run.value.certified.upper)));
    let probable = runs.iter().filter_map(|run| run.value.probable);
    let misses = probable.filter(|(bounds, _)| !holds(bounds.lower, bounds.upper)).count() as u64;
    assert!(misses == 0 || Binomial::new(delta, SEEDS).unwrap().sf(misses - 1) > FALSE_ALARM, "{misses}");
}

/// At most two of 18 variables are true, and a gate and a few clauses break the symmetry.
fn sparse() -> Model {
    let mut builder = booleans(19);
    for (a, b, c) in (0..18).flat_map(|a| (0..a).flat_map(move |b| (0..b).map(move |c| (a, b, c)))) {
        builder.clause(&[(a, false), (b, false), (c, false)]).unwrap();
    }
    add_gate(&mut builder, 18, &[(0, false), (1, false)]);
    (2..9).for_each(|other| _ = builder.clause(&[(1, false), (other, false)]).unwrap());
    builder.build()
}

#[test]
fn small_counts_are_exact_and_others_are_near() {
    let mut exact = 0;
    for seed in 0..600 {
        let model = mixed(seed, false);
        let count = Solutions::of(&model).0.len();
        // So tight an accuracy sweeps up every solution, cell by cell.
        let settings =
            if seed % 3 == 0 { Hashing { epsilon: 1e-3, ..LOOSE } } else { Hashing { delta: 1e-9, ..LOOSE } };
        let found = settings.estimate(&model, Seed::from(seed), &Control::default()).unwrap().value;
        match found.probable {
            Some((bounds, _)) => assert!(seed % 3 != 0 && bounds.contains((count as f64).ln()), "{seed}"),
            None => assert_eq!((found.guarantee, &found.count), (Guarantee::Exact, &Some(count.into())), "{seed}"),
        }
        exact += usize::from(found.probable.is_none());
    }
    assert!((300..600).contains(&exact), "{exact}");
}

#[test]
fn intervals_cover_as_often_as_they_claim() {
    let projected = three_cnf(20, 30, 2).build().projected(0..16).unwrap();
    let mut with_parities = three_cnf(18, 14, 5);
    with_parities.parity(&[0, 3, 5, 8, 9], true).unwrap();
    with_parities.parity(&[1, 3, 4, 17], false).unwrap();
    let colourings = families::colouring(Lattice::grid(3, 4), 3).unwrap();
    for (model, settings) in [
        (&projected, LOOSE),
        (&with_parities.build(), Hashing { epsilon: 3.0, delta: 0.01, ..LOOSE }),
        (&colourings, Hashing { epsilon: 0.4, ..LOOSE }),
        (&projected, Hashing { code: Code::Ldpc { degree: 3 }, ..LOOSE }),
    ] {
        let ln_z = Solutions::of(model).total().ln();
        let run = |seed| settings.estimate(model, Seed::from(seed), &Control::default()).unwrap();
        let runs: Vec<_> = (0..SEEDS).map(run).collect();
        check_coverage(&runs, ln_z, settings.delta);
        let (is_dense, factor) = (settings.code == Code::Dense, (1.0 + settings.epsilon).ln());
        for LnZ { guarantee, probable, .. } in runs.iter().map(|run| &run.value) {
            let (bounds, delta) = probable.unwrap();
            assert_eq!((*guarantee == Guarantee::Probable, delta), (is_dense, settings.delta));
            assert!(!is_dense || bounds.upper - bounds.lower < 2.0 * factor + 1e-6);
        }
        assert!(runs.iter().filter(|run| (run.value.estimate - ln_z).abs() < factor).count() > 150);
    }
}

#[test]
fn a_run_cut_short_still_covers() {
    let model = families::hardcore(Lattice::grid(6, 6), 1.0).unwrap();
    let (ln_z, settings) = (5_598_861f64.ln(), Hashing { epsilon: 0.1, delta: 0.05, code: Code::Dense });
    let by_work = |seed: u64| Control::default().with_work_limit(20_000 + 300 * seed);
    let by_time = |seed: u64| Control::default().with_time_limit(Duration::from_micros(1000 + 30 * seed));
    for (limit, least_stopped) in [(&by_work as &dyn Fn(u64) -> Control, 150), (&by_time, 0)] {
        let answer = |seed| match settings.estimate(&model, Seed::from(seed), &limit(seed)) {
            Err(Error::Stopped { .. }) => None,
            run => Some(run.unwrap()),
        };
        let runs: Vec<_> = (0..SEEDS).filter_map(answer).collect();
        check_coverage(&runs, ln_z, settings.delta);
        let stopped = runs.iter().filter(|run| run.stop != Stop::Finished);
        assert!(stopped.filter(|run| run.value.probable.unwrap().0.lower > ln_z - 9.0).count() >= least_stopped);
    }
}

#[test]
fn draws_are_uniform_from_lists_points_and_cells() {
    let dense = three_cnf(12, 16, 4).build().projected(0..10).unwrap();
    for (model, hint, law) in [(sparse(), 1000, Law::Exact), (dense, 1, Law::Exact), (sparse(), 0, Law::WithinTv(0.05))]
    {
        let (all, control) = (Solutions::of(&model), Control::default());
        let mut sampler =
            AlmostUniform { tolerance: 0.05, draws: hint }.start(&model, Seed::from(1), &control).unwrap();
        let draws = sampler.draws(if law == Law::Exact { 20_000 } else { 4000 }, &control).unwrap();
        assert_eq!(sampler.law(), law);
        assert!(all.p_value(draws.iter()) > FALSE_ALARM, "{law:?}");
        assert!(all.p_value(biased(&draws)) < FALSE_ALARM, "{law:?}");
    }
    for seed in 0..60 {
        let (model, control) = (mixed(seed, false), Control::default());
        let all = Solutions::of(&model);
        match AlmostUniform::default().start(&model, Seed::from(seed), &control) {
            Ok(mut sampler) => assert!(all.p_value(sampler.draws(3000, &control).unwrap().iter()) > FALSE_ALARM),
            Err(error) => assert!(matches!(error, Error::Infeasible) && all.0.is_empty()),
        }
    }
}

#[test]
fn threads_and_pauses_change_nothing() {
    let (model, seed, control) = (sparse(), Seed::from(3), Control::default());
    let start = || AlmostUniform { tolerance: 0.05, draws: 0 }.start(&model, seed, &control).unwrap();
    let strict = Hashing { epsilon: 2.0, delta: 1e-4, ..LOOSE };
    let answers = || (strict.estimate(&model, seed, &control).unwrap(), start().draws(20, &control).unwrap());
    let first = on_threads(1, answers);
    assert_eq!(first, on_threads(3, answers));

    let (mut sampler, mut draws) = (start(), partita::Draws::default());
    while draws.len() < 20 {
        sampler.sample(20 - draws.len() as u64, &mut draws, &Control::default().with_work_limit(5000)).unwrap();
    }
    assert_eq!(draws, first.1);
}

#[test]
fn weights_and_bad_settings_are_refused() {
    let estimate = |settings: Hashing, model: &Model| settings.estimate(model, Seed::from(1), &Control::default());
    assert!(matches!(estimate(LOOSE, &path(3, ASYMMETRIC)), Err(Error::Unsupported { .. })));
    let scaled = estimate(LOOSE, &path(3, [2.0, 2.0, 2.0, 0.0])).unwrap().value;
    assert!((scaled.estimate - 20f64.ln()).abs() < 1e-12 && scaled.count.is_none());
    assert_eq!(estimate(LOOSE, &Model::builder().build()).unwrap().value.count, Some(1u8.into()));
    let code = Code::Ldpc { degree: 4 };
    for settings in [Hashing { epsilon: f64::NAN, ..LOOSE }, Hashing { delta: 1.0, ..LOOSE }, Hashing { code, ..LOOSE }]
    {
        assert!(matches!(estimate(settings, &sparse()), Err(Error::InvalidOption { .. })));
    }
}
