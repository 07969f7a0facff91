//! The model and the codes on which WISH is measured.

use partita::model::{Lattice, families};
use partita::wish::Code;
use partita::{Model, Result, Seed};
use rand::RngExt;

pub const CODES: [(&str, Code); 3] = [
    ("dense", Code::Dense),
    ("LDPC, degree 3", Code::Ldpc { degree: 3 }),
    ("LDPC, degree 5", Code::Ldpc { degree: 5 }),
];

/// A ferromagnet near its critical coupling, with free boundaries and fields uniform within 0.1.
pub fn critical_grid(side: usize) -> Result<Model> {
    let mut rng = Seed::from(1).rng(0);
    Ok(families::ising_with(Lattice::grid(side, side), 1.0, |_| 0.44, |_| rng.random_range(-0.1..0.1))?)
}
