//! Statistics with no command, taken from the column cache when the planner asks for them.
//!
//! The cache may hold only part of a column, as it does on each node of a cluster. A [`Finding`] that can make do
//! with a part is made again once twice as much is there.

mod column;
mod keys;

use std::sync::{Arc, Weak};

use oribi_planner::optimize::{KeySample, Observation, Observations, SAMPLE_ROWS};
use oribi_snapshot::{ColumnSource, FileSet, Table, TableColumn, TableData};
use oribi_types::{Result, Type};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::runtime::Handle;

use self::keys::Uniqueness;
use crate::cache::{BlockKey, ColumnKey};
use crate::data::{BATCH_ROWS, Column};
use crate::expression::comparable_column;
use crate::query::Resources;

const REMEMBERED_FINDINGS: usize = 4096;
/// A table of more rows or files is observed in the background, and is planned from its footers meanwhile.
const INLINE_ROWS: u64 = 100_000;
const INLINE_FILES: usize = 64;
/// The same, for the keys of partitions, which take no reading.
const INLINE_PARTITIONS: usize = 4096;
/// A column counted at less than this share of its rows has repeats, whatever the error of the count.
const MAYBE_UNIQUE: f64 = 0.9;

pub(crate) struct Observer {
    resources: Arc<Resources>,
    runtime: Handle,
    columns: Findings<Observation>,
    keys: Findings<KeySample>,
    uniques: Findings<Uniqueness>,
}

/// By the address of a set of files, which the [`Weak`] keeps from being reused, and some of its columns.
type Findings<T> = Cache<(usize, Vec<Arc<ColumnKey>>), (Arc<Mutex<Known<T>>>, Weak<FileSet>)>;

/// Something that can be learnt from the cached blocks of some columns.
trait Finding: Clone + Send + 'static {
    const NEEDS_ALL_ROWS: bool;

    fn measure(files: &FileSet, columns: &[Cached]) -> Result<Option<Self>>;
}

struct Known<T> {
    found: Option<T>,
    /// How many rows that is of.
    rows: u64,
    is_whole: bool,
    /// The size of the cache at the last look. While it stays the same there is nothing new to see.
    cache_bytes: Option<u64>,
    is_looking: bool,
}

/// Some columns of one version of a table, by position.
struct Subject<T> {
    resources: Arc<Resources>,
    files: Arc<FileSet>,
    columns: Vec<(usize, TableColumn)>,
    known: Arc<Mutex<Known<T>>>,
}

/// What the cache holds of a column. A partition key has no blocks, and is whole without them.
struct Cached {
    index: usize,
    column: TableColumn,
    blocks: Vec<Column>,
    /// The file and row group of each.
    places: Vec<(usize, usize)>,
    rows: u64,
    is_whole: bool,
}

impl Observer {
    pub fn new(resources: Arc<Resources>, runtime: Handle) -> Observer {
        let size = REMEMBERED_FINDINGS;
        Observer { resources, runtime, columns: Cache::new(size), keys: Cache::new(size), uniques: Cache::new(size) }
    }

    /// What is known so far, after a look if one is due and is quick.
    fn find<T: Finding>(&self, findings: &Findings<T>, table: &Table, indexes: &[usize]) -> Option<T> {
        let TableData::Files(files) = &table.data else { return None };
        let key = (
            Arc::as_ptr(files).addr(),
            indexes.iter().map(|index| ColumnKey::new(&table.columns[*index], &[])).collect(),
        );
        let unknown = Known { found: None, rows: 0, is_whole: false, cache_bytes: None, is_looking: false };
        let unknown = || Ok::<_, ()>((Arc::new(Mutex::new(unknown)), Arc::downgrade(files)));
        let (known, _) = findings.get_or_insert_with(&key, unknown).ok()?;
        if known.lock().begins_look(self.resources.cache.bytes()) {
            let columns = indexes.iter().map(|index| (*index, table.columns[*index].clone())).collect();
            self.look(Subject {
                resources: self.resources.clone(),
                files: files.clone(),
                columns,
                known: known.clone(),
            });
        }
        known.lock().found.clone()
    }

