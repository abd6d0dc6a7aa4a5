//! One statement, from its start to when it is forgotten.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use oribi_planner::explain::{Format, explain};
use oribi_planner::plan::{Fragment, Profile};
use oribi_planner::sql::ExplainOptions;
use oribi_snapshot::Oid;
use oribi_types::text::Style;
use oribi_types::{Error, Result, SqlState};
use parking_lot::Mutex;

use super::text::{shown, shown_error};
use crate::backend::{self, Backend};
use crate::metrics::{METRICS, Raised};

/// A plan whose text is longer is not kept.
const MAX_PRINTED_PLAN_BYTES: usize = 1 << 20;

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

/// Numbers statements from a random multiple of a billion, so that no other node is likely to use the same id at the
/// same time. The ids stay exact in JavaScript.
pub fn number_apart() {
    NEXT_ID.fetch_add(rand::random_range(1..1_000_000) * 1_000_000_000, Ordering::Relaxed);
}

type Probe = Box<dyn Fn() -> Profile + Send + Sync>;

pub struct Record {
    /// Counts up in each process. Zero for the statements of a session that only observes.
    pub id: u64,
    pub pid: i32,
    pub user: Oid,
    pub user_name: Arc<str>,
    pub database: Arc<str>,
    pub application: Arc<str>,
    pub text: Box<str>,
    /// In microseconds since 1970.
    pub started: i64,
    clock: Instant,
    progress: Mutex<Progress>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Running,
    Finished,
    Failed,
    Cancelled,
}

/// How far a statement has come.
#[derive(Clone, Default)]
pub struct Status {
    pub state: State,
    pub pool: Option<Arc<str>>,
    pub duration: Duration,
    pub queued: Duration,
    /// Those sent so far or, at the end, those that the command tag counts.
    pub rows: Option<u64>,
    /// The operators' time, summed over threads.
    pub cpu: Duration,
    pub peak_memory: u64,
    pub spilled_bytes: u64,
    pub error: Option<(SqlState, Arc<str>)>,
}

#[derive(Default)]
struct Progress {
    /// Without the wait and the run that are under way.
    status: Status,
    waiting_since: Option<Instant>,
    running: Option<Raised>,
    probe: Option<Probe>,
    /// Of a statement that runs several, the last.
    plan: Option<Plan>,
}

#[derive(Clone)]
enum Plan {
    Whole { fragment: Arc<Fragment>, style: Style, profile: Option<Profile> },
    Printed(Arc<str>),
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            State::Running => "running",
            State::Finished => "finished",
            State::Failed => "failed",
            State::Cancelled => "cancelled",
        }
    }
}

impl Status {
    fn add(&mut self, profile: &Profile) {
        self.cpu += profile.nodes.iter().map(|node| node.time).sum::<Duration>();
        self.peak_memory = self.peak_memory.max(profile.peak_memory);
        self.spilled_bytes += profile.spilled_bytes;
    }
}

impl Progress {
    /// Closes the books of the wait or the run that is under way.
    fn settle(&mut self) {
        self.status.queued += self.waiting_since.take().map(|since| since.elapsed()).unwrap_or_default();
        let Some(measured) = self.probe.take().map(|probe| probe()) else { return };
        self.status.add(&measured);
        if let Some(Plan::Whole { profile, .. }) = &mut self.plan {
            *profile = Some(measured);
        }
    }

    fn begin(&mut self, fragment: &Arc<Fragment>, style: &Style) {
        self.settle();
        self.plan = Some(Plan::Whole { fragment: fragment.clone(), style: style.clone(), profile: None });
    }
}

impl Record {
    pub(super) fn new(backend: &Backend, sql: &str) -> Record {
        let is_counted = !backend.only_observes;
        let (text, application) = (shown(sql).into(), backend.activity.lock().application.clone());
        Record {
            id: if is_counted { NEXT_ID.fetch_add(1, Ordering::Relaxed) } else { 0 },
            pid: backend.pid,
            user: backend.user,
            user_name: backend.user_name.clone(),
            database: backend.database_name.clone(),
            application,
            text,
            started: backend::now(),
            clock: Instant::now(),
            progress: Mutex::new(Progress {
                running: is_counted.then(|| Raised::new(&METRICS.running)),
                ..Progress::default()
            }),
        }
    }

