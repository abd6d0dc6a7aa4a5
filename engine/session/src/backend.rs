//! The part of a session that others may see and interrupt.

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use oribi_snapshot::Oid;
use oribi_types::{Error, Result, error};
use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use crate::history::Record;
use crate::{Login, TransactionStatus};

pub struct Backend {
    /// What `pg_backend_pid` gives. With `secret`, it lets another connection cancel a statement.
    pub pid: i32,
    pub secret: i32,
    pub(crate) user: Oid,
    pub(crate) database: Oid,
    pub(crate) user_name: Arc<str>,
    pub(crate) database_name: Arc<str>,
    pub(crate) only_observes: bool,
    pub(crate) address: Option<SocketAddr>,
    pub(crate) encrypted: bool,
    pub(crate) started: i64,
    pub(crate) activity: Mutex<Activity>,
    interrupt: Mutex<Interrupt>,
    /// An interrupt wakes both the session's task and any thread in [`sleep`](Self::sleep).
    task: Notify,
    sleepers: Condvar,
}

/// A row of `pg_stat_activity`. Times are microseconds since 1970.
#[derive(Clone, Default)]
pub(crate) struct Activity {
    /// `None` while the session works, and otherwise how it waits for its client.
    pub idle: Option<TransactionStatus>,
    pub state_change: i64,
    pub transaction_start: Option<i64>,
    pub query: Arc<str>,
    pub query_start: Option<i64>,
    pub application: Arc<str>,
    /// Why the statement has yet to be admitted.
    pub queued: Option<&'static str>,
    pub record: Option<Arc<Record>>,
    /// The id of the statement that runs, or else of the last that ran.
    pub last_id: u64,
}

#[derive(Default)]
struct Interrupt {
    cancelled: bool,
    /// When the running statement times out.
    deadline: Option<Instant>,
    /// Why the session must end.
    termination: Option<Error>,
}

impl Interrupt {
    fn check(&self) -> Result<()> {
        match &self.termination {
            Some(reason) => Err(reason.clone()),
            None if self.cancelled => Err(error!(QueryCanceled, "canceling statement due to user request")),
            None if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) => {
                Err(error!(QueryCanceled, "canceling statement due to statement timeout"))
            }
            None => Ok(()),
        }
    }
}

pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

impl Backend {
    pub(crate) fn new(pid: i32, user: Oid, database: Oid, login: &Login) -> Self {
        Backend {
            pid,
            secret: rand::random(),
            user,
            database,
            user_name: login.user.as_str().into(),
            database_name: login.database.as_str().into(),
            only_observes: login.only_observes,
            address: login.address,
            encrypted: login.encrypted,
            started: now(),
            activity: Mutex::default(),
            interrupt: Mutex::default(),
            task: Notify::new(),
            sleepers: Condvar::new(),
        }
    }

    /// Fails the running statement, if there is one.
    pub fn cancel(&self) {
        self.interrupt.lock().cancelled = true;
        self.wake();
    }

    /// Fails the running statement if it has this id, and tells whether it had.
    pub(crate) fn cancel_statement(&self, id: u64) -> bool {
        let activity = self.activity.lock();
        activity.record.as_ref().filter(|record| record.id == id).inspect(|_| self.cancel()).is_some()
    }

    /// That of the running statement.
    pub(crate) fn record(&self) -> Option<Arc<Record>> {
        self.activity.lock().record.clone()
    }

    /// The id in `oribi_queries` of the statement that runs, or else of the last that ran.
    pub fn query_id(&self) -> u64 {
        self.activity.lock().last_id
    }

    /// Fails the running statement and ends the session.
    pub fn terminate(&self, reason: Error) {
        self.interrupt.lock().termination.get_or_insert(reason);
        self.wake();
    }

    pub fn termination(&self) -> Option<Error> {
        self.interrupt.lock().termination.clone()
    }

    fn wake(&self) {
        self.task.notify_one();
        self.sleepers.notify_all();
    }

    /// A cancel request that came while nothing ran is not for the next statement.
    pub(crate) fn forget_cancel(&self) {
        self.interrupt.lock().cancelled = false;
    }

    pub(crate) async fn terminated(&self) -> Error {
        loop {
            match self.termination() {
                Some(reason) => return reason,
                None => self.task.notified().await,
            }
        }
    }

    /// Fails if the statement has been cancelled or has timed out.
    pub(crate) fn check(&self) -> Result<()> {
        self.interrupt.lock().check()
    }

    /// Runs `work` until it ends or is interrupted. A panic in it becomes an error.
    pub(crate) async fn guard<T>(&self, timeout: Option<Duration>, work: impl Future<Output = Result<T>>) -> Result<T> {
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        self.interrupt.lock().deadline = deadline;
        let interrupted = async {
            loop {
                self.check()?;
                match deadline {
                    Some(deadline) => _ = tokio::time::timeout_at(deadline.into(), self.task.notified()).await,
                    None => self.task.notified().await,
                }
            }
        };
        tokio::select! {
            biased;
            failure = interrupted => failure,
            outcome = shield(work) => outcome,
        }
    }

    /// Blocks the calling thread for `duration`, or until the statement is interrupted.
    pub(crate) fn sleep(&self, duration: Duration) -> Result<()> {
        let end = Instant::now() + duration;
        let mut interrupt = self.interrupt.lock();
        let wake = interrupt.deadline.map_or(end, |deadline| deadline.min(end));
        self.sleepers.wait_while_until(&mut interrupt, |interrupt| interrupt.check().is_ok(), wake);
        interrupt.check()
    }
}

/// Turns a panic in `work` into an error, so that our bug fails one statement and no more.
pub(crate) async fn shield<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::internal(message.unwrap_or("panic")))
    })
}
