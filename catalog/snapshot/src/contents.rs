//! The rows of a managed table, as immutable parts.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use oribi_types::{Type, Value};
use rpds::{HashTrieMapSync, RedBlackTreeMapSync, RedBlackTreeSetSync};
use serde::{Deserialize, Serialize};

use crate::{
    ColumnSource, ColumnStatistics, DataFile, FileSet, Managed, Object, Oid, Snapshot, Table, TableColumn, TableData,
};

/// Unique, and in the order of writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartId {
    /// When its writing began, in microseconds since 1970.
    pub written: i64,
    pub nonce: u32,
}

/// The unit in which rows are added and removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub id: PartId,
    pub rows: PartRows,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PartRows {
    File(StoredFile),
    /// Cells are in the order of [`Managed::slots`]. Those past the end of a row are NULL.
    Inline(Vec<Vec<Value>>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredFile {
    /// Relative to the warehouse, so that it can be moved. That of a temporary table is absolute.
    pub path: String,
    pub size: u64,
    pub rows: u64,
    pub partition: Vec<Value>,
}

#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub parts: RedBlackTreeMapSync<PartId, Arc<Part>>,
    /// The parts of each partition. An unpartitioned table is not indexed.
    pub partitions: HashTrieMapSync<Vec<Value>, RedBlackTreeSetSync<PartId>>,
    pub rows: u64,
    pub inline_rows: u64,
    pub inline_bytes: u64,
    /// By slot.
    pub statistics: Vec<ColumnStatistics>,
    /// Built when first read, so that a write costs the same however many parts there are.
    table: OnceLock<Arc<Table>>,
}

/// The stem of its file's name.
impl fmt::Display for PartId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:08x}", self.written, self.nonce)
    }
}

impl PartId {
    pub fn from_path(path: &str) -> Option<PartId> {
        let (written, nonce) = path.rsplit('/').next()?.strip_suffix(".parquet")?.split_once('-')?;
        Some(PartId { written: written.parse().ok()?, nonce: u32::from_str_radix(nonce, 16).ok()? })
    }
}

impl Part {
    pub fn file(&self) -> Option<&StoredFile> {
        if let PartRows::File(file) = &self.rows { Some(file) } else { None }
    }

    pub fn inline(&self) -> &[Vec<Value>] {
        if let PartRows::Inline(rows) = &self.rows { rows } else { &[] }
    }

    pub fn row_count(&self) -> u64 {
        self.file().map_or(self.inline().len() as u64, |file| file.rows)
    }

    pub fn partition(&self) -> &[Value] {
        self.file().map_or(&[], |file| &file.partition)
    }

    /// Roughly the memory that its inline rows take.
    pub fn inline_bytes(&self) -> u64 {
        fn bytes(value: &Value) -> usize {
            size_of::<Value>()
                + match value {
                    Value::Text(text) => text.len(),
                    Value::Bytes(bytes) => bytes.len(),
                    Value::List(values) => values.iter().map(bytes).sum(),
                    _ => 0,
                }
        }
        self.inline().iter().flatten().map(bytes).sum::<usize>() as u64
    }
}

/// A copy is about to be changed, so it leaves the built table behind.
impl Clone for Contents {
    fn clone(&self) -> Self {
        let (parts, partitions) = (self.parts.clone(), self.partitions.clone());
        Contents { parts, partitions, statistics: self.statistics.clone(), table: OnceLock::new(), ..*self }
    }
}

impl Contents {
    pub fn add(&mut self, part: Arc<Part>) {
        self.table.take();
        self.rows = self.rows.saturating_add(part.row_count());
        self.inline_rows += part.inline().len() as u64;
        self.inline_bytes += part.inline_bytes();
        if !part.partition().is_empty() {
            let ids = self.partitions.get(part.partition()).cloned().unwrap_or_default();
            self.partitions.insert_mut(part.partition().to_vec(), ids.insert(part.id));
        }
        self.parts.insert_mut(part.id, part);
    }

    pub fn remove(&mut self, id: PartId) -> Option<Arc<Part>> {
        let part = self.parts.get(&id)?.clone();
        self.table.take();
        self.parts.remove_mut(&id);
        match self.partitions.get(part.partition()).map(|ids| ids.remove(&id)) {
            Some(ids) if !ids.is_empty() => self.partitions.insert_mut(part.partition().to_vec(), ids),
            _ => _ = self.partitions.remove_mut(part.partition()),
        }
        let before = self.rows;
        self.rows = before.saturating_sub(part.row_count());
        self.inline_rows -= part.inline().len() as u64;
        self.inline_bytes -= part.inline_bytes();
        if self.parts.is_empty() {
            self.statistics.clear();
        }
        for column in &mut self.statistics {
            column.nulls = column.nulls.map(|nulls| (nulls as f64 * self.rows as f64 / before as f64) as u64);
        }
        Some(part)
    }

