//! WISH on a 10×10 Ising grid near criticality: error against time, for dense and LDPC codes.
//!
//! `cargo run --release --example wish [FILE.svg [SECONDS]]`, where SECONDS is the longest run.

#[path = "shared/wish.rs"]
mod setting;

use std::error::Error;

use cpu_time::ProcessTime;
use partita::exact::Exact;
use partita::wish::Wish;
use partita::{Control, Estimator, Seed};
use plotters::prelude::*;

const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115)];

/// Processor seconds, then the estimate and the lower bound, each less ln Z.
type Curve = Vec<(f64, [f64; 2])>;

fn measure(longest: f64) -> partita::Result<Vec<Curve>> {
    let (model, seed) = (setting::critical_grid(10)?, Seed::from(1));
    let truth = Exact::default().estimate(&model, seed, &Control::default())?.value.estimate;
    println!("ln Z = {truth:.3}\n{:15} {:>8} {:>8} {:>12}", "code", "seconds", "error", "lower bound");
    let curve = |(name, code)| {
        let point = |share: f64| {
            let (control, started) =
                (Control::default().with_work_limit((share * longest * 1e9) as u64), ProcessTime::now());
            let ln_z = Wish { code, ..Wish::default() }.estimate(&model, seed, &control)?.value;
            let (seconds, bounds) =
                (started.elapsed().as_secs_f64(), ln_z.probable.map_or(ln_z.certified, |found| found.0));
            println!("{name:15} {seconds:8.2} {:8.2} {:12.2}", ln_z.estimate - truth, bounds.lower - truth);
            Ok((seconds, [ln_z.estimate - truth, bounds.lower - truth]))
        };
        [1.0 / 27.0, 1.0 / 9.0, 1.0 / 3.0, 1.0].into_iter().map(point).collect()
    };
    setting::CODES.into_iter().map(curve).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().unwrap_or_else(|| "wish.svg".to_owned());
    let longest: f64 = arguments.next().map_or(Ok(3.0), |text| text.parse())?;
    let curves = measure(longest)?;

    let picture = SVGBackend::new(&path, (960, 400)).into_drawing_area();
    picture.fill(&WHITE)?;
    let titles = ["Estimate less ln Z", "95% lower bound less ln Z"];
    for (column, (area, title)) in picture.split_evenly((1, 2)).iter().zip(titles).enumerate() {
        let lowest = curves.iter().flatten().map(|point| point.1[1]).fold(-1.0, f64::min);
        let mut chart = ChartBuilder::on(area)
            .caption(title, ("sans-serif", 18))
            .margin(12)
            .x_label_area_size(36)
            .y_label_area_size(40)
            .build_cartesian_2d((longest / 40.0..longest * 2.0).log_scale(), lowest - 0.2..0.5)?;
        chart.configure_mesh().max_light_lines(0).x_desc("processor seconds").draw()?;
        for (((name, _), curve), colour) in setting::CODES.into_iter().zip(&curves).zip(COLOURS) {
            let points = curve.iter().map(|(seconds, errors)| (*seconds, errors[column]));
            let line = chart.draw_series(LineSeries::new(points, colour.filled().stroke_width(2)).point_size(3))?;
            line.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(2)));
        }
        chart.configure_series_labels().position(SeriesLabelPosition::LowerRight).background_style(WHITE).draw()?;
    }
    picture.present()?;
    println!("wrote {path}");
    Ok(())
}
