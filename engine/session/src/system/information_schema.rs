//! The SQL standard's view of the catalog. It shows only what the session's role has some privilege on.

use oribi_snapshot::{Class, Object, Oid, PUBLIC, Privilege, ROOT, TEMPORARY_SCHEMA};
use oribi_types::Type;

use super::directory::{Directory, Relation};
use super::layout::{Rows, row};
use super::relations::view_definition;
use super::routines::Routine;
use super::types::type_name;

/// What PostgreSQL gives as the most bytes of a string without a limit.
const UNLIMITED_BYTES: u32 = 1 << 30;

fn yes_or_no(answer: bool) -> &'static str {
    if answer { "YES" } else { "NO" }
}

fn accessible<'a>(directory: Directory<'a>) -> impl Iterator<Item = Relation<'a>> {
    directory.relations().filter(move |&relation| directory.is_accessible(relation))
}

fn is_owned(directory: Directory, owner: Oid) -> bool {
    directory.snapshot.acts_as(directory.names.role, owner)
}

fn is_writable(relation: Relation) -> bool {
    relation.object.and_then(Object::as_managed).is_some()
}

/// `data_type` and `udt_name`.
fn type_names(oid: Oid) -> (Option<String>, Option<String>) {
    match Type::from_oid(oid) {
        Some(array @ Type::Array(_)) => (Some("ARRAY".to_owned()), Some(array.catalog_name())),
        ty => (type_name(oid, None), ty.map(|ty| ty.catalog_name()).or_else(|| type_name(oid, None))),
    }
}

pub fn catalog_name(directory: Directory, rows: &mut Rows) {
    row!(rows, catalog_name: directory.database());
}

pub fn schemata(directory: Directory, rows: &mut Rows) {
    let Directory { snapshot, names } = directory;
    for schema in directory.schemas() {
        let may = |object, privilege| snapshot.has_privilege(names.role, object, privilege);
        if snapshot
            .object(schema.oid)
            .is_none_or(|object| may(object, Privilege::Usage) || may(object, Privilege::Create))
        {
            row!(rows, catalog_name: directory.database(), schema_name: schema.name,
                schema_owner: directory.name(schema.owner));
        }
    }
}

pub fn tables(directory: Directory, rows: &mut Rows) {
    for table in accessible(directory) {
        let kind = match table.schema.oid {
            TEMPORARY_SCHEMA => "LOCAL TEMPORARY",
            _ if table.is_view => "VIEW",
            _ => "BASE TABLE",
        };
        row!(rows, table_catalog: directory.database(), table_schema: table.schema.name, table_name: table.name,
            table_type: kind, is_insertable_into: yes_or_no(is_writable(table)), is_typed: "NO");
    }
}

pub fn columns(directory: Directory, rows: &mut Rows) {
    let database = directory.database();
    for table in accessible(directory) {
        for column in directory.attributes(table) {
            let (data_type, udt_name) = type_names(column.ty.oid());
            let characters = match column.ty {
                Type::Varchar(length) | Type::Char(length) => Some(length),
                Type::Text => Some(None),
                _ => None,
            };
            let (precision, radix, scale) = match column.ty {
                Type::Int2 | Type::Int4 | Type::Int8 => (Some(column.ty.length() * 8), Some(2), Some(0)),
                Type::Float4 => (Some(24), Some(2), None),
                Type::Float8 => (Some(53), Some(2), None),
                Type::Decimal { precision, scale } => (Some(precision.into()), Some(10), Some(i16::from(scale))),
                Type::Numeric => (None, Some(10), None),
                _ => (None, None, None),
            };
            let second_digits = match column.ty {
                Type::Date => Some(0),
                Type::Time | Type::Timestamp | Type::Timestamptz | Type::Interval => Some(6),
                _ => None,
            };
            row!(rows, table_catalog: database, table_schema: table.schema.name, table_name: table.name,
                column_name: column.name, ordinal_position: column.number, column_default: column.default,
                is_nullable: yes_or_no(column.nullable), data_type: data_type, character_maximum_length: characters,
                character_octet_length: characters.map(|length| length.map_or(UNLIMITED_BYTES, |length| length * 4)),
                numeric_precision: precision, numeric_precision_radix: radix, numeric_scale: scale,
                datetime_precision: second_digits, udt_catalog: database, udt_schema: "pg_catalog", udt_name: udt_name,
                dtd_identifier: column.number.to_string(), is_self_referencing: "NO", is_identity: "NO",
                identity_cycle: "NO", is_generated: "NEVER", is_updatable: yes_or_no(is_writable(table)));
        }
    }
}

