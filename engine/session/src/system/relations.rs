//! The tables of `pg_catalog` that describe schemas, relations and their parts.

use oribi_snapshot::{Class, Object, Oid, Privilege, ROOT, SUPERUSER, TEMPORARY_SCHEMA, TableData};
use oribi_types::Type;

use super::directory::{Directory, Relation, member_oid};
use super::keys::{self, BTREE};
use super::layout::{Rows, SystemTable, row};
use super::types::storage;

const HEAP: Oid = 2;
const PAGE_BYTES: u64 = 8192;
pub const DEFAULT_TABLESPACE: Oid = 1663;

pub fn pg_namespace(directory: Directory, rows: &mut Rows) {
    for schema in directory.schemas() {
        row!(rows, oid: schema.oid, nspname: schema.name, nspowner: schema.owner, nspacl: directory.acl(schema.oid));
    }
}

fn has_keys(relation: Relation) -> bool {
    relation.object.and_then(Object::as_managed).is_some_and(|table| !table.uniques.is_empty())
}

pub fn pg_class(directory: Directory, rows: &mut Rows) {
    for relation @ Relation { oid, is_view, object, .. } in directory.relations() {
        let size = object.filter(|_| !is_view).and_then(|object| directory.size(object));
        let pages = size.map_or(0, |(_, bytes)| bytes.div_ceil(PAGE_BYTES).min(i32::MAX as u64));
        row!(rows, oid: oid, relname: relation.name, relnamespace: relation.schema.oid, relowner: relation.owner,
            relam: if is_view { 0 } else { HEAP }, relfilenode: if is_view { 0 } else { oid }, relpages: pages,
            reltuples: size.map_or(-1.0, |(rows, _)| rows as f32), relkind: if is_view { 'v' } else { 'r' },
            relpersistence: if relation.schema.oid == TEMPORARY_SCHEMA { 't' } else { 'p' },
            relnatts: directory.attributes(relation).len(), relhasrules: is_view, relispopulated: true,
            relchecks: object.and_then(Object::as_managed).map_or(0, |table| table.checks.len()),
            relreplident: if is_view { 'n' } else { 'd' }, relacl: directory.acl(oid), relhasindex: has_keys(relation));
    }
    keys::pg_class(directory, rows);
}

pub fn pg_attribute(directory: Directory, rows: &mut Rows) {
    for relation in directory.relations() {
        for column in directory.attributes(relation) {
            let (ty, stored) = (&column.ty, storage(&column.ty));
            row!(rows, attrelid: relation.oid, attname: column.name, atttypid: ty.oid(), attstattarget: -1,
                attlen: ty.length(), attnum: column.number, attndims: i32::from(matches!(ty, Type::Array(_))),
                attcacheoff: -1, atttypmod: ty.modifier(), attbyval: stored.by_value, attalign: stored.alignment,
                attstorage: stored.strategy, attnotnull: !column.nullable, atthasdef: column.default.is_some(),
                attislocal: true, attcollation: stored.collation);
        }
    }
}

pub fn pg_attrdef(directory: Directory, rows: &mut Rows) {
    for relation in directory.user_relations() {
        for column in directory.attributes(relation).into_iter().filter(|column| column.default.is_some()) {
            row!(rows, oid: member_oid(relation.oid, &column.name), adrelid: relation.oid, adnum: column.number,
                adbin: column.default);
        }
    }
}

pub fn pg_constraint(directory: Directory, rows: &mut Rows) {
    for (oid, relation, check) in directory.checks() {
        let columns = relation.object.and_then(Object::as_managed).into_iter().flat_map(|table| &table.columns);
        let is_used = |key: &String| check.columns.iter().any(|column| column.used && column.key == *key);
        let used: Vec<i32> = columns.zip(1..).filter(|(column, _)| is_used(&column.key)).map(|(_, n)| n).collect();
        row!(rows, oid: oid, conname: &check.name, connamespace: relation.schema.oid, contype: 'c', convalidated: true,
            conrelid: relation.oid, confupdtype: ' ', confdeltype: ' ', confmatchtype: ' ', conislocal: true,
            conkey: used, conbin: format!("({})", check.condition.text));
    }
    keys::pg_constraint(directory, rows);
}

/// The table of `pg_catalog` that lists the objects of a class.
pub fn catalog_of(class: Class) -> &'static str {
    match class {
        Class::Database => "pg_database",
        Class::Schema => "pg_namespace",
        Class::Role => "pg_authid",
        Class::Relation => "pg_class",
        Class::Function => "pg_proc",
    }
}

