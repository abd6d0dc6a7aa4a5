//! Ranged reads: cut into blocks, looked up in the disk cache, and merged into concurrent requests.
//!
//! Blocks start where a range starts and not at fixed offsets. Readers of Parquet ask for the same ranges
//! each time, so blocks are found again, and nothing is fetched only to fill one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::future;
use opendal::ErrorKind;
use opendal::options::ReadOptions;
use oribi_types::{Error, Result};

use super::{Remote, TIME_VERSION};
use crate::disk_cache::{DiskCache, Key, Lookup, Vacancy};
use crate::{Identity, Length, Tasks, ending, metrics};

const BLOCK_BYTES: u64 = 4 << 20;
/// Reading this many unwanted bytes costs less than another request.
const MAX_GAP_BYTES: u64 = 128 << 10;
const MAX_REQUEST_BYTES: u64 = 8 << 20;

/// The start and end of a block.
type Span = (u64, u64);

fn blocks(range: &Range<u64>) -> impl Iterator<Item = Span> {
    range.clone().step_by(BLOCK_BYTES as usize).map(|start| (start, range.end.min(start + BLOCK_BYTES)))
}

pub async fn read(
    remote: Remote,
    cache: Option<&Arc<DiskCache>>,
    tasks: &Tasks,
    file: Identity<'_>,
    ranges: &[Range<u64>],
) -> Result<Vec<Bytes>> {
    let mut found = BTreeMap::new();
    let mut missing = Vec::new();
    for span in ranges.iter().flat_map(blocks) {
        match cache.and_then(|cache| cache.get(Key::new(file, span))) {
            Some(content) => drop(found.insert(span, content)),
            None => missing.push(span),
        }
    }
    if !missing.is_empty() {
        // Vacancies are claimed in one order, so readers that wait for each other cannot deadlock. They are
        // held by a task of their own, so a caller that stops polling holds nobody up.
        missing.sort_unstable();
        missing.dedup();
        let (url, version) = (file.url.to_owned(), file.version.to_owned());
        let download = Download { remote, cache: cache.cloned(), url, size: file.size, version };
        found.extend(tasks.run(async move { download.blocks(missing).await }).await?);
    }
    let assemble = |range| match blocks(range).map(|span| found[&span].clone()).collect::<Vec<_>>().as_slice() {
        [whole] => whole.clone(),
        pieces => pieces.concat().into(),
    };
    Ok(ranges.iter().map(assemble).collect())
}

pub async fn read_ending(
    remote: Remote,
    cache: &Arc<DiskCache>,
    tasks: &Tasks,
    file: Identity<'_>,
    guess: u64,
    length: impl Length,
) -> Result<Bytes> {
    // No block is empty, so this span is free to name it.
    let (key, cache) = (Key::new(file, (file.size, file.size)), cache.clone());
    let (url, version) = (file.url.to_owned(), file.version.to_owned());
    let download = Download { remote, cache: None, url, size: file.size, version };
    let read = async move {
        let vacancy = match cache.lookup(key).await {
            Lookup::Found(content) => return Ok(content),
            Lookup::Missing(vacancy) => vacancy,
        };
        let content = ending(download.size, guess, length, |range| download.range(range)).await?;
        _ = vacancy.fill(content.clone()).await;
        Ok(content)
    };
    tasks.run(read).await
}

struct Download {
    remote: Remote,
    cache: Option<Arc<DiskCache>>,
    url: String,
    size: u64,
    version: String,
}

/// One request, and the blocks within it.
struct Request<'a> {
    range: Range<u64>,
    blocks: Vec<(Span, Option<Vacancy<'a>>)>,
}

impl Download {
    fn file(&self) -> Identity<'_> {
        Identity { url: &self.url, size: self.size, version: &self.version }
    }

    async fn blocks(&self, spans: Vec<Span>) -> Result<Vec<(Span, Bytes)>> {
        let mut found = Vec::new();
        let mut requests: Vec<Request> = Vec::new();
        for span @ (start, end) in spans {
            let vacancy = match &self.cache {
                None => None,
                Some(cache) => match cache.lookup(Key::new(self.file(), span)).await {
                    Lookup::Missing(vacancy) => Some(vacancy),
                    Lookup::Found(content) => {
                        found.push((span, content));
                        continue;
                    }
                },
            };
            match requests.last_mut() {
                Some(Request { range, blocks })
                    if start <= range.end + MAX_GAP_BYTES && end - range.start <= MAX_REQUEST_BYTES =>
                {
                    range.end = range.end.max(end);
                    blocks.push((span, vacancy));
                }
                _ => requests.push(Request { range: start..end, blocks: vec![(span, vacancy)] }),
            }
        }
        let fetched = future::try_join_all(requests.into_iter().map(|request| self.request(request))).await?;
        Ok(found.into_iter().chain(fetched.into_iter().flatten()).collect())
    }

    async fn request(&self, request: Request<'_>) -> Result<Vec<(Span, Bytes)>> {
        let content = self.range(request.range.clone()).await?;
        let offset = |position| (position - request.range.start) as usize;
        let mut writes = Vec::new();
        let mut blocks = Vec::new();
        for ((start, end), vacancy) in request.blocks {
            let block = content.slice(offset(start)..offset(end));
            writes.extend(vacancy.map(|vacancy| vacancy.fill(block.clone())));
            blocks.push(((start, end), block));
        }
        // Waiting bounds the memory that a slow cache disk can tie up.
        future::join_all(writes).await;
        Ok(blocks)
    }

    /// Bytes that surely belong to the expected version.
    async fn range(&self, range: Range<u64>) -> Result<Bytes> {
        let (remote, file) = (&self.remote, self.file());
        let _turn = remote.store.reads.acquire().await.map_err(Error::internal)?;
        let replaceable = !file.version.is_empty();
        let conditional = replaceable
            && !file.version.starts_with(TIME_VERSION)
            && remote.store.reading.info().capability().read_with_if_match;
        let if_match = conditional.then(|| file.version.to_owned());
        let options = ReadOptions { range: range.clone().into(), if_match, ..Default::default() };
        let result = remote.store.reading.read_options(&remote.path, options).await;
        if replaceable && !conditional {
            let now = remote.clone().stat().await?;
            if !now.is_some_and(|now| file.matches(now.size, &now.version)) {
                return Err(file.changed());
            }
        }
        let content = result.map_err(|cause| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::ConditionNotMatch | ErrorKind::RangeNotSatisfied => file.changed(),
            _ => remote.failed("read", &cause),
        })?;
        metrics::READ_BYTES.inc_by(content.len() as u64);
        if content.len() as u64 != range.end - range.start {
            return Err(file.changed());
        }
        Ok(content.to_bytes())
    }
}
