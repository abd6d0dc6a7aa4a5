//! Aggregation in two phases. Each thread reduces its own rows to partial states (`partial`), and
//! these are merged by partition, as the morsels of the next pipeline (`merge`).

mod calls;
mod fused;
mod groups;
mod merge;
mod numbering;
mod partial;
mod table;
mod totals;

use std::sync::Arc;

use oribi_functions::{Column, ColumnId, Expr, ExprKind};
use oribi_planner::plan::{Aggregate, Node, Phase, Plan};
use oribi_types::{Result, column};

use self::calls::General;
pub(crate) use self::fused::Fused;
pub(crate) use self::groups::Groups;
use self::partial::PartialSink;
use self::table::Output;
use self::totals::Measure;
use crate::data::Batch;
use crate::expression::{Computed, Site, is_compilable};
use crate::meter::Meter;
use crate::pipeline::{Builder, Source, Stream, with_inputs};
use crate::query::Query;
use crate::scan::Consumer;

/// One aggregation, made ready to run.
///
/// A batch of partial states has the ids of the output: those of the keys, then of the calls.
struct Aggregator {
    query: Arc<Query>,
    meter: Meter,
    keys: Vec<(Column, Computed)>,
    /// The calls that are plain folds of integers, and can be compiled.
    measures: Vec<Measure>,
    generals: Vec<General>,
    /// The keys of the groups that exist even without rows.
    standing: Batch,
    expected_groups: f64,
    phase: Phase,
    /// The planner's guess at how many rows it gives on this node.
    expected_rows: f64,
    site: Site,
}

impl Builder {
    pub(crate) async fn aggregate(&mut self, meter: &Meter, aggregate: &Aggregate, rows: f64) -> Result<Stream> {
        let (mut groups, mut calls) = (aggregate.groups.clone(), aggregate.calls.clone());
        let mut exprs: Vec<&mut Expr> = groups.iter_mut().map(|(_, expr)| expr).collect();
        for (_, call) in &mut calls {
            let order = call.order_by.iter_mut().map(|key| &mut key.expr);
            exprs.extend(call.arguments.iter_mut().chain(&mut call.filter).chain(order));
        }
        let input = absorb_projection(&aggregate.input, &mut exprs);
        let read = match aggregate.phase {
            Phase::Final => aggregate.columns().iter().map(|column| column.id).collect(),
            _ => with_inputs(&[], exprs.into_iter().map(|expr| &*expr)),
        };

        let query = &self.query.clone();
        let mut aggregator = Aggregator {
            query: query.clone(),
            meter: meter.clone(),
            keys: Vec::new(),
            measures: Vec::new(),
            generals: Vec::new(),
            standing: Batch::new(aggregate.standing_groups.len(), []),
            phase: aggregate.phase,
            expected_rows: rows / self.stage.as_ref().map_or(1, |stage| stage.instances()) as f64,
            expected_groups: rows,
            site: Site::new(query, meter, "Rows through compiled aggregates"),
        };
        for (index, (id, expr)) in groups.iter().enumerate() {
            let standing = column::from_values(&expr.ty, aggregate.standing_groups.iter().map(|group| &group[index]));
            aggregator.standing.columns.push((*id, standing.into()));
            aggregator.keys.push((Column { id: *id, ty: expr.ty.clone() }, Computed::new(query, meter, expr)));
        }
        for (id, call) in calls {
            match Measure::new(query, meter, id, &call) {
                Some(measure) => aggregator.measures.push(measure),
                None => aggregator.generals.push(General::new(query, meter, id, call)),
            }
        }
        let aggregator = Arc::new(aggregator);
        let stream = match &input.node {
            Node::Scan(scan) => {
                let fused = Fused::new(&aggregator, scan, input.rows, &read);
                self.scan(&query.meter(input), scan, &read, fused.map(Box::new).map_or(Consumer::Any, Consumer::Fused))
            }
            _ => self.stream(input, &read).await?,
        };
        Ok(Stream::new(query, meter, aggregator.run(stream).await?))
    }
}

impl Aggregator {
    async fn run(self: Arc<Self>, mut input: Stream) -> Result<Source> {
        if self.generals.iter().any(General::needs_whole_groups) {
            let aggregator = self.clone();
            input.map(&self.meter.timing_only(), move |batch| aggregator.keyed(batch));
            let rows = input.collect(&self.meter).await?;
            return self.complete(rows).await;
        }
        // `array_agg` over a sorted subquery must see its rows in order.
        let threads = if input.is_ordered && !self.generals.is_empty() { 1 } else { self.query.threads() };
        let sinks = input.drain(threads, &self.meter, || PartialSink::new(self.clone())).await?;
        self.merge(sinks).await
    }

    /// What it gives for each group: states, if another node is to finish them.
    fn output(&self) -> Output {
        if self.phase == Phase::Partial { Output::Partial } else { Output::Final }
    }

    /// Input rows, with their keys beside them.
    fn keyed(&self, batch: Batch) -> Result<Batch> {
        let keys = self.keys.iter().filter(|(key, _)| batch.get(key.id).is_none());
        let keys = keys.map(|(key, computed)| Ok((key.id, computed.column(&batch)?))).collect::<Result<Vec<_>>>()?;
        Ok(Batch::new(batch.rows, keys).beside(batch))
    }

    fn key_columns(&self, batch: &Batch) -> Vec<crate::data::Column> {
        self.keys.iter().map(|(key, _)| batch.column(key.id).clone()).collect()
    }
}

/// Moves the arithmetic of a projection over a scan into `exprs`, so that one loop can do it all.
fn absorb_projection<'a>(input: &'a Plan, exprs: &mut [&mut Expr]) -> &'a Plan {
    fn substitute(expr: &mut Expr, definitions: &[(ColumnId, Expr)]) {
        if let ExprKind::Column(id) = expr.kind {
            *expr = definitions.iter().find(|(defined, _)| *defined == id).map_or(&*expr, |(_, expr)| expr).clone();
        } else {
            expr.children_mut().into_iter().for_each(|child| substitute(child, definitions));
        }
    }
    let is_simple = |(_, expr): &(ColumnId, Expr)| expr.as_column().is_some() || is_compilable(expr);
    match &input.node {
        Node::Project { input, columns } if matches!(input.node, Node::Scan(_)) && columns.iter().all(is_simple) => {
            exprs.iter_mut().for_each(|expr| substitute(expr, columns));
            input
        }
        _ => input,
    }
}
