//! The rows that a statement removes, and the rewriting of just the parts that held them.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder};
use arrow::compute::filter;
use arrow::datatypes::Int64Type;
use oribi_catalog::new_part_id;
use oribi_snapshot::{Change, Object, Part, PartId, PartRows, Snapshot};
use oribi_types::Result;

use super::Sink;
use crate::job::Job;

/// Rows are known as a scan knows them: by the number of their file, with the inline rows as one last file.
pub struct Removal {
    table: Arc<Object>,
    files: Vec<Arc<Part>>,
    inline: Vec<Arc<Part>>,
    /// A bit for each row of each file that has been touched.
    removed: BTreeMap<usize, BooleanBufferBuilder>,
}

impl Removal {
    pub fn new(snapshot: &Snapshot, table: Arc<Object>) -> Removal {
        let (files, inline) = snapshot.parts(table.oid).cloned().partition(|part| part.file().is_some());
        Removal { table, files, inline, removed: BTreeMap::new() }
    }

    /// Marks a row as removed, and says whether it was still there.
    pub fn remove(&mut self, file: i64, row: i64) -> bool {
        let removed = self.removed.entry(file as usize).or_insert_with(|| {
            let parts = self.files.get(file as usize).map_or(self.inline.as_slice(), std::slice::from_ref);
            let rows = parts.iter().map(|part| part.row_count() as usize).sum();
            let mut none = BooleanBufferBuilder::new(rows);
            none.append_n(rows, false);
            none
        });
        let was_there = !removed.get_bit(row as usize);
        removed.set_bit(row as usize, true);
        was_there
    }

    /// Takes the touched parts out of the table. The other rows of its files go to `sink`.
    pub async fn finish(mut self, job: &mut Job<'_>, sink: &mut Sink<'_>) -> Result<()> {
        let (mut gone, remainders) = self.thin_inline_parts();
        let (mut thinned, mut masks) = (Vec::new(), Vec::new());
        for (file, mut removed) in self.removed {
            let removed = removed.finish();
            gone.push(self.files[file].id);
            if removed.count_set_bits() < removed.len() {
                thinned.push(self.files[file].clone());
                masks.push(removed);
            }
        }
        if !thinned.is_empty() {
            let mut batches = super::scan(job, Arc::new(job.names().snapshot.table_of(&self.table, &thinned)), true)?;
            while let Some(batch) = batches.next().await? {
                let (places, columns) = batch.columns().split_at(2);
                let [files, rows] = [0, 1].map(|index| places[index].as_primitive::<Int64Type>().values());
                let kept = files.iter().zip(rows).map(|(&file, &row)| !masks[file as usize].value(row as usize));
                let kept = BooleanArray::new(kept.collect(), None);
                sink.keep(kept.true_count(), &select(columns, &kept)?).await?;
            }
        }
        let table = self.table.oid;
        if !gone.is_empty() {
            job.transaction.apply(Change::RemoveParts { table, parts: gone })?;
        }
        if !remainders.is_empty() {
            job.transaction.apply(Change::AddParts { table, parts: remainders, statistics: Vec::new() })?;
        }
        Ok(())
    }

    /// The inline parts that lose rows, and what is left of them, which keeps its place in the table.
    fn thin_inline_parts(&mut self) -> (Vec<PartId>, Vec<Arc<Part>>) {
        let (mut gone, mut remainders) = (Vec::new(), Vec::new());
        if let Some(removed) = self.removed.remove(&self.files.len()).map(|mut removed| removed.finish()) {
            let mut removed = removed.iter();
            for part in &self.inline {
                let kept: Vec<_> = part.inline().iter().filter(|_| removed.next() == Some(false)).collect();
                if kept.len() < part.inline().len() {
                    gone.push(part.id);
                    let id = PartId { written: part.id.written, ..new_part_id() };
                    let rows = PartRows::Inline(kept.iter().copied().cloned().collect());
                    remainders.extend((!kept.is_empty()).then(|| Arc::new(Part { id, rows })));
                }
            }
        }
        (gone, remainders)
    }
}

pub fn select(columns: &[ArrayRef], rows: &BooleanArray) -> Result<Vec<ArrayRef>> {
    if rows.true_count() == rows.len() {
        return Ok(columns.to_vec());
    }
    Ok(columns.iter().map(|column| filter(column, rows)).collect::<Result<_, _>>()?)
}
