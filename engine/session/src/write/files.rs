//! The files of managed tables: their names, and the parts that they become.

use std::sync::Arc;

use oribi_catalog::{Transaction, new_part_id};
use oribi_exec::Executor;
use oribi_exec::write::{ParquetWriter, Written};
use oribi_snapshot::{Change, ColumnStatistics, Managed, Oid, Part, PartId, PartRows, StoredFile};
use oribi_storage::Storage;
use oribi_types::text::{self, Style};
use oribi_types::{Error, Result, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Small enough that rewriting one for an `UPDATE` is quick, and large enough that there are few.
pub const FILE_BYTES: u64 = 128 << 20;
/// The log holds the values of a partition, so its folder's name may be cut to what every file system takes.
const MAX_FOLDER_NAME: usize = 200;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub fn folder_url(transaction: &Transaction, oid: Oid) -> Result<String> {
    Ok(transaction.snapshot().url(&transaction.folder(oid)?))
}

/// Writes new files into the table's folder, and in it into Hive-style folders for their partitions.
pub fn writer<'a>(
    executor: &'a Executor,
    storage: &'a Storage,
    folder_url: &str,
    table: &Managed,
) -> Result<ParquetWriter<'a>> {
    let folder = folder_url.to_owned();
    let keys: Vec<_> = table.partition_columns().into_iter().map(|index| table.columns[index].clone()).collect();
    let naming = move |partition: &[Value]| {
        let mut url = folder.clone();
        for (column, value) in keys.iter().zip(partition) {
            let text = match value {
                Value::Null => "__HIVE_DEFAULT_PARTITION__".to_owned(),
                value => text::format(value, &column.ty, &Style::default()),
            };
            let name = format!("{}={}", utf8_percent_encode(&column.key, ESCAPED), utf8_percent_encode(&text, ESCAPED));
            url = format!("{url}/{}", &name[..name.len().min(MAX_FOLDER_NAME)]);
        }
        format!("{url}/{}.parquet", new_part_id())
    };
    ParquetWriter::new(executor, storage, &table.table_columns(), FILE_BYTES, Box::new(naming))
}

/// The change that makes written files part of their table.
pub fn addition(transaction: &Transaction, oid: Oid, table: &Managed, written: Written) -> Result<Change> {
    let folder = transaction.folder(oid)?;
    let folder_url = transaction.snapshot().url(&folder);
    let mut parts = Vec::new();
    for file in written.files {
        let id = PartId::from_path(&file.url).ok_or_else(|| Error::internal("a data file without an id"))?;
        let path = format!("{folder}{}", &file.url[folder_url.len()..]);
        let file = StoredFile { path, size: file.size, rows: file.rows, partition: file.partition };
        parts.push(Arc::new(Part { id, rows: PartRows::File(file) }));
    }
    let mut statistics = vec![ColumnStatistics::default(); table.slots.len()];
    table.column_slots().into_iter().zip(written.statistics).for_each(|(slot, column)| statistics[slot] = column);
    Ok(Change::AddParts { table: oid, parts, statistics })
}
