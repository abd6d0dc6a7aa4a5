//! Evaluates an expression over a batch of rows.

use std::sync::Arc;

use arrow::array::ArrayRef;
use oribi_types::Result;

use crate::{ColumnId, Context, Expr};

/// An expression made ready once (patterns compiled, lists hashed) and then shared by all threads.
pub struct Evaluator {}

impl Evaluator {
    pub fn new(_expr: &Expr, _context: &Arc<dyn Context>) -> Result<Self> {
        unimplemented!()
    }

    /// Gives `rows` values. `column` gives each input, `rows` long and in its type's layout.
    pub fn evaluate(&self, _rows: usize, _column: &dyn Fn(ColumnId) -> ArrayRef) -> Result<ArrayRef> {
        unimplemented!()
    }
}
