//! The session facts that functions may ask for.

use oribi_types::text::Style;

pub trait Context: Send + Sync {
    fn style(&self) -> &Style;

    /// When the transaction began, in microseconds since 1970.
    fn transaction_start(&self) -> i64;

    /// When the statement began.
    fn statement_start(&self) -> i64 {
        self.transaction_start()
    }
}