    /// Takes in the statistics of added rows.
    pub fn widen(&mut self, added: &[ColumnStatistics]) {
        self.table.take();
        for (known, added) in self.statistics.iter_mut().zip(added) {
            known.merge(added);
        }
        self.statistics.extend(added.iter().skip(self.statistics.len()).cloned());
    }

    pub fn table(&self, build: impl FnOnce() -> Table) -> Arc<Table> {
        self.table.get_or_init(|| Arc::new(build())).clone()
    }

    pub fn file_set(&self, table: &Managed, snapshot: &Snapshot) -> FileSet {
        let mut files = file_set(table, self.parts.values(), snapshot);
        let statistics = |slot: usize| self.statistics.get(slot).cloned().unwrap_or_default();
        files.statistics = table.column_slots().into_iter().map(statistics).collect();
        for (index, known) in files.statistics.iter_mut().enumerate().filter(|_| !files.inline.is_empty()) {
            let inline = ColumnStatistics::of(files.inline.iter().map(|row| &row[index]), &table.columns[index].ty);
            if files.files.is_empty() { *known = inline } else { known.merge(&inline) }
        }
        files
    }
}

fn file_set<'a>(table: &Managed, parts: impl Iterator<Item = &'a Arc<Part>>, snapshot: &Snapshot) -> FileSet {
    let slots = table.column_slots();
    let (mut files, mut inline, mut rows) = (Vec::new(), Vec::new(), 0);
    for part in parts {
        rows += part.row_count();
        files.extend(part.file().map(|file| {
            let url = snapshot.url(&file.path);
            let partition = file.partition.clone();
            Arc::new(DataFile { url, size: file.size, version: String::new(), rows: file.rows, partition })
        }));
        let cells =
            |row: &Vec<Value>| slots.iter().map(|&slot| row.get(slot).cloned().unwrap_or(Value::Null)).collect();
        inline.extend(part.inline().iter().map(cells));
    }
    FileSet { files, inline: Arc::new(inline), rows, statistics: vec![ColumnStatistics::default(); slots.len()] }
}

impl Managed {
    /// The columns as a scan finds them.
    pub fn table_columns(&self) -> Vec<TableColumn> {
        let column = |column: &crate::Column| {
            let partition = self.partitioning.iter().position(|key| *key == column.key);
            let source = partition.map_or_else(|| ColumnSource::File(column.key.clone()), ColumnSource::Partition);
            TableColumn { name: column.name.clone(), ty: column.ty.clone(), nullable: column.nullable, source }
        };
        self.columns.iter().map(column).collect()
    }

    pub fn types(&self) -> Vec<Type> {
        self.columns.iter().map(|column| column.ty.clone()).collect()
    }

    /// The columns as writes must give them: an inferred scale is applied, and checked, only as they are stored.
    pub fn input_columns(&self) -> Vec<TableColumn> {
        let mut columns = self.table_columns();
        for (input, _) in columns.iter_mut().zip(&self.columns).filter(|(_, column)| column.inferred_scale) {
            input.ty = Type::Numeric;
        }
        columns
    }
}

impl Snapshot {
    /// A managed table with only these of its parts.
    pub fn table_of(&self, object: &Object, parts: &[Arc<Part>]) -> Table {
        let unmanaged = Managed::default();
        let table = object.as_managed().unwrap_or(&unmanaged);
        let data = TableData::Files(Arc::new(file_set(table, parts.iter(), self)));
        Table { oid: object.oid, name: object.name.clone(), columns: table.table_columns(), data }
    }

    /// The ids of a managed table's parts: all of them, or those of some partitions.
    pub fn part_ids(&self, table: Oid, partitions: Option<&HashSet<Vec<Value>>>) -> Vec<PartId> {
        match (self.contents.get(&table), partitions) {
            (None, _) => Vec::new(),
            (Some(contents), None) => contents.parts.keys().copied().collect(),
            (Some(contents), Some(partitions)) => partitions
                .iter()
                .filter_map(|partition| contents.partitions.get(partition))
                .flatten()
                .copied()
                .collect(),
        }
    }

    pub fn has_part(&self, table: Oid, part: PartId) -> bool {
        self.contents.get(&table).is_some_and(|contents| contents.parts.contains_key(&part))
    }

    pub fn has_partition(&self, table: Oid, partition: &[Value]) -> bool {
        self.contents.get(&table).is_some_and(|contents| contents.partitions.contains_key(partition))
    }
}
