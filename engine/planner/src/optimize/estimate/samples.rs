//! Selectivities measured by running predicates on a sample of a table's rows.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use itertools::Itertools;
use oribi_functions::{Evaluator, Expr};

use super::Estimator;

/// Fewer survivors than this are mixed with the estimate that there would be without a sample.
const TRUSTED_SURVIVORS: usize = 4;
/// That then counts as much as so many survivors.
const ESTIMATE_WEIGHT: f64 = 2.0;

/// A column's values in some rows.
pub struct Sample {
    pub values: ArrayRef,
    pub draw: Draw,
}

/// Which rows a sample has.
#[derive(Clone, Copy, PartialEq)]
pub struct Draw {
    pub scan: u32,
    pub part: Option<u64>,
    pub size: usize,
    pub table_rows: u64,
}

/// The rows of a sample that pass some filters.
pub struct Survivors {
    rows: BooleanBuffer,
    draw: Draw,
}

impl Survivors {
    pub fn and(&self, other: &Survivors) -> Option<Survivors> {
        (self.draw == other.draw).then(|| Survivors { rows: &self.rows & &other.rows, draw: self.draw })
    }

    /// Their share of the table, of which there is another `estimate`.
    pub fn share(&self, estimate: f64) -> f64 {
        let (count, size) = (self.rows.count_set_bits(), self.draw.size as f64);
        if count >= TRUSTED_SURVIVORS || size >= self.draw.table_rows as f64 {
            count as f64 / size
        } else {
            (count as f64 + ESTIMATE_WEIGHT) / (size + ESTIMATE_WEIGHT / estimate)
        }
    }
}

impl Estimator<'_> {
    /// `None` unless one draw has all that `predicate` reads, and it does not fail on that.
    pub(super) fn survivors(&self, predicate: &Expr) -> Option<Survivors> {
        let mut draws = predicate.columns().into_iter().map(|column| Some(self.samples.get(&column)?.draw));
        // A volatile predicate could have an effect, or take any time.
        let draw = draws.all_equal_value().ok()?.filter(|draw| draw.size > 0 && !predicate.is_volatile())?;
        let column = |column| self.samples[&column].values.clone();
        let result = Evaluator::new(predicate, self.context).ok()?.evaluate(draw.size, &column).ok()?;
        let result = result.as_boolean();
        let rows = result.nulls().map_or_else(|| result.values().clone(), |valid| result.values() & valid.inner());
        Some(Survivors { rows, draw })
    }
}
