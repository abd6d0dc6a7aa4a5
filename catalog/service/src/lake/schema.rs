//! One list of columns for files that may each have their own.

use std::collections::HashMap;

use oribi_snapshot::{ColumnSource, TableColumn};
use oribi_types::{Field, Layout, Result, Type, bail, error};

use crate::footer::{StoredColumn, common_type, find, settled};

/// The columns of a file, and its URL.
type Schema<'a> = (&'a str, &'a [StoredColumn]);

pub fn columns(schemas: &[Schema], declared: Option<&[Field]>) -> Result<Vec<TableColumn>> {
    let fields = match declared {
        Some(declared) => declared.to_vec(),
        None => merge(schemas)?,
    };
    let mut spellings = HashMap::<String, usize>::new();
    for field in &fields {
        *spellings.entry(field.name.to_lowercase()).or_default() += 1;
    }
    let column = |Field { name, ty }: Field| {
        let mut nullable = schemas.is_empty();
        for &(url, columns) in schemas {
            let Some(stored) = find(columns, &name).map(|index| &columns[index]) else {
                nullable = true;
                continue;
            };
            if stored.name != name && spellings[&name.to_lowercase()] > 1 {
                let found = &stored.name;
                bail!(AmbiguousColumn, "column \"{found}\" of file \"{url}\" may or may not be column \"{name}\"");
            }
            let found = stored.shape.ty();
            if !reads_as(&found, &ty) {
                bail!(DatatypeMismatch, "column \"{name}\" is declared as {ty}, but is {found} in file \"{url}\"");
            }
            nullable |= stored.nullable || found == Type::Unknown;
        }
        Ok(TableColumn { source: ColumnSource::File(name.clone()), name, ty, nullable })
    };
    fields.into_iter().map(column).collect()
}

/// Every column of any file, in the order first met, in a type wide enough for all.
fn merge(schemas: &[Schema]) -> Result<Vec<Field>> {
    let mut fields: Vec<(Field, &str)> = Vec::new();
    let mut exact = HashMap::new();
    let mut folded = HashMap::new();
    for &(url, columns) in schemas {
        let earlier = fields.len();
        for column in columns {
            let Field { name, ty } = column.field();
            // Names that differ only in case are one column, unless a file has both.
            let respelled = |index: &&usize| {
                let known = &fields[**index].0.name;
                **index < earlier && columns.iter().all(|other| other.name != *known)
            };
            let Some(&index) = exact.get(&name).or_else(|| folded.get(&name.to_lowercase()).filter(respelled)) else {
                exact.insert(name.clone(), fields.len());
                folded.insert(name.to_lowercase(), fields.len());
                fields.push((Field { name, ty }, url));
                continue;
            };
            let (known, first) = &mut fields[index];
            known.ty = common_type(&known.ty, &ty).ok_or_else(|| {
                let known = &known.ty;
                error!(DatatypeMismatch, "column \"{name}\" is {known} in file \"{first}\", but {ty} in file \"{url}\"")
                    .with_hint("Declare its type with CREATE EXTERNAL TABLE.")
            })?;
        }
    }
    Ok(fields.into_iter().map(|(field, _)| Field { ty: settled(&field.ty), name: field.name }).collect())
}

/// Whether a stored type may be declared as another. A value that does not fit fails when it is read.
fn reads_as(stored: &Type, declared: &Type) -> bool {
    let is_number =
        |ty: &Type| ty.is_integer() || matches!(ty, Type::Decimal { .. } | Type::Numeric | Type::Float4 | Type::Float8);
    match (stored, declared) {
        (Type::Unknown | Type::Text, _) | (Type::Json, Type::Jsonb) => true,
        (Type::Array(_) | Type::Record(_), Type::Json | Type::Jsonb) => true,
        (Type::Array(stored), Type::Array(declared)) => reads_as(stored, declared),
        (Type::Array(_), _) => false,
        (Type::Record(_), _) => matches!(declared, Type::Record(_)),
        _ => {
            declared.layout() == Layout::Text
                || is_number(stored) && is_number(declared)
                || common_type(stored, declared).is_some()
        }
    }
}
