//! Turns a plan into streams, running at once whatever a stream must wait for.

use std::sync::Arc;

use foldhash::HashMap;
use futures::FutureExt;
use futures::future::BoxFuture;
use oribi_functions::{Column, ColumnId, Expr};
use oribi_planner::plan::{Branch, ExchangeKind, Node, Plan, RuntimeFilterId, SharedId};
use oribi_types::{Error, Result};

use super::recursive::Recursion;
use super::{MORSEL_ROWS, Source, Stream, flatten, in_batches, stages};
use crate::data::Batch;
use crate::exchange::Stage;
use crate::expression::{Frontier, KeySet};
use crate::meter::Meter;
use crate::piece::{Piece, bundle};
use crate::query::Query;
use crate::scan::Consumer;

#[derive(Clone)]
pub(crate) struct Builder {
    pub query: Arc<Query>,
    /// What the joins above the node being built have published.
    pub runtime_filters: HashMap<RuntimeFilterId, Arc<KeySet>>,
    /// The scanned columns by which the Top-Ns above are ordered.
    pub frontiers: HashMap<ColumnId, Arc<Frontier>>,
    /// Present in a plan that runs on several nodes.
    pub stage: Option<Arc<Stage>>,
    shared: HashMap<SharedId, Arc<Shared>>,
}

/// The rows of a `With`, or of the last round of a `Recursive`.
pub(crate) struct Shared {
    morsels: Vec<Vec<Piece>>,
    columns: Vec<ColumnId>,
    is_ordered: bool,
}

/// `columns` and whatever `exprs` read, each once.
pub(crate) fn with_inputs<'a>(columns: &[ColumnId], exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<ColumnId> {
    let mut all: Vec<_> = columns.iter().copied().chain(exprs.into_iter().flat_map(Expr::columns)).collect();
    all.sort_unstable();
    all.dedup();
    all
}

impl Shared {
    pub fn new(pieces: Vec<Piece>, columns: Vec<ColumnId>, is_ordered: bool) -> Arc<Shared> {
        Arc::new(Shared { morsels: bundle(pieces, MORSEL_ROWS, usize::MAX), columns, is_ordered })
    }
}

impl Builder {
    pub fn new(query: &Arc<Query>) -> Self {
        let (runtime_filters, frontiers, shared) = Default::default();
        Builder { query: query.clone(), runtime_filters, frontiers, stage: None, shared }
    }