pub fn views(directory: Directory, rows: &mut Rows) {
    for view in accessible(directory).filter(|relation| relation.is_view) {
        let definition = view.object.filter(|_| is_owned(directory, view.owner)).and_then(view_definition);
        row!(rows, table_catalog: directory.database(), table_schema: view.schema.name, table_name: view.name,
            view_definition: definition, check_option: "NONE", is_updatable: "NO", is_insertable_into: "NO",
            is_trigger_updatable: "NO", is_trigger_deletable: "NO", is_trigger_insertable_into: "NO");
    }
}

pub fn view_table_usage(directory: Directory, rows: &mut Rows) {
    for view in directory.user_relations().filter(|relation| relation.is_view) {
        let references = view.object.into_iter().flat_map(Object::references);
        let read: std::collections::BTreeSet<_> = references.map(|reference| reference.oid).collect();
        for table in read.into_iter().filter_map(|oid| directory.relation(oid)).filter(|t| is_owned(directory, t.owner))
        {
            row!(rows, view_catalog: directory.database(), view_schema: view.schema.name, view_name: view.name,
                table_catalog: directory.database(), table_schema: table.schema.name, table_name: table.name);
        }
    }
}

/// The name and condition of each check, counting `NOT NULL` as one, as the standard does.
fn checks<'a>(directory: Directory<'a>) -> impl Iterator<Item = (Relation<'a>, String, String)> {
    let written = directory
        .checks()
        .map(|(_, table, check)| (table, check.name.clone(), format!("(({}))", check.condition.text)));
    let implied = directory.user_relations().flat_map(move |table| {
        directory.attributes(table).into_iter().filter(|column| !column.nullable).map(move |column| {
            let name = format!("{}_{}_{}_not_null", table.schema.oid, table.oid, column.number);
            (table, name, format!("{} IS NOT NULL", column.name))
        })
    });
    written.chain(implied).filter(move |(table, ..)| is_owned(directory, table.owner))
}

pub fn table_constraints(directory: Directory, rows: &mut Rows) {
    for (table, name, _) in checks(directory) {
        row!(rows, constraint_catalog: directory.database(), constraint_schema: table.schema.name, constraint_name: name,
            table_catalog: directory.database(), table_schema: table.schema.name, table_name: table.name,
            constraint_type: "CHECK", is_deferrable: "NO", initially_deferred: "NO", enforced: "YES");
    }
    super::keys::table_constraints(directory, rows);
}

pub fn check_constraints(directory: Directory, rows: &mut Rows) {
    for (table, name, condition) in checks(directory) {
        row!(rows, constraint_catalog: directory.database(), constraint_schema: table.schema.name, constraint_name: name,
            check_clause: condition);
    }
}

/// The grants that the session's role gave or got: the table, the grantee's name, the privilege, and whether it
/// may be passed on.
fn grants<'a>(directory: Directory<'a>) -> Vec<(Relation<'a>, Option<&'a str>, Privilege, bool)> {
    let mut shown = Vec::new();
    for table in directory.user_relations() {
        for (grantee, privileges) in table.object.map(|object| directory.grants(object)).unwrap_or_default() {
            if grantee == PUBLIC || is_owned(directory, grantee) || is_owned(directory, table.owner) {
                let name = if grantee == PUBLIC { Some("PUBLIC") } else { directory.name(grantee) };
                shown.extend(privileges.into_iter().map(|privilege| (table, name, privilege, grantee == table.owner)));
            }
        }
    }
    shown
}

