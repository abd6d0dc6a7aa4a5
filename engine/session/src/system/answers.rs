//! The results of the functions that ask the session.

use std::time::Duration;

use oribi_functions::system::{Question, Securable};
use oribi_snapshot::{Class, Oid, PUBLIC, Privilege, TEMPORARY_SCHEMA};
use oribi_types::{RegKind, Result, SqlState, Value, bail, error};

use super::activity::require_may_signal;
use super::directory::{Directory, privileges};
use super::layout::{Cell, PG_CATALOG};
use super::queries;
use super::relations::{catalog_of, view_definition};
use super::types::type_name;
use crate::engine::shutting_down;
use crate::facts::Facts;
use crate::settings::POSTGRES_VERSION;

/// Longer sleeps are cut to this, about thirty years, so that their end can be computed.
const MAX_SLEEP_SECONDS: f64 = 1e9;

pub fn answer(facts: &Facts, question: Question, arguments: &[Value]) -> Result<Value> {
    use Question::*;
    use Value::{Bool, Float, Int, Null, Text};
    let (directory, session, backend) = (Directory::new(facts.names()), &facts.session, &facts.session.backend);
    Ok(match (question, arguments) {
        (Version, _) => {
            let (oribi, processor, system) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH, std::env::consts::OS);
            format!("PostgreSQL {POSTGRES_VERSION} (Oribi {oribi}) on {processor}-{system}, 64-bit").cell()
        }
        (Setting, [Text(name), Bool(missing_ok)]) => match session.values().show(name) {
            Err(_) if *missing_ok => Null,
            shown => shown?.1.cell(),
        },
        (SetSetting, [Text(name), value, local]) => {
            let text = if let Text(text) = value { Some(text.as_str()) } else { None };
            // The statement that calls it is a query, after which these are fixed.
            if name.to_ascii_lowercase().starts_with("transaction_") && text != Some("on") {
                bail!(ActiveSqlTransaction, "{name} must be set before any query");
            }
            session.set(&facts.snapshot, name, text, *local == Bool(true))?.cell()
        }
        (SetSetting, _) => bail!(NullValueNotAllowed, "SET requires parameter name"),
        (CurrentDatabase, _) => directory.database().cell(),
        (CurrentSchema, _) => directory.path().first().map(|schema| schema.name).cell(),
        (CurrentSchemas, [Bool(with_implicit)]) => {
            let path = directory.path();
            let implicit = [TEMPORARY_SCHEMA, PG_CATALOG].into_iter();
            let implicit = implicit.filter(|&oid| *with_implicit && path.iter().all(|schema| schema.oid != oid));
            let schemas = implicit.filter_map(|oid| directory.schema(oid)).chain(path.iter().copied());
            schemas.map(|schema| schema.name).collect::<Vec<_>>().cell()
        }
        (CurrentUser, _) => directory.name(facts.role).cell(),
        (SessionUser, _) => directory.name(facts.values.identity.user).cell(),
        (CurrentQuery, _) => backend.activity.lock().query.to_string().cell(),
        (TemporarySchema, _) => directory.schema(TEMPORARY_SCHEMA).map_or(0, |schema| schema.oid).cell(),
        (ClientEncoding, _) => facts.values.get("client_encoding").cell(),
        (ClientAddress, _) => backend.address.map(|address| address.ip().to_string()).cell(),
        (ClientPort, _) => backend.address.map(|address| i32::from(address.port())).cell(),
        (ServerStart, _) => session.engine.started.cell(),
        (BackendPid, _) => backend.pid.cell(),
        (CancelBackend | TerminateBackend, [Int(pid)]) => {
            signal(facts, *pid as i32, question == TerminateBackend)?.cell()
        }
        (CancelQuery, [Int(id)]) => queries::cancel(facts, *id as u64)?.cell(),
        (QueryPlan, [Int(id)]) => queries::plan(facts, *id as u64).as_deref().cell(),
        (Sleep, [Float(seconds)]) => {
            let duration = Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_SLEEP_SECONDS)).unwrap_or_default();
            oribi_exec::standing_aside(|| backend.sleep(duration))?;
            "".cell()
        }
        (OidOf(kind), [Text(text)]) => directory.oid_of(kind, text)?.cell(),
        (FindOid(kind), [Text(text)]) => match directory.find(kind, text) {
            Err(error) if is_absence(error.state) => Null,
            found => found?.cell(),
        },
        (FormatType, [Null, _]) => Null,
        (ViewDefinition, [Text(name), ..]) => answer(facts, question, &[directory.find(RegKind::Class, name)?.cell()])?,
        (DatabaseSize, [Text(name)]) => answer(facts, question, &[database_oid(directory, name)?.cell()])?,
        (HasPrivilege(securable), _) => has_privilege(directory, securable, arguments)?.cell(),
        (_, [Int(oid), rest @ ..]) => describe(directory, question, *oid as Oid, rest)?,
        _ => bail!(InternalError, "{question:?} was asked with {arguments:?}"),
    })
}

