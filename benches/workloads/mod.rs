//! The models that the chain benchmarks run on.

use partita::model::{Lattice, Topology, families, random_regular};
use partita::{Model, Seed};
use petgraph::graph::UnGraph;
use rand::RngExt;
use rand::seq::{SliceRandom, index};
use rand_chacha::ChaCha8Rng;

fn normal(rng: &mut ChaCha8Rng) -> f64 {
    (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt() * (std::f64::consts::TAU * rng.random::<f64>()).cos()
}

/// A: the Ising torus at β = 0.4.
pub fn lattice(side: usize) -> Model {
    families::ising(Lattice::torus(side, side), 0.4).unwrap()
}

/// A, with its variables numbered at random.
pub fn relabelled_lattice(side: usize) -> Model {
    let mut labels: Vec<u32> = (0..(side * side) as u32).collect();
    labels.shuffle(&mut Seed::from(1).rng(0));
    let torus = Lattice::torus(side, side);
    let graph = UnGraph::<(), ()>::from_edges(torus.edges().map(|([u, v], _)| (labels[u], labels[v])));
    families::ising(&graph, 0.4).unwrap()
}

/// B: a random 6-regular graph with Gaussian couplings and fields, at β = 0.3.
pub fn spin_glass(variables: usize) -> Model {
    let graph = random_regular(variables, 6, Seed::from(2)).unwrap();
    let [mut couplings, mut fields] = [0, 1].map(|stream| Seed::from(3).rng(stream));
    families::ising_with(&graph, 0.3, |_| normal(&mut couplings), |_| 0.3 * normal(&mut fields)).unwrap()
}

/// C: the 8-state Potts torus with Gaussian fields, at β = 1.
pub fn potts(side: usize) -> Model {
    let mut rng = Seed::from(4).rng(0);
    families::potts_with(Lattice::torus(side, side), 8, 1.0, |_| 1.0, |_, _| normal(&mut rng)).unwrap()
}

/// D: a Bayesian network of four-state nodes, each with two random earlier parents.
pub fn network(nodes: usize) -> Model {
    let mut rng = Seed::from(5).rng(0);
    let mut builder = Model::builder();
    for node in builder.variables(nodes, 4).unwrap() {
        let mut scope = index::sample(&mut rng, node, node.min(2)).into_vec();
        scope.push(node);
        let mut table: Vec<f64> = (0..4usize.pow(scope.len() as u32)).map(|_| rng.random_range(0.05..1.0)).collect();
        for row in table.chunks_mut(4) {
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|weight| *weight /= total);
        }
        builder.factor(&scope, &table).unwrap();
    }
    builder.build()
}
