//! `count`, `sum` and `avg`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use oribi_types::numeric::{Numeric, POWERS_OF_TEN};
use oribi_types::{Error, Result, Type};

use super::{Accumulator, AggregateCall, Fold, Saved};
use crate::Expr;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.aggregate("count() -> int8", |_| Ok(Box::new(Count::default())));
    r.aggregate("count(any) -> int8", |_| Ok(Box::new(Count::default())));
    for ty in ["int2", "int4"] {
        r.aggregate(format!("sum({ty}) -> int8"), |a| {
            a.fold(|sum: ScaledSum| {
                sum.total().map(|total| i64::try_from(total).map_err(|_| Error::out_of_range(&Type::Int8)))
            })
        });
        r.aggregate(format!("avg({ty}) -> numeric"), average);
    }
    for ty in ["int8", "numeric"] {
        r.aggregate(format!("sum({ty}) -> numeric"), sum).prepare(prepare_sum);
        r.aggregate(format!("avg({ty}) -> numeric"), average).prepare(|arguments| Ok((arguments, Type::Numeric)));
    }
    r.aggregate("sum(float4) -> float4", |a| a.fold(FloatSum::<true>::total));
    r.aggregate("sum(float8) -> float8", |a| a.fold(FloatSum::<false>::total));
    for ty in ["float4", "float8"] {
        r.aggregate(format!("avg({ty}) -> float8"), |a| {
            a.fold(|sum: FloatSum<false>| (sum.count > 0).then(|| sum.sum / sum.count as f64))
        });
    }
}

/// The digits that a count of rows can add to a sum.
const COUNT_DIGITS: u8 = 19;

fn prepare_sum(arguments: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
    let ty = arguments[0].ty.as_decimal().map_or(Type::Numeric, |(precision, scale)| Type::Decimal {
        precision: (precision + COUNT_DIGITS).min(Type::MAX_DECIMAL_PRECISION),
        scale,
    });
    Ok((arguments, ty))
}

fn sum(call: AggregateCall) -> Result<Box<dyn Accumulator>> {
    if call.result == Type::Numeric {
        return call.fold(|sum: NumericSum| (sum.count > 0).then_some(sum.sum));
    }
    let limit = POWERS_OF_TEN[usize::from(Type::MAX_DECIMAL_PRECISION)].unsigned_abs();
    call.fold(move |sum: ScaledSum| match sum.total() {
        Some(total) if total.unsigned_abs() >= limit => Err(Error::out_of_range(&Type::Numeric)),
        total => Ok(total),
    })
}

fn average(call: AggregateCall) -> Result<Box<dyn Accumulator>> {
    let mean = |sum: Numeric, count: i64| (count > 0).then(|| sum.div(&count.into()));
    match call.types[0].as_decimal() {
        Some((_, scale)) => {
            call.fold(move |sum: ScaledSum| mean(Numeric::from_scaled(sum.sum, scale.into()), sum.count))
        }
        None => call.fold(move |sum: NumericSum| mean(sum.sum, sum.count)),
    }
}

#[derive(Default)]
struct Count(Vec<i64>);

impl Accumulator for Count {
    fn update(&mut self, group_count: usize, groups: &[u32], arguments: &[ArrayRef]) -> Result<()> {
        self.0.resize(group_count, 0);
        match arguments.first().and_then(Array::nulls) {
            Some(nulls) => nulls.valid_indices().for_each(|row| self.0[groups[row] as usize] += 1),
            None => groups.iter().for_each(|group| self.0[*group as usize] += 1),
        }
        Ok(())
    }

    fn merge(&mut self, group_count: usize, groups: &[u32], state: &ArrayRef) -> Result<()> {
        self.0.resize(group_count, 0);
        for (group, count) in groups.iter().zip(state.as_primitive::<Int64Type>().values()) {
            self.0[*group as usize] += count;
        }
        Ok(())
    }

    fn state(self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.finish(group_count)
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.0.resize(group_count, 0);
        Ok(Arc::new(Int64Array::from(self.0)))
    }

    fn memory(&self) -> usize {
        self.0.capacity() * size_of::<i64>()
    }
}

/// Of integers or decimals.
#[derive(Default)]
struct ScaledSum {
    sum: i128,
    count: i64,
}

impl ScaledSum {
    fn total(self) -> Option<i128> {
        (self.count > 0).then_some(self.sum)
    }

    #[inline]
    fn include(&mut self, sum: i128, count: i64) -> Result<()> {
        self.sum = self.sum.checked_add(sum).ok_or_else(|| Error::out_of_range(&Type::Numeric))?;
        self.count += count;
        Ok(())
    }
}

impl Fold for ScaledSum {
    type Row<'a> = (i128,);

    fn add(&mut self, (value,): (i128,)) -> Result<()> {
        self.include(value, 1)
    }

    fn save(&self, out: &mut Vec<u8>) {
        out.extend(self.sum.to_le_bytes());
        out.extend(self.count.to_le_bytes());
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        self.include(i128::from_le_bytes(saved.take()), i64::from_le_bytes(saved.take()))
    }
}

#[derive(Default)]
struct NumericSum {
    sum: Numeric,
    count: i64,
}

impl Fold for NumericSum {
    type Row<'a> = (Numeric,);

    fn add(&mut self, (value,): (Numeric,)) -> Result<()> {
        self.sum = self.sum.add(&value)?;
        self.count += 1;
        Ok(())
    }

    fn save(&self, out: &mut Vec<u8>) {
        out.extend(self.count.to_le_bytes());
        self.sum.encode(out);
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        self.count += i64::from_le_bytes(saved.take());
        self.sum = self.sum.add(&Numeric::decode(saved.0))?;
        Ok(())
    }
}

/// A `SINGLE` sum is rounded to a `float4` at every step, as PostgreSQL's is.
struct FloatSum<const SINGLE: bool> {
    sum: f64,
    count: i64,
}

impl<const SINGLE: bool> Default for FloatSum<SINGLE> {
    fn default() -> Self {
        // Only the negative zero leaves every value as it is when added.
        FloatSum { sum: -0.0, count: 0 }
    }
}

impl<const SINGLE: bool> FloatSum<SINGLE> {
    fn total(self) -> Option<f64> {
        (self.count > 0).then_some(self.sum)
    }

    #[inline]
    fn include(&mut self, value: f64, count: i64) -> Result<()> {
        let sum = if SINGLE { f64::from(self.sum as f32 + value as f32) } else { self.sum + value };
        if sum.is_infinite() && self.sum.is_finite() && value.is_finite() {
            return Err(Error::float_overflow());
        }
        *self = FloatSum { sum, count: self.count + count };
        Ok(())
    }
}

impl<const SINGLE: bool> Fold for FloatSum<SINGLE> {
    type Row<'a> = (f64,);

    fn add(&mut self, (value,): (f64,)) -> Result<()> {
        self.include(value, 1)
    }

    fn save(&self, out: &mut Vec<u8>) {
        out.extend(self.sum.to_le_bytes());
        out.extend(self.count.to_le_bytes());
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        self.include(f64::from_le_bytes(saved.take()), i64::from_le_bytes(saved.take()))
    }
}
