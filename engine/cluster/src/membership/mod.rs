//! Which nodes there are, and which of them answer.
//!
//! The [`roster`] in the warehouse introduces a node to those before it and gives it a slot. From then on each node
//! judges the others by its own [`heartbeat`]s. Nodes need not agree, for a query runs on those that its coordinator
//! chose and the catalog is guarded by leases.

mod heartbeat;
mod join;
mod roster;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::SystemTime;

use oribi_catalog::Catalog;
use oribi_functions::Function;
use oribi_storage::Storage;
use oribi_types::{Error, Result};
use prometheus::IntGauge;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use uuid::Uuid;

use self::roster::{Entry, Roster};
use crate::{Call, Group, Network};

pub static NODES: LazyLock<IntGauge> = LazyLock::new(|| {
    let gauge = prometheus::register_int_gauge!("oribi_cluster_nodes", "Nodes that take queries, this one included.");
    gauge.inspect(|gauge| gauge.set(1)).expect("the metric is registered once")
});

/// One process of the cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// New for each process.
    pub id: Uuid,
    pub group: String,
    /// Its bucket of the jump hash within the group. It outlasts a restart.
    pub slot: u32,
    pub address: String,
    pub threads: usize,
    pub memory: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    Up,
    /// It finishes its work, and takes no more.
    Draining,
    Down,
}

/// What this node knows of one.
#[derive(Clone)]
pub struct Node {
    pub member: Member,
    pub state: NodeState,
    pub started: SystemTime,
    pub last_seen: Option<SystemTime>,
    /// Why the last heartbeat failed.
    pub failure: Option<Error>,
}

pub struct Membership {
    view: watch::Sender<View>,
    network: Arc<Network>,
    roster: Roster,
    roster_is_stale: Notify,
    catalog: Arc<Catalog>,
}

struct View {
    me: Entry,
    is_draining: bool,
    peers: HashMap<Uuid, Node>,
}

impl Node {
    fn new(entry: Entry, state: NodeState) -> Node {
        Node { member: entry.member, state, started: entry.started, last_seen: None, failure: None }
    }
}

impl View {
    fn answers(&self, id: Uuid) -> bool {
        id == self.me.member.id || self.peers.get(&id).is_some_and(|peer| peer.state != NodeState::Down)
    }
}

/// Plans name functions by their place in the registry, which may differ between two builds of one release.
fn version() -> String {
    let mut digest = crc32fast::Hasher::new();
    Function::all().for_each(|it| digest.update(format!("{}{:?}", it.name(), it.parameters()).as_bytes()));
    format!("{}+{:08x}", env!("CARGO_PKG_VERSION"), digest.finalize())
}

impl Membership {
    pub(crate) async fn new(
        member: Member,
        cache_folder: &Path,
        network: Arc<Network>,
        storage: Arc<Storage>,
        catalog: Arc<Catalog>,
    ) -> Result<Arc<Membership>> {
        let me = Entry {
            member,
            cache: join::cache_id(&storage, cache_folder).await?,
            version: version(),
            warehouse: catalog.newest().warehouse().to_owned(),
            started: SystemTime::now(),
            absent_since: None,
        };
        let roster = Roster::new(storage, &me.warehouse);
        let view = watch::Sender::new(View { me, is_draining: false, peers: HashMap::new() });
        let membership = Arc::new(Membership { view, network, roster, roster_is_stale: Notify::new(), catalog });
        membership.answer_heartbeats();
        Ok(membership)
    }

    pub fn me(&self) -> Member {
        self.view.borrow().me.member.clone()
    }

    /// This node and all that it watches, by group and slot, and then the newest first.
    pub fn nodes(&self) -> Vec<Node> {
        let view = self.view.borrow();
        let state = if view.is_draining { NodeState::Draining } else { NodeState::Up };
        let me = Node { last_seen: Some(SystemTime::now()), ..Node::new(view.me.clone(), state) };
        let mut nodes: Vec<_> = view.peers.values().cloned().chain([me]).collect();
        nodes.sort_by_cached_key(|node| (node.member.group.clone(), node.member.slot, Reverse(node.started)));
        nodes
    }

