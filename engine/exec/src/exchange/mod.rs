//! One node's part in a query that runs on several.
//!
//! Every node has the whole plan, and runs a stage of it when somebody first reads that stage's exchange. Rows leave as
//! `parcels`, through an `outbox`; the caller carries them to their readers. Joins tell scans in other stages of
//! their keys through `filters`.

mod filters;
mod outbox;
mod parcels;
mod share;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray};
use arrow::buffer::Buffer;
use foldhash::HashMap;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use oribi_functions::ColumnId;
use oribi_planner::plan::{Exchange, ExchangeId, ExchangeKind, Fragment, Plan, SharedId};
use oribi_types::{Error, Result};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use self::filters::Filters;
pub use self::filters::Keys;
use self::outbox::Outbox;
pub use self::share::Share;
use crate::Execution;
use crate::data::{Batch, serial};
use crate::meter::{Meter, Monitor};
use crate::pipeline::{Builder, Shared, Source, Stream, Task, in_batches, panicked};
use crate::query::Query;

/// Encoded batches. The stream ends only if all of them came.
pub type Parcels = BoxStream<'static, Result<Buffer>>;
/// What a stage reads from each of its exchanges. Nothing may start a stage but a poll of its stream.
pub type Inputs = Vec<(ExchangeId, Parcels)>;
/// Writes the rows of an [`ExchangeKind::Write`], and describes the files.
pub type Writer = Box<dyn Fn(Execution) -> BoxFuture<'static, Result<Vec<u8>>> + Send + Sync>;

/// How one node stands to the others in a query.
pub struct Role {
    pub workers: usize,
    /// `None` on a coordinator that is not among the workers.
    pub share: Option<Share>,
    /// The same on all nodes, and unknown to whoever made the data.
    pub seed: u64,
    /// Has [`Instance::receive`] called on every node of the query, this one too. It may lose keys, but never repeat them.
    pub announce: Box<dyn Fn(Keys) + Send + Sync>,
    pub writer: Option<Writer>,
}

/// Dropping it stops its stages and frees all that they held, whoever still has their streams.
pub struct Instance {
    query: Arc<Query>,
    runtime: Handle,
    links: Arc<Links>,
    running: Mutex<HashMap<ExchangeId, Running>>,
}

struct Running {
    outbox: Arc<Outbox>,
    _task: Task<()>,
}

/// What the stages on one node share.
struct Links {
    role: Role,
    filters: Filters,
    /// This node's rows of each CTE.
    kept: Mutex<HashMap<SharedId, Arc<Shared>>>,
}

/// The stage that a builder is building.
pub(crate) struct Stage {
    links: Arc<Links>,
    inputs: Mutex<Inputs>,
    is_on_workers: bool,
}

impl Instance {
    pub(crate) fn new(query: Arc<Query>, runtime: Handle, role: Role) -> Instance {
        let filters = Filters::new(&query.fragment.plan, &role);
        let links = Arc::new(Links { role, filters, kept: Mutex::default() });
        Instance { query, runtime, links, running: Mutex::default() }
    }

    /// Runs the top of the plan, on the coordinator.
    pub fn result(&self, inputs: Inputs) -> Execution {
        let _runtime = self.runtime.enter();
        Execution::start(self.builder(inputs, false), None)
    }

    /// What this node sends through an exchange to one of its readers. The first call starts the stage.
    pub fn output(&self, id: ExchangeId, reader: usize, inputs: impl FnOnce() -> Inputs) -> Result<Parcels> {
        let exchange = find(&self.query.fragment, id)?.1;
        let start = || {
            let outbox = Arc::new(Outbox::new(if exchange.feeds_workers() { self.links.role.workers } else { 1 }));
            let (builder, sent) = (self.builder(inputs(), exchange.workers.is_some()), outbox.clone());
            let _runtime = self.runtime.enter();
            let task = Task::spawn(async move {
                // A panic must not look like the end of the rows.
                let outcome = AssertUnwindSafe(builder.send(id, &sent)).catch_unwind().await;
                sent.finish(outcome.unwrap_or_else(|panic| Err(panicked(panic))));
                Ok(())
            });
            Running { outbox, _task: task }
        };
        Ok(self.running.lock().entry(id).or_insert_with(start).outbox.read(reader))
    }

    pub fn receive(&self, keys: Keys) {
        self.links.filters.receive(keys);
    }

    pub fn monitor(&self) -> Arc<Monitor> {
        self.query.monitor.clone()
    }

