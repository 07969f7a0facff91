//! Exact answers about hard squares: the placements of particles on a grid with no two adjacent.

use partita::exact::{Exact, Task};
use partita::model::{Lattice, families};
use partita::{Control, Estimator, Method, Seed, State};

const SIDE: usize = 14;

fn show(title: &str, state: &[State]) {
    println!("\n{title}");
    for row in state.chunks(SIDE) {
        println!("{}", row.iter().map(|&occupied| if occupied == 1 { " #" } else { " ." }).collect::<String>());
    }
}

fn main() -> partita::Result<()> {
    let model = families::hardcore(Lattice::grid(SIDE, SIDE), 1.0)?;
    let (exact, seed, control) = (Exact::default(), Seed::from(7), &Control::default());
    println!("forecast: {}", exact.forecast(&model, Task::Count, seed, control)?);
    if let Some(count) = exact.estimate(&model, seed, control)?.value.count {
        println!("placements: {count}");
    }

    // One plan answers every row: how a particle on the diagonal changes the corner's chances.
    let rows: Vec<_> = (1..6).map(|step| vec![(step * (SIDE + 1), 1)]).collect();
    exact.rows(&model, seed)?.marginals(&rows, control, |row, answer| {
        println!("P(corner | particle {} steps down the diagonal) = {:.6}", row + 1, answer?.marginals.of(0)[1]);
        Ok(())
    })?;

    show("a uniform placement", &exact.start(&model, seed, control)?.draws(1, control)?[0]);
    let crowded = families::hardcore(Lattice::grid(SIDE, SIDE), 2.0)?.given([(0, 1), (SIDE - 1, 1)])?;
    show("a fullest placement with both top corners taken", &exact.most_probable(&crowded, seed, control)?.value.state);
    Ok(())
}
