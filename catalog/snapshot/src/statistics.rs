//! What is known of a column's values. It chooses plans, and decides an answer only where it is exact.

use std::collections::HashSet;
use std::sync::Arc;

use oribi_types::{Layout, Type, Value};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ColumnStatistics {
    /// The least and greatest value.
    pub bounds: Option<(Value, Value)>,
    pub nulls: Option<u64>,
    pub distinct: Option<u64>,
    /// Whether `bounds` and `nulls` are true of exactly the table's files, so that they may answer a query.
    pub exact: bool,
    /// Its values in the rows that `ANALYZE` drew, which are the same for each column. Only the planner needs them.
    #[serde(skip)]
    pub sample: Option<Arc<[Value]>>,
}

impl ColumnStatistics {
    pub fn of<'a>(values: impl ExactSizeIterator<Item = &'a Value>, ty: &Type) -> ColumnStatistics {
        let rows = values.len();
        let present: Vec<_> = values.filter(|value| !value.is_null()).collect();
        let extreme = |is_further: fn(&Value, &Value) -> bool| {
            present.iter().copied().reduce(|found, value| if is_further(value, found) { value } else { found }).cloned()
        };
        let is_ordered = ty.orders_as_integer() || matches!(ty.layout(), Layout::F32 | Layout::F64 | Layout::Text);
        ColumnStatistics {
            bounds: is_ordered.then(|| extreme(precedes).zip(extreme(|a, b| precedes(b, a)))).flatten(),
            nulls: Some((rows - present.len()) as u64),
            distinct: Some(present.iter().collect::<HashSet<_>>().len() as u64),
            exact: false,
            sample: None,
        }
    }

    /// Takes in the statistics of more rows of the column.
    pub fn merge(&mut self, other: &ColumnStatistics) {
        self.nulls = self.nulls.zip(other.nulls).map(|(a, b)| a.saturating_add(b));
        self.distinct = None;
        self.exact = false;
        match (&mut self.bounds, &other.bounds) {
            (Some((least, greatest)), Some((low, high))) => {
                if precedes(low, least) {
                    least.clone_from(low);
                }
                if precedes(greatest, high) {
                    greatest.clone_from(high);
                }
            }
            (bounds @ None, other) => bounds.clone_from(other),
            (Some(_), None) => {}
        }
    }
}

fn precedes(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Bool(a), Value::Bool(b)) => a < b,
        (Value::Float(a), Value::Float(b)) => a < b,
        (Value::Text(a), Value::Text(b)) => a < b,
        _ => a.as_integer() < b.as_integer(),
    }
}
