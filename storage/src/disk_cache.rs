//! Blocks of remote files on local disk, one file each: the bytes, then their CRC-32.
//!
//! A block's name is a digest of what it holds, so the folder is its own index across restarts. Nothing is
//! synced: a block that is torn, missing or damaged fails its check and is fetched again.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use oribi_types::{Error, Result};
use parking_lot::Mutex;
use quick_cache::sync::{Cache, PlaceholderGuard};
use quick_cache::{DefaultHashBuilder, Lifecycle, OptionsBuilder, Weighter};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::{Identity, local, metrics};

const CHECKSUM_BYTES: u64 = 4;
/// A file takes whole pages of disk.
const DISK_PAGE_BYTES: u64 = 4096;
const TYPICAL_BLOCK_BYTES: u64 = 256 << 10;
/// The share kept for blocks that were used again. The rest is where new blocks prove themselves.
const HOT_SHARE: f64 = 0.9;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u128);

pub struct DiskCache {
    folders: Vec<PathBuf>,
    index: Cache<Key, Arc<Block>, Policy, DefaultHashBuilder, Policy>,
    restored: OnceCell<()>,
    warned: AtomicBool,
}

struct Block {
    path: PathBuf,
    length: u64,
    /// The content, until it is on disk.
    unwritten: Mutex<Option<Bytes>>,
    evicted: AtomicBool,
}

pub enum Lookup<'a> {
    Found(Bytes),
    Missing(Vacancy<'a>),
}

/// The duty to fetch a block. Others who want it wait until this is filled or dropped.
pub struct Vacancy<'a> {
    cache: &'a Arc<DiskCache>,
    key: Key,
    guard: PlaceholderGuard<'a, Key, Arc<Block>, Policy, DefaultHashBuilder, Policy>,
}

#[derive(Clone)]
struct Policy;

impl Key {
    pub fn new(file: Identity, (start, end): (u64, u64)) -> Key {
        let digest = Sha256::digest(format!("{}\0{}\0{} {start} {end}", file.url, file.version, file.size));
        Key(digest[..size_of::<u128>()].iter().fold(0, |key, &byte| key << 8 | u128::from(byte)))
    }

    /// It covers the key too, so a block under another's name is not believed.
    fn checksum(self, content: &[u8]) -> [u8; CHECKSUM_BYTES as usize] {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.0 as u32);
        hasher.update(content);
        hasher.finalize().to_le_bytes()
    }
}

impl DiskCache {
    pub fn new(folders: &[PathBuf], capacity: u64) -> Result<DiskCache> {
        let options = OptionsBuilder::new()
            .shards(1)
            .weight_capacity(capacity)
            .hot_allocation(HOT_SHARE)
            .estimated_items_capacity((capacity / TYPICAL_BLOCK_BYTES).clamp(64, 1 << 24) as usize)
            .build()
            .map_err(Error::internal)?;
        metrics::DISK.capacity.set(capacity as i64);
        Ok(DiskCache {
            folders: folders.iter().map(|folder| folder.join("blocks")).collect(),
            index: Cache::with_options(options, Policy, DefaultHashBuilder::default(), Policy),
            restored: OnceCell::new(),
            warned: AtomicBool::new(false),
        })
    }

    /// Reads a block on the calling thread, if it is here and intact.
    pub fn get(&self, key: Key) -> Option<Bytes> {
        self.read(key, self.index.get(&key)?)
    }

