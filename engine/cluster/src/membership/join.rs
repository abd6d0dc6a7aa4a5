//! Getting a slot, keeping it and giving it up.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use oribi_storage::Storage;
use oribi_types::{Result, SqlState, error};
use parking_lot::Mutex;
use uuid::Uuid;

use super::heartbeat::{INTERVAL, Identify, patiently};
use super::roster::{Entry, mark_absent, seat};
use super::{Member, Membership, NodeState};

/// How often a node reads the roster when nothing has prompted it to.
const ROSTER_INTERVAL: Duration = Duration::from_secs(60);

/// The id in a cache folder, which is made if there is none.
pub async fn cache_id(storage: &Storage, folder: &Path) -> Result<Uuid> {
    let url = oribi_storage::normalize(&folder.join("id").to_string_lossy())?;
    storage.put_if_absent(&url, Uuid::new_v4().to_string().into()).await?;
    let id = storage.get(&url).await?.and_then(|bytes| Uuid::try_parse_ascii(bytes.trim_ascii()).ok());
    id.ok_or_else(|| error!(DataCorrupted, "the file \"{url}\" is damaged").with_hint("Delete it."))
}

impl Membership {
    /// Fails, having changed nothing, if a node that is running has another secret or version.
    pub(crate) async fn join(self: &Arc<Self>) -> Result<()> {
        let (me, answered) = (&self.view.borrow().me.clone(), &Mutex::new(Vec::<(Uuid, bool)>::new()));
        let enrol = |mut entries: Vec<Entry>| async move {
            let is_new = |id| id != me.member.id && answered.lock().iter().all(|(asked, _)| *asked != id);
            let unasked: Vec<_> = entries.iter().filter(|it| is_new(it.member.id) && !it.is_abandoned()).collect();
            let answers = try_join_all(unasked.into_iter().map(|entry| self.vet(me, entry))).await?;
            answered.lock().extend(answers);
            // Once only, since a node that is wrongly marked clears the mark.
            if entries.iter().all(|entry| entry.member.id != me.member.id) {
                mark_absent(&mut entries, |id| answered.lock().contains(&(id, false)));
            }
            seat(&mut entries, me);
            Ok(entries)
        };
        let entries = self.roster.change(enrol).await?;
        let running = entries.iter().filter(|entry| answered.lock().contains(&(entry.member.id, true)));
        let running: Vec<_> = running.map(|entry| entry.member.clone()).collect();
        self.adopt(entries);
        if let Err(error) = try_join_all(running.iter().map(|member| self.greet(member))).await {
            self.leave().await;
            return Err(error);
        }
        let (Member { address, group, slot, .. }, nodes) = (self.me(), self.peers().len() + 1);
        tracing::info!(address, group, slot, nodes, "joined the cluster");
        Ok(())
    }

    /// Whether the process of an entry still runs.
    async fn vet(&self, me: &Entry, entry: &Entry) -> Result<(Uuid, bool)> {
        let member = &entry.member;
        match patiently(member, self.network.heartbeat(&member.address, &Identify)).await {
            Ok(id) if id == member.id => me.require_compatible(entry).map(|()| (id, true)),
            Err(error) if error.state == SqlState::InvalidPassword => Err(error),
            Err(error) if entry.absent_since.is_none() => {
                tracing::warn!(%error, "joining without a node that the warehouse lists");
                Ok((member.id, false))
            }
            _ => Ok((member.id, false)),
        }
    }

    async fn greet(&self, member: &Member) -> Result<()> {
        if self.probe(member).await.is_err() {
            return Ok(());
        }
        tokio::select! {
            reply = self.heartbeat(member, true) => match reply {
                Err(error) if error.state != SqlState::SystemError => Err(error),
                _ => Ok(()),
            },
            () = self.lost(member.id) => Ok(()),
        }
    }

    /// Takes this node's slot from the roster, and watches the nodes in it.
    fn adopt(self: &Arc<Self>, entries: Vec<Entry>) {
        let id = self.me().id;
        // One that has lost its slot but still runs will take another, and say so in its heartbeats.
        let is_replaced = |peer: &Member| entries.iter().all(|entry| entry.member.id != peer.id);
        let down = self.nodes().into_iter().filter(|node| node.state == NodeState::Down);
        down.filter(|node| is_replaced(&node.member)).for_each(|node| self.forget(&node.member));
        for entry in entries {
            if entry.member.id == id {
                self.view.send_modify(|view| view.me.member.slot = entry.member.slot);
            } else if !entry.is_abandoned() {
                self.meet(entry);
            }
        }
    }

    /// Keeps the roster true: this node is in it, and those that it has lost are marked absent.
    pub(crate) async fn tend_roster(self: Arc<Self>) {
        // Each loss is marked once. A node that only this one cannot reach clears the mark, and keeps its slot.
        let mut marked = Vec::new();
        loop {
            self.catalog.sweep_leases().await;
            _ = tokio::time::timeout(ROSTER_INTERVAL, self.roster_is_stale.notified()).await;
            let down = self.nodes().into_iter().filter(|node| node.state == NodeState::Down);
            let down: Vec<_> = down.map(|node| node.member.id).collect();
            let me = self.view.borrow().me.clone();
            let correct = |mut entries: Vec<Entry>| {
                mark_absent(&mut entries, |id| down.contains(&id) && !marked.contains(&id));
                seat(&mut entries, &me);
                std::future::ready(Ok(entries))
            };
            match self.roster.change(correct).await {
                Ok(entries) => {
                    self.adopt(entries);
                    marked = down;
                }
                Err(error) => tracing::warn!(%error, "could not update the list of nodes"),
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    /// Returns once the other nodes have stopped choosing this one, and what they had chosen it for has arrived.
    pub(crate) async fn drain(&self) {
        if self.announce_draining().await {
            tokio::time::sleep(INTERVAL).await;
        }
    }

    /// Whether there was anybody to tell.
    async fn announce_draining(&self) -> bool {
        self.view.send_modify(|view| view.is_draining = true);
        !join_all(self.peers().iter().map(|peer| self.probe(peer))).await.is_empty()
    }

    pub(crate) async fn leave(&self) {
        let me = self.me().id;
        let depart = |mut entries: Vec<Entry>| {
            mark_absent(&mut entries, |id| id == me);
            std::future::ready(Ok(entries))
        };
        if let (Err(error), _) = tokio::join!(self.roster.change(depart), self.announce_draining()) {
            tracing::warn!(%error, "could not update the list of nodes");
        }
    }
}
