//! Writes rows as Parquet files.
//!
//! Rows gather, by partition, until they fill a row group. Its columns are then encoded side by side on the query
//! threads, while more rows arrive and earlier groups go to storage in order. Memory is bounded however many rows and
//! partitions there are: when it runs short, row groups and files just get smaller.

mod column;
mod file;
mod partition;
mod schema;

use std::sync::Arc;
use std::task::Poll;

use arrow::array::{ArrayRef, new_null_array};
use futures::future::{LocalBoxFuture, try_join_all};
use futures::stream::{FuturesOrdered, FuturesUnordered};
use futures::{FutureExt, StreamExt, TryStreamExt};
use hashbrown::HashMap;
use oribi_snapshot::{ColumnSource, ColumnStatistics, TableColumn};
use oribi_storage::Storage;
use oribi_types::{Result, Type, Value};
use parquet::arrow::arrow_writer::ArrowColumnChunk;
use parquet::schema::types::TypePtr;
use serde::{Deserialize, Serialize};

use self::column::ColumnEncoder;
use self::file::OpenFile;
pub use self::partition::weight;
use self::partition::{Buffer, Partition};
pub use self::schema::check_storable;
use crate::Executor;
use crate::memory::Reservation;

const ROW_GROUP_ROWS: usize = 256 << 10;
const ROW_GROUP_BYTES: usize = 64 << 20;
/// Of rows that are waiting for their row group to fill, over all partitions.
const MAX_WAITING_BYTES: usize = 256 << 20;
/// What a writer may hold even when memory is short.
const MIN_WAITING_BYTES: usize = 8 << 20;
const MAX_OPEN_FILES: usize = 32;
const MAX_CLOSING_FILES: usize = 16;

/// Parquet counts rows by their columns, so a file that would have none gets this one, all NULL.
const PLACEHOLDER: &str = "__oribi_no_columns__";

/// Gives the URL of a new file for a partition.
pub type Naming<'a> = Box<dyn FnMut(&[Value]) -> String + 'a>;

#[derive(Serialize, Deserialize)]
pub struct WrittenFile {
    pub url: String,
    pub size: u64,
    pub rows: u64,
    pub partition: Vec<Value>,
}

#[derive(Serialize, Deserialize)]
pub struct Written {
    pub files: Vec<WrittenFile>,
    /// Of each column, over all the files.
    pub statistics: Vec<ColumnStatistics>,
}

/// Dropping it abandons the files that are not yet finished.
pub struct ParquetWriter<'a> {
    executor: &'a Executor,
    storage: &'a Storage,
    naming: Naming<'a>,
    file_bytes: u64,
    schema: TypePtr,
    encoders: Vec<Arc<ColumnEncoder>>,
    /// The positions of the columns that go into files, and of those that decide the partition.
    stored: Arc<[usize]>,
    keys: Arc<[usize]>,
    unsorted: Buffer,
    waiting: HashMap<Vec<Value>, (usize, Buffer)>,
    waiting_bytes: usize,
    encoding: FuturesOrdered<LocalBoxFuture<'a, Result<RowGroup>>>,
    encoding_bytes: usize,
    memory: Reservation,
    /// The least recently written first.
    open: Vec<(Vec<Value>, OpenFile)>,
    closing: FuturesUnordered<LocalBoxFuture<'a, Result<WrittenFile>>>,
    files: Vec<WrittenFile>,
    statistics: Vec<ColumnStatistics>,
}

struct RowGroup {
    partition: Vec<Value>,
    rows: usize,
    bytes: usize,
    columns: Vec<Vec<ArrowColumnChunk>>,
}

impl Written {
    /// With the files of another writer of the same columns.
    pub fn and(mut self, other: Written) -> Written {
        self.files.extend(other.files);
        self.statistics.iter_mut().zip(&other.statistics).for_each(|(own, other)| own.merge(other));
        self
    }
}

