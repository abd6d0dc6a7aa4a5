//! Every aggregate that is not a [`Measure`](super::totals::Measure), through its registry's accumulator.

use std::sync::Arc;

use oribi_functions::{Accumulator, ColumnId};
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
    pub fn new(query: &Arc<Query>, meter: &Meter, id: ColumnId, call: AggregateCall) -> Result<General> {
        Ok(General {
            id,
            types: call.arguments.iter().map(|argument| argument.ty.clone()).collect(),
            arguments: Computed::all(query, meter, &call.arguments)?,
            filter: Computed::all(query, meter, &call.filter)?.pop(),
            order_by: Computed::all(query, meter, call.order_by.iter().map(|key| &key.expr))?,
            call,
        })
    }

    /// `DISTINCT` and `ORDER BY` have no partial state: each group's rows must come in one batch.
    pub fn needs_whole_groups(&self) -> bool {
        self.call.distinct || !self.order_by.is_empty()
    }

    pub fn accumulator(&self, query: &Query) -> Result<Box<dyn Accumulator>> {
        self.call.function.accumulator(&self.types, &query.context)
    }

    pub fn update(
        &self,
        accumulator: &mut dyn Accumulator,
        batch: &Batch,
        groups: &Positions,
        count: usize,
    ) -> Result<()> {
        let mut rows = Rows { batch: batch.clone(), groups: groups.clone() };
        if let Some(filter) = &self.filter {
            let mut passes = vec![1; batch.rows];
            filter.keep_true(batch, &mut passes)?;
            rows.select(&mask::positions(&passes));
        }
        if rows.batch.rows == 0 {
            return Ok(());
        }
        if !self.order_by.is_empty() {
            let keys = self.order_by.iter().zip(&self.call.order_by);
            let keys = keys.map(|(computed, key)| Ok(SortColumn::new(&computed.comparable(&rows.batch)?, key)));
            rows.select(&order(&keys.collect::<Result<Vec<_>>>()?, rows.batch.rows));
        }
        let arguments = self.arguments.iter().map(|argument| argument.column(&rows.batch));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        rows.batch = Batch::new(rows.batch.rows, (0..).map(ColumnId).zip(arguments));
        if self.call.distinct {
            self.deduplicate(&mut rows, count)?;
        }
        for (part, groups) in rows.batch.chunks(BATCH_ROWS).zip(rows.groups.chunks(BATCH_ROWS)) {
            accumulator.update(
                count,
                groups,
                &part.columns.iter().map(|(_, column)| column.array()).collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }

    /// Keeps the first of each group's rows that have equal arguments, which are the batch's columns.
    fn deduplicate(&self, rows: &mut Rows, count: usize) -> Result<()> {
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
        Ok(())
    }
}

/// Rows, and the group of each.
struct Rows {
    batch: Batch,
    groups: Positions,
}

impl Rows {
    fn select(&mut self, rows: &Positions) {
        (self.batch, self.groups) = (self.batch.select(rows), gather(&self.groups, rows).into());
    }
}