    pub(super) fn is_counted(&self) -> bool {
        self.id > 0
    }

    pub(super) fn queue(&self, pool: &str, fragment: &Arc<Fragment>, style: &Style) {
        let mut progress = self.progress.lock();
        progress.begin(fragment, style);
        (progress.status.pool, progress.waiting_since) = (Some(pool.into()), Some(Instant::now()));
        progress.running = None;
    }

    pub(super) fn leave_queue(&self) {
        let mut progress = self.progress.lock();
        // A cursor's wait may outlast the statement that began it.
        if progress.status.state == State::Running {
            progress.settle();
            progress.running = Some(Raised::new(&METRICS.running));
        }
    }

    pub(super) fn run(&self, fragment: &Arc<Fragment>, style: &Style, probe: Probe) {
        let mut progress = self.progress.lock();
        progress.begin(fragment, style);
        progress.probe = Some(probe);
    }

    pub fn add_rows(&self, rows: usize) {
        *self.progress.lock().status.rows.get_or_insert(0) += rows as u64;
    }

    pub(super) fn end(&self, outcome: Result<Option<&str>, &Error>) -> Status {
        let mut progress = self.progress.lock();
        progress.settle();
        progress.running = None;
        let status = &mut progress.status;
        status.duration = self.clock.elapsed();
        status.state = match outcome.map_err(|error| error.state) {
            Ok(_) => State::Finished,
            Err(SqlState::QueryCanceled | SqlState::AdminShutdown | SqlState::ConnectionFailure) => State::Cancelled,
            Err(_) => State::Failed,
        };
        match outcome {
            Ok(tag) => status.rows = tag.and_then(|tag| tag.rsplit(' ').next()?.parse().ok()).or(status.rows),
            Err(error) => status.error = Some((error.state, shown_error(error, &self.text).into())),
        }
        status.clone()
    }

    pub fn status(&self) -> Status {
        let progress = self.progress.lock();
        let mut status = progress.status.clone();
        if status.state == State::Running {
            status.duration = self.clock.elapsed();
            status.queued += progress.waiting_since.map(|since| since.elapsed()).unwrap_or_default();
            progress.probe.as_ref().inspect(|probe| status.add(&probe()));
        }
        status
    }

    pub(super) fn failed_or_took(&self, duration: Duration) -> bool {
        let status = &self.progress.lock().status;
        status.state == State::Failed || status.duration >= duration
    }

    pub fn has_plan(&self) -> bool {
        self.progress.lock().plan.is_some()
    }

    /// As `EXPLAIN (ANALYZE, FORMAT JSON)` would give it. Once the statement has ended, the text takes the plan's place.
    pub fn plan(&self) -> Option<Arc<str>> {
        let progress = self.progress.lock();
        let (fragment, style, profile) = match progress.plan.clone()? {
            Plan::Printed(text) => return Some(text),
            Plan::Whole { fragment, style, profile } => (fragment, style, profile),
        };
        let profile = profile.or_else(|| progress.probe.as_ref().map(|probe| probe()));
        let has_ended = progress.status.state != State::Running;
        drop(progress);
        let text = print(&fragment, profile.as_ref(), &style);
        if has_ended {
            self.progress.lock().plan = text.clone().map(Plan::Printed);
        }
        text
    }

    pub(super) fn forget_plan(&self) {
        self.progress.lock().plan = None;
    }
}

fn print(fragment: &Fragment, profile: Option<&Profile>, style: &Style) -> Option<Arc<str>> {
    let options = ExplainOptions {
        analyze: profile.is_some(),
        verbose: false,
        costs: true,
        timing: true,
        summary: false,
        format: Format::Json,
    };
    // Our bug in printing one plan must not stop the thread that frees all the others.
    let text = catch_unwind(AssertUnwindSafe(|| explain(fragment, profile, &options, style).concat())).ok()?;
    (text.len() <= MAX_PRINTED_PLAN_BYTES).then(|| text.into())
}
