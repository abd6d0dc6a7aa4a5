//! The columns of one row group: from the cache if they are there, and otherwise decoded when first read.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use oribi_functions::ColumnId;
use oribi_planner::plan::ScanField;
use oribi_snapshot::{ColumnSource, DataFile};
use oribi_types::{Layout, Result, Value};
use parking_lot::Mutex;

use super::Scanner;
use crate::cache::BlockKey;
use crate::data::{Bounds, Column, Data, Ints, Positions, Rows, Vector};
use crate::memory::Reservation;
use crate::parquet::{Chunks, FileColumn, ParquetFile};

/// With more than this share of its rows wanted, a column is as quick to decode whole.
const DENSE_SHARE: f32 = 0.3;
/// What one scan caches of blocks that nobody has asked for before. Touching new memory costs as much as decoding,
/// so the rest of a large table waits for a second use.
const FIRST_USE_BYTES: usize = 64 << 20;

pub(super) struct OpenFile {
    pub scanner: Arc<Scanner>,
    pub parquet: ParquetFile,
    file: Arc<DataFile>,
    /// One for each of the scanner's columns.
    pub origins: Vec<Origin>,
}

pub(super) enum Origin {
    Stored(FileColumn),
    Constant(Value),
    RowNumber,
}

pub(super) struct RowGroup {
    file: Arc<OpenFile>,
    index: usize,
    first_row: u64,
    pub rows: usize,
    vectors: Vec<OnceLock<Arc<Vector>>>,
    /// In place of a vector: the rows that were still wanted when the column was first read, and their values.
    excerpts: Vec<OnceLock<(Positions, Column)>>,
    /// For each column, once it has been asked: whether its block was missed before.
    in_use: Vec<OnceLock<bool>>,
    /// The stored columns that the cache did not have.
    missing: Vec<usize>,
    /// The bytes of some of those.
    fetched: Vec<(Vec<usize>, Chunks)>,
    has_fetched: bool,
    /// If only some of the stored rows can match, the first of them. The row group then has only those.
    window: Option<usize>,
    decoded: Mutex<Reservation>,
}

pub(super) fn row_numbers(first: u64, rows: usize) -> Data {
    let bounds = Bounds { base: first as i64, ..Bounds::numbering(rows, false) };
    Data::Ints(Ints::from_codes(&(0..rows as u64).collect::<Vec<_>>(), bounds), Layout::I64)
}

impl OpenFile {
    pub async fn open(scanner: Arc<Scanner>, number: usize, file: Arc<DataFile>) -> Result<Arc<OpenFile>> {
        let parquet = ParquetFile::open(&scanner.query.resources.footers, &file).await?;
        let origins = scanner.columns.iter().map(|scanned| match &scanned.field {
            ScanField::File => Ok(Origin::Constant(Value::Int(number as i64))),
            ScanField::Row => Ok(Origin::RowNumber),
            ScanField::Table { index, path } => {
                let column = &scanner.table.columns[*index];
                if let ColumnSource::Partition(key) = column.source {
                    return Ok(Origin::Constant(file.partition[key].clone()));
                }
                Ok(parquet.column(column, path)?.map_or(Origin::Constant(Value::Null), Origin::Stored))
            }
        });
        let origins = origins.collect::<Result<_>>()?;
        Ok(Arc::new(OpenFile { scanner, parquet, file, origins }))
    }

    pub fn matching_row_groups(self: Arc<Self>) -> impl Iterator<Item = RowGroup> + Send {
        let mut next_row = 0;
        let first_row = |index| {
            let first_row = next_row;
            next_row += self.parquet.rows(index) as u64;
            (index, first_row)
        };
        let mut row_groups: Vec<_> = (0..self.parquet.row_groups()).map(first_row).collect();
        if let Some(share) = &self.scanner.share {
            row_groups.retain(|(index, _)| share.has_row_group(&self.file, *index, self.parquet.row_groups()));
        }
        if self.scanner.reads_backwards() {
            row_groups.reverse();
        }
        row_groups.into_iter().filter_map(move |(index, first_row)| {
            let is_read = self.parquet.rows(index) > 0 && self.may_match(index);
            self.scanner.meter.count(if is_read { "Row groups read" } else { "Row groups skipped" }, 1);
            is_read.then(|| RowGroup::new(self.clone(), index, first_row))
        })
    }
}