    /// The rows of `plan`, with those of its columns that are among `needed`.
    pub fn stream<'a>(&'a mut self, plan: &'a Plan, needed: &'a [ColumnId]) -> BoxFuture<'a, Result<Stream>> {
        async move {
            let (query, meter) = (&self.query.clone(), &self.query.meter(plan));
            match &plan.node {
                Node::Scan(scan) => Ok(self.scan(meter, scan, needed, Consumer::Any)),
                Node::Values { columns, rows } => {
                    let batch = stages::values(query, columns, rows)?.only(needed);
                    Ok(Stream::new(query, meter, Source::of_batch(batch)))
                }
                Node::Filter { input, predicates } => {
                    let mut stream = self.stream(input, &with_inputs(needed, predicates)).await?;
                    stream.map(meter, stages::filter(query, meter, predicates, needed));
                    Ok(stream)
                }
                Node::Project { input, columns } => {
                    let wanted = columns.iter().filter(|(id, expr)| needed.contains(id) || expr.is_volatile());
                    let columns: Vec<_> = wanted.cloned().collect();
                    self.project(meter, input, &columns).await
                }
                Node::Join(join) => self.join(meter, join, needed).boxed().await,
                Node::Aggregate(aggregate) => self.aggregate(meter, aggregate, plan.rows).boxed().await,
                Node::Expand { input, columns, variants } => {
                    let mut stream = self.stream(input, &with_inputs(needed, variants.iter().flatten())).await?;
                    stream.flat_map(meter, stages::expand(query, meter, columns, variants, needed));
                    Ok(stream)
                }
                Node::Window(window) => self.window(meter, window, needed).boxed().await,
                Node::Unnest { input, calls, ordinality } => {
                    let arguments = calls.iter().flat_map(|call| &call.arguments);
                    let mut stream = self.stream(input, &with_inputs(needed, arguments)).await?;
                    stream.flat_map(meter, stages::unnest(query, meter, calls, *ordinality, needed));
                    Ok(stream)
                }
                Node::Sort { input, keys, limit } => self.sort(meter, input, keys, *limit, needed).boxed().await,
                Node::Limit { input, offset, count } => self.limit(meter, input, [offset, count], needed).await,
                Node::Union { inputs, columns } => {
                    let mut stream = Stream::empty(query);
                    for input in inputs {
                        stream.append(self.branch(meter, input, columns, needed).await?);
                    }
                    Ok(stream)
                }
                Node::With { id, definition, body, .. } => {
                    let stream = self.stream(&definition.plan, &definition.columns).await?;
                    let is_ordered = stream.is_ordered;
                    let pieces = stream.collect(meter).await?;
                    // Rows that the workers keep have not come here.
                    if definition.plan.as_exchange().is_none_or(|it| it.kind != ExchangeKind::Keep(*id)) {
                        self.share(*id, pieces, definition.columns.clone(), is_ordered);
                    }
                    let mut stream = self.stream(body, needed).await?;
                    self.shared.remove(id);
                    stream.map(meter, Ok);
                    Ok(stream)
                }
                Node::Recursive { id, seed, step, distinct, columns } => {
                    let (seed, step, columns) = (Branch::clone(seed), Branch::clone(step), columns.clone());
                    Ok(self.recursive(meter, Recursion { id: *id, seed, step, distinct: *distinct, columns }))
                }
                Node::Shared { id, columns } => self.read_shared(meter, *id, columns, needed),
                Node::Exchange(exchange) => self.receive(meter, exchange, needed),
            }
        }
        .boxed()
    }

    /// Exactly `columns`, computed from the rows of `input`.
    pub async fn project(&mut self, meter: &Meter, input: &Plan, columns: &[(ColumnId, Expr)]) -> Result<Stream> {
        let mut stream = self.stream(input, &with_inputs(&[], columns.iter().map(|(_, expr)| expr))).await?;
        stream.map(meter, stages::project(&self.query, meter, columns));
        Ok(stream)
    }

    /// The rows of `branch` under the ids of `columns`.
    pub(super) async fn branch(
        &mut self,
        meter: &Meter,
        branch: &Branch,
        columns: &[Column],
        needed: &[ColumnId],
    ) -> Result<Stream> {
        let pairs = columns.iter().zip(&branch.columns).filter(|(column, _)| needed.contains(&column.id));
        let renamed: Vec<_> = pairs.map(|(to, &id)| (to.id, Column { id, ty: to.ty.clone() }.expr())).collect();
        self.project(meter, &branch.plan, &renamed).await
    }

    pub(super) fn share(&mut self, id: SharedId, pieces: Vec<Piece>, columns: Vec<ColumnId>, is_ordered: bool) {
        let rows = Shared::new(pieces, columns, is_ordered);
        self.stage.iter().for_each(|stage| stage.keep(id, rows.clone()));
        self.shared.insert(id, rows);
    }

    fn read_shared(
        &self,
        meter: &Meter,
        id: SharedId,
        columns: &[(usize, Column)],
        needed: &[ColumnId],
    ) -> Result<Stream> {
        let shared = self.shared.get(&id).cloned().or_else(|| self.stage.as_ref()?.kept(id));
        let shared = shared.ok_or_else(|| Error::internal("a CTE is read outside its scope"))?;
        let columns = columns.iter().filter(|(_, column)| needed.contains(&column.id));
        let renames: Arc<[_]> = columns.map(|(position, column)| (column.id, shared.columns[*position])).collect();
        let (morsels, is_ordered) = ((0..shared.morsels.len()).collect(), shared.is_ordered);
        let source = Source::of(morsels, meter, move |morsel| {
            let (shared, renames) = (shared.clone(), renames.clone());
            Ok(flatten((0..shared.morsels[morsel].len()).map(move |piece| {
                let batch = shared.morsels[morsel][piece].load()?;
                Ok(in_batches(Batch::new(
                    batch.rows,
                    renames.iter().map(|(to, from)| (*to, batch.column(*from).clone())),
                )))
            })))
        });
        let mut stream = Stream::new(&self.query, meter, source);
        stream.is_ordered = is_ordered;
        Ok(stream)
    }
}
