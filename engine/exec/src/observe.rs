//! Statistics with no command: distinct counts and samples, taken from the column cache.

use std::sync::{Arc, OnceLock, Weak};

use arrow::array::ArrayRef;
use oribi_functions::{comparable, compares_as_stored};
use oribi_planner::optimize::Observation;
use oribi_snapshot::{FileSet, Table, TableData};
use oribi_types::{Result, Type};
use quick_cache::sync::Cache;
use tokio::runtime::Handle;

use crate::cache::{BlockKey, ColumnCache, ColumnKey};
use crate::data::hash::{hash_rows, mix};
use crate::data::{BATCH_ROWS, Column, Data, Positions, concat};

const SAMPLE_ROWS: u64 = 1024;
const REMEMBERED_COLUMNS: usize = 4096;
/// A table of more rows is observed in the background, and is planned from its footers meanwhile.
const INLINE_ROWS: u64 = 100_000;
/// The sketch has 2^12 registers, for an error of about 1.6%.
const REGISTER_BITS: u32 = 12;

pub(crate) struct Observer {
    cache: Arc<ColumnCache>,
    runtime: Handle,
    /// By the address of a set of files, and a column.
    known: Cache<(usize, usize), Arc<Known>>,
}

struct Known {
    observation: OnceLock<Observation>,
    /// Keeps the address from being reused.
    _files: Weak<FileSet>,
}

impl Observer {
    pub fn new(cache: Arc<ColumnCache>, runtime: Handle) -> Observer {
        Observer { cache, runtime, known: Cache::new(REMEMBERED_COLUMNS) }
    }

    /// `None` until every block of the column has been in the cache at once.
    pub fn column(&self, table: &Table, index: usize) -> Option<Observation> {
        let TableData::Files(files) = &table.data else { return None };
        let (key, ty) = ((Arc::as_ptr(files).addr(), index), &table.columns[index].ty);
        if let Some(known) = self.known.get(&key) {
            return known.observation.get().filter(|known| known.sample.data_type() == &ty.arrow()).cloned();
        }
        let blocks = self.blocks(files, ColumnKey::new(&table.columns[index], &[]))?;
        let known = Arc::new(Known { observation: OnceLock::new(), _files: Arc::downgrade(files) });
        self.known.insert(key, known.clone());
        let (ty, result) = (ty.clone(), known.clone());
        let observe = move || {
            // A type with no equality has no distinct count, and is left unobserved.
            if let (Ok(distinct), Ok(sample)) = (count_distinct(&blocks, &ty), sample(&blocks)) {
                result.observation.get_or_init(|| Observation { distinct, sample });
            }
        };
        if files.rows <= INLINE_ROWS {
            observe();
        } else {
            self.runtime.spawn_blocking(observe);
        }
        known.observation.get().cloned()
    }

    fn blocks(&self, files: &FileSet, column: Arc<ColumnKey>) -> Option<Vec<Column>> {
        let mut blocks: Vec<Column> = Vec::new();
        for file in &files.files {
            let mut key = BlockKey { file: file.clone(), row_group: 0, column: column.clone() };
            let mut rows = 0;
            while rows < file.rows {
                rows += blocks.push_mut(self.cache.peek(&key)?.into()).len() as u64;
                key.row_group += 1;
            }
        }
        (!blocks.is_empty()).then_some(blocks)
    }
}

/// One row from each of equal stretches of the table, at a place that only the stretch decides.
fn sample(blocks: &[Column]) -> Result<ArrayRef> {
    let rows: u64 = blocks.iter().map(|block| block.len() as u64).sum();
    let stretch = rows.div_ceil(SAMPLE_ROWS);
    let mut picks = (0..SAMPLE_ROWS).map(|index| index * stretch + (mix(index) >> 32) % stretch).peekable();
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
fn count_distinct(blocks: &[Column], ty: &Type) -> Result<u64> {
    let mut registers = [0_u8; 1 << REGISTER_BITS];
    for block in blocks {
        let values = match &block.vector.data {
            Data::Dictionary(_, entries) => entries.clone().into(),
            _ => block.clone(),
        };
        for start in (0..values.len()).step_by(BATCH_ROWS) {
            let mut part = values.slice(start, BATCH_ROWS.min(values.len() - start));
            if !compares_as_stored(ty) {
                part = comparable(&part.array(), ty)?.into();
            }
            for hash in hash_rows(part.len(), [&part]) {
                let register = &mut registers[(hash >> (u64::BITS - REGISTER_BITS)) as usize];
                *register = (*register).max((hash << REGISTER_BITS | 1 << REGISTER_BITS).leading_zeros() as u8 + 1);
            }
        }
    }
    let count = registers.len() as f64;
    let empty = registers.iter().filter(|&&rank| rank == 0).count() as f64;
    let estimate = 0.7213 * count * count / registers.iter().map(|&rank| 0.5_f64.powi(rank.into())).sum::<f64>();
    Ok(if estimate <= 2.5 * count && empty > 0.0 { count * (count / empty).ln() } else { estimate }.round() as u64)
}
