//! Updating every site at once, with no filter, samples the wrong distribution.
//!
//! Lock-free ("Hogwild!") Gibbs samplers let neighbours update from stale states. At worst all of
//! them do, as here. Local-Metropolis also updates every site at once, and its filter makes that right.

use partita::chains::ChainOptions;
use partita::local_metropolis::LocalMetropolis;
use partita::model::{Lattice, families};
use partita::{Control, Model, Sampler, Seed, State};
use rand::RngExt;

const SITES: usize = 6;
const DRAWS: usize = 200_000;

fn state_of(index: usize) -> [State; SITES] {
    std::array::from_fn(|site| (index >> site & 1) as State)
}

fn index_of(state: &[State]) -> usize {
    state.iter().rev().fold(0, |index, &spin| 2 * index + usize::from(spin))
}

fn exact_law(model: &Model) -> Vec<f64> {
    let weights: Vec<f64> = (0..1 << SITES).map(|index| model.ln_weight(&state_of(index)).exp()).collect();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

/// Every site draws from its conditional given the old state of all the others.
fn unfiltered(exact: &[f64]) -> Vec<f64> {
    let (mut rng, mut current, mut law) = (Seed::from(1).rng(0), 0, vec![0.0; exact.len()]);
    for _ in 0..DRAWS {
        for _ in 0..20 {
            let spin_is_up =
                |bit: &usize| rng.random_bool(exact[current | bit] / (exact[current | bit] + exact[current & !bit]));
            current = (0..SITES).map(|site| 1 << site).filter(spin_is_up).sum();
        }
        law[current] += 1.0 / DRAWS as f64;
    }
    law
}

fn local_metropolis(model: &Model) -> partita::Result<Vec<f64>> {
    let options = ChainOptions { chains: DRAWS, burn_in: 300, ..ChainOptions::default() };
    let control = Control::default();
    let mut chains =
        LocalMetropolis { options, ..LocalMetropolis::default() }.chains(model, Seed::from(1), &control)?;
    let mut law = vec![0.0; 1 << SITES];
    chains.sample(DRAWS as u64, &mut |draw: &[State]| law[index_of(draw)] += 1.0 / DRAWS as f64, &control)?;
    Ok(law)
}

fn main() -> partita::Result<()> {
    let model = families::ising(Lattice::grid(2, 3), 0.4)?;
    let exact = exact_law(&model);
    println!("Ising model on a 2 x 3 grid; sampling noise alone gives a distance of about 0.006\n");
    println!("{:20} {:>22} {:>16}", "", "neighbour correlation", "total variation");
    for (name, law) in
        [("exact", exact.clone()), ("all at once", unfiltered(&exact)), ("Local-Metropolis", local_metropolis(&model)?)]
    {
        let correlation: f64 =
            law.iter().enumerate().map(|(index, p)| if index & 1 == index >> 1 & 1 { *p } else { -p }).sum();
        let distance: f64 = law.iter().zip(&exact).map(|(p, q)| (p - q).abs() / 2.0).sum();
        println!("{name:20} {correlation:22.3} {distance:16.3}");
    }
    Ok(())
}
