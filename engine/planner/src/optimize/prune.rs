//! Removes the columns that nothing reads, and the work that only they needed.
//!
//! ```text
//! Project a                       Project a
//!   Left Join on a = k      =>      Scan a
//!     Scan a, b
//!     Aggregate by k
//! ```
//!
//! A join goes only if it gives each left row exactly once: `Scan k` in place of the aggregate could repeat them.
//! Ids are unique, so one set of the columns read so far serves the whole walk.

use foldhash::HashMap;
use oribi_types::Result;

use super::Optimizer;
use super::properties::matches_at_most_once;
use crate::plan::{Branch, ColumnSet, JoinKind, Node, Plan, SharedId};

pub(super) fn run(root: &mut Branch, _: &mut Optimizer) -> Result<()> {
    Pruner::default().prune_branch(root);
    Ok(())
}

#[derive(Default)]
struct Pruner {
    read: ColumnSet,
    /// The positions read so far of each shared plan that has a reader.
    shared: HashMap<SharedId, Vec<usize>>,
}

impl Pruner {
    fn prune_branch(&mut self, branch: &mut Branch) {
        self.read.extend(branch.columns.iter().copied());
        self.prune(&mut branch.plan);
    }

    fn prune(&mut self, plan: &mut Plan) {
        while let Some(simpler) = self.trim(plan) {
            *plan = simpler;
        }
        plan.exprs().into_iter().for_each(|expr| self.read.add_reads(expr));
        match &mut plan.node {
            Node::Scan(scan) => scan.columns.retain(|scanned| self.read.contains(scanned.column.id)),
            Node::Shared { id, columns } => {
                columns.retain(|(_, column)| self.read.contains(column.id));
                self.shared.entry(*id).or_default().extend(columns.iter().map(|(position, _)| *position));
            }
            Node::Union { inputs, .. } => inputs.iter_mut().for_each(|branch| self.prune_branch(branch)),
            Node::Recursive { seed, step, .. } => [step, seed].into_iter().for_each(|branch| self.prune_branch(branch)),
            Node::With { id, definition, body, .. } => {
                self.prune(body);
                match self.shared.remove(id) {
                    None => *plan = body.take(),
                    Some(positions) => {
                        keep_positions(*id, definition, body, positions);
                        self.prune_branch(definition);
                    }
                }
            }
            // The right side of a join goes first, as it may read the left side's columns.
            _ => plan.inputs_mut().into_iter().rev().for_each(|input| self.prune(input)),
        }
    }

    /// Drops what the node computes in vain. If that is everything, gives the plan to take its place.
    fn trim(&self, plan: &mut Plan) -> Option<Plan> {
        let read = &self.read;
        match &mut plan.node {
            Node::Project { columns, .. } => columns.retain(|(id, expr)| read.contains(*id) || expr.is_volatile()),
            Node::Aggregate(aggregate) => {
                aggregate.calls.retain(|(id, _)| read.contains(*id));
                return (aggregate.calls.is_empty() && aggregate.groups.is_empty()).then(Plan::unit);
            }
            Node::Window(window) => {
                window.calls.retain(|(id, _)| read.contains(*id));
                return window.calls.is_empty().then(|| window.input.take());
            }
            Node::Unnest { ordinality, .. } => *ordinality = ordinality.filter(|id| read.contains(*id)),
            Node::Values { columns, rows } | Node::Expand { columns, variants: rows, .. } => {
                let kept: Vec<_> = columns.iter().map(|column| read.contains(column.id)).collect();
                keep(columns, &kept);
                rows.iter_mut().for_each(|row| keep(row, &kept));
            }
            Node::Union { inputs, columns } => {
                let kept: Vec<_> = columns.iter().map(|column| read.contains(column.id)).collect();
                keep(columns, &kept);
                inputs.iter_mut().for_each(|branch| keep(&mut branch.columns, &kept));
            }
            Node::Join(join) => {
                let needless = match join.kind {
                    JoinKind::Mark { column, .. } => !read.contains(column),
                    JoinKind::Single => !read.intersects(&join.right.column_set()),
                    JoinKind::Left => !read.intersects(&join.right.column_set()) && matches_at_most_once(join),
                    _ => false,
                };
                return needless.then(|| join.left.take());
            }
            _ => {}
        }
        None
    }
}

fn keep<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next() == Some(&true));
}

/// Narrows a shared definition to `positions`, and renumbers its readers to match.
fn keep_positions(shared: SharedId, definition: &mut Branch, body: &mut Plan, mut positions: Vec<usize>) {
    positions.sort_unstable();
    positions.dedup();
    if positions.len() == definition.columns.len() {
        return;
    }
    definition.columns = positions.iter().map(|position| definition.columns[*position]).collect();
    body.walk_mut(&mut |plan| {
        if let Node::Shared { id, columns } = &mut plan.node
            && *id == shared
        {
            columns.iter_mut().for_each(|(position, _)| *position = positions.partition_point(|kept| kept < position));
        }
    });
}
