//! Statements that change rows.
//!
//! The binder turns each into a query that gives the place of every row to remove and the values of every row to add.
//! New rows go through a [`Sink`], and a [`Removal`] rewrites the parts that lost rows. Only when all files are written
//! does the transaction learn of them, so a statement that fails leaves nothing but files for `VACUUM`.

mod constraints;
pub mod copy;
mod files;
mod inline;
mod remote;
mod removal;
mod sink;
mod target;
mod unique;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::Int64Type;

use oribi_functions::Context;
use oribi_planner::bind::{self, BoundWrite, Catalog};
use oribi_planner::sql::write::{Action, Write};
use oribi_snapshot::{Change, Namespace, Object, Oid, Premise, Table};
use oribi_types::{Result, SqlState, Type, Value, bail, error};

pub use self::constraints::{Constraints, RowValue, Rules, default_of};
pub use self::files::FILE_BYTES;
pub use self::inline::settle;
pub use self::remote::{Orders, writer};
use self::removal::{Removal, select};
pub use self::sink::Sink;
pub use self::unique::require_unique;
use crate::ddl::{self, Within};
use crate::job::{Job, Outcome};
use crate::query::MAX_RESTARTS;
use crate::run::Run;

/// The rows of `RETURNING` wait until the statement has succeeded.
const MAX_RETURNED_BYTES: usize = 1 << 30;

/// Runs a statement again, from where it began, if a file of the lake changes beneath it or a `numeric` outgrows its
/// fixed scale.
pub async fn restarting(job: &mut Job<'_>, run: impl AsyncFn(&mut Job<'_>) -> Result<Outcome>) -> Result<Outcome> {
    for _ in 0..MAX_RESTARTS {
        let start = job.transaction.savepoint();
        match run(job).await {
            Err(error) if job.facts.gives_up_fixed_scale(&error) => job.transaction.restore(&start),
            Err(error) if error.state == SqlState::SnapshotTooOld => {
                job.transaction.restore(&start);
                job.transaction.refresh_lake().await?;
            }
            outcome => return outcome,
        }
    }
    run(job).await
}

/// Binds a write, and checks the privileges that it needs.
pub fn bind(
    write: &Write,
    names: Namespace,
    catalog: &dyn Catalog,
    types: &[Type],
    context: &Arc<dyn Context>,
) -> Result<(Arc<Object>, BoundWrite)> {
    let object = ddl::managed_table(names, catalog, &write.table, &write.action.privileges());
    let object = object.map_err(|error| error.at(write.position))?;
    let defaults = Within { catalog, object: object.oid };
    let target = bind::Target { snapshot: names.snapshot, object: &object, defaults: &defaults };
    let bound = bind::bind_write(write, &target, catalog, types, context)?;
    Ok((object, bound))
}

pub async fn run(write: &Write, job: &mut Job<'_>) -> Result<Outcome> {
    let verb = write.action.verb();
    let (table, bound) = bind(write, job.names(), &job.catalog(), job.parameter_types, &job.context)?;
    if !job.names().snapshot.is_temporary(table.oid) {
        job.require_writable(verb)?;
    }
    let fields = bound.returning().to_vec();
    let (count, returned) = execute(job, &write.action, table, bound).await?;
    let tag = if verb == "INSERT" { format!("INSERT 0 {count}") } else { format!("{verb} {count}") };
    Ok(if fields.is_empty() { Outcome::Done(tag) } else { Outcome::batches(fields, returned, tag) })
}

/// Gives the number of rows that were changed, and those that are returned.
async fn execute(
    job: &mut Job<'_>,
    action: &Action,
    table: Arc<Object>,
    bound: BoundWrite,
) -> Result<(usize, Vec<RecordBatch>)> {
    let mut sink = Sink::new(job, table.clone())?;
    if let Action::Update { assignments, .. } = action {
        sink.changes_only(&assignments.iter().map(|assignment| assignment.column.name.as_str()).collect::<Vec<_>>());
    }
    let only_adds = !bound.layout.places && bound.layout.adds.is_none() && bound.layout.returning.is_empty();
    let changed = match only_adds {
        true => (sink.fill(job, bound.query).await?, Vec::new()),
        false => change_rows(job, action, table, bound, &mut sink).await?,
    };
    match action {
        Action::Insert { overwrite: true, .. } => sink.overwrite(job).await?,
        _ => sink.finish(job).await?,
    }
    Ok(changed)
}

