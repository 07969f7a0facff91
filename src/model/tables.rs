//! The store of distinct tables.

use std::hash::{BuildHasher, Hasher};

use hashbrown::{DefaultHashBuilder, HashTable};

use super::{State, Table};

/// Names one distinct table of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableId(u32);

impl TableId {
    /// The table's number, below [`Model::table_count`](super::Model::table_count).
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Positive,
    WithZeros,
    Clause,
    Parity { odd: bool },
}

#[derive(Clone, Copy, Debug)]
struct Record {
    start: usize,
    len: u32,
    kind: Kind,
}

#[derive(Debug, Default)]
pub(super) struct Tables {
    records: Vec<Record>,
    weights: Vec<f64>,
    forbidden: Vec<State>,
}

impl Tables {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    #[inline]
    pub fn get(&self, id: TableId) -> Table<'_> {
        let Record { start, len, kind } = self.records[id.index()];
        let span = start..start + len as usize;
        match kind {
            Kind::Positive | Kind::WithZeros => Table::Dense(&self.weights[span]),
            Kind::Clause => Table::Clause(&self.forbidden[span]),
            Kind::Parity { odd } => Table::Parity { odd },
        }
    }

    #[inline]
    pub fn has_zero(&self, id: TableId) -> bool {
        !matches!(self.records[id.index()].kind, Kind::Positive)
    }

    pub fn any_zero(&self) -> bool {
        self.records.iter().any(|record| !matches!(record.kind, Kind::Positive))
    }

    fn push(&mut self, table: Table<'_>) -> TableId {
        let (start, len, kind) = match table {
            Table::Dense(weights) => {
                let start = self.weights.len();
                // `abs` turns -0 into 0.
                self.weights.extend(weights.iter().map(|weight| weight.abs()));
                (start, weights.len(), if weights.contains(&0.0) { Kind::WithZeros } else { Kind::Positive })
            }
            Table::Clause(forbidden) => {
                let start = self.forbidden.len();
                self.forbidden.extend_from_slice(forbidden);
                (start, forbidden.len(), Kind::Clause)
            }
            Table::Parity { odd } => (0, 0, Kind::Parity { odd }),
        };
        self.records.push(Record { start, len: len as u32, kind });
        TableId(self.records.len() as u32 - 1)
    }
}

/// Finds the earlier copy of a table, so that each is stored once.
#[derive(Debug, Default)]
pub(super) struct Interner {
    /// Each table with its hash, so that growing never reads the tables again.
    known: HashTable<(TableId, u32)>,
    hasher: DefaultHashBuilder,
    latest: Option<TableId>,
}

impl Interner {
    pub fn intern(&mut self, tables: &mut Tables, table: Table<'_>) -> TableId {
        if let Some(id) = self.latest.filter(|&id| tables.get(id) == table) {
            return id;
        }
        let hash = self.hash(table);
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let same = |&(id, other): &(TableId, u32)| other == hash && tables.get(id) == table;
        let entry = self.known.entry(spread(hash), same, |&(_, hash)| spread(hash));
        let id = entry.or_insert_with(|| (tables.push(table), hash)).get().0;
        self.latest = Some(id);
        id
    }

    fn hash(&self, table: Table<'_>) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        match table {
            Table::Dense(weights) => weights.iter().for_each(|weight| hasher.write_u64(weight.abs().to_bits())),
            Table::Clause(forbidden) => hasher.write(bytemuck::cast_slice(forbidden)),
            Table::Parity { odd } => hasher.write_u8(odd.into()),
        }
        hasher.finish() as u32
    }
}
