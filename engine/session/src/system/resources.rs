//! The views of what this node's queries share: pools and caches.

use prometheus::proto::Metric;

use super::Names;
use super::layout::{Rows, row};

pub fn oribi_pools(names: &Names, rows: &mut Rows) {
    for pool in names.facts.session.engine.admission.usage() {
        row!(rows, name: pool.name, running: pool.running, queued: pool.queued, memory_bytes: pool.memory,
            max_running: pool.max_running, max_short: pool.max_short, max_memory_bytes: pool.max_memory,
            max_queued: pool.max_queued, max_wait_ms: pool.max_wait.as_millis() as u64, roles: pool.roles);
    }
}

/// The caches keep their books as metrics, so that the view and `/metrics` cannot disagree.
pub fn oribi_caches(_: &Names, rows: &mut Rows) {
    let families = prometheus::gather();
    for tier in ["column", "disk"] {
        let series = |name: &str| {
            let family = families.iter().find(|family| family.name() == name)?;
            family.get_metric().iter().find(|metric| metric.get_label().iter().any(|label| label.value() == tier))
        };
        let gauge = |metric: &Metric| metric.get_gauge().get_value() as u64;
        let counter = |metric: &Metric| metric.get_counter().get_value() as u64;
        row!(rows, tier: tier, bytes: series("oribi_cache_bytes").map(gauge),
            capacity_bytes: series("oribi_cache_capacity_bytes").map(gauge),
            hits: series("oribi_cache_hits_total").map(counter), misses: series("oribi_cache_misses_total").map(counter));
    }
}
