//! Containment and existence in `jsonb`.

use oribi_types::json::{Document, Jsonb, Kind};

use super::Strings;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.scalar("@>(jsonb, jsonb) -> bool", |c| c.map2(contains)).alias("jsonb_contains");
    r.scalar("<@(jsonb, jsonb) -> bool", |c| c.map2(|inner: Jsonb, outer: Jsonb| contains(outer, inner)))
        .alias("jsonb_contained");
    r.scalar("?(jsonb, text) -> bool", |c| c.map2(exists)).alias("jsonb_exists");
    r.scalar("?|(jsonb, text[]) -> bool", |c| {
        c.map2(|document: Jsonb, keys: Strings| keys.0.iter().flatten().any(|key| exists(document, key)))
    })
    .alias("jsonb_exists_any");
    r.scalar("?&(jsonb, text[]) -> bool", |c| {
        c.map2(|document: Jsonb, keys: Strings| keys.0.iter().flatten().all(|key| exists(document, key)))
    })
    .alias("jsonb_exists_all");
}

fn exists(document: Jsonb, key: &str) -> bool {
    match document.kind() {
        Kind::Object => document.get(key).is_some(),
        Kind::Array => document.values().any(|element| element.as_str() == Some(key)),
        _ => document.as_str() == Some(key),
    }
}

/// Only at the top does an array contain a bare scalar.
fn contains(outer: Jsonb, inner: Jsonb) -> bool {
    if outer.kind() == Kind::Array && inner.kind().is_scalar() {
        return outer.values().any(|element| covers(element, inner));
    }
    covers(outer, inner)
}

fn covers(outer: Jsonb, inner: Jsonb) -> bool {
    match inner.kind() {
        kind if kind != outer.kind() => false,
        Kind::Object => inner.entries().all(|(key, value)| outer.get(key).is_some_and(|found| covers(found, value))),
        Kind::Array => inner.values().all(|wanted| outer.values().any(|element| covers(element, wanted))),
        Kind::Number => outer.as_number() == inner.as_number(),
        _ => outer.0 == inner.0,
    }
}
