//! Functions that give a changed copy of a document.

use arrow::array::ArrayRef;
use oribi_types::json::{self, Document, JsonText, Jsonb, Kind, jsonb};
use oribi_types::{Result, bail, error};

use super::{Strings, index};
use crate::kernel::Call;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.scalar("||(jsonb, jsonb) -> jsonb", |c| c.map2(concatenate)).alias("jsonb_concat");
    r.scalar("-(jsonb, text) -> jsonb", |c| c.map2(|document: Jsonb, key: &str| without_keys(document, &[Some(key)])));
    r.scalar("jsonb_delete(jsonb, variadic text) -> jsonb", |c| {
        let documents = c.reader::<Option<Jsonb>>(0);
        let keys: Vec<_> = (1..c.arguments.len()).map(|argument| c.reader::<Option<&str>>(argument)).collect();
        c.map_rows(|row| {
            // Among several keys a NULL is passed over, but alone it makes the result NULL.
            let keys: Vec<_> = keys.iter().map(|key| key.get(row)).collect();
            documents.get(row).filter(|_| keys != [None]).map(|document| without_keys(document, &keys))
        })
    })
    .lenient();
    r.scalar("-(jsonb, text[]) -> jsonb", |c| c.map2(|document: Jsonb, keys: Strings| without_keys(document, &keys.0)));
    r.scalar("-(jsonb, int4) -> jsonb", |c| c.map2(without_element)).alias("jsonb_delete");
    r.scalar("#-(jsonb, text[]) -> jsonb", |c| {
        c.map2(|document: Jsonb, path: Strings| edit(document, &path, Edit::Delete))
    })
    .alias("jsonb_delete_path");
    const SET: &str = "jsonb_in jsonb, path text[], replacement jsonb";
    r.scalar(format!("jsonb_set({SET}, create_if_missing bool = true) -> jsonb"), |c| {
        c.map4(|document: Jsonb, path: Strings, value: Jsonb, create: bool| {
            edit(document, &path, Edit::Set { value, create })
        })
    });
    r.scalar(
        format!(
            "jsonb_set_lax({SET}, create_if_missing bool = true, null_value_treatment text = 'use_json_null') -> jsonb"
        ),
        set_lax,
    )
    .lenient();
    r.scalar(format!("jsonb_insert({SET}, insert_after bool = false) -> jsonb"), |c| {
        c.map4(|document: Jsonb, path: Strings, value: Jsonb, after: bool| {
            edit(document, &path, Edit::Insert { value, after })
        })
    });
    r.scalar("jsonb_pretty(jsonb) -> text", |c| c.map1(|document: Jsonb| document.format(true)));
    r.scalar("jsonb_strip_nulls(jsonb) -> jsonb", |c| c.map1(strip_nulls));
    r.scalar("json_strip_nulls(json) -> json", |c| {
        c.map1(|document: JsonText| {
            // The walk below recurses as deeply as the text nests, which building JSON does not limit.
            json::validate(document.as_str())?;
            let mut text = Vec::new();
            write_without_nulls(document, &mut text).map(|()| String::from_utf8_lossy(&text).into_owned())
        })
    });
}

fn concatenate<'a>(left: Jsonb<'a>, right: Jsonb<'a>) -> Result<Vec<u8>> {
    if left.kind() == Kind::Object && right.kind() == Kind::Object {
        return jsonb::object(left.entries().chain(right.entries()).collect());
    }
    let elements = |side: Jsonb<'a>| if side.kind() == Kind::Array { side.values().collect() } else { vec![side] };
    jsonb::array(&[elements(left), elements(right)].concat())
}

fn without_keys(document: Jsonb, keys: &[Option<&str>]) -> Result<Vec<u8>> {
    let kept = |key: &str| !keys.contains(&Some(key));
    match document.kind() {
        Kind::Object => jsonb::object(document.entries().filter(|(key, _)| kept(key)).collect()),
        Kind::Array => {
            jsonb::array(&document.values().filter(|value| value.as_str().is_none_or(kept)).collect::<Vec<_>>())
        }
        _ => bail!(InvalidParameterValue, "cannot delete from scalar"),
    }
}

fn without_element(document: Jsonb, index: i64) -> Result<Vec<u8>> {
    match document.kind() {
        Kind::Array => edit(document, &Strings(vec![Some(&index.to_string())]), Edit::Delete),
        Kind::Object => bail!(InvalidParameterValue, "cannot delete from object using integer index"),
        _ => bail!(InvalidParameterValue, "cannot delete from scalar"),
    }
}

#[derive(Clone, Copy)]
enum Edit<'a> {
    Delete,
    Set { value: Jsonb<'a>, create: bool },
    Insert { value: Jsonb<'a>, after: bool },
}

impl<'a> Edit<'a> {
    /// What to add where the path's last step finds nothing.
    fn addition(self) -> Option<Jsonb<'a>> {
        match self {
            Edit::Set { value, create: true } | Edit::Insert { value, .. } => Some(value),
            _ => None,
        }
    }
}