    fn look<T: Finding>(&self, subject: Subject<T>) {
        let reads_blocks = subject.columns.iter().any(|(_, column)| !is_partition_key(column));
        if subject.files.files.len() > if reads_blocks { INLINE_FILES } else { INLINE_PARTITIONS } {
            return drop(self.runtime.spawn_blocking(move || subject.observe(subject.news())));
        }
        match subject.news() {
            Some(news) if reads_blocks && subject.files.rows > INLINE_ROWS => {
                drop(self.runtime.spawn_blocking(move || subject.observe(Some(news))));
            }
            news => subject.observe(news),
        }
    }
}

impl Observations for Observer {
    fn column(&self, table: &Table, index: usize) -> Option<Observation> {
        self.find(&self.columns, table, &[index])
    }

    fn keys(&self, table: &Table, indexes: &[usize]) -> Option<KeySample> {
        self.find(&self.keys, table, indexes)
    }

    fn is_unique(&self, table: &Table, index: usize) -> bool {
        self.column(table, index).is_some_and(|column| column.distinct as f64 >= table.rows() as f64 * MAYBE_UNIQUE)
            && self.find(&self.uniques, table, &[index]).is_some()
    }
}

fn is_partition_key(column: &TableColumn) -> bool {
    matches!(column.source, ColumnSource::Partition(_))
}

impl<T> Known<T> {
    fn begins_look(&mut self, cache_bytes: u64) -> bool {
        let is_due = !self.is_whole && !self.is_looking && self.cache_bytes.replace(cache_bytes) != Some(cache_bytes);
        self.is_looking |= is_due;
        is_due
    }
}

impl<T: Finding> Subject<T> {
    /// What is cached, if that is enough more than was last observed.
    fn news(&self) -> Option<Vec<Cached>> {
        let enough = (2 * self.known.lock().rows).max(SAMPLE_ROWS as u64);
        let each = self.columns.iter().map(|(index, column)| self.cached(*index, column));
        each.map(|cached| (cached.is_whole || !T::NEEDS_ALL_ROWS && cached.rows >= enough).then_some(cached)).collect()
    }

    fn cached(&self, index: usize, column: &TableColumn) -> Cached {
        let (key, blocks, places) = (ColumnKey::new(column, &[]), Vec::new(), Vec::new());
        let mut cached = Cached { index, column: column.clone(), blocks, places, rows: 0, is_whole: true };
        for (number, file) in self.files.files.iter().enumerate().filter(|_| !is_partition_key(column)) {
            let before = cached.rows;
            for row_group in 0..self.resources.footers.peek(file).map_or(0, |it| it.metadata.num_row_groups()) {
                if let Some(block) =
                    self.resources.cache.peek(&BlockKey { file: file.clone(), row_group, column: key.clone() })
                {
                    cached.rows += cached.blocks.push_mut(block.into()).len() as u64;
                    cached.places.push((number, row_group));
                }
            }
            cached.is_whole &= cached.rows - before == file.rows;
        }
        cached
    }

    fn observe(&self, news: Option<Vec<Cached>>) {
        // A type with no equality has no distinct values, and is left unobserved.
        let found = news.as_ref().and_then(|columns| T::measure(&self.files, columns).ok()?);
        let mut known = self.known.lock();
        known.is_looking = false;
        if let Some(cached) = news.as_ref().and_then(|columns| columns.first()) {
            (known.rows, known.is_whole, known.found) = (cached.rows, cached.is_whole, found);
        }
    }
}

/// The comparable values of a block, a batch at a time.
fn batches(block: &Column, ty: &Type) -> impl Iterator<Item = Result<Column>> {
    let starts = (0..block.len()).step_by(BATCH_ROWS);
    starts.map(|start| comparable_column(block.slice(start, BATCH_ROWS.min(block.len() - start)), ty))
}
