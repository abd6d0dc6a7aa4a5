//! `ALTER TABLE`: columns and constraints.
//!
//! Adding, renaming and dropping a column touch no file. A new type or a new column's default rewrites the rows.

use std::sync::Arc;

use oribi_exec::write::check_storable;
use oribi_functions::Expr;
use oribi_planner::bind;
use oribi_planner::sql::ast;
use oribi_planner::sql::ddl::{Alteration, ColumnType};
use oribi_snapshot::{Change, Definition, Managed, Object, Premise, Table, Unique};
use oribi_types::{Error, Result, bail, error};

use super::references::require_sound;
use super::{constraint, drop, lookup, table};
use crate::job::Job;
use crate::write::{self, Constraints, RowValue, Rules, Sink};

/// What the rows that the table already has need.
enum Existing {
    Nothing,
    Checking,
    /// The column at this position takes the value of an expression over the row.
    Rewriting(usize, Expr),
}

pub async fn alter(job: &mut Job<'_>, object: &Object, action: &Alteration) -> Result<()> {
    let mut table = match &object.definition {
        Definition::Table(table) => table.clone(),
        Definition::External(_) => return Err(Error::unsupported("changing the columns of an external table")),
        _ => bail!(WrongObjectType, "\"{}\" is not a table", object.name),
    };
    let Some(existing) = change(job, object, &mut table, action)? else { return Ok(()) };
    let altered = Arc::new(Object { definition: Definition::Table(table), ..object.clone() });
    require_sound(&altered, job.names().snapshot)?;
    job.transaction.apply(Change::Alter(altered.clone()))?;
    match existing {
        Existing::Nothing => Ok(()),
        Existing::Checking => {
            job.transaction.rely_on(Premise { table: altered.oid, partitions: None });
            let constraints = Constraints::new(Rules::new(job, &altered)?, &job.context)?;
            let mut unproven = Table::clone(&*job.names().snapshot.table(&altered)?);
            unproven.columns.iter_mut().for_each(|column| column.nullable = true);
            let mut rows = write::scan(job, Arc::new(unproven), false)?;
            while let Some(batch) = rows.next().await? {
                constraints.check(batch.num_rows(), batch.columns())?;
            }
            std::mem::drop(rows);
            let is_new = |unique: &&Unique| !object.as_managed().is_some_and(|old| old.uniques.contains(unique));
            let added: Vec<_> =
                altered.as_managed().iter().flat_map(|new| &new.uniques).filter(is_new).cloned().collect();
            write::require_unique(job, altered.oid, &added, None).await
        }
        Existing::Rewriting(index, value) => rewrite(job, object, altered, index, &value).await,
    }
}

async fn rewrite(job: &mut Job<'_>, old: &Object, new: Arc<Object>, index: usize, value: &Expr) -> Result<()> {
    let snapshot = job.names().snapshot;
    let parts: Vec<_> = snapshot.parts(old.oid).cloned().collect();
    let mut rows = write::scan(job, Arc::new(snapshot.table_of(old, &parts)), false)?;
    write::clear(job, old.oid, None)?;
    let types = new.as_managed().map(Managed::types).unwrap_or_default();
    let (value, mut sink) = (RowValue::new(value, &job.context)?, Sink::new(job, new)?);
    while let Some(batch) = rows.next().await? {
        let (mut columns, values) = (batch.columns().to_vec(), value.of(batch.num_rows(), batch.columns())?);
        columns.splice(index..columns.len().min(index + 1), [values]);
        sink.write_as(batch.num_rows(), &columns, &types).await?;
    }
    sink.finish(job).await
}

