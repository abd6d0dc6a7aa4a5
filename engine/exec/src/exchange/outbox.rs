//! The parcels of one stage on one node, waiting for their readers.
//!
//! The stage goes on while any reader is short of parcels. Stopping for the slowest could deadlock, since that one may
//! be waiting for another stage that is stopped for a quicker one. So a backlog can grow, and is kept as pieces:
//! counted, and spilled if need be.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use oribi_types::{Error, Result, error};
use tokio::sync::watch;

use super::Parcels;
use super::parcels::Parcel;

/// A reader with this many parcels waiting needs no more for now.
const ENOUGH_PARCELS: usize = 4;

pub(super) struct Outbox(watch::Sender<State>);

struct State {
    /// For each reader that has not gone away.
    queues: Vec<Option<VecDeque<Parcel>>>,
    outcome: Option<Result<()>>,
}

/// Dropping it frees its queue.
struct Reader {
    outbox: Arc<Outbox>,
    index: usize,
}

impl Outbox {
    pub fn new(readers: usize) -> Outbox {
        Outbox(watch::Sender::new(State { queues: vec![Some(VecDeque::new()); readers], outcome: None }))
    }

    /// Adds a parcel for one reader, or for all.
    pub fn push(&self, reader: Option<usize>, parcel: Parcel) {
        self.0.send_modify(|State { queues, .. }| {
            let readers = reader.map_or(0..queues.len(), |reader| reader..reader + 1);
            queues[readers].iter_mut().flatten().for_each(|queue| queue.push_back(parcel.clone()));
        });
    }

    /// Waits until some reader needs more, or gives `false` once none is left.
    pub async fn is_wanted(&self) -> bool {
        let is_deserted = |state: &State| state.queues.iter().all(Option::is_none);
        let is_short = |state: &State| state.queues.iter().flatten().any(|queue| queue.len() < ENOUGH_PARCELS);
        self.0.subscribe().wait_for(|state| is_short(state) || is_deserted(state)).await.is_ok_and(|it| is_short(&it))
    }

    pub fn finish(&self, outcome: Result<()>) {
        self.0.send_modify(|state| _ = state.outcome.get_or_insert(outcome));
    }

    /// Frees what is waiting. Readers that have yet to finish get an error.
    pub fn abandon(&self) {
        self.0.send_modify(|state| {
            state.queues.fill(None);
            state.outcome = Some(Err(error!(SystemError, "a node has left the query")));
        });
    }

    pub fn read(self: &Arc<Self>, index: usize) -> Parcels {
        let next = async |reader: Reader| Ok(reader.next().await?.map(|parcel| (parcel, reader)));
        let parcels = stream::try_unfold(Reader { outbox: self.clone(), index }, next);
        parcels.and_then(async |parcel: Parcel| parcel.bytes()).boxed()
    }
}

impl Reader {
    async fn next(&self) -> Result<Option<Parcel>> {
        let has_news = |state: &State| {
            state.outcome.is_some() || state.queues[self.index].as_ref().is_some_and(|queue| !queue.is_empty())
        };
        _ = self.outbox.0.subscribe().wait_for(has_news).await;
        let mut next = Ok(None);
        self.outbox.0.send_modify(|state| {
            next = match (&state.outcome, &mut state.queues[self.index]) {
                (Some(Err(error)), _) => Err(error.clone()),
                (_, Some(queue)) => Ok(queue.pop_front()),
                (_, None) => Err(Error::internal("an exchange has two readers in one place")),
            };
        });
        next
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.outbox.0.send_modify(|state| state.queues[self.index] = None);
    }
}
