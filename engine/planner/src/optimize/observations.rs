//! What has been learnt of columns by reading them, beyond what their footers say.

use std::sync::Arc;

use arrow::array::ArrayRef;
use oribi_snapshot::Table;

/// About how many rows a sample has.
pub const SAMPLE_ROWS: usize = 1024;

/// Each method takes columns by their position in the table, and never waits.
pub trait Observations {
    fn column(&self, table: &Table, index: usize) -> Option<Observation>;

    fn keys(&self, table: &Table, indexes: &[usize]) -> Option<KeySample>;

    /// Whether it is certain that no two rows of this very version of the table agree on the column, even on NULL.
    fn is_unique(&self, table: &Table, index: usize) -> bool;
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub distinct: u64,
    /// How many consecutive rows have the same value, on average.
    pub run: f64,
    /// Rows spread over the table; the same rows for each of its columns.
    pub sample: ArrayRef,
    /// Tells apart the parts of the table that were seen, where that is not all of it. Each has its own rows.
    pub part: Option<u64>,
}

/// The combinations of some columns that have the least hashes. Two tables draw the same ones, so their samples join.
#[derive(Clone, Debug)]
pub struct KeySample {
    /// Each hash below `limit`, in ascending order, with its number of rows.
    pub counts: Arc<[(u64, u64)]>,
    pub limit: u64,
    /// The rows of the table that have no NULL in these columns.
    pub rows: u64,
}