impl<'a> ParquetWriter<'a> {
    /// A new file is begun once one has `file_bytes`.
    pub fn new(
        executor: &'a Executor,
        storage: &'a Storage,
        columns: &[TableColumn],
        file_bytes: u64,
        naming: Naming<'a>,
    ) -> Result<Self> {
        let (mut encoders, mut stored, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for (index, column) in columns.iter().enumerate() {
            match &column.source {
                ColumnSource::File(name) => {
                    encoders.push(Arc::new(ColumnEncoder::new(name, &column.ty, column.nullable)?));
                    stored.push(index);
                }
                ColumnSource::Partition(place) | ColumnSource::Cell(place) => keys.push((*place, index)),
            }
        }
        keys.sort_unstable();
        if stored.is_empty() {
            encoders.push(Arc::new(ColumnEncoder::new(PLACEHOLDER, &Type::Bool, true)?));
        }
        let no_rows = ColumnStatistics { nulls: Some(0), ..ColumnStatistics::default() };
        Ok(ParquetWriter {
            executor,
            storage,
            naming,
            file_bytes,
            schema: schema::root(encoders.iter().map(|encoder| encoder.node.clone()).collect())?,
            encoders,
            stored: stored.into(),
            keys: keys.into_iter().map(|(_, index)| index).collect(),
            unsorted: Buffer::default(),
            waiting: HashMap::new(),
            waiting_bytes: 0,
            encoding: FuturesOrdered::new(),
            encoding_bytes: 0,
            memory: executor.reservation(),
            open: Vec::new(),
            closing: FuturesUnordered::new(),
            files: Vec::new(),
            statistics: vec![no_rows; columns.len()],
        })
    }

    /// Takes one array for each column. Those that are not nullable must hold no NULL.
    pub async fn write(&mut self, rows: usize, columns: &[ArrayRef]) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        self.unsorted.push(rows, columns.iter().cloned());
        if is_full(&self.unsorted) {
            self.sort_out().await?;
        }
        if self.waiting_bytes > MAX_WAITING_BYTES || !self.reserve() {
            self.flush().await?;
        }
        Ok(())
    }

