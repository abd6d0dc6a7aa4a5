//! How full each pool is.

use std::time::Duration;

use super::{Admission, RUNNING_PER_THREAD};

/// A pool's two lanes together, and its limits with their defaults filled in.
pub struct Usage {
    pub name: String,
    pub running: usize,
    pub queued: usize,
    pub memory: u64,
    pub max_running: usize,
    pub max_short: usize,
    pub max_memory: u64,
    pub max_queued: usize,
    pub max_wait: Duration,
    pub roles: Vec<String>,
}

impl Admission {
    /// The server's `--memory`.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    pub fn usage(&self) -> Vec<Usage> {
        let state = self.state.lock();
        let usage = state.pools.iter().map(|pool| {
            let lanes = || state.lanes.iter().filter(|((name, _), _)| *name == pool.name).map(|(_, lane)| lane);
            let max_running = pool.running.unwrap_or(RUNNING_PER_THREAD * self.threads);
            Usage {
                name: pool.name.clone(),
                running: lanes().map(|lane| lane.running).sum(),
                queued: lanes().map(|lane| lane.queue.len()).sum(),
                memory: lanes().map(|lane| lane.memory).sum(),
                max_running,
                max_short: pool.short.unwrap_or(max_running),
                max_memory: pool.memory.unwrap_or(self.memory),
                max_queued: pool.queue,
                max_wait: pool.wait,
                roles: pool.roles.clone(),
            }
        });
        usage.collect()
    }
}
