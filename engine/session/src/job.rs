//! One statement while it runs: what it may read, change and say.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, stream};
use oribi_catalog::Transaction;
use oribi_functions::Context;
use oribi_planner::bind::{BoundQuery, OutputField};
use oribi_planner::optimize::optimize;
use oribi_planner::plan::Fragment;
use oribi_snapshot::Namespace;
use oribi_types::column::from_values;
use oribi_types::{Error, Result, Type, Value, bail};

use crate::client::{Client, Severity};
use crate::cursor::Batches;
use crate::engine::Engine;
use crate::facts::Facts;
use crate::portal::Named;
use crate::run::Run;
use crate::settings::Values;
use crate::system::Names;

pub struct Job<'a> {
    pub engine: &'a Engine,
    pub transaction: &'a mut Transaction,
    pub client: &'a mut dyn Client,
    pub facts: Arc<Facts>,
    /// `facts`, in the form that the planner and functions take.
    pub context: Arc<dyn Context>,
    pub parameters: &'a [Value],
    pub parameter_types: &'a [Type],
    pub(crate) named: &'a Named,
    /// Whether other statements share the transaction.
    pub(crate) in_block: bool,
}

impl Job<'_> {
    /// Names in the transaction as it now is, with the changes that this statement has made so far.
    pub fn names(&self) -> Namespace<'_> {
        Namespace { snapshot: self.transaction.snapshot(), ..self.facts.names() }
    }

    /// What the binder looks names up in: [`names`](Self::names) and the system's own tables.
    pub fn catalog(&self) -> Names<'_> {
        Names::new(&self.facts, self.names(), self.named)
    }

    pub fn plan(&self, query: BoundQuery) -> Result<Arc<Fragment>> {
        optimize(query, self.parameters, &self.facts.values.plan, &*self.engine.executor, &self.context).map(Arc::new)
    }

    pub fn start(&self, fragment: Arc<Fragment>) -> Run {
        Run::new(fragment, self.facts.clone(), false)
    }

    pub fn notice(&mut self, notice: Error) {
        notify(self.client, &self.facts.values, Severity::Notice, &notice);
    }

    /// `command` is as in "cannot execute INSERT in a read-only transaction".
    pub fn require_writable(&self, command: &str) -> Result<()> {
        if self.facts.values.get("transaction_read_only") == "on" {
            bail!(ReadOnlySqlTransaction, "cannot execute {command} in a read-only transaction");
        }
        Ok(())
    }

    pub fn require_no_block(&self, command: &str) -> Result<()> {
        if self.in_block {
            bail!(ActiveSqlTransaction, "{command} cannot run inside a transaction block");
        }
        Ok(())
    }
}

/// Sends a notice or a warning, unless `client_min_messages` holds it back.
pub fn notify(client: &mut dyn Client, values: &Values, severity: Severity, notice: &Error) {
    if !matches!((values.get("client_min_messages"), severity), ("error", _) | ("warning", Severity::Notice)) {
        client.notice(severity, notice);
    }
}

/// What running a statement gives.
pub enum Outcome {
    /// Its command tag.
    Done(String),
    Rows(Answer),
}

pub struct Answer {
    pub fields: Vec<OutputField>,
    pub batches: Batches,
    pub tag: Tag,
}

#[derive(Clone)]
pub enum Tag {
    Fixed(String),
    /// The command, which the number of rows sent follows.
    Counted(&'static str),
}

impl Outcome {
    pub fn done(tag: &str) -> Outcome {
        Outcome::Done(tag.to_owned())
    }

    /// Rows that are all known already, such as those of `RETURNING`.
    pub fn batches(fields: Vec<OutputField>, batches: Vec<RecordBatch>, tag: String) -> Outcome {
        Outcome::Rows(Answer { fields, batches: stream::iter(batches).map(Ok).boxed_local(), tag: Tag::Fixed(tag) })
    }

    /// Rows of text under one or more `fields`.
    pub fn text(fields: Vec<OutputField>, rows: &[Vec<&str>], tag: &str) -> Result<Outcome> {
        let columns = fields.iter().enumerate().map(|(index, field)| {
            let cells: Vec<_> = rows.iter().map(|row| Value::Text(row[index].to_owned())).collect();
            (&field.name, from_values(&field.ty, &cells))
        });
        let batch = RecordBatch::try_from_iter(columns)?;
        Ok(Outcome::batches(fields, vec![batch], tag.to_owned()))
    }
}

pub fn computed_field(name: &str, ty: Type) -> OutputField {
    OutputField { name: name.to_owned(), ty, origin: None }
}
