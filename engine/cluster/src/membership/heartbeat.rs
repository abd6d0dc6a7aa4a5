//! Every node asks every other whether it is there.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use oribi_types::{Error, Result, error};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use uuid::Uuid;

use super::roster::{ABANDONED, Entry};
use super::{Member, Membership, NodeState};
use crate::Call;

pub const INTERVAL: Duration = Duration::from_millis(500);
/// How many intervals a node has to answer.
const PATIENCE: usize = 5;

/// Asks a process for its id. Every version of Oribi must answer this.
#[derive(Serialize, Deserialize)]
pub struct Identify;

impl Call for Identify {
    const NAME: &str = "Identify";
    type Reply = Uuid;
}

#[derive(Serialize, Deserialize)]
struct Heartbeat {
    from: Entry,
    to: Uuid,
    draining: bool,
    /// Has the receiver reach the sender before it replies.
    is_greeting: bool,
}

impl Call for Heartbeat {
    const NAME: &str = "Heartbeat";
    /// Whether the receiver drains. `None` if it is not the process that was meant.
    type Reply = Option<bool>;
}

pub fn silent(member: &Member) -> Error {
    error!(SystemError, "the node at {} does not answer", member.address)
}

/// Time is counted in short sleeps, so that a stall of this process costs the other node only one of them.
pub async fn patiently<T>(member: &Member, call: impl Future<Output = Result<T>>) -> Result<T> {
    let patience = async {
        for _ in 0..PATIENCE {
            sleep(INTERVAL).await;
        }
    };
    tokio::select! {
        biased;
        reply = call => reply,
        () = patience => Err(silent(member)),
    }
}

impl Membership {
    pub(super) fn answer_heartbeats(self: &Arc<Self>) {
        let (id, membership) = (self.me().id, self.clone());
        self.network.handle(move |Identify| async move { Ok(id) });
        self.network.handle(move |heartbeat: Heartbeat| membership.clone().hear(heartbeat));
    }

    async fn hear(self: Arc<Self>, Heartbeat { from, to, draining, is_greeting }: Heartbeat) -> Result<Option<bool>> {
        let (me, sender) = (self.me(), from.member.clone());
        if to != me.id {
            return Ok(None);
        }
        if (&sender.group, sender.slot) == (&me.group, me.slot) {
            self.roster_is_stale.notify_one();
        }
        self.meet(from);
        self.update(sender.id, |peer| {
            peer.member.slot = sender.slot;
            if draining && peer.state == NodeState::Up {
                peer.state = NodeState::Draining;
            }
        });
        if is_greeting {
            self.probe(&sender).await.map_err(|cause| {
                error!(InvalidParameterValue, "the node at {} cannot reach this one", me.address)
                    .with_detail(cause.to_string())
                    .with_hint("Give an address that it can reach with --cluster-advertise.")
            })?;
        }
        Ok(Some(self.view.borrow().is_draining))
    }

    /// Sends heartbeats to a peer for as long as it may come back.
    pub(super) async fn watch(self: Arc<Self>, member: Member) {
        let mut last_answer = tokio::time::Instant::now();
        while last_answer.elapsed() < ABANDONED || self.state(member.id) != Some(NodeState::Down) {
            sleep(INTERVAL).await;
            if self.state(member.id).is_none() {
                return;
            }
            if self.probe(&member).await.is_ok() {
                last_answer = tokio::time::Instant::now();
            }
        }
        self.forget(&member);
    }

    pub(super) fn heartbeat<'a>(
        &'a self,
        member: &'a Member,
        is_greeting: bool,
    ) -> impl Future<Output = Result<Option<bool>>> + 'a {
        let view = self.view.borrow();
        let heartbeat = Heartbeat { from: view.me.clone(), to: member.id, draining: view.is_draining, is_greeting };
        async move { self.network.heartbeat(&member.address, &heartbeat).await }
    }

    /// Sends one heartbeat, and records what came of it.
    pub(super) async fn probe(&self, member: &Member) -> Result<()> {
        // The first may have gone into a connection that was already closed.
        let twice = async {
            match self.heartbeat(member, false).await {
                Err(_) => self.heartbeat(member, false).await,
                reply => reply,
            }
        };
        let reply = patiently(member, twice).await.and_then(|reply| reply.ok_or_else(|| silent(member)));
        let mut before = None;
        self.update(member.id, |peer| {
            before = Some(peer.state);
            peer.state = match reply {
                Err(_) => NodeState::Down,
                // A reply may have been overtaken by the news that its sender drains.
                Ok(false) if peer.state != NodeState::Draining => NodeState::Up,
                Ok(_) => NodeState::Draining,
            };
            peer.last_seen = reply.is_ok().then(SystemTime::now).or(peer.last_seen);
            peer.failure = reply.as_ref().err().cloned();
        });
        let node = &member.address;
        match (before, &reply) {
            (Some(NodeState::Down), Ok(_)) => tracing::info!(node, group = member.group, "a node is up"),
            (Some(NodeState::Draining), Err(_)) => tracing::info!(node, "a node has left"),
            (Some(NodeState::Up), Err(error)) => tracing::warn!(node, %error, "a node is down"),
            _ => {}
        }
        if reply.is_err() && before.is_some_and(|state| state != NodeState::Down) {
            self.network.disconnect(node);
            self.roster_is_stale.notify_one();
        }
        reply.map(drop)
    }
}
