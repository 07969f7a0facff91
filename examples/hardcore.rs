//! Exact hardcore draws on both sides of the phase transition, and what they cost.
//!
//! On the square lattice, independent sets crystallise near λ = 3.8: above it, a draw fills one of
//! the two checkerboards. Below it, the cost of a site hardly depends on the size of the lattice.
//! Above it, only small lattices finish.
//!
//! `cargo run --release --example hardcore -- hardcore.svg` prints the costs, and plots them
//! beside a draw from each side.

use std::error::Error;

use partita::dynamic::Engine;
use partita::model::{Lattice, families};
use partita::{Control, Draws, Method, Seed, Stop};
use plotters::coord::Shift;
use plotters::prelude::*;

const LAMBDAS: [f64; 13] = [0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0, 1.5, 2.0, 2.5, 3.0, 3.8, 4.5];
const CRITICAL: f64 = 3.796;
const PICTURE_SIDE: usize = 16;
const DRAWS: u64 = 4;
/// The work after which a series ends.
const LIMIT: u64 = 100_000_000;
const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115)];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// The mean work for each site of a draw, by λ, as far as the limit allows.
fn costs(engine: Engine, side: usize) -> partita::Result<Vec<(f64, f64)>> {
    let (control, mut costs) = (Control::default().with_work_limit(LIMIT), Vec::new());
    for lambda in LAMBDAS {
        let model = families::hardcore(Lattice::torus(side, side), lambda)?;
        let run = engine.start(&model, Seed::from(1), &control)?.sample(DRAWS, &mut Draws::default(), &control)?;
        if run.stop != Stop::Finished {
            println!("{:9} {side:4} {lambda:5}   stopped: {}", engine.name(), run.stop);
            break;
        }
        let cost = run.work as f64 / (DRAWS as f64 * model.variable_count() as f64);
        println!("{:9} {side:4} {lambda:5} {cost:10.1}", engine.name());
        costs.push((lambda, cost));
    }
    Ok(costs)
}

fn plot_costs(area: &Area<'_>) -> Result<(), Box<dyn Error>> {
    let mut chart = ChartBuilder::on(area)
        .caption("The cost of an exact draw on a torus", ("sans-serif", 18))
        .margin(12)
        .x_label_area_size(40)
        .y_label_area_size(70)
        .build_cartesian_2d(0.0..5.0, (0.1..1e5).log_scale())?;
    chart.configure_mesh().max_light_lines(0).x_desc("λ").y_desc("work for each site").draw()?;
    chart.draw_series(LineSeries::new([(CRITICAL, 0.1), (CRITICAL, 1e5)], BLACK))?;
    chart.draw_series([Text::new("phase transition", (CRITICAL + 0.05, 0.5), ("sans-serif", 14))])?;
    println!("method    side     λ  work/site");
    for ((engine, side), colour) in
        [(Engine::Cftp, PICTURE_SIDE), (Engine::Cftp, 64), (Engine::Resample, 64)].into_iter().zip(COLOURS)
    {
        chart
            .draw_series(LineSeries::new(costs(engine, side)?, colour.filled().stroke_width(2)).point_size(3))?
            .label(format!("{}, {side}×{side}", engine.name()))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], colour.stroke_width(2)));
    }
    chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).background_style(WHITE).draw()?;
    Ok(())
}

/// Occupied sites take the colour of their checkerboard.
fn plot_draw(area: &Area<'_>, lambda: f64) -> Result<(), Box<dyn Error>> {
    let (model, control) =
        (families::hardcore(Lattice::torus(PICTURE_SIDE, PICTURE_SIDE), lambda)?, Control::default());
    let draws = Engine::Cftp.start(&model, Seed::from(2), &control)?.draws(1, &control)?;
    let board = area.titled(&format!("An exact draw at λ = {lambda}"), ("sans-serif", 16))?.margin(4, 12, 24, 24);
    let cells = board.split_evenly((PICTURE_SIDE, PICTURE_SIDE));
    for (site, (cell, &state)) in cells.iter().zip(&draws[0]).enumerate() {
        let checkerboard = (site / PICTURE_SIDE + site % PICTURE_SIDE) % 2;
        cell.fill(&if state == 1 { COLOURS[checkerboard] } else { RGBColor(240, 240, 240) })?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "hardcore.svg".to_owned());
    let page = SVGBackend::new(&path, (900, 500)).into_drawing_area();
    page.fill(&WHITE)?;
    let (left, right) = page.split_horizontally(640);
    plot_costs(&left)?;
    for (area, lambda) in right.split_evenly((2, 1)).iter().zip([1.0, 4.5]) {
        plot_draw(area, lambda)?;
    }
    page.present()?;
    println!("wrote {path}");
    Ok(())
}
