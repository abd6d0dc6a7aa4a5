//! Constructing, subscripting, slicing and joining arrays.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::{interleave, take};
use oribi_types::array::{lower_bound_unsupported, shape, unwrap, wrap};
use oribi_types::column::to_values;
use oribi_types::{Error, Result, Type, Value, bail, error};

use super::{check_size, is_rectangular, items, lists};
use crate::aggregate::AggregateCall;
use crate::kernel::{Allowance, Call};
use crate::registry::Registry;
use crate::{Expr, ExprKind};

pub fn register(r: &mut Registry) {
    r.scalar("array_construct(variadic anyelement) -> anyarray", construct).lenient().internal();
    r.scalar("array_subscript(anyarray, int4) -> anyelement", subscript).internal();
    r.scalar("array_slice(anyarray, variadic int4) -> anyarray", slice).internal();
    for signature in [
        "array_cat(anycompatiblearray, anycompatiblearray) -> anycompatiblearray",
        "array_append(anycompatiblearray, anycompatible) -> anycompatiblearray",
        "array_prepend(anycompatible, anycompatiblearray) -> anycompatiblearray",
    ] {
        r.scalar(signature, concatenate).lenient().prepare(deeper_type).alias("||");
    }
    r.scalar("array_fill(anyelement, int4[]) -> anyarray", fill).lenient().prepare(filled_type).sized_by(1..2);
    r.scalar("array_fill(anyelement, int4[], int4[]) -> anyarray", fill).lenient().prepare(filled_type).sized_by(1..2);
    r.scalar("trim_array(anyarray, int4) -> anyarray", |c| {
        c.map2(|mut items: Vec<Value>, count: i64| match usize::try_from(count) {
            Ok(count) if count <= items.len() => Ok(items.drain(..items.len() - count).collect::<Vec<_>>()),
            _ => bail!(ArraySubscriptError, "number of elements to trim must be between 0 and {}", items.len()),
        })
    });
    r.aggregate("array_agg(anynonarray) -> anyarray", |a| a.collect(gather));
    r.aggregate("array_agg(anyarray) -> anyarray", |a| a.collect(gather)).prepare(|arguments| {
        let ty = wrap(arguments[0].ty.clone(), 1)?;
        Ok((arguments, ty))
    });
}

/// The array of type `ty` with these items. Sub-arrays must be alike, and if they are all empty so is the whole.
pub fn stack(items: Vec<Value>, ty: &Type) -> Result<Value> {
    if !is_rectangular(&items, ty) {
        bail!(ArraySubscriptError, "multidimensional arrays must have array expressions with matching dimensions");
    }
    let array = Value::List(items);
    Ok(if shape(&array, ty).len() < unwrap(ty).0 { Value::List(Vec::new()) } else { array })
}

fn construct(call: &Call) -> Result<ArrayRef> {
    if unwrap(call.result).0 > 1 {
        return call.map_values(|items| stack(items, call.result));
    }
    let sources: Vec<&dyn Array> = call.arguments.iter().map(|datum| datum.array.as_ref()).collect();
    let cells = (0..call.rows).flat_map(|row| call.arguments.iter().map(move |datum| datum.index(row)).enumerate());
    lists(vec![sources.len(); call.rows], interleave(&sources, &cells.collect::<Vec<_>>())?, None)
}

fn subscript(call: &Call) -> Result<ArrayRef> {
    let (datum, indexes) = (&call.arguments[0], call.reader::<i32>(1));
    let arrays = datum.array.as_list::<i32>();
    let positions = (0..call.rows).map(|row| {
        let (array, index) = (datum.index(row), indexes.get(row));
        let valid = call.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        (valid && (1..=arrays.value_length(array)).contains(&index))
            .then(|| (arrays.value_offsets()[array] + index - 1) as u32)
    });
    Ok(take(arrays.values(), &positions.collect::<UInt32Array>(), None)?)
}

fn slice(call: &Call) -> Result<ArrayRef> {
    fn cut(array: Value, bounds: &[Value]) -> Value {
        let [lower, upper, inner @ ..] = bounds else { return array };
        let [lower, upper] = [lower, upper].map(|bound| bound.as_integer().unwrap_or(0).max(0) as usize);
        let kept = items(array).into_iter().take(upper).skip(lower.saturating_sub(1)).map(|item| cut(item, inner));
        Value::List(kept.filter(|item| inner.is_empty() || *item != Value::List(Vec::new())).collect())
    }
    let too_many = call.arguments.len() / 2 > unwrap(call.result).0;
    call.map_values(|mut arguments| {
        let array = arguments.remove(0);
        Ok(if too_many { Value::List(Vec::new()) } else { cut(array, &arguments) })
    })
}

fn incompatible() -> Error {
    error!(ArraySubscriptError, "cannot concatenate incompatible arrays")
}

