//! The metrics and log lines of statements.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use oribi_types::{Error, SqlState};
use prometheus::{
    Histogram, IntCounter, IntGauge, exponential_buckets, register_histogram, register_int_counter_vec,
    register_int_gauge,
};

/// The most of a statement's text that is logged, in bytes.
const MAX_LOGGED_SQL: usize = 4096;

pub struct Metrics {
    finished: IntCounter,
    failed: IntCounter,
    cancelled: IntCounter,
    duration: Histogram,
    running: IntGauge,
    pub queued: IntGauge,
    pub queued_cost: prometheus::IntGaugeVec,
    pub connections: IntGauge,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| register().expect("metric names are valid and distinct"));

fn register() -> prometheus::Result<Metrics> {
    let total = register_int_counter_vec!("oribi_queries_total", "Statements that have ended.", &["state"])?;
    let buckets = exponential_buckets(0.001, 2.0, 20)?;
    LazyLock::force(&oribi_cluster::NODES);
    Ok(Metrics {
        finished: total.with_label_values(&["finished"]),
        failed: total.with_label_values(&["failed"]),
        cancelled: total.with_label_values(&["cancelled"]),
        duration: register_histogram!("oribi_query_duration_seconds", "How long statements took.", buckets)?,
        running: register_int_gauge!("oribi_queries_running", "Statements that are running.")?,
        queued: register_int_gauge!("oribi_queries_queued", "Statements that wait for admission.")?,
        queued_cost: prometheus::register_int_gauge_vec!(
            "oribi_queued_cost",
            "The processing cost of the statements that wait here, by the executor group that suits them.",
            &["group"]
        )?,
        connections: register_int_gauge!("oribi_connections", "Sessions that are logged in.")?,
    })
}

/// Counts a statement as running until it is dropped.
pub struct Running {
    id: u64,
    start: Instant,
}

impl Running {
    pub fn start() -> Running {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        METRICS.running.inc();
        Running { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), start: Instant::now() }
    }

    /// Records how the statement ended, and logs it if it met our bug or took as long as `slow`.
    pub fn end(self, pid: i32, sql: &str, error: Option<&Error>, slow: Option<Duration>) {
        let elapsed = self.start.elapsed();
        METRICS.duration.observe(elapsed.as_secs_f64());
        let state = error.map_or(SqlState::SuccessfulCompletion, |error| error.state);
        match state {
            SqlState::SuccessfulCompletion => METRICS.finished.inc(),
            SqlState::QueryCanceled | SqlState::AdminShutdown | SqlState::ConnectionFailure => METRICS.cancelled.inc(),
            _ => METRICS.failed.inc(),
        }
        let (query, ms, sql) = (self.id, elapsed.as_secs_f64() * 1e3, &sql[..sql.floor_char_boundary(MAX_LOGGED_SQL)]);
        match error {
            Some(error) if state == SqlState::InternalError => tracing::error!(query, pid, sql, "{error}"),
            _ if slow.is_some_and(|slow| elapsed >= slow) => {
                tracing::info!(query, pid, ms, sqlstate = state.code(), sql, "slow statement");
            }
            _ => tracing::debug!(query, pid, ms, sqlstate = state.code(), sql, "statement"),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        METRICS.running.dec();
    }
}
