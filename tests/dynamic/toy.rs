//! Binary paths, on which the algorithms are short enough to write again with a fault planted.

use partita::dynamic::{Edit, Engine};
use partita::{Model, Seed, State};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::common::{Enumeration, FALSE_ALARM};
use crate::{apply, p_value, start};

#[derive(Clone)]
pub struct Toy {
    /// Each variable's own probability of state 1.
    pub ones: Vec<f64>,
    /// Edge `e` joins variables `e` and `e + 1`. Its largest entry is 1.
    pub edges: Vec<[f64; 4]>,
}

impl Toy {
    pub fn path(variables: usize, table: [f64; 4]) -> Self {
        let top = table.into_iter().fold(0.0, f64::max);
        Self { ones: vec![0.5; variables], edges: vec![table.map(|weight| weight / top); variables - 1] }
    }

    pub fn with_prior(mut self, variable: usize, one: f64) -> Self {
        self.ones[variable] = one;
        self
    }

    pub fn len(&self) -> usize {
        self.ones.len()
    }

    pub fn prior(&self, variable: usize, state: State) -> f64 {
        if state == 1 { self.ones[variable] } else { 1.0 - self.ones[variable] }
    }

    pub fn edge(&self, edge: usize, state: &[State]) -> f64 {
        self.edges[edge][usize::from(2 * state[edge] + state[edge + 1])]
    }

    pub fn edges_of(&self, variable: usize) -> std::ops::Range<usize> {
        variable.saturating_sub(1)..(variable + 1).min(self.edges.len())
    }

    /// The chance that a Gibbs update gives `variable` state 1.
    pub fn conditional(&self, variable: usize, state: &[State]) -> f64 {
        let weight = |value| {
            let mut state = state.to_vec();
            state[variable] = value;
            self.prior(variable, value) * self.edges_of(variable).map(|edge| self.edge(edge, &state)).product::<f64>()
        };
        weight(1) / (weight(0) + weight(1))
    }

    /// Edge `e` is factor `e`.
    pub fn model(&self) -> Model {
        let mut builder = Model::builder();
        builder.variables(self.len(), 2).unwrap();
        for (edge, table) in self.edges.iter().enumerate() {
            builder.factor(&[edge, edge + 1], table).unwrap();
        }
        for (variable, &one) in self.ones.iter().enumerate() {
            builder.factor(&[variable], &[1.0 - one, one]).unwrap();
        }
        builder.build()
    }

    /// An exact draw, by enumeration.
    pub fn drawer(&self) -> impl Fn(&mut ChaCha8Rng) -> Vec<State> + use<> {
        let law = Enumeration::of(&self.model());
        move |rng| law.state(choose(&law.probabilities, rng))
    }

    /// The joint-law check: `run(None)` must pass it, and `run(Some(trap))` must fail it.
    pub fn assert_exposes<T: Copy + std::fmt::Debug>(
        &self,
        traps: &[T],
        draws: usize,
        run: impl Fn(Option<T>, &mut ChaCha8Rng) -> Vec<State>,
    ) {
        let law = Enumeration::of(&self.model());
        for trap in traps.iter().copied().map(Some).chain([None]) {
            let mut rng = Seed::from(1).rng(0);
            let flat: Vec<State> = (0..draws).flat_map(|_| run(trap, &mut rng)).collect();
            let p = law.p_value(flat.chunks(self.len()));
            assert_eq!(p > FALSE_ALARM, trap.is_none(), "{trap:?}: p = {p}");
        }
    }

    /// The same check on the library's engine, which starts on `before` and is edited to this model.
    pub fn assert_reached(&self, before: &Self, edits: &[Edit<'_>], engine: Engine, draws: usize) {
        let mut dynamic = start(&before.model(), engine, draws, 1);
        apply(&mut dynamic, edits);
        assert!(p_value(&dynamic, &self.model()) > FALSE_ALARM, "{engine:?}");
    }
}

pub fn choose(weights: &[f64], rng: &mut ChaCha8Rng) -> usize {
    let mut left = rng.random::<f64>() * weights.iter().sum::<f64>();
    let passed = |weight: &f64| {
        left -= weight;
        left < 0.0
    };
    weights.iter().position(passed).unwrap()
}

/// Every state that differs from `state` only in `free`.
pub fn variations(state: &[State], free: &[usize]) -> Vec<Vec<State>> {
    let vary = |bits: usize| {
        let mut varied = state.to_vec();
        free.iter().enumerate().for_each(|(bit, &variable)| varied[variable] = (bits >> bit & 1) as State);
        varied
    };
    (0..1 << free.len()).map(vary).collect()
}
