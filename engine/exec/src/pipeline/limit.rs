//! `LIMIT` and `OFFSET`. They count rows in order, so paging through a table is repeatable.

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use oribi_functions::{ColumnId, Expr};
use oribi_planner::plan::Plan;
use oribi_types::{Result, bail};

use super::{Builder, MORSEL_ROWS, Morsel, Source, Stream, one};
use crate::data::Batch;
use crate::expression::constant;
use crate::meter::Meter;

impl Builder {
    pub(super) async fn limit(
        &mut self,
        meter: &Meter,
        input: &Plan,
        [offset, count]: [&Option<Expr>; 2],
        needed: &[ColumnId],
    ) -> Result<Stream> {
        let value = |expr: &Option<Expr>| -> Result<_> {
            Ok(expr.as_ref().map(|expr| constant(&self.query, expr)).transpose()?.and_then(|value| value.as_integer()))
        };
        let Ok(offset) = usize::try_from(value(offset)?.unwrap_or(0)) else {
            bail!(InvalidRowCountInResultOffsetClause, "OFFSET must not be negative");
        };
        let Ok(count) = value(count)?.map_or(Ok(usize::MAX), usize::try_from) else {
            bail!(InvalidRowCountInLimitClause, "LIMIT must not be negative");
        };
        if count == 0 {
            return Ok(Stream::empty(&self.query));
        }
        Ok(self.stream(input, needed).await?.limited(meter, offset, count))
    }
}

impl Stream {
    pub fn limited(self, meter: &Meter, offset: usize, count: usize) -> Stream {
        let (query, is_ordered) = (self.query.clone(), self.is_ordered);
        let morsels = stream::try_unfold(Some((self.in_order(), offset, count)), next).into_stream().boxed();
        let mut stream = Stream::new(&query, meter, Source { morsels, parallelism: count.div_ceil(MORSEL_ROWS) });
        stream.is_ordered = is_ordered;
        stream
    }
}

/// The input, the rows still to skip and those still wanted. Dropping it stops the input.
type Progress = Option<(BoxStream<'static, Result<Batch>>, usize, usize)>;

async fn next(progress: Progress) -> Result<Option<(Morsel, Progress)>> {
    let Some((mut input, mut offset, count)) = progress else { return Ok(None) };
    while let Some(batch) = input.try_next().await? {
        if batch.rows <= offset {
            offset -= batch.rows;
            continue;
        }
        let batch = batch.slice(offset, count.min(batch.rows - offset));
        let progress = (count > batch.rows).then(|| (input, 0, count - batch.rows));
        return Ok(Some((std::future::ready(Ok(one(batch))).boxed(), progress)));
    }
    Ok(None)
}
