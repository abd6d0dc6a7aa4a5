//! Casts: which exist, how one is added to an expression, and how it runs.

mod number;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field};
use oribi_types::numeric::Numeric;
use oribi_types::text::{self, Style};
use oribi_types::{Error, Layout, Result, Type, Value, array, error};

use crate::kernel::{Call, Datum, Kernel, Memo, slices};
use crate::registry::{Registry, declared_cast};
use crate::{Context, Expr, ExprKind};

/// Where a cast may be applied, from the most freely to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coercion {
    Implicit,
    Assignment,
    Explicit,
}

use Coercion::{Assignment, Explicit, Implicit};

pub fn register(r: &mut Registry) {
    number::register(r);
    for from in ["text", "varchar", "bpchar", "name", "char"] {
        for to in ["text", "varchar", "bpchar", "name", "char"] {
            let coercion = match (from, to) {
                ("name" | "char", "text") => Implicit,
                ("name", "char") | ("char", "name") => continue,
                ("name" | "char", _) | (_, "char") if from != to => Assignment,
                _ => Implicit,
            };
            r.cast(from, to, coercion, if from == "bpchar" && to != from { without_padding } else { unchanged });
        }
    }
    for to in ["text", "varchar", "bpchar"] {
        r.cast("bool", to, Assignment, |c| c.map1(|value: bool| if value { "true" } else { "false" }));
    }
    r.cast("char", "int4", Explicit, |c| c.map1(|c: &str| i32::from(text::internal_char_code(c).cast_signed())));
    r.cast("int4", "char", Explicit, |c| {
        let code = |code: i32| i8::try_from(code).map_err(|_| Error::out_of_range(&Type::InternalChar));
        c.map1(|value: i32| code(value).map(|code| text::internal_char(code.cast_unsigned())))
    });
}

fn unchanged(call: &Call) -> Result<ArrayRef> {
    call.array(0)
}

fn without_padding(call: &Call) -> Result<ArrayRef> {
    slices(call.array(0)?.as_string_view(), None, |_, text| Ok(text.trim_end_matches(' ')))
}

fn through_text<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let printed = call.types[0].printed();
    let array = cast(&call.arguments[0].array, &call.types[0], &printed, true, call.context)?;
    let write = text::writer(&array, &printed, call.style());
    let mut buffer = Vec::new();
    call.write_rows(|row, out| {
        buffer.clear();
        write(row, &mut buffer);
        out.push_str(str::from_utf8(&buffer).expect("text forms are UTF-8"));
        Ok(())
    })
}

fn from_text<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    match call.result {
        ty if ty.is_integer() => call.map1(|text: &str| text::parse_integer(text, ty)),
        ty if ty.is_float() => call.map1(|text: &str| text::parse_float(text, ty)),
        ty => call.map1(|text: &str| text::parse(text, ty, call.style())),
    }
}

/// The cast between two types, other than one that goes element by element or field by field.
fn scalar_cast(from: &Type, to: &Type) -> Option<(Coercion, Kernel)> {
    match from {
        Type::Unknown if to.is_string() => Some((Implicit, unchanged)),
        Type::Unknown => Some((Implicit, declared_cast(&Type::Text, to).map_or(from_text, |(_, kernel)| kernel))),
        _ => declared_cast(from, to).or_else(|| match (from.is_string(), to.is_string()) {
            (_, true) => Some((
                Assignment,
                declared_cast(from, &Type::Text)
                    .filter(|_| *from != Type::Bool)
                    .map_or(through_text, |(_, kernel)| kernel),
            )),
            (true, _) => Some((Explicit, from_text)),
            _ => None,
        }),
    }
}

/// How `from` casts to `to`, if it does.
pub fn coercion(from: &Type, to: &Type) -> Option<Coercion> {
    match (from, to) {
        _ if from == to => Some(Implicit),
        (Type::Array(from), Type::Array(to)) => coercion(from, to),
        (Type::Record(from), Type::Record(to)) if from.len() == to.len() => from
            .iter()
            .zip(to.iter())
            .try_fold(Implicit, |most, (from, to)| Some(most.max(coercion(&from.ty, &to.ty)?))),
        _ => scalar_cast(from, to).map(|(coercion, _)| coercion),
    }
}

