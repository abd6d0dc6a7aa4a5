//! The minimums and maximums that writers record, and when to believe them.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, BooleanArray, Float32Array, Float64Array, Int32Array, Int64Array};
use oribi_types::{Type, Value, column};
use parquet::basic::{ColumnOrder, Type as Physical};

use super::{Footer, Kind, Leaf, common_type};

/// Before version 4, parquet-cpp ordered decimals as unsigned bytes.
const MISORDERED_DECIMALS: [&str; 5] = [
    "parquet-cpp version 1.",
    "parquet-cpp version 2.",
    "parquet-cpp-arrow version 1.",
    "parquet-cpp-arrow version 2.",
    "parquet-cpp-arrow version 3.",
];

/// Compares two bounds of one type. `None` for NULL and NaN.
pub fn order(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Bool(a), Value::Bool(b)) => a.partial_cmp(b),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        (Value::Text(a), Value::Text(b)) => a.partial_cmp(b),
        (Value::Bytes(a), Value::Bytes(b)) => a.partial_cmp(b),
        _ => a.as_integer()?.partial_cmp(&b.as_integer()?),
    }
}

impl Leaf {
    /// Whether values read as `ty` keep the order that they have in the file, which is also the order of [`order`].
    pub fn keeps_order(&self, ty: &Type) -> bool {
        match ty {
            Type::Text | Type::Varchar(_) => matches!(self.ty(), Type::Text | Type::Bytea),
            Type::Bool | Type::Bytea | Type::Float4 => self.ty() == *ty,
            _ => (ty.orders_as_integer() || *ty == Type::Float8) && common_type(&self.ty(), ty).as_ref() == Some(ty),
        }
    }

    /// Values from their encoding in statistics.
    fn values(&self, encoded: &[&[u8]], ty: &Type) -> Option<Vec<Value>> {
        fn fixed<const N: usize, T>(encoded: &[&[u8]], decode: fn([u8; N]) -> T) -> Option<Vec<T>> {
            encoded.iter().map(|&bytes| bytes.try_into().ok().map(decode)).collect()
        }
        let physical: ArrayRef = match self.physical {
            Physical::BOOLEAN => Arc::new(BooleanArray::from(fixed(encoded, |[byte]| byte != 0)?)),
            Physical::INT32 => Arc::new(Int32Array::from(fixed(encoded, i32::from_le_bytes)?)),
            Physical::INT64 => Arc::new(Int64Array::from(fixed(encoded, i64::from_le_bytes)?)),
            Physical::FLOAT => Arc::new(Float32Array::from(fixed(encoded, f32::from_le_bytes)?)),
            Physical::DOUBLE => Arc::new(Float64Array::from(fixed(encoded, f64::from_le_bytes)?)),
            _ => Arc::new(BinaryViewArray::from_iter_values(encoded)),
        };
        Some(column::to_values(&self.read(physical, ty).ok()?))
    }

    fn range(&self, min: &[u8], max: &[u8], ty: &Type) -> Option<(Value, Value)> {
        let [min, max] = self.values(&[min, max], ty)?.try_into().ok()?;
        order(&min, &max)?.is_le().then_some((min, max))
    }
}

impl Footer {
    /// Values of `ty` between which, in PostgreSQL's order, all of a chunk but its NULLs surely lies.
    pub fn bounds(&self, row_group: usize, leaf: &Leaf, ty: &Type) -> Option<(Value, Value)> {
        let exact = self.chunk(row_group, leaf).statistics()?.max_is_exact();
        sure(self.recorded_bounds(row_group, leaf, ty)?, exact)
    }

    /// As [`Footer::bounds`], for one page, from its entry in the column index.
    pub fn page_bounds(&self, leaf: &Leaf, min: &[u8], max: &[u8], ty: &Type) -> Option<(Value, Value)> {
        sure(self.believes(leaf, false, ty).then(|| leaf.range(min, max, ty))??, false)
    }

    /// The bounds as written: they leave out NaN, and a string may be cut short.
    pub(super) fn recorded_bounds(&self, row_group: usize, leaf: &Leaf, ty: &Type) -> Option<(Value, Value)> {
        let statistics = self.chunk(row_group, leaf).statistics()?;
        let (min, max) = (statistics.min_bytes_opt()?, statistics.max_bytes_opt()?);
        self.believes(leaf, statistics.is_min_max_deprecated(), ty).then(|| leaf.range(min, max, ty))?
    }

    /// The `deprecated` fields were compared as signed values, whatever their type.
    fn believes(&self, leaf: &Leaf, deprecated: bool, ty: &Type) -> bool {
        let file = self.metadata.file_metadata();
        let bytes = matches!(leaf.physical, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
        let misordered = bytes
            && matches!(leaf.kind, Kind::Decimal { .. })
            && file.created_by().is_some_and(|writer| MISORDERED_DECIMALS.iter().any(|old| writer.starts_with(old)));
        let order = file.column_orders().and_then(|orders| orders.get(leaf.index));
        let unknown_order = leaf.physical == Physical::INT96 || order == Some(&ColumnOrder::UNKNOWN);
        let wrongly_signed = deprecated && (bytes || leaf.kind == Kind::Unsigned);
        !(misordered || unknown_order || wrongly_signed) && leaf.keeps_order(ty)
    }
}

/// Raises a maximum above what its writer may have left out: NaN, or the rest of a string.
fn sure((min, max): (Value, Value), exact: bool) -> Option<(Value, Value)> {
    let max = match max {
        Value::Float(_) => Value::Float(f64::NAN),
        Value::Text(prefix) if !exact => Value::Text(format!("{prefix}{}", char::MAX)),
        Value::Bytes(_) if !exact => return None,
        max => max,
    };
    Some((min, max))
}
