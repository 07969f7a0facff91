//! Independent supports: shown variables whose values fix those of all the shown ones.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::database::Database;
use super::definition::Definer;
use super::{Piece, Role, Status};
use crate::Stop;
use crate::meter::Meter;
use crate::model::Lists;
use crate::sat::{Formula, Lit, Solver};

/// The work allowed for one question of Padoa's, beyond a few passes over the formula.
const QUESTION_WORK: u64 = 30_000;
/// The work allowed for all the questions about one piece.
const PIECE_WORK: u64 = 40_000_000;

/// A support by local definitions alone: the smallest that a few orders of choice give.
pub(super) fn by_gates(database: &Database, roles: &[Role], meter: &mut Meter<'_>) -> Result<Vec<Status>, Stop> {
    let variables = database.variables();
    let parities = &database.parities;
    let in_parities = Lists::grouped(variables, || {
        parities.iter().zip(0..).flat_map(|(parity, at)| parity.variables.iter().map(move |&variable| (variable, at)))
    });
    let mut definer = Definer::new(variables);
    let (mut is_definable, mut clauses) = (Vec::with_capacity(variables), Vec::new());
    for variable in 0..variables {
        clauses.clear();
        clauses.extend(database.with_variable(variable));
        is_definable.push(!in_parities.get(variable).is_empty() || definer.defines(database, &clauses, variable));
        meter.charge(1 + std::mem::take(&mut definer.work))?;
    }
    // What cannot be defined, or cannot be eliminated, is best taken first.
    let rank = |variable: usize| (is_definable[variable], roles[variable] != Role::Kept);
    let mut order: Vec<usize> = (0..variables).filter(|&variable| roles[variable] != Role::Hidden).collect();
    let mut best: Option<(usize, Vec<Status>)> = None;
    for attempt in 0..3 {
        match attempt {
            0 => order.sort_by_key(|&variable| rank(variable)),
            1 => order.sort_by_key(|&variable| (rank(variable), Reverse(database.degree(variable)))),
            _ => order.sort_by_key(|&variable| (rank(variable), Reverse(variable))),
        }
        let mut closure = Closure::new(database, &in_parities, &is_definable);
        let mut avoidable = 0;
        for &variable in &order {
            if closure.statuses[variable] == Status::Hidden {
                avoidable += usize::from(is_definable[variable]);
                closure.choose(variable, &mut definer, meter)?;
            }
        }
        if best.as_ref().is_none_or(|&(fewest, _)| avoidable < fewest) {
            best = Some((avoidable, closure.statuses));
        }
        if avoidable == 0 {
            break;
        }
    }
    Ok(best.expect("one attempt is always made").1)
}

/// The variables that a growing support is seen to determine. The others are `Hidden` so far.
struct Closure<'a> {
    database: &'a Database,
    in_parities: &'a Lists,
    is_definable: &'a [bool],
    statuses: Vec<Status>,
    /// The undetermined variables of each clause, and of each parity.
    unknowns: Vec<u32>,
    parity_unknowns: Vec<u32>,
    /// For each literal, the clauses in which its variable is the only undetermined one.
    ready: Vec<u32>,
    /// How many ready clauses each variable had when it was last examined.
    examined: Vec<u32>,
    candidates: VecDeque<usize>,
    clauses: Vec<u32>,
}

impl<'a> Closure<'a> {
    fn new(database: &'a Database, in_parities: &'a Lists, is_definable: &'a [bool]) -> Self {
        let status = |value: &Option<bool>| if value.is_some() { Status::Gone } else { Status::Hidden };
        let open =
            |terms: &[u32]| terms.iter().filter(|&&term| database.values[term as usize].is_none()).count() as u32;
        Self {
            database,
            in_parities,
            is_definable,
            statuses: database.values.iter().map(status).collect(),
            unknowns: (0..database.end() as u32).map(|clause| database.clause(clause).len() as u32).collect(),
            parity_unknowns: database.parities.iter().map(|parity| open(&parity.variables)).collect(),
            ready: vec![0; 2 * database.variables()],
            examined: vec![0; database.variables()],
            candidates: VecDeque::new(),
            clauses: Vec::new(),
        }
    }

