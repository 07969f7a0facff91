//! Reading Bayesian networks in the Bayesian Interchange Format.

mod syntax;

use hashbrown::HashMap;
use petgraph::graph::{DiGraph, NodeIndex};

use super::scanner::Scanner;
use super::source::quoted;
use crate::model::Builder;
use crate::{Error, Model, Result};
use syntax::{Entry, Key, Probability, Token, Variable};

/// How far a row's sum may be from 1. It lets thirds be written 0.33.
const ROUNDING: f64 = 0.02;
/// The most entries that the `default` rows of a file may stand for, as the text does not bound them.
const MAX_DEFAULT_ENTRIES: usize = 1 << 24;

pub(super) fn read(scanner: &mut Scanner<'_>) -> Result<Model> {
    let text = scanner.rest()?;
    let network = syntax::parse(&text, scanner)?;
    let mut reader = Reader {
        scanner,
        variables: &network.variables,
        index_of: HashMap::new(),
        state_of: HashMap::new(),
        builder: Model::builder(),
        default_entries: 0,
    };
    for variable in &network.variables {
        reader.declare(variable)?;
    }
    let mut arcs = DiGraph::<Option<u64>, ()>::new();
    for _ in &network.variables {
        arcs.add_node(None);
    }
    for block in &network.probabilities {
        let scope = reader.add_table(block)?;
        let child = NodeIndex::new(scope[block.parents.len()]);
        if let Some(earlier) = arcs[child].replace(block.child.line) {
            return Err(reader.fault(block.child, format!("already has a probability block, on line {earlier}")));
        }
        arcs.extend_with_edges(scope[..block.parents.len()].iter().map(|&parent| (NodeIndex::new(parent), child)));
    }
    if let Some(bare) = arcs.node_weights().position(Option::is_none) {
        return Err(reader.fault(network.variables[bare].name, "has no probability block"));
    }
    if let Err(cycle) = petgraph::algo::toposort(&arcs, None) {
        let name = network.variables[cycle.node_id().index()].name;
        return Err(reader.fault(name, "is its own ancestor, but a Bayesian network has no cycle"));
    }
    reader.builder.bayesian();
    Ok(reader.builder.build())
}

struct Reader<'t> {
    scanner: &'t Scanner<'t>,
    variables: &'t [Variable<'t>],
    index_of: HashMap<&'t [u8], usize>,
    state_of: HashMap<(usize, &'t [u8]), usize>,
    builder: Builder,
    default_entries: usize,
}

