//! The metrics of statements.

use std::sync::LazyLock;
use std::time::Duration;

use prometheus::{
    Histogram, IntCounter, IntGauge, exponential_buckets, register_histogram, register_int_counter_vec,
    register_int_gauge,
};

use crate::history::State;

pub struct Metrics {
    finished: IntCounter,
    failed: IntCounter,
    cancelled: IntCounter,
    duration: Histogram,
    pub running: IntGauge,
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
        running: register_int_gauge!("oribi_queries_running", "Statements under way that do not wait for admission.")?,
        queued: register_int_gauge!("oribi_queries_queued", "Statements that wait for admission.")?,
        queued_cost: prometheus::register_int_gauge_vec!(
            "oribi_queued_cost",
            "The processing cost of the statements that wait here, by the executor group that suits them.",
            &["group"]
        )?,
        connections: register_int_gauge!("oribi_connections", "Sessions that are logged in.")?,
    })
}

impl Metrics {
    /// Counts a statement that has ended.
    pub fn count(&self, state: State, duration: Duration) {
        self.duration.observe(duration.as_secs_f64());
        match state {
            State::Failed => self.failed.inc(),
            State::Cancelled => self.cancelled.inc(),
            _ => self.finished.inc(),
        }
    }
}

/// Counts one in a gauge until it is dropped.
pub struct Raised(&'static IntGauge);

impl Raised {
    pub fn new(gauge: &'static IntGauge) -> Raised {
        gauge.inc();
        Raised(gauge)
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        self.0.dec();
    }
}
