//! Reading parts of a document, for both `json` and `jsonb`.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use oribi_types::json::{Document, Jsonb, Kind};
use oribi_types::{Result, Type, Value, bail};

use super::{Format, Strings, index};
use crate::kernel::Call;
use crate::registry::{Registry, SetCall};
use crate::set::{Rows, rows};

pub(super) fn register<F: Format>(r: &mut Registry) {
    let json = F::NAME;
    for (text_operator, text_name, result) in [("", "", json), (">", "_text", "text")] {
        r.scalar(format!("->{text_operator}({json}, text) -> {result}"), |c| {
            let keys = c.reader::<&str>(1);
            select::<F>(c, |row, document| document.member(keys.get(row)))
        });
        r.scalar(format!("->{text_operator}({json}, int4) -> {result}"), |c| {
            let indexes = c.reader::<i64>(1);
            select::<F>(c, |row, document| match indexes.get(row) {
                // PostgreSQL stores a lone `jsonb` scalar as an array of one, and this operator shows it.
                0 | -1 if c.types[0] == Type::Jsonb && document.kind().is_scalar() => Ok(Some(document)),
                index => document.element(index),
            })
        });
        r.scalar(format!("#>{text_operator}({json}, text[]) -> {result}"), |c| {
            let paths = c.reader::<Strings>(1);
            select::<F>(c, |row, document| follow(document, paths.get(row).0))
        });
        r.scalar(format!("{json}_extract_path{text_name}({json}, variadic text) -> {result}"), |c| {
            let steps: Vec<_> = (1..c.arguments.len()).map(|argument| c.reader::<&str>(argument)).collect();
            select::<F>(c, |row, document| follow(document, steps.iter().map(|step| Some(step.get(row)))))
        });
        r.set(format!("{json}_each{text_name}({json}) -> table(key text, value {result})"), |call| {
            call.each(members::<F>)
        });
        r.set(format!("{json}_array_elements{text_name}({json}) -> table(value {result})"), |call| {
            call.each(elements::<F>)
        });
    }
    r.set(format!("{json}_object_keys({json}) -> setof text"), |call| {
        call.each(|_, arguments| {
            let members = expect(F::borrow(&arguments[0]), Kind::Object, "list the keys of")?.members()?;
            rows(members.into_iter().map(|(key, _)| text(key)).collect())
        })
    });
    r.scalar(format!("{json}_typeof({json}) -> text"), |c| c.map1(|document: F::Value<'_>| document.kind().name()));
    r.scalar(format!("{json}_array_length({json}) -> int4"), |c| {
        c.map1(|document: F::Value<'_>| -> Result<i64> {
            Ok(expect(document, Kind::Array, "get array length of")?.elements()?.len() as i64)
        })
    });
}

/// `document[subscript]`, where the subscript is a step of a path, whichever its type.
pub(super) fn register_subscripts(r: &mut Registry) {
    r.scalar("jsonb_subscript(jsonb, text) -> jsonb", |c| {
        c.map2(|document: Jsonb, step: &str| follow(document, [Some(step)]))
    })
    .internal();
    r.rewrite("jsonb_subscript(jsonb, int4) -> jsonb", |function, mut arguments| {
        arguments[1] = arguments[1].clone().cast(&Type::Text);
        crate::Expr::call(function.name(), arguments)
    })
    .internal();
}

/// The part of each row's document that `find` picks, as a document or as text.
fn select<'a, F: Format>(
    call: &Call<'a>,
    find: impl Fn(usize, F::Value<'a>) -> Result<Option<F::Value<'a>>>,
) -> Result<ArrayRef> {
    let documents = call.reader::<F::Value<'a>>(0);
    if *call.result == Type::Text {
        call.map_rows(|row| find(row, documents.get(row))?.map_or(Ok(None), Document::to_text))
    } else {
        call.map_rows(|row| find(row, documents.get(row)))
    }
}

fn follow<'a, 'p, D: Document<'a>>(
    mut document: D,
    path: impl IntoIterator<Item = Option<&'p str>>,
) -> Result<Option<D>> {
    for step in path {
        let next = match (step, document.kind()) {
            (Some(key), Kind::Object) => document.member(key)?,
            (step, _) => step.and_then(index).map_or(Ok(None), |index| document.element(index))?,
        };
        let Some(next) = next else { return Ok(None) };
        document = next;
    }
    Ok(Some(document))
}

pub(super) fn expect<'a, D: Document<'a>>(document: D, kind: Kind, action: &str) -> Result<D> {
    match document.kind() {
        found if found == kind => Ok(document),
        found if found.is_scalar() => bail!(InvalidParameterValue, "cannot {action} a scalar"),
        found => bail!(InvalidParameterValue, "cannot {action} an {}", found.name()),
    }
}

fn text(text: Cow<str>) -> Value {
    Value::Text(text.into_owned())
}

/// A part in the type of the call's last column.
fn cell<F: Format>(call: &SetCall, part: F::Value<'_>) -> Result<Value> {
    let as_text = call.columns.last().is_some_and(|column| column.ty == Type::Text);
    Ok(if as_text { part.to_text()?.map_or(Value::Null, text) } else { F::own(part) })
}

fn members<F: Format>(call: &SetCall, arguments: Vec<Value>) -> Result<Rows> {
    let members = expect(F::borrow(&arguments[0]), Kind::Object, "deconstruct")?.members()?.into_iter();
    rows(members.map(|(key, value)| Ok(Value::List(vec![text(key), cell::<F>(call, value)?]))).collect::<Result<_>>()?)
}

fn elements<F: Format>(call: &SetCall, arguments: Vec<Value>) -> Result<Rows> {
    let elements = expect(F::borrow(&arguments[0]), Kind::Array, "extract elements from")?.elements()?;
    rows(elements.into_iter().map(|element| cell::<F>(call, element)).collect::<Result<_>>()?)
}
