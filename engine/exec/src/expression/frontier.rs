//! How far along its first key a Top-N still takes rows. It moves while the scan beneath it runs.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use oribi_planner::plan::SortKey;

use crate::data::{Ints, mask};

pub(crate) struct Frontier {
    pub descending: bool,
    /// Whether rows with a NULL key always stay.
    pub keeps_nulls: bool,
    /// The last value that can still get in. At either extreme, nothing is known.
    value: AtomicI64,
}

impl Frontier {
    pub fn new(key: &SortKey) -> Frontier {
        let value = AtomicI64::new(if key.descending { i64::MIN } else { i64::MAX });
        Frontier { descending: key.descending, keeps_nulls: key.nulls_first, value }
    }

    /// Notes that the Top-N is full of rows that do not sort after `value`.
    pub fn advance(&self, value: i128) {
        match i64::try_from(value) {
            Ok(value) if self.descending => self.value.fetch_max(value, Relaxed),
            Ok(value) => self.value.fetch_min(value, Relaxed),
            Err(_) => return,
        };
    }

    /// The values that can still get in, once there is a limit to them.
    pub fn range(&self) -> Option<(i128, i128)> {
        let value = Some(self.value.load(Relaxed)).filter(|value| ![i64::MIN, i64::MAX].contains(value))?.into();
        Some(if self.descending { (value, i128::MAX) } else { (i128::MIN, value) })
    }

    pub fn keep(&self, ints: &Ints, mask: &mut [u8]) {
        let Some((low, high)) = self.range() else { return };
        let nulls = self.keeps_nulls.then(|| ints.nulls()).flatten();
        let null_rows = nulls.iter().flat_map(|nulls| (!nulls.inner()).set_indices().collect::<Vec<_>>());
        let kept_nulls: Vec<usize> = null_rows.filter(|&row| mask[row] == 1).collect();
        mask::keep_between(ints, low, high, mask);
        kept_nulls.into_iter().for_each(|row| mask[row] = 1);
    }
}
