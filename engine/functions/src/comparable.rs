//! One definition of equality and order per type, for comparing, sorting, grouping and joining.

use arrow::array::ArrayRef;
use oribi_types::{Result, Type};

/// Whether [`comparable`] returns arrays of this type unchanged.
pub fn compares_as_stored(ty: &Type) -> bool {
    ty.orders_as_integer()
        || matches!(ty, Type::Bool | Type::Text | Type::Varchar(_) | Type::Name | Type::InternalChar | Type::Bytea)
}

/// Stand-ins whose plain equality and order are PostgreSQL's for the values of `array`.
///
/// They are booleans, signed integers of up to 128 bits, or strings compared by bytes. NULLs stay NULL.
pub fn comparable(_array: &ArrayRef, _ty: &Type) -> Result<ArrayRef> {
    unimplemented!()
}