    /// The other nodes that answer, draining or not.
    pub fn peers(&self) -> Vec<Member> {
        let view = self.view.borrow();
        view.peers.values().filter(|peer| peer.state != NodeState::Down).map(|peer| peer.member.clone()).collect()
    }

    /// The nodes that take new work.
    pub fn groups(&self) -> Vec<Group> {
        let up = self.nodes().into_iter().filter(|node| node.state == NodeState::Up);
        let mut members: Vec<_> = up.map(|node| node.member).collect();
        // A node that was replaced while it hung has the slot too, until it next reads the roster.
        members.dedup_by(|a, b| (&a.group, a.slot) == (&b.group, b.slot));
        members.chunk_by(|a, b| a.group == b.group).map(|members| Group::of(members.to_vec())).collect()
    }

    /// Resolves once a node is dead or hung.
    pub async fn lost(&self, id: Uuid) {
        // It may have come back since its last heartbeat.
        if let (Some(NodeState::Down), Some(member)) = (self.state(id), self.member(id)) {
            _ = self.probe(&member).await;
        }
        self.down(id).await;
    }

    /// Whether a node answers now. If not, it is no longer among the [`groups`](Self::groups).
    pub async fn confirm(&self, id: Uuid) -> bool {
        let Some(member) = self.member(id) else { return id == self.me().id };
        tokio::select! {
            biased;
            () = self.down(id) => false,
            reply = self.probe(&member) => reply.is_ok(),
        }
    }

    /// As [`Network::call`], but it fails once the node is lost.
    pub async fn call<C: Call>(&self, member: &Member, call: &C) -> Result<C::Reply> {
        tokio::select! {
            biased;
            reply = self.network.call(&member.address, call) => reply,
            () = self.lost(member.id) => Err(heartbeat::silent(member)),
        }
    }

    /// The replies of those [`peers`](Self::peers) that give one.
    pub async fn call_peers<C: Call>(&self, call: &C) -> Vec<(Member, C::Reply)> {
        let ask = |peer| async { self.call(&peer, call).await.ok().map(|reply| (peer, reply)) };
        futures::future::join_all(self.peers().into_iter().map(ask)).await.into_iter().flatten().collect()
    }

    /// As [`call_peers`](Self::call_peers), in the background. Code that cannot await may block on the receiver.
    pub fn tell_peers<C: Call>(self: &Arc<Self>, call: C) -> mpsc::Receiver<Vec<(Member, C::Reply)>> {
        let (membership, (sender, replies)) = (self.clone(), mpsc::channel());
        self.network.io.spawn(async move { _ = sender.send(membership.call_peers(&call).await) });
        replies
    }

    async fn down(&self, id: Uuid) {
        _ = self.view.subscribe().wait_for(|view| !view.answers(id)).await;
    }

    fn state(&self, id: Uuid) -> Option<NodeState> {
        self.view.borrow().peers.get(&id).map(|peer| peer.state)
    }

    fn member(&self, id: Uuid) -> Option<Member> {
        self.view.borrow().peers.get(&id).map(|peer| peer.member.clone())
    }

    /// Starts to watch a node, which is down until it answers.
    fn meet(self: &Arc<Self>, entry: Entry) {
        self.view.send_if_modified(|view| {
            if !view.peers.contains_key(&entry.member.id) && view.me.require_compatible(&entry).is_ok() {
                tokio::spawn(self.clone().watch(entry.member.clone()));
                view.peers.insert(entry.member.id, Node::new(entry, NodeState::Down));
            }
            false
        });
    }

    fn forget(&self, member: &Member) {
        self.view.send_modify(|view| _ = view.peers.remove(&member.id));
        self.network.disconnect(&member.address);
    }

    /// Changes what is known of a peer. Those who wait are woken only by a change of state.
    fn update(&self, id: Uuid, change: impl FnOnce(&mut Node)) {
        self.view.send_if_modified(|view| {
            let Some(peer) = view.peers.get_mut(&id) else { return false };
            let before = peer.state;
            change(peer);
            let changed = peer.state != before;
            NODES.set(1 + view.peers.values().filter(|peer| peer.state == NodeState::Up).count() as i64);
            changed
        });
    }
}