    /// Begins a partition's file, so that there is one even if no row comes.
    pub fn open_file(&mut self, partition: Vec<Value>) -> Result<()> {
        let file = OpenFile::new((self.naming)(&partition), self.schema.clone())?;
        self.open.push((partition, file));
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Written> {
        self.flush().await?;
        for (partition, file) in std::mem::take(&mut self.open) {
            self.close(partition, file).await?;
        }
        self.files.extend(self.closing.try_collect::<Vec<_>>().await?);
        Ok(Written { files: self.files, statistics: self.statistics })
    }

    fn reserve(&mut self) -> bool {
        let unsent: usize = self.open.iter().map(|(_, file)| file.unsent()).sum();
        let held = self.unsorted.bytes + self.waiting_bytes + self.encoding_bytes + unsent;
        self.memory.resize_if_spare(held.saturating_sub(MIN_WAITING_BYTES))
    }

    /// Writes every row that it holds.
    async fn flush(&mut self) -> Result<()> {
        self.sort_out().await?;
        let mut waiting: Vec<_> = self.waiting.drain().collect();
        waiting.sort_unstable_by_key(|(_, (arrival, _))| *arrival);
        self.waiting_bytes = 0;
        for (partition, (_, buffer)) in waiting {
            self.encode(partition, buffer).await?;
        }
        while let Some(group) = self.encoding.try_next().await? {
            self.store(group).await?;
        }
        if !self.reserve() {
            try_join_all(self.open.iter_mut().map(|(_, file)| file.unload(self.storage))).await?;
            self.reserve();
        }
        Ok(())
    }

    /// Moves the rows that have arrived to their partitions.
    async fn sort_out(&mut self) -> Result<()> {
        let unsorted = std::mem::take(&mut self.unsorted);
        if unsorted.rows == 0 {
            return Ok(());
        } else if self.keys.is_empty() {
            return self.encode(Vec::new(), unsorted).await;
        }
        let (keys, stored) = (self.keys.clone(), self.stored.clone());
        let partitions = self.executor.compute(move || unsorted.split(&keys, &stored)).await?;
        for Partition { values: partition, rows, columns } in partitions {
            let arrival = self.waiting.len();
            let (arrival, mut buffer) = self.waiting.remove(&partition).unwrap_or((arrival, Buffer::default()));
            self.waiting_bytes -= buffer.bytes;
            buffer.push(rows, columns.into_iter());
            if is_full(&buffer) {
                self.encode(partition, buffer).await?;
            } else {
                self.waiting_bytes += buffer.bytes;
                self.waiting.insert(partition, (arrival, buffer));
            }
        }
        Ok(())
    }

    /// Sets the threads to work on a row group, and stores those that are ready.
    async fn encode(&mut self, partition: Vec<Value>, buffer: Buffer) -> Result<()> {
        let Buffer { mut columns, rows, bytes } = buffer;
        if columns.is_empty() {
            columns.push(vec![new_null_array(&Type::Bool.arrow(), rows)]);
        }
        let executor = self.executor;
        let tasks = self.encoders.iter().cloned().zip(columns);
        let tasks = try_join_all(tasks.map(|(encoder, pieces)| executor.compute(move || encoder.encode(&pieces))));
        self.encoding
            .push_back(async move { Ok(RowGroup { partition, rows, bytes, columns: tasks.await? }) }.boxed_local());
        self.encoding_bytes += bytes;
        // The widest column is most of the work, so it takes about half as many groups as threads to fill them.
        while self.encoding.len() > executor.threads().div_ceil(2) + 1 {
            let Some(group) = self.encoding.try_next().await? else { break };
            self.store(group).await?;
        }
        // Polling is also what starts the newest group.
        while let Poll::Ready(Some(group)) = futures::poll!(self.encoding.next()) {
            self.store(group?).await?;
        }
        Ok(())
    }

    async fn store(&mut self, group: RowGroup) -> Result<()> {
        let RowGroup { partition, rows, bytes, columns } = group;
        self.encoding_bytes -= bytes;
        for ((&index, encoder), chunks) in self.stored.iter().zip(&self.encoders).zip(&columns) {
            self.statistics[index].merge(&encoder.statistics(chunks));
        }
        for (&index, value) in self.keys.iter().zip(&partition) {
            let bounds = matches!(value, Value::Int(_) | Value::Text(_)).then(|| (value.clone(), value.clone()));
            let nulls = Some(if value.is_null() { rows as u64 } else { 0 });
            self.statistics[index].merge(&ColumnStatistics { bounds, nulls, ..ColumnStatistics::default() });
        }
        let mut file = match self.open.iter().rposition(|(open, _)| *open == partition) {
            Some(place) => self.open.remove(place).1,
            None => OpenFile::new((self.naming)(&partition), self.schema.clone())?,
        };
        file.append(self.storage, rows, columns.into_iter().flatten().collect()).await?;
        if file.size() >= self.file_bytes {
            return self.close(partition, file).await;
        }
        self.open.push((partition, file));
        if self.open.len() > MAX_OPEN_FILES {
            let (partition, file) = self.open.remove(0);
            self.close(partition, file).await?;
        }
        Ok(())
    }

    async fn close(&mut self, partition: Vec<Value>, mut file: OpenFile) -> Result<()> {
        let storage = self.storage;
        let finish = async move {
            file.finish(storage).await?;
            Ok(WrittenFile { size: file.size(), rows: file.rows, url: file.url, partition })
        };
        self.closing.push(finish.boxed_local());
        if self.closing.len() >= MAX_CLOSING_FILES {
            self.files.extend(self.closing.try_next().await?);
        }
        Ok(())
    }
}

fn is_full(buffer: &Buffer) -> bool {
    buffer.rows >= ROW_GROUP_ROWS || buffer.bytes >= ROW_GROUP_BYTES
}