fn is_absence(state: SqlState) -> bool {
    use SqlState::*;
    matches!(
        state,
        UndefinedTable
            | UndefinedObject
            | UndefinedFunction
            | AmbiguousFunction
            | InvalidSchemaName
            | FeatureNotSupported
    )
}

/// Answers a question about the object with an OID, mostly with NULL if there is none.
fn describe(directory: Directory, question: Question, oid: Oid, rest: &[Value]) -> Result<Value> {
    use Question::*;
    let (snapshot, routine) = (directory.snapshot, || directory.routine(oid));
    Ok(match (question, rest) {
        (NameOf(kind), _) => directory.name_of(kind, oid).cell(),
        (IsVisible(RegKind::Class), _) => directory.relation(oid).map(|found| directory.is_visible(found)).cell(),
        (IsVisible(RegKind::Type), _) => type_name(oid, None).map(|_| true).cell(),
        (IsVisible(_), _) => routine().map(|routine| directory.is_routine_visible(&routine)).cell(),
        (FormatType, [modifier]) => {
            let name = type_name(oid, modifier.as_integer().map(|modifier| modifier as i32));
            name.as_deref().unwrap_or(if oid == 0 { "-" } else { "???" }).cell()
        }
        (RoleName, _) => match directory.object(oid, Class::Role) {
            Some(role) => (&role.name).cell(),
            None => format!("unknown (OID={oid})").cell(),
        },
        (Comment, catalog) => {
            let listed = |class| catalog.iter().all(|catalog| *catalog == catalog_of(class).cell());
            snapshot
                .object(oid)
                .filter(|object| listed(object.class()))
                .and_then(|_| snapshot.comment(oid, None))
                .cell()
        }
        (ColumnComment, [Value::Int(0)]) => snapshot.comment(oid, None).cell(),
        (ColumnComment, [number]) => {
            let columns = directory.relation(oid).map(|relation| directory.attributes(relation)).unwrap_or_default();
            let column = columns.iter().find(|column| column.number.cell() == *number);
            column.and_then(|column| snapshot.comment(oid, Some(&column.name))).cell()
        }
        (ViewDefinition, _) => snapshot.object(oid).and_then(|object| view_definition(object)).cell(),
        (ConstraintDefinition, [pretty]) => {
            let condition = directory.checks().find(|check| check.0 == oid).map(|check| &check.2.condition.text);
            let (open, close) = if *pretty == Value::Bool(true) { ("(", ")") } else { ("((", "))") };
            let key = || directory.keys().find(|key| key.oid() == oid).map(|key| key.definition());
            condition.map(|condition| format!("CHECK {open}{condition}{close}")).or_else(key).cell()
        }
        (IndexDefinition, rest) => {
            let column = rest.first().and_then(Value::as_integer).unwrap_or(0) as usize;
            directory.keys().find(|key| key.index_oid() == oid).map(|key| key.index_definition(column)).cell()
        }
        (FunctionDefinition, _) => {
            routine().and_then(|routine| Some(routine.definition(directory.schema(routine.schema)?.name))).cell()
        }
        (FunctionArguments, _) => routine().map(|routine| routine.arguments(true)).cell(),
        (FunctionIdentityArguments, _) => routine().map(|routine| routine.arguments(false)).cell(),
        (FunctionResult, _) => routine().map(|routine| routine.result_text()).cell(),
        (RelationSize, fork) => {
            let is_main = fork.iter().all(|fork| *fork == "main".cell());
            let size = |object| directory.size(object).filter(|_| is_main).map(|(_, bytes)| bytes);
            directory.relation(oid).map(|relation| relation.object.and_then(size).unwrap_or(0)).cell()
        }
        (DatabaseSize, _) => {
            let there = Directory::new(oribi_snapshot::Namespace { database: oid, ..directory.names });
            let sizes = there.objects(Class::Relation).filter_map(|object| there.size(object));
            directory.object(oid, Class::Database).map(|_| sizes.map(|(_, bytes)| bytes).sum::<u64>()).cell()
        }
        _ => bail!(InternalError, "{question:?} was asked with {rest:?}"),
    })
}

