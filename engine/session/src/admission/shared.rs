//! Pool limits that hold across the nodes of a cluster, with no node in charge.
//!
//! As in Ricart and Agrawala's mutual exclusion, a query is stamped by a logical clock when it arrives. Before it starts,
//! it asks each other node for the queries of its lane that run there or wait with an earlier stamp, and counts them
//! all as running. Asking moves that node's clock past the stamp. So of any queries that run at once, the one with the
//! latest stamp has counted all the others. A node that dies takes its queries with it, and leaves nothing to clean up.

use std::sync::Arc;
use std::time::Duration;

use oribi_cluster::{Call, Cluster};
use serde::{Deserialize, Serialize};

use super::{Admission, LaneName};
use crate::backend::now;

/// How often the first in a queue counts again unprompted, for a node that is lost says nothing.
pub const RECOUNT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Stamp {
    time: i64,
    tie_break: u64,
}

/// Never behind the wall clock, so that stamps are close to the order of arrival.
#[derive(Default)]
pub struct Clock(i64);

impl Clock {
    pub fn tick(&mut self) -> Stamp {
        self.0 = now().max(self.0 + 1);
        Stamp { time: self.0, tie_break: rand::random() }
    }
}

/// The queries that go before one on other nodes.
#[derive(Default, Serialize, Deserialize)]
pub struct Elsewhere {
    pub queries: usize,
    /// Those of them that have yet to start.
    pub waiting: usize,
    pub memory: u64,
}

#[derive(Serialize, Deserialize)]
struct CountAhead(LaneName, Stamp);

impl Call for CountAhead {
    const NAME: &str = "CountAhead";
    type Reply = Elsewhere;
}

/// A query that was counted has gone.
#[derive(Serialize, Deserialize)]
struct Vacated(LaneName);

impl Call for Vacated {
    const NAME: &str = "Vacated";
    type Reply = ();
}

impl Elsewhere {
    pub async fn count(cluster: &Cluster, lane: &LaneName, arrived: Stamp) -> Elsewhere {
        let replies = cluster.membership.call_peers(&CountAhead(lane.clone(), arrived)).await;
        replies.into_iter().fold(Elsewhere::default(), |sum, (_, there)| Elsewhere {
            queries: sum.queries + there.queries,
            waiting: sum.waiting + there.waiting,
            memory: sum.memory + there.memory,
        })
    }
}

impl Admission {
    pub(super) fn answer_peers(self: &Arc<Self>) {
        let Some(cluster) = &self.cluster else { return };
        let admission = self.clone();
        cluster.network.handle(move |CountAhead(lane, stamp)| std::future::ready(Ok(admission.ahead(&lane, stamp))));
        let admission = self.clone();
        cluster.network.handle(move |Vacated(lane)| {
            admission.state.lock().lanes.get(&lane).inspect(|lane| lane.wake_first());
            std::future::ready(Ok(()))
        });
    }

    fn ahead(&self, lane: &LaneName, stamp: Stamp) -> Elsewhere {
        let mut state = self.state.lock();
        state.clock.0 = state.clock.0.max(stamp.time);
        let Some(lane) = state.lanes.get_mut(lane) else { return Elsewhere::default() };
        let earlier = || lane.queue.iter().take_while(|waiter| waiter.arrived < stamp);
        let (waiting, memory) = (earlier().count(), earlier().map(|waiter| waiter.memory).sum::<u64>());
        lane.is_watched |= lane.running + waiting > 0;
        Elsewhere { queries: lane.running + waiting, waiting, memory: lane.memory + memory }
    }

    pub(super) fn wake_peers(&self, lane: &LaneName) {
        if let Some(cluster) = &self.cluster {
            cluster.membership.tell_peers(Vacated(lane.clone()));
        }
    }
}
