//! Statistics with no command: distinct counts and samples, taken from the column cache.
//!
//! The cache may hold only part of a column, as it does on each node of a cluster. The count is then
//! extrapolated, and the column is observed again once twice as much of it is there.

use std::hash::BuildHasher;
use std::sync::{Arc, Weak};

use arrow::array::{ArrayRef, new_empty_array};
use foldhash::HashSet;
use foldhash::quality::FixedState;
use oribi_planner::optimize::{Observation, SAMPLE_ROWS};
use oribi_snapshot::{ColumnSource, FileSet, Table, TableColumn, TableData};
use oribi_types::{Result, Type, column};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::runtime::Handle;

use crate::cache::{BlockKey, ColumnKey};
use crate::data::hash::{hash_rows, mix};
use crate::data::{BATCH_ROWS, Column, Data, Positions, concat, integers};
use crate::expression::comparable_column;
use crate::query::Resources;

const REMEMBERED_COLUMNS: usize = 4096;
/// A table of more rows or files is observed in the background, and is planned from its footers meanwhile.
const INLINE_ROWS: u64 = 100_000;
const INLINE_FILES: usize = 64;
/// The same, for the keys of partitions, which take no reading.
const INLINE_PARTITIONS: usize = 4096;
/// The sketch has 2^12 registers, for an error of about 1.6%.
const REGISTER_BITS: u32 = 12;
/// A part whose sample spans less of the column's range holds a cluster of its values, and says nothing of the rest.
const REPRESENTATIVE_SPAN: f64 = 0.8;

pub(crate) struct Observer {
    resources: Arc<Resources>,
    runtime: Handle,
    /// By the address of a set of files, which the [`Weak`] keeps from being reused, and a column.
    known: Cache<(usize, usize), (Arc<Mutex<Known>>, Weak<FileSet>)>,
}

#[derive(Default)]
struct Known {
    observation: Option<Observation>,
    /// How many rows that is of.
    rows: u64,
    is_whole: bool,
    /// The size of the cache at the last look. While it stays the same there is nothing new to see.
    cache_bytes: u64,
    is_looking: bool,
}

/// One column of one version of a table.
struct Subject {
    resources: Arc<Resources>,
    files: Arc<FileSet>,
    column: TableColumn,
    index: usize,
    known: Arc<Mutex<Known>>,
}

/// What the cache holds of a column.
#[derive(Default)]
struct Cached {
    blocks: Vec<Column>,
    /// The file and row group of each.
    places: Vec<(usize, usize)>,
    rows: u64,
}

impl Observer {
    pub fn new(resources: Arc<Resources>, runtime: Handle) -> Observer {
        Observer { resources, runtime, known: Cache::new(REMEMBERED_COLUMNS) }
    }

    /// `None` until some of the column has been in the cache.
    pub fn column(&self, table: &Table, index: usize) -> Option<Observation> {
        let (TableData::Files(files), column) = (&table.data, &table.columns[index]) else { return None };
        let unknown = || Ok::<_, ()>((Arc::default(), Arc::downgrade(files)));
        let (known, _) = self.known.get_or_insert_with(&(Arc::as_ptr(files).addr(), index), unknown).ok()?;
        let is_partition_key = matches!(column.source, ColumnSource::Partition(_));
        if known.lock().begins_look(&self.resources, is_partition_key) {
            let (resources, files, column) = (self.resources.clone(), files.clone(), column.clone());
            self.look(Subject { resources, files, column, index, known: known.clone() });
        }
        let observation = known.lock().observation.clone();
        observation.filter(|observation| observation.sample.data_type() == &column.ty.arrow())
    }

    fn look(&self, subject: Subject) {
        let (files, rows) = (subject.files.files.len(), subject.files.rows);
        let (is_quick, work): (bool, Box<dyn FnOnce() + Send>) = match subject.column.source {
            ColumnSource::Partition(key) => (files <= INLINE_PARTITIONS, Box::new(move || subject.observe_key(key))),
            _ if files > INLINE_FILES => (false, Box::new(move || subject.observe(subject.news()))),
            _ => {
                let news = subject.news();
                (news.is_none() || rows <= INLINE_ROWS, Box::new(move || subject.observe(news)))
            }
        };
        if is_quick { work() } else { drop(self.runtime.spawn_blocking(work)) }
    }
}

impl Known {
    fn begins_look(&mut self, resources: &Resources, is_partition_key: bool) -> bool {
        if self.is_whole || self.is_looking {
            return false;
        }
        let before = std::mem::replace(&mut self.cache_bytes, resources.cache.bytes());
        self.is_looking = is_partition_key || before != self.cache_bytes;
        self.is_looking
    }
}

impl Subject {
    fn rows_in_files(&self) -> u64 {
        self.files.rows - self.files.inline.len() as u64
    }

    /// What is cached, if that is enough more than was last observed.
    fn news(&self) -> Option<Cached> {
        let (column, mut cached) = (ColumnKey::new(&self.column, &[]), Cached::default());
        for (number, file) in self.files.files.iter().enumerate() {
            let row_groups = self.resources.footers.peek(file).map_or(0, |footer| footer.metadata.num_row_groups());
            for row_group in 0..row_groups {
                let key = BlockKey { file: file.clone(), row_group, column: column.clone() };
                if let Some(block) = self.resources.cache.peek(&key) {
                    cached.rows += cached.blocks.push_mut(block.into()).len() as u64;
                    cached.places.push((number, row_group));
                }
            }
        }
        let enough = (2 * self.known.lock().rows).max(SAMPLE_ROWS as u64).min(self.rows_in_files());
        (cached.rows >= enough.max(1)).then_some(cached)
    }

