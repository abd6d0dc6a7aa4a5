//! What one node has found by listing folders. It is laid over the logged catalog, and never logged itself.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use oribi_types::Result;

use crate::{DEFAULT_SCHEMA, Definition, Object, Oid, SUPERUSER, Table};

#[derive(Clone, Debug, Default)]
pub struct Discovered {
    pub(crate) names: BTreeMap<String, Oid>,
    pub(crate) objects: HashMap<Oid, Arc<Object>>,
    /// Lake and external tables. One that cannot be read fails only the queries that name it.
    pub(crate) tables: HashMap<Oid, Result<Arc<Table>>>,
}

impl Discovered {
    pub fn add_lake_table(&mut self, oid: Oid, name: &str, table: Result<Arc<Table>>) {
        let object =
            Object { oid, parent: DEFAULT_SCHEMA, name: name.into(), owner: SUPERUSER, definition: Definition::Lake };
        self.names.insert(name.into(), oid);
        self.objects.insert(oid, Arc::new(object));
        self.tables.insert(oid, table);
    }

    pub fn add_external_table(&mut self, oid: Oid, table: Result<Arc<Table>>) {
        self.tables.insert(oid, table);
    }
}
