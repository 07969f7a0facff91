//! Reading and writing files.

mod evidence;
mod labels;
mod scanner;
mod source;
mod uai;
mod weight;

use std::path::Path;

pub use evidence::{Case, Evidence, EvidenceFormat};
pub use labels::Labels;
pub use source::Source;

use crate::{Control, Model, Result};
use scanner::Scanner;

/// Reads a model file, plain or compressed. `-` is standard input.
pub fn read_model(path: impl AsRef<Path>) -> Result<Model> {
    uai::read(&mut Scanner::new(Source::open(path)?, &Control::default())?, false)
}

/// Reads the cases of an evidence file. There is at least one.
pub fn read_evidence(path: impl AsRef<Path>, model: &Model) -> Result<Vec<Case>> {
    evidence::read_uai(&mut Scanner::new(Source::open(path)?, &Control::default())?, model, None)
}