fn deeper_type(arguments: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
    let [left, right] = [0, 1].map(|side| unwrap(&arguments[side].ty).0);
    let ty = arguments[usize::from(right > left)].ty.clone();
    match (left.min(right), left.abs_diff(right)) {
        (_, 0 | 1) => Ok((arguments, ty)),
        (0, _) => bail!(DataException, "argument must be empty or one-dimensional array"),
        _ => Err(incompatible()),
    }
}

/// Each side is an array like the result, or one item of it.
fn concatenate(call: &Call) -> Result<ArrayRef> {
    let dimensions = unwrap(call.result).0;
    let sides = [0, 1].map(|side| unwrap(&call.types[side]).0);
    call.map_values(|values| {
        if !sides.contains(&0) && values.iter().all(Value::is_null) {
            return Ok(Value::Null);
        }
        let mut joined = Vec::new();
        for (value, side) in values.into_iter().zip(sides) {
            match value {
                Value::List(items) if side == dimensions => joined.extend(items),
                Value::List(items) if side > 0 && items.is_empty() => {}
                Value::Null if side > 0 => {}
                item => joined.push(item),
            }
        }
        check_size(joined.len())?;
        if is_rectangular(&joined, call.result) { Ok(Value::List(joined)) } else { Err(incompatible()) }
    })
}

/// The result has a dimension for each length written in the call.
fn filled_type(arguments: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
    let dimensions = match &arguments[1].kind {
        ExprKind::Literal(Value::List(lengths)) => lengths.len(),
        ExprKind::Call(function, lengths) if function.name() == "array_construct" => lengths.len(),
        _ => 1,
    };
    if let Type::Array(_) = arguments[0].ty {
        bail!(UndefinedObject, "could not find array type for data type {}", arguments[0].ty);
    }
    let ty = wrap(arguments[0].ty.clone(), dimensions.max(1))?;
    Ok((arguments, ty))
}

fn fill(call: &Call) -> Result<ArrayRef> {
    let numbers = |array: &Value| -> Result<Vec<i64>> {
        let Value::List(items) = array else {
            bail!(NullValueNotAllowed, "dimension array or low bound array cannot be null");
        };
        let number = |item: &Value| match item {
            Value::Int(number) => Ok(*number),
            Value::Null => bail!(NullValueNotAllowed, "dimension values cannot be null"),
            _ => bail!(ArraySubscriptError, "wrong number of array subscripts"),
        };
        items.iter().map(number).collect()
    };
    let (dimensions, bounds) = (unwrap(call.result).0, call.optional::<Value>(2));
    let (shapes, mut sources) = (call.reader::<Value>(1), Vec::new());
    let mut allowance = Allowance::new(&**call.context);
    // The length of every list, for each dimension.
    let mut levels = vec![Vec::new(); dimensions];
    for row in 0..call.rows {
        let mut shape: Vec<usize> = numbers(&shapes.get(row))?.into_iter().map(|length| length as usize).collect();
        match bounds(row).as_ref().map(numbers).transpose()? {
            Some(lower) if lower.len() != shape.len() => bail!(ArraySubscriptError, "wrong number of array subscripts"),
            Some(lower) if lower.iter().any(|bound| *bound != 1) => return Err(lower_bound_unsupported()),
            _ if shape.is_empty() || shape.contains(&0) => shape = vec![0; dimensions],
            _ if shape.len() != dimensions => {
                return Err(Error::unsupported("array_fill with a computed number of dimensions"));
            }
            _ => {}
        }
        let size = shape.iter().fold(1, |count: usize, length| count.saturating_mul(*length));
        check_size(sources.len().saturating_add(size))?;
        allowance.spend(size * size_of::<u64>())?;
        sources.resize(sources.len() + size, call.arguments[0].index(row) as u32);
        let mut count = 1;
        for (level, length) in levels.iter_mut().zip(shape) {
            level.resize(level.len() + count, length);
            count *= length;
        }
    }
    let elements = take(&call.arguments[0].array, &UInt32Array::from(sources), None)?;
    levels.into_iter().rev().try_fold(elements, |values, lengths| lists(lengths, values, None))
}

fn gather(call: &AggregateCall, arguments: &[ArrayRef]) -> Result<Value> {
    check_size(arguments[0].len())?;
    let items = to_values(&arguments[0]);
    match items.first() {
        None => return Ok(Value::Null),
        Some(_) if !matches!(call.types[0], Type::Array(_)) => {}
        Some(_) if arguments[0].null_count() > 0 => bail!(NullValueNotAllowed, "cannot accumulate null arrays"),
        Some(Value::List(first)) if first.is_empty() => bail!(ArraySubscriptError, "cannot accumulate empty arrays"),
        Some(_) if is_rectangular(&items, &call.result) => {}
        Some(_) => bail!(ArraySubscriptError, "cannot accumulate arrays of different dimensionality"),
    }
    Ok(Value::List(items))
}
