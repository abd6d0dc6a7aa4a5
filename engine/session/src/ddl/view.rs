//! `CREATE VIEW`.

use std::sync::Arc;

use oribi_planner::bind::{self, OutputField};
use oribi_planner::sql::ddl::CreateView;
use oribi_snapshot::{Change, Class, Definition, Object, StoredSql, View};
use oribi_types::{Field, Result, bail, error};

use super::references::{Recorder, names_temporary, require_sound};
use super::{lookup, table};
use crate::job::Job;

pub fn create(job: &mut Job, create: &CreateView) -> Result<()> {
    let (catalog, snapshot) = (job.catalog(), job.transaction.snapshot().clone());
    let recorder = Recorder::new(&catalog, &snapshot, None);
    let query = bind::bind(&create.query.syntax, &recorder, &[], &job.context)?;
    if !query.parameters.is_empty() {
        bail!(UndefinedParameter, "there is no parameter $1");
    }
    let columns = renamed(&query.fields, &create.columns)?;
    let references = recorder.finish(&[query]);
    let temporary = create.temporary || names_temporary(&references, &snapshot);
    if temporary && !create.temporary {
        job.notice(error!(SuccessfulCompletion, "view \"{}\" will be a temporary view", create.name.name));
    }
    let home = lookup::new_home(job, &create.name, temporary)?;
    let view = View { columns, query: StoredSql::new(create.query.text.clone(), references, job.context.style()) };
    let Some(old) = snapshot.find(home, Class::Relation, &create.name.name).filter(|_| create.replace) else {
        let object = lookup::draft(job, home, &create.name.name, Definition::View(view));
        lookup::require_free(job, &object)?;
        return job.transaction.apply(Change::Create(Arc::new(object)));
    };
    let Some(old_view) = old.as_view() else { bail!(WrongObjectType, "\"{}\" is not a view", old.name) };
    snapshot.require_owner(job.facts.role, old)?;
    require_extension(&old_view.columns, &view.columns)?;
    let object = Object { definition: Definition::View(view), ..Object::clone(old) };
    require_sound(&object, &snapshot)?;
    job.transaction.apply(Change::Alter(Arc::new(object)))
}

/// The columns of a query, of which the first take `names`.
pub fn renamed(fields: &[OutputField], names: &[String]) -> Result<Vec<Field>> {
    if names.len() > fields.len() {
        bail!(SyntaxError, "too many column names were specified");
    }
    let name = |index: usize| names.get(index).unwrap_or(&fields[index].name).clone();
    let columns: Vec<_> =
        (0..fields.len()).map(|index| Field { name: name(index), ty: fields[index].ty.clone() }).collect();
    table::require_distinct(columns.iter().map(|column| column.name.as_str()))?;
    Ok(columns)
}

/// What depends on a view relies on its columns, so a new definition may only add to them.
fn require_extension(old: &[Field], new: &[Field]) -> Result<()> {
    if new.len() < old.len() {
        bail!(InvalidTableDefinition, "cannot drop columns from view");
    }
    for (Field { name, ty }, new) in old.iter().zip(new) {
        if *name != new.name {
            bail!(InvalidTableDefinition, "cannot change name of view column \"{name}\" to \"{}\"", new.name);
        } else if ty.unmodified() != new.ty.unmodified() {
            bail!(InvalidTableDefinition, "cannot change data type of view column \"{name}\" from {ty} to {}", new.ty);
        }
    }
    Ok(())
}
