//! The output lines of the Model Counting Competition.

use std::io::{self, Write};

use partita::io::Output;
use partita::model::Table;
use partita::{Guarantee, LnZ, Model, Result};

use crate::args::misuse;
use crate::session::Session;

/// Prints the count that `solve` finds for the only case.
pub fn deliver(session: &Session, solve: impl FnOnce() -> Result<LnZ>) -> Result<()> {
    if session.has_many_cases() {
        return Err(misuse("competition", "its lines hold one count, but the evidence has several cases"));
    }
    session.catch_interrupts();
    let ln_z = solve()?;
    session.progress.clear();
    let mut out = Output::create("-")?;
    out.write_with(|out| write_lines(out, &ln_z, session))?;
    out.commit()
}

fn write_lines(out: &mut Output, ln_z: &LnZ, session: &Session) -> io::Result<()> {
    let (log10, is_exact) = (ln_z.log10(), ln_z.guarantee == Guarantee::Exact);
    writeln!(out, "c o guarantee {}, seed {}", ln_z.guarantee.name(), session.seed)?;
    if let Some((bounds, delta)) = ln_z.probable {
        let [lower, upper] = [bounds.lower, bounds.upper].map(|ln| ln / std::f64::consts::LN_10);
        writeln!(out, "c o log10 lies between {lower} and {upper} with probability {}", 1.0 - delta)?;
    }
    let status = match (ln_z.certified.lower.is_finite(), ln_z.certified.upper == f64::NEG_INFINITY) {
        (true, _) => "SATISFIABLE",
        (_, true) => "UNSATISFIABLE",
        _ => "UNKNOWN",
    };
    writeln!(out, "s {status}")?;
    writeln!(out, "c s type {}", task(&session.model))?;
    writeln!(out, "c s log10-estimate {log10}")?;
    match &ln_z.count {
        Some(count) => writeln!(out, "c s exact arb int {count}"),
        None => {
            writeln!(out, "c s {} double prec-sci {}", if is_exact { "exact" } else { "approx" }, scientific(log10))
        }
    }
}

fn task(model: &Model) -> String {
    let weighs =
        |table| matches!(table, Table::Dense(weights) if weights.iter().any(|&weight| weight != 0.0 && weight != 1.0));
    let is_weighted = model.whole_scale().is_none() || model.factors().any(|factor| weighs(factor.table));
    format!("{}{}mc", if model.projection().is_some() { "p" } else { "" }, if is_weighted { "w" } else { "" })
}

/// The number with this logarithm, which may lie outside the range of `f64`.
fn scientific(log10: f64) -> String {
    if log10 == f64::NEG_INFINITY {
        return "0e0".to_owned();
    }
    // Rounding may carry into the exponent, which the formatter sees to.
    let leading = format!("{:.11e}", 10f64.powf(log10 - log10.floor()));
    let (digits, carry) = leading.split_once('e').expect("the format has an exponent");
    format!("{digits}e{}", log10.floor() + f64::from(carry != "0"))
}
