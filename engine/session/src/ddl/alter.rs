//! `ALTER`: the name, place and owner of any object.

use std::sync::Arc;

use oribi_planner::sql::ddl::{Alteration, Kind, Target};
use oribi_snapshot::{Change, Class, DEFAULT_DATABASE, Definition, Object, Privilege, SUPERUSER, TEMPORARY_SCHEMA};
use oribi_types::{Error, Result, bail};

use super::{alter_table, lookup, partition, schema};
use crate::job::Job;

pub async fn alter(job: &mut Job<'_>, target: &Target, if_exists: bool, actions: &[Alteration]) -> Result<()> {
    // As in PostgreSQL, `ALTER TABLE` also serves for views.
    let found =
        if target.kind == Kind::Table { lookup::relation(job, &target.name) } else { lookup::target(job, target) };
    let Some(mut object) = lookup::unless_missing(job, found, if_exists)? else { return Ok(()) };
    let snapshot = job.names().snapshot;
    match object.class() {
        Class::Role => snapshot.require_superuser(job.facts.role, "alter roles")?,
        _ => snapshot.require_owner(job.facts.role, &object)?,
    }
    for action in actions {
        match action {
            Alteration::AddPartition { values, if_not_exists } => {
                partition::add(job, &object, values, *if_not_exists).await?
            }
            _ if object.definition == Definition::Lake => return Err(lookup::read_only(&object)),
            Alteration::DropPartition { values, if_exists } => partition::drop(job, &object, values, *if_exists)?,
            Alteration::Rename(name) => relocate(job, Object { name: name.clone(), ..Object::clone(&object) })?,
            Alteration::SetSchema(name) => set_schema(job, &object, name)?,
            Alteration::Owner(name) => {
                let owner = lookup::owner(job, Some(name))?.oid;
                if object.class() == Class::Role {
                    bail!(WrongObjectType, "a role has no owner");
                }
                job.transaction.apply(Change::Alter(Arc::new(Object { owner, ..Object::clone(&object) })))?;
            }
            Alteration::RenameColumn { from, to } => rename_column(job, &object, from, to)?,
            _ => alter_table::alter(job, &object, action).await?,
        }
        object = job.names().snapshot.object(object.oid).cloned().unwrap_or(object);
    }
    Ok(())
}

/// Gives an object the name and parent that it has in `moved`.
fn relocate(job: &mut Job, moved: Object) -> Result<()> {
    let (names, oid) = (job.names(), moved.oid);
    if [SUPERUSER, DEFAULT_DATABASE, TEMPORARY_SCHEMA].contains(&oid) {
        return Err(Error::unsupported(format!("renaming the built-in {}", moved.kind())));
    }
    match (moved.class(), names.snapshot.object(moved.parent)) {
        (Class::Database, _) if job.engine.connections_to(oid) > 0 => {
            bail!(ObjectInUse, "the database is being accessed")
        }
        (Class::Database, _) => schema::require_database_creator(job)?,
        (Class::Role, _) if [names.role, job.facts.values.identity.user].contains(&oid) => {
            bail!(FeatureNotSupported, "session user cannot be renamed")
        }
        (_, Some(parent)) if parent.oid != TEMPORARY_SCHEMA => {
            names.snapshot.require(names.role, parent, Privilege::Create)?
        }
        _ => {}
    }
    lookup::require_free(job, &moved)?;
    job.transaction.apply(Change::Alter(Arc::new(moved)))
}

fn set_schema(job: &mut Job, object: &Object, schema: &str) -> Result<()> {
    match lookup::schema(job, schema)?.oid {
        parent if parent == object.parent => Ok(()),
        parent if [parent, object.parent].contains(&TEMPORARY_SCHEMA) => {
            bail!(FeatureNotSupported, "cannot move objects into or out of temporary schemas")
        }
        parent => relocate(job, Object { parent, ..object.clone() }),
    }
}

fn rename_column(job: &mut Job, relation: &Object, from: &str, to: &str) -> Result<()> {
    let names = lookup::column_names(job, relation)?;
    let Some(index) = names.iter().position(|name| name == from) else {
        bail!(UndefinedColumn, "column \"{from}\" does not exist");
    };
    if names.iter().any(|name| name == to) {
        bail!(DuplicateColumn, "column \"{to}\" of relation \"{}\" already exists", relation.name);
    }
    let mut renamed = relation.clone();
    match &mut renamed.definition {
        Definition::Table(table) => table.columns[index].name = to.to_owned(),
        Definition::View(view) => {
            view.columns[index].name = to.to_owned();
            // A view's columns are known by their names, so the comment must follow.
            let text = job.names().snapshot.comment(relation.oid, Some(from)).map(str::to_owned);
            for (column, text) in [(from, None), (to, text)] {
                job.transaction.apply(Change::Comment {
                    object: relation.oid,
                    column: Some(column.to_owned()),
                    text,
                })?;
            }
        }
        _ => return Err(Error::unsupported("renaming a column of an external table")),
    }
    job.transaction.apply(Change::Alter(Arc::new(renamed)))
}
