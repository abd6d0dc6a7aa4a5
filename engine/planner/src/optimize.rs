//! A bound query to the fragment that runs it.

use std::sync::Arc;

use arrow::array::ArrayRef;
use oribi_functions::Context;
use oribi_snapshot::Table;
use oribi_types::{Result, Value};

use crate::bind::BoundQuery;
use crate::plan::{Fragment, Settings};

/// What has been learnt of columns by reading them, beyond what their footers say.
pub trait Observations {
    fn column(&self, table: &Table, index: usize) -> Option<Observation>;
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub distinct: u64,
    /// Rows spread over the table; the same rows for each of its columns.
    pub sample: ArrayRef,
}

pub fn optimize(
    _query: BoundQuery,
    _parameters: &[Value],
    _settings: &Settings,
    _observations: &dyn Observations,
    _context: &Arc<dyn Context>,
) -> Result<Fragment> {
    unimplemented!()
}
