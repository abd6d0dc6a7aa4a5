//! Operators, functions and casts of `json` and `jsonb`.

mod access;
mod build;
mod compare;
mod modify;
mod path;
mod record;

use std::borrow::Cow;

use arrow::array::ArrayRef;
use oribi_types::json::{self, Document, JsonText, Jsonb};
use oribi_types::{Error, Result, Type, Value, error};

use crate::Coercion::{Assignment, Explicit};
use crate::kernel::{Call, Input, Output, output_as};
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    access::register::<Textual>(r);
    access::register::<Binary>(r);
    access::register_subscripts(r);
    record::register::<Textual>(r);
    record::register::<Binary>(r);
    build::register(r);
    compare::register(r);
    modify::register(r);
    path::register(r);

    r.cast("json", "jsonb", Assignment, |c| c.map1(json::jsonb_from_text));
    r.cast("jsonb", "json", Assignment, |c| c.map1(|value: Jsonb| value.format(false)));
    r.cast("jsonb", "bool", Explicit, |c| c.map1(|value: Jsonb| value.as_bool().ok_or_else(|| cannot_cast(value, c))));
    for number in ["numeric", "int2", "int4", "int8", "float4", "float8"] {
        r.cast("jsonb", number, Explicit, to_number);
    }
}

fn cannot_cast(value: Jsonb, call: &Call) -> Error {
    let kind = value.kind().name().replace("number", "numeric");
    error!(InvalidParameterValue, "cannot cast jsonb {kind} to type {}", call.result)
}

fn to_number(call: &Call) -> Result<ArrayRef> {
    let numbers = Call { result: &Type::Numeric, nulls: call.nulls.clone(), ..*call }
        .map1(|value: Jsonb| value.as_number().ok_or_else(|| cannot_cast(value, call)))?;
    crate::cast(&numbers, &Type::Numeric, call.result, true, call.context)
}

/// One of the two types, for the functions that both have.
trait Format: 'static {
    const NAME: &'static str;
    type Value<'a>: Document<'a> + Input<'a> + Output;

    fn borrow(value: &Value) -> Self::Value<'_>;

    fn own(document: Self::Value<'_>) -> Value;

    fn to_json<'a>(document: Self::Value<'a>) -> Cow<'a, str>;
}

struct Textual;
struct Binary;

impl Format for Textual {
    const NAME: &'static str = "json";
    type Value<'a> = JsonText<'a>;

    fn borrow(value: &Value) -> JsonText<'_> {
        JsonText::new(if let Value::Text(text) = value { text } else { "null" })
    }

    fn own(document: JsonText) -> Value {
        Value::Text(document.as_str().to_owned())
    }

    fn to_json<'a>(document: Self::Value<'a>) -> Cow<'a, str> {
        document.as_str().into()
    }
}

impl Format for Binary {
    const NAME: &'static str = "jsonb";
    type Value<'a> = Jsonb<'a>;

    fn borrow(value: &Value) -> Jsonb<'_> {
        if let Value::Bytes(bytes) = value { Jsonb(bytes) } else { Jsonb::NULL }
    }

    fn own(document: Jsonb) -> Value {
        Value::Bytes(document.0.to_vec())
    }

    fn to_json<'a>(document: Self::Value<'a>) -> Cow<'a, str> {
        document.format(false).into()
    }
}

impl<'a> Input<'a> for JsonText<'a> {
    type Source = <&'a str as Input<'a>>::Source;

    fn source(array: &'a ArrayRef, ty: &Type) -> Self::Source {
        <&str>::source(array, ty)
    }

    fn read(source: &Self::Source, index: usize) -> Self {
        JsonText::new(source.value(index))
    }
}

impl<'a> Input<'a> for Jsonb<'a> {
    type Source = <&'a [u8] as Input<'a>>::Source;

    fn source(array: &'a ArrayRef, ty: &Type) -> Self::Source {
        <&[u8]>::source(array, ty)
    }

    #[inline]
    fn read(source: &Self::Source, index: usize) -> Self {
        Jsonb(<&[u8]>::read(source, index))
    }
}

output_as!(for JsonText<'_> => String, |document, builder| document.as_str().append(builder));
output_as!(for Jsonb<'_> => Vec<u8>, |document, builder| document.0.append(builder));

/// The elements of a `text[]`: keys, or the steps of a path.
struct Strings<'a>(Vec<Option<&'a str>>);

impl<'a> Input<'a> for Strings<'a> {
    type Source = &'a arrow::array::ListArray;

    fn source(array: &'a ArrayRef, _: &Type) -> Self::Source {
        arrow::array::AsArray::as_list(array)
    }

    fn read(source: &Self::Source, index: usize) -> Self {
        let strings = Option::<&str>::source(source.values(), &Type::Text);
        let offsets = source.value_offsets();
        Strings((offsets[index]..offsets[index + 1]).map(|at| Option::read(&strings, at as usize)).collect())
    }
}

/// A step of a path, read as an array's index.
fn index(step: &str) -> Option<i64> {
    step.trim_start().parse::<i32>().ok().map(i64::from)
}
