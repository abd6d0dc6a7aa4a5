//! Estimates for a table's columns, from its footers and a few dictionary page headers.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use oribi_snapshot::{ColumnSource, ColumnStatistics, DataFile, FileSet, TableColumn};
use oribi_storage::{Identity, Storage};
use oribi_types::{Type, Value, column};
use parquet::file::metadata::ColumnChunkMetaData;

use super::{Footer, Leaf, StoredColumn, chunk_range, find, is_coded, order, widen};

/// Enough of a page header to reach a dictionary's number of entries.
const HEADER_BYTES: u64 = 32;
/// Bounds the requests that one table's estimates cost.
const MAX_SAMPLED_COLUMNS: usize = 128;

/// Running totals, so that a new file costs one footer however many the table has.
#[derive(Clone, Default)]
pub struct Census {
    /// The files that have one schema are tallied together.
    groups: Vec<Group>,
    positions: HashMap<Vec<StoredColumn>, usize>,
}

#[derive(Clone)]
struct Group {
    columns: Vec<StoredColumn>,
    rows: u64,
    tallies: Vec<Tally>,
    /// The URL, size and version of the file that the samples are from, and the rows of its sampled row group.
    sampled: (String, u64, String),
    sampled_rows: u64,
}

#[derive(Clone, Default)]
struct Tally {
    bounds: Option<(Value, Value)>,
    nulls: u64,
    /// The rows of the chunks that gave a null count.
    counted_rows: u64,
    sample: Option<Sample>,
}

/// One large chunk, taken as typical.
#[derive(Clone)]
struct Sample {
    values: u64,
    bounds: Option<(Value, Value)>,
    distinct: Option<u64>,
    /// Where the header of its dictionary page is, until that has been read.
    header: Option<Range<u64>>,
}

impl Census {
    /// Counts a file, and tells which of the [`Census::schema`]s it has.
    pub fn add(&mut self, file: Identity, footer: &Footer) -> usize {
        let position = self.positions.get(&footer.columns).copied().unwrap_or_else(|| {
            let (columns, tallies) = (footer.columns.clone(), vec![Tally::default(); footer.columns.len()]);
            self.positions.insert(columns.clone(), self.groups.len());
            self.groups.push(Group { columns, rows: 0, tallies, sampled: Default::default(), sampled_rows: 0 });
            self.groups.len() - 1
        });
        for row_group in 0..footer.metadata.num_row_groups() {
            self.groups[position].add(file, footer, row_group);
        }
        position
    }

    pub fn schema(&self, position: usize) -> &[StoredColumn] {
        &self.groups[position].columns
    }

    /// The rows of all files ever added.
    pub fn rows(&self) -> u64 {
        self.groups.iter().map(|group| group.rows).sum()
    }

    /// Learns the size of each sample's dictionary. A failure only leaves the estimates poorer.
    pub async fn sample_dictionaries(&mut self, storage: &Storage) {
        let Some(group) = self.groups.iter_mut().max_by_key(|group| group.rows) else { return };
        let samples = group.tallies.iter_mut().filter_map(|tally| tally.sample.as_mut());
        let unread = samples.filter_map(|sample| sample.header.take().map(|header| (header, sample)));
        let (ranges, samples): (Vec<_>, Vec<_>) = unread.take(MAX_SAMPLED_COLUMNS).unzip();
        let (url, size, version) = &group.sampled;
        if !ranges.is_empty()
            && let Ok(headers) = storage.read(Identity { url, size: *size, version }, &ranges).await
        {
            for (sample, header) in samples.into_iter().zip(headers) {
                sample.distinct = dictionary_entries(&header);
            }
        }
    }

    pub fn file_set(&self, columns: &[TableColumn], files: Vec<Arc<DataFile>>) -> FileSet {
        let rows = files.iter().map(|file| file.rows).sum();
        let statistics = columns.iter().map(|column| match &column.source {
            ColumnSource::File(name) => self.statistics(name, &column.ty, rows),
            ColumnSource::Partition(index) => partition_statistics(&files, *index, &column.ty),
            ColumnSource::Cell(_) => ColumnStatistics::default(),
        });
        FileSet { statistics: statistics.collect(), files, rows, ..Default::default() }
    }

