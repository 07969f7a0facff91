//! Improving a tree by simulated annealing over rotations.
//!
//! A rotation turns `(kept, moved), uncle` into `(kept, uncle), moved`. It changes one table and the
//! cost of two joins, and is judged by the ratio of those costs, so that cheap parts of the tree are
//! improved as keenly as dear ones (Kalachev, Panteleev and Yung, arXiv:2108.05665).

use rand::Rng;

use super::{Network, Scopes, Tree, join_cost, post_order};

/// The cost of trying one rotation.
pub(super) const MOVE_COST: f64 = 60.0;
/// The last temperature: the mean logarithm of the ratio by which a rotation may raise the cost.
const COLDEST: f64 = 0.01;

struct Annealer {
    leaves: usize,
    states: Vec<f64>,
    /// By join.
    children: Vec<[u32; 2]>,
    costs: Vec<f64>,
    /// By node.
    scopes: Vec<Vec<u32>>,
    sizes: Vec<f64>,
    /// For each variable, which of the tables around a rotation hold it.
    places: Vec<u8>,
    candidate: Vec<u32>,
    pending: Vec<u32>,
}

/// The best tree met in `sweeps` passes over `tree`, which cool from `hottest`. Stops early when
/// `should_stop` says so.
pub(super) fn anneal(
    network: &Network,
    tree: &Tree,
    (sweeps, hottest): (usize, f64),
    rng: &mut impl Rng,
    should_stop: impl Fn() -> bool,
) -> Tree {
    let mut annealer = Annealer::new(network, tree);
    let mut best = (annealer.total(), annealer.children.clone());
    // Minus the logarithms of evenly spaced fractions: a coarse exponential law.
    let draws: [f64; 64] = std::array::from_fn(|at| -libm::log((at as f64 + 0.5) / 64.0));
    let sweeps_per_stage = sweeps.div_ceil(100).min(1 + (1 << 18) / tree.joins.len());
    let stages = sweeps / sweeps_per_stage;
    for stage in 0..stages {
        let temperature = hottest + (COLDEST - hottest) * (stage + 1) as f64 / stages as f64;
        let tolerances = draws.map(|draw| libm::exp(temperature * draw));
        for _ in 0..sweeps_per_stage {
            annealer.sweep(&tolerances, rng);
            let total = annealer.total();
            if total < best.0 {
                best.0 = total;
                best.1.clone_from(&annealer.children);
            }
        }
        if should_stop() {
            break;
        }
    }
    let root = annealer.scopes.len() as u32 - 1;
    Scopes::replay(network, &post_order(annealer.leaves, root, |join| best.1[join])).tree
}

impl Annealer {
    fn new(network: &Network, tree: &Tree) -> Self {
        let built = Scopes::replay(network, &tree.joins);
        let nodes = 0..built.of.len();
        let mut annealer = Self {
            leaves: network.scopes.len(),
            states: network.domains.iter().map(|&states| states.into()).collect(),
            children: tree.joins.clone(),
            costs: Vec::new(),
            scopes: nodes.clone().map(|node| built.of.get(node).to_vec()).collect(),
            sizes: nodes.map(|node| built.entries(node as u32)).collect(),
            places: vec![0; network.domains.len()],
            candidate: Vec::new(),
            pending: Vec::new(),
        };
        for (join, pair) in tree.joins.iter().enumerate() {
            let [a, b] = pair.map(|node| node as usize);
            let only_in_b = annealer.scopes[b].iter().filter(|variable| !annealer.scopes[a].contains(variable));
            let added: f64 = only_in_b.map(|&variable| annealer.states[variable as usize]).product();
            let [a, b, result] = [a, b, annealer.leaves + join].map(|node| annealer.sizes[node]);
            annealer.costs.push(join_cost(a * added, a + b + result));
        }
        annealer
    }

    fn total(&self) -> f64 {
        self.costs.iter().sum()
    }

    /// Tries one rotation at each join, from the root down. It may raise the cost of its two joins
    /// by a random one of `tolerances`.
    fn sweep(&mut self, tolerances: &[f64; 64], rng: &mut impl Rng) {
        self.pending.push(self.scopes.len() as u32 - 1);
        while let Some(parent) = self.pending.pop() {
            let (join, bits) = (parent as usize - self.leaves, rng.next_u32() as usize);
            let is_join = self.children[join].map(|child| child as usize >= self.leaves);
            if is_join == [false, false] {
                continue;
            }
            let side = if is_join == [true, true] { bits & 1 } else { usize::from(is_join[1]) };
            self.rotate(join, [side, bits >> 1 & 1], tolerances[bits >> 2 & 63]);
            self.pending.extend(self.children[join].into_iter().filter(|&child| child as usize >= self.leaves));
        }
    }

    /// Swaps the uncle with one child of the join on `side`, if that costs little enough.
    fn rotate(&mut self, join: usize, [side, moved_side]: [usize; 2], tolerance: f64) {
        const KEPT: u8 = 1;
        const MOVED: u8 = 2;
        const ABOVE: u8 = 4;
        let parent = self.leaves + join;
        let [middle, uncle] = [side, 1 - side].map(|side| self.children[join][side] as usize);
        let lower = middle - self.leaves;
        let [moved, kept] = [moved_side, 1 - moved_side].map(|side| self.children[lower][side] as usize);

        let Self { scopes, places, states, candidate, sizes, .. } = self;
        let marked = [(kept, KEPT), (moved, MOVED), (parent, ABOVE)];
        for (node, place) in marked {
            scopes[node].iter().for_each(|&variable| places[variable as usize] |= place);
        }
        candidate.clear();
        let (mut lower_operations, mut upper_operations, mut size) = (sizes[kept], sizes[moved], 1.0);
        let mut consider = |variable: u32, place: u8| {
            if place & (MOVED | ABOVE) != 0 {
                candidate.push(variable);
                size *= states[variable as usize];
                upper_operations *= if place & MOVED == 0 { states[variable as usize] } else { 1.0 };
            }
        };
        scopes[kept].iter().for_each(|&variable| consider(variable, places[variable as usize]));
        for &variable in scopes[uncle].iter().filter(|&&variable| places[variable as usize] & KEPT == 0) {
            lower_operations *= states[variable as usize];
            consider(variable, places[variable as usize]);
        }
        for (node, _) in marked {
            scopes[node].iter().for_each(|&variable| places[variable as usize] = 0);
        }

        let lower_cost = join_cost(lower_operations, sizes[kept] + sizes[uncle] + size);
        let upper_cost = join_cost(upper_operations, size + sizes[moved] + sizes[parent]);
        if lower_cost + upper_cost <= tolerance * (self.costs[lower] + self.costs[join]) {
            std::mem::swap(&mut scopes[middle], candidate);
            sizes[middle] = size;
            (self.costs[lower], self.costs[join]) = (lower_cost, upper_cost);
            self.children[lower][moved_side] = uncle as u32;
            self.children[join][1 - side] = moved as u32;
        }
    }
}
