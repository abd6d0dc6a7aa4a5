//! What storage reports on `/metrics`.

use std::sync::LazyLock;

use prometheus::core::Collector;
use prometheus::{IntCounter, IntGauge, Opts};

pub static READ_BYTES: LazyLock<IntCounter> =
    LazyLock::new(|| counter(Opts::new("oribi_storage_read_bytes_total", "Bytes read from the backing store")));

pub static RETRIES: LazyLock<IntCounter> =
    LazyLock::new(|| counter(Opts::new("oribi_storage_retries_total", "Requests to a remote store that were retried")));

pub static HITS: LazyLock<IntCounter> =
    LazyLock::new(|| counter(disk_tier("oribi_cache_hits_total", "Lookups that a cache answered")));

pub static MISSES: LazyLock<IntCounter> =
    LazyLock::new(|| counter(disk_tier("oribi_cache_misses_total", "Lookups that a cache could not answer")));

pub static CACHED_BYTES: LazyLock<IntGauge> =
    LazyLock::new(|| registered(IntGauge::with_opts(disk_tier("oribi_cache_bytes", "Bytes that a cache holds"))));

/// Makes every series appear before its first use.
pub fn register() {
    for counter in [&READ_BYTES, &RETRIES, &HITS, &MISSES] {
        LazyLock::force(counter);
    }
    LazyLock::force(&CACHED_BYTES);
}

/// The column cache has the same families. The registry joins them if their help texts are equal.
fn disk_tier(name: &str, help: &str) -> Opts {
    Opts::new(name, help).const_label("tier", "disk")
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
