//! `CREATE TABLE` in all its forms, and `TRUNCATE`.

use std::collections::HashSet;
use std::sync::Arc;

use oribi_exec::write::check_storable;
use oribi_planner::bind::{self, BoundQuery};
use oribi_planner::plan::{Node, Plan};
use oribi_planner::sql::ddl::{
    ColumnDefinition, Constraint, CreateExternalTable, CreateTable, Including, Rule, Sourced, TableElement, TableQuery,
};
use oribi_planner::sql::{QualifiedName, ast};
use oribi_snapshot::{Change, Column, Definition, External, Managed, Privilege, StoredSql};
use oribi_types::{Error, Layout, Result, Type, bail, error};

use super::references::{Recorder, require_sound};
use super::{constraint, lookup, view};
use crate::job::Job;
use crate::write::{self, Sink};

/// As in PostgreSQL, dropped columns count too.
const MAX_COLUMNS: usize = 1600;

/// Gives the number of rows, if a query filled the table.
pub async fn create(job: &mut Job<'_>, create: &CreateTable) -> Result<Option<u64>> {
    let home = lookup::new_home(job, &create.name, create.temporary)?;
    let mut object = lookup::draft(job, home, &create.name.name, Definition::Table(Managed::default()));
    if !lookup::is_free(job, &object, create.if_not_exists)? {
        return Ok(None);
    }
    let (mut table, mut query) = (Managed::default(), None);
    if let Some(source) = &create.query {
        let bound = bind::bind_stored(&source.query, &job.catalog(), job.parameter_types, &job.context)?;
        add_query_columns(&mut table, &bound, source)?;
        query = source.with_data.then_some(bound);
    }
    let (mut constraints, mut copied) = (Vec::new(), Vec::new());
    for element in &create.elements {
        match element {
            TableElement::Column(column) => {
                add_column(job, &mut table, column)?;
                constraints.extend(&column.constraints);
            }
            TableElement::Constraint(constraint) => constraints.push(constraint),
            TableElement::Like { table: model, including } => {
                add_columns_like(job, &mut table, model, *including, &mut copied)?;
            }
        }
    }
    partition(&mut table, &create.partitioned_by, create.query.is_some())?;
    for constraint in constraints.into_iter().chain(&copied) {
        constraint::add(job, &object.name, &mut table, constraint)?;
    }
    object.definition = Definition::Table(table);
    require_sound(&object, job.names().snapshot)?;
    let object = Arc::new(object);
    job.transaction.apply(Change::Create(object.clone()))?;
    let Some(query) = query else { return Ok(None) };
    let mut sink = Sink::new(job, object)?;
    let rows = sink.fill(job, query).await? as u64;
    sink.finish(job).await?;
    Ok(Some(rows))
}

pub fn require_distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => bail!(DuplicateColumn, "column \"{name}\" specified more than once"),
        None => Ok(()),
    }
}

fn new_column<'a>(table: &'a mut Managed, name: &str, ty: &Type) -> Result<&'a mut Column> {
    if table.column(name).is_some() {
        bail!(DuplicateColumn, "column \"{name}\" specified more than once");
    } else if table.slots.len() >= MAX_COLUMNS {
        bail!(TooManyColumns, "tables can have at most {MAX_COLUMNS} columns");
    }
    check_storable(ty)?;
    Ok(table.add_column(name.to_owned(), ty.clone()))
}

/// Leaves the column's constraints for when all columns are there.
pub fn add_column(job: &Job, table: &mut Managed, definition: &ColumnDefinition) -> Result<()> {
    let column = new_column(table, &definition.name, &definition.ty.ty)?;
    column.rounding.clone_from(&definition.ty.rounding);
    column.nullable = !definition.not_null;
    set_default(job, column, definition.default.as_ref())
}

pub fn set_default(job: &Job, column: &mut Column, default: Option<&Sourced<ast::Expr>>) -> Result<()> {
    column.default = None;
    if let Some(Sourced { syntax, text }) = default {
        let catalog = job.catalog();
        let recorder = Recorder::new(&catalog, job.names().snapshot, None);
        bind::Row::empty(&recorder, &job.context).value(syntax, &column.name, &column.ty, "DEFAULT")?;
        column.default = Some(StoredSql::new(text.clone(), recorder.finish(&[]), job.context.style()));
    }
    Ok(())
}

