//! From counting to sampling and back, on the independent sets of a grid.
//!
//! `cargo run --release --example round_trip`

use partita::exact::Exact;
use partita::jvv::{Accuracy, Inference, Jvv, SelfReduction};
use partita::model::{Lattice, families};
use partita::{Control, Estimator, Interval, Seed};

const SIDE: usize = 8;

fn main() -> partita::Result<()> {
    let model = families::hardcore(Lattice::grid(SIDE, SIDE), 0.5)?;
    let (seed, control) = (Seed::from(1), &Control::default());
    let inference = Inference::new(&model, control)?;

    let centre = SIDE / 2 * (SIDE + 1);
    let marginals = inference.marginals([centre], Accuracy::Additive(1e-4), control)?.value;
    let Interval { lower, upper } = marginals.bounds(centre).expect("certified")[1];
    println!("Local counting: the centre is occupied with a probability in [{lower:.6}, {upper:.6}].");
    let Interval { lower, upper } = inference.ln_z(0.001, control)?.value.certified;
    println!("A product of such marginals: ln Z lies in [{lower:.5}, {upper:.5}].\n");

    let draws = inference.sampler(seed, control)?.draws(100_000, control)?;
    let hits = draws.iter().filter(|draw| draw[centre] == 1).count();
    println!("Counting to sampling: {hits} of {} exact draws occupy the centre. The first:", draws.len());
    for row in draws[0].chunks(SIDE) {
        println!("{}", row.iter().map(|&state| [" .", " #"][usize::from(state)]).collect::<String>());
    }

    let back = SelfReduction::new(&Jvv::default()).estimate(&model, seed, control)?.value;
    let (Interval { lower, upper }, delta) = back.probable.expect("the draws are exact");
    println!("\nSampling to counting: ln Z is about {:.5},", back.estimate);
    println!("and in [{lower:.5}, {upper:.5}] with probability {}.", 1.0 - delta);
    println!("Variable elimination: ln Z is {:.5}.", Exact::default().estimate(&model, seed, control)?.value.estimate);
    Ok(())
}