/// As [`execute`], for a statement that removes rows, picks among new ones or returns some.
async fn change_rows(
    job: &mut Job<'_>,
    action: &Action,
    table: Arc<Object>,
    BoundWrite { query, layout }: BoundWrite,
    sink: &mut Sink<'_>,
) -> Result<(usize, Vec<RecordBatch>)> {
    let types: Vec<_> = query.fields[layout.values.clone()].iter().map(|field| field.ty.clone()).collect();
    let mut removal = layout.places.then(|| Removal::new(job.names().snapshot, table));
    let mut execution = job.start(job.plan(query)?);
    let (mut count, mut returned, mut returned_bytes) = (0, Vec::new(), 0);
    while let Some(mut batch) = execution.next().await? {
        if let Some(removal) = &mut removal {
            let first = mark_removed(removal, batch.columns());
            if first.false_count() > 0 && matches!(action, Action::Merge { .. } | Action::Insert { .. }) {
                let command = if matches!(action, Action::Merge { .. }) { "MERGE" } else { "ON CONFLICT DO UPDATE" };
                let error = error!(CardinalityViolation, "{command} command cannot affect row a second time");
                return Err(error.with_hint("Ensure that not more than one source row matches any one target row."));
            }
            batch = arrow::compute::filter_record_batch(&batch, &first)?;
        }
        count += batch.num_rows();
        let values = &batch.columns()[layout.values.clone()];
        match layout.adds.map(|index| batch.column(index).as_boolean()) {
            _ if matches!(action, Action::Delete { .. }) => {}
            Some(adds) => sink.write_as(adds.true_count(), &select(values, adds)?, &types).await?,
            None => sink.write_as(batch.num_rows(), values, &types).await?,
        }
        if !layout.returning.is_empty() && batch.num_rows() > 0 {
            let rows = batch.project(&layout.returning.clone().collect::<Vec<_>>())?;
            returned_bytes += rows.columns().iter().map(|column| oribi_exec::write::weight(column)).sum::<usize>();
            if returned_bytes > MAX_RETURNED_BYTES {
                bail!(ProgramLimitExceeded, "RETURNING may give at most {MAX_RETURNED_BYTES} bytes");
            }
            returned.push(rows);
        }
    }
    drop(execution);
    if let Some(removal) = removal {
        removal.finish(job, sink).await?;
    }
    Ok((count, returned))
}

/// Says of each row whether it counts: one that a join finds again does not.
fn mark_removed(removal: &mut Removal, columns: &[ArrayRef]) -> BooleanArray {
    let [files, rows] = [0, 1].map(|index| columns[index].as_primitive::<Int64Type>());
    let is_first = |index| files.is_null(index) || removal.remove(files.value(index), rows.value(index));
    BooleanArray::new((0..files.len()).map(is_first).collect(), None)
}

/// Removes all rows of a table, or of some of its partitions, and gives the number of parts that held them.
/// Rows that another transaction adds there in the meantime are a conflict.
pub fn clear(job: &mut Job, table: Oid, partitions: Option<HashSet<Vec<Value>>>) -> Result<usize> {
    let parts = job.names().snapshot.part_ids(table, partitions.as_ref());
    let count = parts.len();
    job.transaction.rely_on(Premise { table, partitions });
    job.transaction.apply(Change::RemoveParts { table, parts }).map(|()| count)
}

/// Reads every column of a table, after each row's file and number if its `places` are wanted.
pub fn scan(job: &Job, table: Arc<Table>, places: bool) -> Result<Run> {
    Ok(job.start(job.plan(bind::whole_table(table, places, &job.catalog(), &job.context)?)?))
}
