//! `VACUUM` and `ANALYZE`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use oribi_planner::sql::QualifiedName;
use oribi_planner::sql::ddl::Vacuum;
use oribi_snapshot::{Change, Class, Object, Part};
use oribi_types::{Result, error};

use super::{analyze, lookup};
use crate::job::Job;
use crate::write::{self, FILE_BYTES, Sink};

/// How long a file that is no longer used is kept for the queries, cursors and transactions that began earlier.
const DEFAULT_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);
const SMALL_FILE_BYTES: u64 = FILE_BYTES / 4;

pub async fn run(
    job: &mut Job<'_>,
    named: &[(QualifiedName, Vec<String>)],
    vacuum: Option<&Vacuum>,
    analyze: bool,
) -> Result<()> {
    let names = job.names();
    if let Some(vacuum) = vacuum {
        job.require_no_block("VACUUM")?;
        if vacuum.retain_hours.is_some() {
            names.snapshot.require_superuser(names.role, "choose the retention")?;
        }
    }
    let mut tables = Vec::new();
    for (name, columns) in named {
        let table = lookup::relation(job, name)?;
        names.snapshot.require_owner(names.role, &table)?;
        tables.push((table, columns.as_slice()));
    }
    if named.is_empty() {
        let members = names.snapshot.children(names.database).flat_map(|schema| names.snapshot.children(schema.oid));
        let owned = members
            .filter(|object| object.class() == Class::Relation && names.snapshot.acts_as(names.role, object.owner));
        tables.extend(owned.map(|table| (table.clone(), [].as_slice())));
    }
    if let Some(vacuum) = vacuum {
        let hours =
            vacuum.retain_hours.map(|hours| Duration::try_from_secs_f64(hours * 3600.0).unwrap_or(Duration::MAX));
        let deleted = job.engine.catalog.delete_unused_files(hours.unwrap_or(DEFAULT_RETENTION)).await?;
        if deleted > 0 {
            job.notice(error!(SuccessfulCompletion, "deleted {deleted} files that were no longer used"));
        }
    }
    for (table, columns) in tables.iter().filter(|(table, _)| table.as_view().is_none()) {
        if let Some(vacuum) = vacuum {
            merge_small_parts(job, table, vacuum.full).await?;
        }
        if analyze {
            analyze::run(job, table, columns).await?;
        }
    }
    Ok(())
}

async fn merge_small_parts(job: &mut Job<'_>, table: &Arc<Object>, full: bool) -> Result<()> {
    let snapshot = job.transaction.snapshot().clone();
    let mut partitions = HashMap::<_, Vec<Arc<Part>>>::new();
    for part in
        snapshot.parts(table.oid).filter(|part| full || part.file().is_none_or(|file| file.size < SMALL_FILE_BYTES))
    {
        partitions.entry(part.partition()).or_default().push(part.clone());
    }
    let is_worthwhile = |parts: &Vec<Arc<Part>>| {
        parts.iter().any(|part| part.row_count() > 0) && (full || parts.len() > 1 || parts[0].file().is_none())
    };
    let parts: Vec<_> = partitions.into_values().filter(is_worthwhile).flatten().collect();
    if parts.is_empty() {
        return Ok(());
    }
    let mut sink = Sink::for_files(job, table.clone())?;
    let mut rows = write::scan(job, Arc::new(snapshot.table_of(table, &parts)), false)?;
    while let Some(batch) = rows.next().await? {
        sink.keep(batch.num_rows(), batch.columns()).await?;
    }
    job.transaction
        .apply(Change::RemoveParts { table: table.oid, parts: parts.iter().map(|part| part.id).collect() })?;
    sink.finish(job).await
}
