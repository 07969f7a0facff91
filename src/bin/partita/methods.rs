//! The table of methods. A new method is one more entry.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use partita::chains::{ChainOptions, Chains};
use partita::glauber::{Glauber, Schedule};
use partita::local_metropolis::LocalMetropolis;
use partita::{Control, Model, Result, Seed};

use crate::args::Tuning;
use crate::session::tell;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    Sample,
    Marginals,
    Count,
}

pub struct Method {
    pub name: &'static str,
    about: &'static str,
    /// The options of its own that it heeds.
    options: &'static [&'static str],
    pub engine: Engine,
}

pub enum Engine {
    /// The library chooses.
    Auto,
    /// Markov chains, whose draws are judged for mixing.
    Chains(fn(&Tuning, ChainOptions, &Model, Seed, &Control) -> Result<Chains>),
}

const CHAIN_OPTIONS: &[&str] = &["chains", "burn-in", "thin"];

pub static METHODS: &[Method] = &[
    Method { name: "auto", about: "Chosen from the model", options: CHAIN_OPTIONS, engine: Engine::Auto },
    Method {
        name: "glauber",
        about: "Gibbs sampling, one colour class at a time",
        options: CHAIN_OPTIONS,
        engine: Engine::Chains(|_, options, model, seed, control| {
            Glauber { schedule: Schedule::Chromatic, options }.chains(model, seed, control)
        }),
    },
    Method {
        name: "glauber-random",
        about: "Gibbs sampling at random sites",
        options: CHAIN_OPTIONS,
        engine: Engine::Chains(|_, options, model, seed, control| {
            Glauber { schedule: Schedule::RandomScan, options }.chains(model, seed, control)
        }),
    },
    Method {
        name: "metropolis",
        about: "Metropolis-Hastings at random sites",
        options: CHAIN_OPTIONS,
        engine: Engine::Chains(|_, options, model, seed, control| {
            Glauber { schedule: Schedule::Metropolis, options }.chains(model, seed, control)
        }),
    },
    Method {
        name: "luby-glauber",
        about: "Gibbs sampling on a random independent set in each round",
        options: CHAIN_OPTIONS,
        engine: Engine::Chains(|_, options, model, seed, control| {
            Glauber { schedule: Schedule::Luby, options }.chains(model, seed, control)
        }),
    },
    Method {
        name: "local-metropolis",
        about: "All sites propose at once, and each factor filters the proposals",
        options: &["chains", "burn-in", "thin", "activity", "filter"],
        engine: Engine::Chains(|tuning, options, model, seed, control| {
            let usual = LocalMetropolis::default();
            let (activity, filter) = (tuning.activity.unwrap_or(usual.activity), tuning.filter.unwrap_or(usual.filter));
            LocalMetropolis { activity, filter, options }.chains(model, seed, control)
        }),
    },
];

impl Task {
    pub const ALL: [(Self, &str); 3] =
        [(Self::Sample, "sample"), (Self::Marginals, "marginals"), (Self::Count, "count")];

    /// Parses `--method`.
    pub fn parser(self) -> impl TypedValueParser<Value = &'static Method> {
        let offered = METHODS.iter().filter(|method| method.performs(self));
        PossibleValuesParser::new(offered.map(|method| PossibleValue::new(method.name).help(method.about)))
            .map(|name| Method::named(&name))
    }
}

impl Method {
    pub fn named(name: &str) -> &'static Self {
        METHODS.iter().find(|method| method.name == name).expect("a name from the table")
    }

    pub fn performs(&self, task: Task) -> bool {
        match self.engine {
            Engine::Auto => true,
            Engine::Chains(_) => task != Task::Count,
        }
    }

    pub fn warn_of_unused(&self, given: &[&str]) {
        for option in given.iter().filter(|option| !self.options.contains(option)) {
            tell(format_args!("warning: --{option} has no effect on the method {}", self.name));
        }
    }
}