impl RowGroup {
    fn new(file: Arc<OpenFile>, index: usize, first_row: u64) -> RowGroup {
        let (scanner, origins) = (&file.scanner, &file.origins);
        let mut group = RowGroup {
            file: file.clone(),
            index,
            first_row,
            rows: file.parquet.rows(index),
            vectors: origins.iter().map(|_| OnceLock::new()).collect(),
            excerpts: origins.iter().map(|_| OnceLock::new()).collect(),
            in_use: origins.iter().map(|_| OnceLock::new()).collect(),
            missing: Vec::new(),
            fetched: Vec::new(),
            has_fetched: false,
            window: None,
            decoded: Mutex::new(scanner.query.scan_reservation()),
        };
        let cache = &scanner.query.resources.cache;
        let has_room = cache.has_room();
        for column in (0..origins.len()).filter(|&column| matches!(origins[column], Origin::Stored(_))) {
            let cached = group.cache_key(column).and_then(|key| cache.get(&key));
            scanner.meter.count(if cached.is_some() { "Column cache hits" } else { "Column cache misses" }, 1);
            match cached {
                Some(vector) if has_room => group.vectors[column] = vector.into(),
                Some(vector) => {
                    group.vectors[column] = Arc::new(Vector { data: vector.data.clone(), resident: false }).into()
                }
                None => group.missing.push(column),
            }
        }
        group
    }

    pub fn scanner(&self) -> &Arc<Scanner> {
        &self.file.scanner
    }

    pub fn is_cached(&self) -> bool {
        self.missing.is_empty()
    }

    pub fn waits_for_network(&self) -> bool {
        !self.is_cached() && !self.file.parquet.is_local()
    }

    /// Reads the bytes of those missing columns that are `wanted`, unless it already has.
    pub async fn fetch(&mut self, wanted: impl Fn(ColumnId) -> bool) -> Result<()> {
        let scanner = self.file.scanner.clone();
        let unread = |group: &RowGroup| -> Vec<usize> {
            let is_unread =
                |column: &usize| group.chunks(*column).is_none() && wanted(scanner.columns[*column].column.id);
            group.missing.iter().copied().filter(is_unread).collect()
        };
        // Only before the filter has run can the row group still be narrowed.
        if !std::mem::replace(&mut self.has_fetched, true) && !unread(self).is_empty() {
            let rows = self.file.candidate_rows(self.index, self.may_read_in_part()).await?;
            if rows.len() < self.rows {
                self.narrow(rows);
            }
        }
        let (unread, start) = (unread(self), self.window.unwrap_or(0));
        if !unread.is_empty() {
            let columns: Vec<_> = unread.iter().map(|&column| self.stored(column)).collect();
            let chunks = self.file.parquet.fetch_rows(self.index, &columns, start..start + self.rows).await?;
            self.fetched.push((unread, chunks));
        }
        Ok(())
    }

    fn chunks(&self, column: usize) -> Option<&Chunks> {
        self.fetched.iter().find(|(columns, _)| columns.contains(&column)).map(|(_, chunks)| chunks)
    }

    /// A part cannot be cached, so a local row group that keeps being missed is read whole.
    fn may_read_in_part(&self) -> bool {
        let cache = &self.scanner().query.resources.cache;
        let in_use = |&column: &usize| self.cache_key(column).is_some_and(|key| cache.was_missed(&key));
        !self.file.parquet.is_local() || !self.missing.iter().any(in_use)
    }

    fn narrow(&mut self, rows: Range<usize>) {
        self.scanner().meter.count("Rows skipped by index", self.rows - rows.len());
        self.missing =
            (0..self.vectors.len()).filter(|&column| matches!(self.file.origins[column], Origin::Stored(_))).collect();
        for key in self.missing.iter().filter_map(|&column| self.cache_key(column)).filter(|_| !rows.is_empty()) {
            self.scanner().query.resources.cache.missed_before(&key);
        }
        self.vectors.fill_with(OnceLock::new);
        (self.window, self.first_row, self.rows) = (Some(rows.start), self.first_row + rows.start as u64, rows.len());
    }

    /// Turns a selection within the window, or all of it, into one among the stored rows.
    fn within(&self, start: usize, selected: Option<&[u32]>) -> Vec<u32> {
        match selected {
            Some(selected) => selected.iter().map(|row| start as u32 + row).collect(),
            None => (start as u32..(start + self.rows) as u32).collect(),
        }
    }

