//! Transaction blocks and savepoints, over the catalog's transactions.

use std::sync::Arc;

use oribi_planner::sql::{self, Isolation, TransactionModes};
use oribi_types::{Error, Result, bail, error};

use crate::backend::{self, shield};
use crate::client::{Client, Severity};
use crate::facts::Facts;
use crate::job::notify;
use crate::session::Session;
use crate::settings::{Settings, names_role};

const MAX_SAVEPOINTS: usize = 100_000;
const MODES: [&str; 3] = ["transaction_isolation", "transaction_read_only", "transaction_deferrable"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionStatus {
    Idle,
    Open,
    /// Nothing runs until a rollback.
    Failed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Block {
    /// Around one statement, or the messages up to a `Sync`.
    None,
    /// Around the several statements of one query text.
    Implicit,
    Explicit,
    Failed,
}

pub struct Open {
    pub block: Block,
    /// Begun by the first statement that needs it.
    pub catalog: Option<oribi_catalog::Transaction>,
    /// Whether a statement has run, or the client has paused, since `catalog` began.
    pub stale: bool,
    /// Whether a query has run, after which the isolation level is fixed.
    pub queried: bool,
    started: i64,
    /// The start of the transaction, and then each savepoint.
    marks: Vec<Mark>,
}

/// What a rollback returns to.
struct Mark {
    name: Option<String>,
    /// `None` where a fresh snapshot would do as well.
    catalog: Option<oribi_catalog::Savepoint>,
    settings: Settings,
    portals: u64,
}

fn aborted() -> Error {
    error!(InFailedSqlTransaction, "current transaction is aborted, commands ignored until end of transaction block")
}

impl Session {
    pub(crate) fn open(&mut self) -> &mut Open {
        self.transaction.get_or_insert_with(|| {
            let started = backend::now();
            self.shared.backend.activity.lock().transaction_start = Some(started);
            let start = Mark { name: None, catalog: None, settings: self.shared.settings.lock().clone(), portals: 0 };
            Open { block: Block::None, catalog: None, stale: false, queried: false, started, marks: vec![start] }
        })
    }

    pub(crate) fn block(&self) -> Block {
        self.transaction.as_ref().map_or(Block::None, |open| open.block)
    }

    pub(crate) fn status(&self) -> TransactionStatus {
        match self.block() {
            Block::None | Block::Implicit => TransactionStatus::Idle,
            Block::Explicit => TransactionStatus::Open,
            Block::Failed => TransactionStatus::Failed,
        }
    }

    /// A failed block takes only the statements that end it.
    pub(crate) fn require_usable(&self, statement: Option<&sql::Statement>) -> Result<()> {
        use sql::Transaction::{Commit, Rollback, RollbackTo};
        let ends =
            matches!(statement, Some(sql::Statement::Transaction(Commit { .. } | Rollback { .. } | RollbackTo(_))));
        if self.block() == Block::Failed && !ends { Err(aborted()) } else { Ok(()) }
    }

    /// The catalog's transaction, if it must go on: below `REPEATABLE READ`, each statement sees
    /// the newest commits until the transaction changes something.
    fn pinned(&self) -> Option<&oribi_catalog::Transaction> {
        let open = self.transaction.as_ref()?;
        let repeatable = open.queried && !self.shared.values().get("transaction_isolation").starts_with("read ");
        open.catalog.as_ref().filter(|catalog| repeatable || catalog.has_changes())
    }

    /// Readies the transaction for a statement.
    pub(crate) async fn facts(&mut self) -> Result<Arc<Facts>> {
        let renew = std::mem::take(&mut self.open().stale) && self.pinned().is_none();
        let snapshot = match &self.open().catalog {
            Some(catalog) if !renew => catalog.snapshot().clone(),
            _ => {
                let catalog = Box::pin(self.shared.engine.catalog.begin(&self.temporary)).await?;
                self.open().catalog.insert(catalog).snapshot().clone()
            }
        };
        Ok(Facts::new(self.shared.clone(), snapshot, self.open().started))
    }

    /// As [`facts`](Self::facts), but a statement that reads no catalog does not ask the warehouse for news.
    pub(crate) async fn facts_for(&mut self, statement: &sql::Statement) -> Result<Arc<Facts>> {
        use sql::Statement::{Close, Deallocate, Discard, Fetch, Reset, Set, Show, Unlisten};
        match statement {
            Set { .. } | Reset(_) | Show(_) | Fetch { .. } | Close(_) | Deallocate(_) | Discard(_) | Unlisten => {
                Ok(self.known_facts())
            }
            _ => self.facts().await,
        }
    }

    fn known_facts(&mut self) -> Arc<Facts> {
        let own = self.open().catalog.as_ref().map(|catalog| catalog.snapshot().clone());
        let snapshot = own.unwrap_or_else(|| self.shared.engine.catalog.newest());
        Facts::new(self.shared.clone(), snapshot, self.open().started)
    }

    /// Never cancelled, so that a client which is told of an error knows that nothing was stored.
    pub(crate) async fn commit(&mut self) -> Result<()> {
        if let Some(catalog) =
            self.transaction.as_mut().and_then(|open| open.catalog.take()).filter(|catalog| catalog.has_changes())
        {
            let written = catalog.tables_with_inline_rows();
            Box::pin(shield(catalog.commit(&mut self.temporary))).await.inspect_err(|_| self.roll_back())?;
            Box::pin(crate::write::settle(&self.shared.engine, written)).await;
        }
        self.transaction = None;
        self.shared.settings.lock().commit();
        self.named.commit();
        // A cursor that outlives its transaction may still read them.
        if self.named.portals.is_empty()
            && let Err(error) = self.shared.engine.catalog.delete_unused_temporary_files(&mut self.temporary).await
        {
            tracing::warn!(%error, "could not delete the unused files of temporary tables");
        }
        Ok(())
    }

    /// Commits unless a block is open.
    pub(crate) async fn autocommit(&mut self) -> Result<()> {
        if self.transaction.is_some() && self.status() == TransactionStatus::Idle {
            self.commit().await
        } else {
            Ok(())
        }
    }

    pub(crate) fn roll_back(&mut self) {
        self.restore(0);
        self.transaction = None;
    }

    /// Undoes all since a mark, which stays.
    fn restore(&mut self, mark: usize) {
        let Some(open) = &mut self.transaction else { return };
        open.marks.truncate(mark + 1);
        let mark = &open.marks[mark];
        match (&mut open.catalog, &mark.catalog) {
            (Some(catalog), Some(savepoint)) => catalog.restore(savepoint),
            (catalog, _) => *catalog = None,
        }
        *self.shared.settings.lock() = mark.settings.clone();
        self.named.roll_back(mark.portals);
    }

    /// What any error does: it rolls back, or in a block undoes all since the last savepoint and leaves it failed.
    pub fn abort(&mut self) {
        match &mut self.transaction {
            Some(open) if matches!(open.block, Block::Explicit | Block::Failed) => {
                open.block = Block::Failed;
                let last = open.marks.len() - 1;
                self.restore(last);
            }
            _ => self.roll_back(),
        }
    }

    /// Runs a statement that controls the transaction, and gives its command tag.
    pub(crate) async fn control(
        &mut self,
        statement: &sql::Transaction,
        client: &mut dyn Client,
    ) -> Result<&'static str> {
        let (in_block, values) = (self.status() != TransactionStatus::Idle, self.shared.values());
        let mut warn = |warning: Error| notify(client, &values, Severity::Warning, &warning);
        let needs_block =
            |command: &str| error!(NoActiveSqlTransaction, "{command} can only be used in transaction blocks");
        Ok(match *statement {
            sql::Transaction::Begin { modes, start } => {
                if in_block {
                    warn(error!(ActiveSqlTransaction, "there is already a transaction in progress"));
                }
                self.open().block = Block::Explicit;
                self.set_modes(modes, "").await?;
                if start { "START TRANSACTION" } else { "BEGIN" }
            }
            sql::Transaction::Commit { chain } | sql::Transaction::Rollback { chain } => {
                let commits = matches!(statement, sql::Transaction::Commit { .. }) && self.block() != Block::Failed;
                let tag = if commits { "COMMIT" } else { "ROLLBACK" };
                match (in_block, chain) {
                    (false, true) => return Err(needs_block(&format!("{tag} AND CHAIN"))),
                    (false, false) => warn(error!(NoActiveSqlTransaction, "there is no transaction in progress")),
                    (true, _) => {}
                }
                if commits {
                    self.commit().await?
                } else {
                    self.roll_back()
                }
                if chain {
                    self.open().block = Block::Explicit;
                    MODES
                        .iter()
                        .try_for_each(|mode| self.shared.settings.lock().store(mode, values.get(mode), true))?;
                }
                tag
            }
            sql::Transaction::Savepoint(_) if !in_block => return Err(needs_block("SAVEPOINT")),
            sql::Transaction::Release(_) if !in_block => return Err(needs_block("RELEASE SAVEPOINT")),
            sql::Transaction::RollbackTo(_) if !in_block => return Err(needs_block("ROLLBACK TO SAVEPOINT")),
            sql::Transaction::Savepoint(ref name) => {
                self.add_savepoint(name).await?;
                "SAVEPOINT"
            }
            sql::Transaction::Release(ref name) => {
                let mark = self.savepoint(name)?;
                self.open().marks.truncate(mark);
                "RELEASE"
            }
            sql::Transaction::RollbackTo(ref name) => {
                let mark = self.savepoint(name)?;
                self.restore(mark);
                self.open().block = Block::Explicit;
                "ROLLBACK"
            }
            sql::Transaction::Set { modes, session } => {
                if !session && self.block() == Block::None {
                    warn(needs_block("SET TRANSACTION"));
                }
                self.set_modes(modes, if session { "default_" } else { "" }).await?;
                "SET"
            }
        })
    }

    async fn add_savepoint(&mut self, name: &str) -> Result<()> {
        if self.open().marks.len() > MAX_SAVEPOINTS {
            bail!(ProgramLimitExceeded, "a transaction may have at most {MAX_SAVEPOINTS} savepoints");
        }
        // Rolling back to here must not give a repeatable read a second snapshot.
        if !self.shared.values().get("transaction_isolation").starts_with("read ") {
            self.facts().await?;
            self.open().queried = true;
        }
        let mark = Mark {
            name: Some(name.to_owned()),
            catalog: self.pinned().map(oribi_catalog::Transaction::savepoint),
            settings: self.shared.settings.lock().clone(),
            portals: self.named.serial,
        };
        self.open().marks.push(mark);
        Ok(())
    }

    fn savepoint(&mut self, name: &str) -> Result<usize> {
        let found = self.open().marks.iter().rposition(|mark| mark.name.as_deref() == Some(name));
        found.ok_or_else(|| error!(InvalidSavepointSpecification, "savepoint \"{name}\" does not exist"))
    }

    /// Sets the transaction's modes or, with the `prefix` of their defaults, the session's.
    async fn set_modes(&mut self, modes: TransactionModes, prefix: &str) -> Result<()> {
        let switch = |on| if on { "on" } else { "off" };
        let isolation = modes.isolation.map(|isolation| match isolation {
            Isolation::ReadUncommitted => "read uncommitted",
            Isolation::ReadCommitted => "read committed",
            Isolation::RepeatableRead => "repeatable read",
            Isolation::Serializable => "serializable",
        });
        for (mode, text) in MODES.iter().zip([isolation, modes.read_only.map(switch), modes.deferrable.map(switch)]) {
            if text.is_some() {
                self.set(&format!("{prefix}{mode}"), text, false).await?;
            }
        }
        Ok(())
    }

    /// `SET` and `RESET`.
    pub(crate) async fn set(&mut self, name: &str, text: Option<&str>, local: bool) -> Result<()> {
        let facts = if names_role(name) { self.facts().await? } else { self.known_facts() };
        let value = self.shared.set(&facts.snapshot, name, text, local)?;
        let changes_mode = MODES.contains(&name) && value != facts.values.get(name);
        match name {
            _ if !changes_mode || !self.open().queried => Ok(()),
            "transaction_read_only" if value == "on" => Ok(()),
            "transaction_read_only" => {
                bail!(ActiveSqlTransaction, "transaction read-write mode must be set before any query")
            }
            "transaction_isolation" => {
                bail!(ActiveSqlTransaction, "SET TRANSACTION ISOLATION LEVEL must be called before any query")
            }
            _ => bail!(ActiveSqlTransaction, "SET TRANSACTION [NOT] DEFERRABLE must be called before any query"),
        }
    }
}
