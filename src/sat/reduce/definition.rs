//! Whether a variable's own clauses make it a function of its neighbours.
//!
//! They do if they are unsatisfiable with that variable struck out. This finds the gates of a
//! circuit, whatever their kind.

use super::database::Database;
use crate::sat::Lit;

/// The passes over the clauses after which the question is given up.
const MOST_PASSES: u32 = 48;
/// A clause is left out if it has more literals than this for each clause in hand, which could
/// hardly make them all false. Reading it for each of its variables would take quadratic time.
const LITERALS_PER_CLAUSE: usize = 32;
const DECISION: u32 = u32::MAX;

/// A small backtracking search, and its scratch space.
pub(super) struct Definer {
    is_true: Vec<bool>,
    /// Each assignment, with the position of the clause that forced it.
    trail: Vec<(Lit, u32)>,
    is_needed: Vec<bool>,
    passes: u32,
    /// Whether each clause of the latest definition took part in its proof.
    pub is_used: Vec<bool>,
    /// The clauses read, for the caller to charge.
    pub work: u64,
}

impl Definer {
    pub fn new(variables: usize) -> Self {
        let (is_true, is_needed) = (vec![false; 2 * variables], vec![false; variables]);
        Self { is_true, trail: Vec::new(), is_needed, passes: 0, is_used: Vec::new(), work: 0 }
    }

    /// Whether a short search shows that `clauses`, which all hold `variable`, define it.
    pub fn defines(&mut self, database: &Database, clauses: &[u32], variable: usize) -> bool {
        self.is_used.clear();
        self.is_used.resize(clauses.len(), false);
        self.passes = 0;
        // Making both its literals false strikes the variable out.
        self.is_true[2 * variable..][..2].fill(true);
        let is_defined = self.refute(database, clauses, variable);
        self.is_true[2 * variable..][..2].fill(false);
        self.undo(0);
        is_defined
    }

    /// The depth is bounded by [`MOST_PASSES`].
    fn refute(&mut self, database: &Database, clauses: &[u32], struck: usize) -> bool {
        let branch = loop {
            self.passes += 1;
            if self.passes > MOST_PASSES {
                return false;
            }
            self.work += clauses.len() as u64;
            let (before, mut shortest) = (self.trail.len(), (usize::MAX, None));
            'clauses: for (at, &clause) in clauses.iter().enumerate() {
                let literals = database.clause(clause);
                if literals.len() > LITERALS_PER_CLAUSE * clauses.len() {
                    continue;
                }
                self.work += literals.len() as u64 / 16;
                let (mut open, mut last) = (0, Lit::default());
                for &literal in literals {
                    match (self.is_true[literal.index()], self.is_true[(!literal).index()]) {
                        (true, false) => continue 'clauses,
                        (false, false) => (open, last) = (open + 1, literal),
                        _ => {}
                    }
                }
                match open {
                    0 => {
                        self.note_proof(database, clauses, at, struck);
                        return true;
                    }
                    1 => self.assign(last, at as u32),
                    _ => shortest = shortest.min((open, Some(last))),
                }
            }
            match shortest.1 {
                None => return false,
                Some(literal) if self.trail.len() == before => break literal,
                Some(_) => {}
            }
        };
        let mark = self.trail.len();
        [branch, !branch].into_iter().all(|literal| {
            self.undo(mark);
            self.assign(literal, DECISION);
            self.refute(database, clauses, struck)
        })
    }

    fn note_proof(&mut self, database: &Database, clauses: &[u32], broken: usize, struck: usize) {
        let mut note = |at: usize, is_needed: &mut [bool]| {
            self.is_used[at] = true;
            database.clause(clauses[at]).iter().for_each(|literal| is_needed[literal.variable()] = true);
        };
        note(broken, &mut self.is_needed);
        for &(literal, reason) in self.trail.iter().rev() {
            if self.is_needed[literal.variable()] && reason != DECISION {
                note(reason as usize, &mut self.is_needed);
            }
            self.is_needed[literal.variable()] = false;
        }
        self.is_needed[struck] = false;
    }

    fn assign(&mut self, literal: Lit, reason: u32) {
        self.is_true[literal.index()] = true;
        self.trail.push((literal, reason));
    }

    fn undo(&mut self, mark: usize) {
        self.trail.drain(mark..).for_each(|(literal, _)| self.is_true[literal.index()] = false);
    }
}
