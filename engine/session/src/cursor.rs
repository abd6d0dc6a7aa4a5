//! A position in the rows of a running query, for portals and SQL cursors alike.

use std::rc::Rc;

use arrow::array::RecordBatch;
use futures::lock::Mutex;
use futures::stream::{self, LocalBoxStream};
use futures::{StreamExt, TryStreamExt};
use oribi_planner::sql::Direction;
use oribi_types::{Result, bail, error};

/// The most that a `SCROLL` cursor keeps of the rows that it has passed.
const MAX_SCROLL_BYTES: usize = 256 << 20;

/// Dropping it stops whatever makes the rows.
pub type Batches = LocalBoxStream<'static, Result<RecordBatch>>;

pub struct Cursor {
    source: stream::Fuse<Batches>,
    scroll: bool,
    /// After an error, the end of the source is not the end of the rows.
    failed: bool,
    /// Batches, each with the number of rows before it. Without `scroll`, only the latest.
    kept: Vec<(u64, RecordBatch)>,
    kept_bytes: usize,
    /// The number of rows taken from the source.
    read: u64,
    /// The current row, from one. Zero is before the first, and one more than there are is after the last.
    position: u64,
}

impl Cursor {
    pub fn new(source: Batches, scroll: bool) -> Self {
        Cursor { source: source.fuse(), scroll, failed: false, kept: Vec::new(), kept_bytes: 0, read: 0, position: 0 }
    }

    /// Reads until there are `rows` rows or no more, and gives how many of those there are.
    pub async fn reach(&mut self, rows: u64) -> Result<u64> {
        while self.read < rows {
            if self.failed {
                bail!(ObjectNotInPrerequisiteState, "portal cannot be run after its query has failed");
            }
            let Some(batch) = self.source.try_next().await.inspect_err(|_| self.failed = true)? else { break };
            if self.scroll {
                self.kept_bytes += batch.get_array_memory_size();
            } else {
                self.kept.clear();
            }
            if self.kept_bytes > MAX_SCROLL_BYTES {
                self.failed = true;
                let error = error!(ProgramLimitExceeded, "a SCROLL cursor may hold {} MiB", MAX_SCROLL_BYTES >> 20);
                return Err(error.with_hint("A cursor that only moves forward has no limit."));
            }
            let before = self.read;
            self.read += batch.num_rows() as u64;
            self.kept.push((before, batch));
        }
        Ok(self.read.min(rows))
    }

    /// Moves to a row, or just off the end that it lies beyond, and gives it with those after it in its batch.
    async fn seek(&mut self, row: u64, most: u64) -> Result<Option<RecordBatch>> {
        let reached = self.reach(row).await?;
        self.position = row.min(reached + 1);
        if row == 0 || reached < row {
            return Ok(None);
        }
        let (before, batch) = &self.kept[self.kept.partition_point(|(before, _)| *before < row) - 1];
        let offset = row - 1 - before;
        let count = most.min(batch.num_rows() as u64 - offset);
        self.position += count - 1;
        Ok(Some(batch.slice(offset as usize, count as usize)))
    }

    /// The next rows: at least one and at most `most`, unless there are none left.
    pub async fn forward(&mut self, most: u64) -> Result<Option<RecordBatch>> {
        self.seek(self.position + 1, most).await
    }

    /// The row that a movement which gives at most one row lands on.
    async fn target(&mut self, direction: Direction) -> Result<Option<u64>> {
        Ok(match direction {
            Direction::Forward(Some(0)) | Direction::Backward(Some(0)) => Some(self.position),
            Direction::Forward(_) | Direction::Backward(_) => None,
            Direction::Relative(offset) => Some(self.position.saturating_add_signed(offset)),
            Direction::Absolute(row @ 0..) => Some(row as u64),
            Direction::Absolute(row) => {
                self.require_scroll()?;
                Some((self.reach(u64::MAX).await? + 1).saturating_add_signed(row))
            }
        })
    }

    fn require_scroll(&self) -> Result<()> {
        if !self.scroll {
            let error = error!(ObjectNotInPrerequisiteState, "cursor can only scan forward");
            return Err(error.with_hint("Declare it with SCROLL option to enable backward scan."));
        }
        Ok(())
    }

    /// The next rows of a `FETCH`, and what is left of it after them.
    async fn step(&mut self, direction: Direction) -> Result<Option<(RecordBatch, Option<Direction>)>> {
        if let Some(row) = self.target(direction).await? {
            if self.position > 0 && row <= self.position {
                self.require_scroll()?;
            }
            return Ok(self.seek(row, 1).await?.map(|batch| (batch, None)));
        }
        let (batch, count, again): (_, _, fn(_) -> _) = match direction {
            Direction::Forward(count) => (self.forward(count.unwrap_or(u64::MAX)).await?, count, Direction::Forward),
            Direction::Backward(count) => {
                self.require_scroll()?;
                (self.seek(self.position.saturating_sub(1), 1).await?, count, Direction::Backward)
            }
            _ => bail!(InternalError, "{direction:?} has no target"),
        };
        Ok(batch.map(|batch| {
            let left = count.map(|count| count - batch.num_rows() as u64);
            (batch, (left != Some(0)).then(|| again(left)))
        }))
    }
}

/// The rows of a `FETCH`. The cursor moves as they are read.
pub fn fetch(cursor: Rc<Mutex<Cursor>>, direction: Direction) -> Batches {
    let steps = stream::try_unfold(Some(direction), move |direction| {
        let cursor = cursor.clone();
        async move {
            let Some(direction) = direction else { return Ok(None) };
            cursor.lock().await.step(direction).await
        }
    });
    steps.boxed_local()
}
