//! Push-based pipelines: a source of morsels, stages that each batch passes through, and a sink.

mod builder;
mod limit;
mod ordered;
mod recursive;
mod stages;
mod task;

use std::sync::Arc;
use std::time::Instant;

use futures::future::{BoxFuture, try_join_all};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use oribi_types::Result;

pub(crate) use builder::{Builder, Shared, with_inputs};
pub use task::standing_aside;
pub(crate) use task::{Pace, THREAD_NAME, Task, panicked};

use crate::data::{BATCH_ROWS, Batch};
use crate::meter::Meter;
use crate::piece::Piece;
use crate::query::Query;

/// Rows that a thread takes from a source at once.
pub(crate) const MORSEL_ROWS: usize = 8 * BATCH_ROWS;

/// Each step does a bounded amount of work, so one that finds no rows gives an empty batch.
pub(crate) type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;
/// A share of a source's work, done by whichever thread takes it.
pub(crate) type Morsel = BoxFuture<'static, Result<Batches>>;
pub(crate) type Stage = Arc<dyn Fn(Batch) -> Result<Batches> + Send + Sync>;

pub(crate) struct Source {
    pub morsels: BoxStream<'static, Result<Morsel>>,
    /// How many threads it can keep busy.
    pub parallelism: usize,
}

/// One thread's share of an operator that needs all of its input.
pub(crate) trait Sink: Send + 'static {
    /// `morsel` numbers the batch's morsel within the whole stream.
    fn push(&mut self, morsel: u64, batch: Batch) -> Result<()>;
}

/// Rows yet to be produced: pipelines that run one after another.
pub(crate) struct Stream {
    query: Arc<Query>,
    pipelines: Vec<Pipeline>,
    /// Whether the order of its morsels is an order that the query asked for.
    pub is_ordered: bool,
}

struct Pipeline {
    source: Source,
    stages: Vec<Stage>,
    /// The source's, then each stage's.
    meters: Vec<Meter>,
}

/// A pipeline that threads are working on.
struct Running {
    /// With the number of the next morsel.
    morsels: tokio::sync::Mutex<(futures::stream::Fuse<BoxStream<'static, Result<Morsel>>>, u64)>,
    stages: Vec<Stage>,
    meters: Vec<Meter>,
}

/// One morsel on its way through the stages.
struct Cursor {
    pipeline: Arc<Running>,
    /// What the source and each stage entered so far have yet to give.
    pending: Vec<Batches>,
}

pub(crate) fn one(batch: Batch) -> Batches {
    Box::new(std::iter::once(Ok(batch)))
}

pub(crate) fn in_batches(batch: Batch) -> Batches {
    Box::new(batch.chunks(BATCH_ROWS).map(Ok))
}

/// Keeps `held`, such as the batch's reservation, until the last of them has been taken.
pub(crate) fn in_batches_holding(batch: Batch, held: impl Send + 'static) -> Batches {
    Box::new(in_batches(batch).inspect(move |_| {
        let _captured = &held;
    }))
}

pub(crate) fn flatten(parts: impl Iterator<Item = Result<Batches>> + Send + 'static) -> Batches {
    Box::new(parts.flat_map(|part| part.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))))
}

impl Source {
    /// A morsel for each item, on which `work` is done when a thread takes it.
    pub fn of<T: Send + 'static>(
        items: Vec<T>,
        meter: &Meter,
        work: impl Fn(T) -> Result<Batches> + Send + Sync + 'static,
    ) -> Source {
        let (parallelism, shared) = (items.len(), Arc::new((work, meter.clone())));
        let morsels = items.into_iter().map(move |item| {
            let shared = shared.clone();
            Ok(async move { shared.1.time(|| shared.0(item)) }.boxed())
        });
        Source { morsels: futures::stream::iter(morsels).boxed(), parallelism }
    }

    pub fn of_batch(batch: Batch) -> Source {
        /// Enough that threads end at about the same time.
        const MORSELS: usize = 32;
        let rows = (batch.rows / MORSELS).next_multiple_of(BATCH_ROWS).clamp(2 * BATCH_ROWS, MORSEL_ROWS);
        Source::of(batch.chunks(rows).collect(), &Meter::default(), |batch| Ok(in_batches(batch)))
    }
}

impl Stream {
    pub fn new(query: &Arc<Query>, meter: &Meter, source: Source) -> Stream {
        let pipeline = Pipeline { source, stages: Vec::new(), meters: vec![meter.clone()] };
        Stream { query: query.clone(), pipelines: vec![pipeline], is_ordered: false }
    }

