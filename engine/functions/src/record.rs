//! Building records and reading their fields.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use arrow::compute::{is_null, nullif};
use arrow::datatypes::DataType;
use oribi_types::{Error, Result};

use crate::kernel::Call;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.scalar("record_construct(variadic any) -> record", construct).lenient().internal();
    r.scalar("record_field(record, int4) -> any", field).internal();
}

fn construct(call: &Call) -> Result<ArrayRef> {
    let DataType::Struct(fields) = call.result.arrow() else { return Err(Error::internal("a row is not a record")) };
    let columns = (0..fields.len()).map(|index| call.array(index)).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields, columns, None, call.rows)?))
}

fn field(call: &Call) -> Result<ArrayRef> {
    let records = call.array(0)?;
    let column = records.as_struct().column(call.reader::<i32>(1).get(0) as usize);
    if records.null_count() == 0 { Ok(column.clone()) } else { Ok(nullif(column, &is_null(&records)?)?) }
}
