//! Operators, casts and functions on dates, times, timestamps and intervals.

mod aggregate;
mod arithmetic;
mod construct;
mod convert;
mod extract;
mod truncate;

use arrow::array::{ArrayRef, new_null_array};
use oribi_types::datetime::{Interval, Unit, Zone};
use oribi_types::{Error, Result, Type, error};

pub use arithmetic::{shift, shift_zoned};

use crate::kernel::{Call, Datum, Input, Memo, output_as};
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    arithmetic::register(r);
    convert::register(r);
    construct::register(r);
    extract::register(r);
    truncate::register(r);
    aggregate::register(r);
}

impl<'a> Input<'a> for Interval {
    type Source = <i128 as Input<'a>>::Source;

    fn source(array: &'a ArrayRef, ty: &Type) -> Self::Source {
        i128::source(array, ty)
    }

    #[inline]
    fn read(source: &Self::Source, index: usize) -> Self {
        Interval::unpack(source[index])
    }
}

output_as!(for Interval => i128, |interval, builder| interval.pack().append(builder));

/// Runs a kernel that needs some of its arguments to be constant: once if they are, and otherwise for each row.
fn with_constants(call: &Call, arguments: &[usize], kernel: fn(&Call) -> Result<ArrayRef>) -> Result<ArrayRef> {
    if call.nulls.as_ref().map_or(0, |nulls| nulls.null_count()) == call.rows {
        return Ok(new_null_array(&call.result.arrow(), call.rows));
    }
    if arguments.iter().all(|&argument| call.arguments[argument].constant) {
        return kernel(call);
    }
    call.map_rows(|row| {
        let single = |datum: &Datum| Datum { array: datum.array.slice(datum.index(row), 1), constant: true };
        let arguments: Vec<Datum> = call.arguments.iter().map(single).collect();
        let result = kernel(&Call { rows: 1, arguments: &arguments, nulls: None, memo: &Memo::new(), ..*call })?;
        Ok(oribi_types::column::value_at(&result, 0))
    })
}

/// An argument's stored integers, to be worked on in place. Rows that are NULL hold a harmless zero.
fn integers(call: &Call, argument: usize) -> Result<Vec<i64>> {
    let mut values: Vec<i64> = i64::source(&call.array(argument)?, &call.types[argument]).into();
    if let Some(nulls) = &call.nulls {
        (!nulls.inner()).set_indices().for_each(|row| values[row] = 0);
    }
    Ok(values)
}

/// The unit that a call's first argument names, for the type of its second.
fn unit(call: &Call) -> Result<Unit> {
    let name = call.reader::<&str>(0).get(0).to_ascii_lowercase();
    let unknown = || error!(InvalidParameterValue, "unit \"{name}\" not recognized for type {}", call.types[1]);
    Unit::from_name(&name).ok_or_else(unknown)
}

fn unsupported_unit(call: &Call) -> Error {
    let name = call.reader::<&str>(0).get(0).to_ascii_lowercase();
    error!(FeatureNotSupported, "unit \"{name}\" not supported for type {}", call.types[1])
}

/// The zone that a constant argument names.
fn named_zone<'a>(call: &Call<'a>, argument: usize) -> Result<&'a Zone> {
    call.memoized(|| Zone::from_argument(call.reader::<&str>(argument).get(0)))
}
