//! The session facts that functions may ask for.

use std::any::Any;

use oribi_types::text::Style;
use oribi_types::{Error, Result, Value};

use crate::system::Question;

/// Memory that counts against the server's limit until it is dropped.
pub type Lease = Box<dyn Any + Send + Sync>;

pub trait Context: Send + Sync {
    fn style(&self) -> &Style;

    /// When the transaction began, in microseconds since 1970.
    fn transaction_start(&self) -> i64;

    /// When the statement began.
    fn statement_start(&self) -> i64 {
        self.transaction_start()
    }

    /// Whether a `numeric` of one scale may be taken to be finite and to fit in 38 digits. If one does not, the error
    /// [says so](Error::is_beyond_fixed_scale), and the statement can run again without the assumption.
    fn assumes_fixed_scale(&self) -> bool {
        true
    }

    /// Memory for results that are far larger than their arguments.
    fn reserve(&self, _bytes: usize) -> Result<Lease> {
        Ok(Box::new(()))
    }

    /// Fails if the statement has been cancelled or has timed out. For long work that never waits.
    fn check_interrupt(&self) -> Result<()> {
        Ok(())
    }

    /// The result of one call of a function that only a session can answer.
    fn ask(&self, question: Question, _arguments: &[Value]) -> Result<Value> {
        Err(Error::unsupported(format!("{question:?} outside a session")))
    }
}
