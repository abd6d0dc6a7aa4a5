//! `oribi_nodes`, and the statements that run on them.

use std::time::SystemTime;

use oribi_cluster::{DEFAULT_GROUP, Node, NodeState};
use oribi_types::Result;

use super::Names;
use super::activity::{may_watch, require_may_signal};
use super::layout::{Rows, row};
use crate::backend;
use crate::facts::Facts;
use crate::peers::{self, CancelStatement, ListStatements};

/// The nodes of a cluster all have the same.
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn oribi_nodes(names: &Names, rows: &mut Rows) {
    let engine = &names.facts.session.engine;
    let Some(cluster) = &engine.cluster else {
        return row!(rows, slot: 0, group_name: DEFAULT_GROUP, is_self: true, version: VERSION,
            state: if engine.is_draining() { "draining" } else { "up" }, threads: engine.executor.threads(),
            memory_bytes: engine.admission.memory(), started: engine.started, last_seen: backend::now());
    };
    let microseconds = |time: SystemTime| jiff::Timestamp::try_from(time).ok().map(|time| time.as_microsecond());
    let me = cluster.membership.me().id;
    for Node { member, state, started, last_seen, failure } in cluster.membership.nodes() {
        let state = match state {
            NodeState::Up => "up",
            NodeState::Draining => "draining",
            NodeState::Down => "down",
        };
        row!(rows, slot: member.slot, address: member.address, group_name: member.group, state: state,
            is_self: member.id == me, version: VERSION, threads: member.threads, memory_bytes: member.memory,
            started: microseconds(started), last_seen: last_seen.and_then(microseconds),
            error: failure.map(|failure| failure.to_string()));
    }
}

pub fn oribi_cluster_queries(names: &Names, rows: &mut Rows) {
    let engine = &names.facts.session.engine;
    let here = (engine.cluster.as_ref().map(|cluster| cluster.membership.me().address), peers::statements(engine));
    let elsewhere = peers::ask(engine, ListStatements).into_iter().map(|(node, list)| (Some(node.address), list));
    for (node, statements) in std::iter::once(here).chain(elsewhere) {
        for it in statements.into_iter().filter(|statement| may_watch(names.facts, statement.user)) {
            let state = if it.wait_event.is_some() { "queued" } else { "running" };
            row!(rows, node: node.as_ref(), id: it.id, user_name: &*it.user_name, database: &*it.database,
                pool: it.pool.as_deref(), state: state, wait_event: it.wait_event, started: it.started,
                duration_ms: it.duration_ms, query: &*it.text);
        }
    }
}

/// Whether another node ran the statement, and has cancelled it.
pub fn cancel_elsewhere(facts: &Facts, id: u64) -> Result<bool> {
    let engine = &facts.session.engine;
    let mut statements = peers::ask(engine, ListStatements).into_iter().flat_map(|(_, list)| list);
    let Some(statement) = statements.find(|statement| statement.id == id) else { return Ok(false) };
    require_may_signal(facts, statement.user)?;
    Ok(peers::ask(engine, CancelStatement(id)).iter().any(|(_, cancelled)| *cancelled))
}
