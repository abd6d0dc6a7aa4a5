//! A plan's stages as DataFusion sees them: one opaque operator each, joined by network boundaries.
//!
//! A boundary gives its reader one partition of each task below it. A fragment has a partition for each reader and
//! decides what goes into it, so this one kind of boundary serves gathers, broadcasts and shuffles alike.

use std::fmt;
use std::sync::{Arc, LazyLock, Weak};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray, RecordBatch};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{self as df, exec_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use datafusion_distributed::{NetworkBoundary, NetworkShuffleExec, Stage};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use oribi_exec::{Inputs, Parcels};
use oribi_planner::plan::{Exchange, ExchangeId, Plan};
use oribi_types::{Error, Result, SqlState};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::{Stages, lost_node};
use crate::wire;

/// A batch is one row: a parcel, or else how its task ended. So a stream that is cut short cannot pass for whole.
static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    let fields = [("is_outcome", DataType::Boolean), ("bytes", DataType::LargeBinary)];
    Arc::new(Schema::new(fields.map(|(name, ty)| Field::new(name, ty, false)).to_vec()))
});

/// Names a stage of a plan that its node has by other means.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Label {
    query: Uuid,
    /// The exchange that it feeds, unless it is the top of the plan.
    output: Option<ExchangeId>,
    readers: usize,
    pub is_on_workers: bool,
    /// The exchange of each child, and how many tasks feed it.
    inputs: Vec<(ExchangeId, usize)>,
}

#[derive(Clone)]
pub(super) struct FragmentExec {
    pub label: Label,
    stages: Weak<Stages>,
    children: Vec<Arc<dyn ExecutionPlan>>,
    properties: Arc<PlanProperties>,
    /// The top of the plan gives its inputs to the coordinator, whose rows need not pass through DataFusion.
    top: Arc<Mutex<Option<oneshot::Sender<Inputs>>>>,
}

#[derive(Debug)]
pub(super) struct Codec(pub Weak<Stages>);

pub(super) struct Tree<'a> {
    pub stages: &'a Arc<Stages>,
    pub query: Uuid,
    pub workers: usize,
}

impl Tree<'_> {
    /// Executing it sends the top stage's inputs to `inputs`, and then gives nothing for as long as it is kept.
    pub fn top(&self, plan: &Plan, inputs: oneshot::Sender<Inputs>) -> df::Result<Arc<dyn ExecutionPlan>> {
        let fragment = self.fragment(plan, None)?;
        *fragment.top.lock() = Some(inputs);
        Ok(fragment)
    }

    fn fragment(&self, plan: &Plan, output: Option<&Exchange>) -> df::Result<Arc<FragmentExec>> {
        let inputs = plan.stage_inputs();
        let label = Label {
            query: self.query,
            output: output.map(|exchange| exchange.id),
            readers: if output.is_some_and(Exchange::feeds_workers) { self.workers } else { 1 },
            is_on_workers: output.is_some_and(|exchange| exchange.workers.is_some()),
            inputs: inputs.iter().map(|exchange| (exchange.id, exchange.instances())).collect(),
        };
        let children = inputs.into_iter().map(|exchange| self.boundary(exchange)).collect::<df::Result<_>>()?;
        Ok(FragmentExec::new(label, Arc::downgrade(self.stages), children))
    }

    fn boundary(&self, exchange: &Exchange) -> df::Result<Arc<dyn ExecutionPlan>> {
        let fragment = self.fragment(&exchange.input, Some(exchange))?;
        // The constructor insists on this operator, and takes from it only that each reader wants one partition.
        let hashed = Partitioning::Hash(vec![Arc::new(Column::new(SCHEMA.field(0).name(), 0))], 1);
        let head = Arc::new(RepartitionExec::try_new(fragment.clone(), hashed)?);
        let boundary = NetworkShuffleExec::try_new(head, exchange.instances())?;
        let mut stage = boundary.input_stage().clone();
        if let Stage::Local(stage) = &mut stage {
            (stage.query_id, stage.num, stage.plan) = (self.query, exchange.id.0 as usize, fragment);
        }
        Ok(boundary.with_input_stage(stage)?)
    }
}

fn batch(is_outcome: bool, bytes: Buffer) -> df::Result<RecordBatch> {
    let bytes = LargeBinaryArray::try_new(OffsetBuffer::from_lengths([bytes.len()]), bytes, None)?;
    let columns: Vec<ArrayRef> = vec![Arc::new(BooleanArray::from(vec![is_outcome])), Arc::new(bytes)];
    Ok(RecordBatch::try_new(SCHEMA.clone(), columns)?)
}

