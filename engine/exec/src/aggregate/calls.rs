//! Every aggregate that is not a [`Measure`](super::totals::Measure), through its registry's accumulator.

use std::sync::Arc;

use arrow::array::ArrayRef;
use oribi_functions::{Accumulator, ColumnId, Expr, ExprKind};
use oribi_planner::plan::AggregateCall;
use oribi_types::{Layout, Result, Type};

use super::Groups;
use crate::data::{BATCH_ROWS, Batch, Bounds, Data, Ints, Offset, Positions, gather, mask};
use crate::expression::Computed;
use crate::meter::Meter;
use crate::query::Query;
use crate::sort::{SortColumn, order};

pub(super) struct General {
    pub id: ColumnId,
    call: AggregateCall,
    types: Vec<Type>,
    arguments: Vec<Computed>,
    filter: Option<Computed>,
    order_by: Vec<Computed>,
}

impl General {
    pub fn new(query: &Arc<Query>, meter: &Meter, id: ColumnId, call: AggregateCall) -> General {
        General {
            id,
            types: call.arguments.iter().map(|argument| argument.ty.clone()).collect(),
            arguments: Computed::all(query, meter, &call.arguments),
            filter: Computed::all(query, meter, &call.filter).pop(),
            order_by: Computed::all(query, meter, call.order_by.iter().map(|key| before_widening(&key.expr))),
            call,
        }
    }

    /// `DISTINCT` and `ORDER BY` have no partial state: each group's rows must come in one batch.
    pub fn needs_whole_groups(&self) -> bool {
        self.call.distinct || !self.order_by.is_empty()
    }

    pub fn accumulator(&self, query: &Query) -> Result<Box<dyn Accumulator>> {
        self.call.function.accumulator(&self.types, &query.context)
    }

    /// Whether [`rows`](Self::rows) gives the same for both calls.
    pub fn takes_same_rows(&self, other: &General) -> bool {
        fn keys(call: &General) -> impl Iterator<Item = (&Expr, bool, bool)> {
            call.order_by
                .iter()
                .zip(&call.call.order_by)
                .map(|(computed, key)| (computed.expr(), key.descending, key.nulls_first))
        }
        self.call.filter == other.call.filter && keys(self).eq(keys(other))
    }

    /// The rows that pass the call's filter, in the call's order.
    pub fn rows(&self, batch: &Batch, groups: &Positions) -> Result<Rows> {
        let mut rows = Rows { batch: batch.clone(), groups: groups.clone() };
        if let Some(filter) = &self.filter {
            let mut passes = vec![1; batch.rows];
            filter.keep_true(batch, &mut passes)?;
            rows.select(&mask::positions(&passes));
        }
        if rows.batch.rows > 0 && !self.order_by.is_empty() {
            let keys = self.order_by.iter().zip(&self.call.order_by);
            let keys = keys.map(|(computed, key)| Ok(SortColumn::new(&computed.comparable(&rows.batch)?, key)));
            rows.select(&order(&keys.collect::<Result<Vec<_>>>()?, rows.batch.rows));
        }
        Ok(rows)
    }

    pub fn update(&self, accumulator: &mut dyn Accumulator, rows: &Rows, count: usize) -> Result<()> {
        if self.call.distinct && rows.batch.rows > 0 {
            let Rows { batch, groups } = self.distinct_arguments(rows.clone(), count)?;
            let arrays = |part: Batch| Ok(part.columns.iter().map(|(_, column)| column.array()).collect());
            return feed(accumulator, batch.chunks(BATCH_ROWS).map(arrays), &groups, count);
        }
        let arrays = rows.batch.clone().chunks(BATCH_ROWS).map(|part| Computed::arrays(&self.arguments, &part));
        feed(accumulator, arrays, &rows.groups, count)
    }

    /// The arguments of the first of each group's rows that have equal ones.
    fn distinct_arguments(&self, mut rows: Rows, count: usize) -> Result<Rows> {
        let arguments = self.arguments.iter().map(|argument| argument.column(&rows.batch));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        rows.batch = Batch::new(rows.batch.rows, (0..).map(ColumnId).zip(arguments));
        let groups = Ints { offsets: u32::wrap(rows.groups.clone()), bounds: Bounds::numbering(count, false) };
        let mut keys = vec![Data::Ints(groups, Layout::I64).into()];
        keys.extend(rows.batch.columns.iter().map(|(_, column)| column.clone()));
        rows.select(&Groups::new([&Type::Int8].into_iter().chain(&self.types)).unseen(rows.batch.rows, &keys)?);
        // PostgreSQL removes duplicates by sorting, and queries rely on the order that this leaves.
        if self.order_by.is_empty() && self.call.function.name() != "count" {
            let keys = rows.batch.columns.iter().zip(&self.types).map(|((_, column), ty)| {
                Ok(SortColumn::ascending(&crate::expression::comparable_column(column.clone(), ty)?))
            });
            rows.select(&order(&keys.collect::<Result<Vec<_>>>()?, rows.batch.rows));
        }
        Ok(rows)
    }
}

/// `arguments` come in parts of [`BATCH_ROWS`].
fn feed(
    accumulator: &mut dyn Accumulator,
    arguments: impl Iterator<Item = Result<Vec<ArrayRef>>>,
    groups: &[u32],
    count: usize,
) -> Result<()> {
    arguments
        .zip(groups.chunks(BATCH_ROWS))
        .try_for_each(|(arguments, groups)| accumulator.update(count, groups, &arguments?))
}

/// What sorts as `key` does, but is narrower: percentiles take their integers as floats.
fn before_widening(key: &Expr) -> &Expr {
    match (&key.kind, &key.ty) {
        (ExprKind::Cast { input, .. }, Type::Float8) if matches!(input.ty, Type::Int2 | Type::Int4) => input,
        _ => key,
    }
}

/// Rows, and the group of each.
#[derive(Clone)]
pub(super) struct Rows {
    batch: Batch,
    groups: Positions,
}

impl Rows {
    fn select(&mut self, rows: &Positions) {
        (self.batch, self.groups) = (self.batch.select(rows), gather(&self.groups, rows).into());
    }
}
