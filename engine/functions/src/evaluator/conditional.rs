//! `AND`, `OR`, `CASE` and `COALESCE`, whose later operands raise errors only for the rows that reach them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, PrimitiveArray, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{interleave, take};
use arrow::datatypes::{ArrowPrimitiveType, Decimal128Type, Float64Type, Int32Type, Int64Type};
use oribi_types::{Layout, Result, Type};

use super::{Batch, Node, Operation};
use crate::kernel::Datum;

impl Node {
    /// Evaluates for the `wanted` rows, of which there are some. The others get arbitrary values.
    fn evaluate_where(&self, wanted: &BooleanBuffer, batch: Batch) -> Result<Datum> {
        if matches!(self.operation, Operation::Column(_) | Operation::Literal(_))
            || wanted.count_set_bits() == batch.rows
        {
            return self.evaluate(batch);
        }
        if self.cheap {
            let attempt = self.evaluate(Batch { speculative: true, ..batch });
            if attempt.is_ok() || batch.speculative {
                return attempt;
            }
        }
        let rows = UInt32Array::from_iter_values(wanted.set_indices_u32());
        let column = |id| take(&(batch.column)(id), &rows, None).expect("the rows are in the batch");
        let result = self.evaluate(Batch { rows: rows.len(), column: &column, ..batch })?;
        if result.constant {
            return Ok(result);
        }
        let mut positions = vec![0; batch.rows];
        for (position, row) in rows.values().iter().enumerate() {
            positions[*row as usize] = position as u32;
        }
        Ok(Datum::column(take(&result.array, &UInt32Array::from(positions), None)?))
    }
}

fn filled(value: bool, rows: usize) -> BooleanBuffer {
    if value { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
}

/// The rows where a boolean is `value`, and so not NULL.
fn rows_where(datum: &Datum, value: bool, rows: usize) -> BooleanBuffer {
    let array = datum.array.as_boolean();
    if datum.constant {
        return filled(array.is_valid(0) && array.value(0) == value, rows);
    }
    let matching = if value { array.values().clone() } else { !array.values() };
    array.nulls().map(|nulls| &matching & nulls.inner()).unwrap_or(matching)
}

pub(super) fn logic(operands: &[Node], is_and: bool, batch: Batch) -> Result<ArrayRef> {
    // A row is open until an operand decides it: a false one for AND, a true one for OR.
    let mut open = filled(true, batch.rows);
    let mut nulls = None;
    for operand in operands {
        let value = operand.evaluate_where(&open, batch)?;
        open = &open & &!&rows_where(&value, !is_and, batch.rows);
        nulls = NullBuffer::union(nulls.as_ref(), value.nulls(batch.rows).as_ref());
        if open.count_set_bits() == 0 {
            break;
        }
    }
    let decided = !&open;
    let nulls = nulls.map(|nulls| NullBuffer::new(nulls.inner() | &decided));
    Ok(Arc::new(BooleanArray::new(if is_and { open } else { decided }, nulls)))
}

pub(super) fn case(children: &[Node], ty: &Type, batch: Batch) -> Result<ArrayRef> {
    let mut open = filled(true, batch.rows);
    let mut pieces = Vec::new();
    for branch in children.chunks(2) {
        let (taken, result) = match branch {
            [condition, result] => {
                (&open & &rows_where(&condition.evaluate_where(&open, batch)?, true, batch.rows), result)
            }
            _ => (open.clone(), &branch[0]),
        };
        if taken.count_set_bits() > 0 {
            open = &open ^ &taken;
            pieces.push((result.evaluate_where(&taken, batch)?, taken));
            if open.count_set_bits() == 0 {
                break;
            }
        }
    }
    assemble(&pieces, ty, batch.rows)
}

pub(super) fn coalesce(operands: &[Node], ty: &Type, batch: Batch) -> Result<ArrayRef> {
    let mut open = filled(true, batch.rows);
    let mut pieces = Vec::new();
    for (index, operand) in operands.iter().enumerate() {
        let value = operand.evaluate_where(&open, batch)?;
        let nulls = value.nulls(batch.rows).filter(|_| index + 1 < operands.len());
        let taken = nulls.map_or_else(|| open.clone(), |nulls| &open & nulls.inner());
        open = &open ^ &taken;
        pieces.push((value, taken));
        if open.count_set_bits() == 0 {
            break;
        }
    }
    assemble(&pieces, ty, batch.rows)
}

/// Takes each row from the one piece that claims it.
pub fn assemble(pieces: &[(Datum, BooleanBuffer)], ty: &Type, rows: usize) -> Result<ArrayRef> {
    Ok(match (pieces, ty.layout()) {
        ([], _) => new_null_array(&ty.arrow(), rows),
        ([(only, _)], _) => only.expanded(rows)?,
        (_, Layout::I32) => assemble_numbers::<Int32Type>(pieces, rows),
        (_, Layout::I64) => assemble_numbers::<Int64Type>(pieces, rows),
        (_, Layout::I128) => assemble_numbers::<Decimal128Type>(pieces, rows),
        (_, Layout::F64) => assemble_numbers::<Float64Type>(pieces, rows),
        _ => {
            let mut sources = vec![(0, 0); rows];
            for (piece, (datum, taken)) in pieces.iter().enumerate() {
                taken.set_indices().for_each(|row| sources[row] = (piece, datum.index(row)));
            }
            interleave(&pieces.iter().map(|(datum, _)| datum.array.as_ref()).collect::<Vec<_>>(), &sources)?
        }
    })
}

fn assemble_numbers<T: ArrowPrimitiveType>(pieces: &[(Datum, BooleanBuffer)], rows: usize) -> ArrayRef {
    let mut values = Vec::new();
    let mut nulls = None;
    for (datum, taken) in pieces.iter().rev() {
        let source = datum.array.as_primitive::<T>().values();
        if values.is_empty() {
            values = if datum.constant { vec![source[0]; rows] } else { source.to_vec() };
        } else {
            taken.set_indices().for_each(|row| values[row] = source[datum.index(row)]);
        }
        let taken_nulls = datum.nulls(rows).map(|nulls| NullBuffer::new(nulls.inner() | &!taken));
        nulls = NullBuffer::union(nulls.as_ref(), taken_nulls.as_ref());
    }
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls))
}
