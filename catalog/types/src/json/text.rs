//! Reading `json`, whose parts keep their white space, order and duplicate keys.

use std::borrow::Cow;

use super::scanner::{Scanner, unescape};
use super::{Document, Kind, position};
use crate::Result;

/// The text of one valid JSON value, with no white space around it.
#[derive(Clone, Copy, Debug)]
pub struct JsonText<'a>(&'a str);

impl<'a> JsonText<'a> {
    pub fn new(valid: &'a str) -> Self {
        JsonText(valid.trim_ascii())
    }

    pub fn as_str(self) -> &'a str {
        self.0
    }

    fn each_member(self, mut visit: impl FnMut(Cow<'a, str>, Self)) -> Result<()> {
        if self.kind() != Kind::Object {
            return Ok(());
        }
        Scanner::new(self.0).items(b'}', &mut |scanner| {
            visit(unescape(scanner.key()?)?, JsonText(scanner.skip_value()?));
            Ok(())
        })
    }
}

impl<'a> Document<'a> for JsonText<'a> {
    fn kind(self) -> Kind {
        match self.0.bytes().next() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'n') | None => Kind::Null,
            Some(_) => Kind::Number,
        }
    }

    fn elements(self) -> Result<Vec<Self>> {
        let mut elements = Vec::new();
        if self.kind() == Kind::Array {
            Scanner::new(self.0)
                .items(b']', &mut |scanner| scanner.skip_value().map(|text| elements.push(JsonText(text))))?;
        }
        Ok(elements)
    }

    fn members(self) -> Result<Vec<(Cow<'a, str>, Self)>> {
        let mut members = Vec::new();
        self.each_member(|key, value| members.push((key, value))).map(|()| members)
    }

    /// The last of several members with one name wins.
    fn member(self, key: &str) -> Result<Option<Self>> {
        let mut found = None;
        self.each_member(|name, value| found = if name == key { Some(value) } else { found })?;
        Ok(found)
    }

    fn element(self, index: i64) -> Result<Option<Self>> {
        let elements = self.elements()?;
        Ok(position(index, elements.len()).map(|position| elements[position]))
    }

    fn to_text(self) -> Result<Option<Cow<'a, str>>> {
        match self.kind() {
            Kind::Null => Ok(None),
            Kind::String => unescape(Scanner::new(self.0).string()?).map(Some),
            _ => Ok(Some(self.0.into())),
        }
    }
}