    pub fn empty(query: &Arc<Query>) -> Stream {
        Stream { query: query.clone(), pipelines: Vec::new(), is_ordered: false }
    }

    /// Adds rows that are produced only once all before them have been.
    pub fn append(&mut self, other: Stream) {
        self.pipelines.extend(other.pipelines);
    }

    pub fn flat_map(&mut self, meter: &Meter, stage: impl Fn(Batch) -> Result<Batches> + Send + Sync + 'static) {
        let stage: Stage = Arc::new(stage);
        for pipeline in &mut self.pipelines {
            pipeline.stages.push(stage.clone());
            pipeline.meters.push(meter.clone());
        }
    }

    pub fn map(&mut self, meter: &Meter, stage: impl Fn(Batch) -> Result<Batch> + Send + Sync + 'static) {
        self.flat_map(meter, move |batch| stage(batch).map(one));
    }

    /// Pushes every row into one of at most `threads` sinks, and returns those.
    pub async fn drain<S: Sink>(self, threads: usize, meter: &Meter, new_sink: impl Fn() -> S) -> Result<Vec<S>> {
        let (mut sinks, mut morsels) = (Vec::new(), 0);
        for pipeline in self.pipelines {
            let workers = threads.min(pipeline.source.parallelism).max(1);
            let running = pipeline.start(morsels);
            let mut worker = || work(running.clone(), sinks.pop().unwrap_or_else(&new_sink), meter.clone());
            let used = match workers {
                1 => vec![worker().await?],
                _ => try_join_all((0..workers).map(|_| Task::spawn(worker()))).await?,
            };
            sinks.extend(used);
            morsels = running.morsels.lock().await.1;
        }
        Ok(sinks)
    }

    /// Keeps every row, in order.
    pub async fn collect(self, meter: &Meter) -> Result<Vec<Piece>> {
        struct Collector(Arc<Query>, Meter, Vec<(u64, Piece)>);

        impl Sink for Collector {
            fn push(&mut self, morsel: u64, batch: Batch) -> Result<()> {
                self.2.push((morsel, Piece::keep(&self.0, &self.1, &batch)?));
                Ok(())
            }
        }

        let query = self.query.clone();
        let sinks = self.drain(query.threads(), meter, || Collector(query.clone(), meter.clone(), Vec::new())).await?;
        let mut pieces: Vec<_> = sinks.into_iter().flat_map(|sink| sink.2).collect();
        pieces.sort_by_key(|(morsel, _)| *morsel);
        Ok(pieces.into_iter().map(|(_, piece)| piece).collect())
    }
}

async fn work<S: Sink>(pipeline: Arc<Running>, mut sink: S, meter: Meter) -> Result<S> {
    let mut pace = Pace::start();
    while let Some((number, morsel)) = pipeline.next().await {
        let mut cursor = Cursor::open(pipeline.clone(), morsel?).await?;
        while let Some(batch) = cursor.next(&mut pace).await? {
            meter.time(|| sink.push(number, batch))?;
        }
    }
    Ok(sink)
}

impl Pipeline {
    fn start(self, first_morsel: u64) -> Arc<Running> {
        let morsels = tokio::sync::Mutex::new((self.source.morsels.fuse(), first_morsel));
        Arc::new(Running { morsels, stages: self.stages, meters: self.meters })
    }
}

impl Running {
    async fn next(&self) -> Option<(u64, Result<Morsel>)> {
        let (morsels, number) = &mut *self.morsels.lock().await;
        let morsel = morsels.next().await?;
        *number += 1;
        Some((*number, morsel))
    }
}

impl Cursor {
    async fn open(pipeline: Arc<Running>, morsel: Morsel) -> Result<Cursor> {
        Ok(Cursor { pipeline, pending: vec![morsel.await?] })
    }

    /// The next batch to leave the last stage. It is never empty.
    async fn next(&mut self, pace: &mut Pace) -> Result<Option<Batch>> {
        let Running { stages, meters, .. } = &*self.pipeline;
        let mut now = Instant::now();
        while let Some(depth) = self.pending.len().checked_sub(1) {
            now = pace.step_at(now).await;
            let next = self.pending[depth].next();
            now = meters[depth].lap(now);
            let Some(batch) = next.transpose()? else {
                self.pending.pop();
                continue;
            };
            meters[depth].add_rows(batch.rows);
            match stages.get(depth) {
                _ if batch.rows == 0 => {}
                Some(stage) => {
                    self.pending.push(stage(batch)?);
                    now = meters[depth + 1].lap(now);
                }
                None => return Ok(Some(batch)),
            }
        }
        Ok(None)
    }
}
