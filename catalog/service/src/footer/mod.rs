//! Parquet footers, and what the things they describe mean in SQL.

mod bounds;
mod census;
mod damage;
mod leaf;
mod sample;
mod shape;
mod widen;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use oribi_snapshot::{ColumnStatistics, DataFile, FileSet, TableColumn};
use oribi_storage::{Identity, Object, Storage};
use oribi_types::{Result, Value, error};
use parquet::basic::Encoding;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

pub use bounds::order;
pub(crate) use census::Census;
pub use damage::{damaged, parse};
pub use leaf::{Kind, Leaf, Unit};
pub(crate) use shape::settled;
pub use shape::{Shape, StoredColumn, find, unannotated};
pub(crate) use widen::common_type;
pub use widen::widen;

pub const MAGIC: &[u8] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8] = b"PARE";
/// The length of the footer, then the magic number.
const TRAILER_BYTES: usize = 8;
/// How much of a file's end is read in the hope that it holds the whole footer.
const LOCAL_TAIL_BYTES: u64 = 16 << 10;
const REMOTE_TAIL_BYTES: u64 = oribi_storage::SMALL_FILE_BYTES;
const MAX_FOOTER_BYTES: u64 = 512 << 20;
const MAX_ROW_GROUP_ROWS: i64 = i32::MAX as i64;
const CACHE_BYTES: u64 = 256 << 20;
/// Few entries make few shards, and so room in each for a large footer.
const CACHE_ENTRIES_HINT: usize = 64;
pub(crate) const CONCURRENT_FOOTERS: usize = 64;

/// Reads Parquet footers, and keeps the recently used ones.
pub struct Footers {
    storage: Arc<Storage>,
    /// By URL, size and version.
    cache: Cache<(String, u64, String), Arc<Footer>, ByMemory>,
}

/// A footer whose counts and offsets have been checked.
pub struct Footer {
    pub metadata: ParquetMetaData,
    pub columns: Vec<StoredColumn>,
    /// The sum over the row groups. Some writers leave the file's own count wrong.
    pub rows: u64,
}

#[derive(Clone)]
struct ByMemory;

impl<K> Weighter<K, Arc<Footer>> for ByMemory {
    fn weight(&self, _: &K, footer: &Arc<Footer>) -> u64 {
        (footer.metadata.memory_size() + size_of_val(footer.columns.as_slice())) as u64
    }
}

pub fn identity(file: &DataFile) -> Identity<'_> {
    Identity { url: &file.url, size: file.size, version: &file.version }
}

/// Where the pages of a column chunk lie. Some writers give 0 as the offset of a page that they did not write.
pub fn chunk_range(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let offsets = [chunk.dictionary_page_offset(), Some(chunk.data_page_offset())];
    let start = offsets.into_iter().flatten().filter(|&offset| offset > 0).min().unwrap_or(0) as u64;
    start..start.saturating_add(chunk.compressed_size() as u64)
}

