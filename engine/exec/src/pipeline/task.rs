//! Work on the query threads, which all queries share by yielding often.

use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use oribi_types::{Error, Result, error};
use tokio::task::JoinHandle;

pub(crate) const THREAD_NAME: &str = "oribi-query";
/// How long a task keeps its thread. Each yield lets another query run, or a cancel take effect.
const TIME_SLICE: Duration = Duration::from_micros(500);

/// A spawned future that stops when this handle is dropped, and whose panic is an error.
pub(crate) struct Task<T>(JoinHandle<Result<T>>);

pub(crate) struct Pace(Instant);

impl<T: Send + 'static> Task<T> {
    pub fn spawn(work: impl Future<Output = Result<T>> + Send + 'static) -> Task<T> {
        Task(tokio::spawn(work))
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Poll::Ready(ready!(Pin::new(&mut self.0).poll(context)).unwrap_or_else(|ended| {
            Err(ended.try_into_panic().map_or_else(|_| error!(AdminShutdown, "the server is stopping"), panicked))
        }))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub(crate) fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    Error::internal(message.unwrap_or("a query thread panicked"))
}

impl Pace {
    pub fn start() -> Pace {
        Pace(Instant::now())
    }

    /// Yields if the time slice is used up.
    pub async fn step(&mut self) {
        self.step_at(Instant::now()).await;
    }

    /// As [`step`](Self::step), for a caller that has just read the clock. Gives the time at which it goes on.
    pub async fn step_at(&mut self, now: Instant) -> Instant {
        if now - self.0 < TIME_SLICE {
            return now;
        }
        tokio::task::yield_now().await;
        self.0 = Instant::now();
        self.0
    }
}

/// Runs work that only waits. On a query thread, another thread takes over the other queries meanwhile.
pub fn standing_aside<T>(wait: impl FnOnce() -> T) -> T {
    if std::thread::current().name() == Some(THREAD_NAME) { tokio::task::block_in_place(wait) } else { wait() }
}
