//! One node's part in a cluster, from joining to leaving.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use oribi_catalog::Catalog;
use oribi_exec::Executor;
use oribi_planner::optimize::cost;
use oribi_planner::plan::Plan;
use oribi_storage::Storage;
use oribi_types::{Error, Result, bail, error};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tonic::codegen::http::uri::Authority;
use tonic::service::Routes;
use uuid::Uuid;

use crate::commits::Commits;
use crate::{Group, Member, Membership, Network, Secret, Stages, Writer, group};

const MAX_GROUP_NAME: usize = 63;

pub struct Config {
    pub secret: Secret,
    pub listener: TcpListener,
    /// `HOST` or `HOST:PORT`, where others reach the listener.
    pub advertise: Option<String>,
    pub group: String,
    /// A node that starts again on the same cache gets its slot back.
    pub cache_folder: PathBuf,
    /// The most of the planner's cost for each of its threads that fits a group.
    pub cost_per_thread: u64,
}

pub struct Cluster {
    pub membership: Arc<Membership>,
    pub network: Arc<Network>,
    pub stages: Arc<Stages>,
    catalog: Arc<Catalog>,
    cost_per_thread: f64,
    /// What goes on until the node leaves.
    duties: Mutex<JoinSet<()>>,
}

impl Cluster {
    /// Starts to listen. No other node knows of this one until it has [joined](Self::join).
    pub async fn start(
        config: Config,
        catalog: Arc<Catalog>,
        storage: Arc<Storage>,
        executor: Arc<Executor>,
        memory: u64,
        writer: Writer,
    ) -> Result<Arc<Cluster>> {
        let Config { secret, listener, advertise, group, cache_folder, cost_per_thread } = config;
        if !(1..=MAX_GROUP_NAME).contains(&group.len()) {
            bail!(InvalidName, "the name of a group must have 1 to {MAX_GROUP_NAME} bytes");
        }
        let address = address(listener.local_addr().map_err(Error::internal)?, advertise.as_deref())?;
        let me = Member { id: Uuid::new_v4(), group, slot: 0, address, threads: executor.threads(), memory };
        let network = Network::new(&secret, catalog.id())?;
        let membership = Membership::new(me, &cache_folder, network.clone(), storage, catalog.clone()).await?;

        let stages = Stages::new(executor, membership.clone(), network.clone(), writer);
        network.serve(listener, stages.serve(Routes::default()))?;
        let cost_per_thread = cost_per_thread as f64;
        Ok(Arc::new(Cluster { membership, network, stages, catalog, cost_per_thread, duties: Mutex::default() }))
    }

    /// Takes a slot, and returns once the nodes that answer all count this one.
    pub async fn join(&self) -> Result<()> {
        let (membership, catalog) = (self.membership.clone(), self.catalog.clone());
        let commits = Commits::new(membership.clone(), &self.network, catalog.clone());
        membership.join().await?;
        let mut duties = self.duties.lock();
        duties.spawn(async move { catalog.share(commits).await });
        duties.spawn(membership.tend_roster());
        Ok(())
    }

    /// The group that should run a plan: the smallest that it fits, or else the largest.
    pub fn choose(&self, plan: &Plan) -> Group {
        let chosen =
            group::choose(self.membership.groups(), cost::total(plan), cost::memory(plan), self.cost_per_thread);
        chosen.unwrap_or_else(|| Group::of(vec![self.membership.me()]))
    }

    /// Has the other nodes send no more work here, and waits for what they have sent.
    pub async fn drain(&self) {
        self.membership.drain().await;
        self.stages.idle().await;
    }

    /// Spares the other nodes from waiting for this one, which is about to stop.
    pub async fn leave(&self) {
        let mut duties = std::mem::take(&mut *self.duties.lock());
        duties.shutdown().await;
        tokio::join!(self.catalog.release_lease(), self.membership.leave());
    }
}

/// `HOST:PORT` for the other nodes to connect to.
fn address(listening: SocketAddr, advertise: Option<&str>) -> Result<String> {
    let Some(text) = advertise else {
        if listening.ip().is_unspecified() {
            let error = error!(InvalidParameterValue, "other nodes cannot connect to {listening}");
            return Err(error.with_hint("Give this node's name or address with --cluster-advertise."));
        }
        return Ok(listening.to_string());
    };
    if let Ok(ip) = text.parse::<IpAddr>() {
        return Ok(SocketAddr::new(ip, listening.port()).to_string());
    }
    match text.parse::<Authority>() {
        Ok(parsed) if parsed.host() == text => Ok(format!("{text}:{}", listening.port())),
        Ok(parsed) if parsed.port_u16().is_some() && !parsed.host().is_empty() => Ok(text.to_owned()),
        _ => bail!(InvalidParameterValue, "--cluster-advertise takes HOST or HOST:PORT, not \"{text}\""),
    }
}
