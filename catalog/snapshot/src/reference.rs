//! Relations as stored SQL sees them: by identity, with the columns that they had when it was written.

use std::sync::Arc;

use oribi_types::{Result, bail, error};

use crate::{Class, Object, Oid, Reference, Snapshot, Table};

impl Snapshot {
    /// The relation that `name` means in the stored SQL of `within`. `None` if it meant none in the snapshot.
    pub fn referenced_relation(&self, within: Oid, name: &[String]) -> Result<Option<(&Arc<Object>, &Reference)>> {
        for reference in self.references_named(within, name) {
            let gone = || error!(UndefinedTable, "relation \"{}\" no longer exists", name.join("."));
            let object = self.object(reference.oid).ok_or_else(gone)?;
            if object.class() == Class::Relation {
                return Ok(Some((object, reference)));
            }
        }
        Ok(None)
    }

    /// The overloads that `name` means in the stored SQL of `within`.
    pub fn referenced_functions(&self, within: Oid, name: &[String]) -> Vec<&Arc<Object>> {
        let objects = self.references_named(within, name).filter_map(|reference| self.object(reference.oid));
        let mut functions: Vec<_> = objects.filter(|object| object.class() == Class::Function).collect();
        functions.sort_by_key(|function| function.oid);
        functions.dedup_by_key(|function| function.oid);
        functions
    }

    fn references_named<'a>(&'a self, within: Oid, name: &[String]) -> impl Iterator<Item = &'a Reference> {
        let references = self.object(within).into_iter().flat_map(|object| object.references());
        references.filter(move |reference| reference.name == name)
    }

    /// [`table`](Self::table) with the column names of `reference`, and without the columns added since.
    pub fn referenced_table(&self, object: &Object, reference: &Reference) -> Result<Arc<Table>> {
        let table = self.table(object)?;
        let keys: Vec<&str> = table.columns.iter().map(|column| object.column_key(&column.name)).collect();
        let now = table.columns.iter().map(|column| column.name.as_str()).zip(keys.iter().copied());
        if now.eq(reference.columns.iter().map(|column| (column.name.as_str(), column.key.as_str()))) {
            return Ok(table);
        }
        let mut columns = Vec::new();
        for column in &reference.columns {
            let index = keys.iter().position(|key| *key == column.key);
            if index.is_none() && column.used {
                bail!(UndefinedColumn, "column \"{}\" of \"{}\" no longer exists", column.name, object.name);
            }
            columns.push((column.name.as_str(), index));
        }
        Ok(Arc::new(table.reshaped(&columns)))
    }
}
