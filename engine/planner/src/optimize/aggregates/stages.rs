//! Splits calls into a partial stage over smaller groups, and a stage that combines those.

use oribi_functions::{Column, ColumnId};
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

impl Stages {
    pub fn new(calls: Vec<(ColumnId, AggregateCall)>, ids: &mut Ids) -> Result<Stages> {
        let mut stages = Stages::default();
        for (id, whole) in calls {
            let partial = shared_call(&mut stages.partial, whole.clone(), ids);
            if is_idempotent(&whole) {
                stages.combining.push((id, AggregateCall { arguments: vec![partial], filter: None, ..whole }));
                continue;
            }
            let combining = call("sum", vec![partial])?;
            let is_count = whole.function.name() == "count";
            if combining.ty == whole.ty && !is_count {
                stages.combining.push((id, combining));
                continue;
            }
            let sum = Column { id: ids.column("sum"), ty: combining.ty.clone() };
            stages.combining.push((sum.id, combining));
            let total = sum.expr().cast(&whole.ty);
            stages.results.push((id, if is_count { coalesce(total, bigint(0)) } else { total }));
        }
        Ok(stages)
    }
}
