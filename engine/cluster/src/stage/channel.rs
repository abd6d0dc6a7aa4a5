//! How the library's tasks reach a node: in this process, or over the cluster's encrypted connections.

use std::sync::{Arc, Weak};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse,
    ProducerHead, SetPlanRequest, Worker, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tonic::codegen::http::HeaderMap;
use url::Url;

use super::{METRICS, Stages, tree};

const SCHEME: &str = "node:";

pub(super) struct Resolver(pub Weak<Stages>);

enum Channel {
    Local(Worker),
    Remote(Box<dyn WorkerChannel>),
}

/// The library's name for the node at an address.
pub(super) fn url(address: &str) -> Result<Url> {
    Url::parse(&format!("{SCHEME}/{address}")).map_err(|cause| exec_datafusion_err!("{address}: {cause}"))
}

#[async_trait]
impl ChannelResolver for Resolver {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let stages = self.0.upgrade().ok_or_else(|| exec_datafusion_err!("the node is stopping"))?;
        let address = url.path().trim_start_matches('/');
        if address == stages.membership.me().address {
            return Ok(Box::new(Channel::Local(stages.worker.clone())));
        }
        let channel = stages.network.channel(address).map_err(|cause| exec_datafusion_err!("{cause}"))?;
        Ok(Box::new(Channel::Remote(create_worker_client(BoxCloneSyncChannel::new(channel)))))
    }
}

#[async_trait]
impl WorkerChannel for Channel {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        request: SetPlanRequest,
        messages: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        task: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        match self {
            Channel::Local(worker) => worker.coordinator_channel(headers, request, messages.map(Ok).boxed()).await,
            Channel::Remote(client) => client.coordinator_channel(headers, request, messages, metrics, task).await,
        }
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        task: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        // A fragment routes its own rows, by PostgreSQL's equality, and counts what waits to be read. The operators
        // that the library would put over it do neither.
        let request = ExecuteTaskRequest { producer_head: ProducerHead::None, ..request };
        Ok(match self {
            Channel::Local(worker) => worker.execute_task(request).await?.0.into_iter().map(StreamExt::boxed).collect(),
            Channel::Remote(client) => {
                let count = |batch: &RecordBatch| METRICS.received.inc_by(tree::contents(batch).1.len() as u64);
                let streams = client.execute_task(headers, request, metrics, task).await?;
                streams.into_iter().map(|stream| stream.inspect_ok(count).boxed()).collect()
            }
        })
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        match self {
            Channel::Local(worker) => Ok(GetWorkerInfoResponse { version: worker.version().to_owned() }),
            Channel::Remote(client) => client.get_worker_info(request).await,
        }
    }
}
