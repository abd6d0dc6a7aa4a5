//! What this node's statements do and did, for `oribi_queries`, the metrics and the log.
//!
//! A statement's [`Record`] hangs on its session's backend while it runs, and then moves to the [`History`]. Nothing
//! is printed on a statement's own time: its plan is kept whole for a moment, until a thread of the history's turns it
//! into text and so lets go of the tables, files and literals that it names.

mod log;
mod record;
mod text;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use oribi_planner::plan::{Fragment, Profile};
use oribi_types::{Error, Result, error};
use parking_lot::Mutex;

pub use self::record::{Record, State, number_apart};
pub use self::text::shown;
use crate::facts::{Facts, Shared};
use crate::metrics::METRICS;

const MAX_RECENT: usize = 1000;
/// Slow and failed statements are kept beyond those, so that a flood of quick ones does not hide them.
const MAX_NOTABLE: usize = 200;
const SLOW: Duration = Duration::from_secs(1);
/// The text of all kept plans together.
const MAX_PLAN_BYTES: usize = 32 << 20;
const PRINT_INTERVAL: Duration = Duration::from_secs(1);
/// Bounds the work of printing: in one interval, only the last so many quick statements keep their plans.
const MAX_QUICK_PLANS: usize = 100;
const QUICK: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct History(Mutex<Ended>);

/// Each queue has its oldest first.
#[derive(Default)]
struct Ended {
    recent: VecDeque<Arc<Record>>,
    notable: VecDeque<Arc<Record>>,
    /// The quick statements whose plans are still whole.
    unprinted: VecDeque<Arc<Record>>,
    has_new_plans: bool,
}

impl History {
    /// Starts the thread that prints plans, which ends when the history is dropped.
    pub fn start() -> Result<Arc<History>> {
        let history = Arc::new(History::default());
        let weak = Arc::downgrade(&history);
        let print = move || {
            while weak.upgrade().map(|history| history.print_plans()).is_some() {
                std::thread::sleep(PRINT_INTERVAL);
            }
        };
        let thread = std::thread::Builder::new().name("oribi-history".into()).stack_size(oribi_planner::STACK_SIZE);
        thread.spawn(print).map_err(|cause| error!(OutOfMemory, "could not start a thread: {cause}"))?;
        Ok(history)
    }

    /// The statements that have ended, oldest first.
    pub fn records(&self) -> Vec<Arc<Record>> {
        let ended = self.0.lock();
        ended.notable.iter().chain(&ended.recent).cloned().collect()
    }

    pub fn find(&self, id: u64) -> Option<Arc<Record>> {
        let ended = self.0.lock();
        ended.recent.iter().chain(&ended.notable).find(|record| record.id == id).cloned()
    }

    fn add(&self, record: Arc<Record>, duration: Duration) {
        let has_plan = record.has_plan();
        let mut ended = self.0.lock();
        ended.has_new_plans |= has_plan;
        let is_quick = has_plan && duration < QUICK;
        let crowded_out = is_quick.then(|| push(&mut ended.unprinted, record.clone(), MAX_QUICK_PLANS)).flatten();
        let mut forgotten = push(&mut ended.recent, record, MAX_RECENT);
        if let Some(old) = forgotten.take_if(|old| old.failed_or_took(SLOW)) {
            forgotten = push(&mut ended.notable, old, MAX_NOTABLE);
        }
        // Freeing a plan takes a while, and other sessions wait for the lock.
        drop(ended);
        drop(forgotten);
        crowded_out.inspect(|record| record.forget_plan());
    }

    fn print_plans(&self) {
        let mut ended = self.0.lock();
        if !std::mem::take(&mut ended.has_new_plans) {
            return;
        }
        ended.unprinted.clear();
        drop(ended);
        let mut bytes = 0;
        for record in self.records().iter().rev() {
            bytes += record.plan().map_or(0, |text| text.len());
            if bytes > MAX_PLAN_BYTES {
                record.forget_plan();
            }
        }
    }
}

/// Gives the record that no longer fits.
fn push(queue: &mut VecDeque<Arc<Record>>, record: Arc<Record>, limit: usize) -> Option<Arc<Record>> {
    queue.push_back(record);
    if queue.len() > limit { queue.pop_front() } else { None }
}

/// Shows a statement as running until it ends.
pub struct Running {
    session: Arc<Shared>,
    record: Arc<Record>,
}

impl Running {
    pub fn start(session: &Arc<Shared>, sql: &str) -> Running {
        let record = Arc::new(Record::new(&session.backend, sql));
        if record.is_counted() {
            let mut activity = session.backend.activity.lock();
            (activity.record, activity.last_id) = (Some(record.clone()), record.id);
        }
        Running { session: session.clone(), record }
    }

    /// `outcome` holds the command tag, unless rows are left to be fetched.
    pub fn end(self, outcome: Result<Option<&str>, &Error>) {
        let status = self.record.end(outcome);
        log::statement(&self.record, &status, self.session.values().duration("log_min_duration_statement"));
        if self.record.is_counted() {
            METRICS.count(status.state, status.duration);
            self.session.engine.history.add(self.record.clone(), status.duration);
        }
    }
}

impl Drop for Running {
    /// By now it is in the history, so whoever looks there second does not miss it.
    fn drop(&mut self) {
        self.session.backend.activity.lock().record = None;
    }
}

/// Counts a statement's time as queued until it is dropped.
pub struct Waiting(Option<Arc<Record>>);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.as_ref().inspect(|record| record.leave_queue());
    }
}

/// Notes that the session's statement asks `pool` to admit `fragment`.
pub fn queued(facts: &Facts, pool: &str, fragment: &Arc<Fragment>) -> Waiting {
    Waiting(facts.session.backend.record().inspect(|record| record.queue(pool, fragment, &facts.values.style)))
}

/// Notes that the session's statement runs `fragment`, of which `profile` gives the measurements so far.
pub fn running(facts: &Facts, fragment: &Arc<Fragment>, profile: impl Fn() -> Profile + Send + Sync + 'static) {
    if let Some(record) = facts.session.backend.record() {
        record.run(fragment, &facts.values.style, Box::new(profile));
    }
}