fn edit(document: Jsonb, path: &Strings, change: Edit) -> Result<Vec<u8>> {
    if document.kind().is_scalar() {
        bail!(
            InvalidParameterValue,
            "cannot {} path in scalar",
            if let Edit::Delete = change { "delete" } else { "set" }
        );
    }
    if path.0.is_empty() || (document.count() == 0 && change.addition().is_none()) {
        return Ok(document.0.to_vec());
    }
    edit_at(document, &path.0, 0, change)
}

fn edit_at(document: Jsonb, path: &[Option<&str>], level: usize, change: Edit) -> Result<Vec<u8>> {
    let step =
        path[level].ok_or_else(|| error!(NullValueNotAllowed, "path element at position {} is null", level + 1))?;
    let mut keys: Vec<&str> = document.entries().map(|(key, _)| key).collect();
    let mut values: Vec<Jsonb> = document.values().collect();
    // Where the step leads, or else where a new value would go.
    let place = match document.kind() {
        Kind::Object => keys.iter().position(|key| *key == step).ok_or(values.len()),
        Kind::Array => {
            let Some(index) = index(step) else {
                bail!(
                    InvalidTextRepresentation,
                    "path element at position {} is not an integer: \"{step}\"",
                    level + 1
                );
            };
            json::position(index, values.len()).ok_or(if index < 0 { 0 } else { values.len() })
        }
        _ => return Ok(document.0.to_vec()),
    };
    let (is_object, is_last) = (document.kind() == Kind::Object, level + 1 == path.len());
    let edited;
    match (place, change) {
        (Ok(at), _) if !is_last => {
            edited = edit_at(values[at], path, level + 1, change)?;
            values[at] = Jsonb(&edited);
        }
        (Ok(at), Edit::Delete) => {
            values.remove(at);
            keys.retain(|key| *key != step);
        }
        (Ok(at), Edit::Set { value, .. }) => values[at] = value,
        (Ok(_), Edit::Insert { .. }) if is_object => {
            let error = error!(InvalidParameterValue, "cannot replace existing key");
            return Err(error.with_hint("Try using the function jsonb_set to replace key value."));
        }
        (Ok(at), Edit::Insert { value, after }) => values.insert(at + usize::from(after), value),
        (Err(at), _) => {
            if let Some(value) = change.addition().filter(|_| is_last) {
                values.insert(at, value);
                keys.push(step);
            }
        }
    }
    if is_object { jsonb::object(keys.into_iter().zip(values).collect()) } else { jsonb::array(&values) }
}

fn set_lax(call: &Call) -> Result<ArrayRef> {
    let treatments = call.reader::<Option<&str>>(4);
    let (documents, values) = (call.reader::<Option<Jsonb>>(0), call.reader::<Option<Jsonb>>(2));
    let (paths, creates) = (call.reader::<Option<Strings>>(1), call.reader::<Option<bool>>(3));
    call.map_rows(|row| {
        let (Some(document), Some(path), Some(create)) = (documents.get(row), paths.get(row), creates.get(row)) else {
            return Ok(None);
        };
        let change = match (values.get(row), treatments.get(row)) {
            (Some(value), Some(_)) => Edit::Set { value, create },
            (None, Some("use_json_null")) => Edit::Set { value: Jsonb::NULL, create },
            (None, Some("delete_key")) => Edit::Delete,
            (None, Some("return_target")) => return Ok(Some(document.0.to_vec())),
            (None, Some("raise_exception")) => bail!(NullValueNotAllowed, "JSON value must not be null"),
            _ => bail!(
                InvalidParameterValue,
                "null_value_treatment must be \"delete_key\", \"return_target\", \"use_json_null\", or \"raise_exception\""
            ),
        };
        edit(document, &path, change).map(Some)
    })
}

fn strip_nulls(document: Jsonb) -> Result<Vec<u8>> {
    match document.kind() {
        Kind::Array => jsonb::array(&document.values().map(strip_nulls).collect::<Result<Vec<_>>>()?),
        Kind::Object => {
            let kept = document.entries().filter(|(_, value)| value.kind() != Kind::Null);
            jsonb::object(kept.map(|(key, value)| Ok((key, strip_nulls(value)?))).collect::<Result<_>>()?)
        }
        _ => Ok(document.0.to_vec()),
    }
}

fn write_without_nulls(document: JsonText, out: &mut Vec<u8>) -> Result<()> {
    match document.kind() {
        Kind::Array => {
            out.push(b'[');
            for (position, element) in document.elements()?.into_iter().enumerate() {
                out.extend((position > 0).then_some(b','));
                write_without_nulls(element, out)?;
            }
            out.push(b']');
        }
        Kind::Object => {
            out.push(b'{');
            let kept = document.members()?.into_iter().filter(|(_, value)| value.kind() != Kind::Null);
            for (position, (key, value)) in kept.enumerate() {
                out.extend((position > 0).then_some(b','));
                json::write_string(key.as_bytes(), out);
                out.push(b':');
                write_without_nulls(value, out)?;
            }
            out.push(b'}');
        }
        Kind::String => json::write_string(document.to_text()?.unwrap_or_default().as_bytes(), out),
        _ => out.extend(document.as_str().as_bytes()),
    }
    Ok(())
}
