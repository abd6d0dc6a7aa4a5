//! Lets each join's keys, once built, filter the scans beneath its probe side, and lowers the estimates to match.
//!
//! ```text
//! Join on k = p                    Join on k = p, publishing F
//!   Aggregate by k := l      =>      Aggregate by k := l
//!     Scan l                           Scan l where l in F
//!   Scan p where ...                 Scan p where ...
//! ```
//!
//! A filter goes wherever dropping a row changes only rows that have the same key, since the join
//! drops those anyway. So it passes a grouping by that key, but not a limit, nor a sum of it.

use itertools::Itertools;
use oribi_functions::{ColumnId, Expr};
use oribi_types::{Layout, Result, Type};

use super::estimate::clamped;
use super::exprs::{definition, widened};
use super::{Optimizer, cost};
use crate::plan::{Branch, JoinKind, Node, Plan, RuntimeFilterId};

/// A filter is not worth building from this many times the rows that it could drop, unless it skips partitions.
const MAX_BUILD_TO_PROBE: f64 = 4.0;
/// One of so few keys costs next to nothing, and its range may skip row groups.
const FEW_KEYS: f64 = 1000.0;
const NEARLY_ALL: f64 = 0.9;

pub(super) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    if !optimizer.settings.runtime_filters {
        return Ok(());
    }
    let mut filters = 0;
    root.plan.walk_mut(&mut |plan| {
        let Node::Join(join) = &mut plan.node else { return };
        if !join.kind.drops_unmatched_left() {
            return;
        }
        let is_whole_table = !join.right.any(&drops_rows);
        let narrowed = join.right.rows / join.right.unfiltered_rows.max(1.0);
        // The keys of one table mostly drop the same rows, so only the best of them counts.
        let tables: Vec<_> = join.keys.iter().map(|key| optimizer.estimator.facts(&key.left, 1.0).source.id).collect();
        let by_table = join.keys.iter().enumerate().into_grouping_map_by(|(index, _)| tables[*index]);
        let best = by_table.min_by(|_, a, b| a.1.selectivity.total_cmp(&b.1.selectivity));
        let best: Vec<usize> = best.into_values().map(|(index, _)| index).collect();
        for (index, key) in join.keys.iter_mut().enumerate() {
            let Some(column) = filtered_column(&key.left) else { continue };
            let is_too_large = join.right.rows > FEW_KEYS
                && join.right.rows > MAX_BUILD_TO_PROBE * most_rows(&join.left, column)
                && skippable_cost(&join.left, &key.left).is_none_or(|cost| cost == 0.0);
            if key.nulls_equal || is_too_large || is_whole_table && key.selectivity >= NEARLY_ALL {
                continue;
            }
            let selectivity = if best.contains(&index) { key.selectivity * narrowed } else { 1.0 };
            let filter = Filter { id: RuntimeFilterId(filters), selectivity, key_selectivity: key.selectivity };
            if filter.attach(&mut join.left, column) {
                key.runtime_filter = Some(filter.id);
                filters += 1;
            }
        }
    });
    Ok(())
}

/// Whether a node does more than read tables whole and join them.
fn drops_rows(plan: &Plan) -> bool {
    match &plan.node {
        Node::Scan(scan) => !scan.filters.is_empty() || !scan.runtime_filters.is_empty(),
        Node::Join(join) => join.kind != JoinKind::Inner || !join.conditions.is_empty(),
        _ => true,
    }
}

/// The column whose stored values are those of `key`. Arrays and records cost too much to hash twice.
fn filtered_column(key: &Expr) -> Option<ColumnId> {
    let is_stored_alike = |input: &&Expr| input.ty.is_integer() && key.ty.is_integer() || key.ty == Type::Text;
    let stored = widened(key).filter(is_stored_alike).unwrap_or(key);
    stored.as_column().filter(|_| !matches!(key.ty.layout(), Layout::List | Layout::Struct | Layout::Bool))
}

