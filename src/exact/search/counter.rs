//! The search itself: decide a variable, split what is left, and look each part up or recurse.

use std::ops::Range;

use super::cache::Cache;
use super::components::{Component, Splitter};
use super::propagation::Propagation;
use super::tally::Tally;
use crate::Stop;
use crate::meter::Meter;
use crate::sat::{Lit, Piece};

/// What a recent conflict adds to a variable's score, where a clause adds 1.
const ACTIVITY_WEIGHT: f64 = 10.0;
/// The work that a branch is taken to cost, beyond propagating and splitting.
const BRANCH_WORK: u64 = 24;

/// Why a search ended early.
#[derive(Clone, Copy, Debug)]
pub(super) enum Halt {
    Stopped(Stop),
    /// It needs at least this many bytes.
    Memory(u64),
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

/// A component that is not in the cache, with the place of its key.
type Pending = (Component, Range<usize>);

/// A component under way. These take the place of the call stack.
struct Frame<V> {
    component: Pending,
    /// The decision of the second branch, until that begins.
    other: Option<Lit>,
    /// Whether all its variables are hidden, so that one solution settles it.
    is_hidden: bool,
    /// The value of the first branch, once it is done.
    done: V,
    /// The value of the branch in hand, but for its components that are still pending.
    product: V,
    /// The heights of the stacks when that branch began.
    pending: usize,
    keys: usize,
    splitter: usize,
    /// The time on the cache when it began, if it has several components to solve.
    cache: Option<usize>,
}

struct Counter<'a, T: Tally> {
    piece: &'a Piece,
    bonuses: &'a [f64],
    tally: &'a mut T,
    propagation: Propagation,
    splitter: Splitter,
    cache: Cache<T::Value>,
    pending: Vec<Pending>,
    keys: Vec<u8>,
    /// The value that each hidden variable had last.
    phases: Vec<bool>,
}

/// The value of all solutions of a connected piece without parities, projected on the variables
/// that its support determines. At most `memory` bytes are used.
pub(super) fn count<T: Tally>(
    piece: &Piece,
    bonuses: &[f64],
    tally: &mut T,
    memory: u64,
    meter: &mut Meter<'_>,
) -> Result<T::Value, Halt> {
    let (mut splitter, whole) = Splitter::new(&piece.formula);
    let propagation = Propagation::new(&piece.formula);
    meter.charge(piece.formula.size() + splitter.split(&whole, propagation.truth()))?;
    let (cache, phases) = (Cache::new(), vec![false; piece.formula.variables]);
    let mut counter =
        Counter { piece, bonuses, tally, propagation, splitter, cache, pending: Vec::new(), keys: Vec::new(), phases };
    let mut frames = vec![counter.open((whole, 0..0), meter)?];
    loop {
        let held = counter.tally.bytes() + (4 * counter.splitter.mark() + counter.keys.len()) as u64;
        if held > memory - memory / 8 {
            return Err(Halt::Memory(held + memory / 8 + 1));
        }
        if held + counter.cache.bytes() > memory {
            counter.cache.make_room();
        }
        let frame = frames.last_mut().expect("the search ends with its last frame");
        if !T::is_zero(&frame.product) && counter.pending.len() > frame.pending {
            let next = counter.pending.pop().expect("a component is pending");
            frames.push(counter.open(next, meter)?);
            continue;
        }
        counter.end_branch(frame);
        if let Some(other) = frame.other.take().filter(|_| !frame.is_hidden || T::is_zero(&frame.done)) {
            counter.begin_branch(frame, other, meter)?;
            continue;
        }
        let Frame { component: (_, key), done, .. } = frames.pop().expect("it was just seen");
        let Some(parent) = frames.last_mut() else { return Ok(done) };
        parent.product = counter.tally.product(&parent.product, &done);
        let bytes = T::value_bytes(&done);
        meter.charge(bytes as u64 / 8)?;
        counter.cache.insert(&counter.keys[key], done, bytes);
    }
}

impl<T: Tally> Counter<'_, T> {
    fn open(&mut self, component: Pending, meter: &mut Meter<'_>) -> Result<Frame<T::Value>, Stop> {
        let variables = self.splitter.variables(&component.0);
        let shown = &variables[..variables.partition_point(|&variable| (variable as usize) < self.piece.determined)];
        let is_hidden = shown.is_empty();
        let mut best = (f64::NEG_INFINITY, 0);
        for variable in if is_hidden { variables } else { shown }.iter().map(|&variable| variable as usize) {
            let score = f64::from(self.splitter.frequencies[variable])
                + ACTIVITY_WEIGHT * f64::from(self.propagation.activity[variable])
                + if is_hidden { 0.0 } else { self.bonuses[variable] };
            if score > best.0 {
                best = (score, variable);
            }
        }
        let decision = Lit::new(best.1, self.phases[best.1]);
        let mut frame = Frame {
            component,
            other: Some(!decision),
            is_hidden,
            done: T::zero(),
            product: T::zero(),
            pending: self.pending.len(),
            keys: self.keys.len(),
            splitter: self.splitter.mark(),
            cache: None,
        };
        self.begin_branch(&mut frame, decision, meter)?;
        Ok(frame)
    }

    fn begin_branch(&mut self, frame: &mut Frame<T::Value>, decision: Lit, meter: &mut Meter<'_>) -> Result<(), Stop> {
        (frame.product, frame.cache) = (T::zero(), None);
        let is_consistent = self.propagation.decide(decision);
        meter.charge(BRANCH_WORK + std::mem::take(&mut self.propagation.work))?;
        if !is_consistent {
            return Ok(());
        }
        meter.charge(self.splitter.split(&frame.component.0, self.propagation.truth()))?;
        let Piece { names, determined, .. } = self.piece;
        let Splitter { assigned, free, parts, .. } = &self.splitter;
        let (shown, hidden) = assigned.split_at(assigned.partition_point(|literal| literal.variable() < *determined));
        hidden.iter().for_each(|literal| self.phases[literal.variable()] = literal.value());
        frame.product = self.tally.leaf(
            shown.iter().map(|literal| Lit::new(names[literal.variable()] as usize, literal.value())),
            free.iter().map(|&at| at as usize).take_while(|at| at < determined).map(|at| names[at] as usize),
        );
        for part in parts {
            let start = self.keys.len();
            self.splitter.append_key(part, &mut self.keys);
            match self.cache.get(&self.keys[start..]) {
                None => self.pending.push((part.clone(), start..self.keys.len())),
                Some(known) => {
                    frame.product = self.tally.product(&frame.product, known);
                    self.keys.truncate(start);
                }
            }
        }
        if let several @ [_, _, ..] = &mut self.pending[frame.pending..] {
            several.sort_by_key(|(component, _)| std::cmp::Reverse(component.len()));
            frame.cache = Some(self.cache.mark());
        }
        Ok(())
    }

    fn end_branch(&mut self, frame: &mut Frame<T::Value>) {
        // Beside a component with no solution, learnt clauses may have cut solutions out of the others.
        if let Some(mark) = frame.cache.filter(|_| T::is_zero(&frame.product)) {
            self.cache.withdraw(mark);
        }
        frame.done = self.tally.sum(&frame.done, &frame.product);
        self.pending.truncate(frame.pending);
        self.keys.truncate(frame.keys);
        self.splitter.release(frame.splitter);
        self.propagation.retract();
    }
}
