//! How each SQL type is stored in Parquet.
//!
//! Types that Parquet cannot hold exactly (`numeric` without a scale, `interval` and `jsonb`) are stored as their
//! text, which any reader can use.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryBuilder, ListArray, StringViewBuilder, StructArray};
use arrow::datatypes::{DataType, Field as ArrowField, Fields};
use oribi_types::text::{self, Style};
use oribi_types::{Error, Field, Result, Type, binary};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{Type as Node, TypePtr};

const UUID_BYTES: i32 = 16;

pub(super) fn root(columns: Vec<TypePtr>) -> Result<TypePtr> {
    Node::group_type_builder("schema").with_fields(columns).build().map(Arc::new).map_err(Error::internal)
}

/// Fails for a type that cannot be stored.
pub fn check_storable(ty: &Type) -> Result<()> {
    node("", ty, true).map(drop)
}

pub(super) fn node(name: &str, ty: &Type, nullable: bool) -> Result<TypePtr> {
    let repetition = if nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    let group = Node::group_type_builder(name).with_repetition(repetition);
    let leaf = |physical, logical| {
        Node::primitive_type_builder(name, physical).with_repetition(repetition).with_logical_type(logical)
    };
    let built = match ty {
        Type::Array(element) => {
            let list = Node::group_type_builder("list").with_repetition(Repetition::REPEATED);
            let list = list.with_fields(vec![node("element", element, true)?]).build().map_err(Error::internal)?;
            group.with_logical_type(Some(LogicalType::List)).with_fields(vec![Arc::new(list)]).build()
        }
        Type::Record(fields) if !fields.is_empty() => {
            let fields = fields.iter().map(|field| node(&field.name, &field.ty, true));
            group.with_fields(fields.collect::<Result<_>>()?).build()
        }
        Type::Record(_) | Type::Void | Type::Unknown => return Err(Error::unsupported(format!("storing type {ty}"))),
        &Type::Decimal { precision, scale } => {
            // Parquet counts the zeros after the point among the digits.
            let precision = precision.max(scale);
            let logical = Some(LogicalType::decimal(scale.into(), precision.into()));
            match precision {
                ..=9 => leaf(Physical::INT32, logical),
                10..=18 => leaf(Physical::INT64, logical),
                _ => leaf(Physical::FIXED_LEN_BYTE_ARRAY, logical).with_length(size_of::<i128>() as i32),
            }
            .with_precision(precision.into())
            .with_scale(scale.into())
            .build()
        }
        Type::Bool => leaf(Physical::BOOLEAN, None).build(),
        Type::Int2 => leaf(Physical::INT32, Some(LogicalType::integer(16, true))).build(),
        Type::Int4 => leaf(Physical::INT32, None).build(),
        Type::Int8 | Type::Oid | Type::Reg(_) => leaf(Physical::INT64, None).build(),
        Type::Float4 => leaf(Physical::FLOAT, None).build(),
        Type::Float8 => leaf(Physical::DOUBLE, None).build(),
        Type::Date => leaf(Physical::INT32, Some(LogicalType::Date)).build(),
        Type::Time => leaf(Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))).build(),
        Type::Timestamp | Type::Timestamptz => {
            leaf(Physical::INT64, Some(LogicalType::timestamp(*ty == Type::Timestamptz, TimeUnit::MICROS))).build()
        }
        Type::Uuid => leaf(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)).with_length(UUID_BYTES).build(),
        Type::Bytea => leaf(Physical::BYTE_ARRAY, None).build(),
        Type::Json | Type::Jsonb => leaf(Physical::BYTE_ARRAY, Some(LogicalType::Json)).build(),
        _ => leaf(Physical::BYTE_ARRAY, Some(LogicalType::String)).build(),
    };
    built.map(Arc::new).map_err(Error::internal)
}

/// `array` in the form that the [`node`] of its type takes.
pub(super) fn stored(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    Ok(match ty {
        Type::Numeric | Type::Interval | Type::Jsonb => {
            let (style, mut strings) = (Style::default(), StringViewBuilder::with_capacity(array.len()));
            each_form(array, &text::writer(array, ty, &style), &mut |form| {
                strings.append_option(form.map(str::from_utf8).transpose().map_err(Error::internal)?);
                Ok(())
            })?;
            Arc::new(strings.finish())
        }
        Type::Uuid => {
            let mut uuids = FixedSizeBinaryBuilder::with_capacity(array.len(), UUID_BYTES);
            each_form(array, &binary::writer(array, ty), &mut |form| {
                match form {
                    Some(bytes) => uuids.append_value(bytes)?,
                    None => uuids.append_null(),
                }
                Ok(())
            })?;
            Arc::new(uuids.finish())
        }
        Type::Array(element) => {
            let lists = array.as_list::<i32>();
            let elements = stored(lists.values(), element)?;
            let field = Arc::new(ArrowField::new_list_field(elements.data_type().clone(), true));
            Arc::new(ListArray::try_new(field, lists.offsets().clone(), elements, lists.nulls().cloned())?)
        }
        Type::Record(fields) => {
            let members = array.as_struct().columns().iter().zip(fields.iter());
            let members: Vec<_> = members.map(|(member, field)| stored(member, &field.ty)).collect::<Result<_>>()?;
            let field = |(member, field): (&ArrayRef, &Field)| arrow_field(&field.name, member.data_type(), true);
            let fields: Fields = members.iter().zip(fields.iter()).map(field).collect();
            Arc::new(StructArray::try_new(fields, members, array.nulls().cloned())?)
        }
        _ => array.clone(),
    })
}

pub(super) fn arrow_field(name: &str, data_type: &DataType, nullable: bool) -> ArrowField {
    ArrowField::new(name, data_type.clone(), nullable)
}

type Visitor<'a> = dyn FnMut(Option<&[u8]>) -> Result<()> + 'a;

fn each_form(array: &dyn Array, writer: &text::Writer, visit: &mut Visitor) -> Result<()> {
    let mut form = Vec::new();
    (0..array.len()).try_for_each(|row| {
        if array.is_null(row) {
            return visit(None);
        }
        form.clear();
        writer(row, &mut form);
        visit(Some(&form))
    })
}
