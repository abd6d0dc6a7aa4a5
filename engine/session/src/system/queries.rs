//! `oribi_queries`, and the functions that take one of its ids.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use oribi_types::Result;

use super::Names;
use super::activity::{may_watch, require_may_signal};
use super::layout::{Rows, row};
use crate::backend::Backend;
use crate::facts::Facts;
use crate::history::{Record, State};

pub fn oribi_queries(names: &Names, rows: &mut Rows) {
    let engine = &names.facts.session.engine;
    // A statement enters the history before it leaves its backend, so in this order none is missed.
    let mut records = BTreeMap::new();
    for backend in engine.backends() {
        let activity = backend.activity.lock();
        records.extend(activity.record.clone().map(|record| (record.id, (record, activity.queued))));
    }
    records.extend(engine.history.records().into_iter().map(|record| (record.id, (record, None))));

    let milliseconds = |time: Duration| time.as_micros() as f64 / 1e3;
    for (record, wait) in records.into_values().filter(|(record, _)| may_watch(names.facts, record.user)) {
        let status = record.status();
        let (is_over, error) = (status.state != State::Running, status.error.as_ref());
        let wait = wait.filter(|_| !is_over);
        row!(rows, id: record.id, pid: record.pid, user_name: &*record.user_name, database: &*record.database,
            application: &*record.application, pool: status.pool.as_deref(),
            state: wait.map_or(status.state.name(), |_| "queued"), wait_event: wait, started: record.started,
            ended: is_over.then(|| record.started + status.duration.as_micros() as i64),
            duration_ms: milliseconds(status.duration), queued_ms: milliseconds(status.queued),
            cpu_ms: milliseconds(status.cpu), rows: status.rows, memory_bytes: status.peak_memory,
            spilled_bytes: status.spilled_bytes, sqlstate: error.map(|(state, _)| state.code()),
            error: error.map(|(_, message)| &**message), query: &*record.text, has_plan: record.has_plan());
    }
}

fn running(facts: &Facts, id: u64) -> Option<(Arc<Backend>, Arc<Record>)> {
    let runs = |backend: Arc<Backend>| backend.record().filter(|record| record.id == id).map(|it| (backend, it));
    facts.session.engine.backends().into_iter().find_map(runs)
}

/// `None` unless the statement is one that the session may see, and has a plan.
pub fn plan(facts: &Facts, id: u64) -> Option<Arc<str>> {
    let record = running(facts, id).map(|(_, record)| record).or_else(|| facts.session.engine.history.find(id))?;
    may_watch(facts, record.user).then(|| record.plan())?
}

/// Unlike `pg_cancel_backend`, it leaves alone a session that has gone on to another statement.
pub fn cancel(facts: &Facts, id: u64) -> Result<bool> {
    let Some((backend, _)) = running(facts, id) else { return super::nodes::cancel_elsewhere(facts, id) };
    require_may_signal(facts, backend.user)?;
    Ok(backend.cancel_statement(id))
}
