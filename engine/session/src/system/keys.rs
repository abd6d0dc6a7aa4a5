//! Primary keys and unique constraints. Clients look for each one's index, so the catalog shows one, though none is kept.

use oribi_functions::system::quote_identifier;
use oribi_snapshot::{Managed, Object, Oid, Unique};
use oribi_types::Value;

use super::directory::{Directory, Relation, member_oid};
use super::layout::{Rows, cells, row};

pub const BTREE: Oid = 403;

#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub relation: Relation<'a>,
    pub unique: &'a Unique,
    table: &'a Managed,
}

impl<'a> Directory<'a> {
    pub fn keys(self) -> impl Iterator<Item = Key<'a>> {
        self.user_relations().flat_map(|relation| {
            let tables = relation.object.and_then(Object::as_managed).into_iter();
            tables.flat_map(move |table| table.uniques.iter().map(move |unique| Key { relation, unique, table }))
        })
    }
}

impl<'a> Key<'a> {
    pub fn oid(self) -> Oid {
        member_oid(self.relation.oid, &self.unique.name)
    }

    pub fn index_oid(self) -> Oid {
        member_oid(self.oid(), "index")
    }

    pub fn kind(self) -> &'static str {
        if self.unique.primary { "PRIMARY KEY" } else { "UNIQUE" }
    }

    pub fn names(self) -> impl Iterator<Item = &'a str> {
        self.table.names(&self.unique.columns)
    }

    pub fn definition(self) -> String {
        format!("{} ({})", self.kind(), self.column_list())
    }

    /// The statement that would make the index, or with a one-based `column`, just that column.
    pub fn index_definition(self, column: usize) -> String {
        if let Some(index) = column.checked_sub(1) {
            return self.names().nth(index).map(quote_identifier).unwrap_or_default();
        }
        let Relation { schema, name, .. } = self.relation;
        let [index, schema, table] = [&self.unique.name, schema.name, name].map(quote_identifier);
        format!("CREATE UNIQUE INDEX {index} ON {schema}.{table} USING btree ({})", self.column_list())
    }

    fn column_list(self) -> String {
        self.names().map(quote_identifier).collect::<Vec<_>>().join(", ")
    }

    fn numbers(self) -> Vec<usize> {
        self.table.positions(&self.unique.columns).into_iter().map(|position| position + 1).collect()
    }

    fn is_shown(self, directory: Directory) -> bool {
        directory.is_accessible(self.relation)
    }
}

/// The rows that keys add to `pg_class`.
pub fn pg_class(directory: Directory, rows: &mut Rows) {
    for key @ Key { relation, unique, .. } in directory.keys() {
        row!(rows, oid: key.index_oid(), relname: &unique.name, relnamespace: relation.schema.oid, relam: BTREE,
            relowner: relation.owner, relkind: 'i', relpersistence: 'p', relnatts: unique.columns.len(),
            relispopulated: true, relreplident: 'n');
    }
}

/// The rows that keys add to `pg_constraint`.
pub fn pg_constraint(directory: Directory, rows: &mut Rows) {
    for key @ Key { relation, unique, .. } in directory.keys() {
        row!(rows, oid: key.oid(), conname: &unique.name, connamespace: relation.schema.oid, convalidated: true,
            contype: if unique.primary { 'p' } else { 'u' }, conrelid: relation.oid, conindid: key.index_oid(),
            confupdtype: ' ', confdeltype: ' ', confmatchtype: ' ', conislocal: true, connoinherit: true,
            conkey: key.numbers());
    }
}

pub fn pg_index(directory: Directory, rows: &mut Rows) {
    for key @ Key { relation, unique, .. } in directory.keys() {
        let count = unique.columns.len();
        row!(rows, indexrelid: key.index_oid(), indrelid: relation.oid, indnatts: count, indnkeyatts: count,
            indisunique: true, indisprimary: unique.primary, indimmediate: true, indisvalid: true, indisready: true,
            indislive: true, indkey: key.numbers(), indcollation: vec![0; count], indclass: vec![0; count],
            indoption: vec![0; count]);
    }
}

pub fn pg_indexes(directory: Directory, rows: &mut Rows) {
    for key @ Key { relation, unique, .. } in directory.keys() {
        row!(rows, schemaname: relation.schema.name, tablename: relation.name, indexname: &unique.name,
            indexdef: key.index_definition(0));
    }
}

/// The rows that keys add to `table_constraints`.
pub fn table_constraints(directory: Directory, rows: &mut Rows) {
    for key @ Key { relation, unique, .. } in directory.keys().filter(|key| key.is_shown(directory)) {
        row!(rows, constraint_catalog: directory.database(), constraint_schema: relation.schema.name,
            constraint_name: &unique.name, table_catalog: directory.database(), table_schema: relation.schema.name,
            table_name: relation.name, constraint_type: key.kind(), is_deferrable: "NO", initially_deferred: "NO",
            enforced: "YES", nulls_distinct: (!unique.primary).then_some("YES"));
    }
}

/// And `constraint_column_usage`, which lacks the position.
pub fn key_column_usage(directory: Directory, rows: &mut Rows) {
    let (database, has_position) = (directory.database(), rows.table.name == "key_column_usage");
    for key @ Key { relation, unique, .. } in directory.keys().filter(|key| key.is_shown(directory)) {
        for (name, position) in key.names().zip(1..) {
            let mut cells = cells![constraint_catalog: database, constraint_schema: relation.schema.name,
                constraint_name: &unique.name, table_catalog: database, table_schema: relation.schema.name,
                table_name: relation.name, column_name: name];
            cells.extend(has_position.then_some(("ordinal_position", Value::Int(position))));
            rows.add(cells);
        }
    }
}
