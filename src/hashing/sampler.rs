//! Almost-uniform draws.
//!
//! An attempt lists a random cell and takes its j-th solution, for j uniform up to a cap. It fails
//! if there is none, or if the cell holds more than the cap. So every solution has the same chance,
//! but for the cells that it shares with too many others. The hash is 3-wise independent, so
//! Cantelli's inequality bounds that loss for each solution, and with it the total variation.

use super::count::{Count, count};
use super::hash::Hash;
use super::sweep::{End, Sweep};
use super::{AlmostUniform, Code, Hashing, Problem};
use crate::independent::{Independent, Noise, Procedure};
use crate::meter::Meter;
use crate::sat::{Bits, Encoding, Lit, Piece, Solver};
use crate::{Control, Error, Law, Model, Result, Sampler, Seed, State, Stop};

/// The share of the tolerance that covers an estimate of the count that is too low.
const ESTIMATE_SHARE: f64 = 0.2;
/// The base-2 logarithm of the most solutions that a cell may hold on average.
const LOG2_CELL: f64 = 4.0;
/// A draw from cells costs about as much as trying this many points.
const CELL_COST: f64 = 256.0;
/// Listing a solution costs about as much as trying this many points.
const LISTING_COST: f64 = 2.0;

/// How the core's solutions are drawn.
enum Source {
    /// From all of them.
    List(Vec<Bits>),
    /// By trying uniform values of the support: cells of one point.
    Points,
    Cells {
        level: usize,
        cap: usize,
        tolerance: f64,
    },
}

struct Drawing {
    problem: Problem,
    source: Source,
}

#[derive(Default)]
struct Job {
    noise: Noise,
    attempt: u64,
    /// The search of the cell in hand, or the one that tries all points.
    solver: Option<Solver>,
    point: Vec<Lit>,
    values: Vec<bool>,
}

pub(super) fn start(
    settings: AlmostUniform,
    model: &Model,
    seed: Seed,
    control: &Control,
) -> Result<Box<dyn Sampler + Send>> {
    let mut meter = Meter::new(control, control.work_limit().unwrap_or(u64::MAX));
    let problem = Problem::new(model, &mut meter, control)?.ok_or(Error::Infeasible)?;
    let source = match &problem.core {
        None => Source::List(vec![Bits::default()]),
        Some(core) => Source::choose(settings, core, seed, &mut meter, control).map_err(|stop| Error::Stopped {
            stop,
            cause: "before hashing had estimated the count that its draws need".to_owned(),
        })?,
    };
    Independent::start(Drawing { problem, source }, seed.child(3), control)
}

impl Source {
    fn choose(
        settings: AlmostUniform,
        core: &Piece,
        seed: Seed,
        meter: &mut Meter<'_>,
        control: &Control,
    ) -> Result<Self, Stop> {
        let estimate = |epsilon, delta, label, meter: &mut Meter<'_>| {
            let run =
                count(core, Hashing { epsilon, delta, code: Code::Dense }, seed.child(label), meter.work(), control);
            meter.charge(run.work - meter.work())?;
            match (run.stop, run.value) {
                (Stop::Finished, Count::Exact(count)) => Ok([libm::log2(count as f64); 2]),
                (Stop::Finished, Count::Estimate { middle, upper, .. }) => Ok([middle, upper]),
                (stop, _) => Err(stop),
            }
        };
        // Only the cost depends on this estimate.
        let [log2_count, _] = estimate(1.5, 0.3, 0, meter)?;
        let (solutions, points) = (libm::exp2(log2_count), libm::exp2(core.support as f64 - log2_count));
        let bytes = 4.0 * solutions * (size_of::<Bits>() + core.names.len() / 8) as f64;
        if LISTING_COST * solutions <= settings.draws as f64 * points.min(CELL_COST)
            && bytes <= control.memory_limit() as f64 / 4.0
        {
            let mut all = Vec::new();
            let mut sweep = Sweep::new(core, seed.child(1));
            if let End::Exhausted(_) =
                sweep.sweep(4 * solutions as u64 + 1, log2_count, meter, |cell| all.extend(cell))?
            {
                return Ok(Self::List(all));
            }
        }
        if points <= CELL_COST {
            return Ok(Self::Points);
        }
        let tolerance = settings.tolerance;
        let [_, upper] = estimate(0.8, ESTIMATE_SHARE * tolerance, 2, meter)?;
        let level = (upper - LOG2_CELL).ceil().max(0.0);
        let (mean, overflow) = (libm::exp2(upper - level), (1.0 - ESTIMATE_SHARE) * tolerance);
        let cap = (mean + (mean * (1.0 / overflow - 1.0)).sqrt()).ceil();
        Ok(Self::Cells { level: level as usize, cap: cap as usize, tolerance })
    }
}

