//! `CREATE FUNCTION`.

use std::sync::Arc;

use oribi_planner::bind;
use oribi_planner::sql::ddl::CreateFunction;
use oribi_planner::sql::parse_query;
use oribi_snapshot::{Change, Class, Definition, Object, Oid, PUBLIC, Privilege, Reference, SqlFunction};
use oribi_types::{Field, Result, Type, bail};

use super::lookup;
use super::references::{Recorder, require_sound};
use super::resolver::callable;
use crate::job::Job;

/// As in PostgreSQL.
const MAX_PARAMETERS: usize = 100;

pub fn create(job: &mut Job, create: &CreateFunction) -> Result<()> {
    let mut function = create.function.clone();
    if function.parameters.len() > MAX_PARAMETERS {
        bail!(TooManyArguments, "functions cannot have more than {MAX_PARAMETERS} arguments");
    }
    if function.parameters.iter().map(|field| &field.ty).chain([&function.returns]).any(|ty| *ty == Type::Unknown) {
        bail!(InvalidFunctionDefinition, "SQL functions cannot take or return type unknown");
    }
    for (index, Field { name, .. }) in function.parameters.iter().enumerate() {
        if !name.is_empty() && function.parameters[..index].iter().any(|earlier| earlier.name == *name) {
            bail!(InvalidFunctionDefinition, "parameter name \"{name}\" used more than once");
        }
    }
    let home = lookup::new_home(job, &create.name, false)?;
    let mut object = lookup::draft(job, home, &create.name.name, Definition::Function(function.clone()));
    function.body.references = references(job, object.oid, &function)?;
    let snapshot = job.transaction.snapshot().clone();
    let old =
        snapshot.named(home, Class::Function, &object.name).find(|old| create.replace && old.collides_with(&object));
    match old.and_then(|old| Some((old, old.as_function()?))) {
        Some((old, old_function)) => {
            snapshot.require_owner(job.facts.role, old)?;
            require_compatible(old_function, &function)?;
            (object.oid, object.owner) = (old.oid, old.owner);
        }
        None => lookup::require_free(job, &object)?,
    }
    object.definition = Definition::Function(function);
    require_sound(&object, &snapshot)?;
    if old.is_some() {
        return job.transaction.apply(Change::Alter(Arc::new(object)));
    }
    let Object { oid, .. } = object;
    job.transaction.apply(Change::Create(Arc::new(object)))?;
    job.transaction.apply(Change::Grant { object: oid, grantee: PUBLIC, privilege: Privilege::Execute })
}

/// Checks a function by binding calls to it, with and without its optional arguments.
fn references(job: &Job, oid: Oid, function: &SqlFunction) -> Result<Vec<Reference>> {
    let catalog = job.catalog();
    let recorder = Recorder::new(&catalog, job.names().snapshot, Some(callable(oid, function)));
    let types: Vec<_> = function.parameters.iter().map(|field| field.ty.clone()).collect();
    let call = |count: usize| {
        let arguments: Vec<_> = (1..=count).map(|number| format!("${number}")).collect();
        let query = parse_query(&format!("SELECT * FROM new_function({})", arguments.join(", ")))?;
        bind::bind(&query, &recorder, &types[..count], &job.context)
    };
    let calls = [call(types.len())?, call(types.len() - function.defaults.len())?];
    Ok(recorder.finish(&calls))
}

/// Calls that stored SQL makes must go on meaning the same.
fn require_compatible(old: &SqlFunction, new: &SqlFunction) -> Result<()> {
    if (&old.returns, old.returns_set) != (&new.returns, new.returns_set) {
        bail!(InvalidFunctionDefinition, "cannot change return type of existing function");
    } else if new.defaults.len() < old.defaults.len() {
        bail!(InvalidFunctionDefinition, "cannot remove parameter defaults from existing function");
    }
    match old.parameters.iter().zip(&new.parameters).find(|(old, new)| !old.name.is_empty() && old.name != new.name) {
        Some((old, _)) => bail!(InvalidFunctionDefinition, "cannot change name of input parameter \"{}\"", old.name),
        None => Ok(()),
    }
}
