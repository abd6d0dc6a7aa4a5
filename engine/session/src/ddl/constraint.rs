//! Adding `CHECK`, `PRIMARY KEY` and `UNIQUE` to a table's definition.

use oribi_functions::is_comparable;
use oribi_planner::bind;
use oribi_planner::sql::ddl::{Constraint, Rule};
use oribi_snapshot::{Check, Managed, ReferencedColumn, StoredSql, Unique};
use oribi_types::{Result, Type, bail, error};

use super::references::Recorder;
use super::table::require_distinct;
use crate::job::Job;

/// The rows that the table already has are left to the caller.
pub fn add(job: &Job, table_name: &str, table: &mut Managed, Constraint { name, rule }: &Constraint) -> Result<()> {
    if let Some(name) = name.as_ref().filter(|name| table.has_constraint(name)) {
        bail!(DuplicateObject, "constraint \"{name}\" for relation \"{table_name}\" already exists");
    }
    let name = |table: &Managed, suffix: String| {
        let stem = format!("{table_name}{suffix}");
        let mut candidates = [stem.clone()].into_iter().chain((1..).map(|number| format!("{stem}{number}")));
        name.clone().or_else(|| candidates.find(|name| !table.has_constraint(name))).unwrap_or_default()
    };
    match rule {
        Rule::Check(condition) => {
            let (catalog, all) = (job.catalog(), table.table_columns());
            let recorder = Recorder::new(&catalog, job.names().snapshot, None);
            let row = bind::Row { table: table_name, columns: &all, catalog: &recorder, context: &job.context };
            let read = row.condition(&condition.syntax, "CHECK")?.columns();
            let read = read.into_iter().map(|id| &table.columns[id.0 as usize]);
            let columns: Vec<_> = read
                .map(|column| ReferencedColumn { name: column.name.clone(), key: column.key.clone(), used: true })
                .collect();
            let suffix = if let [only] = &columns[..] { format!("_{}_check", only.name) } else { "_check".into() };
            let condition = StoredSql::new(condition.text.clone(), recorder.finish(&[]), job.context.style());
            table.checks.push(Check { name: name(table, suffix), condition, table: table_name.to_owned(), columns });
            table.checks.sort_by(|a, b| a.name.cmp(&b.name));
        }
        &Rule::Unique { primary, ref columns } => {
            if primary && table.uniques.iter().any(|unique| unique.primary) {
                bail!(InvalidTableDefinition, "multiple primary keys for table \"{table_name}\" are not allowed");
            }
            let name = name(table, if primary { "_pkey".into() } else { format!("_{}_key", columns.join("_")) });
            let columns = key_columns(table, columns, primary)?;
            table.uniques.push(Unique { name, primary, columns });
        }
    }
    Ok(())
}

/// The keys of the columns, which a `primary` key makes `NOT NULL`.
fn key_columns(table: &mut Managed, names: &[String], primary: bool) -> Result<Vec<String>> {
    require_distinct(names.iter().map(String::as_str))?;
    let key = |name: &String| {
        let missing = || error!(UndefinedColumn, "column \"{name}\" named in key does not exist");
        let column = table.columns.iter_mut().find(|column| column.name == *name).ok_or_else(missing)?;
        require_comparable(name, &column.ty)?;
        column.nullable &= !primary;
        Ok(column.key.clone())
    };
    names.iter().map(key).collect()
}

pub fn require_comparable(column: &str, ty: &Type) -> Result<()> {
    if !is_comparable(ty) {
        bail!(UndefinedObject, "column \"{column}\" cannot be in a key: type {ty} has no equality");
    }
    Ok(())
}