pub fn is_coded(encoding: Encoding) -> bool {
    matches!(encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
}

/// The bytes of a file's footer and of the trailer after it.
fn ending_length(url: &str, size: u64, tail: &[u8]) -> Result<u64> {
    let length = match tail.last_chunk::<TRAILER_BYTES>() {
        Some(&[a, b, c, d, ref magic @ ..]) if magic == MAGIC => u64::from(u32::from_le_bytes([a, b, c, d])),
        _ if tail.ends_with(ENCRYPTED_MAGIC) => {
            return Err(error!(FeatureNotSupported, "encrypted Parquet file \"{url}\" is not supported"));
        }
        _ => return Err(damaged(url, "it has no footer, so it is cut short or is not Parquet")),
    };
    if length + TRAILER_BYTES as u64 > size || length > MAX_FOOTER_BYTES {
        return Err(damaged(url, format_args!("its footer claims to be {length} bytes long")));
    }
    Ok(length + TRAILER_BYTES as u64)
}

impl Footers {
    pub fn new(storage: Arc<Storage>) -> Arc<Footers> {
        Arc::new(Footers { storage, cache: Cache::with_weighter(CACHE_ENTRIES_HINT, CACHE_BYTES, ByMemory) })
    }

    pub fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    /// The footer, if it has been read and is still held.
    pub fn peek(&self, file: &DataFile) -> Option<Arc<Footer>> {
        self.cache.peek(&(file.url.clone(), file.size, file.version.clone()))
    }

    pub async fn get(&self, file: Identity<'_>) -> Result<Arc<Footer>> {
        let key = (file.url.to_owned(), file.size, file.version.to_owned());
        if let Some(footer) = self.cache.get(&key) {
            return Ok(footer);
        }
        let footer = Arc::new(Footer::decode(file, &self.read(file).await?)?);
        self.cache.insert(key, footer.clone());
        Ok(footer)
    }

    async fn read(&self, file: Identity<'_>) -> Result<Bytes> {
        let guess = if oribi_storage::is_local(file.url) { LOCAL_TAIL_BYTES } else { REMOTE_TAIL_BYTES };
        let (url, size) = (file.url.to_owned(), file.size);
        let ending = self.storage.read_ending(file, guess, move |tail: &[u8]| ending_length(&url, size, tail)).await?;
        Ok(ending.slice(..ending.len() - TRAILER_BYTES))
    }

    /// A file as part of a table, and what its footer says of each of the table's `columns`.
    pub async fn describe(
        &self,
        object: &Object,
        partition: Vec<Value>,
        columns: &[TableColumn],
    ) -> Result<(DataFile, Vec<ColumnStatistics>)> {
        let rows = self.get(object.identity()).await?.rows;
        let Object { url, size, version, .. } = object.clone();
        let file = DataFile { url, size, version, rows, partition };
        let statistics = self.file_set(columns, vec![Arc::new(file.clone())]).await?.statistics;
        Ok((file, statistics))
    }

    /// Files with the statistics that their footers give.
    pub async fn file_set(&self, columns: &[TableColumn], files: Vec<Arc<DataFile>>) -> Result<FileSet> {
        let mut census = Census::default();
        let mut footers = stream::iter(files.clone())
            .map(|file: Arc<DataFile>| async move { self.get(identity(&file)).await.map(|footer| (file, footer)) })
            .buffered(CONCURRENT_FOOTERS);
        while let Some((file, footer)) = footers.try_next().await? {
            census.add(identity(&file), &footer);
        }
        census.sample_dictionaries(&self.storage).await;
        Ok(census.file_set(columns, files))
    }
}

impl Footer {
    fn decode(file: Identity, bytes: &[u8]) -> Result<Footer> {
        let metadata = parse(file.url, || ParquetMetaDataReader::decode_metadata(bytes))?;
        let schema = metadata.file_metadata().schema_descr();
        let columns = parse(file.url, || shape::columns(schema))?;
        for group in metadata.row_groups() {
            let rows = group.num_rows();
            if !(0..=MAX_ROW_GROUP_ROWS).contains(&rows) || group.num_columns() != schema.num_columns() {
                return Err(damaged(file.url, "a row group has an impossible number of rows or columns"));
            }
            for chunk in group.columns() {
                let name = || chunk.column_path().string();
                if chunk.file_path().is_some_and(|path| !path.is_empty()) {
                    let url = file.url;
                    return Err(error!(FeatureNotSupported, "Parquet file \"{url}\" keeps its columns in other files"));
                }
                if rows > 0 && chunk_range(chunk).end > file.size {
                    return Err(damaged(file.url, format_args!("column \"{}\" lies beyond its end", name())));
                }
                if chunk.column_descr().max_rep_level() == 0 && chunk.num_values() != rows {
                    return Err(damaged(file.url, format_args!("column \"{}\" has the wrong length", name())));
                }
            }
        }
        let rows = metadata.row_groups().iter().map(|group| group.num_rows() as u64).sum();
        Ok(Footer { metadata, columns, rows })
    }

    pub fn chunk(&self, row_group: usize, leaf: &Leaf) -> &ColumnChunkMetaData {
        self.metadata.row_group(row_group).column(leaf.index)
    }
}
