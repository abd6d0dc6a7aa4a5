//! Estimates for a table's columns, from its footers and a few dictionary page headers.

use std::cmp::Ordering::Less;
use std::collections::HashMap;
use std::sync::Arc;

use oribi_snapshot::{ColumnSource, ColumnStatistics, DataFile, FileSet, TableColumn};
use oribi_storage::{Identity, Storage};
use oribi_types::{Type, Value, column};
use parquet::file::metadata::ColumnChunkMetaData;

use super::sample::{Sample, dictionary_entries};
use super::{Footer, Leaf, StoredColumn, find, order, widen};

/// Bounds the requests that one table's estimates cost.
const MAX_SAMPLED_COLUMNS: usize = 128;

/// A longer bound may have been cut short, whatever its writer says.
const MAX_WHOLE_TEXT_BYTES: usize = 32;

/// Running totals, so that a new file costs one footer however many the table has.
#[derive(Clone, Default)]
pub struct Census {
    /// The files that have one schema are tallied together.
    groups: Vec<Group>,
    positions: HashMap<Vec<StoredColumn>, usize>,
    /// How many files were ever added.
    files: usize,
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
    /// Whether some chunk did not tell its NULLs and its very least and greatest values.
    vague: bool,
    sample: Option<Sample>,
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
        self.files += 1;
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
        self.grown(&FileSet::default(), columns, &files.clone(), files)
    }

    /// The set of `files`, which are those of `old` and those `added`. Only the latter are looked at.
    pub fn grown(
        &self,
        old: &FileSet,
        columns: &[TableColumn],
        added: &[Arc<DataFile>],
        files: Vec<Arc<DataFile>>,
    ) -> FileSet {
        let rows = old.rows + added.iter().map(|file| file.rows).sum::<u64>();
        let statistics = columns.iter().enumerate().map(|(position, column)| match &column.source {
            ColumnSource::File(name) => self.statistics(name, &column.ty, rows, files.len() == self.files),
            ColumnSource::Partition(index) => {
                partition_statistics(old.statistics.get(position), added, *index, &column.ty)
            }
            ColumnSource::Cell(_) => ColumnStatistics::default(),
        });
        FileSet { statistics: statistics.collect(), files, rows, ..Default::default() }
    }

    /// `complete` says that the table still has every file that was counted.
    fn statistics(&self, name: &str, ty: &Type, rows: u64, complete: bool) -> ColumnStatistics {
        let mut total = Tally::default();
        for group in &self.groups {
            let Some(index) = find(&group.columns, name) else {
                total.nulls += group.rows;
                total.counted_rows += group.rows;
                continue;
            };
            let (tally, stored) = (&group.tallies[index], &group.columns[index].shape);
            let converted = |bounds: &Option<(Value, Value)>| convert(bounds.as_ref()?, stored.as_leaf()?, ty);
            let bounds = converted(&tally.bounds);
            total.vague |= tally.vague || stored.as_leaf().is_none() || bounds.is_some() != tally.bounds.is_some();
            extend(&mut total.bounds, bounds);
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
        ColumnStatistics {
            bounds: total.bounds,
            nulls,
            distinct,
            exact: complete && nulls.is_some() && !total.vague,
            sample: None,
        }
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
            tally.vague |= nulls.is_none_or(|nulls| nulls != rows && (nulls > rows || !are_attained(&bounds, chunk)));
            if resample {
                tally.sample = Some(Sample::new(chunk, rows.saturating_sub(nulls.unwrap_or(0)), bounds.clone()));
            }
            extend(&mut tally.bounds, bounds);
        }
    }
}

/// Whether recorded bounds are the chunk's own least and greatest values. Those of floats leave out NaN.
fn are_attained(bounds: &Option<(Value, Value)>, chunk: &ColumnChunkMetaData) -> bool {
    match bounds {
        Some((Value::Text(min), Value::Text(max))) => {
            min.len().max(max.len()) <= MAX_WHOLE_TEXT_BYTES
                && chunk.statistics().is_some_and(|statistics| statistics.min_is_exact() && statistics.max_is_exact())
        }
        Some((min, _)) => matches!(min, Value::Bool(_) | Value::Int(_) | Value::Wide(_)),
        None => false,
    }
}

fn extend(bounds: &mut Option<(Value, Value)>, other: Option<(Value, Value)>) {
    match (bounds.as_mut(), other) {
        (Some((min, max)), Some((low, high))) => {
            if order(&low, min) == Some(Less) {
                *min = low;
            }
            if order(max, &high) == Some(Less) {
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

/// The statistics of a partition column, once `files` are added to those that `old` describes.
fn partition_statistics(
    old: Option<&ColumnStatistics>,
    files: &[Arc<DataFile>],
    index: usize,
    ty: &Type,
) -> ColumnStatistics {
    let ColumnStatistics { mut bounds, nulls, distinct, .. } = old.cloned().unwrap_or_default();
    let nulls = nulls.unwrap_or(0)
        + files.iter().filter(|file| file.partition[index].is_null()).map(|file| file.rows).sum::<u64>();
    let runs = files.chunk_by(|a, b| a.partition[index] == b.partition[index]);
    let runs = runs.filter(|run| run.iter().any(|file| file.rows > 0));
    let values: foldhash::HashSet<&Value> = runs.map(|run| &run[0].partition[index]).filter(|v| !v.is_null()).collect();
    // A value within the old bounds is taken to be an old one.
    let is_new = |value: &Value| {
        bounds.as_ref().is_none_or(|(min, max)| order(value, min) == Some(Less) || order(max, value) == Some(Less))
    };
    let distinct = distinct.unwrap_or(0) + values.iter().filter(|value| is_new(value)).count() as u64;
    let exact = ty.orders_as_integer() || *ty == Type::Text;
    if exact {
        values.iter().for_each(|&value| extend(&mut bounds, Some((value.clone(), value.clone()))));
    }
    ColumnStatistics { bounds, nulls: Some(nulls), distinct: Some(distinct), exact, sample: None }
}