    fn statistics(&self, name: &str, ty: &Type, rows: u64) -> ColumnStatistics {
        let mut total = Tally::default();
        for group in &self.groups {
            let Some(index) = find(&group.columns, name) else {
                total.nulls += group.rows;
                total.counted_rows += group.rows;
                continue;
            };
            let (tally, stored) = (&group.tallies[index], &group.columns[index].shape);
            let converted = |bounds: &Option<(Value, Value)>| convert(bounds.as_ref()?, stored.as_leaf()?, ty);
            extend(&mut total.bounds, converted(&tally.bounds));
            total.nulls += tally.nulls;
            total.counted_rows += tally.counted_rows;
            if let Some(sample) = tally.sample.as_ref().filter(|sample| sample.distinct.is_some())
                && total.sample.as_ref().is_none_or(|best| best.values < sample.values)
            {
                total.sample = Some(Sample { bounds: converted(&sample.bounds), ..sample.clone() });
            }
        }
        let nulls = (u128::from(total.nulls) * u128::from(rows)).checked_div(total.counted_rows.into());
        let nulls = nulls.map(|nulls| nulls as u64);
        let values = rows.saturating_sub(nulls.unwrap_or(0));
        let distinct = total.sample.and_then(|sample| sample.extrapolate(values, &total.bounds));
        ColumnStatistics { bounds: total.bounds, nulls, distinct, exact: false }
    }
}

impl Group {
    fn add(&mut self, file: Identity, footer: &Footer, row_group: usize) {
        let rows = footer.metadata.row_group(row_group).num_rows() as u64;
        self.rows += rows;
        // Only a much larger row group is worth reading new headers for.
        let resample = rows > 2 * self.sampled_rows;
        if resample {
            (self.sampled, self.sampled_rows) = ((file.url.to_owned(), file.size, file.version.to_owned()), rows);
        }
        for (column, tally) in self.columns.iter().zip(&mut self.tallies) {
            let Some(leaf) = column.shape.as_leaf() else { continue };
            let chunk = footer.chunk(row_group, leaf);
            let nulls = if column.nullable { chunk.statistics().and_then(|s| s.null_count_opt()) } else { Some(0) };
            if let Some(nulls) = nulls {
                tally.nulls += nulls.min(rows);
                tally.counted_rows += rows;
            }
            let bounds = footer.recorded_bounds(row_group, leaf, &leaf.ty());
            if resample {
                tally.sample = Some(Sample::new(chunk, rows.saturating_sub(nulls.unwrap_or(0)), bounds.clone()));
            }
            extend(&mut tally.bounds, bounds);
        }
    }
}

impl Sample {
    fn new(chunk: &ColumnChunkMetaData, values: u64, bounds: Option<(Value, Value)>) -> Sample {
        let has_dictionary = chunk.encodings().any(is_coded);
        // A writer gives up on a dictionary when most values are new.
        let abandoned =
            has_dictionary && chunk.page_encoding_stats_mask().is_some_and(|mask| !mask.encodings().all(is_coded));
        let recorded = chunk.statistics().and_then(|statistics| statistics.distinct_count_opt());
        let distinct = recorded.or(abandoned.then_some(values));
        let Range { start, end } = chunk_range(chunk);
        let header = (has_dictionary && distinct.is_none()).then(|| start..end.min(start + HEADER_BYTES));
        Sample { values, bounds, distinct, header }
    }

