//! Runs a stream on all threads, yet gives its batches in morsel order and only as fast as they are read.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use oribi_types::Result;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::task::panicked;
use super::{Cursor, MORSEL_ROWS, Morsel, Pace, Running, Stream, Task};
use crate::data::{BATCH_ROWS, Batch};

/// A morsel that no join multiplies can finish while it waits for its turn.
const WAITING_BATCHES: usize = MORSEL_ROWS / BATCH_ROWS;

type Outlet = Receiver<Result<Batch>>;

impl Stream {
    /// Dropping the result stops the work.
    pub fn in_order(self) -> BoxStream<'static, Result<Batch>> {
        let threads = self.query.threads();
        let run = move |pipeline: super::Pipeline| match threads.min(pipeline.source.parallelism) {
            0 | 1 => on_this_thread(pipeline.start(0)),
            workers => on_workers(pipeline.start(0), workers),
        };
        stream::iter(self.pipelines).flat_map(run).boxed()
    }
}

fn on_this_thread(pipeline: Arc<Running>) -> BoxStream<'static, Result<Batch>> {
    let next = |(pipeline, mut cursor, mut pace): (Arc<Running>, Option<Cursor>, Pace)| async move {
        loop {
            if let Some(open) = &mut cursor
                && let Some(batch) = open.next(&mut pace).await?
            {
                return Ok(Some((batch, (pipeline, cursor, pace))));
            }
            let Some((_, morsel)) = pipeline.next().await else { return Ok(None) };
            cursor = Some(Cursor::open(pipeline.clone(), morsel?).await?);
        }
    };
    stream::try_unfold((pipeline, None, Pace::start()), next).into_stream().boxed()
}

/// Each morsel has a channel of its own, and the channels queue up in the order of the morsels.
fn on_workers(pipeline: Arc<Running>, workers: usize) -> BoxStream<'static, Result<Batch>> {
    let (queue, mut outlets) = channel::<Outlet>(workers);
    let tasks: Vec<_> = (0..workers).map(|_| Task::spawn(work(pipeline.clone(), queue.clone()))).collect();
    let outlets = stream::poll_fn(move |context| {
        let _stopped_with_the_stream = &tasks;
        outlets.poll_recv(context)
    });
    outlets.flat_map(|mut outlet| stream::poll_fn(move |context| outlet.poll_recv(context))).boxed()
}

async fn work(pipeline: Arc<Running>, queue: Sender<Outlet>) -> Result<()> {
    let mut pace = Pace::start();
    while let Ok(place) = queue.reserve().await {
        let (sender, outlet) = channel(WAITING_BATCHES);
        let morsel = {
            let (morsels, _) = &mut *pipeline.morsels.lock().await;
            let morsel = AssertUnwindSafe(morsels.next()).catch_unwind().await;
            let Some(morsel) = morsel.unwrap_or_else(|panic| Some(Err(panicked(panic)))) else { break };
            place.send(outlet);
            morsel
        };
        // A panic must not look like the end of the morsel.
        let outcome = AssertUnwindSafe(send_all(&pipeline, morsel, &sender, &mut pace)).catch_unwind().await;
        if let Err(error) = outcome.unwrap_or_else(|panic| Err(panicked(panic))) {
            sender.send(Err(error)).await.ok();
            break;
        }
    }
    Ok(())
}

async fn send_all(
    pipeline: &Arc<Running>,
    morsel: Result<Morsel>,
    sender: &Sender<Result<Batch>>,
    pace: &mut Pace,
) -> Result<()> {
    let mut cursor = Cursor::open(pipeline.clone(), morsel?).await?;
    while let Some(batch) = cursor.next(pace).await? {
        if sender.send(Ok(batch)).await.is_err() {
            break;
        }
    }
    Ok(())
}
