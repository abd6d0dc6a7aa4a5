//! Aggregates that need all of a group's rows at once.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, UInt32Array, new_empty_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{concat, take};
use arrow::datatypes::Field;
use oribi_types::column::{compact, from_values};
use oribi_types::{Result, Value};

use super::{Accumulator, AggregateCall};

/// Gives the result for a group from its arguments, NULLs included, in the order that they came. There may be no rows.
pub type Finish = fn(&AggregateCall, &[ArrayRef]) -> Result<Value>;

impl AggregateCall {
    /// An accumulator that keeps every row until the end.
    pub fn collect(self, finish: Finish) -> Result<Box<dyn Accumulator>> {
        let batches = self.types.iter().map(|ty| vec![new_empty_array(&ty.arrow())]).collect();
        Ok(Box::new(Collect { call: self, finish, groups: Vec::new(), batches, bytes: 0 }))
    }
}

struct Collect {
    call: AggregateCall,
    finish: Finish,
    /// The group of each row kept.
    groups: Vec<u32>,
    /// The rows kept, for each argument.
    batches: Vec<Vec<ArrayRef>>,
    bytes: usize,
}

impl Collect {
    /// The rows in order of group, by a counting sort, and where each group's begin.
    fn by_group(&self, group_count: usize) -> Result<(OffsetBuffer<i32>, Vec<ArrayRef>)> {
        if i32::try_from(self.groups.len()).is_err() {
            oribi_types::bail!(ProgramLimitExceeded, "an aggregate cannot hold more than {} rows", i32::MAX);
        }
        let mut sizes = vec![0; group_count];
        for group in &self.groups {
            sizes[*group as usize] += 1;
        }
        let offsets = OffsetBuffer::<i32>::from_lengths(sizes);
        let mut next = offsets.to_vec();
        let mut order = vec![0; self.groups.len()];
        for (row, group) in self.groups.iter().enumerate() {
            order[next[*group as usize] as usize] = row as u32;
            next[*group as usize] += 1;
        }
        let order = UInt32Array::from(order);
        let columns = self.batches.iter().map(|batches| {
            let batches: Vec<&dyn Array> = batches.iter().map(AsRef::as_ref).collect();
            Ok(take(&concat(&batches)?, &order, None)?)
        });
        Ok((offsets, columns.collect::<Result<_>>()?))
    }
}

impl Accumulator for Collect {
    fn update(&mut self, _: usize, groups: &[u32], arguments: &[ArrayRef]) -> Result<()> {
        self.groups.extend(groups);
        for (batches, argument) in self.batches.iter_mut().zip(arguments) {
            let kept = compact(argument);
            self.bytes += kept.get_array_memory_size();
            batches.push(kept);
        }
        Ok(())
    }

    fn merge(&mut self, group_count: usize, groups: &[u32], state: &ArrayRef) -> Result<()> {
        let lists = state.as_list::<i32>();
        let sizes = groups.iter().zip(lists.offsets().lengths());
        let groups: Vec<u32> = sizes.flat_map(|(group, size)| std::iter::repeat_n(*group, size)).collect();
        let rows = lists.values().slice(lists.offsets()[0] as usize, groups.len());
        self.update(group_count, &groups, rows.as_struct().columns())
    }

    fn state(self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        let (offsets, columns) = self.by_group(group_count)?;
        let field =
            |(index, column): (usize, &ArrayRef)| Field::new(index.to_string(), column.data_type().clone(), true);
        let rows = StructArray::new(columns.iter().enumerate().map(field).collect(), columns, None);
        let item = Field::new_list_field(rows.data_type().clone(), true);
        Ok(Arc::new(ListArray::new(Arc::new(item), offsets, Arc::new(rows), None)))
    }

    fn finish(self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        let (offsets, columns) = self.by_group(group_count)?;
        let results = offsets.iter().zip(offsets.lengths()).map(|(start, size)| {
            let rows: Vec<ArrayRef> = columns.iter().map(|column| column.slice(*start as usize, size)).collect();
            (self.finish)(&self.call, &rows)
        });
        Ok(from_values(&self.call.result, &results.collect::<Result<Vec<_>>>()?))
    }

    fn memory(&self) -> usize {
        self.bytes + self.groups.capacity() * size_of::<u32>()
    }
}
