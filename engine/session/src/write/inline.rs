//! Rows that stay in the commit log until there are enough of them for a file.
//!
//! A small `INSERT` thus costs one record, and a table fed row by row has one file per few thousand rows.

use std::sync::Arc;

use arrow::array::ArrayRef;
use oribi_catalog::{Temporary, Transaction, new_part_id};
use oribi_snapshot::{Change, Managed, Oid, Part, PartRows, TableData};
use oribi_types::column::{from_values, to_values};
use oribi_types::{Result, SqlState, Value};

use super::files;
use crate::engine::Engine;

/// The most that one statement keeps inline.
pub const STATEMENT_ROWS: usize = 1024;
pub const STATEMENT_BYTES: u64 = 256 << 10;
/// The most that a table keeps inline.
const TABLE_ROWS: u64 = 4096;
const TABLE_BYTES: u64 = 4 << 20;

/// Appends rows with their cells in the order of the table's slots.
pub fn append(inline: &mut Vec<Vec<Value>>, table: &Managed, rows: usize, columns: &[ArrayRef]) {
    let start = inline.len();
    inline.resize(start + rows, vec![Value::Null; table.slots.len()]);
    for (slot, column) in table.column_slots().into_iter().zip(columns) {
        inline[start..].iter_mut().zip(to_values(column)).for_each(|(row, value)| row[slot] = value);
    }
}

pub fn part(rows: Vec<Vec<Value>>) -> Arc<Part> {
    Arc::new(Part { id: new_part_id(), rows: PartRows::Inline(rows) })
}

fn is_crowded((rows, bytes): (u64, u64)) -> bool {
    rows >= TABLE_ROWS || bytes >= TABLE_BYTES
}

/// Moves the rows that a transaction itself has added to a file, once they are many. It cannot cause a conflict.
pub async fn settle_own(engine: &Engine, transaction: &mut Transaction, table: Oid) -> Result<()> {
    let (now, before) = (transaction.snapshot().inline_size(table), transaction.base().inline_size(table));
    if !is_crowded((now.0.saturating_sub(before.0), now.1.saturating_sub(before.1))) {
        return Ok(());
    }
    let own = transaction.snapshot().parts(table).filter(|part| !transaction.base().has_part(table, part.id));
    let own = own.filter(|part| part.file().is_none()).cloned().collect();
    move_to_file(engine, transaction, table, own).await
}

/// Moves the committed rows of crowded tables to files. It follows a commit, and is a transaction of its own so that
/// no `INSERT` ever conflicts with another. If it fails, the next one tries again.
pub async fn settle(engine: &Engine, tables: impl IntoIterator<Item = Oid>) {
    for table in tables.into_iter().filter(|table| is_crowded(engine.catalog.newest().inline_size(*table))) {
        let Ok(_alone) = engine.settling.try_lock() else { return };
        let work = async {
            let mut temporary = Temporary::default();
            let mut transaction = engine.catalog.begin(&temporary).await?;
            let parts = transaction.snapshot().parts(table).filter(|part| part.file().is_none()).cloned().collect();
            move_to_file(engine, &mut transaction, table, parts).await?;
            transaction.commit(&mut temporary).await
        };
        if let Some(error) = work.await.err().filter(|error| error.state != SqlState::SerializationFailure) {
            tracing::warn!(%error, "could not move a table's newest rows to a file");
        }
    }
}

async fn move_to_file(engine: &Engine, transaction: &mut Transaction, oid: Oid, parts: Vec<Arc<Part>>) -> Result<()> {
    let snapshot = transaction.snapshot().clone();
    let Some((object, table)) = snapshot.object(oid).and_then(|object| Some((object, object.as_managed()?))) else {
        return Ok(());
    };
    let TableData::Files(files) = snapshot.table_of(object, &parts).data else { return Ok(()) };
    let column = |(index, ty)| from_values(&ty, files.inline.iter().map(|row: &Vec<Value>| &row[index]));
    let columns: Vec<_> = table.types().into_iter().enumerate().map(column).collect();
    let mut writer =
        files::writer(&engine.executor, engine.footers.storage(), &files::folder_url(transaction, oid)?, table)?;
    writer.write(files.inline.len(), &columns).await?;
    let addition = files::addition(transaction, oid, table, writer.finish().await?)?;
    transaction.apply(Change::RemoveParts { table: oid, parts: parts.iter().map(|part| part.id).collect() })?;
    transaction.apply(addition)
}
