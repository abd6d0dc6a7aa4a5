//! Other engines on the same files, each inside a Python process that times it there.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use serde_json::{Value, json};

use crate::{Rows, python, source_folder};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeerKind {
    DuckdbParquet,
    /// DuckDB, after it has loaded the files into its own in-memory tables.
    DuckdbTables,
    Chdb,
    Datafusion,
}

impl PeerKind {
    pub const ALL: [PeerKind; 4] =
        [PeerKind::DuckdbParquet, PeerKind::DuckdbTables, PeerKind::Chdb, PeerKind::Datafusion];

    pub fn name(self) -> &'static str {
        match self {
            PeerKind::DuckdbParquet => "duckdb-parquet",
            PeerKind::DuckdbTables => "duckdb-tables",
            PeerKind::Chdb => "chdb",
            PeerKind::Datafusion => "datafusion",
        }
    }
}

/// What an engine may use.
#[derive(Clone, Copy)]
pub struct Resources {
    pub threads: usize,
    pub memory: ByteSize,
}

impl Default for Resources {
    fn default() -> Self {
        Resources { threads: std::thread::available_parallelism().map_or(1, usize::from), memory: ByteSize::gib(8) }
    }
}

/// Speaks one line of JSON each way to `peers/peer.py`.
pub struct Peer {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Peer {
    /// Returns once the engine has its tables.
    pub fn start(kind: PeerKind, lake: &Path, resources: Resources) -> Result<Peer> {
        let mut command = python();
        command.arg(source_folder().join("peers/peer.py")).arg(kind.name()).arg(lake);
        command.args([resources.threads.to_string(), resources.memory.as_u64().to_string()]);
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = spawned.context("cannot run Python; has `./x setup` run?")?;
        let replies = BufReader::new(process.stdout.take().context("the peer has no output")?);
        let mut peer = Peer { process, replies };
        peer.reply().with_context(|| format!("{} did not start", kind.name()))?;
        Ok(peer)
    }

    pub fn query(&mut self, sql: &str) -> Result<Rows> {
        let mut reply = self.ask(json!({ "sql": sql }))?;
        let elapsed = Duration::from_secs_f64(reply["seconds"].as_f64().context("the peer gave no time")?);
        Ok(Rows { rows: serde_json::from_value(reply["rows"].take())?, elapsed, ..Rows::default() })
    }

    /// How long `clients` connections take to run every query `rounds` times each.
    pub fn load(&mut self, queries: &[&str], clients: usize, rounds: usize) -> Result<Duration> {
        let reply = self.ask(json!({ "load": queries, "clients": clients, "rounds": rounds }))?;
        Ok(Duration::from_secs_f64(reply["seconds"].as_f64().context("the peer gave no time")?))
    }

    /// The bytes of memory that hold the tables, if the engine can tell.
    pub fn table_bytes(&mut self) -> Result<Option<u64>> {
        Ok(self.ask(json!({}))?["table_bytes"].as_u64())
    }

    fn ask(&mut self, request: Value) -> Result<Value> {
        self.process.stdin.as_mut().context("the peer has no input")?.write_all(format!("{request}\n").as_bytes())?;
        self.reply()
    }

    fn reply(&mut self) -> Result<Value> {
        let mut line = String::new();
        ensure!(self.replies.read_line(&mut line)? > 0, "the peer ended with {}", self.process.wait()?);
        let reply: Value = serde_json::from_str(&line)?;
        if let Some(error) = reply["error"].as_str() {
            bail!("{error}");
        }
        Ok(reply)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, on which it removes its files and exits.
        let _ = self.process.wait();
    }
}
