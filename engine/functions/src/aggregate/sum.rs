//! `count`, `sum` and `avg`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use oribi_types::numeric::{Numeric, POWERS_OF_TEN};
use oribi_types::{Error, Result, Type};

use super::fold::{any_null, save_integer};
use super::{Accumulator, AggregateCall, Fold, Saved};
use crate::Expr;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.aggregate("count() -> int8", |_| Ok(Box::new(Count::default())));
    r.aggregate("count(any) -> int8", |_| Ok(Box::new(Count::default())));
    r.aggregate("regr_count(float8, float8) -> int8", |_| Ok(Box::new(Count::default())));
    for ty in ["int2", "int4"] {
        r.aggregate(format!("sum({ty}) -> int8"), |a| {
            a.fold(|sum: ScaledSum| {
                sum.total(i64::MAX.into(), &Type::Int8).map(|total| total.map(|total| total as i64))
            })
        });
        r.aggregate(format!("avg({ty}) -> numeric"), average);
    }
    for ty in ["int8", "numeric"] {
        r.aggregate(format!("sum({ty}) -> numeric"), sum).prepare(prepare_sum);
        r.aggregate(format!("avg({ty}) -> numeric"), average)
            .prepare(|arguments| Ok((without_cast(arguments), Type::Numeric)));
    }
    r.aggregate("sum(float4) -> float4", |a| a.fold(FloatSum::<true>::total));
    r.aggregate("sum(float8) -> float8", |a| a.fold(FloatSum::<false>::total));
    for ty in ["float4", "float8"] {
        r.aggregate(format!("avg({ty}) -> float8"), |a| {
            a.fold(|sum: FloatSum<false>| (sum.count > 0).then(|| (sum.sum + 0.0) / sum.count as f64))
        });
    }
}

/// The digits that a count of rows can add to a sum.
const COUNT_DIGITS: u8 = 19;

/// Adds up the decimal beneath a cast to `numeric`, where its sum cannot overflow.
fn without_cast(mut arguments: Vec<Expr>) -> Vec<Expr> {
    let has_room = |decimal: &Expr| {
        decimal.ty.as_decimal().is_some_and(|(digits, _)| digits + COUNT_DIGITS <= Type::MAX_DECIMAL_PRECISION)
    };
    if arguments[0].ty == Type::Numeric
        && let Some(decimal) = arguments[0].to_decimal().filter(has_room)
    {
        arguments[0] = decimal;
    }
    arguments
}

fn prepare_sum(arguments: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
    let arguments = without_cast(arguments);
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
    const WIDEST: Type = Type::Decimal { precision: Type::MAX_DECIMAL_PRECISION, scale: 0 };
    call.fold(|sum: ScaledSum| sum.total(POWERS_OF_TEN[usize::from(Type::MAX_DECIMAL_PRECISION)] - 1, &WIDEST))
}

fn average(call: AggregateCall) -> Result<Box<dyn Accumulator>> {
    let mean = |sum: Numeric, count: i64| (count > 0).then(|| sum.div(&count.into())).transpose();
    match call.types[0].as_decimal() {
        Some((_, scale)) => call.fold(move |sum: ScaledSum| mean(sum.exact(scale.into())?, sum.count)),
        None => call.fold(move |sum: NumericSum| mean(sum.sum, sum.count)),
    }
}

#[derive(Default)]
struct Count(Vec<i64>);

impl Accumulator for Count {
    fn update(&mut self, group_count: usize, groups: &[u32], arguments: &[ArrayRef]) -> Result<()> {
        self.0.resize(group_count, 0);
        match any_null(arguments) {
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

/// Of integers or decimals. It is wider than any of them, so the order of the rows never decides whether it overflows.
#[derive(Default)]
pub struct ScaledSum {
    sum: i128,
    /// How many times `2^128` the true sum exceeds `sum` by.
    carries: i64,
    pub count: i64,
}

impl ScaledSum {
    /// The sum, whose size must be no more than `most`.
    fn total(self, most: i128, ty: &Type) -> Result<Option<i128>> {
        if self.carries != 0 || !(-most - i128::from(ty.is_integer())..=most).contains(&self.sum) {
            return Err(Error::out_of_range(ty));
        }
        Ok((self.count > 0).then_some(self.sum))
    }

    /// The sum, if it fits in 64 bits.
    pub fn narrow(&self) -> Option<i128> {
        (self.carries == 0 && i64::try_from(self.sum).is_ok()).then_some(self.sum)
    }

    pub fn exact(&self, scale: u32) -> Result<Numeric> {
        let sum = Numeric::from_scaled(self.sum, scale);
        if self.carries == 0 {
            return Ok(sum);
        }
        sum.add(&Numeric::from_scaled(i128::from(self.carries) << 64, scale).mul(&Numeric::from_scaled(1 << 64, 0))?)
    }

    #[inline]
    pub fn merge_next(&mut self, saved: &mut Saved) {
        self.include(ScaledSum {
            sum: saved.take_integer(),
            carries: saved.take_integer() as i64,
            count: saved.take_integer() as i64,
        });
    }

    #[inline]
    fn include(&mut self, other: ScaledSum) {
        let (sum, wrapped) = self.sum.overflowing_add(other.sum);
        self.carries += other.carries + if wrapped { other.sum.signum() as i64 } else { 0 };
        self.sum = sum;
        self.count += other.count;
    }
}

impl Fold for ScaledSum {
    type Row<'a> = (i128,);

    fn add(&mut self, (sum,): (i128,)) -> Result<()> {
        self.include(ScaledSum { sum, carries: 0, count: 1 });
        Ok(())
    }

    fn save(&self, out: &mut Vec<u8>) {
        for part in [self.sum, self.carries.into(), self.count.into()] {
            save_integer(part, out);
        }
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        self.merge_next(&mut saved);
        Ok(())
    }
}

#[derive(Default)]
struct NumericSum {
    sum: Numeric,
    count: i64,
}

impl Fold for NumericSum {
    type Row<'a> = (Numeric,);

    #[inline]
    fn add(&mut self, (value,): (Numeric,)) -> Result<()> {
        self.count += 1;
        self.sum.increase(&value)
    }

    fn save(&self, out: &mut Vec<u8>) {
        out.extend(self.count.to_le_bytes());
        self.sum.encode(out);
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        self.count += i64::from_le_bytes(saved.take());
        self.sum.increase(&Numeric::decode(saved.0))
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
