//! The executor's public face: start a fragment, read its rows, drop it to cancel.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema};
use futures::future::{BoxFuture, Fuse, FusedFuture, poll_fn};
use futures::{FutureExt, TryStreamExt};
use oribi_catalog::Footers;
use oribi_codegen::Compiler;
use oribi_functions::{Context, Lease};
use oribi_planner::optimize::{KeySample, Observation, Observations};
use oribi_planner::plan::{ExchangeId, Fragment, Profile};
use oribi_snapshot::Table;
use oribi_types::{Result, error};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use crate::cache::ColumnCache;
use crate::data::Batch;
use crate::exchange::{self, Instance, Role};
use crate::memory::{Account, Budget, Reservation};
use crate::meter::{Meter, Monitor};
use crate::observe::Observer;
use crate::pipeline::{Builder, Task, panicked};
use crate::query::{Query, Resources};
use crate::spill::SpillSpace;

/// Plans and expressions are walked by recursion, to the depth that the binder allows.
pub const STACK_BYTES: usize = 64 << 20;
/// Batches that wait for a slow reader before the query stops to wait too.
const QUEUED_BATCHES: usize = 2;

type Work = BoxFuture<'static, Result<()>>;

pub struct Config {
    pub threads: usize,
    /// Bytes for queries and the column cache together.
    pub memory: u64,
    /// Where spill files go, in turn. With none, the system's temporary folder.
    pub spill_folders: Vec<PathBuf>,
}

/// The query threads, memory budget, column cache and compiled code of one server.
pub struct Executor {
    /// CPU work has a runtime of its own, so that logins, cancels and metrics answer under full load.
    runtime: Option<Runtime>,
    resources: Arc<Resources>,
    observer: Arc<Observer>,
}

/// A running fragment. Dropping it cancels the work and frees all that it held.
pub struct Execution {
    batches: mpsc::Receiver<RecordBatch>,
    driver: Fuse<Work>,
    /// The driver's, which follows the last batch.
    outcome: Result<()>,
    query: Arc<Query>,
}

impl Executor {
    pub fn new(config: Config, footers: Arc<Footers>) -> Result<Self> {
        let no_threads = |cause| error!(OutOfMemory, "could not start the query threads: {cause}");
        let threads = config.threads.max(1);
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        #[cfg(target_os = "linux")]
        crate::cores::spread(&mut builder, threads);
        let runtime = builder
            .worker_threads(threads)
            .thread_name(crate::pipeline::THREAD_NAME)
            .thread_stack_size(STACK_BYTES)
            // A new query starts at the next yield, and does not wait behind a long one's morsels.
            .global_queue_interval(1)
            .enable_time()
            .build()
            .map_err(no_threads)?;
        let cache = Arc::new(ColumnCache::new(config.memory));
        let resources = Resources {
            threads,
            footers,
            budget: Arc::new(Budget::new(config.memory, cache.clone())),
            spill: SpillSpace::new(config.spill_folders),
            compiler: Compiler::start().map_err(no_threads)?,
            cache,
        };
        let resources = Arc::new(resources);
        let observer = Arc::new(Observer::new(resources.clone(), runtime.handle().clone()));
        Ok(Executor { runtime: Some(runtime), resources, observer })
    }

    pub fn threads(&self) -> usize {
        self.resources.threads
    }

    /// Starts a fragment. Only a `timed` one measures its plan's nodes.
    pub fn execute(&self, fragment: Arc<Fragment>, context: Arc<dyn Context>, timed: bool) -> Execution {
        let query = Arc::new(Query::new(self.resources.clone(), fragment, context, timed));
        let _runtime = self.runtime().enter();
        Execution::start(Builder::new(&query), None)
    }

    /// As [`execute`](Self::execute), for a fragment that takes less time than waking a query thread. It runs on the
    /// thread that reads it, and so must not block; work that does turn out large is still shared with the others.
    pub fn execute_here(&self, fragment: Arc<Fragment>, context: Arc<dyn Context>, timed: bool) -> Execution {
        let query = Arc::new(Query::new(self.resources.clone(), fragment, context, timed));
        let runtime = self.runtime().handle().clone();
        Execution::new(Builder::new(&query), None, |work| {
            let mut work = AssertUnwindSafe(work).catch_unwind();
            let driver = poll_fn(move |context| {
                let _runtime = runtime.enter();
                work.poll_unpin(context)
            });
            driver.map(|outcome| outcome.unwrap_or_else(|panic| Err(panicked(panic)))).boxed()
        })
    }