    fn builder(&self, inputs: Inputs, is_on_workers: bool) -> Builder {
        let mut builder = Builder::new(&self.query);
        builder.stage = Some(Arc::new(Stage { links: self.links.clone(), inputs: Mutex::new(inputs), is_on_workers }));
        builder
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.running.get_mut().values().for_each(|stage| stage.outbox.abandon());
        self.links.kept.lock().clear();
    }
}

/// An exchange, and its node in the plan.
pub(crate) fn find(fragment: &Fragment, id: ExchangeId) -> Result<(&Plan, &Exchange)> {
    let mut found = None;
    fragment.plan.walk(&mut |plan| found = found.or(plan.as_exchange().filter(|it| it.id == id).map(|it| (plan, it))));
    found.ok_or_else(|| Error::internal(format!("the plan has no {id:?}")))
}

pub(crate) fn sent_ids(exchange: &Exchange) -> Vec<ColumnId> {
    exchange.columns.iter().map(|column| column.id).collect()
}

impl Stage {
    /// The part of each table that this stage scans, unless that is all of it.
    pub fn share(&self) -> Option<Share> {
        self.links.role.share.clone().filter(|_| self.is_on_workers)
    }

    /// On how many nodes it runs.
    pub fn instances(&self) -> usize {
        if self.is_on_workers { self.links.role.workers } else { 1 }
    }

    pub fn keep(&self, id: SharedId, rows: Arc<Shared>) {
        self.links.kept.lock().insert(id, rows);
    }

    pub fn kept(&self, id: SharedId) -> Option<Arc<Shared>> {
        self.links.kept.lock().get(&id).cloned()
    }
}

impl Builder {
    fn stage(&self) -> Result<&Arc<Stage>> {
        self.stage.as_ref().ok_or_else(|| Error::internal("a plan for several nodes is run on one"))
    }

    /// The rows that reach this node through an exchange.
    pub(crate) fn receive(&self, meter: &Meter, exchange: &Exchange, needed: &[ColumnId]) -> Result<Stream> {
        let parcels = self.stage()?.inputs.lock().extract_if(.., |(id, _)| *id == exchange.id).next();
        let (_, parcels) = parcels.ok_or_else(|| Error::internal("an exchange is read twice"))?;
        let ids: Vec<_> = exchange.output().iter().map(|column| column.id).collect();
        let shared = Arc::new((ids, needed.to_vec(), meter.clone()));
        let morsels = parcels.map_ok(move |parcel| {
            let shared = shared.clone();
            let decode = async move {
                let (ids, needed, meter) = &*shared;
                Ok(in_batches(meter.time(|| serial::decode(parcel, ids))?.only(needed)))
            };
            decode.boxed()
        });
        Ok(Stream::new(&self.query, meter, Source { morsels: morsels.boxed(), parallelism: self.query.threads() }))
    }

    /// Runs the stage under an exchange.
    async fn send(mut self, id: ExchangeId, outbox: &Outbox) -> Result<()> {
        let (query, stage) = (self.query.clone(), self.stage()?.clone());
        let (plan, exchange) = find(&query.fragment, id)?;
        let (meter, ids) = (query.meter(plan).timing_only(), sent_ids(exchange));
        match &exchange.kind {
            ExchangeKind::Keep(shared) => {
                let pieces = self.stage_stream(&exchange.input, &ids).await?.collect(&meter).await?;
                stage.keep(*shared, Shared::new(pieces, ids, false));
                Ok(())
            }
            ExchangeKind::Write(report) => {
                let writer =
                    stage.links.role.writer.as_ref().ok_or_else(|| Error::internal("a write has no writer"))?;
                let files = writer(Execution::start(self, Some(id))).await?;
                let files: ArrayRef = Arc::new(BinaryViewArray::from_iter_values([files]));
                outbox.push(None, parcels::pack(&query, &meter, &Batch::new(1, [(report.id, files.into())]))?);
                Ok(())
            }
            _ => self.send_rows(&meter, exchange, &stage.links.role, outbox).await,
        }
    }

    /// As [`stream`](Self::stream) for the top of a stage, whose scans first wait for the filters of other stages.
    pub(crate) async fn stage_stream(&mut self, plan: &Plan, needed: &[ColumnId]) -> Result<Stream> {
        if let Some(stage) = &self.stage {
            self.runtime_filters.extend(stage.links.filters.wait(&self.query, plan).await);
        }
        self.stream(plan, needed).await
    }
}
