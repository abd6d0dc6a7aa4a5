//! The server as an operator meets it: the command line, limits, signals, pools and metrics.

mod admission;
mod command_line;
mod lifecycle;
mod monitoring;

use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, ensure};
use oribi_sql_tests::{Client, Trial, eventually};

/// Runs until it is stopped, on one thread.
pub const ENDLESS: &str = "SELECT sum(n) FROM generate_series(1, 1000000000000000) n";
const PATIENCE: Duration = Duration::from_secs(60);

pub fn trials() -> Vec<Trial> {
    [admission::trials(), command_line::trials(), lifecycle::trials(), monitoring::trials()]
        .into_iter()
        .flatten()
        .collect()
}

/// A statement that another session is running.
pub struct Background {
    pid: String,
    thread: JoinHandle<String>,
}

impl Background {
    /// Returns once `watcher` sees it running or, given a `wait_event`, waiting for that.
    pub fn start(client: Client, sql: &'static str, watcher: &Client, wait_event: &str) -> Result<Background> {
        let pid = client.value("SELECT pg_backend_pid()")?;
        let thread = thread::spawn(move || client.query(sql).map_or_else(|error| error.code, |_| "ok".to_owned()));
        let shown = format!("SELECT state || ':' || coalesce(wait_event, '') FROM pg_stat_activity WHERE pid = {pid}");
        eventually(sql, || Ok(watcher.value(&shown)? == format!("active:{wait_event}")))?;
        Ok(Background { pid, thread })
    }

    pub fn cancel(self, by: &Client) -> Result<()> {
        by.execute(&format!("SELECT pg_cancel_backend({})", self.pid))?;
        ensure!(self.outcome() == "57014");
        Ok(())
    }

    /// `ok`, or the SQLSTATE.
    pub fn outcome(self) -> String {
        self.thread.join().expect("the client does not panic")
    }
}
