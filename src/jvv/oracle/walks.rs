//! Weitz's tree of self-avoiding walks, each walk cut by its remaining influence.

use std::sync::Arc;

use super::{Oracle, Query, Reply, Verdict, intersect, is_within_ratio};
use crate::jvv::spins::{Bond, Odds, Spins};
use crate::jvv::{NAME, Scene};
use crate::{Error, Interval, Result, Stop};

/// The longest walk. It bounds the recursion to about 200 KiB of stack.
const MAX_DEPTH: u32 = 600;
/// The influence below which a walk is cut at level 1, and its ratio between levels.
const FIRST_TOLERANCE: f64 = 0.05;
const TIGHTENING: f64 = 0.3;
/// The work between two looks at the clock.
const POLL_WORK: u64 = 1 << 17;
/// Bounds this close, relatively, differ only by rounding.
const ROUNDING: f64 = 1e-9;

/// The oracle of Weitz, *Counting independent sets up to the tree threshold* (2006).
///
/// It needs a pairwise model on two-valued variables, each with a value that no neighbour forbids,
/// and no ratio above 10³⁰ within a pair's table. Variables that are fixed do not count.
#[derive(Debug)]
pub struct Walks {
    scene: Arc<Scene>,
    /// For a variable on the walk, one more than the number of the link by which the walk left it.
    exits: Vec<u32>,
    /// The links still to follow, for every variable on the walk.
    pending: Vec<u32>,
}

impl Walks {
    /// Refuses a model that is not of the kind above.
    pub fn new(scene: &Arc<Scene>) -> Result<Self> {
        if scene.spins.is_none() {
            let cause = "the tree of walks needs pairwise factors of moderate range on two-valued variables, \
                         each with a value that no neighbour forbids; use balls";
            return Err(Error::Unsupported { method: NAME, cause: cause.to_owned() });
        }
        Ok(Self::fresh(scene))
    }

    fn fresh(scene: &Arc<Scene>) -> Self {
        Self { scene: Arc::clone(scene), exits: vec![0; scene.fixed.len()], pending: Vec::new() }
    }
}

impl Oracle for Walks {
    fn fork(&self) -> Box<dyn Oracle> {
        Box::new(Self::fresh(&self.scene))
    }

    fn least_budget(&self) -> u64 {
        1 << 10
    }

    fn narrow(&mut self, query: Query<'_>, bounds: &mut [Interval]) -> Result<Reply, Stop> {
        let spins = self.scene.spins.as_ref().expect("checked at the start");
        self.pending.clear();
        let mut walker = Walker {
            spins,
            query,
            exits: &mut self.exits,
            pending: &mut self.pending,
            tolerance: (1..query.level).fold(FIRST_TOLERANCE, |tolerance, _| tolerance * TIGHTENING),
            work: 0,
            next_poll: query.budget.min(POLL_WORK),
            halt: None,
            was_cut: false,
        };
        let root = walker.survey(query.variable, usize::MAX);
        let odds = if query.level == 0 {
            walker.was_cut = walker.pending.len() > root.first_pending;
            root.prior
        } else {
            walker.expand(&root, None, 1.0, 0)
        };

        let states = spins.states(query.variable).map(usize::from);
        let own = probabilities(odds);
        for (state, bounds) in bounds.iter_mut().enumerate() {
            let spin = states.iter().position(|&live| live == state);
            intersect(bounds, spin.map_or(Interval { lower: 0.0, upper: 0.0 }, |spin| own[spin]));
        }
        let verdict = match walker.halt {
            Some(Stop::WorkLimit) => Verdict::TooCostly,
            Some(stop) => return Err(stop),
            None if walker.was_cut => Verdict::Bounded,
            None if own.iter().all(|&bounds| is_within_ratio(bounds, ROUNDING)) => Verdict::Exact,
            None => Verdict::Exhausted,
        };
        Ok(Reply { verdict, work: walker.work, fingerprint: None })
    }
}

