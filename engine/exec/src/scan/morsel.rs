//! A thread's share of a row group: filter it, then read the other columns of the rows that pass.

use std::future::ready;
use std::sync::Arc;

use futures::FutureExt;
use oribi_functions::ColumnId;
use oribi_types::Result;

use super::row_group::RowGroup;
use crate::aggregate::Fused;
use crate::data::{Batch, Column, Positions};
use crate::pipeline::{MORSEL_ROWS, Morsel, Task};

/// A row group of more rows is too much for one thread to decode and push through a pipeline while others wait.
const MAX_UNSHARED_ROWS: usize = 8 * MORSEL_ROWS;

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

/// A cached row group is shared among threads, and so is a large one once they have decoded it. Any other is one
/// thread's work, so that its values stay in that CPU's cache.
pub(super) async fn split(group: RowGroup) -> Result<Vec<Morsel>> {
    let scanner = group.scanner().clone();
    Ok(if group.is_cached() {
        share(group)
    } else if group.rows <= MAX_UNSHARED_ROWS {
        vec![async move { Ok(scanner.batches(scan_from_file(group).await?)) }.boxed()]
    } else {
        let rows = Task::spawn(scan_from_file(group)).await?;
        rows.chunks(MORSEL_ROWS).map(|morsel| ready(Ok(scanner.batches(morsel))).boxed()).collect()
    })
}

fn share(group: RowGroup) -> Vec<Morsel> {
    let (rows, group) = (group.rows, Arc::new(group));
    // A fused loop keeps no selection that must fit the CPU's cache, and costs a little to set up.
    let most = if group.scanner().fused.is_some() { 4 * MORSEL_ROWS } else { 2 * MORSEL_ROWS };
    let step = rows.div_ceil(rows.div_ceil(most)).next_multiple_of(64);
    let morsel = |start| {
        let group = group.clone();
        async move {
            let (part, scanner) = (Part { group: &group, start, count: step.min(rows - start) }, group.scanner());
            scanner.meter.time(|| part.read(part.filter(scanner.fused.as_ref())?)).map(|rows| scanner.batches(rows))
        }
        .boxed()
    };
    (0..rows).step_by(step).map(morsel).collect()
}

async fn scan_from_file(mut group: RowGroup) -> Result<Batch> {
    let scanner = group.scanner().clone();
    let fused = scanner.fused.as_ref().filter(|fused| fused.reads_most_rows());
    group.fetch(|id| fused.is_some() || scanner.filter.reads(id)).await?;
    let filtered = scanner.meter.time(|| Part::whole(&group).filter(fused))?;
    let Filtered::Passed(kept) = &filtered else { return Part::whole(&group).read(filtered) };
    group.fetch(|_| true).await?;
    let group = Arc::new(group);
    if group.rows > MAX_UNSHARED_ROWS {
        let (shared, kept) = (group.clone(), kept.clone());
        let load = move |id| shared.load(shared.scanner().position(id), kept.as_ref());
        scanner.query.parallel(group.rows, &scanner.meter, scanner.needed.clone(), load).await?;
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
        let input = |id, wanted: Option<&Positions>| {
            self.group.load(scanner.position(id), wanted).and_then(|()| self.column(id))
        };
        Ok(match scanner.filter.select(self.count, &input)? {
            Some(kept) if kept.is_empty() => Filtered::Done(Batch::default()),
            kept => Filtered::Passed(kept),
        })
    }

    fn read(&self, filtered: Filtered) -> Result<Batch> {
        let scanner = self.group.scanner();
        let kept = match filtered {
            Filtered::Done(batch) => return Ok(batch),
            Filtered::Passed(None) => return self.batch(&scanner.needed),
            Filtered::Passed(Some(kept)) => kept,
        };
        let (mut whole, mut excerpts) = (Vec::new(), Batch::new(kept.len(), []));
        for &id in &scanner.needed {
            self.group.load(scanner.position(id), Some(&kept))?;
            match self.group.excerpt(scanner.position(id), &kept) {
                Some(values) => excerpts = excerpts.with(id, values),
                None => whole.push(id),
            }
        }
        Ok(self.batch(&whole)?.select(&kept).beside(excerpts))
    }

    fn column(&self, id: ColumnId) -> Result<Column> {
        Ok(self.group.column(self.group.scanner().position(id))?.slice(self.start, self.count))
    }

    fn batch(&self, ids: &[ColumnId]) -> Result<Batch> {
        Ok(Batch::new(self.count, ids.iter().map(|&id| Ok((id, self.column(id)?))).collect::<Result<Vec<_>>>()?))
    }
}