/// Whether a batch is an outcome, and its bytes.
pub(super) fn contents(batch: &RecordBatch) -> (bool, Buffer) {
    let bytes = batch.column(1).as_binary::<i64>();
    let (start, end) = (bytes.value_offsets()[0] as usize, bytes.value_offsets()[bytes.len()] as usize);
    (batch.column(0).as_boolean().value(0), bytes.values().slice_with_length(start, end - start))
}

/// A task's parcels, and then its outcome. DataFusion would carry an error without its SQLSTATE.
fn sealed(parcels: Parcels) -> impl futures::Stream<Item = df::Result<RecordBatch>> + Send {
    stream::unfold(Some(parcels), async |parcels| {
        let mut parcels = parcels?;
        let outcome: Result<()> = match parcels.try_next().await {
            Ok(Some(parcel)) => return Some((batch(false, parcel), Some(parcels))),
            Ok(None) => Ok(()),
            Err(error) if error.state == SqlState::AdminShutdown => Err(lost_node(error)),
            Err(error) => Err(error),
        };
        let outcome = wire::encode(&outcome).map_err(|cause| exec_datafusion_err!("{cause}"));
        Some((outcome.and_then(|outcome| batch(true, outcome.into())), None))
    })
}

/// The parcels in the interleaved streams of so many `tasks`.
fn unsealed(batches: SendableRecordBatchStream, tasks: usize) -> Parcels {
    let next = async |(mut batches, mut unfinished): (SendableRecordBatchStream, usize)| {
        while unfinished > 0 {
            let batch = batches.try_next().await.map_err(|cause| lost_node(cause.find_root()))?;
            match contents(&batch.ok_or_else(|| lost_node("Its rows were cut short."))?) {
                (false, parcel) => return Ok(Some((parcel, (batches, unfinished)))),
                (true, outcome) => wire::decode::<Result<()>>(&outcome)??,
            }
            unfinished -= 1;
        }
        Ok(None)
    };
    stream::try_unfold((batches, tasks), next).boxed()
}

impl FragmentExec {
    fn new(label: Label, stages: Weak<Stages>, children: Vec<Arc<dyn ExecutionPlan>>) -> Arc<FragmentExec> {
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(SCHEMA.clone()),
            Partitioning::UnknownPartitioning(label.readers),
            EmissionType::Incremental,
            Boundedness::Bounded,
        ));
        Arc::new(FragmentExec { label, stages, children, properties, top: Arc::default() })
    }

    /// Each connects when it is first polled, and so a stage starts only once the filters for it may exist.
    fn inputs(&self, stages: &Stages, task: &Arc<TaskContext>) -> Inputs {
        let input = |(child, &(id, tasks)): (&Arc<dyn ExecutionPlan>, _)| {
            let (child, task, io) = (child.clone(), task.clone(), stages.io.clone());
            let connect = async move {
                let _io = io.enter();
                child.execute(0, task).map(|batches| unsealed(batches, tasks)).map_err(Error::internal)
            };
            (id, connect.try_flatten_stream().boxed())
        };
        self.children.iter().zip(&self.label.inputs).map(input).collect()
    }
}

impl fmt::Debug for FragmentExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {:?}", self.name(), self.label)
    }
}

impl DisplayAs for FragmentExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl ExecutionPlan for FragmentExec {
    fn name(&self) -> &str {
        Self::static_name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.children.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> df::Result<TreeNodeRecursion>,
    ) -> df::Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> df::Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(FragmentExec { children, ..Arc::unwrap_or_clone(self) }))
    }

    fn execute(&self, reader: usize, task: Arc<TaskContext>) -> df::Result<SendableRecordBatchStream> {
        let stages = self.stages.upgrade().ok_or_else(|| exec_datafusion_err!("the node is stopping"))?;
        let Some(output) = self.label.output else {
            self.top.lock().take().into_iter().for_each(|top| _ = top.send(self.inputs(&stages, &task)));
            return Ok(Box::pin(RecordBatchStreamAdapter::new(SCHEMA.clone(), stream::pending())));
        };
        let fragment = self.clone();
        let parcels = async move {
            stages.instance(fragment.label.query).await?.output(output, reader, || fragment.inputs(&stages, &task))
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(SCHEMA.clone(), sealed(parcels.try_flatten_stream().boxed()))))
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> df::Result<Arc<dyn ExecutionPlan>> {
        let label = wire::decode(bytes).map_err(|cause| exec_datafusion_err!("{cause}"))?;
        Ok(FragmentExec::new(label, self.0.clone(), inputs.to_vec()))
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> df::Result<()> {
        let fragment = node.downcast_ref::<FragmentExec>().ok_or_else(|| exec_datafusion_err!("not a fragment"))?;
        bytes.extend(wire::encode(&fragment.label).map_err(|cause| exec_datafusion_err!("{cause}"))?);
        Ok(())
    }
}
