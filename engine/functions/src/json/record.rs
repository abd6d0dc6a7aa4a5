//! What `json_to_record` and `json_to_recordset` run on: the objects of a document, and a typed column from each.

use oribi_types::json::{Document, Kind};
use oribi_types::text::{self, Style};
use oribi_types::{Error, Result, Type, Value, bail};

use super::Format;
use super::access::expect;
use crate::registry::{Registry, SetCall};
use crate::set::{Rows, rows};

pub(super) fn register<F: Format>(r: &mut Registry) {
    let json = F::NAME;
    r.set(format!("json_records({json}, bool) -> setof {json}"), |call| call.each_lenient(objects::<F>))
        .lenient()
        .internal();
    r.scalar(format!("json_column({json}, text) -> any"), |c| {
        c.map2(|object: F::Value<'_>, name: &str| {
            object.member(name)?.map_or(Ok(Value::Null), |member| convert::<F>(member, c.result, c.style()))
        })
    })
    .stable()
    .internal();
}

/// The second argument says whether the document is an array of objects, or just one.
fn objects<F: Format>(_: &SetCall, arguments: Vec<Value>) -> Result<Rows> {
    let (document, is_set) = (F::borrow(&arguments[0]), arguments[1] == Value::Bool(true));
    let objects = match (arguments[0].is_null(), is_set) {
        (true, _) => return rows(if is_set { Vec::new() } else { vec![Value::Null] }),
        (false, true) => expect(document, Kind::Array, "read a set of records from")?.elements()?,
        (false, false) => vec![document],
    };
    let checked = objects.into_iter().map(|object| expect(object, Kind::Object, "read a record from").map(F::own));
    rows(checked.collect::<Result<_>>()?)
}

fn convert<F: Format>(part: F::Value<'_>, ty: &Type, style: &Style) -> Result<Value> {
    let parse =
        |text: Option<std::borrow::Cow<str>>| text.map_or(Ok(Value::Null), |text| text::parse(&text, ty, style));
    match (part.kind(), ty) {
        (Kind::Null, _) => Ok(Value::Null),
        (_, Type::Json | Type::Jsonb) => parse(Some(F::to_json(part))),
        (Kind::Array, Type::Array(element)) => {
            let items = part.elements()?;
            if items.first().is_some_and(|first| first.kind() == Kind::Array) {
                return Err(Error::unsupported("reading nested JSON arrays into an array column"));
            }
            items.into_iter().map(|item| convert::<F>(item, element, style)).collect::<Result<_>>().map(Value::List)
        }
        (Kind::Number | Kind::Boolean | Kind::Object, Type::Array(_)) => {
            bail!(InvalidTextRepresentation, "expected JSON array")
        }
        _ => parse(part.to_text()?),
    }
}
