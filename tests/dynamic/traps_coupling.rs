//! Plausible variants of the two engines that keep a log. Each fails a check that the engine passes.

use partita::dynamic::{Edit, Engine};
use partita::{Control, Seed, State};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::common::{ASYMMETRIC, Enumeration, FALSE_ALARM};
use crate::toy::{Toy, variations};
use crate::{ENGINES, apply, start};

const DRAWS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trap {
    FreshNoiseOnDoubling,
    ExtendsForwards,
    AbandonsAndReseeds,
    OldLawFromNewState,
}

/// Runs every state through the sweeps, oldest first, and returns the one that they all reach.
fn coalesce<'a>(toy: &Toy, sweeps: impl Iterator<Item = &'a Vec<f64>>) -> Option<Vec<State>> {
    let mut states = variations(&vec![0; toy.len()], &(0..toy.len()).collect::<Vec<_>>());
    for (variable, &uniform) in sweeps.flat_map(|sweep| sweep.iter().enumerate()) {
        states.iter_mut().for_each(|state| state[variable] = (uniform < toy.conditional(variable, state)).into());
        states.dedup();
    }
    states.pop().filter(|_| states.is_empty())
}

fn from_the_past(toy: &Toy, trap: Option<Trap>, rng: &mut ChaCha8Rng) -> Vec<State> {
    let (mut sweeps, mut depth) = (Vec::new(), 1);
    loop {
        sweeps.resize_with(depth, || (0..toy.len()).map(|_| rng.random()).collect());
        let forwards = trap == Some(Trap::ExtendsForwards);
        if let Some(state) = if forwards { coalesce(toy, sweeps.iter()) } else { coalesce(toy, sweeps.iter().rev()) } {
            return state;
        }
        if matches!(trap, Some(Trap::FreshNoiseOnDoubling | Trap::AbandonsAndReseeds)) {
            sweeps.clear();
        }
        depth *= if trap == Some(Trap::AbandonsAndReseeds) { 1 } else { 2 };
    }
}

#[test]
fn coupling_must_reuse_its_noise_backwards_and_never_give_up() {
    let toy = Toy::path(2, ASYMMETRIC);
    let traps = [Trap::FreshNoiseOnDoubling, Trap::ExtendsForwards, Trap::AbandonsAndReseeds];
    toy.assert_exposes(&traps, DRAWS, |trap, rng| from_the_past(&toy, trap, rng));
    toy.assert_reached(&toy, &[], Engine::Cftp, DRAWS);
}

/// The engines' own first attempts are too deep for the bias to show on a weak edge.
#[test]
fn coupling_keeps_the_law_where_most_first_attempts_fail() {
    let toy = Toy::path(2, [60.0, 1.0, 4.0, 20.0]);
    toy.assert_reached(&toy, &[], Engine::Cftp, 5 * DRAWS);
    let (model, control) = (toy.model(), Control::default());
    let mut sampler = partita::Method::start(&Engine::Cftp, &model, Seed::from(1), &control).unwrap();
    assert!(Enumeration::of(&model).p_value(sampler.draws(5 * DRAWS as u64, &control).unwrap().iter()) > FALSE_ALARM);
}

#[test]
fn a_replayed_step_must_compare_with_the_old_runs_state() {
    const SWEEPS: usize = 12;
    let before = Toy::path(2, ASYMMETRIC);
    let after = before.clone().with_prior(0, 0.9);
    after.assert_exposes(&[Trap::OldLawFromNewState], DRAWS, |trap, rng| {
        let (mut old, mut new) = (vec![0; 2], vec![0; 2]);
        for variable in (0..2).cycle().take(2 * SWEEPS) {
            old[variable] = rng.random_bool(before.conditional(variable, &old)).into();
            let of_logged = |one: f64| if old[variable] == 1 { one } else { 1.0 - one };
            let was = of_logged(before.conditional(variable, if trap.is_some() { &new } else { &old }));
            let keeps = rng.random::<f64>() * was < of_logged(after.conditional(variable, &new));
            new[variable] = old[variable] ^ State::from(!keeps);
        }
        new
    });
    let edit = Edit::SetUnary { variable: 0, weights: &[0.1, 0.9] };
    after.assert_reached(&before, &[edit], Engine::Mcmc { sweeps: SWEEPS }, DRAWS);
}

/// No engine can mend this one, which is why the documentation warns of it.
#[test]
fn an_edit_that_depends_on_the_draw_biases_every_engine() {
    let before = Toy::path(2, ASYMMETRIC);
    let (model, law) = (before.model(), Enumeration::of(&before.clone().with_prior(0, 0.75).model()));
    for engine in ENGINES {
        for peeks in [false, true] {
            let edited = (0..4000).filter_map(|seed| {
                let mut dynamic = start(&model, engine, 1, seed);
                let is_chosen = if peeks { dynamic.state(1) == Some(0) } else { seed % 2 == 0 };
                is_chosen.then(|| apply(&mut dynamic, &[Edit::SetUnary { variable: 0, weights: &[1.0, 3.0] }]))?;
                dynamic.draw(0)
            });
            let p = law.p_value(edited.collect::<Vec<_>>().iter().map(Vec::as_slice));
            assert_eq!(p > FALSE_ALARM, !peeks, "{engine:?}: p = {p}");
        }
    }
}
