//! Bytes on any store, behind a local cache.
//!
//! Everything is named by a URL (see [`normalize`]). Local files are read on the calling thread. Requests to
//! remote stores run on the runtime that the [`Storage`] was made on, whichever runtime asks for them.

mod disk_cache;
mod local;
mod metrics;
mod placement;
mod remote;
mod scratch;
mod task;
mod upload;
mod url;

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use oribi_types::{Error, Fault, Result, error};
use parking_lot::Mutex;

use disk_cache::DiskCache;
pub use metrics::CacheMetrics;
pub use placement::Placement;
use remote::{Remote, Store};
pub use scratch::{DiskSpace, Scratch};
pub use task::Tasks;
pub use upload::Upload;
pub use url::{is_local, join, name, normalize};

/// Begins the name of a local file that is still being written.
pub const DRAFT_PREFIX: &str = ".draft-";

/// How many folders deep a walk goes. It also ends a cycle of symbolic links.
const MAX_FOLDER_DEPTH: usize = 32;

/// A remote file up to this size is fetched and cached whole, whatever part of it is wanted.
pub const SMALL_FILE_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub cache_folders: Vec<PathBuf>,
    /// The bound on cached remote bytes. Zero turns the disk cache off.
    pub disk_cache: u64,
    /// Whether other nodes will read most of the files whose footers this one reads.
    pub shares_files: bool,
}

/// One version of one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub url: String,
    pub size: u64,
    /// Differs whenever the content does. Empty for a file that is never replaced.
    pub version: String,
    pub modified: SystemTime,
}

/// The version of a file that a read expects to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity<'a> {
    pub url: &'a str,
    pub size: u64,
    pub version: &'a str,
}

/// From the last bytes of a file, how many of its last bytes are wanted. That must not be more than it has.
pub trait Length: FnOnce(&[u8]) -> Result<u64> + Send + 'static {}

impl<F: FnOnce(&[u8]) -> Result<u64> + Send + 'static> Length for F {}

/// Files and the URLs of folders, each in order.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub files: Vec<Object>,
    pub folders: Vec<String>,
}

pub struct Storage {
    tasks: Tasks,
    cache: Option<Arc<DiskCache>>,
    shares_files: bool,
    /// By scheme and authority.
    stores: Mutex<HashMap<String, Arc<Store>>>,
}

impl Object {
    pub fn name(&self) -> &str {
        name(&self.url)
    }

    pub fn identity(&self) -> Identity<'_> {
        Identity { url: &self.url, size: self.size, version: &self.version }
    }

    /// How long ago the file was last written.
    pub fn age(&self) -> Duration {
        self.modified.elapsed().unwrap_or_default()
    }
}

impl Identity<'_> {
    fn matches(&self, size: u64, version: &str) -> bool {
        self.size == size && (self.version.is_empty() || self.version == version)
    }

    /// The error on which a caller looks at the table again, and may rerun its query.
    fn changed(&self) -> Error {
        error!(SnapshotTooOld, "file \"{}\" was changed or removed while it was being read", self.url)
    }
}

impl Storage {
    /// Must be called within the runtime that is to do the network I/O.
    pub fn new(config: Config) -> Result<Arc<Storage>> {
        metrics::register();
        scratch::sweep();
        let cached = config.disk_cache > 0 && !config.cache_folders.is_empty();
        let cache = cached.then(|| DiskCache::new(&config.cache_folders, config.disk_cache)).transpose()?;
        let (tasks, shares_files) = (Tasks::current()?, config.shares_files);
        Ok(Arc::new(Storage { tasks, cache: cache.map(Arc::new), shares_files, stores: Mutex::default() }))
    }

    pub fn tasks(&self) -> &Tasks {
        &self.tasks
    }

