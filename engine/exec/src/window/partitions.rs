//! Where partitions and peer groups begin.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use oribi_functions::{Expr, comparable};
use oribi_planner::plan::Window;
use oribi_types::Result;

use super::Input;
use crate::data::{Batch, Data, with_offsets};

pub(super) struct Partitions {
    /// The first row of each peer group, and then the number of rows.
    group_starts: Vec<u32>,
    /// The first peer group of each partition, and then the number of groups.
    first_groups: Vec<u32>,
}

/// Where one row stands.
pub(super) struct Place<'a> {
    pub row: u32,
    /// The first row of each peer group of its partition, and then the end of the partition.
    pub group_starts: &'a [u32],
    /// Its own peer group, as an index into those.
    pub group: usize,
}

impl Place<'_> {
    pub fn partition(&self) -> Range<u32> {
        self.group_starts[0]..self.group_starts[self.group_starts.len() - 1]
    }

    pub fn peers(&self) -> Range<u32> {
        self.group_starts[self.group]..self.group_starts[self.group + 1]
    }
}

impl Partitions {
    pub fn find(window: &Window, sorted: &Batch, input: &Input) -> Result<Partitions> {
        let new_partition = changes(window.partition_by.iter(), sorted, input)?;
        let new_group = &changes(window.order_by.iter().map(|key| &key.expr), sorted, input)? | &new_partition;
        let [mut group_starts, mut first_groups] = [&new_group, &new_partition].map(|changes| {
            let mut starts = Vec::with_capacity(changes.count_set_bits() + 2);
            starts.push(0);
            starts
        });
        for previous in new_group.set_indices() {
            if new_partition.value(previous) {
                first_groups.push(group_starts.len() as u32);
            }
            group_starts.push(previous as u32 + 1);
        }
        first_groups.push(group_starts.len() as u32);
        group_starts.push(input.rows as u32);
        Ok(Partitions { group_starts, first_groups })
    }

    pub fn rows(&self) -> usize {
        self.group_starts[self.group_starts.len() - 1] as usize
    }

    pub fn map<T>(&self, mut f: impl FnMut(&Place) -> T) -> Vec<T> {
        let mut results = Vec::with_capacity(self.rows());
        self.for_each(|place| results.push(f(place)));
        results
    }

    /// Visits the rows in order.
    pub fn for_each(&self, mut f: impl FnMut(&Place)) {
        for groups in self.first_groups.windows(2) {
            let group_starts = &self.group_starts[groups[0] as usize..=groups[1] as usize];
            for (group, rows) in group_starts.windows(2).enumerate() {
                (rows[0]..rows[1]).for_each(|row| f(&Place { row, group_starts, group }));
            }
        }
    }
}

/// For each row but the last, whether the next row differs from it in any key.
fn changes<'a>(mut keys: impl Iterator<Item = &'a Expr>, sorted: &Batch, input: &Input) -> Result<BooleanBuffer> {
    let pairs = input.rows - 1;
    keys.try_fold(BooleanBuffer::new_unset(pairs), |changed, key| {
        let column = key.as_column().filter(|_| key.ty.orders_as_integer()).map(|id| sorted.column(id));
        if let Some(Data::Ints(ints, _)) = column.map(|column| column.data()) {
            let differs = with_offsets!(&ints.offsets, codes => BooleanBuffer::collect_bool(pairs, |row| codes[row] != codes[row + 1]));
            return Ok(&changed | &differs);
        }
        let values = comparable(&input.evaluate(key)?, &key.ty)?;
        Ok(&changed | distinct(&values.slice(0, pairs), &values.slice(1, pairs))?.values())
    })
}