/// Cancels or ends another session, if there is one with this `pid`.
fn signal(facts: &Facts, pid: i32, terminate: bool) -> Result<bool> {
    let Some(other) = facts.session.engine.backend(pid) else { return Ok(false) };
    require_may_signal(facts, other.user)?;
    if terminate {
        other.terminate(shutting_down())
    } else {
        other.cancel()
    }
    Ok(true)
}

fn database_oid(directory: Directory, name: &str) -> Result<Oid> {
    let database = directory.snapshot.database(name);
    database
        .map(|database| database.oid)
        .ok_or_else(|| error!(InvalidCatalogName, "database \"{name}\" does not exist"))
}

/// Whether a role holds any of a list of privileges. `None` if an OID names no object.
fn has_privilege(directory: Directory, securable: Securable, arguments: &[Value]) -> Result<Option<bool>> {
    let object_at = arguments.len() - if securable == Securable::Column { 3 } else { 2 };
    let resolve = |value: &Value, by_name: &dyn Fn(&str) -> Result<Oid>| match value {
        Value::Text(name) => by_name(name),
        oid => Ok(oid.as_integer().unwrap_or_default() as Oid),
    };
    let role = match &arguments[..object_at] {
        [role] => resolve(role, &|name| if name == "public" { Ok(PUBLIC) } else { directory.role_oid(name) })?,
        _ => directory.names.role,
    };
    let object = &arguments[object_at];
    let (class, oid) = match securable {
        Securable::Table | Securable::Column => {
            (Class::Relation, resolve(object, &|name| directory.find(RegKind::Class, name))?)
        }
        Securable::Function => (Class::Function, resolve(object, &|name| directory.find(RegKind::Procedure, name))?),
        Securable::Schema => (Class::Schema, resolve(object, &|name| directory.schema_oid(name))?),
        Securable::Database => (Class::Database, resolve(object, &|name| database_oid(directory, name))?),
        Securable::Role => (Class::Role, resolve(object, &|name| directory.role_oid(name))?),
    };
    if let (Securable::Column, Some(table)) = (securable, directory.relation(oid)) {
        let (column, columns) = (&arguments[object_at + 1], directory.attributes(table));
        match column {
            _ if columns.iter().any(|known| [(&known.name).cell(), known.number.cell()].contains(column)) => {}
            Value::Text(name) => {
                bail!(UndefinedColumn, "column \"{name}\" of relation \"{}\" does not exist", table.name)
            }
            _ => return Ok(None),
        }
    }
    let Some(Value::Text(wanted)) = arguments.last() else { return Ok(None) };
    let mut held = Some(false);
    for word in wanted.split(',').map(|word| word.trim().to_ascii_uppercase()) {
        let name = word.trim_end_matches(" WITH GRANT OPTION").trim_end_matches(" WITH ADMIN OPTION");
        let is_named = |known: &&Privilege| known.name() == name || (**known, name) == (Privilege::Temporary, "TEMP");
        let Some(&privilege) = privileges(class).iter().find(is_named) else {
            bail!(InvalidParameterValue, "unrecognized privilege type: \"{word}\"");
        };
        held = held.zip(holds(directory, role, (class, oid), privilege, name != word)).map(|(a, b)| a || b);
    }
    Ok(held)
}

/// Only an owner may `grant` a privilege to others.
fn holds(
    directory: Directory,
    role: Oid,
    (class, oid): (Class, Oid),
    privilege: Privilege,
    grant: bool,
) -> Option<bool> {
    let snapshot = directory.snapshot;
    let open_to_all = match (directory.object(oid, class), class) {
        (Some(_), Class::Role) if !grant => return Some(snapshot.acts_as(role, oid)),
        (Some(object), _) if grant => return Some(snapshot.acts_as(role, object.owner)),
        (Some(object), _) => return Some(snapshot.has_privilege(role, object, privilege)),
        (None, Class::Relation) => directory
            .relation(oid)
            .map(|_| privilege == Privilege::Select && directory.may_read_system_table(role, oid)),
        (None, Class::Schema) => directory.schema(oid).map(|_| privilege == Privilege::Usage),
        (None, Class::Function) => directory.routine(oid).map(|_| true),
        (None, _) => None,
    };
    open_to_all.map(|open| open && !grant || snapshot.is_superuser(role))
}
