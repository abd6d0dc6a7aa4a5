//! The binary form of values in PostgreSQL's protocol.

use arrow::array::Array;

use crate::text::Writer;
use crate::{Result, Type, Value};

pub fn parse(_bytes: &[u8], _ty: &Type) -> Result<Value> {
    unimplemented!()
}

pub fn writer<'a>(_array: &'a dyn Array, _ty: &'a Type) -> Writer<'a> {
    unimplemented!()
}