/// The probabilities of the two spins.
#[inline]
fn probabilities(Odds { low, high }: Odds) -> [Interval; 2] {
    let (down, up) = (1.0 - 4.0 * f64::EPSILON, 1.0 + 4.0 * f64::EPSILON);
    let (most, least) = (1.0 / (1.0 + low), 1.0 / (1.0 + high));
    let upper = if high < 1e100 { high * least * up } else { 1.0 };
    [Interval { lower: least * down, upper: most * up }, Interval { lower: low * most * down, upper }]
}

/// A variable of the tree, after a look at its neighbours.
struct Node {
    variable: usize,
    /// Where its links to free neighbours start in [`Walker::pending`].
    first_pending: usize,
    /// Its odds from everything but those links, and whatever those links say.
    settled: Odds,
    prior: Odds,
    /// A guess at the product of their messages.
    typical: f64,
}

struct Walker<'a> {
    spins: &'a Spins,
    query: Query<'a>,
    exits: &'a mut [u32],
    pending: &'a mut Vec<u32>,
    tolerance: f64,
    work: u64,
    next_poll: u64,
    /// Once set, every walk is cut, so the bounds still hold.
    halt: Option<Stop>,
    was_cut: bool,
}

impl Walker<'_> {
    #[inline(always)]
    fn survey(&mut self, variable: usize, entry: usize) -> Node {
        let (spins, first_pending) = (self.spins, self.pending.len());
        let (mut settled, mut open, mut typical) = (spins.fields[variable], Odds::EVEN, 1.0);
        let span = spins.span(variable);
        self.work += 2 + span.len() as u64;
        for (number, link) in span.clone().zip(&spins.links[span]).filter(|&(number, _)| number != entry) {
            let (other, bond) = (link.to as usize, &spins.bonds[link.bond as usize]);
            // A walk that closes a cycle meets a copy of the variable, pinned by the order of its edges.
            let spin = match self.exits[other] {
                0 => (self.query.pins)(other).map(|state| state != spins.states(other)[0]),
                exit => Some(link.back >= exit),
            };
            match spin.map(|spin| bond.pinned[usize::from(spin)]) {
                Some(message) if message.high == 0.0 => {
                    self.pending.truncate(first_pending);
                    return Node { variable, first_pending, settled: Odds::NEVER, prior: Odds::NEVER, typical };
                }
                Some(message) => settled = settled.times(message),
                None => {
                    open = open.times(bond.open);
                    typical *= bond.typical;
                    self.pending.push(number as u32);
                }
            }
        }
        Node { variable, first_pending, settled, prior: settled.times(open), typical }
    }

    /// The odds of `node`. A relative error in its message over `parent` reaches the root scaled by about `influence`.
    fn expand(&mut self, node: &Node, parent: Option<&Bond>, influence: f64, depth: u32) -> Odds {
        let (spins, mut odds, mut guess) = (self.spins, node.settled, node.typical);
        for at in node.first_pending..self.pending.len() {
            let number = self.pending[at];
            let link = spins.links[number as usize];
            let bond = &spins.bonds[link.bond as usize];
            // Kept from 0 so that every walk is followed at some level, and from 1 so that each level ends.
            let slope = parent.map_or(1.0, |parent| parent.slope(odds.high * guess));
            let influence = influence * if slope > 1e-3 { slope.min(0.9) } else { 1e-3 };
            guess /= bond.typical;

            self.exits[node.variable] = number + 1;
            let child = self.survey(link.to as usize, link.back as usize);
            let mut message = bond.message(child.prior);
            if self.pending.len() > child.first_pending {
                if influence * (message.high - message.low) < self.tolerance * message.high {
                    self.was_cut = true;
                } else if depth < MAX_DEPTH && self.may_go_on() {
                    message = bond.message(self.expand(&child, Some(bond), influence, depth + 1));
                }
                self.pending.truncate(child.first_pending);
            }
            odds = odds.times(message);
        }
        self.exits[node.variable] = 0;
        odds
    }

    #[inline]
    fn may_go_on(&mut self) -> bool {
        if self.work >= self.next_poll && self.halt.is_none() {
            let is_spent = self.work >= self.query.budget;
            self.halt = if is_spent { Some(Stop::WorkLimit) } else { self.query.control.should_stop(0) };
            self.next_poll = self.query.budget.min(self.work + POLL_WORK);
        }
        self.halt.is_none()
    }
}
