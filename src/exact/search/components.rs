//! Splitting what is left of a component, after a decision, into independent components.

use std::ops::Range;

use crate::model::Lists;
use crate::sat::{Clauses, Formula, Lit};

/// Marks a clause that has lost a literal.
const SHORTENED: u32 = 1 << 31;

/// Open variables, and the unsatisfied clauses of three or more literals that join them.
#[derive(Clone, Debug, Default)]
pub(super) struct Component {
    /// Places in the splitter's stack, where both lists ascend.
    variables: Range<usize>,
    clauses: Range<usize>,
}

/// A stack of components, and the scratch space for making them.
pub(super) struct Splitter {
    long: Clauses,
    /// The later variables with which each one shares a clause of two.
    partners: Lists,
    stack: Vec<u32>,
    /// A union-find forest on the open variables.
    parents: Vec<u32>,
    is_open: Vec<bool>,
    /// The unsatisfied clauses that each variable was in at its latest split.
    pub frequencies: Vec<u32>,
    open: Vec<u32>,
    /// Each unsatisfied clause, with one of its open variables.
    active: Vec<(u32, u32)>,
    /// For the root of each set, the number of its component.
    numbers: Vec<u32>,
    /// The outcome of the latest split: what was assigned, what is in no clause, and the rest.
    pub assigned: Vec<Lit>,
    pub free: Vec<u32>,
    pub parts: Vec<Component>,
}

impl Splitter {
    /// With the component of the whole formula.
    pub fn new(formula: &Formula) -> (Self, Component) {
        let (variables, mut long, mut pairs) = (formula.variables, Clauses::default(), Vec::new());
        for clause in formula.clauses.iter() {
            match *clause {
                [a, b] => pairs.push((a.min(b).variable() as u32, a.max(b).variable() as u32)),
                _ => long.push(clause.iter().copied()),
            }
        }
        pairs.sort_unstable();
        pairs.dedup();
        let whole = Component { variables: 0..variables, clauses: variables..variables + long.len() };
        let splitter = Self {
            stack: (0..variables as u32).chain(0..long.len() as u32).collect(),
            long,
            partners: Lists::grouped(variables, || pairs.iter().copied()),
            parents: vec![0; variables],
            is_open: vec![false; variables],
            frequencies: vec![0; variables],
            open: Vec::new(),
            active: Vec::new(),
            numbers: vec![0; variables],
            assigned: Vec::new(),
            free: Vec::new(),
            parts: Vec::new(),
        };
        (splitter, whole)
    }

    #[inline]
    pub fn variables(&self, component: &Component) -> &[u32] {
        &self.stack[component.variables.clone()]
    }

    /// The height of the stack.
    pub fn mark(&self) -> usize {
        self.stack.len()
    }

    /// Drops the components made since `mark`.
    pub fn release(&mut self, mark: usize) {
        self.stack.truncate(mark);
    }

    /// Splits `whole`, given which literals are now true. Returns the work done.
    pub fn split(&mut self, whole: &Component, is_true: &[bool]) -> u64 {
        let work = self.join(whole, is_true);
        self.free.clear();
        self.parts.clear();
        // Every set's root is its least variable, so that one pass in order flattens the forest.
        for &variable in &self.open {
            let (at, parent) = (variable as usize, self.parents[variable as usize] as usize);
            if self.frequencies[at] == 0 {
                self.free.push(variable);
                continue;
            }
            self.numbers[at] = if parent == at { self.parts.len() as u32 } else { self.numbers[parent] };
            if parent == at {
                self.parts.push(Component::default());
            }
            self.parts[self.numbers[at] as usize].variables.end += 1;
        }
        let joined = self.open.iter().filter(|&&variable| self.frequencies[variable as usize] > 0);
        let mut end = self.stack.len();
        if let [only] = &mut self.parts[..] {
            self.stack.extend(joined);
            only.variables = end..self.stack.len();
            self.stack.extend(self.active.iter().map(|&(clause, _)| clause));
            only.clauses = only.variables.end..self.stack.len();
            return work;
        }
        self.active
            .iter()
            .for_each(|&(_, variable)| self.parts[self.numbers[variable as usize] as usize].clauses.end += 1);
        for list in self.parts.iter_mut().flat_map(|part| [&mut part.variables, &mut part.clauses]) {
            (*list, end) = (end..end, end + list.end);
        }
        self.stack.resize(end, 0);
        let mut append = |list: &mut Range<usize>, item: u32| {
            self.stack[list.end] = item;
            list.end += 1;
        };
        joined.for_each(|&variable| {
            append(&mut self.parts[self.numbers[variable as usize] as usize].variables, variable)
        });
        for &(clause, variable) in &self.active {
            append(&mut self.parts[self.numbers[variable as usize] as usize].clauses, clause);
        }
        work
    }