    /// Decodes a column, or only its `wanted` rows if they are few. No other row may be asked for afterwards.
    pub fn load(&self, column: usize, wanted: Option<&Positions>) -> Result<()> {
        if !self.missing.contains(&column)
            || self.vectors[column].get().is_some()
            || self.excerpts[column].get().is_some()
        {
            return Ok(());
        }
        match wanted.filter(|wanted| !self.is_better_whole(column, wanted.len())) {
            Some(wanted) => {
                let values = self.decode(column, Some(wanted))?;
                self.excerpts[column].get_or_init(|| (wanted.clone(), values.into()));
                Ok(())
            }
            None => self.column(column).map(drop),
        }
    }

    /// A column's values, if it was loaded for just these rows.
    pub fn excerpt(&self, column: usize, rows: &Positions) -> Option<Column> {
        self.excerpts[column].get().filter(|(loaded, _)| loaded.ptr_eq(rows)).map(|(_, values)| values.clone())
    }

    /// Every row of a column. Those that were not wanted when it was loaded have some other row's value.
    pub fn column(&self, column: usize) -> Result<Column> {
        if let Some(vector) = self.vectors[column].get() {
            return Ok(vector.clone().into());
        }
        if let Some((rows, values)) = self.excerpts[column].get() {
            let mut places = vec![0; self.rows];
            (0..).zip(rows).for_each(|(place, &row)| places[row as usize] = place);
            return Ok(Column { vector: values.vector.clone(), rows: Rows::At(places.into()) });
        }
        let transient = |data| Arc::new(Vector { data, resident: false });
        let cache = &self.scanner().query.resources.cache;
        let cached_bytes = &self.scanner().cached_bytes;
        let is_wanted = || cached_bytes.load(Relaxed) < FIRST_USE_BYTES || self.is_in_use(column);
        let vector =
            match (&self.file.origins[column], self.cache_key(column).filter(|_| is_wanted() && cache.admits())) {
                (Origin::Constant(value), _) => {
                    transient(Data::constant(value, &self.scanner().columns[column].column.ty, self.rows))
                }
                (Origin::RowNumber, _) => transient(row_numbers(self.first_row, self.rows)),
                (Origin::Stored(_), None) => transient(self.decode(column, None)?),
                (Origin::Stored(_), Some(key)) => {
                    let vector = Arc::new(Vector { data: self.decode(column, None)?.trimmed(), resident: true });
                    cached_bytes.fetch_add(vector.data.memory(), Relaxed);
                    cache.insert(key, vector.clone());
                    if cache.has_room() { vector } else { transient(vector.data.clone()) }
                }
            };
        Ok(self.vectors[column].get_or_init(|| vector).clone().into())
    }

    /// Whether to take all of a column for `wanted` of its rows. A first miss reads only what the
    /// query needs; a second shows that the column is in use, and fills the cache.
    fn is_better_whole(&self, column: usize, wanted: usize) -> bool {
        wanted as f32 > self.rows as f32 * DENSE_SHARE
            || (self.is_in_use(column) && self.scanner().query.resources.cache.admits())
    }

    /// Notes the miss of a block, and tells whether an earlier scan missed it too.
    fn is_in_use(&self, column: usize) -> bool {
        let cache = &self.scanner().query.resources.cache;
        *self.in_use[column].get_or_init(|| self.cache_key(column).is_some_and(|key| cache.missed_before(&key)))
    }

    fn decode(&self, column: usize, selected: Option<&[u32]>) -> Result<Data> {
        let chunks = self.chunks(column).expect("missing columns are fetched before they are read");
        let windowed = self.window.map(|start| self.within(start, selected));
        let array = self.file.parquet.decode(chunks, self.stored(column), windowed.as_deref().or(selected))?;
        let data = Data::decoded(array, &self.scanner().columns[column].column.ty)?;
        self.decoded.lock().grow(data.memory())?;
        Ok(data)
    }

    fn stored(&self, column: usize) -> &FileColumn {
        let Origin::Stored(stored) = &self.file.origins[column] else { unreachable!("only stored columns are read") };
        stored
    }

    fn cache_key(&self, column: usize) -> Option<BlockKey> {
        let scanner = self.scanner();
        let column = scanner.cache_keys[column]
            .clone()
            .filter(|_| scanner.query.settings().column_cache && self.window.is_none())?;
        Some(BlockKey { file: self.file.file.clone(), row_group: self.index, column })
    }
}
