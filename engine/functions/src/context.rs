//! The session facts that functions may ask for.

use oribi_types::text::Style;
use oribi_types::{Error, Result, Value};

use crate::system::Question;

pub trait Context: Send + Sync {
    fn style(&self) -> &Style;

    /// When the transaction began, in microseconds since 1970.
    fn transaction_start(&self) -> i64;

    /// When the statement began.
    fn statement_start(&self) -> i64 {
        self.transaction_start()
    }

    /// The result of one call of a function that only a session can answer.
    fn ask(&self, question: Question, _arguments: &[Value]) -> Result<Value> {
        Err(Error::unsupported(format!("{question:?} outside a session")))
    }
}
