//! `pg_catalog` and `information_schema`: ordinary tables, computed when a query names them.
//!
//! `tables.txt` declares every table with all of PostgreSQL's columns. A function here fills in the rows of each
//! from the snapshot and the function registry; one without a function lists a kind of object that Oribi has none of.

mod activity;
mod answers;
mod contents;
mod directory;
mod information_schema;
mod keys;
mod layout;
mod nodes;
mod queries;
mod reg;
mod relations;
mod resources;
mod roles;
mod routines;
mod types;

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use oribi_planner::bind::{Catalog, Relation, RelationKind, SqlFunction};
use oribi_planner::sql::QualifiedName;
use oribi_snapshot::{Namespace, Oid, Table};
use oribi_types::{Result, bail};
use parking_lot::Mutex;

pub use answers::answer;

use self::directory::Directory;
use self::layout::{Rows, SystemTable};
use crate::ddl::resolver::{Resolver, parts};
use crate::facts::Facts;
use crate::portal::Named;

/// The tables that change while the catalog does not, or are too large to keep.
fn live_rows(table: &str) -> Option<fn(&Names, &mut Rows)> {
    Some(match table {
        "oribi_caches" => resources::oribi_caches,
        "oribi_cluster_queries" => nodes::oribi_cluster_queries,
        "oribi_columns" => contents::oribi_columns,
        "oribi_files" => contents::oribi_files,
        "oribi_nodes" => nodes::oribi_nodes,
        "oribi_partitions" => contents::oribi_partitions,
        "oribi_pools" => resources::oribi_pools,
        "oribi_queries" => queries::oribi_queries,
        "oribi_tables" => contents::oribi_tables,
        "pg_cursors" => activity::pg_cursors,
        "pg_prepared_statements" => activity::pg_prepared_statements,
        "pg_settings" => activity::pg_settings,
        "pg_stat_activity" => activity::pg_stat_activity,
        "pg_stat_database" => activity::pg_stat_database,
        "pg_stat_ssl" => activity::pg_stat_ssl,
        "pg_timezone_names" => activity::pg_timezone_names,
        _ => return None,
    })
}

fn catalog_rows(table: &str) -> fn(Directory, &mut Rows) {
    match table {
        "pg_aggregate" => routines::pg_aggregate,
        "pg_am" => relations::pg_am,
        "pg_attrdef" => relations::pg_attrdef,
        "pg_attribute" => relations::pg_attribute,
        "pg_auth_members" => roles::pg_auth_members,
        "pg_cast" => types::pg_cast,
        "pg_class" => relations::pg_class,
        "pg_collation" => types::pg_collation,
        "pg_constraint" => relations::pg_constraint,
        "pg_database" => roles::pg_database,
        "pg_depend" => relations::pg_depend,
        "pg_description" => relations::pg_description,
        "pg_group" => roles::pg_group,
        "pg_index" => keys::pg_index,
        "pg_indexes" => keys::pg_indexes,
        "pg_language" => routines::pg_language,
        "pg_namespace" => relations::pg_namespace,
        "pg_operator" => routines::pg_operator,
        "pg_proc" => routines::pg_proc,
        "pg_rewrite" => relations::pg_rewrite,
        "pg_roles" | "pg_authid" => roles::pg_roles,
        "pg_shdescription" => relations::pg_shdescription,
        "pg_stat_user_tables" | "pg_stat_all_tables" => relations::pg_stat_user_tables,
        "pg_stats" => relations::pg_stats,
        "pg_tables" => relations::pg_tables,
        "pg_tablespace" => relations::pg_tablespace,
        "pg_type" => types::pg_type,
        "pg_user" | "pg_shadow" => roles::pg_user,
        "pg_views" => relations::pg_views,
        "applicable_roles" => information_schema::applicable_roles,
        "character_sets" => information_schema::character_sets,
        "check_constraints" => information_schema::check_constraints,
        "collations" => information_schema::collations,
        "column_privileges" => information_schema::column_privileges,
        "columns" => information_schema::columns,
        "enabled_roles" => information_schema::enabled_roles,
        "information_schema_catalog_name" => information_schema::catalog_name,
        "key_column_usage" | "constraint_column_usage" => keys::key_column_usage,
        "parameters" => information_schema::parameters,
        "routines" => information_schema::routines,
        "schemata" => information_schema::schemata,
        "table_constraints" => information_schema::table_constraints,
        "table_privileges" | "role_table_grants" => information_schema::table_privileges,
        "tables" => information_schema::tables,
        "view_table_usage" => information_schema::view_table_usage,
        "views" => information_schema::views,
        _ => |_, _| {},
    }
}