impl Drawing {
    /// Sets the core's variables in `job.values`, unless the attempt fails.
    fn attempt(&self, core: &Piece, job: &mut Job, meter: &mut Meter<'_>) -> Result<bool, Stop> {
        let noise = job.noise.at(0).at(job.attempt);
        match self.source {
            Source::List(ref all) => set(&mut job.values, &core.names, &all[noise.below(all.len())]),
            Source::Points => {
                let solver = resume(&mut job.solver, |meter| Solver::new(&core.formula, &[], meter), meter)?;
                job.point.clear();
                job.point.extend((0..core.support).map(|at| Lit::new(at, noise.at(at as u64).below(2) == 1)));
                if !solver.solve(&job.point, meter)? {
                    return Ok(false);
                }
                core.names.iter().zip(solver.values()).for_each(|(&name, value)| job.values[name as usize] = value);
            }
            Source::Cells { level, cap, .. } => {
                let begin = |meter: &mut Meter<'_>| {
                    let mut hash = Hash::dense(core.support, Seed::from(noise.at(0).below(usize::MAX) as u64).rng(0));
                    Solver::new(&core.formula, &hash.cell(&vec![false; level]), meter)
                };
                let mut cell = resume(&mut job.solver, begin, meter)?.list(core, cap + 1, meter)?.to_vec();
                job.solver = None;
                // The order of finding depends on where the search was paused.
                cell.sort_by_cached_key(|solution| solution.prefix(core.support));
                let Some(solution) = cell.get(noise.at(1).below(cap)).filter(|_| cell.len() <= cap) else {
                    return Ok(false);
                };
                set(&mut job.values, &core.names, solution);
            }
        }
        Ok(true)
    }
}

impl Procedure for Drawing {
    type Job = Job;

    const IS_INTERRUPTIBLE: bool = false;

    fn law(&self) -> Law {
        match self.source {
            Source::List(_) | Source::Points => Law::Exact,
            Source::Cells { tolerance, .. } => Law::WithinTv(tolerance),
        }
    }

    fn width(&self) -> usize {
        self.problem.layout.shown_count()
    }

    fn bytes(&self) -> (u64, u64) {
        (
            0,
            self.problem.reduced.variables as u64
                + self.problem.core.as_ref().map_or(0, |core| Encoding::LITERAL_BYTES * core.formula.size()),
        )
    }

    fn patience(&self) -> (u64, &'static str) {
        (1 << 34, "the search of a cell is very slow on this formula")
    }

    fn job(&self) -> Job {
        Job::default()
    }

    fn begin(&self, job: &mut Job, noise: Noise) {
        (job.noise, job.attempt) = (noise, 0);
        job.values.clear();
        job.values.resize(self.problem.reduced.variables, false);
    }

    fn finish(&self, job: &mut Job, meter: &mut Meter<'_>, rows: &mut Vec<State>) -> Result<(), Stop> {
        let Problem { layout, reduced, listed, core, .. } = &self.problem;
        if let Some(core) = core {
            while !self.attempt(core, job, meter)? {
                job.attempt += 1;
            }
        }
        for ((names, solutions), at) in listed.iter().zip(0..) {
            set(&mut job.values, names, &solutions[job.noise.at(1).at(at).below(solutions.len())]);
        }
        for (&name, at) in reduced.free.iter().zip(0..) {
            job.values[name as usize] = job.noise.at(2).at(at).below(2) == 1;
        }
        reduced.complete(&mut job.values);
        layout.append_draw(&mut job.values, rows);
        // The draw is made, so a limit is for the caller's next charge to report.
        _ = meter.charge(job.values.len() as u64);
        Ok(())
    }
}

/// The search in `slot`. A new one is set up whole, since half of one could not be resumed.
fn resume<'s>(
    slot: &'s mut Option<Solver>,
    begin: impl FnOnce(&mut Meter<'_>) -> Result<Solver, Stop>,
    meter: &mut Meter<'_>,
) -> Result<&'s mut Solver, Stop> {
    if let Some(solver) = slot {
        return Ok(solver);
    }
    let no_limits = Control::default();
    let mut unlimited = Meter::new(&no_limits, u64::MAX);
    let solver = slot.insert(begin(&mut unlimited)?);
    meter.charge(unlimited.work()).map(|()| solver)
}

fn set(values: &mut [bool], names: &[u32], solution: &Bits) {
    names.iter().enumerate().for_each(|(at, &name)| values[name as usize] = solution.get(at));
}
