//! Arrays as rows.

use arrow::array::{Array, UInt32Array};
use arrow::compute::take;
use oribi_types::array::{Flattened, shape, unwrap};
use oribi_types::{Field, Result, Value};

use crate::registry::{Registry, SetCall};
use crate::set::PART_ROWS;
use crate::{SetParts, SetRows};

pub fn register(r: &mut Registry) {
    r.set("unnest(anyarray) -> setof anyelement", unnest)
        .columns(|types| vec![Field { name: "unnest".to_owned(), ty: unwrap(&types[0]).1.clone() }]);
    r.set("generate_subscripts(anyarray, int4, bool = false) -> setof int4", |call| {
        call.each(|call, arguments| {
            let dimension = usize::try_from(arguments[1].as_integer().unwrap_or(0) - 1).unwrap_or(usize::MAX);
            let length = shape(&arguments[0], &call.types[0]).get(dimension).map_or(0, |length| *length as i64);
            let reverse = arguments[2] == Value::Bool(true);
            Ok(Box::new(
                (1..=length).map(move |index| Ok(Value::Int(if reverse { length + 1 - index } else { index }))),
            ))
        })
    });
}

fn unnest(call: SetCall) -> Result<SetParts> {
    let flat = Flattened::new(&call.arguments[0]);
    // The call in progress, and the first element that no part has given.
    let (mut row, mut next) = (0, 0);
    let mut part = move || {
        let (mut calls, mut indexes) = (Vec::new(), Vec::new());
        while row < call.rows && calls.len() < PART_ROWS {
            let range = flat.range(row);
            let end = if call.has_null(row) { next } else { range.end.min(next + PART_ROWS - calls.len()) };
            indexes.extend(next as u32..end as u32);
            calls.resize(indexes.len(), row as u32);
            (row, next) = if end == range.end || call.has_null(row) { (row + 1, range.end) } else { (row, end) };
        }
        let elements = match indexes[..] {
            [] => return Ok(None),
            [first, .., last] if (last - first) as usize + 1 == calls.len() => {
                flat.elements.slice(first as usize, calls.len())
            }
            _ => take(&flat.elements, &UInt32Array::from(indexes), None)?,
        };
        Ok(Some(SetRows { calls, columns: vec![elements] }))
    };
    Ok(Box::new(std::iter::from_fn(move || part().transpose())))
}
