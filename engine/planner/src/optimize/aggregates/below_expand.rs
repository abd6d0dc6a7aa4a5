//! Aggregates by all the keys of grouping sets first, so that groups are repeated per set, and not rows.
//!
//! ```text
//! Aggregate by x, y: sum(v)             Aggregate by x, y: sum(s)
//!   Expand (a, b), (a, NULL)     =>       Expand (a, b), (a, NULL)
//!                                           Aggregate by a, b: s := sum(v)
//! ```
//!
//! Every call must be splittable, and read nothing that the expansion adds.

use oribi_functions::{ColumnId, Expr};
use oribi_types::Result;

use super::stages::{Stages, can_split};
use super::{Results, inputs, rewrite_each};
use crate::optimize::Optimizer;
use crate::optimize::exprs::respects_equality;
use crate::plan::{Aggregate, Branch, Ids, Node};

pub(in crate::optimize) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    rewrite_each(&mut root.plan, &mut |aggregate| aggregate_first(aggregate, &mut optimizer.ids))
}

fn aggregate_first(aggregate: &mut Aggregate, ids: &mut Ids) -> Result<Results> {
    let Node::Expand { input, variants, .. } = &mut aggregate.input.node else { return Ok(Vec::new()) };
    let own = input.column_set();
    let splits = aggregate.calls.iter().all(|(_, call)| can_split(call) && inputs(call).all(|expr| own.covers(expr)));
    let is_key = |key: &Expr| key.as_column().is_some() || own.covers(key) && respects_equality(key);
    let is_volatile =
        variants.iter().flatten().chain(aggregate.groups.iter().map(|(_, key)| key)).any(Expr::is_volatile);
    if !splits || is_volatile || !aggregate.groups.iter().all(|(_, key)| is_key(key)) {
        return Ok(Vec::new());
    }
    let mut groups: Vec<(ColumnId, Expr)> = Vec::new();
    let keys = variants.iter_mut().flatten().chain(aggregate.groups.iter_mut().map(|(_, key)| key));
    for key in keys.filter(|key| own.is_read_by(key)) {
        let mut column = ids.holding(key, "key");
        match groups.iter().find(|(_, known)| known == key) {
            Some((id, _)) => column.id = *id,
            None => groups.push((column.id, key.clone())),
        }
        *key = column.expr();
    }
    // Without a key there would be a row even for no input.
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let stages = Stages::new(std::mem::take(&mut aggregate.calls), ids)?;
    input.replace_with(|input| input.aggregate(groups, stages.partial));
    aggregate.calls = stages.combining;
    Ok(stages.results)
}
