//! What is known of a column's values. It chooses plans and never decides an answer.

use oribi_types::Value;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnStatistics {
    /// The least and greatest value.
    pub bounds: Option<(Value, Value)>,
    pub nulls: Option<u64>,
    pub distinct: Option<u64>,
}