    /// Reads ranges of one version of a file, through the disk cache if it is remote.
    /// Fails with `SnapshotTooOld` if that version is no longer there.
    pub async fn read(&self, file: Identity<'_>, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if let Some(range) = ranges.iter().find(|range| range.start > range.end || range.end > file.size) {
            return Err(error!(DataCorrupted, "file \"{}\" is damaged: it has no bytes {range:?}", file.url));
        }
        if ranges.iter().all(Range::is_empty) {
            return Ok(vec![Bytes::new(); ranges.len()]);
        }
        Fault::Read.check()?;
        match self.remote(file.url)? {
            None => local::read(file, ranges),
            Some(remote) if file.size <= SMALL_FILE_BYTES && self.cache.is_some() => {
                let all = 0..file.size;
                let whole = remote::read(remote, self.cache.as_ref(), &self.tasks, file, &[all]).await?.remove(0);
                Ok(ranges.iter().map(|range| whole.slice(range.start as usize..range.end as usize)).collect())
            }
            Some(remote) => remote::read(remote, self.cache.as_ref(), &self.tasks, file, ranges).await,
        }
    }

    /// The end of one version of a file: as many bytes as `length` makes out from the last `guess` of them.
    /// The disk cache keeps only those, unless the file is small and likely to be read here.
    pub async fn read_ending(&self, file: Identity<'_>, guess: u64, length: impl Length) -> Result<Bytes> {
        let is_read_whole = file.size == 0 || file.size <= SMALL_FILE_BYTES && !self.shares_files;
        match (self.remote(file.url)?, &self.cache) {
            (Some(remote), Some(cache)) if !is_read_whole => {
                Fault::Read.check()?;
                remote::read_ending(remote, cache, &self.tasks, file, guess, length).await
            }
            _ => {
                let read = |range| async move { Ok(self.read(file, &[range]).await?.remove(0)) };
                ending(file.size, guess, length, read).await
            }
        }
    }

    /// A whole small file as it is now, if it exists.
    pub async fn get(&self, url: &str) -> Result<Option<Bytes>> {
        self.either(url, local::get, Remote::get).await
    }

    /// The file at `url`, if there is one. A folder is not a file.
    pub async fn stat(&self, url: &str) -> Result<Option<Object>> {
        self.either(url, local::stat, Remote::stat).await
    }

    /// Durably creates or replaces a file. Readers see all of it or none.
    pub async fn put(&self, url: &str, content: Bytes) -> Result<Object> {
        let (size, copy) = (content.len() as u64, content.clone());
        self.either(url, move |path| local::put(path, &copy), move |remote| remote.put(content)).await?;
        Ok(upload::written(url, size))
    }

    /// Durably creates a file, unless it exists. After a retry, the file that exists may be this very one.
    pub async fn put_if_absent(&self, url: &str, content: Bytes) -> Result<bool> {
        Fault::Write.check()?;
        let copy = content.clone();
        self.either(url, move |path| local::put_if_absent(path, &copy), move |remote| remote.put_if_absent(content))
            .await
    }

    /// Starts a file that is written piece by piece, and appears when it is finished.
    pub async fn upload(&self, url: &str) -> Result<Upload> {
        Upload::start(url, self.remote(url)?, self.tasks.clone()).await
    }

    /// Removes a file, if it exists.
    pub async fn delete(&self, url: &str) -> Result<()> {
        self.either(url, local::delete, Remote::delete).await
    }

    /// What lies directly in a folder, with names that sort `after` the given one. A missing folder is empty.
    pub async fn list(&self, folder: &str, after: Option<&str>) -> Result<Listing> {
        let after = after.unwrap_or_default().to_owned();
        let copy = after.clone();
        let listing = self.either(folder, move |path| local::list(path, &copy), move |remote| remote.list(after));
        Ok(listing.await?.sorted())
    }

    /// Every file under a folder.
    pub async fn walk(&self, folder: &str) -> Result<Vec<Object>> {
        Ok(self.tree(folder, |_| true).await?.files)
    }

    /// Every file and folder under a folder, except what is inside folders whose name `enter` rejects.
    pub async fn tree(&self, folder: &str, enter: fn(&str) -> bool) -> Result<Listing> {
        let listing = self.either(folder, move |path| local::tree(path, enter), move |remote| remote.tree(enter));
        Ok(listing.await?.sorted())
    }

    /// Runs whichever form of an operation suits `url`, away from the calling thread.
    async fn either<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        url: &str,
        local: impl FnOnce(&str) -> Result<T> + Send + 'static,
        remote: impl FnOnce(Remote) -> F,
    ) -> Result<T> {
        match self.remote(url)? {
            Some(target) => self.tasks.run(remote(target)).await,
            None => {
                let path = url.to_owned();
                self.tasks.run_blocking(move || local(&path)).await
            }
        }
    }

    fn remote(&self, url: &str) -> Result<Option<Remote>> {
        let Some(parts) = url::Parts::of(url) else { return Ok(None) };
        let mut stores = self.stores.lock();
        let store = match stores.get(parts.root) {
            Some(store) => store.clone(),
            None => {
                let store = Arc::new(self.tasks.within(|| Store::connect(&parts))?);
                stores.insert(parts.root.to_owned(), store.clone());
                store
            }
        };
        Ok(Some(Remote::new(store, parts.path)))
    }
}

impl Listing {
    fn sorted(mut self) -> Listing {
        self.files.sort_unstable_by(|a, b| a.url.cmp(&b.url));
        self.files.dedup_by(|a, b| a.url == b.url);
        self.folders.sort_unstable();
        self.folders.dedup();
        self
    }
}

async fn ending<F>(size: u64, guess: u64, length: impl Length, read: impl Fn(Range<u64>) -> F) -> Result<Bytes>
where
    F: Future<Output = Result<Bytes>>,
{
    let tail = read(size.saturating_sub(guess)..size).await?;
    let wanted = length(&tail)?;
    match tail.len().checked_sub(wanted as usize) {
        Some(start) => Ok(tail.slice(start..)),
        None => read(size - wanted..size).await,
    }
}

fn too_deep(folder: &str) -> Error {
    error!(ProgramLimitExceeded, "folder \"{folder}\" is nested more than {MAX_FOLDER_DEPTH} deep")
}
