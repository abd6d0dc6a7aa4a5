//! Rows that cross between nodes. Exchanges cut a plan into stages, each of which runs on every worker or on the
//! coordinator alone.

use oribi_functions::{Column, Expr};
use serde::{Deserialize, Serialize};

use super::{Node, Plan, SharedId};

/// Its input is the top of a stage. Rows from different nodes arrive in any order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    /// Exchanges are numbered from one, inputs first.
    pub id: ExchangeId,
    pub kind: ExchangeKind,
    pub input: Box<Plan>,
    /// Those of the input's columns that are sent.
    pub columns: Vec<Column>,
    /// On how many workers the input runs. With `None` it runs on the coordinator.
    pub workers: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ExchangeId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExchangeKind {
    /// Every row goes to the coordinator.
    Gather,
    /// Every row goes to every worker.
    Broadcast,
    /// Rows with equal keys go to the same worker.
    Shuffle(Vec<Expr>),
    /// Each worker keeps its own rows for the `Shared` nodes with this id. The coordinator learns only when all have.
    Keep(SharedId),
    /// Each worker writes its own rows to files, and sends the coordinator one `bytea` that describes them.
    Write(Column),
}

impl Exchange {
    /// On how many nodes the input runs.
    pub fn instances(&self) -> usize {
        self.workers.unwrap_or(1)
    }

    /// Whether the stage that reads it runs on the workers.
    pub fn feeds_workers(&self) -> bool {
        matches!(self.kind, ExchangeKind::Broadcast | ExchangeKind::Shuffle(_))
    }

    /// The columns that its reader gets.
    pub fn output(&self) -> Vec<Column> {
        match &self.kind {
            ExchangeKind::Write(report) => vec![report.clone()],
            _ => self.columns.clone(),
        }
    }
}

impl Plan {
    pub fn as_exchange(&self) -> Option<&Exchange> {
        if let Node::Exchange(exchange) = &self.node { Some(exchange) } else { None }
    }

    /// Visits this node and those under it that are in its stage, down to the exchanges that the stage reads.
    pub fn walk_stage<'a>(&'a self, visit: &mut dyn FnMut(&'a Plan)) {
        visit(self);
        if self.as_exchange().is_none() {
            self.inputs().into_iter().for_each(|input| input.walk_stage(visit));
        }
    }

    /// The exchanges that this node's stage reads at or under it.
    pub fn stage_inputs(&self) -> Vec<&Exchange> {
        let mut exchanges = Vec::new();
        self.walk_stage(&mut |plan| exchanges.extend(plan.as_exchange()));
        exchanges
    }
}
