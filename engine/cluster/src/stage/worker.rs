//! A node's side of a query: the calls that open it, bring it filters, and ask what it measured.

use std::sync::Arc;
use std::time::Duration;

use datafusion_distributed::{ExecuteTaskRequest, ProducerHead, TaskKey};
use oribi_exec::{Instance, Keys, Role, Share};
use oribi_functions::Context;
use oribi_planner::plan::{Fragment, Profile, RuntimeFilterId};
use oribi_storage::Placement;
use oribi_types::Result;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::facts::{Facts, OnWorker};
use super::{METRICS, Stages, lost_node};
use crate::{Blob, Call, Member, wire};

/// Calls come in any order, so one may have to wait for the call that opens its query.
const MAX_OPENING: Duration = Duration::from_secs(30);
/// The library forgets a task that nobody has asked for in ten minutes, and a stage may wait longer for its turn.
const TASK_RENEWAL: Duration = Duration::from_secs(240);

/// Who runs a query, and how.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Terms {
    pub query: Uuid,
    pub coordinator: Member,
    /// In the order of their slots.
    pub workers: Vec<Member>,
    pub slots: u32,
    pub is_timed: bool,
    /// For the [`Writer`](super::Writer).
    pub write_orders: Option<Blob>,
}

/// The query is open on the node until the caller drops this call, which is answered only if it fails.
#[derive(Serialize, Deserialize)]
pub(super) struct Open {
    pub terms: Terms,
    pub facts: Facts,
    /// Encoded once for all nodes.
    pub fragment: Blob,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Announce {
    query: Uuid,
    filter: RuntimeFilterId,
    values: Option<Blob>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Measure(pub Uuid);

impl Call for Open {
    const NAME: &str = "open";
    type Reply = ();
}

impl Call for Announce {
    const NAME: &str = "announce";
    type Reply = ();
}

impl Call for Measure {
    const NAME: &str = "measure";
    type Reply = Profile;
}

/// Dropping it ends this node's part in a query.
pub(super) struct Opened {
    stages: Arc<Stages>,
    query: Uuid,
    pub instance: Arc<Instance>,
    tasks: Vec<TaskKey>,
}

impl Terms {
    /// Every node of the query but the one with this id.
    pub fn others(&self, me: Uuid) -> impl Iterator<Item = &Member> {
        let is_apart = self.workers.iter().all(|worker| worker.id != self.coordinator.id);
        self.workers.iter().chain(is_apart.then_some(&self.coordinator)).filter(move |node| node.id != me)
    }
}

impl Stages {
    pub(super) fn answer<C: Call, F>(self: &Arc<Self>, handler: fn(Arc<Self>, C) -> F)
    where
        F: Future<Output = Result<C::Reply>> + Send + 'static,
    {
        let stages = self.clone();
        self.network.handle(move |call| handler(stages.clone(), call));
    }

    pub(super) async fn hold(self: Arc<Self>, Open { terms, facts, fragment }: Open) -> Result<()> {
        // Only the query threads have the stack for a deep plan.
        let decode = move || wire::decode_deep::<Fragment>(&fragment.0);
        let context = Arc::new(OnWorker { facts, executor: self.executor.clone() });
        let opened = self.open(&terms, Arc::new(self.executor.compute(decode).await?), context);
        tokio::select! {
            never = opened.renew_tasks() => match never {},
            () = self.membership.lost(terms.coordinator.id) => Err(lost_node("The coordinator does not answer.")),
        }
    }

    pub(super) fn open(self: &Arc<Self>, terms: &Terms, fragment: Arc<Fragment>, context: Arc<dyn Context>) -> Opened {
        let (query, me) = (terms.query, self.membership.me().id);
        let worker = terms.workers.iter().position(|worker| worker.id == me);
        let mut tasks = Vec::new();
        fragment.plan.walk(&mut |plan| {
            let Some(exchange) = plan.as_exchange() else { return };
            let task = if exchange.workers.is_some() { worker } else { (terms.coordinator.id == me).then_some(0) };
            tasks.extend(task.map(|task_number| TaskKey {
                query_id: query,
                stage_id: exchange.id.0 as usize,
                task_number,
            }));
        });
        let placement =
            Placement { slots: terms.slots, live: terms.workers.iter().map(|worker| worker.slot).collect() };
        let (stages, others): (_, Arc<[_]>) = (self.clone(), terms.others(me).cloned().collect());
        let writer = terms.write_orders.clone().map(|orders| -> oribi_exec::Writer {
            let (writer, context) = (self.writer.clone(), context.clone());
            Box::new(move |rows| writer(orders.0.clone(), context.clone(), rows))
        });
        let role = Role {
            workers: terms.workers.len(),
            share: worker.map(|worker| Share { placement: Arc::new(placement), worker }),
            seed: query.as_u64_pair().0,
            announce: Box::new(move |keys| stages.announce(query, others.clone(), keys)),
            writer,
        };
        let instance = Arc::new(self.executor.join(fragment, context, terms.is_timed, role));
        self.open.send_modify(|open| _ = open.insert(query, instance.clone()));
        METRICS.open.inc();
        Opened { stages: self.clone(), query, instance, tasks }
    }

    pub(super) async fn instance(&self, query: Uuid) -> Result<Arc<Instance>> {
        let mut open = self.open.subscribe();
        let opened =
            async { open.wait_for(|open| open.contains_key(&query)).await.ok().map(|open| open[&query].clone()) };
        let instance = tokio::time::timeout(MAX_OPENING, opened).await.ok().flatten();
        instance.ok_or_else(|| lost_node("The query is not open on one of its nodes."))
    }

    /// A filter that does not arrive is only missed, so nobody waits for these calls.
    fn announce(self: &Arc<Self>, query: Uuid, others: Arc<[Member]>, keys: Keys) {
        let call = Announce { query, filter: keys.filter, values: keys.values.clone().map(Blob) };
        let Some(instance) = self.open.borrow().get(&query).cloned() else { return };
        instance.receive(keys);
        let stages = self.clone();
        self.io.spawn(async move {
            let calls = futures::future::join_all(others.iter().map(|node| stages.network.call(&node.address, &call)));
            let mut open = stages.open.subscribe();
            tokio::select! {
                _ = calls => {}
                _ = async { open.wait_for(|open| !open.contains_key(&query)).await.is_ok() } => {}
            }
        });
    }

    pub(super) async fn receive(self: Arc<Self>, Announce { query, filter, values }: Announce) -> Result<()> {
        self.instance(query).await?.receive(Keys { filter, values: values.map(|values| values.0) });
        Ok(())
    }

    pub(super) async fn measure(self: Arc<Self>, Measure(query): Measure) -> Result<Profile> {
        Ok(self.instance(query).await?.monitor().profile())
    }
}

impl Opened {
    pub async fn renew_tasks(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(TASK_RENEWAL).await;
            for &task_key in &self.tasks {
                let no_partitions = ExecuteTaskRequest {
                    task_key,
                    target_partition_start: 0,
                    target_partition_end: 0,
                    producer_head: ProducerHead::None,
                };
                // A task that is gone fails its reader, who can say so.
                _ = self.stages.worker.execute_task(no_partitions).await;
            }
        }
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.stages.open.send_modify(|open| _ = open.remove(&self.query));
        METRICS.open.dec();
    }
}
