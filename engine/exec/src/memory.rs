//! One budget for queries and the column cache, in which the cache gives way.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use oribi_types::{Fault, Result, error};
use parking_lot::Mutex;
use prometheus::IntGauge;

use crate::cache::ColumnCache;
use crate::metric;

/// The cache's share is set again whenever this fraction of the budget has been reserved or released.
const REBALANCE_FRACTION: u64 = 64;

metric!(RESERVED: IntGauge = register_int_gauge!("oribi_memory_reserved_bytes", "Memory reserved by queries."));

pub(crate) struct Budget {
    limit: u64,
    reserved: AtomicU64,
    cache: Arc<ColumnCache>,
    /// Bytes ever reserved or released.
    turnover: AtomicU64,
    rebalancing: Mutex<()>,
}

/// One query's share of the budget.
pub(crate) struct Account {
    budget: Arc<Budget>,
    limit: u64,
    reserved: AtomicU64,
    peak: AtomicU64,
}

/// Bytes held until it is dropped.
pub(crate) struct Reservation {
    account: Arc<Account>,
    bytes: u64,
}

impl Budget {
    pub fn new(limit: u64, cache: Arc<ColumnCache>) -> Budget {
        RESERVED.add(0);
        let (reserved, turnover, rebalancing) = Default::default();
        let budget = Budget { limit, reserved, cache, turnover, rebalancing };
        budget.rebalance();
        budget
    }

    fn changed(&self, before: u64, after: u64) {
        RESERVED.add(after as i64 - before as i64);
        let (step, change) = ((self.limit / REBALANCE_FRACTION).max(1), before.abs_diff(after));
        if self.turnover.fetch_add(change, Relaxed) % step + change >= step {
            self.rebalance();
        }
    }

    /// Gives the cache what is left, after the queries and after what nobody counts: the allocator's
    /// slack, footers, plans and code. So the limit holds for the process, not only for the books.
    fn rebalance(&self) {
        let _one_at_a_time = self.rebalancing.lock();
        let reserved = self.reserved.load(Relaxed);
        let uncounted = resident_bytes().unwrap_or(0).saturating_sub(reserved + self.cache.bytes()).min(self.limit / 2);
        let headroom = self.limit / 16;
        self.cache.set_capacity(self.limit.saturating_sub(reserved + uncounted + headroom));
    }
}

/// The process's resident memory, where the system tells it.
fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}

impl Account {
    pub fn new(budget: Arc<Budget>, limit: Option<u64>) -> Account {
        let limit = limit.map_or(budget.limit, |limit| limit.min(budget.limit));
        Account { budget, limit, reserved: AtomicU64::new(0), peak: AtomicU64::new(0) }
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }

    /// Takes `bytes` if that leaves both the query and the server within their limit over `divisor`.
    fn take(&self, bytes: u64, divisor: u64) -> bool {
        let add = |counter: &AtomicU64, limit: u64| {
            counter.fetch_update(Relaxed, Relaxed, |held| held.checked_add(bytes).filter(|sum| *sum <= limit / divisor))
        };
        let Ok(own) = add(&self.reserved, self.limit) else { return false };
        let Ok(all) = add(&self.budget.reserved, self.budget.limit) else {
            self.reserved.fetch_sub(bytes, Relaxed);
            return false;
        };
        self.peak.fetch_max(own + bytes, Relaxed);
        self.budget.changed(all, all + bytes);
        true
    }

    fn release(&self, bytes: u64) {
        self.reserved.fetch_sub(bytes, Relaxed);
        let all = self.budget.reserved.fetch_sub(bytes, Relaxed);
        self.budget.changed(all, all - bytes);
    }
}

impl Reservation {
    pub fn new(account: Arc<Account>) -> Reservation {
        Reservation { account, bytes: 0 }
    }

    /// For memory that the query cannot do without.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        if self.resize_within(bytes as u64, 1) {
            return Ok(());
        }
        let (wanted, Account { limit, reserved, .. }) = (bytes as u64 - self.bytes, &*self.account);
        Err(error!(OutOfMemory, "out of memory")
            .with_detail(format!(
                "The query holds {} of at most {limit} bytes and needs {wanted} more.",
                reserved.load(Relaxed)
            ))
            .with_hint("Raise oribi.query_memory or the server's --memory, or run fewer queries at once."))
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.bytes as usize + bytes)
    }

    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        self.resize(bytes.max(self.bytes as usize))
    }

    /// For data that can go to disk instead. It may fill half of the memory: the rest is for working on it.
    pub fn resize_if_spare(&mut self, bytes: usize) -> bool {
        self.resize_within(bytes as u64, 2)
    }

    fn resize_within(&mut self, bytes: u64, divisor: u64) -> bool {
        if bytes < self.bytes {
            self.account.release(self.bytes - bytes);
        } else if bytes > self.bytes && (Fault::Reserve.strikes() || !self.account.take(bytes - self.bytes, divisor)) {
            return false;
        }
        self.bytes = bytes;
        true
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize_within(0, 1);
    }
}
