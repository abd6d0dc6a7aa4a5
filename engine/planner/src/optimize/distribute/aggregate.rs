//! Aggregates in two phases, so that states cross the network in place of rows.
//!
//! The first phase is there even if the estimates say that it reduces nothing: it finds out, and passes its rows on.

use super::spread::{Placed, Spread};
use super::{Distributor, estimated};
use crate::optimize::build::passed;
use crate::plan::{Aggregate, ColumnSet, Node, Phase};

/// The coordinator merges this many partial groups in less time than another stage takes to start.
const GATHERED_GROUPS: f64 = 10_000.0;

impl Distributor<'_> {
    pub(super) fn aggregate(&mut self, aggregate: &mut Aggregate, groups: f64, read: &ColumnSet) -> Spread {
        let input = self.place(aggregate.input.take(), read);
        // Groups that exist without rows must be added once, so one node has to finish them all.
        let spread_keys = if aggregate.standing_groups.is_empty() { aggregate.groups.len() } else { 0 };
        let keys: Vec<_> = aggregate.groups[..spread_keys].iter().map(|(_, key)| key.clone()).collect();
        let has_states = aggregate.calls.iter().all(|(_, call)| !call.distinct && call.order_by.is_empty());
        if input.spread.is_together_by(&keys) || !has_states {
            return self.together_by(input, keys, read).into_slot(&mut aggregate.input).through(&aggregate.groups);
        }

        let states = input.plan.rows.min(groups * self.workers.count as f64);
        let columns = aggregate.columns();
        let keys: Vec<_> = columns[..aggregate.groups.len()].iter().map(passed).collect();
        let partial = Aggregate {
            input: Box::new(input.plan),
            groups: std::mem::replace(&mut aggregate.groups, keys.clone()),
            calls: aggregate.calls.clone(),
            standing_groups: Vec::new(),
            phase: Phase::Partial,
        };
        aggregate.phase = Phase::Final;
        let partial = Placed { plan: estimated(Node::Aggregate(partial), states), spread: Spread::Scattered };
        let shuffled = if states > GATHERED_GROUPS || self.is_forced { spread_keys } else { 0 };
        let keys = keys.into_iter().take(shuffled).map(|(_, key)| key).collect();
        self.together_by(partial, keys, &columns.iter().map(|column| column.id).collect())
            .into_slot(&mut aggregate.input)
    }
}
