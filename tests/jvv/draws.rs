//! The law of the sequential sampler.

use partita::jvv::{Jvv, LocalJvv};
use partita::model::{Lattice, families};
use partita::{Control, Draws, Error, Law, Method, Seed, Stop};

use crate::common::{Enumeration, FALSE_ALARM, on_threads};
use crate::models::{only, p_value, pairwise, varied};

#[test]
fn draws_follow_the_whole_law() {
    for seed in 0..48 {
        let model = varied(seed);
        if Enumeration::of(&model).is_feasible() {
            assert!(p_value(&Jvv::default(), &model, 20_000) > FALSE_ALARM, "seed {seed}");
        } else {
            assert!(matches!(Jvv::default().start(&model, Seed::from(0), &Control::default()), Err(Error::Infeasible)));
        }
    }
}

#[test]
fn the_oracle_does_not_change_the_draws() {
    let control = Control::default();
    let grids = [families::hardcore(Lattice::grid(4, 4), 1.3), families::ising(Lattice::torus(3, 4), 0.3)];
    for model in grids.map(Result::unwrap).into_iter().chain([pairwise(3, 1.0)]) {
        let draws = |name| only(name, &model).sampler(Seed::from(5), &control).unwrap().draws(300, &control).unwrap();
        assert_eq!(draws("walks"), draws("component"));
        assert_eq!(draws("balls"), draws("component"));
    }
}

#[test]
fn a_stopped_run_is_not_exact_and_resumes_with_the_same_randomness() {
    let (model, free) = (families::hardcore(Lattice::grid(5, 5), 0.3).unwrap(), Control::default());
    for (method, work) in [(&Jvv::default() as &(dyn Method + Sync), 100), (&LocalJvv::default(), 1 << 21)] {
        let start = || method.start(&model, Seed::from(3), &free).unwrap();
        let whole = on_threads(1, || start().draws(60, &free).unwrap());
        let (mut sampler, mut pieces, mut stops) = (start(), Draws::default(), 0);
        while pieces.len() < 60 {
            let run =
                sampler.sample(60 - pieces.len() as u64, &mut pieces, &free.clone().with_work_limit(work)).unwrap();
            assert_eq!(sampler.law() == Law::Exact, run.stop == Stop::Finished);
            stops += usize::from(run.stop == Stop::WorkLimit);
        }
        assert!(stops > 1 && pieces == whole);
    }
}
