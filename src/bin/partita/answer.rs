//! One result, and the forms in which it can be written.

use std::io::{self, Write};

use partita::io::Output;
use partita::{Guarantee, Stop};

use crate::json::Object;
use crate::mixing::Sampling;
use crate::session::Session;

/// What every result says about itself, around the `body` that differs between commands.
pub struct Answer<B> {
    pub method: &'static str,
    pub guarantee: &'static str,
    pub stop: Stop,
    /// How the draws behind it were made, if there were any.
    pub sampling: Option<Sampling>,
    pub body: B,
}

/// The part of a result that is particular to a command.
pub trait Body {
    fn json(&self, object: &mut Object<'_>) -> io::Result<()>;

    /// For people.
    fn text(&self, out: &mut Output, session: &Session) -> io::Result<()>;
}

/// A body that `-o` can put in a file.
pub trait Filed: Body {
    /// The task's name in UAI results, and so the extension of their files.
    const TASK: &str;

    fn uai(&self, out: &mut Output) -> io::Result<()>;

    /// The names of the columns in a table with one row for each case.
    fn columns(session: &Session) -> Vec<String>;

    /// The cells under those names, each after a comma.
    fn cells(&self, out: &mut Output, session: &Session) -> io::Result<()>;

    /// The table of a single case, which has a row for each variable where that makes sense.
    fn table(&self, out: &mut Output, session: &Session) -> io::Result<()>;
}

impl<B: Body> Answer<B> {
    pub fn new(method: &'static str, guarantee: Guarantee, stop: Stop, body: B) -> Self {
        Self { method, guarantee: guarantee.name(), stop, sampling: None, body }
    }

    pub fn json(&self, object: &mut Object<'_>, session: &Session, seconds: f64) -> io::Result<()> {
        object.field("method", self.method)?;
        object.field("guarantee", self.guarantee)?;
        object.field("stop", self.stop.name())?;
        object.field("seed", session.seed)?;
        object.field("seconds", seconds)?;
        self.sampling.iter().try_for_each(|sampling| sampling.json(object, session))?;
        self.body.json(object)
    }

    /// The lines that follow the body in text.
    pub fn summary(&self, out: &mut dyn Write, session: &Session, seconds: f64) -> io::Result<()> {
        let meaning = match self.guarantee {
            "heuristic" => " (an estimate, with no proof)",
            "asymptotic" => " (right only in the limit of long chains)",
            _ => "",
        };
        line(out, "method", self.method)?;
        line(out, "guarantee", format_args!("{}{meaning}", self.guarantee))?;
        self.sampling.iter().try_for_each(|sampling| sampling.text(out, session))?;
        if self.stop != Stop::Finished {
            line(out, "cut short", self.stop)?;
        }
        line(out, "seed", session.seed)?;
        line(out, "time", format_args!("{seconds:.3} s"))
    }
}

/// A line of a summary, with its value in a column.
pub fn line(out: &mut dyn Write, name: &str, value: impl std::fmt::Display) -> io::Result<()> {
    writeln!(out, "{name:<11} {value}")
}

/// A number in a CSV row, after its comma and with every digit.
pub fn cell(out: &mut Output, number: f64) -> io::Result<()> {
    out.write_all(b",")?;
    out.write_all(zmij::Buffer::new().format(number).as_bytes())
}