/// All that the rows of a table depend on: the snapshot's stamp, the database and the role.
type Viewpoint = (u64, Oid, Oid);

/// Each system table as it was last computed.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<Oid, (Viewpoint, Arc<Table>)>>);

/// What the binder sees: the system's tables, and beyond them the snapshot.
pub struct Names<'a> {
    facts: &'a Facts,
    directory: Directory<'a>,
    named: &'a Named,
    read_live_table: Cell<bool>,
}

impl<'a> Names<'a> {
    pub fn new(facts: &'a Facts, names: Namespace<'a>, named: &'a Named) -> Self {
        Names { facts, directory: Directory::new(names), named, read_live_table: Cell::new(false) }
    }

    pub fn stamp(&self) -> u64 {
        self.directory.snapshot.stamp()
    }

    /// Whether what was bound holds rows that are out of date by the next statement.
    pub fn read_live_table(&self) -> bool {
        self.read_live_table.get()
    }

    fn resolver(&self) -> Resolver<'a> {
        Resolver { names: self.directory.names }
    }

    fn compute(&self, table: &'static SystemTable) -> Arc<Table> {
        let filled = |fill: &dyn Fn(&mut Rows)| {
            let mut rows = Rows::new(table);
            fill(&mut rows);
            Arc::new(rows.finish())
        };
        if let Some(fill) = live_rows(table.name) {
            self.read_live_table.set(true);
            return filled(&|rows| fill(self, rows));
        }
        let Cache(cache) = &self.facts.session.engine.system_tables;
        let viewpoint = (self.stamp(), self.directory.names.database, self.directory.names.role);
        if let Some((_, kept)) = cache.lock().get(&table.oid).filter(|kept| kept.0 == viewpoint) {
            return kept.clone();
        }
        let computed = filled(&|rows| catalog_rows(table.name)(self.directory, rows));
        cache.lock().insert(table.oid, (viewpoint, computed.clone()));
        computed
    }
}

impl Catalog for Names<'_> {
    fn relation(&self, name: &QualifiedName, within: Option<Oid>) -> Result<Option<Relation>> {
        let mut directory = self.directory;
        // What stored SQL did not find in the snapshot was the system's, whatever the search path is now.
        let system_path = ["information_schema".to_owned()];
        if within.is_some() {
            if let Some(found) = self.resolver().relation(name, within)? {
                return Ok(Some(found));
            }
            directory.names.search_path = &system_path;
        }
        let Some(table) = directory.system_table(&parts(name))? else { return self.resolver().relation(name, within) };
        let schema = directory.schema(table.schema).map(|schema| schema.name.to_owned()).unwrap_or_default();
        Ok(Some(Relation { schema, kind: RelationKind::Table(self.compute(table)), primary_key: Vec::new() }))
    }

    fn check_select(&self, relation: Oid, within: Option<Oid>) -> Result<()> {
        match SystemTable::with_oid(relation) {
            None => self.resolver().check_select(relation, within),
            Some(_) if self.directory.may_read_system_table(self.directory.names.role, relation) => Ok(()),
            Some(table) => bail!(InsufficientPrivilege, "permission denied for table {}", table.name),
        }
    }

    fn functions(&self, name: &QualifiedName, within: Option<Oid>) -> Result<Vec<SqlFunction>> {
        self.resolver().functions(name, within)
    }

    fn check_execute(&self, function: Oid, within: Option<Oid>) -> Result<()> {
        self.resolver().check_execute(function, within)
    }
}
