//! A boundary's influence on the root of a regular tree, below and above the hardcore threshold.
//!
//! Above the threshold the influence does not fade. A boundary at any distance then shifts the
//! root's marginal, but an algorithm of t rounds cannot see one that is further than t away.
//! So no local sampler exists there.
//!
//! `cargo run --release --example influence -- influence.svg` prints a table and draws it.

use std::error::Error;

use partita::Control;
use partita::jvv::{Accuracy, Inference, uniqueness_threshold};
use partita::model::families;
use petgraph::graph::UnGraph;
use plotters::prelude::*;

const DEGREE: usize = 3;
const DEPTHS: std::ops::RangeInclusive<usize> = 1..=15;
const SHARES_OF_THRESHOLD: [(f64, RGBColor); 5] = [
    (0.1, RGBColor(0, 114, 178)),
    (0.25, RGBColor(86, 180, 233)),
    (0.5, RGBColor(0, 158, 115)),
    (1.5, RGBColor(230, 159, 0)),
    (3.0, RGBColor(213, 94, 0)),
];

/// How much the root's chance of being occupied differs between all leaves empty and all occupied.
fn influence(lambda: f64, depth: usize) -> partita::Result<f64> {
    let mut tree = UnGraph::<(), ()>::default();
    let mut leaves = vec![tree.add_node(())];
    for level in 0..depth {
        let parents = leaves.into_iter().flat_map(|parent| std::iter::repeat_n(parent, DEGREE - level.min(1)));
        let sprout = |parent| {
            let child = tree.add_node(());
            tree.add_edge(parent, child, ());
            child
        };
        leaves = parents.map(sprout).collect();
    }
    let (model, control) = (families::hardcore(&tree, lambda)?, &Control::default());
    let root_given = |state| -> partita::Result<f64> {
        let pinned = model.given(leaves.iter().map(|leaf| (leaf.index(), state)))?;
        let marginals = Inference::new(&pinned, control)?.marginals([0], Accuracy::Additive(1e-9), control)?.value;
        Ok(marginals.of(0)[1])
    };
    Ok((root_given(0)? - root_given(1)?).abs())
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "influence.svg".to_owned());
    let threshold = uniqueness_threshold(DEGREE);
    let area = SVGBackend::new(&path, (720, 480)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(format!("Hardcore model on the {DEGREE}-regular tree, λc = {threshold}"), ("sans-serif", 20))
        .margin(12)
        .x_label_area_size(40)
        .y_label_area_size(64)
        .build_cartesian_2d(*DEPTHS.start()..*DEPTHS.end(), (1e-6..1.0).log_scale())?;
    chart
        .configure_mesh()
        .max_light_lines(1)
        .x_desc("distance to the boundary")
        .y_desc("influence on the root")
        .draw()?;

    println!("influence at distances {DEPTHS:?}");
    for (share, colour) in SHARES_OF_THRESHOLD {
        let lambda = share * threshold;
        let curve = DEPTHS.map(|depth| Ok((depth, influence(lambda, depth)?))).collect::<partita::Result<Vec<_>>>()?;
        let row: String = curve.iter().map(|(_, influence)| format!(" {influence:.1e}")).collect();
        println!("λ = {lambda:>4.1}:{row}");
        chart
            .draw_series(LineSeries::new(curve, colour.stroke_width(2)))?
            .label(format!("λ = {share} λc"))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)));
    }
    chart.configure_series_labels().position(SeriesLabelPosition::LowerLeft).background_style(WHITE).draw()?;
    area.present()?;
    println!("wrote {path}");
    Ok(())
}