    /// Appends bytes that say which formula a component is: its variables imply its intact clauses.
    pub fn append_key(&self, component: &Component, key: &mut Vec<u8>) {
        append_gaps(self.variables(component).iter().copied(), key);
        key.push(0);
        let shortened = self.stack[component.clauses.clone()].iter().filter(|&&clause| clause & SHORTENED != 0);
        append_gaps(shortened.map(|clause| clause & !SHORTENED), key);
    }

    /// Finds the open variables and the unsatisfied clauses, and unites what those join.
    fn join(&mut self, whole: &Component, is_true: &[bool]) -> u64 {
        let Self { stack, parents, is_open, frequencies, open, .. } = self;
        open.clear();
        self.assigned.clear();
        self.active.clear();
        for &variable in &stack[whole.variables.clone()] {
            let (at, value) = (variable as usize, is_true[2 * variable as usize + 1]);
            if value || is_true[2 * at] {
                self.assigned.push(Lit::new(at, value));
            } else {
                (parents[at], frequencies[at], is_open[at]) = (variable, 0, true);
                open.push(variable);
            }
        }
        let mut work = whole.variables.len() + 2 * whole.clauses.len();
        for &variable in open.iter() {
            let (partners, mut root) = (self.partners.get(variable as usize), find(parents, variable));
            work += partners.len() / 2;
            for &partner in partners.iter().filter(|&&partner| is_open[partner as usize]) {
                frequencies[variable as usize] += 1;
                frequencies[partner as usize] += 1;
                root = unite(parents, root, partner);
            }
        }
        for clause in stack[whole.clauses.clone()].iter().map(|clause| clause & !SHORTENED) {
            let literals = self.long.get(clause as usize);
            if literals.iter().any(|literal| is_true[literal.index()]) {
                continue;
            }
            let mut left = literals.iter().map(|literal| literal.variable()).filter(|&variable| is_open[variable]);
            let first = left.next().expect("propagation leaves two literals open");
            let (mut root, mut length) = (find(parents, first as u32), 1);
            frequencies[first] += 1;
            for variable in left {
                frequencies[variable] += 1;
                (root, length) = (unite(parents, root, variable as u32), length + 1);
            }
            self.active.push((if length < literals.len() { clause | SHORTENED } else { clause }, root));
        }
        open.iter().for_each(|&variable| is_open[variable as usize] = false);
        work as u64
    }
}

impl Component {
    pub fn len(&self) -> usize {
        self.variables.len()
    }
}

#[inline]
fn find(parents: &mut [u32], mut variable: u32) -> u32 {
    while parents[variable as usize] != variable {
        parents[variable as usize] = parents[parents[variable as usize] as usize];
        variable = parents[variable as usize];
    }
    variable
}

/// Returns the new root.
#[inline]
fn unite(parents: &mut [u32], root: u32, variable: u32) -> u32 {
    if parents[variable as usize] == root {
        return root;
    }
    let other = find(parents, variable);
    parents[root.max(other) as usize] = root.min(other);
    root.min(other)
}

/// The steps between ascending numbers, seven bits to a byte. No byte is zero.
#[inline]
fn append_gaps(numbers: impl Iterator<Item = u32>, key: &mut Vec<u8>) {
    let mut previous = u32::MAX;
    for number in numbers {
        let mut gap = number.wrapping_sub(previous);
        previous = number;
        while gap >= 128 {
            key.push(gap as u8 | 128);
            gap >>= 7;
        }
        key.push(gap as u8);
    }
}
