//! Set-returning functions: the adapter that yields their rows in parts, and the series.

mod series;

use arrow::array::Array;
use oribi_types::column::{from_values, value_at};
use oribi_types::{Result, Value};

pub use series::register;

use crate::registry::SetCall;
use crate::{SetParts, SetRows};

/// The most rows in one part.
pub const PART_ROWS: usize = 8192;

/// The rows of one call: values, or a [`Value::List`] of them for each row if there are several columns.
pub type Rows = Box<dyn Iterator<Item = Result<Value>> + Send>;

pub fn rows(values: Vec<Value>) -> Result<Rows> {
    Ok(Box::new(values.into_iter().map(Ok)))
}

impl SetCall {
    /// Starts `start` for each call that has no NULL argument.
    pub fn each(self, start: fn(&SetCall, Vec<Value>) -> Result<Rows>) -> Result<SetParts> {
        Ok(Box::new(Each { call: self, start, strict: true, next_call: 0, current: None }))
    }

    /// Starts `start` for every call.
    pub fn each_lenient(self, start: fn(&SetCall, Vec<Value>) -> Result<Rows>) -> Result<SetParts> {
        Ok(Box::new(Each { call: self, start, strict: false, next_call: 0, current: None }))
    }

    pub fn has_null(&self, row: usize) -> bool {
        self.arguments.iter().any(|argument| argument.is_null(row))
    }
}

struct Each {
    call: SetCall,
    start: fn(&SetCall, Vec<Value>) -> Result<Rows>,
    strict: bool,
    next_call: usize,
    /// What is left of the call before `next_call`.
    current: Option<Rows>,
}

impl Each {
    fn part(&mut self) -> Result<Option<SetRows>> {
        let (mut calls, mut values) = (Vec::new(), Vec::new());
        while values.len() < PART_ROWS {
            if let Some(value) = self.current.as_mut().and_then(Iterator::next) {
                values.push(value?);
                calls.push(self.next_call as u32 - 1);
                continue;
            }
            self.current = None;
            let row = self.next_call;
            if row == self.call.rows {
                break;
            }
            self.next_call += 1;
            if !self.strict || !self.call.has_null(row) {
                let arguments = self.call.arguments.iter().map(|argument| value_at(argument, row)).collect();
                self.current = Some((self.start)(&self.call, arguments)?);
            }
        }
        let several = self.call.columns.len() > 1;
        let columns = self.call.columns.iter().enumerate().map(|(index, column)| {
            from_values(
                &column.ty,
                values.iter().map(|value| match value {
                    Value::List(fields) if several => &fields[index],
                    only => only,
                }),
            )
        });
        Ok((!values.is_empty()).then(|| SetRows { calls, columns: columns.collect() }))
    }
}

impl Iterator for Each {
    type Item = Result<SetRows>;

    fn next(&mut self) -> Option<Self::Item> {
        self.part().transpose()
    }
}
