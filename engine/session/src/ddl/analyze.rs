//! `ANALYZE`: counts and samples the files that the last one did not, and merges that into what it found.
//!
//! A sketch cannot forget, so the rows of files that have gone still count, until they are too many and all is read again.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use itertools::Itertools;
use oribi_functions::system::quote_identifier;
use oribi_functions::{is_comparable, merge_sketches};
use oribi_planner::bind;
use oribi_planner::optimize::SAMPLE_ROWS;
use oribi_planner::plan::Node;
use oribi_planner::sql::parse_query;
use oribi_snapshot::{
    Change, ColumnStatistics, FileSet, Object, STALE_SHARE, Survey, SurveyedColumn, Table, TableColumn, TableData,
};
use oribi_types::column::to_values;
use oribi_types::{Layout, Result, Value, bail};

use crate::job::Job;

/// Keeps each query within the limit on a select list.
const COLUMNS_PER_QUERY: usize = 500;
/// A column whose sampled values are longer than this on average keeps no sample.
const MAX_SAMPLED_BYTES: usize = 64;

pub async fn run(job: &mut Job<'_>, object: &Object, wanted: &[String]) -> Result<()> {
    let snapshot = job.transaction.snapshot().clone();
    let (table, last) = (snapshot.table(object)?, snapshot.analysis(object.oid));
    let TableData::Files(files) = &table.data else { return Ok(()) };
    if let Some(name) = wanted.iter().find(|name| !table.columns.iter().any(|column| column.name == **name)) {
        bail!(UndefinedColumn, "column \"{name}\" of relation \"{}\" does not exist", object.name);
    }
    let chosen = table.columns.iter().filter(|column| wanted.is_empty() || wanted.contains(&column.name));
    let chosen: Vec<_> = chosen.filter(|column| is_comparable(&column.ty)).collect();
    let present = fingerprints(files);
    let blank = Survey {
        columns: chosen.iter().enumerate().map(|(index, column)| unread(object, index, column)).collect(),
        ..Survey::default()
    };
    let earlier = last.map(|last| &*last.survey).filter(|last| can_extend(last, &blank, &present));
    let mut survey = earlier.cloned().unwrap_or(blank);

    let added = without(files, &present, &survey.files.iter().collect());
    let (rows_before, rows) = (survey.rows, survey.rows + added.rows);
    if earlier.is_some() && survey.files == present {
        return Ok(());
    }
    let schema = snapshot.object(object.parent).map_or("", |schema| &schema.name);
    let reader = Reader {
        job,
        name: format!("{}.{}", quote_identifier(schema), quote_identifier(&object.name)),
        table: Arc::new(Table { data: TableData::Files(Arc::new(added)), ..Table::clone(&table) }),
    };
    let mut columns = last.map(|last| last.columns.clone()).unwrap_or_default();
    for (chosen, surveyed) in chosen.chunks(COLUMNS_PER_QUERY).zip(survey.columns.chunks_mut(COLUMNS_PER_QUERY)) {
        let distinct = reader.count(chosen, surveyed).await?;
        for (column, distinct) in surveyed.iter().zip(distinct) {
            let nulls = Some((column.nulls as f64 / rows.max(1) as f64 * files.rows as f64).round() as u64);
            columns.retain(|(key, _)| *key != column.key);
            columns
                .push((column.key.clone(), ColumnStatistics { nulls, distinct: Some(distinct), ..Default::default() }));
        }
    }
    reader.sample(&chosen, &mut survey.columns, rows_before, rows).await?;
    let survey = Arc::new(Survey { files: present, rows, ..survey });
    job.transaction.apply(Change::Analyze { table: object.oid, columns, survey })
}

fn unread(object: &Object, index: usize, column: &TableColumn) -> SurveyedColumn {
    let (key, is_nested) =
        (object.column_key(&column.name), matches!(column.ty.layout(), Layout::List | Layout::Struct));
    // One query must draw the whole sample.
    let sample = (!is_nested && index < COLUMNS_PER_QUERY).then(Arc::default);
    SurveyedColumn { key: key.to_owned(), ty: column.ty.clone(), nulls: 0, sketch: Value::Null, sample }
}

/// One for each file, with its rows, and a last for the rows that are in none.
///
/// Sketches use the same hash function. So if a release changes it, no file is known, and no unlike sketches are merged.
fn fingerprints(files: &FileSet) -> Vec<(u64, u64)> {
    let hasher = FixedState::default();
    let each = files.files.iter().map(|file| (hasher.hash_one(file), file.rows));
    each.chain([(hasher.hash_one(&files.inline), files.inline.len() as u64)]).collect()
}

