//! `partita marginals`: the distribution of each variable.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::value_parser;
use partita::io::{Output, csv_field, write_mar};
use partita::{LnZ, Marginals, Result};

use crate::answer::{Answer, Body, Filed, cell, line};
use crate::args::{Common, Tuning};
use crate::drawing::Started;
use crate::json::{List, Number, Object};
use crate::methods::{Method, Task};
use crate::printer::deliver;
use crate::session::Session;

const DRAWS_PER_CHAIN: u64 = 2_000;
const INDEPENDENT_DRAWS: u64 = 10_000;

#[derive(clap::Args)]
pub struct Args {
    /// How to compute them
    #[arg(long, default_value = "auto", value_parser = Task::Marginals.parser())]
    method: &'static Method,
    /// The draws that a sampler averages [default: 2000 from each chain, or 10000 independent ones]
    #[arg(short = 'n', long, visible_alias = "draws", value_name = "N", value_parser = value_parser!(u64).range(1..))]
    samples: Option<u64>,
    /// Write the marginals to a .csv or .MAR file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    tuning: Tuning,
}

struct Posterior {
    marginals: Marginals,
    /// Where the method finds it along the way.
    ln_z: Option<LnZ>,
}

pub fn run(args: &Args) -> Result<()> {
    let session = &Session::open(&args.common)?;
    args.method.warn_of_unused(&args.tuning.given());
    deliver(session, args.output.as_deref(), |print| {
        (0..session.cases.len()).try_for_each(|case| print(case, from_draws(args, session, case)))
    })
}

fn from_draws(args: &Args, session: &Session, case: usize) -> Result<Answer<Posterior>> {
    let (model, control) = (session.model_of(case)?, &session.control);
    let roughly = args.samples.unwrap_or(INDEPENDENT_DRAWS);
    let mut sampler = Started::new(args.method, &args.tuning, roughly, model, session.seed_of(case), control)?;
    let draws = args.samples.or(sampler.chains().map(|chains| chains * DRAWS_PER_CHAIN)).unwrap_or(INDEPENDENT_DRAWS);
    let mut tally = sampler.tally(draws, control)?;
    let run = sampler.sample(draws, &mut tally, control)?;
    let (marginals, diagnostics) = tally.finish()?;
    let answer = Answer::new(sampler.method, marginals.guarantee(), run.stop, Posterior { marginals, ln_z: None });
    Ok(Answer { sampling: Some(sampler.report(run.value, Some(diagnostics))), ..answer })
}

impl Posterior {
    fn has_std_errors(&self) -> bool {
        self.marginals.iter().next().is_some_and(|(variable, _)| self.marginals.std_errors(variable).is_some())
    }
}

impl Body for Posterior {
    fn json(&self, object: &mut Object<'_>) -> io::Result<()> {
        let marginals = &self.marginals;
        object.optional("log10_z", self.ln_z.as_ref().map(|ln_z| Number(ln_z.log10())))?;
        object.field("marginals", List(|| marginals.iter().map(|(_, probabilities)| probabilities)))?;
        let std_errors = List(|| marginals.iter().map(|(variable, _)| marginals.std_errors(variable)));
        object.optional("std_errors", self.has_std_errors().then_some(std_errors))
    }

    fn text(&self, out: &mut Output, Session { labels, .. }: &Session) -> io::Result<()> {
        let names = self.marginals.iter().map(|(variable, _)| labels.variable(variable).chars().count());
        let width = names.max().unwrap_or(0).min(40);
        for (variable, probabilities) in self.marginals.iter() {
            write!(out, "{:width$}", labels.variable(variable))?;
            for (state, &probability) in probabilities.iter().enumerate() {
                write!(out, "   {}: ", labels.state(variable, state))?;
                match self.marginals.std_errors(variable) {
                    Some(errors) => write!(out, "{probability:.4} ±{:.4}", errors[state])?,
                    None if probability > 0.0 && probability < 1e-4 => write!(out, "{probability:.2e}")?,
                    None => write!(out, "{probability:.6}")?,
                }
            }
            writeln!(out)?;
        }
        writeln!(out)?;
        self.ln_z.iter().try_for_each(|ln_z| line(out, "log10 Z", ln_z.log10()))
    }
}

impl Filed for Posterior {
    const TASK: &str = "MAR";

    fn uai(&self, out: &mut Output) -> io::Result<()> {
        write_mar(&self.marginals, out)
    }

    fn columns(Session { model, labels, .. }: &Session) -> Vec<String> {
        let name = |variable, state| format!("{}={}", labels.variable(variable), labels.state(variable, state));
        let states =
            model.shown().flat_map(|variable| (0..model.states(variable)).map(move |state| name(variable, state)));
        ["log10_z".to_owned()].into_iter().chain(states).collect()
    }

    fn cells(&self, out: &mut Output, _: &Session) -> io::Result<()> {
        match &self.ln_z {
            Some(ln_z) => cell(out, ln_z.log10())?,
            None => out.write_all(b",")?,
        }
        self.marginals
            .iter()
            .flat_map(|(_, probabilities)| probabilities)
            .try_for_each(|&probability| cell(out, probability))
    }

    fn table(&self, out: &mut Output, Session { labels, .. }: &Session) -> io::Result<()> {
        writeln!(out, "variable,state,probability{}", if self.has_std_errors() { ",std_error" } else { "" })?;
        for (variable, probabilities) in self.marginals.iter() {
            let name = labels.variable(variable);
            for (state, &probability) in probabilities.iter().enumerate() {
                write!(out, "{},{}", csv_field(&name), csv_field(&labels.state(variable, state)))?;
                cell(out, probability)?;
                self.marginals.std_errors(variable).iter().try_for_each(|errors| cell(out, errors[state]))?;
                out.write_all(b"\n")?;
            }
        }
        Ok(())
    }
}
