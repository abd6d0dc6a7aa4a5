//! The log line of a statement that has ended.

use std::time::Duration;

use oribi_types::SqlState;
use tracing::Level;

use super::record::{Record, Status};

/// Logs our bug as an error, a statement that took as long as `slow` for information, and any other for debugging.
pub fn statement(record: &Record, status: &Status, slow: Option<Duration>) {
    let milliseconds = |time: Duration| time.as_micros() as f64 / 1e3;
    let state = status.error.as_ref().map(|(state, _)| *state);
    macro_rules! entry {
        ($level:expr, $message:literal) => {
            tracing::event!(
                $level,
                query_id = record.id,
                pid = record.pid,
                user = &*record.user_name,
                database = &*record.database,
                application = &*record.application,
                pool = status.pool.as_deref(),
                state = status.state.name(),
                duration_ms = milliseconds(status.duration),
                queued_ms = milliseconds(status.queued),
                cpu_ms = milliseconds(status.cpu),
                rows = status.rows,
                memory_bytes = status.peak_memory,
                spilled_bytes = status.spilled_bytes,
                sqlstate = state.map(|state| state.code()),
                error = status.error.as_ref().map(|(_, message)| &**message),
                sql = &*record.text,
                $message
            )
        };
    }
    if state == Some(SqlState::InternalError) {
        entry!(Level::ERROR, "internal error");
    } else if record.is_counted() && slow.is_some_and(|slow| status.duration >= slow) {
        entry!(Level::INFO, "slow statement");
    } else if record.is_counted() {
        entry!(Level::DEBUG, "statement");
    }
}