/// Whether `last` is of the `wanted` columns, and nearly all that it has read is still `present`.
fn can_extend(last: &Survey, wanted: &Survey, present: &[(u64, u64)]) -> bool {
    let present: HashSet<_> = present.iter().collect();
    let kept: u64 = last.files.iter().filter(|file| present.contains(file)).map(|(_, rows)| rows).sum();
    last.columns.iter().map(|it| (&it.key, &it.ty)).eq(wanted.columns.iter().map(|it| (&it.key, &it.ty)))
        && kept as f64 >= last.rows as f64 * (1.0 - STALE_SHARE)
}

/// The part of `files` whose [`fingerprints`] are not `known`.
fn without(files: &FileSet, fingerprints: &[(u64, u64)], known: &HashSet<&(u64, u64)>) -> FileSet {
    let is_new = |index: usize| !known.contains(&fingerprints[index]);
    let new = files.files.iter().enumerate().filter(|(index, _)| is_new(*index));
    FileSet {
        files: new.map(|(_, file)| file.clone()).collect(),
        inline: if is_new(files.files.len()) { files.inline.clone() } else { Arc::default() },
        rows: fingerprints.iter().filter(|file| !known.contains(file)).map(|(_, rows)| rows).sum(),
        statistics: Vec::new(),
    }
}

/// Runs queries on the table that is called `name` as if it had only the files of `table`.
struct Reader<'a, 'b> {
    job: &'a Job<'b>,
    name: String,
    table: Arc<Table>,
}

impl Reader<'_, '_> {
    /// The values of each of the result's columns.
    async fn select(&self, list: &[String], condition: &str) -> Result<Vec<Vec<Value>>> {
        let Reader { job, name, table } = self;
        let query = parse_query(&format!("SELECT {} FROM {name} WHERE {condition}", list.join(", ")))?;
        let mut query = bind::bind(&query, &job.catalog(), &[], &job.context)?;
        query.root.plan.walk_mut(&mut |plan| {
            if let Node::Scan(scan) = &mut plan.node {
                scan.table = table.clone();
            }
        });
        let (mut run, mut columns) = (job.start(job.plan(query)?), vec![Vec::new(); list.len()]);
        while let Some(batch) = run.next().await? {
            columns.iter_mut().zip(batch.columns()).for_each(|(values, array)| values.extend(to_values(array)));
        }
        Ok(columns)
    }

    /// Adds to the NULLs and the sketch of each column, and gives its number of distinct values.
    async fn count(&self, columns: &[&TableColumn], surveyed: &mut [SurveyedColumn]) -> Result<Vec<u64>> {
        let names = columns.iter().map(|column| quote_identifier(&column.name));
        let list = names.flat_map(|name| [format!("count(*) - count({name})"), format!("ndv_sketch({name})")]);
        let found = self.select(&list.collect_vec(), "true").await?;
        let merge = |(column, (nulls, sketch)): (&mut SurveyedColumn, (&Value, &Value))| {
            let sketches = [&column.sketch, sketch].into_iter().filter_map(|sketch| match sketch {
                Value::Bytes(bytes) => Some(bytes.as_slice()),
                _ => None,
            });
            let (sketch, distinct) = merge_sketches(sketches)?;
            column.sketch = Value::Bytes(sketch);
            column.nulls += nulls.as_integer().unwrap_or(0) as u64;
            Ok(distinct)
        };
        surveyed.iter_mut().zip(found.iter().flatten().tuples()).map(merge).collect()
    }

    /// Thins the samples of the `rows_before` and adds to them, so that each of all `rows` has the same chance.
    async fn sample(
        &self,
        columns: &[&TableColumn],
        surveyed: &mut [SurveyedColumn],
        rows_before: u64,
        rows: u64,
    ) -> Result<()> {
        let chance = |rows: u64| (SAMPLE_ROWS as f64 / rows as f64).min(1.0);
        let sampled = columns.iter().zip(surveyed).filter(|(_, surveyed)| surveyed.sample.is_some());
        let (names, mut surveyed): (Vec<_>, Vec<_>) =
            sampled.map(|(column, it)| (quote_identifier(&column.name).to_string(), it)).unzip();
        let Some(size) = surveyed.first().and_then(|column| Some(column.sample.as_ref()?.len())) else { return Ok(()) };
        let kept = (0..size).filter(|_| rand::random_bool(chance(rows) / chance(rows_before))).collect_vec();
        let drawn = self.select(&names, &format!("random() < {:e}", chance(rows))).await?;
        for (column, drawn) in surveyed.iter_mut().zip(drawn) {
            let earlier = column.sample.take().unwrap_or_default();
            let sample: Arc<[Value]> = kept.iter().filter_map(|row| earlier.get(*row).cloned()).chain(drawn).collect();
            let length = |value: &Value| match value {
                Value::Text(text) => text.len(),
                Value::Bytes(bytes) => bytes.len(),
                _ => 0,
            };
            column.sample =
                (sample.iter().map(length).sum::<usize>() <= sample.len() * MAX_SAMPLED_BYTES).then_some(sample);
        }
        Ok(())
    }
}
