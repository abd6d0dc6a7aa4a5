//! SQL types and how each is stored.

use std::sync::Arc;

use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Field as ArrowField};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// A quoted literal, NULL or parameter whose type the binder has yet to settle.
    Unknown,
    Void,
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    /// A `numeric` whose values all have one scale, stored as integers times `10^-scale`.
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// A `numeric` whose values each carry their own scale.
    Numeric,
    Text,
    Varchar(Option<u32>),
    /// `char(n)`: stored padded, compared without the padding.
    Char(Option<u32>),
    Name,
    /// The catalog's one-byte `"char"`.
    InternalChar,
    Bytea,
    /// Days since 1970. The extremes of the integer are the infinities, as for timestamps.
    Date,
    /// Microseconds since midnight.
    Time,
    /// Microseconds since 1970.
    Timestamp,
    Timestamptz,
    Interval,
    Uuid,
    Json,
    Jsonb,
    Jsonpath,
    Oid,
    /// An OID that reads and prints as the name of a catalog object.
    Reg(RegKind),
    Array(Arc<Type>),
    /// A row value, or a Parquet struct.
    Record(Arc<[Field]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RegKind {
    Class,
    Type,
    Proc,
    Procedure,
    Namespace,
    Role,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

/// The few physical forms that all types share, so that a kernel is written once per form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Bool,
    I16,
    I32,
    I64,
    /// A `Decimal128Array` with Arrow's default precision and scale, which mean nothing here.
    I128,
    F32,
    F64,
    /// A `StringViewArray`.
    Text,
    /// A `BinaryViewArray`.
    Bytes,
    /// A `ListArray`.
    List,
    /// A `StructArray`.
    Struct,
}

impl Type {
    /// The most digits that a [`Type::Decimal`] holds.
    pub const MAX_DECIMAL_PRECISION: u8 = 38;

    pub fn array_of(element: Type) -> Type {
        Type::Array(Arc::new(element))
    }

    pub fn layout(&self) -> Layout {
        match self {
            Type::Bool => Layout::Bool,
            Type::Int2 => Layout::I16,
            Type::Int4 | Type::Date => Layout::I32,
            Type::Int8 | Type::Time | Type::Timestamp | Type::Timestamptz | Type::Oid | Type::Reg(_) => Layout::I64,
            Type::Decimal { .. } | Type::Interval | Type::Uuid => Layout::I128,
            Type::Float4 => Layout::F32,
            Type::Float8 => Layout::F64,
            Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Name | Type::InternalChar => Layout::Text,
            Type::Unknown | Type::Void | Type::Json | Type::Jsonpath => Layout::Text,
            Type::Numeric | Type::Bytea | Type::Jsonb => Layout::Bytes,
            Type::Array(_) => Layout::List,
            Type::Record(_) => Layout::Struct,
        }
    }

    /// The Arrow type of every array that holds this type.
    pub fn arrow(&self) -> DataType {
        match self {
            Type::Array(element) => DataType::new_list(element.arrow(), true),
            Type::Record(fields) => DataType::Struct(
                fields.iter().map(|field| ArrowField::new(&field.name, field.ty.arrow(), true)).collect(),
            ),
            _ => match self.layout() {
                Layout::Bool => DataType::Boolean,
                Layout::I16 => DataType::Int16,
                Layout::I32 => DataType::Int32,
                Layout::I64 => DataType::Int64,
                Layout::I128 => Decimal128Type::DATA_TYPE,
                Layout::F32 => DataType::Float32,
                Layout::F64 => DataType::Float64,
                Layout::Text => DataType::Utf8View,
                Layout::Bytes | Layout::List | Layout::Struct => DataType::BinaryView,
            },
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Type::Int2 | Type::Int4 | Type::Int8)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Type::Float4 | Type::Float8)
    }

    /// Whether the type is of PostgreSQL's string category.
    pub fn is_string(&self) -> bool {
        matches!(self, Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Name)
    }

    /// The precision and scale of a decimal, or of the decimal that holds every value of an integer type.
    pub fn as_decimal(&self) -> Option<(u8, u8)> {
        match self {
            Type::Int2 => Some((5, 0)),
            Type::Int4 => Some((10, 0)),
            Type::Int8 => Some((19, 0)),
            Type::Decimal { precision, scale } => Some((*precision, *scale)),
            _ => None,
        }
    }

    /// Whether values compare exactly as the integers that store them.
    pub fn orders_as_integer(&self) -> bool {
        matches!(self.layout(), Layout::I16 | Layout::I32 | Layout::I64) || matches!(self, Type::Decimal { .. })
    }
}
