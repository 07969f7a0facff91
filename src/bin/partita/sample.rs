//! `partita sample`: draws.

use std::io;
use std::path::{Path, PathBuf};

use clap::value_parser;
use partita::io::{CsvDraws, NpyDraws, Output, PngDraws, lattice_shape};
use partita::{Batch, Draws, Error, Result, Sink};

use crate::answer::{Answer, Body};
use crate::args::{Common, Tuning, extension, is_standard_stream, misuse, shape};
use crate::drawing::Started;
use crate::json::{List, Object};
use crate::methods::{Method, Task};
use crate::mixing::LEAST_DRAWS_TO_JUDGE;
use crate::printer::{Printer, Text, text_beside};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Args {
    /// How to draw
    #[arg(long, default_value = "auto", value_parser = Task::Sample.parser())]
    method: &'static Method,
    /// The number of draws for each case
    #[arg(short = 'n', long, visible_alias = "draws", default_value_t = 1, value_name = "N")]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    samples: u64,
    /// Where the draws go: .npy, .csv, .csv.gz or .png [default: standard output, as CSV or inside the JSON]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The shape of a .png picture [default: that of the model's lattice]
    #[arg(long, value_name = "ROWSxCOLUMNS", value_parser = shape)]
    shape: Option<(usize, usize)>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    tuning: Tuning,
}

/// The draws that go inside the JSON; `None` if they went elsewhere.
struct Listed(Option<Draws>);

enum Destination {
    Npy(NpyDraws),
    Csv(CsvDraws),
    Png(PngDraws),
    Json(Draws),
}

/// Keeps the progress bar out of draws that are printed.
struct Delivery<'s> {
    destination: Destination,
    session: &'s Session,
    is_printed: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let session = &Session::open(&args.common)?;
    args.method.warn_of_unused(&args.tuning.given());
    let path = args.output.as_deref().or((!session.json).then_some(Path::new("-")));
    let text = text_beside(path, session)?;
    let mut printer = Printer::new(session, text)?;
    if path.is_none() {
        printer = printer.with_names();
    }
    let destination = Destination::create(path, args, session)?;
    let mut delivery = Delivery { destination, session, is_printed: text == Text::BesideStream };
    session.catch_interrupts();

    let (mut answered, mut last) = (0, None);
    let outcome = session.each_case(|case| {
        let result = draw(args, session, case, &mut delivery);
        answered += usize::from(result.is_ok());
        if case + 1 < session.cases.len() || matches!(result, Err(Error::Io { .. })) {
            return printer.print(case, result);
        }
        last = Some((case, result));
        Ok(())
    });
    // The draws are complete before the last result announces them, and those made before a limit are kept.
    if answered > 0 && matches!(outcome, Ok(()) | Err(Error::Stopped { .. })) {
        delivery.destination.finish()?;
    }
    outcome?;
    last.map_or(Ok(()), |(case, result)| printer.print(case, result))?;
    printer.finish()
}

fn draw(args: &Args, session: &Session, case: usize, delivery: &mut Delivery<'_>) -> Result<Answer<Listed>> {
    let (wanted, control) = (args.samples, &session.control);
    let mut sampler =
        Started::new(args.method, &args.tuning, wanted, session.model_of(case)?, session.seed_of(case), control)?;
    let can_judge = sampler.burn_in.is_none()
        && sampler.chain_count().is_some_and(|chains| wanted / chains >= LEAST_DRAWS_TO_JUDGE);
    let (run, diagnostics) = match can_judge.then(|| sampler.tally(wanted, control).ok()).flatten() {
        Some(mut tally) => {
            (sampler.sample(wanted, &mut (&mut *delivery, &mut tally), control)?, Some(tally.finish()?.1))
        }
        None => (sampler.sample(wanted, delivery, control)?, sampler.burn_in),
    };
    let listed = match &mut delivery.destination {
        Destination::Json(draws) => Some(std::mem::take(draws)),
        _ => None,
    };
    let guarantee = sampler.law().name();
    Ok(sampler.answer(guarantee, &run, diagnostics, Listed(listed)))
}

impl Destination {
    fn create(path: Option<&Path>, args: &Args, session: &Session) -> Result<Self> {
        let model = &session.model;
        let kind = path.map(|path| if is_standard_stream(path) { "csv".to_owned() } else { extension(path) });
        if args.shape.is_some() && kind.as_deref() != Some("png") {
            return Err(misuse("shape", "it applies only to a .png output"));
        }
        let Some((path, kind)) = path.zip(kind) else {
            let bytes = args.samples.saturating_mul(2 * model.shown().len() as u64);
            session.control.check_memory(bytes, "listing the draws in the JSON, instead of a file named by -o,")?;
            return Ok(Self::Json(Draws::default()));
        };
        let total = args.samples.saturating_mul(session.cases.len() as u64);
        let is_compressed = path.extension().is_some_and(|last| last.eq_ignore_ascii_case("gz"));
        match kind.as_str() {
            "csv" => Ok(Self::Csv(CsvDraws::new(Output::create(path)?, model, &session.labels)?)),
            // What has no name of its own, such as a device, takes the format that is fastest to write.
            "npy" | "" if !is_compressed && (kind == "npy" || path.metadata().is_ok_and(|file| !file.is_file())) => {
                Ok(Self::Npy(NpyDraws::new(Output::create(path)?, model, total)?))
            }
            "png" if !is_compressed => {
                let unknown = || misuse("shape", "the model is no lattice in row order, so give its rows and columns");
                let shape = args.shape.or_else(|| lattice_shape(model)).ok_or_else(unknown)?;
                Ok(Self::Png(PngDraws::new(Output::create(path)?, model, shape, total)?))
            }
            _ => Err(misuse("output", "name the file .npy, .csv, .csv.gz or .png")),
        }
    }

    fn finish(self) -> Result<()> {
        match self {
            Self::Npy(file) => file.finish(),
            Self::Csv(file) => file.finish(),
            Self::Png(file) => file.finish(),
            Self::Json(_) => Ok(()),
        }
    }
}

impl Sink for Delivery<'_> {
    fn accept(&mut self, batch: &Batch<'_>) -> Result<()> {
        if self.is_printed {
            self.session.progress.make_way();
        }
        match &mut self.destination {
            Destination::Npy(file) => file.accept(batch),
            Destination::Csv(file) => file.accept(batch),
            Destination::Png(file) => file.accept(batch),
            Destination::Json(draws) => draws.accept(batch),
        }
    }
}

impl Body for Listed {
    fn json(&self, object: &mut Object<'_>) -> io::Result<()> {
        object.optional("draws", self.0.as_ref().map(|draws| List(|| draws.iter())))
    }

    /// In text, the draws are a CSV table that has been written already.
    fn text(&self, _: &mut Output, _: &Session) -> io::Result<()> {
        Ok(())
    }
}