impl<'t> Reader<'t> {
    fn declare(&mut self, variable: &Variable<'t>) -> Result<()> {
        let text = |token: &Token<'t>| {
            let cause = || format!("the name {} is not UTF-8; save the file as UTF-8", quoted(token.text));
            str::from_utf8(token.text).map_err(|_| self.scanner.fault_at(token.line, cause()))
        };
        let states = variable.states.iter().map(text).collect::<Result<Vec<_>>>()?;
        let added = self.builder.named_variable(text(&variable.name)?, states);
        let index = added.map_err(|error| self.scanner.fault_at(variable.name.line, error))?;
        self.index_of.insert(variable.name.text, index);
        self.state_of.extend(variable.states.iter().enumerate().map(|(state, name)| ((index, name.text), state)));
        Ok(())
    }

    /// Adds the block's factor, and returns its scope: the parents, then the child.
    fn add_table(&mut self, block: &Probability<'t>) -> Result<Vec<usize>> {
        let find = |name: &Token<'t>| {
            self.index_of.get(name.text).copied().ok_or_else(|| self.fault(*name, "is not declared"))
        };
        let scope = block.parents.iter().chain([&block.child]).map(find).collect::<Result<Vec<_>>>()?;
        let size = self
            .builder
            .table_size(&scope)
            .map_err(|error| self.fault(block.child, format!("has a bad table: {error}")))?;
        let (parents, states) = (&scope[..block.parents.len()], self.states(scope[block.parents.len()]).len());
        let row_count = size / states;

        let (mut rows, mut default) = (HashMap::new(), None);
        for entry in &block.entries {
            let expected = if matches!(entry.key, Key::Table) { size } else { states };
            if entry.values.len() != expected {
                let cause = format!("needs {expected} probabilities here, but has {}", entry.values.len());
                return Err(self.fault_in(block, entry, cause));
            }
            let mut repeated = false;
            match &entry.key {
                Key::Default => {
                    repeated = default.replace(self.normalised(block, entry, entry.values.clone())?).is_some()
                }
                Key::Parents(names) => {
                    let row = self.row_index(block, entry, parents, names)?;
                    repeated = rows.insert(row, self.normalised(block, entry, entry.values.clone())?).is_some();
                }
                Key::Table => {
                    for row in 0..row_count {
                        // Here, unlike in the model, the child runs slowest.
                        let values = entry.values[row..].iter().copied().step_by(row_count).collect();
                        repeated |= rows.insert(row, self.normalised(block, entry, values)?).is_some();
                    }
                }
            }
            if repeated {
                return Err(self.fault_in(block, entry, "already has this row"));
            }
        }
        if default.is_some() {
            self.default_entries += size - rows.len() * states;
            if self.default_entries > MAX_DEFAULT_ENTRIES {
                let cause = format!("takes the entries that default rows fill past the limit of {MAX_DEFAULT_ENTRIES}");
                return Err(self.fault(block.child, cause));
            }
        }
        let mut table = Vec::new();
        for row in 0..row_count {
            let missing =
                || self.fault(block.child, format!("has no probabilities for {}", self.row_name(parents, row)));
            table.extend_from_slice(rows.get(&row).or(default.as_ref()).ok_or_else(missing)?);
        }
        self.builder.factor(&scope, &table)?;
        Ok(scope)
    }

    fn row_index(
        &self,
        block: &Probability<'_>,
        entry: &Entry<'_>,
        parents: &[usize],
        names: &[Token<'t>],
    ) -> Result<usize> {
        if names.len() != parents.len() {
            let cause = format!("has {} parents, but this row names {} states", parents.len(), names.len());
            return Err(self.fault_in(block, entry, cause));
        }
        parents.iter().zip(names).try_fold(0, |row, (&parent, name)| {
            let state = self.state_of.get(&(parent, name.text)).ok_or_else(|| {
                let known: Vec<_> = self.states(parent).iter().map(|state| quoted(state.text)).collect();
                let cause = format!("has no state {}: its states are {}", quoted(name.text), known.join(", "));
                self.fault_on(name.line, self.variables[parent].name, cause)
            })?;
            Ok(row * self.states(parent).len() + state)
        })
    }

    fn row_name(&self, parents: &[usize], mut row: usize) -> String {
        let mut names = Vec::new();
        for states in parents.iter().rev().map(|&parent| self.states(parent)) {
            names.insert(0, String::from_utf8_lossy(states[row % states.len()].text));
            row /= states.len();
        }
        format!("({})", names.join(", "))
    }

    fn normalised(&self, block: &Probability<'_>, entry: &Entry<'_>, mut row: Vec<f64>) -> Result<Vec<f64>> {
        let sum: f64 = row.iter().sum();
        if (sum - 1.0).abs() > ROUNDING {
            let order = if matches!(entry.key, Key::Table) { " (in a table, its own state runs slowest)" } else { "" };
            return Err(self.fault_in(
                block,
                entry,
                format!("has probabilities that sum to {sum}, but expected 1{order}"),
            ));
        }
        if (sum - 1.0).abs() > 4.0 * f64::EPSILON {
            row.iter_mut().for_each(|probability| *probability /= sum);
        }
        Ok(row)
    }

    fn states(&self, variable: usize) -> &'t [Token<'t>] {
        &self.variables[variable].states
    }

    fn fault(&self, variable: Token<'_>, cause: impl AsRef<str>) -> Error {
        self.fault_on(variable.line, variable, cause)
    }

    fn fault_in(&self, block: &Probability<'_>, entry: &Entry<'_>, cause: impl AsRef<str>) -> Error {
        self.fault_on(entry.line, block.child, cause)
    }

    fn fault_on(&self, line: u64, variable: Token<'_>, cause: impl AsRef<str>) -> Error {
        self.scanner.fault_at(line, format!("variable {} {}", quoted(variable.text), cause.as_ref()))
    }
}
