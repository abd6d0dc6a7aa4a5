//! One client's state, and the life of a statement within it.

use std::sync::Arc;
use std::time::Duration;

use oribi_catalog::Temporary;
use oribi_planner::sql::{self, Statement};
use oribi_snapshot::Snapshot;
use oribi_types::{Error, Result, error};
use parking_lot::Mutex;

use crate::backend::{self, Backend, shield};
use crate::client::Client;
use crate::command::Invocation;
use crate::engine::{Engine, shutting_down};
use crate::facts::Shared;
use crate::history::Running;
use crate::job::Outcome;
use crate::portal::{Named, Reader, result_columns};
use crate::settings::{DEFINITIONS, Settings, Values};
use crate::transaction::{Block, Open, TransactionStatus};

pub struct Session {
    pub(crate) shared: Arc<Shared>,
    pub(crate) temporary: Temporary,
    pub(crate) transaction: Option<Open>,
    pub(crate) named: Named,
    /// The settings as the client was last told of them.
    reported: Option<Arc<Values>>,
    /// Whether the client has been told that the session is ready, and has sent nothing since.
    idle: bool,
}

impl Session {
    pub(crate) fn new(engine: Arc<Engine>, backend: Arc<Backend>, values: Values) -> Session {
        let settings = Mutex::new(Settings::new(values));
        let shared = Arc::new(Shared { engine, backend, settings });
        let (temporary, named) = Default::default();
        Session { shared, temporary, transaction: None, named, reported: None, idle: false }
    }

    /// Applies the settings of a login, and makes them what `RESET` returns to.
    pub(crate) fn configure(&mut self, snapshot: &Snapshot, settings: &[(String, String)]) -> Result<()> {
        self.shared.set(snapshot, "role", None, false)?;
        for (name, text) in settings {
            self.shared.set(snapshot, name, Some(text), false)?;
        }
        let mut settings = self.shared.settings.lock();
        settings.commit();
        settings.initial = settings.current.clone();
        self.shared.backend.activity.lock().application = settings.current.get("application_name").into();
        Ok(())
    }

    pub fn backend(&self) -> &Arc<Backend> {
        &self.shared.backend
    }

    /// Runs the statements of `sql` as one transaction, unless they say otherwise, and stops at the first error.
    pub async fn query(&mut self, sql: &str, client: &mut dyn Client) -> Result<()> {
        self.named.statements.remove("");
        self.named.portals.remove("");
        self.run_script(sql, true, client).await.inspect_err(|_| self.abort())
    }

    /// As [`query`](Self::query), but commits each statement that is outside a block.
    pub async fn script(&mut self, sql: &str, client: &mut dyn Client) -> Result<()> {
        self.run_script(sql, false, client).await.inspect_err(|_| self.abort())
    }

    async fn run_script(&mut self, sql: &str, together: bool, client: &mut dyn Client) -> Result<()> {
        self.show_activity(sql.into());
        let script = shield(async { sql::parse(sql) }).await.inspect_err(|error| self.record_failure(sql, error))?;
        if script.is_empty() {
            self.autocommit().await?;
            return client.complete(None);
        }
        for (index, parsed) in script.iter().enumerate() {
            if together && script.len() > 1 && self.block() == Block::None {
                self.open().block = Block::Implicit;
            }
            let running = Running::start(&self.shared, &parsed.text);
            let mut tag = self.run_whole(&parsed.statement, &parsed.text, client).await;
            // A statement that ends its transaction is reported done only once that is committed.
            if tag.is_ok() && (!together || index + 1 == script.len()) {
                tag = self.autocommit().await.and(tag);
            }
            running.end(tag.as_deref().map(Some));
            client.complete(Some(&tag?))?;
        }
        Ok(())
    }