    fn observe(&self, cached: Option<Cached>) {
        // A type with no equality has no distinct count, and is left unobserved.
        let found = cached.map(|cached| (cached.rows, self.measure(&cached).ok()));
        let mut known = self.known.lock();
        known.is_looking = false;
        if let Some((rows, observation)) = found {
            (known.rows, known.is_whole, known.observation) = (rows, rows >= self.rows_in_files(), observation);
        }
    }

    fn measure(&self, Cached { blocks, places, rows }: &Cached) -> Result<Observation> {
        let (ty, mut sketch) = (&self.column.ty, Sketch::default());
        let sample = sample(blocks, *rows)?;
        if *rows >= self.rows_in_files() {
            sketch.add(blocks, ty)?;
            return Ok(Observation { distinct: sketch.count() as u64, sample, part: None });
        }
        // The count is taken to go on growing with the rows as it did from the first half of these to all of them.
        let (first, rest) = match blocks.as_slice() {
            [only] => (vec![only.slice(0, only.len() / 2)], vec![only.clone()]),
            _ => (blocks[..blocks.len() / 2].to_vec(), blocks[blocks.len() / 2..].to_vec()),
        };
        sketch.add(&first, ty)?;
        let (early, early_rows) = (sketch.count(), first.iter().map(Column::len).sum::<usize>() as f64);
        sketch.add(&rest, ty)?;
        let growth = (sketch.count() / early).log(*rows as f64 / early_rows).clamp(0.0, 1.0);
        let distinct = sketch.count() * (self.files.rows as f64 / *rows as f64).powf(growth);
        let sample = if self.is_clustered(&sample) { new_empty_array(sample.data_type()) } else { sample };
        Ok(Observation { distinct: distinct as u64, sample, part: Some(FixedState::default().hash_one(places)) })
    }

    fn is_clustered(&self, sample: &ArrayRef) -> bool {
        let bounds = self.files.statistics.get(self.index).and_then(|statistics| statistics.bounds.as_ref());
        let bounds = bounds.and_then(|(low, high)| low.as_integer().zip(high.as_integer()));
        bounds.filter(|_| self.column.ty.orders_as_integer()).is_some_and(|(low, high)| {
            let (least, greatest) = (integers(sample).flatten().min(), integers(sample).flatten().max());
            let span = greatest.unwrap_or(0) as f64 - least.unwrap_or(0) as f64;
            span < (high as f64 - low as f64) * REPRESENTATIVE_SPAN
        })
    }

    /// The list of files has every value of a partition key.
    fn observe_key(&self, key: usize) {
        let (mut picks, mut end, mut sample) = (picks(self.rows_in_files()).peekable(), 0, Vec::new());
        let mut distinct = HashSet::default();
        for file in self.files.files.iter().filter(|file| file.rows > 0) {
            end += file.rows;
            sample.extend(std::iter::from_fn(|| picks.next_if(|&row| row < end)).map(|_| &file.partition[key]));
            distinct.insert(&file.partition[key]);
        }
        let (distinct, sample) = (distinct.len() as u64, column::from_values(&self.column.ty, sample));
        let observation = (distinct > 0).then_some(Observation { distinct, sample, part: None });
        *self.known.lock() = Known { observation, is_whole: true, ..Known::default() };
    }
}

/// One row from each of equal stretches of the table, at a place that only the stretch decides.
fn picks(rows: u64) -> impl Iterator<Item = u64> {
    let count = rows.min(SAMPLE_ROWS as u64);
    let start = move |index: u64| (u128::from(index) * u128::from(rows) / u128::from(count)) as u64;
    (0..count).map(move |index| start(index) + (mix(index) >> 32) % (start(index + 1) - start(index)))
}

fn sample(blocks: &[Column], rows: u64) -> Result<ArrayRef> {
    let mut picks = picks(rows).peekable();
    let mut start = 0;
    let parts = blocks.iter().map(|block| {
        let (first, end) = (start, start + block.len() as u64);
        start = end;
        let inside = std::iter::from_fn(|| picks.next_if(|&row| row < end));
        block.select(&inside.map(|row| (row - first) as u32).collect::<Positions>())
    });
    Ok(Data::Array(concat(&parts.collect::<Vec<_>>())?.to_array()).trimmed().to_array())
}

/// HyperLogLog, with linear counting while many registers are empty.
struct Sketch([u8; 1 << REGISTER_BITS]);

impl Default for Sketch {
    fn default() -> Self {
        Sketch([0; _])
    }
}

impl Sketch {
    fn add(&mut self, blocks: &[Column], ty: &Type) -> Result<()> {
        for block in blocks {
            let values = match &block.vector.data {
                Data::Dictionary(codes, entries) if codes.len() == block.len() => entries.clone().into(),
                _ => block.clone(),
            };
            for start in (0..values.len()).step_by(BATCH_ROWS) {
                let part = comparable_column(values.slice(start, BATCH_ROWS.min(values.len() - start)), ty)?;
                for hash in hash_rows(part.len(), [&part]) {
                    let register = &mut self.0[(hash >> (u64::BITS - REGISTER_BITS)) as usize];
                    *register = (*register).max((hash << REGISTER_BITS | 1 << REGISTER_BITS).leading_zeros() as u8 + 1);
                }
            }
        }
        Ok(())
    }

    fn count(&self) -> f64 {
        let size = self.0.len() as f64;
        let empty = self.0.iter().filter(|&&rank| rank == 0).count() as f64;
        let estimate = 0.7213 * size * size / self.0.iter().map(|&rank| 0.5_f64.powi(rank.into())).sum::<f64>();
        if estimate <= 2.5 * size && empty > 0.0 { size * (size / empty).ln() } else { estimate }.round()
    }
}
