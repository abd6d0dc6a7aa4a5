//! A plan from its admission to its last row.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema};
use oribi_cluster::{Dispatch, Distributed, is_lost_node, wire};
use oribi_exec::{Execution, Executor};
use oribi_functions::{ColumnId, Evaluator, Expr};
use oribi_planner::plan::{Distribution, Fragment, Node, Plan, Profile};
use oribi_types::{Error, Result, SqlState};

use crate::admission::{Demand, Ticket};
use crate::facts::Facts;
use crate::history;
use crate::spread::{Spread, spread};
use crate::write::Orders;

/// How many times a query is sent to other nodes before the loss of one fails it.
const MAX_DISPATCHES: usize = 3;

/// Nothing happens until the first rows are asked for. Dropping it cancels the work.
pub struct Run {
    fragment: Arc<Fragment>,
    facts: Arc<Facts>,
    timed: bool,
    /// If the rows are only to be written, how the workers could do that.
    orders: Option<Orders>,
    state: State,
    /// Where it was last sent, unless it runs on this node alone.
    spread: Option<Spread>,
    dispatches: usize,
    has_given_rows: bool,
    demand: Option<Demand>,
    ticket: Option<Ticket>,
}

enum State {
    New,
    Admitted,
    Here(Execution),
    Distributed(Box<Distributed>),
    Evaluated,
}

impl Run {
    pub fn new(fragment: Arc<Fragment>, facts: Arc<Facts>, timed: bool) -> Run {
        let (orders, spread, dispatches, has_given_rows, demand, ticket) = Default::default();
        Run { fragment, facts, timed, orders, state: State::New, spread, dispatches, has_given_rows, demand, ticket }
    }

    /// Lets the workers write the rows, if the plan is spread over some. See [`is_written`](Self::is_written).
    pub fn for_writing(self, orders: Option<Orders>) -> Run {
        Run { orders, ..self }
    }

    /// Whether it gives the workers' reports of their files, in place of the rows.
    pub fn is_written(&self) -> bool {
        self.spread.as_ref().is_some_and(|spread| spread.writes)
    }