    pub async fn lookup<'a>(self: &'a Arc<Self>, key: Key) -> Lookup<'a> {
        let restore = || async {
            let cache = self.clone();
            drop(spawn_blocking(move || cache.restore()).await);
        };
        self.restored.get_or_init(restore).await;
        loop {
            match self.index.get_value_or_guard_async(&key).await {
                Ok(block) => {
                    let cache = self.clone();
                    if let Ok(Some(content)) = spawn_blocking(move || cache.read(key, block)).await {
                        return Lookup::Found(content);
                    }
                }
                Err(guard) => {
                    metrics::DISK.misses.inc();
                    return Lookup::Missing(Vacancy { cache: self, key, guard });
                }
            }
        }
    }

    fn read(&self, key: Key, block: Arc<Block>) -> Option<Bytes> {
        let unwritten = block.unwritten.lock().clone();
        let content = unwritten.or_else(|| {
            let mut content =
                local::read_range(&File::open(&block.path).ok()?, 0..block.length + CHECKSUM_BYTES).ok()?;
            let checksum = content.split_off(block.length as usize);
            (*checksum == key.checksum(&content)).then_some(content)
        });
        match content {
            Some(_) => metrics::DISK.hits.inc(),
            None => self.discard(key, &block),
        }
        content
    }

    fn write(&self, key: Key, block: &Arc<Block>, content: &[u8]) {
        let steps = || -> io::Result<()> {
            // Cached bytes are as private as the store's credentials.
            DirBuilder::new().recursive(true).mode(0o700).create(self.folder(key))?;
            let mut file = File::create(&block.path)?;
            file.write_all(content)?;
            file.write_all(&key.checksum(content))
        };
        if let Err(error) = steps() {
            self.discard(key, block);
            if !self.warned.swap(true, Ordering::Relaxed) {
                tracing::warn!(%error, folder = %self.folder(key).display(), "could not write to the disk cache");
            }
        }
        *block.unwritten.lock() = None;
        self.report();
    }

    fn discard(&self, key: Key, block: &Arc<Block>) {
        if self.index.remove_if(&key, |current| Arc::ptr_eq(current, block)).is_some() {
            block.evicted.store(true, Ordering::Relaxed);
        }
        self.report();
    }

    /// Indexes what earlier runs left, newest first, and removes what no longer fits.
    fn restore(&self) {
        let entries = self.folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let mut blocks: Vec<_> = entries
            .filter_map(|entry| {
                let name = entry.file_name().into_string().ok().filter(|name| name.len() == 2 * size_of::<Key>())?;
                let key = Key(u128::from_str_radix(&name, 16).ok()?);
                let metadata = entry.metadata().ok()?;
                let block = Block::new(entry.path(), metadata.len().saturating_sub(CHECKSUM_BYTES), None);
                Some((metadata.modified().ok()?, key, block))
            })
            .collect();
        blocks.sort_unstable_by_key(|(modified, ..)| std::cmp::Reverse(*modified));
        for (_, key, block) in blocks {
            match self.index.weight() + Policy.weight(&key, &block) <= self.index.capacity() {
                true => self.index.insert(key, block),
                false => block.evicted.store(true, Ordering::Relaxed),
            }
        }
        self.report();
    }

    fn folder(&self, key: Key) -> &PathBuf {
        &self.folders[(key.0 % self.folders.len() as u128) as usize]
    }

    fn report(&self) {
        metrics::DISK.bytes.set(self.index.weight() as i64);
    }
}

impl Vacancy<'_> {
    /// Hands the block to those who wait, and starts writing it once room is made.
    pub fn fill(self, content: Bytes) -> JoinHandle<()> {
        let Vacancy { cache, key, guard } = self;
        let path = cache.folder(key).join(format!("{:032x}", key.0));
        let block = Block::new(path, content.len() as u64, Some(content.clone()));
        let mut evicted = Vec::new();
        let admitted = guard.insert_with_lifecycle(block.clone(), &mut evicted).is_ok();
        let cache = cache.clone();
        spawn_blocking(move || {
            drop(evicted);
            if admitted && !block.evicted.load(Ordering::Relaxed) {
                cache.write(key, &block, &content);
            }
        })
    }
}

impl Block {
    fn new(path: PathBuf, length: u64, unwritten: Option<Bytes>) -> Arc<Block> {
        Arc::new(Block { path, length, unwritten: Mutex::new(unwritten), evicted: AtomicBool::new(false) })
    }
}

/// The file of an evicted block goes with its last reader or writer.
impl Drop for Block {
    fn drop(&mut self) {
        if *self.evicted.get_mut() {
            drop(fs::remove_file(&self.path));
        }
    }
}

impl Weighter<Key, Arc<Block>> for Policy {
    fn weight(&self, _: &Key, block: &Arc<Block>) -> u64 {
        (block.length + CHECKSUM_BYTES).next_multiple_of(DISK_PAGE_BYTES)
    }
}

/// Eviction runs under the index's lock, so the blocks are collected and dropped after it.
impl Lifecycle<Key, Arc<Block>> for Policy {
    type RequestState = Vec<Arc<Block>>;

    fn on_evict(&self, evicted: &mut Self::RequestState, _: Key, block: Arc<Block>) {
        block.evicted.store(true, Ordering::Relaxed);
        evicted.push(block);
    }
}
