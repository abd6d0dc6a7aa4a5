//! The edges of `RANGE` frames with an offset, which lie where the sort key passes a limit.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, make_comparator};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type};
use oribi_functions::{Expr, comparable};
use oribi_planner::plan::SortKey;
use oribi_types::column::{from_values, value_at};
use oribi_types::datetime::Interval;
use oribi_types::numeric::Numeric;
use oribi_types::{Error, Result, Type, Value, bail};

use super::Input;
use super::frame::{Edges, Offset, Side};

/// Each row's key and its limit, in one [`comparable`] form. The limit of a NULL is NULL.
type Limits = (ArrayRef, ArrayRef);

/// How a limit lies to its key.
#[derive(Clone, Copy)]
struct Shift {
    subtracts: bool,
    /// Whether the keys in the frame are those above the limit.
    is_lower: bool,
}

pub(super) fn find_edges(key: &SortKey, offset: &Offset, edges: Edges, input: &Input) -> Result<()> {
    let side = edges.side;
    let shift =
        Shift { subtracts: offset.preceding != key.descending, is_lower: (side == Side::Start) != key.descending };
    let (keys, limits) = match (&key.expr.ty, &offset.value) {
        (Type::Time, Value::Wide(packed)) => integer_limits(&key.expr, Interval::unpack(*packed).micros, shift, input)?,
        (Type::Int2 | Type::Int4 | Type::Int8, Value::Int(offset)) => integer_limits(&key.expr, *offset, shift, input)?,
        (Type::Float4 | Type::Float8, Value::Float(offset)) => float_limits(&key.expr, *offset, shift, input)?,
        (Type::Numeric | Type::Decimal { .. }, _) => numeric_limits(&key.expr, offset, shift, input)?,
        (_, Value::Wide(packed)) => calendar_limits(&key.expr, *packed, shift, input)?,
        (ty, _) => return Err(Error::internal(format_args!("no RANGE offset for {ty:?}"))),
    };
    let order = SortOptions { descending: key.descending, nulls_first: key.nulls_first };
    let compare = make_comparator(&keys, &limits, order)?;
    // Months and daylight saving can make a limit step back. As in PostgreSQL, the edge then stays where it is.
    let mut edge = 0;
    edges.set(|place| {
        let is_passed = |row: u32| match compare(row as usize, place.row as usize) {
            order if side == Side::Start => order.is_lt(),
            order => order.is_le(),
        };
        edge = edge.max(place.partition().start);
        while edge < place.partition().end && is_passed(edge) {
            edge += 1;
        }
        edge
    });
    Ok(())
}

fn require_size(is_valid: bool) -> Result<()> {
    if !is_valid {
        bail!(InvalidPrecedingOrFollowingSize, "invalid preceding or following size in window function");
    }
    Ok(())
}

/// In 128 bits, so that a limit can lie beyond the key's type.
fn integer_limits(key: &Expr, offset: i64, shift: Shift, input: &Input) -> Result<Limits> {
    require_size(offset >= 0)?;
    let offset = i128::from(if shift.subtracts { -offset } else { offset });
    let keys = input.integers(key)?.unary::<_, Decimal128Type>(i128::from);
    let limits = keys.unary::<_, Decimal128Type>(|key| key + offset);
    Ok((Arc::new(keys), Arc::new(limits)))
}

fn float_limits(key: &Expr, offset: f64, shift: Shift, input: &Input) -> Result<Limits> {
    require_size(offset >= 0.0)?;
    let keys = cast(&input.evaluate(key)?, &DataType::Float64)?;
    let limits: Float64Array = keys.as_primitive::<Float64Type>().unary(|key| {
        match if shift.subtracts { key - offset } else { key + offset } {
            // An infinite distance back from an infinity takes in every number.
            limit if limit.is_nan() && !key.is_nan() && shift.is_lower => f64::NEG_INFINITY,
            limit if limit.is_nan() && !key.is_nan() => f64::INFINITY,
            limit => limit,
        }
    });
    comparable_limits(&keys, &(Arc::new(limits) as ArrayRef), &Type::Float8)
}

fn numeric_limits(key: &Expr, offset: &Offset, shift: Shift, input: &Input) -> Result<Limits> {
    let offset = Numeric::from_value(&offset.value, &offset.expr.ty);
    let offset = offset.ok_or_else(|| Error::internal("the offset from a numeric is not a number"))?;
    require_size(!offset.is_nan() && !offset.is_negative())?;
    let offset = if shift.subtracts { offset.neg() } else { offset };
    let keys = input.evaluate(&key.clone().cast(&Type::Numeric))?;
    let limit = |row| {
        let Some(key) = Numeric::from_value(&value_at(&keys, row), &Type::Numeric) else { return Ok(Value::Null) };
        Ok(Value::Bytes(match key.add(&offset)? {
            limit if limit.is_nan() && !key.is_nan() => {
                Numeric::infinity(if shift.is_lower { -1 } else { 1 }).to_bytes()
            }
            limit => limit.to_bytes(),
        }))
    };
    let limits = (0..input.rows).map(limit).collect::<Result<Vec<_>>>()?;
    comparable_limits(&keys, &from_values(&Type::Numeric, &limits), &Type::Numeric)
}

/// Dates, timestamps and intervals move by their own `+` and `-`, which know the calendar and the time zone.
fn calendar_limits(key: &Expr, packed: i128, shift: Shift, input: &Input) -> Result<Limits> {
    require_size(Interval::unpack(packed).span() >= 0)?;
    let key = if key.ty == Type::Date { key.clone().cast(&Type::Timestamp) } else { key.clone() };
    let offset = Expr::literal(Value::Wide(packed), Type::Interval);
    let limit = Expr::call(if shift.subtracts { "-" } else { "+" }, vec![key.clone(), offset])?;
    comparable_limits(&input.evaluate(&key)?, &input.evaluate(&limit)?, &key.ty)
}

fn comparable_limits(keys: &ArrayRef, limits: &ArrayRef, ty: &Type) -> Result<Limits> {
    Ok((comparable(keys, ty)?, comparable(limits, ty)?))
}
