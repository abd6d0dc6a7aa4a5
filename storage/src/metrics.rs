//! What storage reports on `/metrics`.

use std::sync::LazyLock;

use prometheus::core::Collector;
use prometheus::{IntCounter, IntGauge, Opts};

pub static READ_BYTES: LazyLock<IntCounter> =
    LazyLock::new(|| counter(Opts::new("oribi_storage_read_bytes_total", "Bytes read from the backing store")));

pub static RETRIES: LazyLock<IntCounter> =
    LazyLock::new(|| counter(Opts::new("oribi_storage_retries_total", "Requests to a remote store that were retried")));

pub static DISK: LazyLock<CacheMetrics> = LazyLock::new(|| CacheMetrics::register("disk"));

/// The series of one tier of caching.
pub struct CacheMetrics {
    pub hits: IntCounter,
    pub misses: IntCounter,
    pub bytes: IntGauge,
    pub capacity: IntGauge,
}

impl CacheMetrics {
    /// Called once for each tier. The registry joins the tiers into one family.
    pub fn register(tier: &str) -> CacheMetrics {
        let options = |name: &str, help: &str| Opts::new(name, help).const_label("tier", tier);
        CacheMetrics {
            hits: counter(options("oribi_cache_hits_total", "Lookups that a cache answered")),
            misses: counter(options("oribi_cache_misses_total", "Lookups that a cache could not answer")),
            bytes: registered(IntGauge::with_opts(options("oribi_cache_bytes", "Bytes that a cache holds"))),
            capacity: registered(IntGauge::with_opts(options(
                "oribi_cache_capacity_bytes",
                "Bytes that a cache may hold",
            ))),
        }
    }
}

/// Makes every series appear before its first use.
pub fn register() {
    for counter in [&READ_BYTES, &RETRIES] {
        LazyLock::force(counter);
    }
    LazyLock::force(&DISK);
}

fn counter(options: Opts) -> IntCounter {
    registered(IntCounter::with_opts(options))
}

fn registered<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("the metric's name is valid");
    if let Err(error) = prometheus::register(Box::new(metric.clone())) {
        tracing::error!(%error, "could not register a metric");
    }
    metric
}
