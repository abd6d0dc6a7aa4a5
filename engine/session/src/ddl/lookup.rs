//! Finds the objects that statements name, and places for new ones.

use std::sync::Arc;

use oribi_planner::bind::Catalog;
use oribi_planner::sql::QualifiedName;
use oribi_planner::sql::ddl::{Kind, RoleName, Target};
use oribi_snapshot::{Change, Class, Definition, Namespace, Object, Oid, Privilege, SUPERUSER, TEMPORARY_SCHEMA};
use oribi_types::{Error, Result, SqlState, Type, bail, error};

use super::resolver::parts;
use crate::job::Job;

const SYSTEM_SCHEMAS: [&str; 2] = ["pg_catalog", "information_schema"];

/// A table or view that is not one of the system's.
pub fn relation(job: &Job, name: &QualifiedName) -> Result<Arc<Object>> {
    relation_in(job.names(), &job.catalog(), name).map_err(|error| match &name.schema {
        Some(written) if error.state == SqlState::UndefinedTable && !SYSTEM_SCHEMAS.contains(&written.as_str()) => {
            job.names().existing_schema(written).err().unwrap_or(error)
        }
        _ => error,
    })
}

fn relation_in(names: Namespace, catalog: &dyn Catalog, name: &QualifiedName) -> Result<Arc<Object>> {
    let missing = match names.existing_relation(&parts(name)) {
        Ok(object) => return Ok(object.clone()),
        Err(missing) => missing,
    };
    if catalog.relation(name, None)?.is_some() {
        bail!(InsufficientPrivilege, "permission denied: \"{}\" is a system catalog", name.name);
    }
    Err(missing)
}

/// A table that Oribi writes, on which the role has `privileges`.
pub fn managed_table(
    names: Namespace,
    catalog: &dyn Catalog,
    name: &QualifiedName,
    privileges: &[Privilege],
) -> Result<Arc<Object>> {
    let object = relation_in(names, catalog, name)?;
    privileges.iter().try_for_each(|privilege| names.snapshot.require(names.role, &object, *privilege))?;
    require_managed(&object)?;
    Ok(object)
}

fn require_managed(object: &Object) -> Result<()> {
    match object.definition {
        Definition::Table(_) => Ok(()),
        Definition::View(_) => Err(Error::unsupported(format!("changing the rows of view \"{}\"", object.name))),
        _ => Err(read_only(object).with_hint("CREATE TABLE ... AS makes a copy that can be changed.")),
    }
}

pub fn read_only(object: &Object) -> Error {
    error!(WrongObjectType, "table \"{}\" is read-only", object.name).with_detail("Its files are not Oribi's own.")
}

pub fn target(job: &Job, target: &Target) -> Result<Arc<Object>> {
    let (names, name) = (job.names(), &target.name.name);
    match target.kind {
        Kind::Database => {
            let missing = || error!(InvalidCatalogName, "database \"{name}\" does not exist");
            names.snapshot.database(name).cloned().ok_or_else(missing)
        }
        Kind::Schema => schema(job, name),
        Kind::Role => role(job, &RoleName::Named(name.clone())),
        Kind::Function => function(job, &target.name, target.parameters.as_deref()),
        Kind::Table | Kind::View => {
            let object = relation(job, &target.name)?;
            if object.kind() != target.kind.name() {
                bail!(WrongObjectType, "\"{name}\" is not a {}", target.kind.name());
            }
            Ok(object)
        }
    }
}

/// With `if_exists`, what does not exist is only a notice.
pub fn unless_missing<T>(job: &mut Job, found: Result<T>, if_exists: bool) -> Result<Option<T>> {
    use SqlState::*;
    let states =
        [UndefinedTable, UndefinedColumn, UndefinedFunction, UndefinedObject, InvalidSchemaName, InvalidCatalogName];
    match found {
        Err(missing) if if_exists && states.contains(&missing.state) => {
            job.notice(error!(SuccessfulCompletion, "{missing}, skipping"));
            Ok(None)
        }
        found => found.map(Some),
    }
}

/// What `IF NOT EXISTS` makes of the error that something exists.
pub fn skip_or_fail(job: &mut Job, exists: Error, if_not_exists: bool) -> Result<()> {
    if !if_not_exists {
        return Err(exists);
    }
    job.notice(Error::new(exists.state, format!("{exists}, skipping")));
    Ok(())
}

pub fn schema(job: &Job, name: &str) -> Result<Arc<Object>> {
    if SYSTEM_SCHEMAS.contains(&name) {
        bail!(InsufficientPrivilege, "permission denied: \"{name}\" is a system schema");
    }
    job.names().existing_schema(name).cloned()
}

pub fn role(job: &Job, name: &RoleName) -> Result<Arc<Object>> {
    let snapshot = job.names().snapshot;
    let (found, name) = match name {
        RoleName::Named(name) => (snapshot.role(name), name.as_str()),
        RoleName::Current => (snapshot.object(job.facts.role), "current_user"),
        RoleName::Session => (snapshot.object(job.facts.values.identity.user), "session_user"),
    };
    found.cloned().ok_or_else(|| error!(UndefinedObject, "role \"{name}\" does not exist"))
}

