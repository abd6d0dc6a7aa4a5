//! `DROP`, and what depends on what is dropped.

use std::collections::HashSet;
use std::sync::Arc;

use oribi_planner::sql::ddl::Target;
use oribi_snapshot::{Change, Class, Definition, Object, Oid, SUPERUSER, Snapshot, StoredSql, TEMPORARY_SCHEMA};
use oribi_types::{Error, Result, bail, error};

use super::lookup;
use crate::engine::shutting_down;
use crate::job::Job;

/// The most objects that a message lists.
const MAX_LISTED: usize = 100;

pub fn drop(job: &mut Job, targets: &[Target], if_exists: bool, cascade: bool) -> Result<()> {
    let mut named = Vec::new();
    for target in targets {
        named.extend(lookup::unless_missing(job, lookup::target(job, target), if_exists)?);
    }
    for object in &named {
        match object.class() {
            Class::Role => require_unused_role(job, object)?,
            Class::Database => vacate_database(job, object, cascade)?,
            _ => require_droppable(job, object)?,
        }
    }
    let Some(first) = named.first() else { return Ok(()) };
    let doomed = with_dependents(job.names().snapshot, &named);
    if first.class() != Class::Database {
        let others = doomed.iter().filter(|object| !named.iter().any(|named| named.oid == object.oid));
        report_cascade(job, &label(first), &others.cloned().collect::<Vec<_>>(), cascade)?;
    }
    remove(job, &doomed, cascade || first.class() == Class::Database)
}

/// Drops the views and functions that use a column of `table`, or fails unless they may `cascade`.
pub fn drop_column_users(job: &mut Job, table: &Object, column: &str, cascade: bool) -> Result<()> {
    let snapshot = job.names().snapshot;
    let doomed = with_dependents(snapshot, &column_users(snapshot, table, column));
    report_cascade(job, &format!("column {column} of {}", label(table)), &doomed, cascade)?;
    remove(job, &doomed, cascade)
}

pub fn column_users(snapshot: &Snapshot, table: &Object, column: &str) -> Vec<Arc<Object>> {
    let key = table.column_key(column);
    let uses = |user: &&Arc<Object>| {
        let mut columns = user.references().filter(|named| named.oid == table.oid).flat_map(|named| &named.columns);
        columns.any(|column| column.used && column.key == key)
    };
    snapshot.dependents(table.oid).filter(uses).cloned().collect()
}

pub fn label(object: &Object) -> String {
    format!("{} {}", object.kind(), object.name)
}

/// `roots`, all that they contain, and the views and functions that use any of it. Contents come before containers.
fn with_dependents(snapshot: &Snapshot, roots: &[Arc<Object>]) -> Vec<Arc<Object>> {
    let mut found = roots.to_vec();
    let mut seen: HashSet<_> = roots.iter().map(|object| object.oid).collect();
    let mut next = 0;
    while let Some(oid) = found.get(next).map(|object| object.oid) {
        let users = snapshot.dependents(oid).filter(|user| user.as_managed().is_none());
        found.extend(snapshot.children(oid).chain(users).filter(|object| seen.insert(object.oid)).cloned());
        next += 1;
    }
    found.sort_by_key(|object| std::cmp::Reverse(object.class()));
    found
}

fn report_cascade(job: &mut Job, subject: &str, others: &[Arc<Object>], cascade: bool) -> Result<()> {
    if let Some(lake_table) = others.iter().find(|object| object.definition == Definition::Lake) {
        return Err(undroppable(lake_table));
    }
    let lines = |line: &dyn Fn(String) -> String| {
        others.iter().take(MAX_LISTED).map(|object| line(label(object))).collect::<Vec<_>>().join("\n")
    };
    let dropped = lines(&|object| format!("drop cascades to {object}"));
    match others.len() {
        0 => {}
        _ if !cascade => {
            return Err(still_needed(subject).with_detail(lines(&|object| format!("{object} depends on {subject}"))));
        }
        1 => job.notice(error!(SuccessfulCompletion, "{dropped}")),
        count => {
            job.notice(error!(SuccessfulCompletion, "drop cascades to {count} other objects").with_detail(dropped))
        }
    }
    Ok(())
}

fn still_needed(subject: &str) -> Error {
    error!(DependentObjectsStillExist, "cannot drop {subject} because other objects depend on it")
        .with_hint("Use DROP ... CASCADE to drop the dependent objects too.")
}

