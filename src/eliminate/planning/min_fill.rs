//! Greedy elimination orders: weighted minimum fill and its relatives, with random scores.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::{Rng, RngExt};

use super::graph::{BIT, Graph, Order};

/// The operations between two looks at the limits.
const CHECK_INTERVAL: u64 = 1 << 22;

/// What the greedy choice minimises.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rule {
    /// The weight of the edges to add.
    Fill,
    /// That weight, for each unit of weight of the neighbours.
    MeanFill,
    /// That weight, less the weight of the edges that go.
    NetFill,
}

/// A graph part of the way through an elimination. An edge weighs the product of its ends' weights.
#[derive(Clone)]
pub(super) struct Elimination<'a> {
    weights: &'a [u32],
    neighbours: Vec<Vec<u32>>,
    /// The weight of each variable's neighbours.
    degree: Vec<u32>,
    /// The weight of the edges missing among them.
    fill: Vec<u64>,
    /// Marks the neighbours of one variable at a time.
    marks: Vec<u32>,
    mark: u32,
    changed: Vec<u32>,
    is_changed: Vec<bool>,
    /// Counts the steps of the inner loops.
    pub operations: u64,
}

impl<'a> Elimination<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let variables = graph.len();
        let mut start = Self {
            weights: &graph.weights,
            neighbours: (0..variables).map(|variable| graph.neighbours.get(variable).to_vec()).collect(),
            degree: (0..variables).map(|variable| graph.degree(variable)).collect(),
            fill: vec![0; variables],
            marks: vec![0; variables],
            mark: 0,
            changed: Vec::new(),
            is_changed: vec![false; variables],
            operations: 0,
        };
        for variable in 0..variables {
            start.mark_neighbours(variable);
            let missing_at = |&other: &u32| {
                let shared = graph.neighbours.get(other as usize).iter().filter(|&&third| start.is_marked(third));
                let adjacent: u32 = shared.map(|&third| graph.weights[third as usize]).sum();
                let weight = graph.weights[other as usize];
                u64::from(weight) * u64::from(start.degree[variable] - weight - adjacent)
            };
            start.fill[variable] = graph.neighbours.get(variable).iter().map(missing_at).sum::<u64>() / 2;
        }
        start.operations = 0;
        start
    }

    /// Eliminates every variable, with each one's score scaled by up to `1 + noise`.
    /// Gives up when the cliques' entries pass `ceiling`, or when `should_stop` says so.
    pub fn run(
        &mut self,
        (rule, noise): (Rule, f32),
        rng: &mut impl Rng,
        ceiling: f64,
        should_stop: impl Fn() -> bool,
    ) -> Option<Order> {
        let variables = self.weights.len();
        let luck: Vec<f32> = (0..variables).map(|_| rng.random()).collect();
        let key = |this: &Self, variable: usize| {
            let (fill, degree) = (this.fill[variable] as f32, this.degree[variable] as f32);
            let score = match rule {
                Rule::Fill => fill + 0.1 * degree,
                Rule::MeanFill => fill / (degree + BIT as f32),
                Rule::NetFill => (fill - degree * this.weights[variable] as f32).max(0.0) + 0.05 * fill,
            };
            let score = score * (1.0 + noise * luck[variable]) + 0.01 * luck[variable];
            // Non-negative floats are ordered as their bits are.
            u64::from(score.to_bits()) << 32 | variable as u64
        };
        let mut keys: Vec<u64> = (0..variables).map(|variable| key(self, variable)).collect();
        let mut candidates: BinaryHeap<Reverse<u64>> = keys.iter().copied().map(Reverse).collect();
        let (mut order, mut next_check) = (Order::default(), CHECK_INTERVAL);
        self.operations += 40 * variables as u64;
        while order.variables.len() < variables {
            let Reverse(least) = candidates.pop()?;
            let variable = least as u32 as usize;
            if keys[variable] != least {
                continue;
            }
            order.push(variable, self.degree[variable] + self.weights[variable], ceiling)?;
            self.eliminate(variable);
            while let Some(other) = self.changed.pop() {
                self.is_changed[other as usize] = false;
                let changed_key = key(self, other as usize);
                if other as usize != variable
                    && std::mem::replace(&mut keys[other as usize], changed_key) != changed_key
                {
                    candidates.push(Reverse(changed_key));
                    self.operations += 16;
                }
            }
            keys[variable] = u64::MAX;
            if self.operations >= next_check {
                next_check += CHECK_INTERVAL;
                (!should_stop()).then_some(())?;
            }
        }
        Some(order)
    }

    fn eliminate(&mut self, variable: usize) {
        let clique = std::mem::take(&mut self.neighbours[variable]);
        for (at, &a) in clique.iter().enumerate() {
            if self.fill[variable] == 0 {
                break;
            }
            self.mark_neighbours(a as usize);
            for &b in &clique[at + 1..] {
                if !self.is_marked(b) {
                    self.connect(a as usize, b as usize);
                }
            }
        }
        let weight = self.weights[variable];
        for other in clique.into_iter().map(|other| other as usize) {
            // The missing edges that go are those from `variable` to neighbours outside the clique.
            let outside = self.degree[other] + self.weights[other] - weight - self.degree[variable];
            self.fill[other] -= u64::from(weight) * u64::from(outside);
            self.degree[other] -= weight;
            let list = &mut self.neighbours[other];
            self.operations += list.len() as u64 / 2;
            list.swap_remove(list.iter().position(|&third| third as usize == variable).expect("edges go both ways"));
            self.note_change(other);
        }
    }

    /// Adds an edge. The neighbours of `a` are marked.
    fn connect(&mut self, a: usize, b: usize) {
        let (weight_a, weight_b) = (self.weights[a], self.weights[b]);
        let mut shared = 0;
        self.operations += 4 + self.neighbours[b].len() as u64;
        for at in 0..self.neighbours[b].len() {
            let third = self.neighbours[b][at];
            if self.is_marked(third) {
                shared += self.weights[third as usize];
                self.fill[third as usize] -= u64::from(weight_a * weight_b);
                self.note_change(third as usize);
            }
        }
        for (end, other, weight) in [(a, b, weight_b), (b, a, weight_a)] {
            self.fill[end] += u64::from(weight) * u64::from(self.degree[end] - shared);
            self.degree[end] += weight;
            self.neighbours[end].push(other as u32);
        }
        self.marks[b] = self.mark;
    }

    fn mark_neighbours(&mut self, variable: usize) {
        self.mark += 1;
        self.operations += self.neighbours[variable].len() as u64;
        self.neighbours[variable].iter().for_each(|&other| self.marks[other as usize] = self.mark);
    }

    #[inline]
    fn is_marked(&self, variable: u32) -> bool {
        self.marks[variable as usize] == self.mark
    }

    #[inline]
    fn note_change(&mut self, variable: usize) {
        if !std::mem::replace(&mut self.is_changed[variable], true) {
            self.changed.push(variable as u32);
        }
    }
}