/// What the scans of `plan` would save by skipping every partition that a filter on `key` could. `None` if it reaches none.
pub fn skippable_cost(plan: &Plan, key: &Expr) -> Option<f64> {
    fn reach(plan: &Plan, column: ColumnId) -> Option<f64> {
        if let Node::Scan(scan) = &plan.node {
            let cost = if scan.is_partition_key(column) { cost::opening(scan, true) } else { 0.0 };
            return scans(plan, column).then_some(cost);
        }
        let inputs = plan.inputs();
        routes(plan, column).into_iter().filter_map(|(input, column)| reach(inputs[input], column)).reduce(|a, b| a + b)
    }
    reach(plan, filtered_column(key)?)
}

/// The most rows of any node that a filter on `column` passes. A scan beneath others will have their filters too.
fn most_rows(plan: &Plan, column: ColumnId) -> f64 {
    let inputs = plan.inputs();
    let onward = routes(plan, column).into_iter().filter(|(input, _)| !matches!(inputs[*input].node, Node::Scan(_)));
    onward.map(|(input, column)| most_rows(inputs[input], column)).fold(plan.unfiltered_rows, f64::max)
}

fn scans(plan: &Plan, column: ColumnId) -> bool {
    matches!(&plan.node, Node::Scan(scan) if scan.columns.iter().any(|scanned| scanned.column.id == column))
}

/// The inputs, by position, that a filter on `column` may go on to, each with its column there.
fn routes(plan: &Plan, column: ColumnId) -> Vec<(usize, ColumnId)> {
    let through = |definitions: &[(ColumnId, Expr)]| {
        definition(definitions, column).and_then(filtered_column).map(|source| (0, source)).into_iter().collect()
    };
    match &plan.node {
        Node::Filter { .. } | Node::Sort { limit: None, .. } | Node::Unnest { .. } | Node::Expand { .. } => {
            vec![(0, column)]
        }
        Node::With { .. } => vec![(1, column)],
        Node::Project { columns, .. } => through(columns),
        Node::Aggregate(aggregate) if aggregate.standing_groups.is_empty() => through(&aggregate.groups),
        Node::Window(window) if window.partition_by.iter().any(|key| key.as_column() == Some(column)) => {
            vec![(0, column)]
        }
        Node::Union { inputs, columns } => match columns.iter().position(|own| own.id == column) {
            Some(position) => inputs.iter().map(|branch| branch.columns[position]).enumerate().collect(),
            None => Vec::new(),
        },
        Node::Join(join) => {
            let side = usize::from(join.right.column_set().contains(column));
            // Dropping a second match would hide an error.
            if side == 1 && join.kind == JoinKind::Single {
                return Vec::new();
            }
            // A row of the other side with another key gives only rows with that key or with NULL, which are dropped.
            let pairs =
                join.keys.iter().filter_map(|key| Some([filtered_column(&key.left)?, filtered_column(&key.right)?]));
            let equivalent = pairs.filter(|pair| pair[side] == column).map(|pair| (1 - side, pair[1 - side]));
            [(side, column)].into_iter().chain(equivalent.take(1)).collect()
        }
        _ => Vec::new(),
    }
}

struct Filter {
    id: RuntimeFilterId,
    /// The share of rows that it leaves, of those that the join's other filters do.
    selectivity: f64,
    /// The share that it would leave alone.
    key_selectivity: f64,
}

impl Filter {
    /// Whether it reached a scan.
    fn attach(&self, plan: &mut Plan, column: ColumnId) -> bool {
        let mut reached = scans(plan, column);
        let mut routes = routes(plan, column);
        match &mut plan.node {
            Node::Scan(scan) if reached => {
                scan.runtime_filters.push((self.id, column));
                if scan.is_partition_key(column) {
                    scan.read_share *= self.selectivity.min(self.key_selectivity);
                }
            }
            // Once this filter has narrowed a lower join's build side, that join's own filter says it all.
            Node::Join(join) if routes.len() == 2 && join.kind.drops_unmatched_left() => {
                routes.sort_unstable();
                if join.right.rows <= join.left.rows && self.attach(&mut join.right, routes[1].1) {
                    (reached, routes) = (true, Vec::new());
                }
            }
            _ => {}
        }
        let mut inputs = plan.inputs_mut();
        for (input, column) in routes {
            reached |= self.attach(inputs[input], column);
        }
        if reached {
            plan.rows = clamped(plan.rows * self.selectivity);
        }
        reached
    }
}
