//! A conflict-driven search for one feasible state, which can be run a little at a time.

use rand::{Rng, RngExt};

use super::{Encoding, Formula, Layout, Parity, Solver};
use crate::meter::Meter;
use crate::{Control, Error, Model, Result, State, Stop};

pub(crate) struct Feasibility {
    layout: Layout,
    /// The solver tries false first, so it is given these variables negated: its answers then vary.
    is_negated: Vec<bool>,
    solver: Solver,
}

impl Feasibility {
    /// `None` if setting up would take more than about `work`, or more memory than is allowed.
    pub fn new(model: &Model, work: u64, rng: &mut impl Rng, control: &Control) -> Result<Option<Self>> {
        let bytes = control.memory_limit().min(work.saturating_mul(Encoding::LITERAL_BYTES));
        let Encoding { formula, layout, .. } =
            match Encoding::of_constraints(model, &control.clone().with_memory_limit(bytes)) {
                Err(Error::MemoryLimit { .. }) => return Ok(None),
                encoding => encoding?,
            };
        let is_negated: Vec<bool> = (0..formula.variables).map(|_| rng.random()).collect();
        let mut negated = Formula { variables: formula.variables, ..Formula::default() };
        for clause in formula.clauses.iter() {
            negated
                .clauses
                .push(clause.iter().map(|&literal| if is_negated[literal.variable()] { !literal } else { literal }));
        }
        for Parity { variables, odd } in formula.parities {
            let odd = variables.iter().fold(odd, |odd, &term| odd ^ is_negated[term as usize]);
            negated.parities.push(Parity { variables, odd });
        }
        let solver = Solver::new(&negated, &[], &mut Meter::new(control, u64::MAX)).ok();
        Ok(solver.map(|solver| Self { layout, is_negated, solver }))
    }

    /// A feasible state, or `None` as a proof that there is none. After a stop it can go on.
    pub fn find(&mut self, meter: &mut Meter<'_>) -> Result<Option<Vec<State>>, Stop> {
        Ok(self.solver.solve(&[], meter)?.then(|| {
            let values: Vec<bool> =
                self.solver.values().zip(&self.is_negated).map(|(value, negated)| value ^ negated).collect();
            self.layout.whole_state(&values)
        }))
    }
}