    /// Takes this node's part in a fragment that has exchanges. Nothing runs until the instance is read.
    pub fn join(&self, fragment: Arc<Fragment>, context: Arc<dyn Context>, timed: bool, role: Role) -> Instance {
        let query = Arc::new(Query::new(self.resources.clone(), fragment, context, timed));
        Instance::new(query, self.runtime().handle().clone(), role)
    }

    /// Runs CPU-bound work on the query threads; a panic in it becomes an error.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let task = {
            let _runtime = self.runtime().enter();
            Task::spawn(async move { work() })
        };
        task.await
    }

    /// Answers [`Context::reserve`].
    pub fn reserve(&self, bytes: usize) -> Result<Lease> {
        let mut reservation = self.reservation();
        reservation.resize(bytes)?;
        Ok(Box::new(reservation))
    }

    /// A share of the memory budget for work outside any fragment.
    pub(crate) fn reservation(&self) -> Reservation {
        Reservation::new(Arc::new(Account::new(self.resources.budget.clone(), None)))
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("it is taken only on drop")
    }
}

impl Drop for Executor {
    /// A plain drop would block, which is not allowed inside the server's own runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Observations for Executor {
    fn column(&self, table: &Table, index: usize) -> Option<Observation> {
        self.observer.column(table, index)
    }

    fn keys(&self, table: &Table, indexes: &[usize]) -> Option<KeySample> {
        self.observer.keys(table, indexes)
    }

    fn is_unique(&self, table: &Table, index: usize) -> bool {
        self.observer.is_unique(table, index)
    }
}

impl Execution {
    /// Runs the stage under an exchange, or with `None` the top of the plan. Call it within the query threads' runtime.
    pub(crate) fn start(builder: Builder, exchange: Option<ExchangeId>) -> Execution {
        Execution::new(builder, exchange, |work| Task::spawn(work).boxed())
    }

    fn new(builder: Builder, exchange: Option<ExchangeId>, run: impl FnOnce(Work) -> Work) -> Execution {
        let (query, (sender, batches)) = (builder.query.clone(), mpsc::channel(QUEUED_BATCHES));
        Execution { batches, driver: run(drive(builder, exchange, sender).boxed()).fuse(), outcome: Ok(()), query }
    }

    /// The next rows, each column in its type's layout. The work waits while nobody asks. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            tokio::select! {
                biased;
                Some(batch) = self.batches.recv() => return Ok(Some(batch)),
                outcome = &mut self.driver, if !self.driver.is_terminated() => self.outcome = outcome,
                else => return std::mem::replace(&mut self.outcome, Ok(())).map(|()| None),
            }
        }
    }

    pub fn profile(&self) -> Profile {
        self.query.monitor.profile()
    }

    pub fn monitor(&self) -> Arc<Monitor> {
        self.query.monitor.clone()
    }
}

async fn drive(mut builder: Builder, exchange: Option<ExchangeId>, sender: mpsc::Sender<RecordBatch>) -> Result<()> {
    let fragment = builder.query.fragment.clone();
    let (plan, ids) = match exchange.map(|id| exchange::find(&fragment, id)).transpose()? {
        Some((_, exchange)) => (&*exchange.input, exchange::sent_ids(exchange)),
        None => (&fragment.plan, fragment.output.clone()),
    };
    let mut stream = builder.stage_stream(plan, &ids).await?;
    // Gathering the values is a stage, so that all threads share it.
    stream.map(&Meter::default(), move |batch| {
        Ok(Batch::new(batch.rows, ids.iter().map(|&id| (id, batch.column(id).array().into()))))
    });
    let mut batches = stream.in_order();
    let mut schema = None;
    while let Some(batch) = batches.try_next().await? {
        let arrays: Vec<_> = batch.columns.iter().map(|(_, column)| column.array()).collect();
        let schema = schema.get_or_insert_with(|| {
            let fields = arrays.iter().map(|array| Field::new("", array.data_type().clone(), true));
            Arc::new(Schema::new(fields.collect::<Vec<_>>()))
        });
        let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
        if sender.send(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?).await.is_err() {
            break;
        }
    }
    Ok(())
}