    /// The next rows, each column in its type's layout. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let batch = loop {
            let next = match &mut self.state {
                State::New
                    if let Some(exprs) =
                        lone_row(&self.fragment.plan, &self.fragment.output).filter(|_| !self.timed) =>
                {
                    self.state = State::Evaluated;
                    return evaluate(&exprs, &self.facts).map(Some);
                }
                State::New => self.admit().await.map(|()| None),
                State::Admitted => self.start().await.map(|()| None),
                State::Here(execution) => execution.next().await.map(Some),
                State::Distributed(query) => query.next().await.map(Some),
                State::Evaluated => return Ok(None),
            };
            match next {
                Ok(Some(batch)) => break batch,
                Ok(None) => {}
                Err(error) => Box::pin(self.recover(error)).await?,
            }
        };
        self.has_given_rows = true;
        if batch.is_none() {
            self.ticket = None;
            if let Some((demand, profile)) = self.demand.take().zip(self.profile()) {
                self.facts.session.engine.admission.history.record(&demand, profile.peak_memory);
            }
        }
        Ok(batch)
    }

    async fn admit(&mut self) -> Result<()> {
        let (engine, backend) = (&self.facts.session.engine, &self.facts.session.backend);
        self.demand = engine.admission.demand(&self.fragment.plan);
        if let Some(demand) = &self.demand {
            let pool = engine.admission.pool(&self.facts)?;
            let _waiting = history::queued(&self.facts, &pool.name, &self.fragment);
            self.ticket = Some(engine.admission.admit(&pool, demand, backend).await?);
            if let Some(limit) = pool.query_memory() {
                let own = &mut Arc::make_mut(&mut self.fragment).settings.query_memory;
                *own = Some(own.map_or(limit, |own| own.min(limit)));
            }
        }
        self.state = State::Admitted;
        Ok(())
    }

    async fn start(&mut self) -> Result<()> {
        let (engine, context) = (&self.facts.session.engine, self.facts.context());
        let is_timed = self.timed || self.facts.values.get("oribi.profiling") == "on";
        self.spread = spread(&self.fragment, &self.facts, self.orders.as_ref());
        let (Some(cluster), Some(Spread { fragment, group, writes })) = (&engine.cluster, &self.spread) else {
            let is_slight = self.demand.is_none() && only_looks_up_catalog(&self.fragment.plan);
            let execute = if is_slight { Executor::execute_here } else { Executor::execute };
            let execution = execute(&engine.executor, self.fragment.clone(), context, is_timed);
            let monitor = execution.monitor();
            history::running(&self.facts, &self.fragment, move || monitor.profile());
            self.state = State::Here(execution);
            return Ok(());
        };
        self.dispatches += 1;
        let write_orders = self.orders.as_ref().filter(|_| *writes).map(wire::encode).transpose()?;
        let dispatch = Dispatch { fragment: fragment.clone(), group: group.clone(), context, is_timed, write_orders };
        let query = Box::pin(cluster.stages.start(dispatch)).await?;
        history::running(&self.facts, fragment, query.profiler());
        self.state = State::Distributed(Box::new(query));
        Ok(())
    }

    /// Makes ready to start over, if another node is to blame for `error` and no rows are out.
    async fn recover(&mut self, error: Error) -> Result<()> {
        let cluster = self.facts.session.engine.cluster.as_ref().filter(|_| !self.has_given_rows);
        let (Some(cluster), Some(spread)) = (cluster, &self.spread) else { return Err(error) };
        if matches!(error.state, SqlState::SnapshotTooOld | SqlState::UndefinedFile) {
            // Either a file has changed, which this node will find too, or its path means something else there.
            Arc::make_mut(&mut self.fragment).settings.distribution = Distribution::Off;
        } else if is_lost_node(&error) && self.dispatches < MAX_DISPATCHES {
            cluster.stages.probe(&spread.group).await;
        } else {
            return Err(error);
        }
        tracing::warn!(%error, detail = error.detail, "running a distributed query again");
        self.state = State::Admitted;
        Ok(())
    }

    /// Gives up its place in the pool while it goes on. From its first rows a query runs at its client's pace, and
    /// a client that pauses must not keep others waiting.
    pub fn leave_pool(&mut self) {
        self.ticket = None;
    }

    pub fn spread(&self) -> Option<&Spread> {
        self.spread.as_ref()
    }

    /// Of the plan as it was [spread](Self::spread), if it was.
    pub fn profile(&self) -> Option<Profile> {
        match &self.state {
            State::Here(execution) => Some(execution.profile()),
            State::Distributed(query) => Some(query.profiler()()),
            _ => None,
        }
    }
}

/// Of a plan that reads no files. The functions that can block, such as `pg_sleep`, are all volatile.
fn only_looks_up_catalog(plan: &Plan) -> bool {
    plan.any(&|plan| matches!(plan.node, Node::Scan(_)))
        && !plan.any(&|plan| plan.exprs().into_iter().any(Expr::is_volatile))
}

/// The columns of a `SELECT` without `FROM`, which cost less to compute than to optimise or hand to another thread.
pub fn lone_row<'a>(plan: &'a Plan, output: &[ColumnId]) -> Option<Vec<&'a Expr>> {
    let Node::Project { input, columns } = &plan.node else { return None };
    let is_lone = matches!(&input.node, Node::Values { columns, rows } if columns.is_empty() && rows.len() == 1);
    // A column that is given twice must be computed once.
    let is_direct = columns.iter().map(|(id, _)| id).eq(output);
    (is_lone && is_direct).then(|| columns.iter().map(|(_, expr)| expr).collect())
}

fn evaluate(exprs: &[&Expr], facts: &Arc<Facts>) -> Result<RecordBatch> {
    let no_input = |id: ColumnId| -> ArrayRef { unreachable!("a row of no columns has no {id:?}") };
    let arrays = exprs.iter().map(|expr| Evaluator::new(expr, &facts.context())?.evaluate(1, &no_input));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    let fields: Vec<_> = arrays.iter().map(|array| Field::new("", array.data_type().clone(), true)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(1));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)?)
}
