//! Lists the tables of a `FROM` in one order, however they were written.
//!
//! ```text
//! Cross Join        Cross Join
//!   Scan days   =>    Scan sales
//!   Scan sales        Scan days
//! ```
//!
//! The order of joins is chosen later. This is for the passes before that, which would otherwise derive other
//! predicates, or fail to see that two subqueries read the same rows.

use std::cmp::Reverse;

use oribi_types::Result;

use super::Optimizer;
use crate::plan::{Branch, JoinKind, Node, Plan};

/// A longer list may be ordered in parts, for which the written order is the only hint of what belongs together.
const MAX_SORTED: usize = 64;

pub(super) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    if optimizer.settings.join_reordering {
        sort(&mut root.plan);
    }
    Ok(())
}

fn sort(plan: &mut Plan) {
    if !is_product(plan) {
        return plan.inputs_mut().into_iter().for_each(sort);
    }
    let mut items = Vec::new();
    gather(plan, &mut items);
    items.iter_mut().for_each(|item| sort(item));
    if items.len() <= MAX_SORTED {
        let mut sorted: Vec<_> = items.iter_mut().map(|item| item.take()).collect();
        sorted.sort_by_cached_key(|item| {
            let mut tables = Vec::new();
            item.walk(&mut |plan| {
                if let Node::Scan(scan) = &plan.node {
                    tables.push((scan.table.rows(), scan.table.oid));
                }
            });
            Reverse(tables)
        });
        items.into_iter().zip(sorted).for_each(|(place, item)| *place = item);
    }
}

fn is_product(plan: &Plan) -> bool {
    matches!(&plan.node, Node::Join(join) if join.kind == JoinKind::Inner && join.conditions.is_empty() && !join.dependent)
}

fn gather<'a>(plan: &'a mut Plan, items: &mut Vec<&'a mut Plan>) {
    if is_product(plan) {
        plan.inputs_mut().into_iter().for_each(|input| gather(input, items))
    } else {
        items.push(plan)
    }
}
