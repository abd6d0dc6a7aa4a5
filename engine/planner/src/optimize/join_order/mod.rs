//! Estimates every node, and chooses the order and build side of joins by [cost](super::cost).
//!
//! Adjacent joins become a [graph] of relations. The [search] finds its cheapest tree, with each
//! candidate [priced](price) in view of the runtime filters that it would get, and that tree is
//! [assembled](assemble) with its keys drawn out of the conditions.

mod assemble;
mod canonical;
mod gather;
mod graph;
mod price;
mod reduce;
mod search;

use oribi_functions::Context;
use oribi_types::Result;

use self::gather::{Parts, starts_graph};
use self::graph::Graph;
use self::search::Search;
use super::Optimizer;
use super::estimate::Estimator;
use crate::plan::{Branch, Ids, Node, Plan, Settings};

pub(super) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    let Optimizer { estimator, settings, ids, context, .. } = optimizer;
    Orderer { estimator, settings, ids, context: &***context }.order(&mut root.plan)
}

struct Orderer<'a, 'b> {
    estimator: &'a mut Estimator<'b>,
    settings: &'a Settings,
    ids: &'a Ids,
    context: &'a dyn Context,
}

impl Orderer<'_, '_> {
    fn order(&mut self, plan: &mut Plan) -> Result<()> {
        if starts_graph(plan) {
            let mut parts = Parts::default();
            let (written, _) = parts.gather(plan.take(), 0, self)?;
            self.context.check_interrupt()?;
            if self.settings.join_reordering {
                parts.sort(self.ids);
            }
            let graph = Graph::new(parts, self.estimator);
            let mut search = Search::new(&graph, self.settings.runtime_filters);
            let best = if self.settings.join_reordering { search.cheapest() } else { search.as_written(&written) };
            let candidates = search.candidates;
            graph.reduce(self.estimator);
            *plan = assemble::assemble(graph, &candidates, best);
            return Ok(());
        }
        match &mut plan.node {
            Node::With { id, definition, body, .. } => {
                self.order(&mut definition.plan)?;
                self.estimator.define(*id, definition);
                self.order(body)?;
            }
            Node::Recursive { id, seed, step, .. } => {
                self.order(&mut seed.plan)?;
                self.estimator.define(*id, seed);
                self.order(&mut step.plan)?;
            }
            _ => plan.inputs_mut().into_iter().try_for_each(|input| self.order(input))?,
        }
        self.estimator.estimate(plan);
        Ok(())
    }
}

/// A set of a graph's relations, one bit each.
type Relations = u128;

fn single(relation: usize) -> Relations {
    1 << relation
}

fn members(mut set: Relations) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let next = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        next
    })
}

fn is_within(part: Relations, whole: Relations) -> bool {
    part & !whole == 0
}
