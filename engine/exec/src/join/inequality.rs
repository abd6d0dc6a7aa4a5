//! A join with no key but a condition such as `a < b`. Its right rows are chained in the order of `b`, so that the
//! candidates of a left row are the end of the chain, from a place that a binary search finds.

use std::sync::Arc;

use oribi_functions::{Column, Comparison, Expr, compares_as_stored};
use oribi_types::Layout;

use super::index::NONE;
use super::sides_of;
use crate::data::{Batch, Data, Ints};
use crate::expression::Computed;
use crate::meter::Meter;
use crate::query::Query;
use crate::sort::{SortColumn, order};

pub(super) struct Inequality {
    /// Of the left side and of the right.
    sides: [Computed; 2],
    /// Whether the left value must be the greater.
    is_reversed: bool,
    is_strict: bool,
}

/// The right rows whose value is not NULL, and those values in an ascending form.
pub(super) struct Ordered {
    pub rows: Vec<u32>,
    values: Vec<i64>,
}

impl Inequality {
    pub fn find(
        query: &Arc<Query>,
        meter: &Meter,
        condition: &Expr,
        left: &[Column],
        right: &[Column],
    ) -> Option<Self> {
        let (comparison, a, b) = sides_of(condition, left, right)?;
        let form = |side: &Expr| (side.ty.layout(), side.ty.as_decimal().map(|(_, scale)| scale));
        let is_integral = a.ty.is_float() || (a.ty.orders_as_integer() && compares_as_stored(&b.ty));
        let (is_reversed, is_strict) = match comparison {
            _ if !is_integral || form(a) != form(b) => return None,
            Comparison::Less => (false, true),
            Comparison::LessOrEqual => (false, false),
            Comparison::Greater => (true, true),
            Comparison::GreaterOrEqual => (true, false),
            _ => return None,
        };
        Some(Inequality { sides: [a, b].map(|side| Computed::new(query, meter, side)), is_reversed, is_strict })
    }

    /// `None` if some value is too wide, or raises an error that only the pairs that reach it may raise.
    fn values(&self, side: usize, batch: &Batch) -> Option<Ints> {
        self.sides[side].comparable(batch).ok()?.ints()
    }

    fn ascending(&self, values: &Ints, row: usize) -> Option<i64> {
        values.value(row).map(|value| if self.is_reversed { !value } else { value })
    }

    pub fn order(&self, right: &Batch) -> Option<Ordered> {
        let values = self.values(1, right)?;
        let key = SortColumn::ascending(&Data::Ints(values.clone(), Layout::I64).into());
        let mut rows = order(&[key], right.rows).to_vec();
        if self.is_reversed {
            rows.reverse();
        }
        let valued = rows.into_iter().filter_map(|row| Some((row, self.ascending(&values, row as usize)?)));
        let (rows, values) = valued.unzip();
        Some(Ordered { rows, values })
    }

    /// The first candidate of each left row.
    pub fn first(&self, ordered: &Ordered, left: &Batch) -> Vec<u32> {
        let row_at = |place: usize| ordered.rows.get(place).copied().unwrap_or(NONE);
        let Some(values) = self.values(0, left) else { return vec![row_at(0); left.rows] };
        let place =
            |value: i64| ordered.values.partition_point(|&right| right < value || (self.is_strict && right == value));
        (0..left.rows).map(|row| self.ascending(&values, row).map_or(NONE, |value| row_at(place(value)))).collect()
    }
}
