//! Queries that run on several nodes.
//!
//! The `coordinator` sends each `worker` the whole plan once, in a call that stays open for as long as the query
//! lives: ending it, by whatever accident, is what cancels. The plan's exchanges become a `tree` of stages for
//! `datafusion-distributed`, which starts their tasks and streams their parcels over our `channel`s.

mod channel;
mod coordinator;
mod facts;
mod tree;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};

use bytes::Bytes;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{DistributedExt, DistributedTaskContext, Worker, WorkerQueryContext};
use futures::future::{BoxFuture, join_all};
use oribi_exec::{Execution, Executor, Instance};
use oribi_functions::Context;
use oribi_types::{Error, Result, SqlState, error};
use prometheus::{IntCounter, IntGauge, register_int_counter, register_int_gauge};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tonic::service::Routes;
use uuid::Uuid;

use self::channel::Resolver;
pub use self::coordinator::{Dispatch, Distributed};
use self::tree::Codec;
use crate::{Group, Membership, Network};

/// What one stream of parcels may hold on its reader's node before the sender must wait.
const BUFFERED_BYTES: usize = 4 << 20;

static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let once = "the name is registered once";
    Metrics {
        open: register_int_gauge!("oribi_cluster_queries_open", "Distributed queries in which this node has a part.")
            .expect(once),
        received: register_int_counter!("oribi_cluster_received_bytes_total", "Bytes of rows from other nodes.")
            .expect(once),
    }
});

struct Metrics {
    open: IntGauge,
    received: IntCounter,
}

/// Writes a worker's rows as the coordinator's orders say, and describes the files.
pub type Writer = Arc<dyn Fn(Bytes, Arc<dyn Context>, Execution) -> BoxFuture<'static, Result<Vec<u8>>> + Send + Sync>;

pub struct Stages {
    executor: Arc<Executor>,
    membership: Arc<Membership>,
    network: Arc<Network>,
    writer: Writer,
    /// The network's runtime. The query threads must not be kept from their work by it, nor it by them.
    io: Handle,
    worker: Worker,
    /// What every task of every query starts from.
    config: SessionConfig,
    environment: Arc<RuntimeEnv>,
    open: watch::Sender<HashMap<Uuid, Arc<Instance>>>,
}

/// Whether a query failed for the loss of a node, and so may succeed without it.
pub fn is_lost_node(error: &Error) -> bool {
    error.state == SqlState::SystemError
}

fn lost_node(cause: impl std::fmt::Display) -> Error {
    error!(SystemError, "a node of the cluster was lost during the query")
        .with_detail(cause.to_string())
        .with_hint("Run the statement again.")
}

impl Stages {
    /// Call it within the network's runtime.
    pub fn new(
        executor: Arc<Executor>,
        membership: Arc<Membership>,
        network: Arc<Network>,
        writer: Writer,
    ) -> Arc<Stages> {
        LazyLock::force(&METRICS);
        Arc::new_cyclic(|stages: &Weak<Stages>| {
            let mut config = SessionConfig::new()
                .with_create_default_catalog_and_schema(false)
                .with_distributed_user_codec(Codec(stages.clone()))
                .with_distributed_channel_resolver(Resolver(stages.clone()));
            let known = "the option is the library's own";
            // Parcels are narrow already, and operators are measured by the executor.
            config.set_distributed_compression(None).expect(known);
            config.set_distributed_metrics_collection(false).expect(known);
            config.set_distributed_worker_connection_buffer_budget_bytes(BUFFERED_BYTES).expect(known);
            let environment = Arc::new(RuntimeEnv::default());

            let base = (config.clone(), environment.clone());
            let worker = Worker::from_session_builder(move |mut given: WorkerQueryContext| {
                // Of the library's session we want only the task's number. Its shortcut to the local worker would
                // bypass our channels.
                let task =
                    given.builder.config().as_ref().and_then(SessionConfig::get_extension::<DistributedTaskContext>);
                let config = task.into_iter().fold(base.0.clone(), SessionConfig::with_extension);
                std::future::ready(Ok(SessionStateBuilder::new()
                    .with_config(config)
                    .with_runtime_env(base.1.clone())
                    .build()))
            });
            let (io, open) = (Handle::current(), watch::Sender::default());
            Stages { executor, membership, network, writer, io, worker, config, environment, open }
        })
    }

    /// Answers other nodes' calls from now on, and adds the library's service to `routes`.
    pub(crate) fn serve(self: &Arc<Self>, routes: Routes) -> Routes {
        self.answer(Stages::hold);
        self.answer(Stages::receive);
        self.answer(Stages::measure);
        routes.add_service(self.worker.clone().into_worker_server())
    }

    /// Has the membership forget at once those of a group's nodes that do not answer.
    pub async fn probe(&self, group: &Group) {
        join_all(group.members.iter().map(|member| self.membership.confirm(member.id))).await;
    }

    /// Resolves once this node has no part in any query.
    pub async fn idle(&self) {
        _ = self.open.subscribe().wait_for(HashMap::is_empty).await;
    }
}
