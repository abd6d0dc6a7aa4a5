//! Comparisons and `IN` lists.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::cmp;
use arrow::datatypes::DataType;
use foldhash::HashSet;
use oribi_types::column::{from_values, to_values};
use oribi_types::numeric::Numeric;
use oribi_types::{Result, Type, Value};

use crate::kernel::{Datum, Input, Reader};
use crate::{Comparison, comparable};

impl arrow::array::Datum for Datum {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.constant)
    }
}

/// Compares two operands of one type; or of any exact number types, at some cost.
pub fn compare(comparison: Comparison, operands: &[Datum], types: &[Type], rows: usize) -> Result<BooleanArray> {
    let form = |ty: &Type| (ty.layout(), ty.as_decimal().map(|(_, scale)| scale));
    let is_exact = |ty: &Type| *ty == Type::Numeric || ty.as_decimal().is_some();
    if types.iter().all(is_exact) && (types[0] == Type::Numeric || form(&types[0]) != form(&types[1])) {
        return Ok(compare_numerics(comparison, operands, types, rows));
    }
    let side = |index: usize| -> Result<Datum> {
        Ok(Datum { array: comparable(&operands[index].array, &types[index])?, constant: operands[index].constant })
    };
    let kernel = match comparison {
        Comparison::Equal => cmp::eq,
        Comparison::NotEqual => cmp::neq,
        Comparison::Less => cmp::lt,
        Comparison::LessOrEqual => cmp::lt_eq,
        Comparison::Greater => cmp::gt,
        Comparison::GreaterOrEqual => cmp::gt_eq,
        Comparison::Distinct => cmp::distinct,
        Comparison::NotDistinct => cmp::not_distinct,
    };
    Ok(kernel(&side(0)?, &side(1)?)?)
}

fn compare_numerics(comparison: Comparison, operands: &[Datum], types: &[Type], rows: usize) -> BooleanArray {
    let [left, right] = [0, 1].map(|side| Reader::<Numeric>::new(&operands[side], &types[side]));
    let quick = |row| left.scaled(row)?.checked_cmp(right.scaled(row)?);
    let orders: Vec<Option<Ordering>> = (0..rows).map(quick).collect();
    let order = |row: usize| orders[row].unwrap_or_else(|| left.get(row).cmp(&right.get(row)));
    let holds = [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| comparison.holds(order));
    let values = BooleanBuffer::collect_bool(rows, |row| holds[(order(row) as i8 + 1) as usize]);
    let nulls = [0, 1].map(|side| operands[side].nulls(rows));
    if !matches!(comparison, Comparison::Distinct | Comparison::NotDistinct) {
        return BooleanArray::new(values, NullBuffer::union(nulls[0].as_ref(), nulls[1].as_ref()));
    }
    let [left, right] = nulls.map(|nulls| nulls.map_or_else(|| BooleanBuffer::new_set(rows), NullBuffer::into_inner));
    let by_nulls = if comparison == Comparison::Distinct { &left ^ &right } else { !&(&left | &right) };
    BooleanArray::new(&(&values & &(&left & &right)) | &by_nulls, None)
}

/// Up to this many values are compared one by one, which vectorises; more are hashed.
const MAX_COMPARED_VALUES: usize = 4;

/// The values of an `IN` list, in their comparable form.
pub(super) struct ValueSet {
    members: Members,
    has_null: bool,
}

enum Members {
    Few(Vec<Datum>),
    Integers(HashSet<i128>),
    Strings(HashSet<Vec<u8>>),
}

impl ValueSet {
    pub fn new(values: &[Value], ty: &Type) -> Result<ValueSet> {
        let keys = comparable(&from_values(ty, values.iter().filter(|value| !value.is_null())), ty)?;
        let members = match keys.data_type() {
            _ if keys.len() <= MAX_COMPARED_VALUES || *ty == Type::Bool => {
                Members::Few((0..keys.len()).map(|row| Datum { array: keys.slice(row, 1), constant: true }).collect())
            }
            DataType::Utf8View => Members::Strings(keys.as_string_view().bytes_iter().map(<[u8]>::to_vec).collect()),
            DataType::BinaryView => Members::Strings(keys.as_binary_view().bytes_iter().map(<[u8]>::to_vec).collect()),
            _ => Members::Integers(to_values(&keys).iter().filter_map(Value::as_integer).collect()),
        };
        Ok(ValueSet { members, has_null: keys.len() < values.len() })
    }

    pub fn contains(&self, input: &ArrayRef, ty: &Type) -> Result<BooleanArray> {
        let keys = comparable(input, ty)?;
        let rows = keys.len();
        let found = match &self.members {
            Members::Few(members) => members.iter().try_fold(BooleanBuffer::new_unset(rows), |found, member| {
                cmp::eq(&keys, member).map(|equal| &found | equal.values())
            })?,
            Members::Integers(members) => {
                let keys = i128::source(&keys, ty);
                BooleanBuffer::collect_bool(rows, |row| members.contains(&keys[row]))
            }
            Members::Strings(members) => {
                let keys = Reader::<&[u8]>::of_array(&keys, ty);
                BooleanBuffer::collect_bool(rows, |row| members.contains(keys.get(row)))
            }
        };
        // A row that matches nothing might have matched the NULL.
        let known = self.has_null.then(|| NullBuffer::new(found.clone()));
        Ok(BooleanArray::new(found, NullBuffer::union(keys.nulls(), known.as_ref())))
    }
}
