//! Whether a plan leaves this node, and for which group.

use std::sync::Arc;

use oribi_cluster::Group;
use oribi_planner::optimize::{Workers, cost, distribute, distribute_write};
use oribi_planner::plan::{Distribution, Fragment};
use oribi_snapshot::Table;

use crate::facts::Facts;
use crate::write::Orders;

/// In the planner's units: some ten milliseconds, beside the one or two that starting on other nodes takes.
const CHEAP_COST_PER_THREAD: f64 = 1e7;

#[derive(Clone)]
pub struct Spread {
    pub fragment: Arc<Fragment>,
    pub group: Group,
    /// Whether the workers write the rows, and give only a description of their files.
    pub writes: bool,
}

/// `None` if the plan is best run on this node alone.
pub fn spread(fragment: &Fragment, facts: &Facts, write: Option<&Orders>) -> Option<Spread> {
    let (engine, plan) = (&facts.session.engine, &fragment.plan);
    let cluster = engine.cluster.as_ref().filter(|_| fragment.settings.distribution != Distribution::Off)?;
    let is_forced = fragment.settings.distribution == Distribution::Always;
    let is_cheap = |cost: f64| !is_forced && cost <= CHEAP_COST_PER_THREAD * engine.executor.threads() as f64;
    let write = write.filter(|_| !is_cheap(cost::write(fragment)));
    if write.is_none() && is_cheap(cost::total(plan)) {
        return None;
    }
    let (group, me) = (cluster.choose(plan), cluster.membership.me().id);
    if !is_forced && group.members.iter().all(|member| member.id == me) {
        return None;
    }
    let workers =
        Workers { count: group.members.len(), can_read: &|table: &Table| !facts.snapshot.is_temporary(table.oid) };
    let written = write.and_then(|orders| distribute_write(fragment, &workers, &orders.partition_columns()));
    let writes = written.is_some();
    Some(Spread { fragment: Arc::new(written.or_else(|| distribute(fragment, &workers))?), group, writes })
}
