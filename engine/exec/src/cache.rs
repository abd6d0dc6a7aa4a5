//! The column cache: decoded source columns, a row group at a time. Never results or join tables.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use oribi_snapshot::{ColumnSource, DataFile, TableColumn};
use oribi_storage::CacheMetrics;
use oribi_types::Type;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use crate::data::{Data, Vector, leaves};

/// A typical block, from which the cache sizes its memory of evicted keys.
const TYPICAL_BLOCK_BYTES: u64 = 256 << 10;
/// What a block costs beside its values: its key, its headers and the cache's own entry.
const BLOCK_OVERHEAD_BYTES: u64 = 256;
/// A prime, so that it favours no column of a scan.
const OFFERS_PER_ADMISSION: usize = 13;
const REMEMBERED_MISSES: usize = 1 << 18;

static METRICS: LazyLock<CacheMetrics> = LazyLock::new(|| CacheMetrics::register("column"));

/// A column, or a field within one, read as one type.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ColumnKey {
    source: ColumnSource,
    /// The fields that lead to it.
    path: Vec<String>,
    ty: Type,
    /// A column of several leaves is held as those, so that queries that read different fields share what they can.
    leaves: Vec<Arc<ColumnKey>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BlockKey {
    /// Holds the file's size and version, so a replaced file's blocks are never found again.
    pub file: Arc<DataFile>,
    pub row_group: usize,
    pub column: Arc<ColumnKey>,
}

pub(crate) struct ColumnCache {
    blocks: Cache<BlockKey, (Arc<Vector>, u64), ByBytes>,
    missed: Cache<u64, ()>,
    hasher: DefaultHashBuilder,
    offers: AtomicUsize,
    metrics: &'static CacheMetrics,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<BlockKey, (Arc<Vector>, u64)> for ByBytes {
    fn weight(&self, _: &BlockKey, (_, bytes): &(Arc<Vector>, u64)) -> u64 {
        *bytes
    }
}

impl ColumnKey {
    pub fn new(column: &TableColumn, path: &[usize]) -> Arc<ColumnKey> {
        let (mut ty, mut names) = (&column.ty, Vec::new());
        for &step in path {
            let Type::Record(fields) = ty else { unreachable!("a path leads through records") };
            names.push(fields[step].name.clone());
            ty = &fields[step].ty;
        }
        let key = |ty, leaves| Arc::new(ColumnKey { source: column.source.clone(), path: names.clone(), ty, leaves });
        let leaves = Some(leaves::types(ty)).filter(|leaves| leaves.len() > 1).unwrap_or_default();
        key(ty.clone(), leaves.into_iter().map(|leaf| key(leaf, Vec::new())).collect())
    }
}

impl BlockKey {
    fn leaves(&self) -> impl Iterator<Item = BlockKey> {
        self.column.leaves.iter().map(|leaf| BlockKey { column: leaf.clone(), ..self.clone() })
    }
}

impl ColumnCache {
    pub fn new(capacity: u64) -> ColumnCache {
        // One shard: look-ups are per row group, so they are few, and a large block still fits.
        let options = OptionsBuilder::new()
            .shards(1)
            .weight_capacity(capacity)
            .estimated_items_capacity((capacity / TYPICAL_BLOCK_BYTES).clamp(64, 1 << 20) as usize)
            .build()
            .expect("both capacities are set");
        ColumnCache {
            blocks: Cache::with_options(options, ByBytes, DefaultHashBuilder::default(), DefaultLifecycle::default()),
            missed: Cache::new(REMEMBERED_MISSES),
            hasher: DefaultHashBuilder::default(),
            offers: AtomicUsize::new(0),
            metrics: &METRICS,
        }
    }

    pub fn get(&self, key: &BlockKey) -> Option<Arc<Vector>> {
        if !key.column.leaves.is_empty() {
            let leaves: Option<Vec<_>> = key.leaves().map(|leaf| Some(self.get(&leaf)?.data.to_array())).collect();
            return Some(Arc::new(Vector {
                data: Data::Array(leaves::join(&leaves?, &key.column.ty)),
                resident: true,
            }));
        }
        let found = self.blocks.get(key);
        if found.is_some() { &self.metrics.hits } else { &self.metrics.misses }.inc();
        found.map(|(vector, _)| vector)
    }

    /// Looks without counting as a use.
    pub fn peek(&self, key: &BlockKey) -> Option<Arc<Vector>> {
        self.blocks.peek(key).map(|(vector, _)| vector)
    }

    pub fn insert(&self, key: BlockKey, vector: Arc<Vector>) {
        if !key.column.leaves.is_empty() {
            for (leaf, array) in key.leaves().zip(leaves::split(&vector.data.to_array(), &key.column.ty)) {
                self.insert(leaf, Arc::new(Vector { data: Data::Array(array), resident: true }));
            }
            return;
        }
        let bytes = vector.data.memory() as u64 + BLOCK_OVERHEAD_BYTES;
        self.blocks.insert(key, (vector, bytes));
        self.metrics.bytes.set(self.blocks.weight() as i64);
    }

    /// Notes that part of a block was needed, and tells whether that happened before.
    pub fn missed_before(&self, key: &BlockKey) -> bool {
        let hash = self.hasher.hash_one(key);
        let before = self.missed.remove(&hash).is_some();
        if !before {
            self.missed.insert(hash, ());
        }
        before
    }

    pub fn was_missed(&self, key: &BlockKey) -> bool {
        self.missed.contains_key(&self.hasher.hash_one(key))
    }

    /// Whether to keep the next block. Once the cache is full, only some displace others: a table that
    /// is too large then costs little to stream through, and one that is used again and again still gets in.
    pub fn admits(&self) -> bool {
        let is_full = self.blocks.weight() > self.blocks.capacity() / 16 * 15;
        !is_full || self.offers.fetch_add(1, Ordering::Relaxed).is_multiple_of(OFFERS_PER_ADMISSION)
    }

    /// While it has room, blocks stay; once it evicts, whoever keeps a block alive must pay for it.
    pub fn has_room(&self) -> bool {
        self.blocks.weight() < self.blocks.capacity() / 4 * 3
    }

    pub fn bytes(&self) -> u64 {
        self.blocks.weight()
    }

    pub fn set_capacity(&self, bytes: u64) {
        self.blocks.set_capacity(bytes);
        self.metrics.capacity.set(bytes as i64);
        self.metrics.bytes.set(self.blocks.weight() as i64);
    }
}
