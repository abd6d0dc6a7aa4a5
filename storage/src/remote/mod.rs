//! Object stores and HDFS, through OpenDAL. Everything here runs on the I/O runtime.

mod connect;
mod list;
mod read;

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use opendal::{ErrorKind, Metadata};
use oribi_types::{Error, Result};

use crate::{Object, Tasks, join};
pub use connect::Store;
pub use read::{read, read_ending};

/// S3 takes 10,000 parts, so this allows a file of 160 GiB.
const UPLOAD_PART_BYTES: usize = 16 << 20;
const CONCURRENT_PARTS: usize = 2;
/// Marks a version that is a modification time and not an ETag.
const TIME_VERSION: char = '@';

/// A path in a store.
#[derive(Clone)]
pub struct Remote {
    store: Arc<Store>,
    path: String,
}

impl Remote {
    pub fn new(store: Arc<Store>, path: &str) -> Remote {
        Remote { store, path: path.trim_end_matches('/').to_owned() }
    }

    fn url(&self, path: &str) -> String {
        join(&self.store.root, path.trim_end_matches('/'))
    }

    fn failed(&self, action: &str, cause: &opendal::Error) -> Error {
        connect::failed(action, &self.url(&self.path), cause)
    }

    /// `None` where nothing has this path.
    fn existing<T>(&self, result: opendal::Result<T>, action: &str) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(self.failed(action, &cause)),
        }
    }

    fn object(&self, path: &str, metadata: &Metadata) -> Object {
        let modified = metadata.last_modified().map_or(SystemTime::UNIX_EPOCH, SystemTime::from);
        let version = match metadata.etag().filter(|etag| !etag.is_empty()) {
            Some(etag) => etag.to_owned(),
            None => {
                let time = modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
                format!("{TIME_VERSION}{}", time.as_millis())
            }
        };
        Object { url: self.url(path), size: metadata.content_length(), version, modified }
    }

    pub async fn get(self) -> Result<Option<Bytes>> {
        Ok(self.existing(self.store.reading.read(&self.path).await, "read")?.map(|content| content.to_bytes()))
    }

    pub async fn stat(self) -> Result<Option<Object>> {
        if self.path.is_empty() {
            return Ok(None);
        }
        let metadata = self.existing(self.store.reading.stat(&self.path).await, "examine")?;
        Ok(metadata.filter(Metadata::is_file).map(|metadata| self.object(&self.path, &metadata)))
    }

    pub async fn put(self, content: Bytes) -> Result<()> {
        self.store.writing.write(&self.path, content).await.map(drop).map_err(|cause| self.failed("write", &cause))
    }

    pub async fn put_if_absent(self, content: Bytes) -> Result<bool> {
        match self.store.writing.write_with(&self.path, content).if_not_exists(true).await {
            Ok(_) => Ok(true),
            Err(cause) if matches!(cause.kind(), ErrorKind::ConditionNotMatch | ErrorKind::AlreadyExists) => Ok(false),
            Err(cause) => Err(self.failed("create", &cause)),
        }
    }

    pub async fn delete(self) -> Result<()> {
        self.existing(self.store.reading.delete(&self.path).await, "remove").map(drop)
    }

    pub async fn writer(self, tasks: Tasks) -> Result<Writer> {
        let writer = self.store.writing.writer_with(&self.path).chunk(UPLOAD_PART_BYTES).concurrent(CONCURRENT_PARTS);
        let unfinished = Some(writer.await.map_err(|cause| self.failed("create", &cause))?);
        Ok(Writer { remote: self, tasks, unfinished })
    }
}

/// An upload in parts, which the store is told to discard unless it is finished.
pub struct Writer {
    remote: Remote,
    tasks: Tasks,
    unfinished: Option<opendal::Writer>,
}

impl Writer {
    fn open(&mut self) -> &mut opendal::Writer {
        self.unfinished.as_mut().expect("finishing consumes the writer")
    }

    pub async fn write(&mut self, content: Bytes) -> Result<()> {
        self.open().write(content).await.map_err(|cause| self.remote.failed("write", &cause))
    }

    pub async fn finish(mut self: Box<Self>) -> Result<()> {
        self.open().close().await.map_err(|cause| self.remote.failed("write", &cause))?;
        self.unfinished = None;
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(mut writer) = self.unfinished.take() {
            self.tasks.detach(async move { drop(writer.abort().await) });
        }
    }
}
