//! The engines that are timed, behind one interface.

use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use oribi_sql_tests::peer::{Peer, PeerKind, Resources};
use oribi_sql_tests::workload::Query;
use oribi_sql_tests::{Client, Rows, Server};

/// Names and values; a name with no dot is one of `oribi.*`.
pub type Settings = Vec<(String, String)>;

pub enum Contender {
    Oribi(Settings),
    Peer(PeerKind),
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Contender::Oribi(settings) if settings.is_empty() => f.write_str("oribi"),
            Contender::Oribi(settings) => {
                f.write_str(&settings.iter().map(|(name, value)| format!("{name}={value}")).join("+"))
            }
            Contender::Peer(kind) => f.write_str(kind.name()),
        }
    }
}

impl Contender {
    pub fn start(&self, lake: &Path, resources: Resources) -> Result<Box<dyn Engine>> {
        let settings = match self {
            Contender::Peer(kind) => return Ok(Box::new(Peer::start(*kind, lake, resources)?)),
            Contender::Oribi(settings) => settings.clone(),
        };
        let (threads, memory) = (resources.threads.to_string(), resources.memory.as_u64().to_string());
        let server = Server::builder().lake(lake).args(["--threads", &threads, "--memory", &memory]).start()?;
        Ok(Box::new(Oribi { client: connect(&server, &settings)?, server, settings }))
    }
}

/// A running contender.
pub trait Engine {
    fn run(&mut self, query: &Query) -> Result<Rows>;

    /// How long `clients` connections take to run every query `rounds` times each.
    fn run_load(&mut self, queries: &[Query], clients: usize, rounds: usize) -> Result<Duration>;

    /// The memory that holds tables or cached columns.
    fn resident_bytes(&mut self) -> Option<u64>;

    /// The most memory that the process has had at once.
    fn peak_bytes(&self) -> Option<u64> {
        None
    }
}

impl Engine for Peer {
    fn run(&mut self, query: &Query) -> Result<Rows> {
        self.query(&query.peer_sql)
    }

    fn run_load(&mut self, queries: &[Query], clients: usize, rounds: usize) -> Result<Duration> {
        self.load(&queries.iter().map(|query| query.peer_sql.as_str()).collect_vec(), clients, rounds)
    }

    fn resident_bytes(&mut self) -> Option<u64> {
        self.table_bytes().ok().flatten()
    }
}

struct Oribi {
    server: Server,
    client: Client,
    settings: Settings,
}

fn connect(server: &Server, settings: &Settings) -> Result<Client> {
    let client = server.connect()?;
    for (name, value) in settings {
        let prefix = if name.contains('.') { "" } else { "oribi." };
        client.execute(&format!("SET {prefix}{name} = '{}'", value.replace('\'', "''")))?;
    }
    Ok(client)
}

impl Engine for Oribi {
    fn run(&mut self, query: &Query) -> Result<Rows> {
        Ok(self.client.query(&query.sql)?)
    }

    fn run_load(&mut self, queries: &[Query], clients: usize, rounds: usize) -> Result<Duration> {
        let clients: Vec<Client> = (0..clients).map(|_| connect(&self.server, &self.settings)).try_collect()?;
        let start = Instant::now();
        std::thread::scope(|scope| {
            let threads = clients.iter().enumerate().map(|(number, client)| {
                let mut turns = queries.iter().cycle().skip(number).take(rounds * queries.len());
                scope.spawn(move || turns.try_for_each(|query| client.query(&query.sql).map(drop)))
            });
            threads.collect_vec().into_iter().try_for_each(|thread| thread.join().expect("a client panicked"))
        })?;
        Ok(start.elapsed())
    }

    fn resident_bytes(&mut self) -> Option<u64> {
        self.server.metric(r#"oribi_cache_bytes{tier="column"}"#).ok().map(|bytes| bytes as u64)
    }

    fn peak_bytes(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.server.pid())).ok()?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
        Some(kibibytes.parse::<u64>().ok()? * 1024)
    }
}
