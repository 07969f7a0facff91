//! Each check runs 200 seeds at δ = 0.1, where more than 42 misses have probability below 10⁻⁵.

use std::time::Duration;

use partita::wish::{BranchAndBound, Code, Encoded, Mode, Optimiser, Request, Search, Searched, Wish};
use partita::{Control, Error, Estimator, Guarantee, LnZ, Run, Seed, Stop};

use crate::common::Enumeration;
use crate::ring;

const MOST_MISSES: usize = 42;
const MODES: [Mode; 4] = [Mode::Levels, Mode::Chain, Mode::Sum { epsilon: 0.5 }, Mode::LowerBound];

fn wish(mode: Mode) -> Wish {
    Wish { mode, delta: 0.1, ..Wish::default() }
}

/// Each answer with the truth, once its coverage is checked.
fn covered(wish: Wish, control: impl Fn(u64) -> Control) -> Vec<(Run<LnZ>, f64)> {
    let mut answers = Vec::new();
    for seed in 0..200 {
        let model = ring(seed, 7, seed % 4 == 0);
        match wish.estimate(&model, Seed::from(seed), &control(seed)) {
            Err(Error::Stopped { .. }) => {}
            run => answers.push((run.unwrap(), Enumeration::of(&model).ln_z)),
        }
    }
    for (Run { value, .. }, truth) in &answers {
        assert!(value.certified.contains(*truth) && value.probable.unwrap().0.contains(value.estimate), "{value:?}");
    }
    let misses = answers.iter().filter(|(run, truth)| !run.value.probable.unwrap().0.contains(*truth)).count();
    assert!(misses <= MOST_MISSES, "{wish:?}: {misses} misses");
    answers
}

fn mean_error(answers: &[(Run<LnZ>, f64)]) -> f64 {
    answers.iter().map(|(run, truth)| run.value.estimate - truth).sum::<f64>() / answers.len() as f64
}

#[test]
fn two_sided_modes_cover_within_their_promised_factors() {
    for (mode, factor, bias) in [(MODES[0], 32.0, 0.3), (MODES[1], 24.0, 0.3), (MODES[2], 2.0f64, 0.03)] {
        let answers = covered(wish(mode), |_| Control::default());
        for (Run { value, stop, .. }, _) in &answers {
            let (bounds, delta) = value.probable.unwrap();
            assert_eq!((value.guarantee, *stop, delta), (Guarantee::Probable, Stop::Finished, 0.1));
            assert!(bounds.upper - bounds.lower < factor.ln() + 0.001, "{mode:?}: {bounds:?}");
        }
        assert!(answers.len() == 200 && mean_error(&answers).abs() < bias, "{mode:?}: {}", mean_error(&answers));
    }
}

#[test]
fn the_anytime_lower_bound_covers_and_is_close() {
    let answers = covered(wish(Mode::LowerBound), |_| Control::default());
    assert!(answers.iter().all(|(run, truth)| truth - run.value.probable.unwrap().0.lower < 1.0));
    assert!(answers.iter().all(|(run, _)| run.value.guarantee == Guarantee::Heuristic));
}

#[test]
fn sparse_codes_and_decoding_cover_from_below() {
    for mode in MODES {
        let sparse = Wish { code: Code::Ldpc { degree: 3 }, search: Search::Decoding, ..wish(mode) };
        for (Run { value, .. }, _) in covered(sparse, |_| Control::default().with_work_limit(3_000_000)) {
            assert_eq!(
                (value.guarantee, value.probable.unwrap().0.upper),
                (Guarantee::Heuristic, value.certified.upper)
            );
        }
    }
}

#[test]
fn every_mode_covers_when_it_is_cut_short() {
    for mode in MODES {
        let answers = covered(wish(mode), |seed| Control::default().with_work_limit(1000 << (seed % 11)));
        assert!(answers.iter().filter(|(run, _)| run.stop == Stop::WorkLimit).count() > 60, "{mode:?}");
        covered(wish(mode), |seed| Control::default().with_time_limit(Duration::from_micros(20 * seed)));
    }
}

/// Claims to be complete, but hides three quarters of the points.
struct Forgetful<'e>(BranchAndBound<'e>);

impl Optimiser for Forgetful<'_> {
    fn bits(&self) -> usize {
        self.0.bits()
    }

    fn search(&self, request: &Request<'_>, visit: &mut dyn FnMut(&[u64], f64) -> f64) -> Searched {
        let mut floor = request.floor;
        self.0.search(request, &mut |point, ln_weight| {
            if request.cell.level() == 0 && request.floor < -1e300 || point[0].is_multiple_of(4) {
                floor = visit(point, ln_weight);
            }
            floor
        })
    }
}

#[test]
fn a_planted_fault_fails_the_check() {
    let control = Control::default();
    let misses = (0..60).filter(|&seed| {
        let model = ring(3 * seed, 7, false);
        let encoded = Encoded::new(&model, &control).unwrap();
        let faulty = Forgetful(BranchAndBound::new(&encoded, &control).unwrap());
        let found = wish(MODES[2]).estimate_with(&faulty, Seed::from(seed), &control).unwrap().value;
        !found.probable.unwrap().0.contains(Enumeration::of(&model).ln_z)
    });
    assert!(misses.count() > MOST_MISSES);
}
