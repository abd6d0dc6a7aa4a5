//! `CREATE DATABASE` and `CREATE SCHEMA`.

use std::sync::Arc;

use oribi_planner::sql::ddl::RoleName;
use oribi_snapshot::{Change, DEFAULT_DATABASE, DEFAULT_SCHEMA, Definition, Object, Privilege, ROOT};
use oribi_types::{Result, bail};

use super::lookup;
use crate::job::Job;

pub fn require_database_creator(job: &Job) -> Result<()> {
    let creator = lookup::role(job, &RoleName::Current)?;
    if !creator.as_role().is_some_and(|role| role.superuser || role.create_database) {
        bail!(InsufficientPrivilege, "permission denied to create database");
    }
    Ok(())
}

pub fn create_database(job: &mut Job, name: &str, owner: Option<&RoleName>) -> Result<()> {
    job.require_no_block("CREATE DATABASE")?;
    require_database_creator(job)?;
    let (owner, database) = (lookup::owner(job, owner)?, lookup::draft(job, ROOT, name, Definition::Database));
    lookup::require_free(job, &database)?;
    let changes = Change::create_database(name, owner.oid, database.oid, job.transaction.new_oid());
    changes.into_iter().try_for_each(|change| job.transaction.apply(change))
}

pub fn create_schema(job: &mut Job, name: Option<&str>, owner: Option<&RoleName>, if_not_exists: bool) -> Result<()> {
    let (names, owner) = (job.names(), lookup::owner(job, owner)?);
    names.snapshot.require(names.role, lookup::current_database(job)?, Privilege::Create)?;
    let mut schema = lookup::draft(job, names.database, name.unwrap_or(&owner.name), Definition::Schema);
    // A `public` that was dropped and made again is once more where lake tables appear.
    if (names.database, schema.name.as_str()) == (DEFAULT_DATABASE, "public")
        && names.snapshot.object(DEFAULT_SCHEMA).is_none()
    {
        schema.oid = DEFAULT_SCHEMA;
    }
    if lookup::is_free(job, &schema, if_not_exists)? {
        job.transaction.apply(Change::Create(Arc::new(Object { owner: owner.oid, ..schema })))?;
    }
    Ok(())
}
