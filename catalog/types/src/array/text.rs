//! The text form of arrays: `{1,"two words",NULL}`.

use arrow::array::{Array, AsArray};

use super::{
    MAX_DIMENSIONS, check_dimensions, from_shape, items, lower_bound_unsupported, unwrap, wrap, wrong_dimensions,
};
use crate::text::{self, Style, Writer};
use crate::{Error, Result, Type, Value, error};

const SPACE: [char; 6] = [' ', '\t', '\n', '\r', '\x0b', '\x0c'];

/// The array type `ty`, with as many dimensions as the literal has.
pub fn literal_type(text: &str, ty: &Type) -> Type {
    let braces = text.chars().skip_while(|c| *c != '{').take_while(|c| *c == '{' || SPACE.contains(c));
    match (braces.filter(|c| *c == '{').count(), unwrap(ty)) {
        (_, (0, _)) | (0, _) => ty.clone(),
        (dimensions, (_, element)) => {
            wrap(element.clone(), dimensions.min(MAX_DIMENSIONS)).unwrap_or_else(|_| ty.clone())
        }
    }
}

pub(crate) fn parse(text: &str, ty: &Type, style: &Style) -> Result<Value> {
    let mut parser = Parser { text, rest: text, elements: Vec::new() };
    let declared = parser.bounds()?;
    if !parser.take('{') {
        return Err(parser.malformed("Array value must start with \"{\" or dimension information."));
    }
    let shape = if parser.take('}') { Vec::new() } else { parser.level(1)? };
    if !parser.rest.trim_start_matches(SPACE).is_empty() {
        return Err(parser.malformed("Junk after closing right brace."));
    }
    if !declared.is_empty() && declared != shape {
        return Err(parser.malformed("Specified array dimensions do not match array contents."));
    }
    let (dimensions, element) = unwrap(ty);
    let read = |text: &Option<String>| text.as_ref().map_or(Ok(Value::Null), |text| text::parse(text, element, style));
    let values = parser.elements.iter().map(read).collect::<Result<Vec<_>>>()?;
    match shape.len() {
        0 => Ok(Value::List(Vec::new())),
        found if found == dimensions => Ok(from_shape(&shape, &mut values.into_iter())),
        found => Err(wrong_dimensions(found, ty)),
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    elements: Vec<Option<String>>,
}

impl Parser<'_> {
    fn malformed(&self, detail: &str) -> Error {
        error!(InvalidTextRepresentation, "malformed array literal: \"{}\"", self.text).with_detail(detail)
    }

    fn unexpected(&self, found: Option<char>) -> Error {
        match found {
            Some(c) => self.malformed(&format!("Unexpected \"{c}\" character.")),
            None => self.malformed("Unexpected end of input."),
        }
    }

    fn take(&mut self, expected: char) -> bool {
        self.rest = self.rest.trim_start_matches(SPACE);
        self.rest.strip_prefix(expected).map(|rest| self.rest = rest).is_some()
    }

    /// The lengths in a leading `[1:2][1:3]=`.
    fn bounds(&mut self) -> Result<Vec<usize>> {
        let mut lengths = Vec::new();
        while self.take('[') {
            check_dimensions(lengths.len() + 1)?;
            let (bounds, rest) = self.rest.split_once(']').ok_or_else(|| self.unexpected(None))?;
            let (lower, upper) = bounds.split_once(':').unwrap_or(("1", bounds));
            match (lower.parse::<i32>(), upper.parse::<i32>()) {
                (Ok(lower), Ok(upper)) if upper < lower => {
                    return Err(error!(ArraySubscriptError, "upper bound cannot be less than lower bound"));
                }
                (Ok(1), Ok(upper)) => lengths.push(upper as usize),
                (Ok(_), Ok(_)) => return Err(lower_bound_unsupported()),
                _ => return Err(self.malformed("Missing array dimension value.")),
            }
            self.rest = rest;
        }
        if !lengths.is_empty() && !self.take('=') {
            return Err(self.malformed("Missing \"=\" after array dimensions."));
        }
        Ok(lengths)
    }

    /// Reads up to the closing brace, and gives the shape of what was within.
    fn level(&mut self, depth: usize) -> Result<Vec<usize>> {
        check_dimensions(depth)?;
        let (mut length, mut inner) = (0, None);
        loop {
            let shape = if self.take('{') { self.level(depth + 1)? } else { self.element().map(|()| Vec::new())? };
            if *inner.get_or_insert_with(|| shape.clone()) != shape {
                return Err(self.malformed("Multidimensional arrays must have sub-arrays with matching dimensions."));
            }
            length += 1;
            if self.take('}') {
                return Ok([vec![length], shape].concat());
            }
            if !self.take(',') {
                return Err(self.unexpected(self.rest.chars().next()));
            }
        }
    }

    fn element(&mut self) -> Result<()> {
        let quoted = self.take('"');
        let (mut element, mut protected) = (String::new(), 0);
        let mut chars = self.rest.chars();
        loop {
            self.rest = chars.as_str();
            match chars.next() {
                Some('\\') => {
                    element.push(chars.next().ok_or_else(|| self.unexpected(None))?);
                    protected = element.len();
                }
                Some('"') if quoted => break self.rest = chars.as_str(),
                Some(',' | '}') if !quoted && !element.is_empty() => break,
                Some(c) if quoted || !"{},\"".contains(c) => element.push(c),
                other => return Err(self.unexpected(other)),
            }
        }
        if !quoted {
            element.truncate(element.trim_end_matches(SPACE).len().max(protected));
        }
        let null = !quoted && protected == 0 && element.eq_ignore_ascii_case("null");
        self.elements.push((!null).then_some(element));
        Ok(())
    }
}

pub(crate) fn text_writer<'a>(array: &'a dyn Array, element: &'a Type, style: &'a Style) -> Writer<'a> {
    let values = array.as_list::<i32>().values();
    let write = text::writer(values, element, style);
    let nested = matches!(element, Type::Array(_));
    Box::new(move |row, out| {
        out.push(b'{');
        for (position, index) in items(array, row).enumerate() {
            out.extend((position > 0).then_some(b','));
            if values.is_null(index) {
                out.extend(b"NULL");
                continue;
            }
            let start = out.len();
            write(index, out);
            let text = &out[start..];
            let special = |byte: &u8| b"{},\"\\".contains(byte) || SPACE.contains(&char::from(*byte));
            if !nested && (text.is_empty() || text.eq_ignore_ascii_case(b"null") || text.iter().any(special)) {
                quote(start, |_| b'\\', out);
            }
        }
        out.push(b'}');
    })
}

/// Quotes what was written from `start` on, putting an escape before each quote and backslash.
pub(crate) fn quote(start: usize, escape: fn(u8) -> u8, out: &mut Vec<u8>) {
    let text = out.split_off(start);
    out.push(b'"');
    for byte in text {
        out.extend(matches!(byte, b'"' | b'\\').then(|| escape(byte)));
        out.push(byte);
    }
    out.push(b'"');
}
