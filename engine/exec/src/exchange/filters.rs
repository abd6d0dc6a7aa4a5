//! Runtime filters whose join and scans are in different stages.
//!
//! After a broadcast every worker has the whole filter, and hands it to its own scans. Any other join announces its
//! share of the keys to all nodes, and each makes the filter once it has every share.

use std::sync::Arc;
use std::time::Duration;

use arrow::buffer::Buffer;
use bytes::Bytes;
use foldhash::HashMap;
use oribi_functions::ColumnId;
use oribi_planner::plan::{ExchangeKind, Join, Node, Plan, RuntimeFilterId};
use oribi_types::{Result, Type};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout_at};

use super::{Role, Stage};
use crate::data::{Batch, concat, serial};
use crate::expression::KeySet;
use crate::join::largest_input;
use crate::meter::Meter;
use crate::piece::{Piece, load_all, parts, total_rows};
use crate::query::Query;

/// A stage starts when its first reader is ready, so it waits only for the nodes that are behind that one.
const MAX_WAIT: Duration = Duration::from_secs(2);
/// Over all nodes. More keys than this cost more to send to each than they are likely to save.
const MAX_ANNOUNCED_KEYS: usize = 1 << 23;
const KEY: ColumnId = ColumnId(0);

/// One node's share of a join's keys.
pub struct Keys {
    pub filter: RuntimeFilterId,
    /// An encoded column, or nothing if the node has no keys. With `None` there is to be no filter.
    pub values: Option<Bytes>,
}

pub(super) struct Filters(HashMap<RuntimeFilterId, Crossing>);

struct Crossing {
    ty: Type,
    /// How many nodes announce keys. None does for a join that has its whole build side on every worker.
    announcers: usize,
    state: watch::Sender<State>,
    /// Held while the shares are merged, so that only one stage does it.
    merging: Mutex<()>,
}

enum State {
    Awaited(Vec<Buffer>),
    Settled(Option<Arc<KeySet>>),
}

fn published(join: &Join) -> impl Iterator<Item = RuntimeFilterId> {
    join.keys.iter().filter_map(|key| key.runtime_filter)
}

/// The filters that the scans in a stage use.
fn used_in(stage: &Plan) -> Vec<RuntimeFilterId> {
    let mut used = Vec::new();
    stage.walk_stage(&mut |plan| {
        if let Node::Scan(scan) = &plan.node {
            used.extend(scan.runtime_filters.iter().map(|(filter, _)| *filter));
        }
    });
    used
}

fn joins_in(stage: &Plan) -> Vec<&Join> {
    let mut joins = Vec::new();
    stage.walk_stage(&mut |plan| joins.extend(if let Node::Join(join) = &plan.node { Some(join) } else { None }));
    joins
}

/// The filters that a stage's scans use and that none of its own joins publishes.
fn imported_by(stage: &Plan) -> Vec<RuntimeFilterId> {
    let own: Vec<_> = joins_in(stage).into_iter().flat_map(published).collect();
    used_in(stage).into_iter().filter(|filter| !own.contains(filter)).collect()
}

impl Filters {
    pub fn new(root: &Plan, role: &Role) -> Filters {
        let mut stages = vec![(root, 1)];
        root.walk(&mut |plan| stages.extend(plan.as_exchange().map(|it| (&*it.input, it.instances()))));
        let imported: Vec<_> = stages.iter().flat_map(|(stage, _)| imported_by(stage)).collect();
        let mut crossings = HashMap::default();
        for (stage, instances) in stages {
            for (join, key) in joins_in(stage).into_iter().flat_map(|join| join.keys.iter().map(move |key| (join, key)))
            {
                let is_whole = join.right.as_exchange().is_some_and(|it| it.kind == ExchangeKind::Broadcast);
                let filter =
                    key.runtime_filter.filter(|it| imported.contains(it) && (!is_whole || role.share.is_some()));
                let crossing = || Crossing {
                    ty: key.right.ty.clone(),
                    announcers: if is_whole { 0 } else { instances },
                    state: watch::Sender::new(State::Awaited(Vec::new())),
                    merging: Mutex::default(),
                };
                crossings.extend(filter.map(|filter| (filter, crossing())));
            }
        }
        Filters(crossings)
    }

