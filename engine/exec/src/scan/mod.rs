//! Table scans: skip what cannot match, filter on as few columns as possible, then read the rest.

mod morsel;
mod probe;
mod prune;
mod row_group;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use futures::{StreamExt, TryStreamExt, stream};
use oribi_functions::{ColumnId, Expr};
use oribi_planner::plan::{Scan, ScanColumn, ScanField};
use oribi_snapshot::{ColumnSource, DataFile, Table, TableData};
use oribi_types::{Result, Value, column};

use self::row_group::{OpenFile, RowGroup};
use crate::aggregate::Fused;
use crate::cache::ColumnKey;
use crate::data::{BATCH_ROWS, Batch, Data};
use crate::exchange::Share;
use crate::expression::{Filter, Frontier, RuntimeFilter};
use crate::meter::Meter;
use crate::pipeline::{Batches, Builder, MORSEL_ROWS, Source, Stream, Task, in_batches};
use crate::query::Query;

/// Footers being read at once.
const OPENING_FILES: usize = 32;
/// Remote row groups being fetched ahead of the threads, unless they are too large for so many.
const MAX_PREFETCHED: usize = 16;
const ASSUMED_ROW_GROUP_ROWS: u64 = 1 << 20;

/// What takes a scan's rows.
pub(crate) enum Consumer {
    Any,
    /// An aggregate, for which a morsel may give partial states in place of its rows.
    Fused(Box<Fused>),
    /// It drops nearly every row unread, so small batches would cost more than their rows.
    TopN,
}

/// One scan, as all its morsels see it.
struct Scanner {
    query: Arc<Query>,
    meter: Meter,
    table: Arc<Table>,
    columns: Vec<ScanColumn>,
    /// For each of `columns` that files hold.
    cache_keys: Vec<Option<Arc<ColumnKey>>>,
    needed: Vec<ColumnId>,
    predicates: Vec<Expr>,
    runtime_filters: Vec<RuntimeFilter>,
    frontier: Option<(ColumnId, Arc<Frontier>)>,
    filter: Filter,
    batch_rows: usize,
    fused: Option<Fused>,
    probes: probe::Probes,
    /// What it has put in the column cache.
    cached_bytes: AtomicUsize,
    /// This node's part of the table, if others scan the rest.
    share: Option<Share>,
}

impl Builder {
    pub(crate) fn scan(&self, meter: &Meter, scan: &Scan, needed: &[ColumnId], consumer: Consumer) -> Stream {
        let published =
            |&(id, column): &_| Some(RuntimeFilter { id, column, keys: self.runtime_filters.get(&id)?.clone() });
        let runtime_filters: Vec<_> = scan.runtime_filters.iter().filter_map(published).collect();
        let filtered: Vec<_> = runtime_filters.iter().map(|it| it.column).chain(needed.iter().copied()).collect();
        let read = crate::pipeline::with_inputs(&filtered, &scan.filters);
        let columns: Vec<_> =
            scan.columns.iter().filter(|scanned| read.contains(&scanned.column.id)).cloned().collect();
        let cache_key = |scanned: &ScanColumn| match &scanned.field {
            ScanField::Table { index, path } => Some(ColumnKey::new(&scan.table.columns[*index], path)),
            ScanField::File | ScanField::Row => None,
        };
        let frontier = columns
            .iter()
            .find_map(|ScanColumn { column, .. }| Some((column.id, self.frontiers.get(&column.id)?.clone())));
        let mut filter = Filter::new(&self.query, meter, &scan.filters, runtime_filters.clone());
        frontier.iter().for_each(|(column, frontier)| filter.add_frontier(*column, frontier.clone()));
        let scanner = Arc::new(Scanner {
            query: self.query.clone(),
            meter: meter.clone(),
            table: scan.table.clone(),
            cache_keys: columns.iter().map(cache_key).collect(),
            needed: columns.iter().map(|scanned| scanned.column.id).filter(|id| needed.contains(id)).collect(),
            predicates: scan.filters.clone(),
            frontier,
            filter,
            batch_rows: if matches!(consumer, Consumer::TopN) { 2 * MORSEL_ROWS } else { BATCH_ROWS },
            fused: match consumer {
                Consumer::Fused(fused) if runtime_filters.is_empty() => Some(*fused),
                _ => None,
            },
            runtime_filters,
            columns,
            probes: Default::default(),
            cached_bytes: AtomicUsize::new(0),
            share: self.stage.as_ref().and_then(|stage| stage.share()),
        });
        let mut stream = Stream::empty(&self.query);
        let (files, rows) = match &scan.table.data {
            TableData::Files(files) => (files.files.as_slice(), &files.inline),
            TableData::Rows(rows) => ([].as_slice(), rows),
        };
        if !files.is_empty() {
            stream.append(Stream::new(&self.query, meter, scanner.clone().files(files)));
        }
        if !rows.is_empty() {
            let file = files.len();
            let read = move |rows: Arc<Vec<Vec<Value>>>| scanner.cells(&rows, file);
            stream.append(Stream::new(&self.query, meter, Source::of(vec![rows.clone()], meter, read)));
        }
        stream
    }
}

