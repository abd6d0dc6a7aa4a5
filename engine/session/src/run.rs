//! A plan from its admission to its last row.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema};
use oribi_exec::Execution;
use oribi_functions::{ColumnId, Evaluator, Expr};
use oribi_planner::plan::{Fragment, Node, Plan, Profile};
use oribi_types::Result;

use crate::admission::{Demand, Ticket};
use crate::facts::Facts;
use crate::history;

/// Nothing happens until the first rows are asked for. Dropping it cancels the work.
pub struct Run {
    fragment: Arc<Fragment>,
    facts: Arc<Facts>,
    timed: bool,
    started: bool,
    execution: Option<Execution>,
    demand: Option<Demand>,
    ticket: Option<Ticket>,
}

impl Run {
    pub fn new(fragment: Arc<Fragment>, facts: Arc<Facts>, timed: bool) -> Run {
        Run { fragment, facts, timed, started: false, execution: None, demand: None, ticket: None }
    }

    /// The next rows, each column in its type's layout. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if !self.started {
            if let Some(exprs) = lone_row(&self.fragment.plan, &self.fragment.output).filter(|_| !self.timed) {
                self.started = true;
                return evaluate(&exprs, &self.facts).map(Some);
            }
            self.start().await?;
        }
        let Some(execution) = &mut self.execution else { return Ok(None) };
        let batch = execution.next().await?;
        if batch.is_none() {
            self.ticket = None;
            if let Some(demand) = self.demand.take() {
                self.facts.session.engine.admission.history.record(&demand, execution.profile().peak_memory);
            }
        }
        Ok(batch)
    }

    async fn start(&mut self) -> Result<()> {
        let (engine, backend) = (&self.facts.session.engine, &self.facts.session.backend);
        self.demand = engine.admission.demand(&self.fragment.plan);
        if let Some(demand) = &self.demand {
            let pool = engine.admission.pool(&self.facts)?;
            history::queued(&self.facts, &pool.name, &self.fragment);
            self.ticket = Some(engine.admission.admit(&pool, demand, backend).await?);
            if let Some(limit) = pool.query_memory() {
                let own = &mut Arc::make_mut(&mut self.fragment).settings.query_memory;
                *own = Some(own.map_or(limit, |own| own.min(limit)));
            }
        }
        let timed = self.timed || self.facts.values.get("oribi.profiling") == "on";
        let execution = engine.executor.execute(self.fragment.clone(), self.facts.context(), timed);
        let monitor = self.execution.insert(execution).monitor();
        history::running(&self.facts, &self.fragment, move || monitor.profile());
        self.started = true;
        Ok(())
    }

    /// Gives up its place in the pool while it goes on. From its first rows a query runs at its client's pace, and
    /// a client that pauses must not keep others waiting.
    pub fn leave_pool(&mut self) {
        self.ticket = None;
    }

    pub fn profile(&self) -> Option<Profile> {
        self.execution.as_ref().map(Execution::profile)
    }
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