fn remove(job: &mut Job, doomed: &[Arc<Object>], cascade: bool) -> Result<()> {
    let mut dropped = HashSet::new();
    for object in doomed.iter().filter(|object| dropped.insert(object.oid)) {
        job.transaction.apply(Change::Drop(object.oid))?;
    }
    // All that can still name a dropped object is a table that calls a function, and it loses just the call.
    for function in doomed {
        for table in job.names().snapshot.dependents(function.oid).cloned().collect::<Vec<_>>() {
            if !cascade {
                return Err(still_needed(&label(function)).with_detail(format!("{} calls it", label(&table))));
            }
            job.transaction.apply(Change::Alter(Arc::new(without_calls(&table, function.oid))))?;
        }
    }
    Ok(())
}

fn without_calls(table: &Object, function: Oid) -> Object {
    let calls = |sql: &StoredSql| sql.references.iter().any(|reference| reference.oid == function);
    let mut table = table.clone();
    if let Definition::Table(managed) = &mut table.definition {
        managed.checks.retain(|check| !calls(&check.condition));
        managed.columns.iter_mut().for_each(|column| _ = column.default.take_if(|default| calls(default)));
    }
    table
}

fn undroppable(lake_table: &Object) -> Error {
    lookup::read_only(lake_table)
        .with_hint("It is a table for as long as its files are under a LOCATION of the server.")
}

fn require_droppable(job: &Job, object: &Object) -> Result<()> {
    let (snapshot, role) = (job.names().snapshot, job.facts.role);
    let schema = snapshot.object(object.parent).filter(|parent| parent.class() == Class::Schema);
    if !schema.is_some_and(|schema| snapshot.acts_as(role, schema.owner)) {
        snapshot.require_owner(role, object)?;
    }
    match object.definition {
        Definition::Lake => Err(undroppable(object)),
        _ if object.oid == TEMPORARY_SCHEMA => bail!(InsufficientPrivilege, "the temporary schema cannot be dropped"),
        _ => Ok(()),
    }
}

fn vacate_database(job: &Job, database: &Object, force: bool) -> Result<()> {
    job.require_no_block("DROP DATABASE")?;
    let names = job.names();
    names.snapshot.require_owner(names.role, database)?;
    if database.oid == names.database {
        bail!(ObjectInUse, "cannot drop the currently open database");
    } else if database.oid == oribi_snapshot::DEFAULT_DATABASE {
        bail!(WrongObjectType, "cannot drop database \"{}\", which holds the lake's tables", database.name);
    }
    let mut sessions = job.engine.backends();
    sessions.retain(|backend| backend.database == database.oid);
    if !force && !sessions.is_empty() {
        bail!(ObjectInUse, "database \"{}\" is being accessed by other users", database.name);
    } else if sessions.iter().any(|backend| !names.snapshot.acts_as(names.role, backend.user)) {
        bail!(InsufficientPrivilege, "must be a member of the role whose process is being terminated");
    }
    sessions.iter().for_each(|backend| backend.terminate(shutting_down()));
    Ok(())
}

fn require_unused_role(job: &Job, role: &Object) -> Result<()> {
    let snapshot = job.names().snapshot;
    snapshot.require_superuser(job.facts.role, "drop roles")?;
    if [job.facts.role, job.facts.values.identity.user].contains(&role.oid) {
        bail!(ObjectInUse, "current user cannot be dropped");
    } else if role.oid == SUPERUSER {
        bail!(
            DependentObjectsStillExist,
            "cannot drop role {} because it is required by the database system",
            role.name
        );
    }
    let owned = snapshot
        .objects()
        .filter(|object| object.owner == role.oid)
        .map(|object| format!("owner of {}", label(object)));
    let granted = snapshot.granted_to(role.oid).filter_map(|(oid, _)| snapshot.object(oid));
    let granted =
        granted.filter(|object| object.as_role().is_none()).map(|object| format!("privileges for {}", label(object)));
    let mut reasons: Vec<_> = owned.chain(granted).take(MAX_LISTED).collect();
    reasons.dedup();
    if !reasons.is_empty() {
        let error = error!(
            DependentObjectsStillExist,
            "role \"{}\" cannot be dropped because some objects depend on it", role.name
        );
        return Err(error.with_detail(reasons.join("\n")));
    }
    Ok(())
}