impl Scanner {
    fn files(self: Arc<Self>, files: &[Arc<DataFile>]) -> Source {
        let mut kept = self.matching_files(files);
        if self.reads_backwards() {
            kept.reverse();
        }
        // Every worker skips the same files.
        if self.share.as_ref().is_none_or(|share| share.worker == 0) {
            self.meter.count("Files skipped", files.len() - kept.len());
        }
        kept.retain(|&index| self.share.as_ref().is_none_or(|share| share.has_some_of(&files[index])));
        let files: Vec<_> = kept.into_iter().map(|index| (index, files[index].clone())).collect();
        let rows: u64 = files.iter().map(|(_, file)| file.rows).sum();
        let largest =
            files.iter().map(|(_, file)| file.size * file.rows.min(ASSUMED_ROW_GROUP_ROWS) / file.rows.max(1)).max();
        let fetched_bytes = largest.unwrap_or(0) as usize * self.columns.len() / self.table.columns.len().max(1);
        let prefetched = (self.query.working_memory() / fetched_bytes.max(1)).clamp(1, MAX_PREFETCHED);
        let (threads, parallelism) = (self.query.threads(), files.len().max((rows as usize).div_ceil(MORSEL_ROWS)));

        let opened = stream::iter(files).map(move |(index, file)| OpenFile::open(self.clone(), index, file));
        let row_groups = opened.buffered(OPENING_FILES).map_ok(|file| stream::iter(file.matching_row_groups().map(Ok)));
        let fetched = row_groups.try_flatten().map_ok(|mut group: RowGroup| async move {
            if !group.waits_for_network() {
                return Ok(group);
            }
            // A task of its own goes on while every thread is busy with earlier row groups.
            Task::spawn(async move { group.fetch(|_| true).await.map(|()| group) }).await
        });
        let split = fetched.try_buffered(prefetched).map_ok(morsel::split).try_buffered(threads);
        let morsels = split.map_ok(|morsels| stream::iter(morsels.into_iter().map(Ok)));
        Source { morsels: morsels.try_flatten().boxed(), parallelism }
    }

    fn batches(&self, rows: Batch) -> Batches {
        Box::new(rows.chunks(self.batch_rows).map(Ok))
    }

    /// Scans rows that the plan itself holds, as if they were the file with this number.
    fn cells(&self, rows: &[Vec<Value>], file: usize) -> Result<Batches> {
        let column = |ScanColumn { column, field }: &ScanColumn| {
            let data = match field {
                ScanField::File => Data::constant(&Value::Int(file as i64), &column.ty, rows.len()),
                ScanField::Row => row_group::row_numbers(0, rows.len()),
                ScanField::Table { index, path } => {
                    let cell = match (&self.table.data, &self.table.columns[*index].source) {
                        (TableData::Rows(_), ColumnSource::Cell(cell)) => *cell,
                        _ => *index,
                    };
                    Data::Array(column::from_values(&column.ty, rows.iter().map(|row| field_at(&row[cell], path))))
                }
            };
            (column.id, data.into())
        };
        let mut batch = Batch::new(rows.len(), self.columns.iter().map(column));
        if let Some(share) = &self.share {
            batch = batch.select(&(0..rows.len() as u32).filter(|&row| share.has_inline_row(row as usize)).collect());
        }
        let kept = self.filter.select_in(&batch)?;
        let batch = batch.only(&self.needed);
        Ok(in_batches(kept.map_or_else(|| batch.clone(), |kept| batch.select(&kept))))
    }

    /// Data mostly arrives in order of time, so a descending Top-N is likely to be settled by the last of it.
    fn reads_backwards(&self) -> bool {
        self.frontier.as_ref().is_some_and(|(_, frontier)| frontier.descending)
    }

    fn position(&self, id: ColumnId) -> usize {
        let position = self.columns.iter().position(|scanned| scanned.column.id == id);
        position.expect("a scan's filters read its own columns")
    }
}

fn field_at<'a>(value: &'a Value, path: &[usize]) -> &'a Value {
    path.iter().fold(value, |value, &field| if let Value::List(fields) = value { &fields[field] } else { &Value::Null })
}
