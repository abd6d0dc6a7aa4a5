//! `count`, and `sum`, `min` and `max` of exact numbers and times: one machine integer per group.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::Decimal128Array;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use oribi_codegen::{Fold, Value};
use oribi_functions::{ColumnId, Expr, ExprKind};
use oribi_planner::plan::AggregateCall;
use oribi_types::{Error, Layout, Result, Type};

use crate::data::{Batch, Column, Data, Ints, Positions, gather, integers, mask};
use crate::expression::{Computed, Program};
use crate::meter::Meter;
use crate::query::Query;
use crate::simd::multiversion;

/// A batch that could add more than this goes straight to 128 bits, so that carrying stays rare.
const MAX_BATCH_SUM: u128 = i64::MAX as u128 / 16;
/// Decimals of up to this many digits fit in 64 bits.
const NARROW_DIGITS: u8 = 18;

/// A call as a fold. Its partial state is its result, which the same fold merges.
pub(super) struct Measure {
    pub id: ColumnId,
    pub fold: Fold,
    /// `None` for a count, which sums ones and is never NULL.
    argument: Option<Computed>,
    filter: Option<Computed>,
    ty: Type,
}

/// A measure's argument and filter, less the parts that have been looked up.
pub(super) struct Simplified<'a> {
    measure: &'a Measure,
    argument: Option<&'a Expr>,
    filter: Option<&'a Expr>,
}

/// A measure within a compiled loop.
pub(super) struct Lowered {
    pub contribution: Value,
    /// One for each row that counts; needed if that is not all of them, and the result can be NULL.
    pub counted: Option<Value>,
    /// The most that the batch can add to one sum.
    pub bound: u128,
}

/// The state of a measure for each group.
#[derive(Default)]
pub(super) struct Total {
    values: Vec<i64>,
    /// Not zero for the groups that have had a value. While there is none, all of them have.
    counted: Option<Vec<i64>>,
    /// What has been carried out of `values` to keep them from overflowing.
    carried: Vec<i128>,
    /// The most that any of `values` can hold.
    bound: u128,
}

impl Measure {
    pub fn new(query: &Arc<Query>, meter: &Meter, id: ColumnId, call: &AggregateCall) -> Option<Measure> {
        let is_narrow = !matches!(call.ty, Type::Decimal { precision, .. } if precision > NARROW_DIGITS);
        let is_exact =
            call.ty.orders_as_integer() && call.arguments.iter().all(|argument| argument.ty.orders_as_integer());
        let (fold, argument) = match call.function.name() {
            _ if call.distinct || !call.order_by.is_empty() => return None,
            "count" => (Fold::Sum, None),
            "sum" if is_exact => (Fold::Sum, call.arguments.first()),
            "min" if is_exact && is_narrow => (Fold::Min, call.arguments.first()),
            "max" | "any_value" if is_exact && is_narrow => (Fold::Max, call.arguments.first()),
            _ => return None,
        };
        let test = |kind: fn(Box<Expr>) -> ExprKind, input| Expr { kind: kind(Box::new(input)), ty: Type::Bool };
        let counted = call.arguments.iter().filter(|_| argument.is_none()).cloned();
        let not_null = counted.map(|counted| test(ExprKind::Not, test(ExprKind::IsNull, counted)));
        let conditions: Vec<Expr> = call.filter.iter().cloned().chain(not_null).collect();
        let filter = (!conditions.is_empty()).then(|| Computed::new(query, meter, &Expr::all(conditions)));
        let argument = argument.map(|argument| Computed::new(query, meter, argument));
        Some(Measure { id, fold, argument, filter, ty: call.ty.clone() })
    }