    fn choose(&mut self, chosen: usize, definer: &mut Definer, meter: &mut Meter<'_>) -> Result<(), Stop> {
        self.settle(chosen, Status::Support);
        while let Some(variable) = self.candidates.pop_front() {
            if self.statuses[variable] == Status::Hidden && self.is_defined(variable, definer) {
                self.settle(variable, Status::Determined);
            }
            meter.charge(2 + std::mem::take(&mut definer.work))?;
        }
        meter.charge(1)
    }

    fn settle(&mut self, variable: usize, status: Status) {
        self.statuses[variable] = status;
        for clause in self.database.with_variable(variable) {
            self.unknowns[clause as usize] -= 1;
            if self.unknowns[clause as usize] == 1 {
                let is_unknown = |literal: &&Lit| self.statuses[literal.variable()] == Status::Hidden;
                let &last = self.database.clause(clause).iter().find(is_unknown).expect("one is left");
                self.ready[last.index()] += 1;
                if self.ready[(!last).index()] > 0 && self.is_definable[last.variable()] {
                    self.candidates.push_back(last.variable());
                }
            }
        }
        for parity in self.in_parities.get(variable).iter().map(|&parity| parity as usize) {
            self.parity_unknowns[parity] -= 1;
            if self.parity_unknowns[parity] == 1 {
                self.candidates.extend(self.database.parities[parity].variables.iter().map(|&term| term as usize));
            }
        }
    }

    fn is_defined(&mut self, variable: usize, definer: &mut Definer) -> bool {
        if self.in_parities.get(variable).iter().any(|&parity| self.parity_unknowns[parity as usize] == 1) {
            return true;
        }
        // A hub is examined again only when its clauses have grown by a share, or are complete.
        let (ready, before) = (self.ready[2 * variable] + self.ready[2 * variable + 1], self.examined[variable]);
        if ready == before || ready < before + before / 8 && (ready as usize) < self.database.degree(variable) {
            return false;
        }
        self.examined[variable] = ready;
        self.clauses.clear();
        self.clauses.extend(self.database.with_variable(variable).filter(|&at| self.unknowns[at as usize] == 1));
        definer.defines(self.database, &self.clauses, variable)
    }
}

/// The variables of a piece's support that it can do without, by Padoa's method: a variable goes
/// if two solutions that agree on the rest of the support cannot differ on it.
pub(super) fn redundant(piece: &Piece, meter: &mut Meter<'_>) -> Result<Vec<usize>, Stop> {
    let count = piece.formula.variables;
    let mut twins = Formula { variables: 2 * count + piece.support, ..piece.formula.clone() };
    twins.absorb(&piece.formula, |variable| count + variable);
    let agrees = |variable: usize| Lit::new(2 * count + variable, true);
    for variable in 0..piece.support {
        for value in [false, true] {
            twins.clauses.push([Lit::new(variable, value), Lit::new(count + variable, !value), !agrees(variable)]);
        }
    }
    let mut degrees = vec![0; count];
    piece.formula.clauses.literals().iter().for_each(|literal| degrees[literal.variable()] += 1);
    let mut untried: Vec<usize> = (0..piece.support).collect();
    untried.sort_by_key(|&variable| Reverse(degrees[variable]));

    let give_up_at = meter.work() + PIECE_WORK;
    let mut solver = Solver::new(&twins, &[], meter)?;
    let (mut dropped, mut assumptions) = (Vec::new(), Vec::new());
    while let Some(variable) = untried.pop().filter(|_| meter.work() < give_up_at) {
        assumptions.clear();
        assumptions.extend([Lit::new(variable, true), Lit::new(count + variable, false)]);
        assumptions.extend(untried.iter().map(|&other| agrees(other)));
        let is_needed = solver.solve_within(&assumptions, QUESTION_WORK + 40 * count as u64, meter)? != Some(false);
        solver.add_clause(&[if is_needed { agrees(variable) } else { !agrees(variable) }]);
        dropped.extend((!is_needed).then_some(variable));
    }
    Ok(dropped)
}
