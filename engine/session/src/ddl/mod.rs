//! Statements that define objects.
//!
//! Each checks names, privileges and dependencies against its transaction's snapshot, and then applies the
//! [`Change`](oribi_snapshot::Change)s that it stands for. Nothing is locked: a race is caught at commit.

mod alter;
mod alter_table;
mod analyze;
mod constraint;
mod drop;
mod function;
mod grant;
mod lookup;
mod maintain;
mod partition;
mod references;
pub mod resolver;
mod role;
mod schema;
mod table;
mod view;

use oribi_planner::sql::ddl::Ddl;
use oribi_snapshot::Change;
use oribi_types::{Result, bail};

pub use self::lookup::{managed_table, relation};
pub use self::references::Within;
pub use self::table::require_distinct;
use crate::job::{Job, Outcome};

pub async fn run(ddl: &Ddl, job: &mut Job<'_>) -> Result<Outcome> {
    let tag = tag(ddl);
    job.require_writable(&tag)?;
    match ddl {
        Ddl::CreateDatabase { name, owner } => schema::create_database(job, name, owner.as_ref())?,
        Ddl::CreateSchema { name, owner, if_not_exists } => {
            schema::create_schema(job, name.as_deref(), owner.as_ref(), *if_not_exists)?;
        }
        Ddl::CreateTable(table) => {
            if let Some(rows) = table::create(job, table).await? {
                return Ok(Outcome::Done(format!("SELECT {rows}")));
            }
        }
        Ddl::CreateExternalTable(table) => table::create_external(job, table).await?,
        Ddl::CreateView(view) => view::create(job, view)?,
        Ddl::CreateFunction(function) => function::create(job, function)?,
        Ddl::CreateRole { name, options } => role::create(job, name, options)?,
        Ddl::AlterRole { role, options } => role::alter(job, role, options)?,
        Ddl::Alter { target, if_exists, actions } => alter::alter(job, target, *if_exists, actions).await?,
        Ddl::Drop { targets, if_exists, cascade } => drop::drop(job, targets, *if_exists, *cascade)?,
        Ddl::Comment { target, column, text } => {
            let object = if column.is_some() { relation(job, &target.name)? } else { lookup::target(job, target)? };
            job.names().snapshot.require_owner(job.facts.role, &object)?;
            if let Some(name) = column
                && !lookup::column_names(job, &object)?.contains(name)
            {
                bail!(UndefinedColumn, "column \"{name}\" of relation \"{}\" does not exist", object.name);
            }
            let column = column.as_ref().map(|name| object.column_key(name).to_owned());
            job.transaction.apply(Change::Comment { object: object.oid, column, text: text.clone() })?;
        }
        Ddl::Grant { revoke, privileges, on, roles } => grant::grant(job, *revoke, privileges.as_deref(), on, roles)?,
        Ddl::Truncate(tables) => tables.iter().try_for_each(|name| table::truncate(job, name))?,
        Ddl::Refresh { table, partition } => partition::refresh(job, &*relation(job, table)?, partition).await?,
        Ddl::Maintain { tables, vacuum, analyze } => maintain::run(job, tables, vacuum.as_ref(), *analyze).await?,
    }
    Ok(Outcome::Done(tag))
}

fn tag(ddl: &Ddl) -> String {
    match ddl {
        Ddl::CreateDatabase { .. } => "CREATE DATABASE",
        Ddl::CreateSchema { .. } => "CREATE SCHEMA",
        Ddl::CreateTable(table) if table.query.is_some() => "CREATE TABLE AS",
        Ddl::CreateTable(_) | Ddl::CreateExternalTable(_) => "CREATE TABLE",
        Ddl::CreateView(_) => "CREATE VIEW",
        Ddl::CreateFunction(_) => "CREATE FUNCTION",
        Ddl::CreateRole { .. } => "CREATE ROLE",
        Ddl::AlterRole { .. } => "ALTER ROLE",
        Ddl::Alter { target, .. } => return format!("ALTER {}", target.kind.name().to_uppercase()),
        Ddl::Drop { targets, .. } => return format!("DROP {}", targets[0].kind.name().to_uppercase()),
        Ddl::Comment { .. } => "COMMENT",
        Ddl::Grant { revoke, privileges, .. } => match (revoke, grant::is_membership(privileges.as_deref())) {
            (false, false) => "GRANT",
            (false, true) => "GRANT ROLE",
            (true, false) => "REVOKE",
            (true, true) => "REVOKE ROLE",
        },
        Ddl::Truncate(_) => "TRUNCATE TABLE",
        Ddl::Refresh { .. } => "REFRESH",
        Ddl::Maintain { vacuum: Some(_), .. } => "VACUUM",
        Ddl::Maintain { vacuum: None, .. } => "ANALYZE",
    }
    .to_owned()
}