    pub fn simplified(&self, batch: &mut Cow<Batch>) -> Simplified<'_> {
        let argument = self.argument.as_ref().map(|argument| argument.simplified(batch));
        Simplified { measure: self, argument, filter: self.filter.as_ref().map(|filter| filter.simplified(batch)) }
    }

    /// The results of groups with these `values`, which are NULL where `counted` is zero.
    pub fn results(&self, values: &[i64], counted: Option<&[i64]>) -> Result<Column> {
        let nulls = nulls(counted);
        Ok(match Ints::from_values(values, nulls.as_ref()) {
            Some(ints) => Data::Ints(ints, self.ty.layout()).into(),
            None => self.wide_results(values.iter().map(|&value| value.into()).collect(), nulls)?,
        })
    }

    fn wide_results(&self, values: Vec<i128>, nulls: Option<NullBuffer>) -> Result<Column> {
        if self.ty.layout() == Layout::I128 {
            let limit = 10_u128.pow(Type::MAX_DECIMAL_PRECISION.into());
            if values.iter().any(|value| value.unsigned_abs() >= limit) {
                return Err(self.overflow());
            }
            return Ok(Data::narrowed(Arc::new(Decimal128Array::new(values.into(), nulls))).into());
        }
        let values =
            values.into_iter().map(i64::try_from).collect::<Result<Vec<_>, _>>().map_err(|_| self.overflow())?;
        Ok(Data::narrowed(Arc::new(arrow::array::Int64Array::new(values.into(), nulls))).into())
    }

    fn overflow(&self) -> Error {
        Error::out_of_range(&self.ty)
    }
}

fn nulls(counted: Option<&[i64]>) -> Option<NullBuffer> {
    counted
        .filter(|counted| counted.contains(&0))
        .map(|counted| BooleanBuffer::collect_bool(counted.len(), |group| counted[group] > 0).into())
}

impl<'a> Simplified<'a> {
    /// Rows count only where `guard` holds.
    pub fn lower(&self, program: &mut Program<'a>, rows: usize, guard: Option<Value>) -> Option<Lowered> {
        let one = program.one();
        let term = self.argument.map_or(Some(one), |argument| program.lower(argument))?;
        let filter = self.filter.map_or(Some(None), |filter| program.lower(filter).map(|term| Some(term.value)))?;
        let own = program.both(filter, term.valid);
        let (counts, fold) = (program.both(guard, own), self.measure.fold);
        let bound =
            if fold == Fold::Sum { term.min.unsigned_abs().max(term.max.unsigned_abs()) * rows as u128 } else { 0 };
        (bound <= MAX_BATCH_SUM).then(|| Lowered {
            contribution: program.contribution(fold, term, counts),
            counted: own.and(self.argument).map(|_| program.contribution(Fold::Sum, one, counts)),
            bound,
        })
    }
}

impl Total {
    pub fn memory(&self) -> usize {
        (self.values.capacity() + self.counted.as_ref().map_or(0, Vec::capacity) + 2 * self.carried.capacity())
            * size_of::<i64>()
    }

    /// Whether rows must be counted, even if every one has a value.
    pub fn is_counting(&self) -> bool {
        self.counted.is_some()
    }

    /// Makes room for `groups` groups, each of which may grow by `bound`. Unless `all_count`, new ones may stay NULL.
    pub fn prepare(&mut self, measure: &Measure, groups: usize, all_count: bool, bound: u128) -> Result<()> {
        if !all_count && measure.argument.is_some() {
            self.counted.get_or_insert_with(|| vec![1; self.values.len()]);
        }
        self.values.resize(groups, measure.fold.identity());
        if let Some(counted) = &mut self.counted {
            counted.resize(groups, 0);
        }
        if self.bound + bound > i64::MAX as u128 {
            self.carry(measure)?;
        }
        self.bound += bound;
        Ok(())
    }

    /// The values, then the counts if there are any.
    pub fn accumulators(&mut self) -> impl Iterator<Item = &mut [i64]> {
        std::iter::once(self.values.as_mut_slice()).chain(self.counted.as_deref_mut())
    }

    /// Adds input rows, on the evaluator.
    pub fn update(&mut self, measure: &Measure, batch: &Batch, groups: &Positions, count: usize) -> Result<()> {
        let (mut batch, mut groups) = (Cow::Borrowed(batch), groups.clone());
        if let Some(filter) = &measure.filter {
            let mut passes = vec![1; batch.rows];
            filter.keep_true(&batch, &mut passes)?;
            if passes.contains(&0) {
                self.prepare(measure, count, false, 0)?;
                let rows = mask::positions(&passes);
                (batch, groups) = (Cow::Owned(batch.select(&rows)), gather(&groups, &rows).into());
            }
        }
        match &measure.argument {
            _ if batch.rows == 0 => Ok(()),
            Some(argument) => self.add(measure, &argument.column(&batch)?, &groups, count),
            None => {
                self.prepare(measure, count, true, batch.rows as u128)?;
                fold_into(Fold::Sum, &vec![1; batch.rows], &groups, &mut self.values);
                Ok(())
            }
        }
    }