/// A computed `numeric` has no scale in PostgreSQL. Where it comes from stored rows it keeps the one that its
/// values have, because it is then far smaller and quicker.
fn add_query_columns(table: &mut Managed, query: &BoundQuery, source: &TableQuery) -> Result<()> {
    let reads_table = query.root.plan.any(&|plan: &Plan| matches!(plan.node, Node::Scan(_)));
    for (index, field) in view::renamed(&query.fields, &source.names)?.into_iter().enumerate() {
        let is_declared = query.fields[index].origin.is_some() || source.casts(index, query.fields.len());
        let ty = match &field.ty {
            Type::Decimal { scale, .. } if !is_declared && reads_table => {
                Type::Decimal { precision: Type::MAX_DECIMAL_PRECISION, scale: *scale }
            }
            Type::Decimal { .. } if !is_declared => Type::Numeric,
            Type::Array(element) if !is_declared && matches!(**element, Type::Decimal { .. }) => field.ty.unmodified(),
            other => other.clone(),
        };
        new_column(table, &field.name, &ty)?.inferred_scale = !is_declared && matches!(ty, Type::Decimal { .. });
    }
    Ok(())
}

/// The keys to copy are left in `keys`, because they take their names from the new table.
fn add_columns_like(
    job: &Job,
    table: &mut Managed,
    name: &QualifiedName,
    including: Including,
    keys: &mut Vec<Constraint>,
) -> Result<()> {
    let (model, snapshot) = (lookup::relation(job, name)?, job.names().snapshot);
    snapshot.require(job.facts.role, &model, Privilege::Select)?;
    match &model.definition {
        Definition::View(view) => {
            view.columns.iter().try_for_each(|field| new_column(table, &field.name, &field.ty).map(drop))
        }
        Definition::Table(model) => {
            for column in &model.columns {
                let (copy, default) = (new_column(table, &column.name, &column.ty)?, column.default.clone());
                *copy =
                    Column { key: copy.key.clone(), default: default.filter(|_| including.defaults), ..column.clone() };
            }
            for mut check in model.checks.iter().filter(|_| including.checks).cloned() {
                for read in &mut check.columns {
                    let original = model.columns.iter().find(|column| column.key == read.key);
                    read.key =
                        original.and_then(|column| table.column(&column.name)).map_or("", |copy| &copy.key).into();
                }
                table.checks.push(check);
            }
            for unique in model.uniques.iter().filter(|_| including.uniques) {
                let columns = model.names(&unique.columns).map(str::to_owned).collect();
                keys.push(Constraint { name: None, rule: Rule::Unique { primary: unique.primary, columns } });
            }
            Ok(())
        }
        _ => snapshot
            .table(&model)?
            .columns
            .iter()
            .try_for_each(|column| new_column(table, &column.name, &column.ty).map(drop)),
    }
}

fn partition(table: &mut Managed, columns: &[(String, Option<Type>)], from_query: bool) -> Result<()> {
    require_distinct(columns.iter().map(|(name, _)| name.as_str()))?;
    for (name, ty) in columns {
        match ty {
            Some(_) if from_query => {
                bail!(InvalidTableDefinition, "partition column \"{name}\" takes its type from the query")
            }
            Some(ty) => _ = new_column(table, name, ty)?,
            None => {}
        }
        let missing = || error!(UndefinedColumn, "column \"{name}\" named in partition key does not exist");
        let column = table.column(name).ok_or_else(missing)?;
        // Partitions are told apart by their stored values, so equal values must be stored alike.
        let is_plain = oribi_functions::compares_as_stored(&column.ty) && column.ty.layout() != Layout::Bytes;
        if !is_plain && !matches!(column.ty, Type::Uuid | Type::Char(Some(_))) {
            return Err(Error::unsupported(format!("partitioning by a column of type {}", column.ty)));
        }
        table.partitioning.push(column.key.clone());
    }
    Ok(())
}

pub async fn create_external(job: &mut Job<'_>, create: &CreateExternalTable) -> Result<()> {
    job.names().snapshot.require_superuser(job.facts.role, "name a path or URL")?;
    let declared = create.columns.iter().flatten().map(|column| column.name.as_str());
    let added = create.partitions.iter().flatten().filter(|(_, ty)| ty.is_some()).map(|(name, _)| name.as_str());
    require_distinct(declared.chain(added))?;
    let url = oribi_storage::normalize(&create.location)?;
    let external = External { url, columns: create.columns.clone(), partitions: create.partitions.clone() };
    let home = lookup::new_home(job, &create.name, false)?;
    if job.names().snapshot.is_temporary(home) {
        return Err(Error::unsupported("a temporary external table"));
    }
    let object = Arc::new(lookup::draft(job, home, &create.name.name, Definition::External(external)));
    if lookup::is_free(job, &object, create.if_not_exists)? {
        job.transaction.create_external(object).await?;
    }
    Ok(())
}

pub fn truncate(job: &mut Job, name: &QualifiedName) -> Result<()> {
    let table = lookup::managed_table(job.names(), &job.catalog(), name, &[Privilege::Truncate])?;
    write::clear(job, table.oid, None).map(drop)
}
