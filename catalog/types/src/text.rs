//! The text form of values.

use arrow::array::Array;

use crate::{Result, Type, Value};

/// The session settings that decide how values read and print.
#[derive(Clone, Debug)]
pub struct Style {
    pub time_zone: jiff::tz::TimeZone,
}

impl Default for Style {
    fn default() -> Self {
        Self { time_zone: jiff::tz::TimeZone::UTC }
    }
}

/// Appends the form of one row, which is not NULL, of the column that the writer was made for.
pub type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

pub fn parse(_text: &str, _ty: &Type, _style: &Style) -> Result<Value> {
    unimplemented!()
}

/// The text of a value that is not NULL.
pub fn format(_value: &Value, _ty: &Type, _style: &Style) -> String {
    unimplemented!()
}

pub fn writer<'a>(_array: &'a dyn Array, _ty: &'a Type, _style: &'a Style) -> Writer<'a> {
    unimplemented!()
}
