//! Dense against LDPC parities in approximate counting: the error and the time of each.
//!
//! `cargo bench --bench cnf` prints a table, and draws it in `target/tmp/cnf.svg`.

use std::error::Error;
use std::f64::consts::LN_2;

use cpu_time::ProcessTime;
use partita::exact::Exact;
use partita::hashing::{Code, Hashing};
use partita::model::{Lattice, families};
use partita::{Control, Estimator, Model, Seed};
use plotters::prelude::*;
use rand::RngExt;
use rand::seq::index::sample;

const SEEDS: u64 = 20;
const CODES: [(&str, Code, RGBColor); 3] = [
    ("dense", Code::Dense, BLACK),
    ("LDPC 5", Code::Ldpc { degree: 5 }, BLUE),
    ("LDPC 3", Code::Ldpc { degree: 3 }, RED),
];

/// One code on one formula.
struct Outcome {
    formula: &'static str,
    milliseconds: f64,
    /// The root mean square of the error in log2 of the count.
    error: f64,
}

fn three_cnf(variables: usize, clauses: usize) -> partita::Result<Model> {
    let (mut builder, mut rng) = (Model::builder(), Seed::from(1).rng(0));
    builder.variables(variables, 2)?;
    for _ in 0..clauses {
        let scope = sample(&mut rng, variables, 3);
        builder.clause(&scope.iter().map(|variable| (variable, rng.random())).collect::<Vec<_>>())?;
    }
    Ok(builder.build())
}

fn measure(formula: &'static str, model: &Model, ln_z: f64, code: Code) -> partita::Result<Outcome> {
    let (settings, started) = (Hashing { epsilon: 0.8, delta: 0.2, code }, ProcessTime::now());
    let mut squares = 0.0;
    for seed in 0..SEEDS {
        let estimate = settings.estimate(model, Seed::from(seed), &Control::default())?.value.estimate;
        squares += ((estimate - ln_z) / LN_2).powi(2);
    }
    let milliseconds = started.elapsed().as_secs_f64() * 1e3 / SEEDS as f64;
    Ok(Outcome { formula, milliseconds, error: (squares / SEEDS as f64).sqrt() })
}

fn plot(path: &str, outcomes: &[Vec<Outcome>]) -> Result<(), Box<dyn Error>> {
    let most = |value: fn(&Outcome) -> f64| outcomes.iter().flatten().map(value).fold(0.0, f64::max);
    let page = SVGBackend::new(path, (800, 520)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .caption("Approximate counts at ε = 0.8, δ = 0.2", ("sans-serif", 20))
        .margin(16)
        .x_label_area_size(40)
        .y_label_area_size(50)
        .build_cartesian_2d((1.0..8.0 * most(|own| own.milliseconds)).log_scale(), 0.0..1.1 * most(|own| own.error))?;
    chart.configure_mesh().x_desc("CPU milliseconds").y_desc("root mean square error, in bits").draw()?;
    for (&(name, _, colour), outcomes) in CODES.iter().zip(outcomes) {
        let point = |own: &Outcome| {
            EmptyElement::at((own.milliseconds, own.error))
                + Circle::new((0, 0), 4, colour.filled())
                + Text::new(own.formula, (7, -4), ("sans-serif", 12).into_font().color(&colour))
        };
        chart
            .draw_series(outcomes.iter().map(point))?
            .label(name)
            .legend(move |at| Circle::new(at, 4, colour.filled()));
    }
    chart.configure_series_labels().border_style(BLACK).background_style(WHITE).draw()?;
    Ok(page.present()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let formulas = [
        ("loose 3-CNF", three_cnf(70, 105)?),
        ("tight 3-CNF", three_cnf(70, 210)?),
        ("projected 3-CNF", three_cnf(70, 175)?.projected(0..35)?),
        ("independent sets", families::hardcore(Lattice::grid(7, 8), 1.0)?),
    ];
    let mut outcomes = CODES.map(|_| Vec::new());
    println!("{:<18}{:<8}{:>10}{:>14}", "formula", "code", "CPU ms", "error, bits");
    for (formula, model) in &formulas {
        let ln_z = Exact::default().estimate(model, Seed::from(1), &Control::default())?.value.estimate;
        for (&(name, code, _), outcomes) in CODES.iter().zip(&mut outcomes) {
            let outcome = measure(formula, model, ln_z, code)?;
            println!("{formula:<18}{name:<8}{:>10.1}{:>14.2}", outcome.milliseconds, outcome.error);
            outcomes.push(outcome);
        }
    }
    plot(concat!(env!("CARGO_TARGET_TMPDIR"), "/cnf.svg"), &outcomes)
}