    pub fn receive(&self, Keys { filter, values }: Keys) {
        let Some(crossing) = self.0.get(&filter) else { return };
        crossing.state.send_modify(|state| match (&mut *state, values) {
            (State::Awaited(shares), Some(values)) => shares.push(values.into()),
            (State::Awaited(_), None) => *state = State::Settled(None),
            (State::Settled(_), _) => {}
        });
    }

    /// Those of a stage's filters from other stages that come in time.
    pub async fn wait(&self, query: &Query, stage: &Plan) -> Vec<(RuntimeFilterId, Arc<KeySet>)> {
        let (deadline, mut ready) = (Instant::now() + MAX_WAIT, Vec::new());
        for filter in imported_by(stage) {
            let Some(crossing) = self.0.get(&filter) else { continue };
            let mut state = crossing.state.subscribe();
            if timeout_at(deadline, async { state.wait_for(|it| crossing.is_complete(it)).await.is_ok() }).await.is_ok()
            {
                ready.extend(crossing.settle(query, largest_input(stage)).await.map(|keys| (filter, keys)));
            }
        }
        ready
    }
}

impl Crossing {
    fn is_complete(&self, state: &State) -> bool {
        !matches!(state, State::Awaited(shares) if shares.len() < self.announcers.max(1))
    }

    async fn settle(&self, query: &Query, tested_rows: u64) -> Option<Arc<KeySet>> {
        let _merging = self.merging.lock().await;
        let shares = match &*self.state.borrow() {
            State::Awaited(shares) => shares.clone(),
            State::Settled(keys) => return keys.clone(),
        };
        let shares = shares.into_iter().filter(|share| !share.is_empty());
        let batches = shares.map(|share| serial::decode(share, &[KEY])).collect::<Result<Vec<_>>>().ok()?;
        // The join decides in any case, so a filter that cannot be made is only missed.
        let keys = KeySet::of(query, &Meter::default(), &self.ty, parts(&batches, KEY), tested_rows).await;
        let keys = keys.ok().flatten().map(Arc::new);
        self.state.send_replace(State::Settled(keys.clone()));
        keys
    }
}

impl Stage {
    fn crossing(&self, filter: RuntimeFilterId) -> Option<&Crossing> {
        self.links.filters.0.get(&filter)
    }

    /// Tells all nodes of this node's build rows, whose column `key` is the filter's.
    pub fn announce_keys(&self, filter: RuntimeFilterId, pieces: &[Piece], key: ColumnId) -> Result<()> {
        let Some(crossing) = self.crossing(filter).filter(|crossing| crossing.announcers > 0) else { return Ok(()) };
        let values = match total_rows(pieces) {
            0 => Some(Vec::new()),
            rows if rows * crossing.announcers > MAX_ANNOUNCED_KEYS || pieces.iter().any(Piece::is_spilled) => None,
            rows => Some(serial::encode(&Batch::new(rows, [(KEY, concat(&parts(&load_all(pieces)?, key))?.into())]))?),
        };
        (self.links.role.announce)(Keys { filter, values: values.map(Bytes::from) });
        Ok(())
    }

    /// Hands what a join has `built` from a broadcast to this node's other stages.
    pub fn share_filters(&self, join: &Join, built: &[(RuntimeFilterId, Arc<KeySet>)]) {
        for filter in published(join) {
            if let Some(crossing) = self.crossing(filter).filter(|crossing| crossing.announcers == 0) {
                let keys = built.iter().find(|(id, _)| *id == filter).map(|(_, keys)| keys.clone());
                crossing.state.send_replace(State::Settled(keys));
            }
        }
    }

    /// Lets no stage wait for the filters of joins that this node will not run.
    pub fn skip(&self, plan: &Plan) {
        for join in joins_in(plan) {
            self.share_filters(join, &[]);
            let announced = |filter: &RuntimeFilterId| self.crossing(*filter).is_some_and(|it| it.announcers > 0);
            published(join)
                .filter(announced)
                .for_each(|filter| (self.links.role.announce)(Keys { filter, values: None }));
        }
    }
}