/// The role that is to own something, which must be one that the current role may act as.
pub fn owner(job: &Job, name: Option<&RoleName>) -> Result<Arc<Object>> {
    let owner = role(job, name.unwrap_or(&RoleName::Current))?;
    if !job.names().snapshot.acts_as(job.facts.role, owner.oid) {
        bail!(InsufficientPrivilege, "must be member of role \"{}\"", owner.name);
    }
    Ok(owner)
}

fn function(job: &Job, name: &QualifiedName, parameters: Option<&[Type]>) -> Result<Arc<Object>> {
    let mut found = job.names().functions(&parts(name))?;
    let Some(parameters) = parameters else {
        return match found.as_slice() {
            [] => bail!(UndefinedFunction, "could not find a function named \"{name}\""),
            [only] => Ok(Arc::clone(only)),
            _ => bail!(AmbiguousFunction, "function name \"{name}\" is not unique"),
        };
    };
    let wanted: Vec<_> = parameters.iter().map(Type::unmodified).collect();
    found.retain(|object| object.as_function().is_some_and(|f| f.parameters.iter().map(|field| &field.ty).eq(&wanted)));
    let types = || wanted.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
    found.pop().cloned().ok_or_else(|| error!(UndefinedFunction, "function {name}({}) does not exist", types()))
}

pub fn column_names(job: &Job, relation: &Object) -> Result<Vec<String>> {
    Ok(match &relation.definition {
        Definition::View(view) => view.columns.iter().map(|column| column.name.clone()).collect(),
        Definition::Table(table) => table.columns.iter().map(|column| column.name.clone()).collect(),
        _ => job.names().snapshot.table(relation)?.columns.iter().map(|column| column.name.clone()).collect(),
    })
}

/// The schema in which a new relation or function called `name` goes, once the role's right to it is checked.
pub fn new_home(job: &mut Job, name: &QualifiedName, temporary: bool) -> Result<Oid> {
    let (names, written) = (job.names(), parts(name));
    let schema = match names.split(&written)?.0 {
        Some("pg_temp") => return temporary_schema(job),
        Some(_) if temporary => {
            bail!(InvalidTableDefinition, "cannot create temporary relation in non-temporary schema")
        }
        None if temporary => return temporary_schema(job),
        Some(name) => schema(job, name)?,
        None => {
            let first = names.path().next().cloned();
            first.ok_or_else(|| error!(InvalidSchemaName, "no schema has been selected to create in"))?
        }
    };
    if schema.oid == TEMPORARY_SCHEMA {
        return temporary_schema(job);
    }
    names.snapshot.require(names.role, &schema, Privilege::Create)?;
    Ok(schema.oid)
}

fn temporary_schema(job: &mut Job) -> Result<Oid> {
    let names = job.names();
    names.snapshot.require(names.role, current_database(job)?, Privilege::Temporary)?;
    if names.snapshot.object(TEMPORARY_SCHEMA).is_none() {
        let (parent, name) = (names.database, "pg_temp".to_owned());
        let schema = Object { oid: TEMPORARY_SCHEMA, parent, name, owner: SUPERUSER, definition: Definition::Schema };
        job.transaction.apply(Change::Create(Arc::new(schema)))?;
    }
    Ok(TEMPORARY_SCHEMA)
}

pub fn current_database<'a>(job: &'a Job) -> Result<&'a Arc<Object>> {
    let names = job.names();
    names.snapshot.object(names.database).ok_or_else(|| error!(InvalidCatalogName, "this database has been dropped"))
}

/// A new object of the current role's, not yet in the catalog.
pub fn draft(job: &Job, parent: Oid, name: &str, definition: Definition) -> Object {
    Object { oid: job.transaction.new_oid(), parent, name: name.to_owned(), owner: job.facts.role, definition }
}

/// Fails if `object` cannot have its name in its place.
pub fn require_free(job: &Job, object: &Object) -> Result<()> {
    let (snapshot, class, name) = (job.names().snapshot, object.class(), &object.name);
    let reserved = name.starts_with("pg_") && matches!(class, Class::Schema | Class::Role);
    if reserved || class == Class::Role && ["public", "none"].contains(&name.as_str()) {
        bail!(ReservedName, "{} name \"{name}\" is reserved", object.kind());
    }
    let mut others = snapshot.named(object.parent, class, name).chain(snapshot.find(object.parent, class, name));
    let is_system = class == Class::Schema && SYSTEM_SCHEMAS.contains(&name.as_str());
    match class {
        _ if !is_system && !others.any(|other| other.collides_with(object)) => Ok(()),
        Class::Database => bail!(DuplicateDatabase, "database \"{name}\" already exists"),
        Class::Schema => bail!(DuplicateSchema, "schema \"{name}\" already exists"),
        Class::Role => bail!(DuplicateObject, "role \"{name}\" already exists"),
        Class::Relation => bail!(DuplicateTable, "relation \"{name}\" already exists"),
        Class::Function => bail!(DuplicateFunction, "function \"{name}\" already exists with same argument types"),
    }
}

/// Whether to go on and create `object`: with `if_not_exists`, a taken name is only a notice.
pub fn is_free(job: &mut Job, object: &Object, if_not_exists: bool) -> Result<bool> {
    match require_free(job, object) {
        Err(taken) if taken.state != SqlState::ReservedName => skip_or_fail(job, taken, if_not_exists).map(|()| false),
        checked => checked.map(|()| true),
    }
}
