//! A thread's share of a row group: filter it, then read the other columns of the rows that pass.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use futures::FutureExt;
use oribi_functions::ColumnId;
use oribi_types::Result;

use super::row_group::RowGroup;
use crate::aggregate::Fused;
use crate::data::{Batch, Column, Positions};
use crate::pipeline::{Batches, MORSEL_ROWS, Morsel, in_batches, one};

/// `count` rows of a row group, from `start`.
struct Part<'a> {
    group: &'a RowGroup,
    start: usize,
    count: usize,
}

enum Filtered {
    Done(Batch),
    /// These rows pass, or all do.
    Passed(Option<Positions>),
}

/// A cached row group is shared among threads; one that must be decoded is one thread's work.
pub(super) fn split(group: RowGroup) -> Vec<Morsel> {
    if !group.is_cached() {
        return vec![scan_from_file(group).boxed()];
    }
    let (rows, group) = (group.rows, Arc::new(group));
    // A fused loop keeps no selection that must fit the CPU's cache, and costs a little to set up.
    let most = if group.scanner().fused.is_some() { 4 * MORSEL_ROWS } else { 2 * MORSEL_ROWS };
    let step = rows.div_ceil(rows.div_ceil(most)).next_multiple_of(64);
    let morsel = |start| {
        let group = group.clone();
        async move {
            let (part, scanner) = (Part { group: &group, start, count: step.min(rows - start) }, group.scanner());
            scanner.meter.time(|| part.read(part.filter(scanner.fused.as_ref())?))
        }
        .boxed()
    };
    (0..rows).step_by(step).map(morsel).collect()
}

async fn scan_from_file(mut group: RowGroup) -> Result<Batches> {
    let scanner = group.scanner().clone();
    let fused = scanner.fused.as_ref().filter(|fused| fused.reads_most_rows());
    group.fetch(|id| fused.is_some() || scanner.filter.reads(id)).await?;
    let filtered = scanner.meter.time(|| Part::whole(&group).filter(fused))?;
    if let Filtered::Passed(_) = filtered {
        group.fetch(|_| true).await?;
    }
    scanner.meter.time(|| Part::whole(&group).read(filtered))
}

impl Part<'_> {
    fn whole(group: &RowGroup) -> Part<'_> {
        Part { group, start: 0, count: group.rows }
    }

    fn filter(&self, fused: Option<&Fused>) -> Result<Filtered> {
        let scanner = self.group.scanner();
        scanner.meter.count("Rows scanned", self.count);
        if self.count == 0 {
            return Ok(Filtered::Done(Batch::default()));
        }
        if let Some(fused) = fused
            && let Some(partial) = fused.run(&self.batch(fused.inputs())?)?
        {
            return Ok(Filtered::Done(partial));
        }
        Ok(match scanner.filter.select(self.count, &|id| self.column(id))? {
            Some(kept) if kept.is_empty() => Filtered::Done(Batch::default()),
            kept => Filtered::Passed(kept),
        })
    }

    fn read(&self, filtered: Filtered) -> Result<Batches> {
        let scanner = self.group.scanner();
        let kept = match filtered {
            Filtered::Done(batch) => return Ok(one(batch)),
            Filtered::Passed(None) => return Ok(in_batches(self.batch(&scanner.needed)?)),
            Filtered::Passed(Some(kept)) => kept,
        };
        let (dense, sparse): (Vec<_>, Vec<_>) =
            scanner.needed.iter().partition(|&&id| self.group.is_better_whole(scanner.position(id), kept.len()));
        let mut batch = self.batch(&dense)?.select(&kept);
        if !sparse.is_empty() {
            let mut words = vec![0_u64; self.count.div_ceil(64)];
            kept.iter().for_each(|&row| words[row as usize / 64] |= 1 << (row % 64));
            let selected = BooleanBuffer::new(words.into(), 0, self.count);
            for id in sparse {
                batch = batch.with(id, self.group.decode_only(scanner.position(id), &selected)?);
            }
        }
        Ok(in_batches(batch))
    }

    fn column(&self, id: ColumnId) -> Result<Column> {
        Ok(self.group.column(self.group.scanner().position(id))?.slice(self.start, self.count))
    }

    fn batch(&self, ids: &[ColumnId]) -> Result<Batch> {
        Ok(Batch::new(self.count, ids.iter().map(|&id| Ok((id, self.column(id)?))).collect::<Result<Vec<_>>>()?))
    }
}
