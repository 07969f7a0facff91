//! Annealed importance sampling with resampling, in runs of growing length.

use std::time::Instant;

use super::path::Path;
use super::population::Population;
use super::profile::Profile;
use crate::model::Support;
use crate::sweep::Reduced;
use crate::{Control, Error, Estimator, Guarantee, Interval, LnZ, Marginals, Model, Result, Run, Seed, Stop};

/// The work, in about nanoseconds, of the first run, and of all runs if the caller sets no limit.
const FIRST_WORK: u64 = 1_000_000;
const DEFAULT_WORK: u64 = 20_000_000_000;
const GROWTH: u64 = 4;
/// An error is only believed when this many independent families carry the weight.
const LEAST_FAMILIES: f64 = 20.0;

/// Annealed importance sampling, with resampling (sequential Monte Carlo).
///
/// **Result.** ln Z or marginals, with standard errors.
///
/// **Guarantee.** [`Guarantee::Heuristic`]. The estimate of Z is unbiased, so its logarithm is
/// rarely much too high. It can be too low, by more than its error shows, if no chain finds a mode
/// that matters.
///
/// **Preconditions.** No projection, and at most 2²⁴ variables. Hard factors are allowed.
///
/// **Cost.** For a given error, about n² in the number of variables: practical up to some 10⁴.
/// Ever longer runs are made until the error is reached or a limit is near, and the last one is
/// the answer. With no limit they end after about twenty seconds of work.
///
/// ```
/// use partita::anneal::Ais;
/// use partita::model::{Lattice, families};
/// use partita::{Control, Estimator, Seed};
///
/// let ring = families::ising(Lattice::torus(1, 50), 0.5)?;
/// let ln_z = Ais::default().estimate(&ring, Seed::from(1), &Control::default())?.value;
/// assert!((ln_z.estimate - 50.0 * (2.0 * 0.5f64.cosh()).ln()).abs() < 0.05);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// Neal, *Annealed importance sampling* (2001); Dau and Chopin, *Waste-free sequential Monte
/// Carlo* (2022).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ais {
    /// The standard error at which to stop: of ln Z, or of the least certain marginal.
    pub std_error: f64,
}

impl Default for Ais {
    fn default() -> Self {
        Self { std_error: 0.01 }
    }
}

/// What is wanted of a run.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// Long chains serve best, since the error is in the weights.
    LnZ,
    /// Each chain gives one state, so there must be many.
    Marginals,
}

impl Estimator for Ais {
    fn estimate(&self, model: &Model, seed: Seed, control: &Control) -> Result<Run<LnZ>> {
        let outcome = self.anneal(model, Goal::LnZ, seed, control, |path, population| {
            (mean_weight(path, population), population.std_error())
        });
        match outcome {
            Err(Error::Infeasible) => Ok(Run::finished(LnZ::exact(f64::NEG_INFINITY, None), 0)),
            outcome => outcome,
        }
    }
}

impl Ais {
    /// The method's name in errors and on the command line.
    pub const NAME: &str = "ais";

    /// Marginals from the weighted final states. Unlike a single chain's, they weigh modes that
    /// local moves do not connect.
    pub fn marginals(&self, model: &Model, seed: Seed, control: &Control) -> Result<Run<Marginals>> {
        Ok(self.posterior(model, seed, control)?.map(|(marginals, _)| marginals))
    }

    /// The marginals, and ln Z from the same chains.
    pub(crate) fn posterior(&self, model: &Model, seed: Seed, control: &Control) -> Result<Run<(Marginals, LnZ)>> {
        self.anneal(model, Goal::Marginals, seed, control, |path, population| {
            let (marginals, error) = weighted_marginals(path, population);
            ((marginals, mean_weight(path, population)), error)
        })
    }