/// Casts a whole array. Only an `explicit` cast may cut a string short.
pub fn cast(array: &ArrayRef, from: &Type, to: &Type, explicit: bool, context: &Arc<dyn Context>) -> Result<ArrayRef> {
    if from == to {
        return Ok(array.clone());
    }
    match (from, to) {
        (Type::Array(_), Type::Array(_)) if array::unwrap(from).0 != array::unwrap(to).0 => {
            Err(array::wrong_dimensions(array::unwrap(from).0, to))
        }
        (Type::Array(from), Type::Array(to)) => {
            // Taking every row drops the elements that no row refers to, which must not raise errors.
            let lists = take(array, &UInt32Array::from_iter_values(0..array.len() as u32), None)?;
            let (_, offsets, elements, nulls) = lists.as_list::<i32>().clone().into_parts();
            let field = Arc::new(Field::new_list_field(to.arrow(), true));
            Ok(Arc::new(ListArray::new(field, offsets, cast(&elements, from, to, explicit, context)?, nulls)))
        }
        (Type::Record(from_fields), Type::Record(to_fields)) if from_fields.len() == to_fields.len() => {
            let DataType::Struct(fields) = to.arrow() else { unreachable!("a record is a struct") };
            let absent = arrow::compute::is_null(array)?;
            let columns = array.as_struct().columns().iter().zip(from_fields.iter().zip(to_fields.iter()));
            let columns = columns.map(|(column, (from, to))| {
                cast(&arrow::compute::nullif(column, &absent)?, &from.ty, &to.ty, explicit, context)
            });
            Ok(Arc::new(StructArray::new(fields, columns.collect::<Result<_>>()?, array.nulls().cloned())))
        }
        (Type::Unknown | Type::Text | Type::Varchar(_), Type::Array(element)) if element.modifier() >= 0 => {
            let unmodified = to.unmodified();
            cast(&cast(array, from, &unmodified, explicit, context)?, &unmodified, to, explicit, context)
        }
        _ => {
            let (_, kernel) =
                scalar_cast(from, to).ok_or_else(|| error!(CannotCoerce, "cannot cast type {from} to {to}"))?;
            let run = |kernel: &dyn for<'a> Fn(&'a Call<'a>) -> Result<ArrayRef>, array: ArrayRef| {
                let (rows, nulls) = (array.len(), array.nulls().cloned());
                let (arguments, types) = (&[Datum::column(array)], std::slice::from_ref(from));
                kernel(&Call { rows, arguments, types, result: to, nulls, context, memo: &Memo::new() })
            };
            let result = run(&kernel, array.clone())?;
            match to {
                Type::Varchar(Some(_)) | Type::Char(Some(_)) | Type::Name | Type::InternalChar => {
                    run(&|call| call.map1(|text: &str| text::fit(text, to, explicit)), result)
                }
                _ => Ok(result),
            }
        }
    }
}

impl Expr {
    /// The expression cast to `ty`, which it must be able to be. A string that is too long is an error.
    pub fn cast(self, ty: &Type) -> Expr {
        self.cast_as(ty, Assignment)
    }

    /// Adds no node where the type is already right, or where a literal plainly has a value in it.
    pub fn cast_as(self, ty: &Type, coercion: Coercion) -> Expr {
        if self.ty == *ty {
            return self;
        }
        if let Some(value) = self.as_literal().and_then(|value| convert_literal(value, &self.ty, ty)) {
            return Expr::literal(value, ty.clone());
        }
        Expr { kind: ExprKind::Cast { input: Box::new(self), explicit: coercion == Explicit }, ty: ty.clone() }
    }
}

/// A literal in another type, where that takes no rounding, cutting or setting of the session.
pub(crate) fn convert_literal(value: &Value, from: &Type, to: &Type) -> Option<Value> {
    if let Some(number) = Numeric::from_value(value, from) {
        let (precision, scale) = match to.as_decimal() {
            Some(decimal) => decimal,
            None => return (*to == Type::Numeric).then(|| number.into()),
        };
        let unscaled = number.to_decimal(precision, scale).ok().filter(|_| number.round(scale.into()) == number)?;
        return match to.layout() {
            Layout::I16 => i16::try_from(unscaled).ok().map(|value| Value::Int(value.into())),
            Layout::I32 => i32::try_from(unscaled).ok().map(|value| Value::Int(value.into())),
            Layout::I64 => i64::try_from(unscaled).ok().map(Value::Int),
            _ => Some(Value::Wide(unscaled)),
        };
    }
    match (value, from) {
        (Value::Null, _) => Some(Value::Null),
        (Value::Text(text), Type::Unknown | Type::Text | Type::Varchar(_)) if to.is_string() => {
            text::parse(text, to, &Style::default()).ok()
        }
        _ => None,
    }
}
