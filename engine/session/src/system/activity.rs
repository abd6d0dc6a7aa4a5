//! The tables that show what the session and the server are doing now.

use oribi_snapshot::Oid;
use oribi_types::datetime::{Interval, Zone};
use oribi_types::{Result, Type, bail};

use super::Names;
use super::layout::{Rows, row};
use crate::backend;
use crate::facts::Facts;
use crate::history;
use crate::settings::{DEFINITIONS, Kind};
use crate::transaction::TransactionStatus;

/// If a role of this name has been created, its members see what every session runs, as those of PostgreSQL's
/// `pg_read_all_stats` do.
const MONITOR: &str = "oribi_monitor";

/// Whether the session may see what the sessions of `user` run.
pub fn may_watch(facts: &Facts, user: Oid) -> bool {
    let acts_as = |other| facts.snapshot.acts_as(facts.role, other);
    acts_as(user) || facts.snapshot.role(MONITOR).is_some_and(|monitor| acts_as(monitor.oid))
}

/// Fails unless the session may cancel or end one of the role `other`.
pub fn require_may_signal(facts: &Facts, other: Oid) -> Result<()> {
    let outranked = facts.snapshot.is_superuser(other) && !facts.snapshot.is_superuser(facts.role);
    if outranked || !facts.snapshot.acts_as(facts.role, other) {
        bail!(InsufficientPrivilege, "must be a superuser or a member of the role whose session is being signalled");
    }
    Ok(())
}

pub fn pg_stat_activity(names: &Names, rows: &mut Rows) {
    for backend in names.facts.session.engine.backends() {
        let activity = backend.activity.lock().clone();
        let (database, user) = (names.directory.name(backend.database), names.directory.name(backend.user));
        if !may_watch(names.facts, backend.user) {
            row!(rows, datid: backend.database, datname: database, pid: backend.pid, usesysid: backend.user,
                usename: user, application_name: &*activity.application, query: "<insufficient privilege>");
            continue;
        }
        let state = match activity.idle {
            None => "active",
            Some(TransactionStatus::Idle) => "idle",
            Some(TransactionStatus::Open) => "idle in transaction",
            Some(TransactionStatus::Failed) => "idle in transaction (aborted)",
        };
        let wait = activity.idle.map(|_| ("Client", "ClientRead")).or(activity.queued.map(|why| ("Admission", why)));
        row!(rows, datid: backend.database, datname: database, pid: backend.pid, usesysid: backend.user, usename: user,
            application_name: &*activity.application, client_addr: backend.address.map(|at| at.ip().to_string()),
            client_port: backend.address.map_or(-1, |at| i32::from(at.port())), backend_start: backend.started,
            xact_start: activity.transaction_start, query_start: activity.query_start,
            state_change: activity.state_change, wait_event_type: wait.map(|wait| wait.0),
            wait_event: wait.map(|wait| wait.1), state: state, backend_type: "client backend",
            query: &*history::shown(&activity.query));
    }
}

pub fn pg_stat_ssl(names: &Names, rows: &mut Rows) {
    for backend in names.facts.session.engine.backends() {
        row!(rows, pid: backend.pid, ssl: may_watch(names.facts, backend.user).then_some(backend.encrypted));
    }
}

pub fn pg_stat_database(names: &Names, rows: &mut Rows) {
    for database in names.directory.children(oribi_snapshot::ROOT, oribi_snapshot::Class::Database) {
        let connections = names.facts.session.engine.connections_to(database.oid);
        row!(rows, datid: database.oid, datname: &database.name, numbackends: connections);
    }
}

pub fn pg_settings(names: &Names, rows: &mut Rows) {
    let (values, initial) = (&names.facts.values, names.facts.session.settings.lock().initial.clone());
    for definition in DEFINITIONS {
        let (name, kind) = (definition.name, definition.kind);
        // A quantity is shown here as a number of its unit.
        let plain =
            |text: &str| kind.unit().and_then(|unit| unit.parse(text)).map_or(text.to_owned(), |n| n.to_string());
        let (vartype, choices) = match kind {
            Kind::Bool => ("bool", None),
            Kind::Choice(choices) => ("enum", Some(choices.to_vec())),
            _ => (if kind.range().is_some() { "integer" } else { "string" }, None),
        };
        let source = match values.get(name) {
            value if value == definition.default => "default",
            value if value == initial.get(name) => "client",
            _ => "session",
        };
        row!(rows, name: name, setting: plain(values.get(name)), unit: kind.unit().map(|unit| unit.symbol()),
            category: if name.starts_with("oribi.") { "Oribi" } else { "PostgreSQL" }, short_desc: definition.description,
            context: if kind == Kind::Fixed { "internal" } else { "user" }, vartype: vartype, source: source,
            min_val: kind.range().map(|range| range.0.to_string()), max_val: kind.range().map(|range| range.1.to_string()),
            enumvals: choices, boot_val: plain(definition.default), reset_val: plain(initial.get(name)),
            pending_restart: false);
    }
}

pub fn pg_prepared_statements(names: &Names, rows: &mut Rows) {
    for (name, prepared) in names.named.statements.iter().filter(|(name, _)| !name.is_empty()) {
        row!(rows, name: name, statement: &*prepared.text, prepare_time: prepared.created, from_sql: prepared.from_sql,
            parameter_types: prepared.parameters.iter().map(Type::oid).collect::<Vec<_>>());
    }
}

pub fn pg_cursors(names: &Names, rows: &mut Rows) {
    for (name, portal) in names.named.portals.iter().filter(|(name, _)| !name.is_empty()) {
        let binary = portal.columns.as_ref().is_some_and(|columns| columns.iter().any(|column| column.binary));
        row!(rows, name: name, statement: &*portal.text, is_holdable: portal.hold, is_binary: binary,
            is_scrollable: portal.scroll, creation_time: portal.created);
    }
}

pub fn pg_timezone_names(_: &Names, rows: &mut Rows) {
    let now = backend::now();
    for zone in Zone::names().filter_map(|name| Zone::from_setting(&name).ok()) {
        let offset = Interval { months: 0, days: 0, micros: i64::from(zone.offset_at(now)) * 1_000_000 };
        row!(rows, name: zone.name(), abbrev: zone.abbreviation_at(now), utc_offset: offset.pack(),
            is_dst: zone.is_daylight_at(now));
    }
}
