//! The views of what tables are made of: partitions, files, and the statistics of columns.
//!
//! Anyone may see how large a table is, as in `pg_class`. What gives its values away, such as the name of a partition
//! or a column's least value, is only for those who may read it, as in `pg_stats`.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use oribi_planner::optimize::Observations;
use oribi_snapshot::{
    ColumnSource, Definition, FileSet, Object, Privilege, TEMPORARY_SCHEMA, Table, TableColumn, TableData,
};
use oribi_types::{Result, Value, text};

use super::Names;
use super::directory::Relation;
use super::layout::{Rows, row};

struct Contents<'a> {
    relation: Relation<'a>,
    object: &'a Object,
    table: Result<Arc<Table>>,
    is_readable: bool,
}

#[derive(Default)]
struct Size {
    files: usize,
    rows: u64,
    bytes: u64,
}

fn tables<'a>(names: &Names<'a>) -> impl Iterator<Item = Contents<'a>> + use<'a> {
    let directory = names.directory;
    directory.user_relations().filter(|relation| !relation.is_view).filter_map(move |relation| {
        let (object, snapshot) = (relation.object?, directory.snapshot);
        let is_readable = snapshot.has_privilege(directory.names.role, object, Privilege::Select);
        Some(Contents { relation, object, table: snapshot.table(object), is_readable })
    })
}

impl Contents<'_> {
    fn files(&self) -> Option<(&Table, &FileSet)> {
        let table = self.table.as_ref().ok()?;
        if let TableData::Files(files) = &table.data { Some((table, files)) } else { None }
    }

    fn readable_files(&self) -> Option<(&Table, &FileSet)> {
        self.files().filter(|_| self.is_readable)
    }
}

/// The partition columns in the order of their values.
fn keys(table: &Table) -> Vec<&TableColumn> {
    let keys = table.columns.iter().filter_map(|column| match column.source {
        ColumnSource::Partition(order) => Some((order, column)),
        _ => None,
    });
    keys.sorted_by_key(|(order, _)| *order).map(|(_, key)| key).collect()
}

fn partitions(files: &FileSet) -> HashMap<&[Value], Size> {
    let mut sizes = HashMap::<_, Size>::new();
    for file in files.files.iter().filter(|file| !file.partition.is_empty()) {
        let size = sizes.entry(&file.partition[..]).or_default();
        *size = Size { files: size.files + 1, rows: size.rows + file.rows, bytes: size.bytes + file.size };
    }
    sizes
}

fn printed(names: &Names, value: &Value, column: &TableColumn) -> Option<String> {
    (!value.is_null()).then(|| text::format(value, &column.ty, &names.facts.values.style))
}

/// As in `day=2024-01-31/region=EU`. `None` for a table without partitions.
fn partition_name(names: &Names, keys: &[&TableColumn], values: &[Value]) -> Option<String> {
    let mut parts = keys.iter().zip(values).map(|(column, value)| {
        format!("{}={}", column.name, printed(names, value, column).as_deref().unwrap_or("NULL"))
    });
    (!keys.is_empty()).then(|| parts.join("/"))
}

pub fn oribi_tables(names: &Names, rows: &mut Rows) {
    for contents @ Contents { relation, object, is_readable, .. } in tables(names).collect_vec().iter() {
        let (kind, location) = match &object.definition {
            Definition::External(external) => ("external", Some(&external.url)),
            Definition::Lake => ("lake", None),
            _ if relation.schema.oid == TEMPORARY_SCHEMA => ("temporary", None),
            _ => ("managed", None),
        };
        let (files, size) = (contents.files(), names.directory.size(object));
        let keys = files.map(|(table, _)| keys(table).into_iter().map(|column| &column.name).collect_vec());
        let error = contents.table.as_ref().err().filter(|_| *is_readable);
        row!(rows, oid: relation.oid, schema_name: relation.schema.name, table_name: relation.name, kind: kind,
            owner: names.directory.name(relation.owner), location: location.filter(|_| *is_readable),
            partitioned_by: keys, columns: files.map(|(table, _)| table.columns.len()),
            partitions: files.map(|(_, files)| partitions(files).len()),
            files: files.map(|(_, files)| files.files.len()), rows: size.map(|size| size.0),
            bytes: size.map(|size| size.1), is_readable: *is_readable, error: error.map(|error| &error.message));
    }
}

pub fn oribi_partitions(names: &Names, rows: &mut Rows) {
    for contents in tables(names) {
        let (Some((table, files)), relation) = (contents.readable_files(), contents.relation) else { continue };
        let keys = keys(table);
        for (values, size) in partitions(files) {
            row!(rows, table_oid: relation.oid, schema_name: relation.schema.name, table_name: relation.name,
                partition: partition_name(names, &keys, values), files: size.files, rows: size.rows, bytes: size.bytes);
        }
    }
}

pub fn oribi_files(names: &Names, rows: &mut Rows) {
    for contents in tables(names) {
        let (Some((table, files)), relation) = (contents.readable_files(), contents.relation) else { continue };
        let keys = keys(table);
        for file in &files.files {
            row!(rows, table_oid: relation.oid, schema_name: relation.schema.name, table_name: relation.name,
                url: &file.url, partition: partition_name(names, &keys, &file.partition), rows: file.rows,
                bytes: file.size);
        }
    }
}

pub fn oribi_columns(names: &Names, rows: &mut Rows) {
    for contents in tables(names) {
        let (Some((table, files)), relation) = (contents.files(), contents.relation) else { continue };
        for (place, column) in table.columns.iter().enumerate() {
            let known = files.statistics.get(place).filter(|_| contents.is_readable);
            let bounds = known.and_then(|known| known.bounds.as_ref());
            let observed = || names.facts.session.engine.executor.column(table, place).map(|seen| seen.distinct);
            row!(rows, table_oid: relation.oid, schema_name: relation.schema.name, table_name: relation.name,
                position: place + 1, column_name: &column.name, type: column.ty.to_string(),
                is_partition_key: matches!(column.source, ColumnSource::Partition(_)),
                nulls: known.and_then(|known| known.nulls),
                distinct_values: known.and_then(|known| known.distinct.or_else(observed)),
                min: bounds.and_then(|(least, _)| printed(names, least, column)),
                max: bounds.and_then(|(_, greatest)| printed(names, greatest, column)));
        }
    }
}
