//! The operators that keep nothing from one batch to the next.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, UInt32Array};
use arrow::compute::take;
use oribi_functions::{Column, ColumnId, Expr, SetRows};
use oribi_planner::plan::SetCall;
use oribi_types::{Result, Value, column};

use super::Batches;
use crate::data::{BATCH_ROWS, Batch, Data};
use crate::expression::{Computed, Filter, constant};
use crate::meter::Meter;
use crate::query::Query;

pub(super) fn values(query: &Query, columns: &[Column], rows: &[Vec<Expr>]) -> Result<Batch> {
    let mut batch = Batch::new(rows.len(), []);
    for (index, Column { id, ty }) in columns.iter().enumerate() {
        let values = rows.iter().map(|row| constant(query, &row[index])).collect::<Result<Vec<_>>>()?;
        batch = batch.with(*id, column::from_values(ty, &values));
    }
    Ok(batch)
}

pub(super) fn filter(
    query: &Arc<Query>,
    meter: &Meter,
    predicates: &[Expr],
    needed: &[ColumnId],
) -> impl Fn(Batch) -> Result<Batch> + use<> {
    let (filter, needed) = (Filter::new(query, meter, predicates, Vec::new()), needed.to_vec());
    move |batch: Batch| {
        let kept = filter.select_in(&batch)?;
        Ok(kept.map_or_else(|| batch.only(&needed), |kept| batch.only(&needed).select(&kept)))
    }
}

pub(super) fn project(
    query: &Arc<Query>,
    meter: &Meter,
    columns: &[(ColumnId, Expr)],
) -> impl Fn(Batch) -> Result<Batch> + use<> {
    let columns: Vec<_> = columns.iter().map(|(id, expr)| (*id, Computed::new(query, meter, expr))).collect();
    move |batch: Batch| {
        let columns = columns.iter().map(|(id, computed)| Ok((*id, computed.column(&batch)?)));
        Ok(Batch::new(batch.rows, columns.collect::<Result<Vec<_>>>()?))
    }
}

pub(super) fn expand(
    query: &Arc<Query>,
    meter: &Meter,
    columns: &[Column],
    variants: &[Vec<Expr>],
    needed: &[ColumnId],
) -> impl Fn(Batch) -> Result<Batches> + use<> {
    let variant = |exprs: &Vec<Expr>| {
        project(query, meter, &columns.iter().map(|column| column.id).zip(exprs.iter().cloned()).collect::<Vec<_>>())
    };
    let (variants, needed) = (variants.iter().map(variant).collect::<Arc<[_]>>(), needed.to_vec());
    move |batch: Batch| -> Result<Batches> {
        let (variants, kept) = (variants.clone(), batch.only(&needed));
        Ok(Box::new((0..variants.len()).map(move |index| Ok(variants[index](batch.clone())?.beside(kept.clone())))))
    }
}

pub(super) fn unnest(
    query: &Arc<Query>,
    meter: &Meter,
    calls: &[SetCall],
    ordinality: Option<ColumnId>,
    needed: &[ColumnId],
) -> impl Fn(Batch) -> Result<Batches> + use<> {
    let calls: Vec<_> = calls.iter().map(|call| (call.clone(), Computed::all(query, meter, &call.arguments))).collect();
    let (context, needed) = (query.context.clone(), needed.to_vec());
    move |batch: Batch| -> Result<Batches> {
        let mut sets = Vec::new();
        for (call, arguments) in &calls {
            let types: Vec<_> = call.arguments.iter().map(|argument| argument.ty.clone()).collect();
            let parts = call.function.expand(batch.rows, Computed::arrays(arguments, &batch)?, &types, &context)?;
            sets.push(Set { parts, columns: call.columns.clone(), part: None, position: 0 });
        }
        let mut rows = Unnested { input: batch.only(&needed), sets, ordinality, last: (0, 0) };
        Ok(Box::new(std::iter::from_fn(move || rows.next().transpose())))
    }
}

/// The rows of one set-returning function, for a batch of calls.
struct Set {
    parts: Box<dyn Iterator<Item = Result<SetRows>> + Send>,
    columns: Vec<Column>,
    part: Option<SetRows>,
    position: usize,
}

/// Several sets side by side: each input row gets as many rows as its longest set has.
struct Unnested {
    input: Batch,
    sets: Vec<Set>,
    ordinality: Option<ColumnId>,
    /// The input row last given, and how many rows it has had.
    last: (u32, i64),
}

impl Set {
    /// The calls that made the rest of the current part.
    fn calls(&self) -> &[u32] {
        self.part.as_ref().map_or(&[], |part| &part.calls[self.position..])
    }

    fn refill(&mut self) -> Result<()> {
        while self.calls().is_empty() {
            (self.part, self.position) = (self.parts.next().transpose()?, 0);
            if self.part.is_none() {
                break;
            }
        }
        Ok(())
    }
}

impl Unnested {
    fn next(&mut self) -> Result<Option<Batch>> {
        self.sets.iter_mut().try_for_each(Set::refill)?;
        let (calls, arrays) = if let [only] = self.sets.as_mut_slice() {
            let rows = only.calls().len().min(BATCH_ROWS);
            let calls = only.calls()[..rows].to_vec();
            let arrays = only.part.iter().flat_map(|part| &part.columns).map(|array| array.slice(only.position, rows));
            let arrays: Vec<Data> = arrays.map(Data::Array).collect();
            only.position += rows;
            (calls, arrays)
        } else {
            self.zip()?
        };
        if calls.is_empty() {
            return Ok(None);
        }
        let ids = self.sets.iter().flat_map(|set| &set.columns).map(|column| column.id);
        let mut batch = Batch::new(calls.len(), ids.zip(arrays.into_iter().map(Data::into)));
        if let Some(id) = self.ordinality {
            let number = |&call: &u32| {
                self.last = (call, if call == self.last.0 { self.last.1 + 1 } else { 1 });
                self.last.1
            };
            batch = batch.with(id, Arc::new(Int64Array::from_iter_values(calls.iter().map(number))) as ArrayRef);
        }
        Ok(Some(batch.beside(self.input.select(&calls.into()))))
    }

    /// Merges the sets by call, until one of them needs its next part.
    fn zip(&mut self) -> Result<(Vec<u32>, Vec<Data>)> {
        let (mut calls, mut picks) = (Vec::new(), vec![Vec::new(); self.sets.len()]);
        while calls.len() < BATCH_ROWS
            && self.sets.iter().all(|set| set.part.is_none() || !set.calls().is_empty())
            && let Some(&call) = self.sets.iter().filter_map(|set| set.calls().first()).min()
        {
            calls.push(call);
            for (set, picks) in self.sets.iter_mut().zip(&mut picks) {
                let has_row = set.calls().first() == Some(&call);
                picks.push(has_row.then_some(set.position as u32));
                set.position += usize::from(has_row);
            }
        }
        let mut arrays = Vec::new();
        for (set, picks) in self.sets.iter().zip(picks) {
            let picks = UInt32Array::from(picks);
            for (index, column) in set.columns.iter().enumerate() {
                arrays.push(match &set.part {
                    Some(part) => Data::Array(take(&part.columns[index], &picks, None)?),
                    None => Data::constant(&Value::Null, &column.ty, calls.len()),
                });
            }
        }
        Ok((calls, arrays))
    }
}
