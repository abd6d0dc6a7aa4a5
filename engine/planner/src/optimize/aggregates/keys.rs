//! Drops the group keys that the other keys determine, and computes them once per group.
//!
//! ```text
//! Aggregate by a, a + 1, 'x'   =>   Project a, a + 1, 'x'
//!                                     Aggregate by a
//! ```
//!
//! One key always stays: grouping no rows by a constant gives no row, and by nothing gives one.

use oribi_functions::{Column, ColumnId, Expr};
use oribi_types::Result;

use super::{Results, rewrite_each};
use crate::optimize::Optimizer;
use crate::optimize::exprs::{equal_means_same, inline};
use crate::plan::{Aggregate, Branch, ColumnSet};

pub(in crate::optimize) fn run(root: &mut Branch, _: &mut Optimizer) -> Result<()> {
    rewrite_each(&mut root.plan, &mut |aggregate| Ok(drop_determined(aggregate)))
}

fn drop_determined(aggregate: &mut Aggregate) -> Results {
    if aggregate.groups.len() < 2 || !aggregate.standing_groups.is_empty() {
        return Vec::new();
    }
    let (mut known, mut kept) = (ColumnSet::default(), ColumnSet::default());
    let mut outputs: Vec<(ColumnId, Expr)> = Vec::new();
    for (id, key) in &aggregate.groups {
        if let Some(source) = key.as_column().filter(|source| equal_means_same(&key.ty) && known.insert(*source)) {
            outputs.push((source, Column { id: *id, ty: key.ty.clone() }.expr()));
            kept.insert(*id);
        }
    }
    let is_determined = |(id, key): &(ColumnId, Expr)| !kept.contains(*id) && known.covers(key) && !key.is_volatile();
    let first = usize::from(aggregate.groups.iter().all(is_determined));
    let mut results: Results = aggregate.groups.extract_if(first.., |group| is_determined(group)).collect();
    results.iter_mut().for_each(|(_, key)| inline(key, &outputs));
    results
}