    /// The distinct values among all `values` of the column, which lie within `bounds`.
    fn extrapolate(&self, values: u64, bounds: &Option<(Value, Value)>) -> Option<u64> {
        let (drawn, seen) = (self.values as f64, self.distinct?.min(self.values) as f64);
        // A chunk of a sorted column covers a part of the range, and each other part has values of its own.
        let parts = width(bounds).zip(width(&self.bounds)).map_or(1.0, |(all, own)| all / own);
        let parts = parts.min(values as f64 / drawn).max(1.0);
        let pool = pool_size(drawn, seen) * parts;
        let estimate = expected_distinct(values as f64, pool).min(width(bounds).unwrap_or(f64::MAX));
        Some(estimate.round() as u64).filter(|&estimate| estimate > 0)
    }
}

/// How many integers the bounds span.
fn width(bounds: &Option<(Value, Value)>) -> Option<f64> {
    let (min, max) = bounds.as_ref()?;
    Some(max.as_integer()?.abs_diff(min.as_integer()?) as f64 + 1.0)
}

/// How many different values turn up in `drawn` draws from a pool.
fn expected_distinct(drawn: f64, pool: f64) -> f64 {
    -pool * (-drawn / pool).exp_m1()
}

/// The inverse of [`expected_distinct`], by bisection.
fn pool_size(drawn: f64, seen: f64) -> f64 {
    let (mut low, mut high) = (seen, 1e18);
    for _ in 0..40 {
        let middle = (low * high).sqrt();
        if expected_distinct(drawn, middle) < seen { low = middle } else { high = middle }
    }
    low
}

fn extend(bounds: &mut Option<(Value, Value)>, other: Option<(Value, Value)>) {
    match (bounds.as_mut(), other) {
        (Some((min, max)), Some((low, high))) => {
            if order(&low, min).is_some_and(|order| order.is_lt()) {
                *min = low;
            }
            if order(&high, max).is_some_and(|order| order.is_gt()) {
                *max = high;
            }
        }
        (None, other) => *bounds = other,
        (_, None) => {}
    }
}

fn convert((min, max): &(Value, Value), leaf: &Leaf, ty: &Type) -> Option<(Value, Value)> {
    let stored = leaf.keeps_order(ty).then(|| leaf.ty())?;
    let pair = widen(column::from_values(&stored, [min, max]), &stored, ty).ok()?;
    Some((column::value_at(&pair, 0), column::value_at(&pair, 1)))
}

fn partition_statistics(files: &[Arc<DataFile>], index: usize, ty: &Type) -> ColumnStatistics {
    let nulls = files.iter().filter(|file| file.partition[index].is_null()).map(|file| file.rows).sum();
    let runs = files.chunk_by(|a, b| a.partition[index] == b.partition[index]);
    let values: foldhash::HashSet<&Value> = runs.map(|run| &run[0].partition[index]).filter(|v| !v.is_null()).collect();
    let mut bounds = None;
    if ty.orders_as_integer() || *ty == Type::Text {
        values.iter().for_each(|&value| extend(&mut bounds, Some((value.clone(), value.clone()))));
    }
    ColumnStatistics { bounds, nulls: Some(nulls), distinct: Some(values.len() as u64), exact: false }
}

/// Reads a Thrift `PageHeader` as far as `dictionary_page_header.num_values`. All fields before it are `i32`s.
fn dictionary_entries(header: &[u8]) -> Option<u64> {
    const I32: u8 = 5;
    const DICTIONARY_HEADER_FIELD: u8 = 7;
    let mut bytes = header.iter().copied();
    let mut field = 0u8;
    loop {
        let tag = bytes.next()?;
        if field == DICTIONARY_HEADER_FIELD {
            let length = bytes.clone().take(5).position(|byte| byte < 0x80)? + 1;
            let zigzag = bytes.take(length).enumerate().map(|(i, byte)| u64::from(byte & 0x7f) << (7 * i)).sum::<u64>();
            return (tag == 1 << 4 | I32).then_some(zigzag >> 1);
        }
        field = field.checked_add(tag >> 4)?;
        if field != DICTIONARY_HEADER_FIELD {
            bytes.find(|&byte| byte < 0x80).filter(|_| tag & 0xf == I32)?;
        }
    }
}
