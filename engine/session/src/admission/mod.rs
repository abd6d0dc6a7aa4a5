//! Decides when a query may start.
//!
//! Each pool admits in order of arrival, so nothing starves. Queries that the planner expects to be short have a
//! lane of their own, so that a dashboard does not wait behind a queue of reports.

mod estimate;
mod pool;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use oribi_types::{Result, bail, error};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::estimate::{Demand, History};
use self::pool::DEFAULT_POOL;
pub use self::pool::Pool;
use crate::backend::Backend;
use crate::facts::Facts;
use crate::metrics::METRICS;

/// Enough to keep the threads busy while some queries wait for storage.
const RUNNING_PER_THREAD: usize = 4;
/// A short query's memory is not counted, so it may need at most this fraction of its pool's.
const SHORT_MEMORY_FRACTION: u64 = 64;

pub struct Admission {
    threads: usize,
    memory: u64,
    state: Mutex<State>,
    pub history: History,
}

#[derive(Default)]
struct State {
    pools: Vec<Pool>,
    /// By pool and by whether it is the one for short queries. A lane outlives a change of its pool's limits.
    lanes: HashMap<(String, bool), Lane>,
}

#[derive(Default)]
struct Lane {
    running: usize,
    memory: u64,
    queue: VecDeque<Arc<Notify>>,
}

impl Lane {
    fn wake_first(&self) {
        self.queue.front().inspect(|first| first.notify_one());
    }
}

/// A place in a queue, and then among the running. Dropping it gives the place up.
pub struct Ticket {
    admission: Arc<Admission>,
    backend: Arc<Backend>,
    lane: (String, bool),
    memory: u64,
    /// `None` once admitted.
    turn: Option<Arc<Notify>>,
}

impl Admission {
    pub fn new(pools: Vec<Pool>, threads: usize, memory: u64) -> Arc<Admission> {
        let admission = Admission { threads, memory, state: Mutex::default(), history: History::default() };
        admission.configure(pools);
        Arc::new(admission)
    }

    /// Replaces the pools. Queries that run or wait keep their places.
    pub fn configure(&self, mut pools: Vec<Pool>) {
        if pools.iter().all(|pool| pool.name != DEFAULT_POOL) {
            pools.push(Pool::named(DEFAULT_POOL));
        }
        let mut state = self.state.lock();
        state.pools = pools;
        state.lanes.values().for_each(Lane::wake_first);
    }

    /// The pool that `oribi.pool` names or, if it names none, the one for the session's role.
    pub fn pool(&self, facts: &Facts) -> Result<Pool> {
        let (state, snapshot) = (self.state.lock(), &facts.snapshot);
        let is_member =
            |name: &String| snapshot.role(name).is_some_and(|role| snapshot.is_member(facts.role, role.oid));
        let is_assigned = |pool: &Pool| pool.roles.iter().any(is_member);
        let assigned = state.pools.iter().find(|pool| is_assigned(pool));
        let name = match facts.values.get("oribi.pool") {
            "" => assigned.map_or(DEFAULT_POOL, |pool| &pool.name),
            name => name,
        };
        let Some(pool) = state.pools.iter().find(|pool| pool.name == name) else {
            bail!(UndefinedObject, "pool \"{name}\" does not exist");
        };
        if !(is_assigned(pool) || assigned.is_none() && pool.roles.is_empty() || snapshot.is_superuser(facts.role)) {
            bail!(InsufficientPrivilege, "permission denied for pool {name}");
        }
        Ok(pool.clone())
    }

    pub async fn admit(self: &Arc<Self>, pool: &Pool, demand: &Demand, backend: &Arc<Backend>) -> Result<Ticket> {
        let limit = pool.memory.unwrap_or(self.memory);
        let short = demand.is_short && demand.memory <= limit / SHORT_MEMORY_FRACTION && pool.short != Some(0);
        let (lane, turn) = ((pool.name.clone(), short), Arc::new(Notify::new()));
        let waiting = {
            let mut state = self.state.lock();
            let queue = &mut state.lanes.entry(lane.clone()).or_default().queue;
            queue.push_back(turn.clone());
            queue.len()
        };
        METRICS.queued.inc();
        let memory = if short { 0 } else { demand.memory.min(limit) };
        let mut ticket =
            Ticket { admission: self.clone(), backend: backend.clone(), lane, memory, turn: Some(turn.clone()) };
        let deadline = tokio::time::Instant::now() + pool.wait;
        while let Some(obstacle) = ticket.try_start(pool) {
            if waiting > pool.queue {
                bail!(
                    ConfigurationLimitExceeded,
                    "the queue of pool \"{}\" is full ({} queries)",
                    pool.name,
                    pool.queue
                );
            }
            backend.activity.lock().queued = Some(obstacle);
            tokio::time::timeout_at(deadline, turn.notified()).await.map_err(|_| {
                error!(QueryCanceled, "canceling statement after waiting {:?} in pool \"{}\"", pool.wait, pool.name)
            })?;
        }
        Ok(ticket)
    }
}

impl Pool {
    /// The most memory that one of its queries may use.
    pub(crate) fn query_memory(&self) -> Option<u64> {
        self.memory
    }
}

impl Ticket {
    /// Starts the query, or gives what is in its way, as `pg_stat_activity` shows it.
    fn try_start(&mut self, pool: &Pool) -> Option<&'static str> {
        let State { pools, lanes } = &mut *self.admission.state.lock();
        let (lane, turn) = (lanes.get_mut(&self.lane)?, self.turn.as_ref()?);
        let pool = pools.iter().find(|current| current.name == pool.name).unwrap_or(pool);
        let running = pool.running.unwrap_or(RUNNING_PER_THREAD * self.admission.threads);
        let slots = if self.lane.1 { pool.short.unwrap_or(running).max(1) } else { running };
        if lane.queue.front().is_some_and(|first| !Arc::ptr_eq(first, turn)) {
            return Some("PoolQueue");
        } else if lane.running >= slots {
            return Some("PoolRunning");
        } else if lane.running > 0 && lane.memory + self.memory > pool.memory.unwrap_or(self.admission.memory) {
            return Some("PoolMemory");
        }
        lane.queue.pop_front();
        lane.running += 1;
        lane.memory += self.memory;
        lane.wake_first();
        self.turn = None;
        self.leave_queue();
        None
    }

    fn leave_queue(&self) {
        METRICS.queued.dec();
        self.backend.activity.lock().queued = None;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut state = self.admission.state.lock();
        let Some(lane) = state.lanes.get_mut(&self.lane) else { return };
        match &self.turn {
            Some(turn) => {
                lane.queue.retain(|waiting| !Arc::ptr_eq(waiting, turn));
                self.leave_queue();
            }
            None => (lane.running, lane.memory) = (lane.running - 1, lane.memory - self.memory),
        }
        lane.wake_first();
    }
}
