//! Measuring how many steps a chain needs for one effective sample.

use partita::chains::{ChainOptions, Chains};
use partita::diagnostics::autocorrelation_time;
use partita::glauber::Glauber;
use partita::local_metropolis::{Filter, LocalMetropolis};
use partita::model::{families, random_regular};
use partita::{Control, Model, Result, Sampler, Seed, State};

/// The chains that are compared.
pub const CONTENDERS: [(&str, Option<Filter>); 3] = [
    ("chromatic Glauber", None),
    ("Local-Metropolis", Some(Filter::Minimum)),
    ("Local-Metropolis, published filter", Some(Filter::Product)),
];

/// Colourings with four colours for each neighbour, on which both kinds of chain mix fast.
pub fn colourings(variables: usize, degree: usize) -> Result<Model> {
    Ok(families::colouring(&random_regular(variables, degree, Seed::from(1))?, 4 * degree)?)
}

/// An Ising model at a fixed fraction of its critical coupling.
pub fn ising(variables: usize, degree: usize) -> Result<Model> {
    Ok(families::ising(&random_regular(variables, degree, Seed::from(1))?, 0.4 / degree as f64)?)
}

pub fn start(model: &Model, filter: Option<Filter>) -> Result<Chains> {
    let options = ChainOptions { chains: 1, burn_in: 500, ..ChainOptions::default() };
    let (seed, control) = (Seed::from(2), Control::default());
    match filter {
        None => Glauber { options, ..Glauber::default() }.chains(model, seed, &control),
        Some(filter) => LocalMetropolis { filter, options, ..LocalMetropolis::default() }.chains(model, seed, &control),
    }
}

/// Sweeps or rounds for one effective sample of the number of variables in state 0.
pub fn steps_per_sample(chains: &mut Chains, draws: u64) -> Result<f64> {
    let mut series = Vec::new();
    let mut record = |draw: &[State]| series.push(draw.iter().filter(|&&state| state == 0).count() as f64);
    chains.sample(draws, &mut record, &Control::default())?;
    Ok(autocorrelation_time(&[series]).unwrap_or(f64::INFINITY))
}
