//! Starts a query on its nodes, watches them, and reads the result.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use bytes::Bytes;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_distributed::{DistributedExec, DistributedExt, RouteTasksEvent, RouteTasksEventResponse};
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use oribi_exec::{Execution, Inputs};
use oribi_functions::Context;
use oribi_planner::plan::{Fragment, Node, Plan, Profile};
use oribi_snapshot::{FileSet, Table, TableData};
use oribi_types::{Error, Result};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::facts::Facts;
use super::tree::{FragmentExec, Tree};
use super::worker::{Measure, Open, Opened, Terms};
use super::{Stages, channel, is_lost_node, lost_node};
use crate::{Blob, Group, Member, wire};

/// A finished query does not wait longer than this to learn what its workers measured.
const MAX_MEASURING: Duration = Duration::from_secs(2);

pub struct Dispatch {
    /// Distributed over as many workers as the group has members.
    pub fragment: Arc<Fragment>,
    pub group: Group,
    pub context: Arc<dyn Context>,
    pub is_timed: bool,
    /// For a plan that ends in a write: what each worker's [`Writer`](super::Writer) is told.
    pub write_orders: Option<Bytes>,
}

/// A running query. Dropping it cancels the work on every node.
pub struct Distributed {
    stages: Arc<Stages>,
    terms: Terms,
    execution: Execution,
    /// Its one task keeps the query open everywhere, and ends only with the reason why it cannot.
    keeper: JoinSet<Error>,
    monitor: Arc<oribi_exec::Monitor>,
    /// What the other nodes measured, once the last row is out.
    measured: Arc<Mutex<Vec<Profile>>>,
    is_finished: bool,
}

impl Stages {
    pub async fn start(self: &Arc<Self>, dispatch: Dispatch) -> Result<Distributed> {
        let Dispatch { fragment, group, context, is_timed, write_orders } = dispatch;
        let coordinator = self.membership.me();
        let (query, workers, slots) = (Uuid::new_v4(), group.members, group.slots);
        let write_orders = write_orders.map(Blob);
        let terms = Terms { query, coordinator, workers, slots, is_timed, write_orders };
        let call = Open { terms: terms.clone(), facts: Facts::of(&*context), fragment: encode(&fragment)? };
        let (sender, inputs) = oneshot::channel();
        let tasks = self.start_tasks(&terms, &fragment.plan, sender).map_err(Error::internal)?;
        let opened = self.open(&terms, fragment, context);
        let instance = opened.instance.clone();
        let mut keeper = JoinSet::new();
        keeper.spawn_on(self.clone().keep_open(call, opened, tasks), &self.io);
        let Ok(inputs) = inputs.await else { return Err(failure(&mut keeper).await) };
        let (execution, monitor) = (instance.result(inputs), instance.monitor());
        Ok(Distributed {
            stages: self.clone(),
            terms,
            execution,
            keeper,
            monitor,
            measured: Arc::default(),
            is_finished: false,
        })
    }

    /// Has the library give every task of every stage to its node, all at once.
    fn start_tasks(
        self: &Arc<Self>,
        terms: &Terms,
        plan: &Plan,
        inputs: oneshot::Sender<Inputs>,
    ) -> datafusion::common::Result<SendableRecordBatchStream> {
        let coordinator = vec![channel::url(&terms.coordinator.address)?];
        let workers =
            terms.workers.iter().map(|worker| channel::url(&worker.address)).collect::<Result<Vec<_>, _>>()?;
        let route = move |event: RouteTasksEvent| {
            let is_on_workers = event.plan.downcast_ref::<FragmentExec>()?.label.is_on_workers;
            Some(Ok(RouteTasksEventResponse::new(if is_on_workers { &workers } else { &coordinator }.clone())))
        };
        let config = self.config.clone().with_distributed_route_tasks_handler(route);
        let task = TaskContext::default().with_session_config(config).with_runtime(self.environment.clone());
        let top = Tree { stages: self, query: terms.query, workers: terms.workers.len() }.top(plan, inputs)?;
        let _io = self.io.enter();
        DistributedExec::new(top).execute(0, Arc::new(task))
    }

    async fn keep_open(self: Arc<Self>, call: Open, opened: Opened, mut tasks: SendableRecordBatchStream) -> Error {
        let hold = async |node: &Member| match self.membership.call(node, &call).await {
            Err(error) if !is_lost_node(&error) => error,
            ended => lost_node(ended.err().map_or_else(|| format!("{} has left.", node.address), |it| it.to_string())),
        };
        let mut held: FuturesUnordered<_> = call.terms.others(call.terms.coordinator.id).map(hold).collect();
        tokio::select! {
            Some(error) = held.next() => error,
            Some(Err(cause)) = tasks.next() => lost_node(cause.find_root()),
            never = opened.renew_tasks() => match never {},
        }
    }
}

async fn failure(keeper: &mut JoinSet<Error>) -> Error {
    match keeper.join_next().await {
        Some(ended) => ended.unwrap_or_else(Error::internal),
        None => Error::internal("a query is read after its failure"),
    }
}

/// Statistics only choose plans, and can outweigh the rest.
fn encode(fragment: &Fragment) -> Result<Blob> {
    let mut plan = fragment.plan.clone();
    plan.walk_mut(&mut |plan| {
        if let Node::Scan(scan) = &mut plan.node
            && let TableData::Files(files) = &scan.table.data
        {
            let (rows, inline) = (files.rows, files.inline.clone());
            let files = FileSet { files: files.files.clone(), inline, rows, ..FileSet::default() };
            scan.table = Arc::new(Table { data: TableData::Files(Arc::new(files)), ..Table::clone(&scan.table) });
        }
    });
    wire::encode(&fragment.with_plan(plan)).map(Blob)
}

impl Distributed {
    /// The next rows, each column in its type's layout. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if self.is_finished {
            return Ok(None);
        }
        let batch = tokio::select! {
            biased;
            batch = self.execution.next() => batch?,
            error = failure(&mut self.keeper) => return Err(error),
        };
        if batch.is_none() {
            if self.terms.is_timed {
                *self.measured.lock() = self.measure().await;
            }
            self.is_finished = true;
            self.keeper.abort_all();
        }
        Ok(batch)
    }

    async fn measure(&self) -> Vec<Profile> {
        let (network, terms) = (self.stages.network.clone(), self.terms.clone());
        let calls = async move {
            let call = Measure(terms.query);
            let ask =
                async |node: &Member| tokio::time::timeout(MAX_MEASURING, network.call(&node.address, &call)).await;
            join_all(terms.others(terms.coordinator.id).map(ask)).await.into_iter().flatten().flatten().collect()
        };
        self.stages.io.spawn(calls).await.unwrap_or_default()
    }

    /// Gives what has been measured: on this node so far, and on all nodes once the query has ended.
    pub fn profiler(&self) -> impl Fn() -> Profile + Send + Sync + use<> {
        let (monitor, measured) = (self.monitor.clone(), self.measured.clone());
        move || measured.lock().iter().fold(monitor.profile(), Profile::plus)
    }
}
