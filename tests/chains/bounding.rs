//! Coupling from the past on the vector kernels, which take over from a hundred variables on.

use partita::cftp::Cftp;
use partita::model::{Lattice, families};
use partita::{Control, Error, Law, Method, Model, Seed};

use crate::common::{ASYMMETRIC, EXCLUSION, Enumeration, FALSE_ALARM, copies, model, on_threads, path};

fn wheel() -> Model {
    let spokes: Vec<_> = (1..8).map(|rim| ([0, rim], [1.0, 0.5 + 0.1 * rim as f64, 1.2, 0.9])).collect();
    model(&[2; 8], &spokes.iter().map(|(scope, table)| (&scope[..], &table[..])).collect::<Vec<_>>())
}

#[test]
fn draws_have_the_joint_law() {
    let frustrated =
        model(&[2; 3], &[(&[0, 1], &ASYMMETRIC), (&[1, 2], &[1.0, 3.0, 4.0, 2.0]), (&[2, 0], &ASYMMETRIC)]);
    let beside_evidence =
        model(&[2, 3, 2], &[(&[0, 1, 2], &(1..13).map(f64::from).collect::<Vec<_>>())]).given([(1, 2)]).unwrap();
    let forced_both_ways = model(&[2; 3], &[(&[0, 1], &EXCLUSION), (&[2, 1], &[1.0, 1.0, 0.0, 1.0])]);
    for model in [path(3, ASYMMETRIC), path(4, EXCLUSION), frustrated, wheel(), beside_evidence, forced_both_ways] {
        let (law, control) = (Enumeration::of(&model), Control::default());
        let mut sampler = Cftp.start(&copies(&model, 70), Seed::from(1), &control).unwrap();
        let draws = sampler.draws(1_000, &control).unwrap();
        assert_eq!(sampler.law(), Law::Exact);
        assert!(law.p_value(draws.as_flat().chunks(model.variable_count())) > FALSE_ALARM, "{model:?}");
    }
}

#[test]
fn a_large_draw_is_the_same_on_any_number_of_threads() {
    let (model, control) = (families::hardcore(Lattice::torus(200, 200), 1.0).unwrap(), Control::default());
    let draw = |threads| {
        on_threads(threads, || Cftp.start(&model, Seed::from(2), &control).unwrap().draws(1, &control).unwrap())
    };
    assert!(model.is_feasible(&draw(1)[0]) && draw(1) == draw(3));
}

#[test]
fn impossible_evidence_is_found() {
    let model = path(200, EXCLUSION).given([(7, 1), (8, 1)]).unwrap();
    assert!(matches!(Cftp.start(&model, Seed::from(1), &Control::default()), Err(Error::Infeasible)));
}