    /// Folds each of `values` into its group, of which there are `count`.
    pub fn add(&mut self, measure: &Measure, values: &Column, groups: &[u32], count: usize) -> Result<()> {
        let bound = |ints: &Ints| match measure.fold {
            Fold::Sum => ints.bounds.min().unsigned_abs().max(ints.bounds.max().unsigned_abs()) * groups.len() as u128,
            Fold::Min | Fold::Max => 0,
        };
        let Some(ints) = values.ints().filter(|ints| bound(ints) <= MAX_BATCH_SUM) else {
            return self.add_wide(measure, values, groups, count);
        };
        let nulls = ints.nulls();
        self.prepare(measure, count, nulls.is_none(), bound(&ints))?;
        let null_rows = || nulls.iter().flat_map(|nulls| (!nulls.inner()).set_indices().collect::<Vec<_>>());
        let mut values = ints.values::<i64>();
        null_rows().for_each(|row| values[row] = measure.fold.identity());
        fold_into(measure.fold, &values, groups, &mut self.values);
        if let Some(counted) = &mut self.counted {
            values.fill(1);
            null_rows().for_each(|row| values[row] = 0);
            fold_into(Fold::Sum, &values, groups, counted);
        }
        Ok(())
    }

    fn add_wide(&mut self, measure: &Measure, values: &Column, groups: &[u32], count: usize) -> Result<()> {
        let values = values.array();
        self.prepare(measure, count, values.null_count() == 0, 0)?;
        self.carried.resize(if measure.fold == Fold::Sum { count } else { 0 }, 0);
        for (value, &group) in integers(&values).zip(groups) {
            let (Some(value), group) = (value, group as usize) else { continue };
            let narrow = || i64::try_from(value).map_err(|_| measure.overflow());
            match measure.fold {
                Fold::Sum => {
                    self.carried[group] = self.carried[group].checked_add(value).ok_or_else(|| measure.overflow())?
                }
                Fold::Min => self.values[group] = self.values[group].min(narrow()?),
                Fold::Max => self.values[group] = self.values[group].max(narrow()?),
            }
            if let Some(counted) = &mut self.counted {
                counted[group] = 1;
            }
        }
        Ok(())
    }

    fn carry(&mut self, measure: &Measure) -> Result<()> {
        self.carried.resize(self.values.len(), 0);
        for (carried, value) in self.carried.iter_mut().zip(&mut self.values) {
            *carried = carried.checked_add(std::mem::take(value).into()).ok_or_else(|| measure.overflow())?;
        }
        self.bound = 0;
        Ok(())
    }

    pub fn finish(mut self, measure: &Measure, groups: usize) -> Result<Column> {
        self.prepare(measure, groups, self.values.len() == groups, 0)?;
        if self.carried.is_empty() {
            return measure.results(&self.values, self.counted.as_deref());
        }
        self.carry(measure)?;
        measure.wide_results(self.carried, nulls(self.counted.as_deref()))
    }
}

multiversion! {
    fn fold_into(fold: Fold, values: &[i64], groups: &[u32], totals: &mut [i64]) {
        #[inline(always)]
        fn each(values: &[i64], groups: &[u32], totals: &mut [i64], fold: impl Fn(i64, i64) -> i64) {
            if let [only] = totals {
                return values.iter().for_each(|&value| *only = fold(*only, value));
            }
            for (&value, &group) in values.iter().zip(groups) {
                totals[group as usize] = fold(totals[group as usize], value);
            }
        }
        match fold {
            Fold::Sum => each(values, groups, totals, i64::wrapping_add),
            Fold::Min => each(values, groups, totals, i64::min),
            Fold::Max => each(values, groups, totals, i64::max),
        }
    }
}
