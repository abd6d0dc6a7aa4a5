//! Splits calls into a partial stage over smaller groups, and a stage that combines those.

use oribi_functions::{ColumnId, Expr};
use oribi_types::Result;

use super::{Results, call, is_idempotent, is_volatile, shared_call};
use crate::optimize::exprs::{bigint, coalesce};
use crate::plan::{AggregateCall, Ids};

#[derive(Default)]
pub struct Stages {
    pub partial: Vec<(ColumnId, AggregateCall)>,
    pub combining: Vec<(ColumnId, AggregateCall)>,
    pub results: Results,
}

pub fn can_split(call: &AggregateCall) -> bool {
    (is_idempotent(call) || matches!(call.function.name(), "count" | "sum"))
        && !call.distinct
        && call.order_by.is_empty()
        && !is_volatile(call)
}

/// The result of `whole` from its `partial` results that pass `filter`, by way of a call that is added to `calls`.
pub fn combine(
    whole: &AggregateCall,
    partial: Expr,
    filter: Option<Expr>,
    calls: &mut Vec<(ColumnId, AggregateCall)>,
    ids: &mut Ids,
) -> Result<Expr> {
    let combining = if is_idempotent(whole) {
        AggregateCall { arguments: vec![partial], ..whole.clone() }
    } else {
        call("sum", vec![partial])?
    };
    let total = shared_call(calls, AggregateCall { filter, ..combining }, ids).cast(&whole.ty);
    Ok(if whole.function.name() == "count" { coalesce(total, bigint(0)) } else { total })
}

impl Stages {
    pub fn new(calls: Vec<(ColumnId, AggregateCall)>, ids: &mut Ids) -> Result<Stages> {
        let mut stages = Stages::default();
        calls.into_iter().try_for_each(|(id, whole)| stages.add(id, whole, None, ids))?;
        Ok(stages)
    }

    /// `late_filter` is a further filter, which is the same for all rows of a partial group.
    pub fn add(&mut self, id: ColumnId, whole: AggregateCall, late_filter: Option<Expr>, ids: &mut Ids) -> Result<()> {
        let partial = shared_call(&mut self.partial, whole.clone(), ids);
        self.results.push((id, combine(&whole, partial, late_filter, &mut self.combining, ids)?));
        Ok(())
    }
}