/// And `role_table_grants`.
pub fn table_privileges(directory: Directory, rows: &mut Rows) {
    for (table, grantee, privilege, grantable) in grants(directory) {
        row!(rows, grantor: directory.name(table.owner), grantee: grantee, table_catalog: directory.database(),
            table_schema: table.schema.name, table_name: table.name, privilege_type: privilege.name(),
            is_grantable: yes_or_no(grantable), with_hierarchy: yes_or_no(privilege == Privilege::Select));
    }
}

pub fn column_privileges(directory: Directory, rows: &mut Rows) {
    use Privilege::{Insert, References, Select, Update};
    for (table, grantee, privilege, grantable) in grants(directory) {
        for column in directory
            .attributes(table)
            .into_iter()
            .filter(|_| matches!(privilege, Insert | Select | Update | References))
        {
            row!(rows, grantor: directory.name(table.owner), grantee: grantee, table_catalog: directory.database(),
                table_schema: table.schema.name, table_name: table.name, column_name: column.name,
                privilege_type: privilege.name(), is_grantable: yes_or_no(grantable));
        }
    }
}

fn specific_name(routine: &Routine) -> String {
    format!("{}_{}", routine.name, routine.oid)
}

pub fn routines(directory: Directory, rows: &mut Rows) {
    let database = directory.database();
    for routine in directory.routines() {
        let (schema, (data_type, udt_name)) =
            (directory.schema(routine.schema).map(|s| s.name), type_names(routine.result));
        let (body, language) = if routine.body.is_some() { ("SQL", "SQL") } else { ("EXTERNAL", "INTERNAL") };
        row!(rows, specific_catalog: database, specific_schema: schema, specific_name: specific_name(&routine),
            routine_catalog: database, routine_schema: schema, routine_name: &routine.name, routine_type: "FUNCTION",
            data_type: data_type, type_udt_catalog: database, type_udt_schema: "pg_catalog", type_udt_name: udt_name,
            routine_body: body, routine_definition: routine.body.as_ref().filter(|_| is_owned(directory, routine.owner)),
            external_language: language, parameter_style: "GENERAL", security_type: "INVOKER",
            is_deterministic: yes_or_no(routine.volatility == 'i'), is_null_call: yes_or_no(routine.strict));
    }
}

pub fn parameters(directory: Directory, rows: &mut Rows) {
    for routine in directory.routines() {
        for ((name, ty), position) in routine.parameters.iter().zip(1..) {
            let (data_type, udt_name) = type_names(*ty);
            row!(rows, specific_catalog: directory.database(), specific_name: specific_name(&routine),
                specific_schema: directory.schema(routine.schema).map(|schema| schema.name), ordinal_position: position,
                parameter_mode: "IN", is_result: "NO", as_locator: "NO", data_type: data_type,
                parameter_name: Some(name).filter(|name| !name.is_empty()), udt_catalog: directory.database(),
                udt_schema: "pg_catalog", udt_name: udt_name);
        }
    }
}

pub fn enabled_roles(directory: Directory, rows: &mut Rows) {
    for role in directory.children(ROOT, Class::Role).filter(|role| is_owned(directory, role.oid)) {
        row!(rows, role_name: &role.name);
    }
}

pub fn applicable_roles(directory: Directory, rows: &mut Rows) {
    for role in directory.children(ROOT, Class::Role) {
        for (member, _) in directory.snapshot.grants(role.oid).filter(|grant| is_owned(directory, grant.0)) {
            row!(rows, grantee: directory.name(member), role_name: &role.name, is_grantable: "NO");
        }
    }
}

pub fn character_sets(directory: Directory, rows: &mut Rows) {
    row!(rows, character_set_name: "UTF8", character_repertoire: "UCS", form_of_use: "UTF8",
        default_collate_catalog: directory.database());
}

pub fn collations(directory: Directory, rows: &mut Rows) {
    for name in ["default", "C", "POSIX"] {
        row!(rows, collation_catalog: directory.database(), collation_schema: "pg_catalog", collation_name: name,
            pad_attribute: "NO PAD");
    }
}
