//! The binary form of arrays: dimensions, a NULL flag, the element's OID, bounds, and then the elements.

use arrow::array::{Array, AsArray};

use super::{check_dimensions, from_shape, items, lower_bound_unsupported, unwrap, wrong_dimensions};
use crate::text::Writer;
use crate::{Result, Type, Value, bail, binary, error};

fn take<'a>(bytes: &mut &'a [u8], length: usize) -> Result<&'a [u8]> {
    bytes.split_off(..length).ok_or_else(|| error!(InvalidBinaryRepresentation, "insufficient data left in message"))
}

fn take_word(bytes: &mut &[u8]) -> Result<i32> {
    binary::fixed(take(bytes, 4)?).map(i32::from_be_bytes)
}

pub(crate) fn parse_binary(mut bytes: &[u8], ty: &Type) -> Result<Value> {
    let bytes = &mut bytes;
    let (dimensions, element) = unwrap(ty);
    let (found, _has_nulls, oid) = (take_word(bytes)?.cast_unsigned() as usize, take_word(bytes)?, take_word(bytes)?);
    check_dimensions(found)?;
    if oid.cast_unsigned() != element.oid() {
        bail!(DatatypeMismatch, "binary data has array element type {oid} instead of expected {}", element.oid());
    }
    let mut shape = Vec::new();
    for _ in 0..found {
        let length = take_word(bytes)?.cast_unsigned() as usize;
        if take_word(bytes)? != 1 && length > 0 {
            return Err(lower_bound_unsupported());
        }
        shape.push(length);
    }
    let count = shape.iter().fold(usize::from(found > 0), |count, length| count.saturating_mul(*length));
    let mut values = Vec::new();
    for _ in 0..count {
        values.push(match take_word(bytes)? {
            -1 => Value::Null,
            length => binary::parse(take(bytes, length.cast_unsigned() as usize)?, element)?,
        });
    }
    match found {
        _ if !bytes.is_empty() => bail!(InvalidBinaryRepresentation, "incorrect binary data format"),
        _ if count == 0 => Ok(Value::List(values)),
        found if found == dimensions => Ok(from_shape(&shape, &mut values.into_iter())),
        found => Err(wrong_dimensions(found, ty)),
    }
}

/// Lists of lists from Parquet may be ragged, which the form cannot say: the short ones are filled with NULLs.
pub(crate) fn binary_writer<'a>(array: &'a dyn Array, ty: &'a Type) -> Writer<'a> {
    let (mut levels, mut elements) = (Vec::new(), array);
    while let Some(lists) = elements.as_list_opt::<i32>() {
        levels.push(elements);
        elements = lists.values();
    }
    let element = unwrap(ty).1;
    let write = binary::writer(elements, element);
    Box::new(move |row, out| {
        let (mut shape, mut cells) = (Vec::new(), vec![Some(row)]);
        for &level in &levels {
            let ranges =
                cells.iter().map(|cell| cell.filter(|&row| level.is_valid(row)).map_or(0..0, |row| items(level, row)));
            let length = ranges.clone().map(|range| range.len()).max().unwrap_or(0);
            cells = ranges.flat_map(|range| range.map(Some).chain(std::iter::repeat(None)).take(length)).collect();
            shape.push(length as u32);
        }
        cells.iter_mut().for_each(|cell| *cell = cell.filter(|&index| elements.is_valid(index)));
        shape.retain(|_| !cells.is_empty());
        let header = [shape.len() as u32, cells.contains(&None).into(), element.oid()];
        out.extend(header.into_iter().chain(shape.iter().flat_map(|length| [*length, 1])).flat_map(u32::to_be_bytes));
        cells.into_iter().for_each(|cell| write_with_length(cell, &write, out));
    })
}

/// Appends a row's form after its length, which is -1 for `None`.
pub(crate) fn write_with_length(row: Option<usize>, write: &Writer, out: &mut Vec<u8>) {
    out.extend((-1_i32).to_be_bytes());
    if let Some(row) = row {
        let start = out.len();
        write(row, out);
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
}
