//! Statements about single partitions, and `REFRESH`.

use std::collections::HashSet;
use std::sync::Arc;

use oribi_planner::bind;
use oribi_planner::sql::ast;
use oribi_snapshot::{ColumnSource, Definition, Object, Privilege, TableColumn};
use oribi_types::{Error, Result, Value, bail, error};

use super::{lookup, table};
use crate::job::Job;
use crate::write::{self, Sink};

type Specification = [(String, ast::Expr)];

fn keys(columns: &[TableColumn]) -> Vec<&TableColumn> {
    let key = |place| columns.iter().find(|column| column.source == ColumnSource::Partition(place));
    (0..).map_while(key).collect()
}

/// The value of each partition column, in their order.
fn values(job: &Job, object: &Object, columns: &[TableColumn], given: &Specification) -> Result<Vec<Value>> {
    table::require_distinct(given.iter().map(|(name, _)| name.as_str()))?;
    let keys = keys(columns);
    if let Some((name, _)) = given.iter().find(|(name, _)| !keys.iter().any(|key| key.name == *name)) {
        bail!(UndefinedColumn, "\"{name}\" is not a partition column of \"{}\"", object.name);
    }
    let value = |key: &&TableColumn| {
        let missing = || error!(InvalidParameterValue, "no value is given for partition column \"{}\"", key.name);
        let (_, expression) = given.iter().find(|(name, _)| *name == key.name).ok_or_else(missing)?;
        let (expression, ty) = (std::slice::from_ref(expression), std::slice::from_ref(&key.ty));
        Ok(bind::constants(expression, ty, &job.catalog(), &job.context)?.remove(0))
    };
    keys.iter().map(value).collect()
}

/// A managed table is always up to date, so for it this does nothing.
pub async fn refresh(job: &mut Job<'_>, object: &Object, partition: &Specification) -> Result<()> {
    let snapshot = job.names().snapshot;
    snapshot.require(job.facts.role, object, Privilege::Select)?;
    match &object.definition {
        Definition::View(_) => bail!(WrongObjectType, "\"{}\" is not a table", object.name),
        Definition::Table(_) => Ok(()),
        _ => match snapshot.table(object) {
            Ok(table) if !partition.is_empty() => {
                let names = keys(&table.columns).into_iter().map(|key| key.name.clone());
                let partition = names.zip(values(job, object, &table.columns, partition)?).collect();
                job.transaction.refresh(object, partition).await
            }
            _ => job.transaction.refresh(object, Vec::new()).await,
        },
    }
}

/// A managed table gets a file with no rows. For any other, the partition's folder is listed.
pub async fn add(
    job: &mut Job<'_>,
    object: &Arc<Object>,
    partition: &Specification,
    if_not_exists: bool,
) -> Result<()> {
    let Some(table) = object.as_managed() else { return refresh(job, object, partition).await };
    let values = values(job, object, &table.table_columns(), partition)?;
    if job.names().snapshot.has_partition(object.oid, &values) {
        let exists = error!(DuplicateObject, "the partition of \"{}\" already exists", object.name);
        return lookup::skip_or_fail(job, exists, if_not_exists);
    }
    let mut sink = Sink::new(job, object.clone())?;
    sink.open_partition(values)?;
    sink.finish(job).await
}

pub fn drop(job: &mut Job, object: &Object, partition: &Specification, if_exists: bool) -> Result<()> {
    let Some(table) = object.as_managed() else {
        let error = Error::unsupported("dropping a partition of anything but a managed table");
        return Err(error.with_hint("An external table has the partitions that its folder has."));
    };
    let values = values(job, object, &table.table_columns(), partition)?;
    let found = match write::clear(job, object.oid, Some(HashSet::from([values])))? {
        0 => Err(error!(UndefinedObject, "the partition of \"{}\" does not exist", object.name)),
        _ => Ok(()),
    };
    lookup::unless_missing(job, found, if_exists).map(|_| ())
}
