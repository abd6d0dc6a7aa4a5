//! What all the operators of one running fragment share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use futures::future::try_join_all;
use oribi_catalog::Footers;
use oribi_codegen::Compiler;
use oribi_functions::{ColumnId, Context};
use oribi_planner::plan::{Fragment, Plan, Settings};
use oribi_types::Result;
use parking_lot::{Mutex, MutexGuard};

use crate::cache::ColumnCache;
use crate::memory::{Account, Budget, Reservation};
use crate::meter::{Meter, Monitor};
use crate::pipeline::{Pace, Task};
use crate::spill::{SpillFile, SpillSpace};

/// Work on fewer rows is done before another thread could wake up to help.
const PARALLEL_ROWS: usize = 16_384;

/// What all queries share.
pub(crate) struct Resources {
    pub threads: usize,
    pub footers: Arc<Footers>,
    pub budget: Arc<Budget>,
    pub cache: Arc<ColumnCache>,
    pub spill: SpillSpace,
    pub compiler: Compiler,
}

pub(crate) struct Query {
    pub resources: Arc<Resources>,
    pub fragment: Arc<Fragment>,
    pub context: Arc<dyn Context>,
    pub spill_files: PerThread<Option<Arc<SpillFile>>>,
    account: Arc<Account>,
    pub monitor: Arc<Monitor>,
    last_id: AtomicU32,
}

/// Scratch state for each query thread, so that shared operators need no contended lock.
pub(crate) struct PerThread<T>(Box<[Mutex<T>]>);

impl Query {
    pub fn new(resources: Arc<Resources>, fragment: Arc<Fragment>, context: Arc<dyn Context>, timed: bool) -> Query {
        let account = Arc::new(Account::new(resources.budget.clone(), fragment.settings.query_memory));
        Query {
            monitor: Arc::new(Monitor::new(&fragment.plan, timed, resources.threads, account.clone())),
            account,
            spill_files: PerThread::new(resources.threads),
            last_id: AtomicU32::new(u32::MAX),
            resources,
            fragment,
            context,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.fragment.settings
    }

    pub fn threads(&self) -> usize {
        self.resources.threads
    }

    pub fn reservation(&self) -> Reservation {
        Reservation::new(self.account.clone())
    }

    /// For row groups being decoded. Their size is the file's choice, so only the server's limit applies.
    pub fn scan_reservation(&self) -> Reservation {
        Reservation::new(Arc::new(Account::new(self.resources.budget.clone(), None)))
    }

    /// The bytes that one thread may work on at once, when the data is cut into partitions to fit.
    pub fn working_memory(&self) -> usize {
        self.account.limit() as usize / 4 / self.threads()
    }

    /// An id for a column that the executor adds. They count down, away from the planner's.
    pub fn scratch_id(&self) -> ColumnId {
        ColumnId(self.last_id.fetch_sub(1, Ordering::Relaxed))
    }

    pub fn meter(&self, plan: &Plan) -> Meter {
        self.monitor.meter(plan)
    }

    /// Maps `items` in order, on all threads if they cover enough `rows`.
    pub async fn parallel<T: Send + 'static, R: Send + 'static>(
        &self,
        rows: usize,
        meter: &Meter,
        items: Vec<T>,
        work: impl Fn(T) -> Result<R> + Send + Sync + 'static,
    ) -> Result<Vec<R>> {
        let workers = self.threads().min(items.len());
        if rows < PARALLEL_ROWS {
            return meter.time(|| items.into_iter().map(work).collect());
        }
        let shared = Arc::new((Mutex::new(items.into_iter().enumerate()), work, meter.clone()));
        let worker = |_| {
            let shared = shared.clone();
            Task::spawn(async move {
                let (items, work, meter) = &*shared;
                let next = || items.lock().next();
                let (mut done, mut pace) = (Vec::new(), Pace::start());
                while let Some((index, item)) = next() {
                    done.push((index, meter.time(|| work(item))?));
                    pace.step().await;
                }
                Ok(done)
            })
        };
        let mut done: Vec<_> = try_join_all((0..workers).map(worker)).await?.into_iter().flatten().collect();
        done.sort_unstable_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        self.resources.compiler.catch_up();
    }
}

impl<T: Default> PerThread<T> {
    pub fn new(threads: usize) -> Self {
        PerThread((0..threads).map(|_| Mutex::default()).collect())
    }

    pub fn mine(&self) -> MutexGuard<'_, T> {
        // A thread that replaced a sleeping one may share its place with another, and then takes a free one.
        let own = &self.0[thread_index() % self.0.len()];
        own.try_lock().or_else(|| self.0.iter().find_map(Mutex::try_lock)).unwrap_or_else(|| own.lock())
    }
}

/// Threads are numbered in the order in which they first ask.
pub(crate) fn thread_index() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static INDEX: usize = THREADS.fetch_add(1, Ordering::Relaxed));
    INDEX.with(|index| *index)
}
