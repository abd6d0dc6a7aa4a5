//! Decides when a query may start.
//!
//! Each pool admits in order of arrival, so nothing starves. Queries that the planner expects to be short have a
//! lane of their own, so that a dashboard does not wait behind a queue of reports. In a cluster, the limits that a
//! pool states are [`shared`] by all nodes.

mod estimate;
mod pool;
mod shared;
mod usage;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use oribi_cluster::{Cluster, DEFAULT_GROUP};
use oribi_types::{Result, bail};
use parking_lot::Mutex;
use prometheus::IntGauge;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

pub use self::estimate::{Demand, History};
use self::pool::DEFAULT_POOL;
pub use self::pool::Pool;
use self::shared::{Clock, Elsewhere, RECOUNT, Stamp};
use crate::backend::Backend;
use crate::facts::Facts;
use crate::metrics::METRICS;

/// Enough to keep the threads busy while some queries wait for storage.
const RUNNING_PER_THREAD: usize = 4;
/// A short query's memory is not counted, so it may need at most this fraction of its pool's.
const SHORT_MEMORY_FRACTION: u64 = 64;
/// The most that one query adds to the queued cost, so that a wild estimate cannot overflow the sum.
const MAX_COUNTED_COST: f64 = 1e14;
/// The obstacle of every query in a lane's queue but the first.
const BEHIND_ANOTHER: &str = "PoolQueue";

/// A pool, and whether this is its lane for short queries.
type LaneName = (String, bool);

pub struct Admission {
    threads: usize,
    memory: u64,
    cluster: Option<Arc<Cluster>>,
    state: Mutex<State>,
    pub history: History,
}

#[derive(Default)]
struct State {
    pools: Vec<Pool>,
    /// A lane outlives a change of its pool's limits.
    lanes: HashMap<LaneName, Lane>,
    clock: Clock,
}

#[derive(Default)]
struct Lane {
    running: usize,
    memory: u64,
    queue: VecDeque<Arc<Waiter>>,
    /// Whether another node has counted its queries since one last left.
    is_watched: bool,
}

struct Waiter {
    turn: Notify,
    arrived: Stamp,
    memory: u64,
}

impl Lane {
    fn wake_first(&self) {
        self.queue.front().inspect(|first| first.turn.notify_one());
    }
}

/// A place in a queue, and then among the running. Dropping it gives the place up.
pub struct Ticket {
    admission: Arc<Admission>,
    backend: Arc<Backend>,
    lane: LaneName,
    waiter: Arc<Waiter>,
    /// Its part of its group's queued cost. `None` once admitted.
    queued: Option<(IntGauge, i64)>,
}

impl Admission {
    pub fn new(pools: Vec<Pool>, threads: usize, memory: u64, cluster: Option<Arc<Cluster>>) -> Arc<Admission> {
        let group = cluster.as_ref().map_or_else(|| DEFAULT_GROUP.into(), |cluster| cluster.membership.me().group);
        METRICS.queued_cost.with_label_values(&[group]).set(0);
        let (state, history) = Default::default();
        let admission = Arc::new(Admission { threads, memory, cluster, state, history });
        admission.configure(pools);
        admission.answer_peers();
        admission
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
        let (lane, memory) = ((pool.name.clone(), short), if short { 0 } else { demand.memory.min(limit) });
        let (waiter, waiting) = {
            let mut state = self.state.lock();
            let waiter = Arc::new(Waiter { turn: Notify::new(), arrived: state.clock.tick(), memory });
            let queue = &mut state.lanes.entry(lane.clone()).or_default().queue;
            queue.push_back(waiter.clone());
            (waiter, queue.len())
        };
        let (gauge, cost) = (METRICS.queued_cost.with_label_values(&[&demand.load.0]), demand.load.1);
        let cost = cost.min(MAX_COUNTED_COST) as i64;
        gauge.add(cost);
        METRICS.queued.inc();
        let queued = Some((gauge, cost));
        let mut ticket = Ticket { admission: self.clone(), backend: backend.clone(), lane, waiter, queued };
        let (deadline, mut waiting) = (Instant::now() + pool.wait, Some(waiting));
        loop {
            let pool = &self.current(pool);
            let cluster = self.cluster.as_ref().filter(|_| pool.has_shared_limits());
            let elsewhere = match cluster {
                Some(cluster) => Elsewhere::count(cluster, &ticket.lane, ticket.waiter.arrived).await,
                None => Elsewhere::default(),
            };
            let Some(obstacle) = ticket.try_start(pool, &elsewhere) else { return Ok(ticket) };
            let Pool { name, queue, wait, .. } = pool;
            if waiting.take().is_some_and(|waiting| waiting + elsewhere.waiting > *queue) {
                bail!(ConfigurationLimitExceeded, "the queue of pool \"{name}\" is full ({queue} queries)");
            }
            backend.activity.lock().queued = Some(obstacle);
            let recounts = cluster.is_some() && obstacle != BEHIND_ANOTHER;
            let wake = if recounts { deadline.min(Instant::now() + RECOUNT) } else { deadline };
            if timeout_at(wake, ticket.waiter.turn.notified()).await.is_err() && wake == deadline {
                bail!(QueryCanceled, "canceling statement after waiting {wait:?} in pool \"{name}\"");
            }
        }
    }

    /// A pool with the limits that it has now.
    fn current(&self, pool: &Pool) -> Pool {
        self.state.lock().pools.iter().find(|current| current.name == pool.name).unwrap_or(pool).clone()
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
    fn try_start(&mut self, pool: &Pool, elsewhere: &Elsewhere) -> Option<&'static str> {
        let (mut state, memory) = (self.admission.state.lock(), self.waiter.memory);
        let lane = state.lanes.get_mut(&self.lane)?;
        let slots = if self.lane.1 { pool.short.or(pool.running) } else { pool.running };
        let (running, slots) = match slots {
            Some(slots) => (lane.running + elsewhere.queries, slots.max(1)),
            None => (lane.running, RUNNING_PER_THREAD * self.admission.threads),
        };
        let (used, limit) = match pool.memory {
            Some(limit) => (lane.memory + elsewhere.memory, limit),
            None => (lane.memory, self.admission.memory),
        };
        if lane.queue.front().is_some_and(|first| !Arc::ptr_eq(first, &self.waiter)) {
            return Some(BEHIND_ANOTHER);
        } else if running >= slots {
            return Some("PoolRunning");
        } else if used > 0 && used + memory > limit {
            return Some("PoolMemory");
        }
        lane.queue.pop_front();
        lane.running += 1;
        lane.memory += memory;
        lane.wake_first();
        drop(state);
        self.leave_queue();
        None
    }

    fn leave_queue(&mut self) {
        if let Some((gauge, cost)) = self.queued.take() {
            gauge.sub(cost);
            METRICS.queued.dec();
            self.backend.activity.lock().queued = None;
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(lane) = self.admission.state.lock().lanes.get_mut(&self.lane) {
            match self.queued {
                Some(_) => lane.queue.retain(|waiter| !Arc::ptr_eq(waiter, &self.waiter)),
                None => (lane.running, lane.memory) = (lane.running - 1, lane.memory - self.waiter.memory),
            }
            lane.wake_first();
            if std::mem::take(&mut lane.is_watched) {
                self.admission.wake_peers(&self.lane);
            }
        }
        self.leave_queue();
    }
}