    /// Runs a statement, sends all its rows, and gives its command tag.
    async fn run_whole(&mut self, statement: &Statement, text: &str, client: &mut dyn Client) -> Result<String> {
        self.require_usable(Some(statement))?;
        if let Statement::Transaction(control) = statement {
            return self.control(control, client).await.map(str::to_owned);
        }
        let (backend, timeout) = (self.backend().clone(), self.statement_timeout());
        let work = async {
            let facts = self.facts_for(statement).await?;
            let invocation = Invocation { statement, text, prepared: None, parameters: &[], types: &[] };
            let answer = match self.run(&invocation, &facts, client).await? {
                Outcome::Done(tag) => return Ok(tag),
                Outcome::Rows(answer) => answer,
            };
            let binary = self.fetches_binary(statement);
            let columns = result_columns(&answer.fields, |_| binary);
            client.describe(&columns);
            Ok(Reader::new(answer, facts, false).send(&columns, None, client).await?.unwrap_or_default())
        };
        backend.guard(timeout, work).await
    }

    pub(crate) fn statement_timeout(&self) -> Option<Duration> {
        self.shared.values().timeout("statement_timeout")
    }

    /// Counts a statement that failed before it could run.
    pub(crate) fn record_failure(&self, sql: &str, error: &Error) {
        Running::start(&self.shared, sql).end(Err(error));
    }

    pub(crate) fn show_activity(&self, sql: Arc<str>) {
        let (mut activity, now) = (self.backend().activity.lock(), backend::now());
        (activity.idle, activity.query, activity.query_start, activity.state_change) = (None, sql, Some(now), now);
    }

    /// The settings that clients follow and that have changed since the last call.
    pub fn changed_settings(&mut self) -> Vec<(&'static str, String)> {
        let current = self.shared.values();
        let before = self.reported.replace(current.clone());
        if before.as_ref().is_some_and(|before| Arc::ptr_eq(before, &current)) {
            return Vec::new();
        }
        self.backend().activity.lock().application = current.get("application_name").into();
        let names = DEFINITIONS.iter().filter(|definition| definition.reported).map(|definition| definition.name);
        let changed = names.filter(|name| before.as_ref().is_none_or(|before| before.get(name) != current.get(name)));
        changed.map(|name| (name, current.get(name).to_owned())).collect()
    }

    /// Notes that the client is being told that it may send more.
    pub fn ready(&mut self) -> TransactionStatus {
        let status = self.status();
        self.idle = true;
        let mut activity = self.shared.backend.activity.lock();
        (activity.idle, activity.state_change) = (Some(status), backend::now());
        match &mut self.transaction {
            Some(open) => open.stale = true,
            None => activity.transaction_start = None,
        }
        status
    }

    /// Waits for the client's next `message`. Fails if the session is to end first.
    pub async fn wait_for_client<T>(&mut self, message: impl Future<Output = Result<T>>) -> Result<T> {
        let idle = std::mem::take(&mut self.idle);
        let Shared { backend, engine, .. } = &*self.shared;
        let (setting, reason): (_, fn() -> Error) = match self.status() {
            TransactionStatus::Idle => ("idle_session_timeout", || {
                error!(IdleSessionTimeout, "terminating connection due to idle-session timeout")
            }),
            _ => ("idle_in_transaction_session_timeout", || {
                error!(IdleInTransactionSessionTimeout, "terminating connection due to idle-in-transaction timeout")
            }),
        };
        let timeout = self.shared.values().timeout(setting).filter(|_| idle);
        let expired = async { tokio::time::sleep(timeout.unwrap_or_default()).await };
        let message = tokio::select! {
            biased;
            reason = backend.terminated() => Err(reason),
            () = engine.draining(), if idle && self.transaction.is_none() => Err(shutting_down()),
            message = message => message,
            () = expired, if timeout.is_some() => Err(reason()),
        };
        if idle {
            backend.forget_cancel();
        }
        message
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Temporary files go first: the process may end as soon as no session is left.
        self.transaction = None;
        self.temporary = Temporary::default();
        self.shared.engine.unregister(&self.shared.backend);
    }
}