/// Changes the definition, unless `IF [NOT] EXISTS` says that there is nothing to do.
fn change(job: &mut Job, object: &Object, table: &mut Managed, action: &Alteration) -> Result<Option<Existing>> {
    let relation = &object.name;
    let find = |table: &Managed, name: &str| {
        let missing = || error!(UndefinedColumn, "column \"{name}\" of relation \"{relation}\" does not exist");
        table.columns.iter().position(|column| column.name == name).ok_or_else(missing)
    };
    Ok(Some(match action {
        Alteration::AddColumn { column, if_not_exists } if table.column(&column.name).is_some() => {
            let exists =
                error!(DuplicateColumn, "column \"{}\" of relation \"{relation}\" already exists", column.name);
            return lookup::skip_or_fail(job, exists, *if_not_exists).map(|()| None);
        }
        Alteration::AddColumn { column, .. } => {
            table::add_column(job, table, column)?;
            column.constraints.iter().try_for_each(|added| constraint::add(job, relation, table, added))?;
            match &column.default {
                Some(default) => {
                    let catalog = job.catalog();
                    let value = bind::Row::empty(&catalog, &job.context).value(
                        &default.syntax,
                        &column.name,
                        &column.ty.ty,
                        "DEFAULT",
                    )?;
                    Existing::Rewriting(table.columns.len() - 1, value)
                }
                None if column.not_null || !column.constraints.is_empty() => Existing::Checking,
                None => Existing::Nothing,
            }
        }
        Alteration::DropColumn { name, if_exists, cascade } => {
            let Some(index) = lookup::unless_missing(job, find(table, name), *if_exists)? else { return Ok(None) };
            require_not_partitioning(table, index, "drop")?;
            drop::drop_column_users(job, object, name, *cascade)?;
            let key = table.columns.remove(index).key;
            table.checks.retain(|check| check.columns.iter().all(|column| column.key != key));
            table.uniques.retain(|unique| !unique.columns.contains(&key));
            Existing::Nothing
        }
        Alteration::SetType { column, ty, using } => {
            set_type(job, object, table, find(table, column)?, ty, using.as_ref())?
        }
        Alteration::SetDefault { column, default } => {
            let index = find(table, column)?;
            table::set_default(job, &mut table.columns[index], default.as_ref())?;
            Existing::Nothing
        }
        Alteration::SetNotNull { column, not_null } => {
            let index = find(table, column)?;
            let key = &table.columns[index].key;
            if !not_null && table.uniques.iter().any(|unique| unique.primary && unique.columns.contains(key)) {
                bail!(InvalidTableDefinition, "column \"{column}\" is in a primary key");
            }
            table.columns[index].nullable = !not_null;
            if *not_null { Existing::Checking } else { Existing::Nothing }
        }
        Alteration::AddConstraint(added) => {
            constraint::add(job, relation, table, added).map(|()| Existing::Checking)?
        }
        Alteration::DropConstraint { name, if_exists } => {
            let missing = || error!(UndefinedObject, "constraint \"{name}\" of relation \"{relation}\" does not exist");
            let found = table.has_constraint(name).then_some(()).ok_or_else(missing);
            let Some(()) = lookup::unless_missing(job, found, *if_exists)? else { return Ok(None) };
            table.checks.retain(|check| check.name != *name);
            table.uniques.retain(|unique| unique.name != *name);
            Existing::Nothing
        }
        _ => return Err(Error::internal("an alteration that is not of a table's columns")),
    }))
}

fn set_type(
    job: &Job,
    object: &Object,
    table: &mut Managed,
    index: usize,
    ColumnType { ty, rounding }: &ColumnType,
    using: Option<&ast::Expr>,
) -> Result<Existing> {
    require_not_partitioning(table, index, "alter")?;
    check_storable(ty)?;
    let key = &table.columns[index].key;
    if table.uniques.iter().any(|unique| unique.columns.contains(key)) {
        constraint::require_comparable(&table.columns[index].name, ty)?;
    }
    let (columns, column) = (table.table_columns(), &mut table.columns[index]);
    if let Some(user) = drop::column_users(job.names().snapshot, object, &column.name).first() {
        let error = error!(FeatureNotSupported, "cannot alter type of a column used by a view or function");
        return Err(error.with_detail(format!("{} depends on column \"{}\"", drop::label(user), column.name)));
    }
    let row = bind::Row { table: &object.name, columns: &columns, catalog: &job.catalog(), context: &job.context };
    let value = match using {
        Some(using) => row.value(using, &column.name, ty, "USING")?,
        None => row
            .assigned(index, &column.name, ty)
            .map_err(|error| error.with_hint("You might need to specify USING."))?,
    };
    (column.ty, column.rounding, column.inferred_scale) = (ty.clone(), rounding.clone(), false);
    write::default_of(job, object.oid, column)?;
    Ok(Existing::Rewriting(index, value))
}

fn require_not_partitioning(table: &Managed, index: usize, verb: &str) -> Result<()> {
    if table.partition_columns().contains(&index) {
        let name = &table.columns[index].name;
        bail!(InvalidTableDefinition, "cannot {verb} column \"{name}\" because it is part of the partition key");
    }
    Ok(())
}
