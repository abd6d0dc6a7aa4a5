//! Work handed to the I/O runtime.

use oribi_types::{Error, Result};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

/// The runtime that does I/O.
#[derive(Clone)]
pub struct Tasks(Handle);

struct AbortOnDrop<T>(JoinHandle<T>);

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Tasks {
    pub(crate) fn current() -> Result<Tasks> {
        Handle::try_current().map(Tasks).map_err(Error::internal)
    }

    /// Starts `work` at once. It advances whether or not the result is polled, and ends if that is dropped.
    pub fn run<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let mut task = AbortOnDrop(self.0.spawn(work));
        async move {
            let task = &mut task;
            (&mut task.0).await.map_err(Error::internal)?
        }
    }

    /// Runs `work` to its end on a thread that may block.
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.0.spawn_blocking(work).await.map_err(Error::internal)?
    }

    pub fn detach(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.0.spawn(work);
    }

    pub(crate) fn within<T>(&self, work: impl FnOnce() -> T) -> T {
        let _entered = self.0.enter();
        work()
    }
}
