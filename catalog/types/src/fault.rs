//! Failures on demand, for tests of what follows them.
//!
//! `ORIBI_FAULTS=read=500,spill=100` fails every 500th read of a file and every 100th write to a spill file.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Result, bail};

#[derive(Clone, Copy)]
pub enum Fault {
    Read,
    Write,
    Reserve,
    Spill,
    Compile,
}

/// In the order of [`Fault`].
const NAMES: [&str; 5] = ["read", "write", "reserve", "spill", "compile"];

/// For each fault that is asked for, its period and the number of its chances so far.
static SCHEDULES: LazyLock<[Option<(u64, AtomicU64)>; NAMES.len()]> = LazyLock::new(|| {
    let asked = std::env::var("ORIBI_FAULTS").unwrap_or_default();
    let period = |name| asked.split(',').find_map(|fault| fault.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
    NAMES.map(|name| period(name).map(|period| (period, AtomicU64::new(1))))
});

impl Fault {
    pub fn strikes(self) -> bool {
        let schedule = SCHEDULES[self as usize].as_ref();
        schedule.is_some_and(|(period, chances)| chances.fetch_add(1, Ordering::Relaxed).is_multiple_of(*period))
    }

    /// An I/O error, if it strikes.
    pub fn check(self) -> Result<()> {
        if self.strikes() {
            bail!(IoError, "a {} failed because ORIBI_FAULTS asks for it", NAMES[self as usize]);
        }
        Ok(())
    }
}
