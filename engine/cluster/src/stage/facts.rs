//! What functions may know of their session on another node. The planner keeps all other questions on the coordinator.

use std::sync::Arc;

use oribi_exec::Executor;
use oribi_functions::{Context, Lease};
use oribi_types::Result;
use oribi_types::text::Style;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Facts {
    style: Style,
    transaction_start: i64,
    statement_start: i64,
    assumes_fixed_scale: bool,
}

pub(super) struct OnWorker {
    pub facts: Facts,
    pub executor: Arc<Executor>,
}

impl Facts {
    pub fn of(context: &dyn Context) -> Facts {
        Facts {
            style: context.style().clone(),
            transaction_start: context.transaction_start(),
            statement_start: context.statement_start(),
            assumes_fixed_scale: context.assumes_fixed_scale(),
        }
    }
}

impl Context for OnWorker {
    fn style(&self) -> &Style {
        &self.facts.style
    }

    fn transaction_start(&self) -> i64 {
        self.facts.transaction_start
    }

    fn statement_start(&self) -> i64 {
        self.facts.statement_start
    }

    fn assumes_fixed_scale(&self) -> bool {
        self.facts.assumes_fixed_scale
    }

    fn reserve(&self, bytes: usize) -> Result<Lease> {
        self.executor.reserve(bytes)
    }
}