pub fn pg_description(directory: Directory, rows: &mut Rows) {
    let schemas = directory.children(directory.names.database, Class::Schema);
    for object in schemas.chain(directory.objects(Class::Relation)).chain(directory.objects(Class::Function)) {
        let columns = directory.relation(object.oid).map(|relation| directory.attributes(relation)).unwrap_or_default();
        let columns = columns.iter().map(|column| (column.number, Some(column.name.as_str())));
        for (number, column) in [(0, None)].into_iter().chain(columns) {
            if let Some(comment) = directory.snapshot.comment(object.oid, column) {
                row!(rows, objoid: object.oid, classoid: SystemTable::class(catalog_of(object.class())),
                    objsubid: number, description: comment);
            }
        }
    }
}

pub fn pg_shdescription(directory: Directory, rows: &mut Rows) {
    for object in directory.snapshot.children(ROOT) {
        if let Some(comment) = directory.snapshot.comment(object.oid, None) {
            row!(rows, objoid: object.oid, classoid: SystemTable::class(catalog_of(object.class())), description: comment);
        }
    }
}

/// In PostgreSQL a view is a table with a rule, and it is the rule that depends on what the view reads.
fn rule_oid(view: Oid) -> Oid {
    view + 1
}

pub fn view_definition(object: &Object) -> Option<String> {
    object.as_view().map(|view| format!(" {};", view.query.text))
}

pub fn pg_rewrite(directory: Directory, rows: &mut Rows) {
    for object in directory.objects(Class::Relation).filter(|object| object.as_view().is_some()) {
        row!(rows, oid: rule_oid(object.oid), rulename: "_RETURN", ev_class: object.oid, ev_type: '1', ev_enabled: 'O',
            is_instead: true, ev_qual: "<>", ev_action: view_definition(object));
    }
}

pub fn pg_depend(directory: Directory, rows: &mut Rows) {
    let class = |object: &Object| SystemTable::class(catalog_of(object.class()));
    let mut depend = |(classid, objid): (Oid, Oid), on: Option<&Object>, kind: char| {
        if let Some(on) = on {
            row!(rows, classid: classid, objid: objid, refclassid: class(on), refobjid: on.oid, deptype: kind);
        }
    };
    let find = |oid| directory.snapshot.object(oid).map(|object| &**object);
    for object in directory.objects(Class::Relation).chain(directory.objects(Class::Function)) {
        let mut dependent = (class(object), object.oid);
        depend(dependent, find(object.parent), 'n');
        if object.as_view().is_some() {
            dependent = (SystemTable::class("pg_rewrite"), rule_oid(object.oid));
            depend(dependent, Some(object), 'i');
        }
        let referenced: std::collections::BTreeSet<_> = object.references().map(|reference| reference.oid).collect();
        referenced.into_iter().for_each(|oid| depend(dependent, find(oid), 'n'));
    }
}

pub fn pg_tables(directory: Directory, rows: &mut Rows) {
    for table in directory.relations().filter(|relation| !relation.is_view) {
        row!(rows, schemaname: table.schema.name, tablename: table.name, tableowner: directory.name(table.owner),
            hasindexes: has_keys(table), hasrules: false, hastriggers: false, rowsecurity: false);
    }
}

pub fn pg_views(directory: Directory, rows: &mut Rows) {
    for view in directory.relations().filter(|relation| relation.is_view) {
        row!(rows, schemaname: view.schema.name, viewname: view.name, viewowner: directory.name(view.owner),
            definition: view.object.and_then(view_definition));
    }
}

/// Oribi does not count scans and writes by table, so those columns are NULL.
pub fn pg_stat_user_tables(directory: Directory, rows: &mut Rows) {
    for table in directory.user_relations().filter(|relation| !relation.is_view) {
        let live = table.object.and_then(|object| directory.size(object)).map(|(rows, _)| rows);
        row!(rows, relid: table.oid, schemaname: table.schema.name, relname: table.name, n_live_tup: live, n_dead_tup: 0);
    }
}

pub fn pg_stats(directory: Directory, rows: &mut Rows) {
    let Directory { snapshot, names } = directory;
    for relation in directory.user_relations().filter(|relation| !relation.is_view) {
        let readable = relation.object.filter(|object| snapshot.has_privilege(names.role, object, Privilege::Select));
        let Some(table) = readable.and_then(|object| snapshot.table(object).ok()) else { continue };
        let TableData::Files(files) = &table.data else { continue };
        for (column, known) in table.columns.iter().zip(&files.statistics).filter(|_| files.rows > 0) {
            row!(rows, schemaname: relation.schema.name, tablename: relation.name, attname: &column.name,
                inherited: false, null_frac: known.nulls.map(|nulls| nulls as f32 / files.rows as f32),
                n_distinct: known.distinct.unwrap_or(0) as f32);
        }
    }
}

pub fn pg_am(_: Directory, rows: &mut Rows) {
    row!(rows, oid: HEAP, amname: "heap", amtype: 't');
    row!(rows, oid: BTREE, amname: "btree", amtype: 'i');
}

pub fn pg_tablespace(_: Directory, rows: &mut Rows) {
    row!(rows, oid: DEFAULT_TABLESPACE, spcname: "pg_default", spcowner: SUPERUSER);
}