    /// `conclude` gives a finished run's answer and its error.
    fn anneal<T>(
        &self,
        model: &Model,
        goal: Goal,
        seed: Seed,
        control: &Control,
        conclude: impl Fn(&Path<'_>, &Population) -> (T, f64),
    ) -> Result<Run<T>> {
        if self.std_error.is_nan() || self.std_error <= 0.0 {
            return Err(Error::invalid("std_error", format!("found {}, expected a positive number", self.std_error)));
        }
        model.refuse_projection(Self::NAME)?;
        let support = model.has_hard_factors().then(|| Support::new(model).ok_or(Error::Infeasible)).transpose()?;
        let mut path = Path::new(Self::NAME, Reduced::new(model, support.as_ref()))?;
        let mut profile = Profile::scout(&mut path, seed.child(0), control)?;
        let default_limit = if control.time_left().is_some() { u64::MAX } else { DEFAULT_WORK };
        let limit = control.work_limit().unwrap_or(default_limit);
        let (mut answer, mut spent, mut work, mut stop) = (None, 0u64, FIRST_WORK, None);
        for run in 1.. {
            let started = Instant::now();
            let population = match run_once(&mut path, &mut profile, goal, work, seed.child(run), control) {
                Err(Error::Stopped { stop: reason, .. }) if answer.is_some() => {
                    stop = Some(reason);
                    break;
                }
                outcome => outcome?,
            };
            spent += population.cost;
            control.report("annealing runs", run, None);
            if population.ln_mean_weight().is_finite() {
                let (value, error) = conclude(&path, &population);
                answer = Some(value);
                if error <= self.std_error && population.kinship() * LEAST_FAMILIES <= 1.0 {
                    stop = None;
                    break;
                }
            }
            // The last run takes all that is left, once there is too little for two more.
            let pace = population.cost as f64 / started.elapsed().as_secs_f64();
            let in_time = control.time_left().map_or(u64::MAX, |left| (0.92 * pace * left.as_secs_f64()) as u64);
            let left = in_time.min(limit.saturating_sub(spent));
            if stop.is_some() || left < population.cost {
                stop = stop.or(Some(if left == in_time { Stop::TimeLimit } else { Stop::WorkLimit }));
                break;
            }
            work = GROWTH * work.max(population.cost);
            if left / (GROWTH + 2) < work {
                (work, stop) = (left, Some(if left == in_time { Stop::TimeLimit } else { Stop::WorkLimit }));
            }
        }
        let stop = stop.unwrap_or(Stop::Finished);
        let cause = "before any annealed chain reached a feasible state; try exact or hashing".to_owned();
        Ok(Run { value: answer.ok_or(Error::Stopped { stop, cause })?, stop, work: spent })
    }
}

/// One run of about `work` along `profile`, which is replaced by what the run saw.
fn run_once(
    path: &mut Path<'_>,
    profile: &mut Profile,
    goal: Goal,
    work: u64,
    seed: Seed,
    control: &Control,
) -> Result<Population> {
    let program = path.sweep(Some(0.5), control)?;
    let (sweep_cost, compile_cost) = (
        200 + program.cost() + (path.energy.cost() + 1_000).min(program.cost() / 2 + 300),
        path.compile_cost(&program),
    );
    // Steps of half a deviation lose little to finer ones, but each must repay its compilation.
    let steps = ((2.0 * profile.length()) as u64).min(work / (4 * compile_cost)).clamp(8, 1 << 16);
    let points = profile.divide(steps as usize);
    let total_effort: f64 = points.iter().map(|&(_, time)| time.sqrt()).sum();
    let group_sweeps = work.saturating_sub(steps * compile_cost) / sweep_cost;

    // The variance of a chain's log weight is about `difficulty` over its sweeps.
    let difficulty = (profile.length() * total_effort / points.len() as f64).powi(2);
    let chain_sweeps = (if goal == Goal::LnZ { 2.0 } else { 0.5 } * difficulty).max(4.0 * steps as f64);
    let room = control.memory_limit() / (4 * path.group_bytes() as u64);
    let groups = ((group_sweeps as f64 / chain_sweeps) as u64)
        .max(2)
        .min(if goal == Goal::LnZ { 64 } else { 1024 })
        .min(room)
        .max(1);

    let mut population = Population::new(path, groups as usize, seed, control)?;
    let (mut readings, mut effort_left) = (Vec::new(), total_effort);
    let (started, mut swept) = (Instant::now(), 0.0);
    for (at, &(beta, time)) in points.iter().enumerate() {
        let mut sweeps = (group_sweeps / groups) as f64 * time.sqrt() / total_effort;
        // A run that has fallen behind its deadline hurries, since an unfinished one is worth nothing.
        if let Some(left) = control.time_left().filter(|_| at > points.len() / 20) {
            let in_time = 0.95 * swept * left.as_secs_f64() / started.elapsed().as_secs_f64();
            sweeps = sweeps.min(in_time * time.sqrt() / effort_left);
        }
        let sweeps = (sweeps as u64).max(2);
        readings.push(match points.get(at + 1) {
            Some(&(next, _)) => population.dwell(path, beta, next - beta, sweeps, control)?,
            None => population.harden(path, sweeps, control)?,
        });
        if at + 2 < points.len() {
            population.rebalance(path);
        }
        (effort_left, swept) = (effort_left - time.sqrt(), swept + sweeps as f64);
    }
    *profile = Profile(readings);
    Ok(population)
}

fn mean_weight(path: &Path<'_>, population: &Population) -> LnZ {
    LnZ {
        estimate: path.ln_z_of_unaries() + population.ln_mean_weight(),
        guarantee: Guarantee::Heuristic,
        std_error: Some(widened(population.std_error())),
        certified: Interval { lower: f64::NEG_INFINITY, upper: f64::INFINITY },
        probable: None,
        count: None,
    }
}

/// A large error rests on a few families and hides the weight that none of them found. The factor was
/// fitted to short runs on the critical Ising torus.
fn widened(error: f64) -> f64 {
    error * (0.8 + 20.0 * error * error).clamp(1.0, 5.0)
}

/// The marginals, and the greatest of their standard errors.
fn weighted_marginals(path: &Path<'_>, population: &Population) -> (Marginals, f64) {
    let model = path.reduced.model;
    let starts: Vec<usize> = model
        .domains()
        .iter()
        .scan(0, |end, &states| Some(std::mem::replace(end, *end + usize::from(states))))
        .collect();
    let values = model.domains().iter().map(|&states| usize::from(states)).sum();
    // Over families with weight w and weighted count c of a state: Σ c, Σ c² and Σ c w.
    let (mut moments, mut counts) = (vec![[0.0; 3]; values], vec![0.0; values]);
    let weights = population.weights();
    for family in population.families() {
        for &chain in &family {
            let state = population.state(path, chain);
            starts.iter().zip(state).for_each(|(start, value)| counts[start + usize::from(value)] += weights[chain]);
        }
        let weight: f64 = family.iter().map(|&chain| weights[chain]).sum();
        for ([sum, squares, products], count) in moments.iter_mut().zip(&mut counts) {
            let count = std::mem::take(count);
            (*sum, *squares, *products) = (*sum + count, *squares + count * count, *products + count * weight);
        }
    }
    let kinship = population.kinship();
    let mut errors = Vec::with_capacity(values);
    for (variable, &start) in (0..).zip(&starts) {
        errors.extend(moments[start..][..path.reduced.states(variable)].iter().map(|[p, squares, products]| {
            let spread = (squares - 2.0 * p * products + p * p * kinship).max(0.0) / (1.0 - kinship).max(1e-9);
            // A mode that no family reached could still hold about one family's share.
            if path.reduced.is_free(variable) { spread.sqrt().max(kinship).min(0.5) } else { 0.0 }
        }));
    }
    let worst = errors.iter().copied().fold(0.0, f64::max);
    let probabilities = moments.iter().map(|moments| moments[0].min(1.0)).collect();
    (Marginals::new(model, probabilities, Guarantee::Heuristic).with_std_errors(errors), worst)
}
