//! The binary form of values in PostgreSQL's protocol.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};

use crate::numeric::Numeric;
use crate::text::{self, Writer, each, each_bytes, verbatim};
use crate::{Error, Result, Type, Value, array, datetime, error, json, record};

/// The byte before the text of a `jsonb` or `jsonpath`.
const JSONB_VERSION: u8 = 1;

/// Reads a value, and holds it to the type's length or precision.
pub fn parse(bytes: &[u8], ty: &Type) -> Result<Value> {
    Ok(match ty {
        Type::Bool => Value::Bool(fixed(bytes)? != [0]),
        Type::Int2 => Value::Int(i16::from_be_bytes(fixed(bytes)?).into()),
        Type::Int4 => Value::Int(i32::from_be_bytes(fixed(bytes)?).into()),
        Type::Int8 => Value::Int(i64::from_be_bytes(fixed(bytes)?)),
        Type::Oid | Type::Reg(_) => Value::Int(u32::from_be_bytes(fixed(bytes)?).into()),
        Type::Float4 => Value::Float(f32::from_be_bytes(fixed(bytes)?).into()),
        Type::Float8 => Value::Float(f64::from_be_bytes(fixed(bytes)?)),
        Type::Decimal { precision, scale } => {
            Value::Wide(Numeric::parse_binary(bytes)?.to_decimal(*precision, *scale)?)
        }
        Type::Numeric => Numeric::parse_binary(bytes)?.into(),
        Type::Void => Value::Text(String::new()),
        Type::InternalChar => Value::Text(text::internal_char(u8::from_be_bytes(fixed(bytes)?))),
        Type::Unknown | Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Name => {
            Value::Text(text::fit(text::from_utf8(bytes)?, ty, false)?.into_owned())
        }
        Type::Bytea => Value::Bytes(bytes.to_vec()),
        Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz | Type::Interval => {
            datetime::parse_binary(bytes, ty)?
        }
        Type::Uuid => Value::Wide(i128::from_be_bytes(fixed(bytes)?)),
        Type::Json => text::parse(text::from_utf8(bytes)?, ty, &text::Style::default())?,
        Type::Jsonb | Type::Jsonpath => match bytes {
            [JSONB_VERSION, rest @ ..] => text::parse(text::from_utf8(rest)?, ty, &text::Style::default())?,
            _ => return Err(error!(InvalidBinaryRepresentation, "unsupported {ty} version number")),
        },
        Type::Array(_) => array::parse_binary(bytes, ty)?,
        Type::Record(_) => return Err(Error::unsupported("input of anonymous composite types")),
    })
}

pub fn writer<'a>(array: &'a dyn Array, ty: &'a Type) -> Writer<'a> {
    match ty {
        Type::Bool => {
            let array = array.as_boolean();
            Box::new(|row, out| out.push(array.value(row).into()))
        }
        Type::Int2 => each::<Int16Type>(array, |value, out| out.extend(value.to_be_bytes())),
        Type::Int4 => each::<Int32Type>(array, |value, out| out.extend(value.to_be_bytes())),
        Type::Int8 => each::<Int64Type>(array, |value, out| out.extend(value.to_be_bytes())),
        Type::Oid | Type::Reg(_) => each::<Int64Type>(array, |value, out| out.extend((value as u32).to_be_bytes())),
        Type::Float4 => each::<Float32Type>(array, |value, out| out.extend(value.to_be_bytes())),
        Type::Float8 => each::<Float64Type>(array, |value, out| out.extend(value.to_be_bytes())),
        Type::Decimal { scale, .. } => {
            each::<Decimal128Type>(array, |value, out| Numeric::from_scaled(value, (*scale).into()).write_binary(out))
        }
        Type::Numeric => each_bytes(array, |bytes, out| Numeric::decode(bytes).write_binary(out)),
        Type::InternalChar => {
            let array = array.as_string_view();
            Box::new(|row, out| out.push(text::internal_char_code(array.value(row))))
        }
        Type::Bytea => each_bytes(array, |bytes, out| out.extend_from_slice(bytes)),
        Type::Date => each::<Int32Type>(array, |value, out| datetime::write_binary(value.into(), ty, out)),
        Type::Time | Type::Timestamp | Type::Timestamptz => {
            each::<Int64Type>(array, |value, out| datetime::write_binary(value.into(), ty, out))
        }
        Type::Interval => each::<Decimal128Type>(array, |value, out| datetime::write_binary(value, ty, out)),
        Type::Uuid => each::<Decimal128Type>(array, |value, out| out.extend(value.to_be_bytes())),
        Type::Jsonb => each_bytes(array, |bytes, out| {
            out.push(JSONB_VERSION);
            json::Jsonb(bytes).write(out);
        }),
        Type::Jsonpath => Box::new(|row, out| {
            out.push(JSONB_VERSION);
            out.extend(array.as_string_view().value(row).as_bytes());
        }),
        Type::Array(_) => array::binary_writer(array, ty),
        Type::Record(fields) => record::binary_writer(array, fields),
        _ => verbatim(array),
    }
}

/// The bytes of a value whose form has exactly `N`.
pub(crate) fn fixed<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| match bytes.len() < N {
        true => error!(ProtocolViolation, "insufficient data left in message"),
        false => error!(InvalidBinaryRepresentation, "incorrect binary data format"),
    })
}
