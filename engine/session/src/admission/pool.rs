//! The limits of an admission pool, as an operator writes them.

use std::str::FromStr;
use std::time::Duration;

use oribi_types::{Error, Result, bail, error};

use crate::settings::Unit;

pub const DEFAULT_POOL: &str = "default";
const DEFAULT_QUEUE: usize = 1000;
const DEFAULT_WAIT: Duration = Duration::from_secs(600);

/// Written `NAME:running=8,short=8,memory=4GiB,queue=100,wait=1min,roles=ann+bob`; any limit may be left out.
#[derive(Clone, Debug)]
pub struct Pool {
    pub(crate) name: String,
    /// The most queries at once. Without it, a few for each query thread.
    pub(super) running: Option<usize>,
    /// How many short queries may run besides those. Without it, as many again.
    pub(super) short: Option<usize>,
    /// The bound on their estimates together, and on what any one may use. Without it, the server's.
    pub(super) memory: Option<u64>,
    pub(super) queue: usize,
    pub(super) wait: Duration,
    /// The members of these roles use this pool, and nobody else does.
    pub(super) roles: Vec<String>,
}

impl Pool {
    pub(super) fn named(name: &str) -> Pool {
        let (name, queue, wait) = (name.to_owned(), DEFAULT_QUEUE, DEFAULT_WAIT);
        Pool { name, running: None, short: None, memory: None, queue, wait, roles: Vec::new() }
    }

    /// Whether it has limits that hold for a whole cluster. Those that are left out follow from each node's size.
    pub(super) fn has_shared_limits(&self) -> bool {
        self.running.is_some() || self.short.is_some() || self.memory.is_some() || self.queue != DEFAULT_QUEUE
    }
}

impl FromStr for Pool {
    type Err = Error;

    fn from_str(text: &str) -> Result<Pool> {
        let (name, limits) = text.split_once(':').unwrap_or((text, ""));
        if name.trim().is_empty() || name.contains('=') {
            bail!(InvalidParameterValue, "a pool is written NAME:LIMIT=VALUE,...");
        }
        let mut pool = Pool::named(name.trim());
        for limit in limits.split_terminator(',') {
            let (key, value) = limit.split_once('=').map_or((limit, ""), |(key, value)| (key.trim(), value.trim()));
            let invalid = || error!(InvalidParameterValue, "invalid value for {key}: \"{value}\"");
            let count = |least| value.parse().ok().filter(|&count: &usize| count >= least).ok_or_else(invalid);
            let amount = |unit: Unit| {
                let amount = unit.parse(value).filter(|amount| (1..=i64::from(i32::MAX)).contains(amount));
                amount.map(i64::cast_unsigned).ok_or_else(invalid)
            };
            match key {
                "running" => pool.running = Some(count(1)?),
                "short" => pool.short = Some(count(0)?),
                "queue" => pool.queue = count(0)?,
                "memory" => pool.memory = Some(amount(Unit::Kilobytes)? * 1024),
                "wait" => pool.wait = Duration::from_millis(amount(Unit::Milliseconds)?),
                "roles" => pool.roles = value.split('+').map(str::to_owned).collect(),
                _ => bail!(InvalidParameterValue, "\"{key}\" is none of running, short, memory, queue, wait and roles"),
            }
        }
        Ok(pool)
    }
}
