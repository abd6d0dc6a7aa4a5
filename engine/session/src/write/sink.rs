//! Where a statement's new rows go: checked, and then into the commit record if they are few, or else into files.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::kernels::cmp::distinct;
use oribi_exec::write::{ParquetWriter, weight};
use oribi_functions::{ColumnId, Context, cast, comparable};
use oribi_planner::bind::Row;
use oribi_snapshot::{Change, Column, Managed, Object, Oid, Unique};
use oribi_types::{Error, Result, Type, Value, error};

use super::constraints::{Constraints, RowValue, Violation};
use super::{files, inline, require_unique};
use crate::job::Job;

pub struct Sink<'a> {
    oid: Oid,
    table: Managed,
    constraints: Constraints,
    /// For each column whose declared type rounds its values.
    rounding: Vec<(usize, RowValue)>,
    context: Arc<dyn Context>,
    writer: ParquetWriter<'a>,
    /// All the rows so far, for as long as they could stay inline.
    few: Option<Few>,
    /// The keys that new rows could repeat.
    uniques: Vec<Unique>,
    has_new_rows: bool,
}

#[derive(Default)]
struct Few {
    batches: Vec<(usize, Vec<ArrayRef>)>,
    rows: usize,
    bytes: u64,
}

impl<'a> Sink<'a> {
    pub fn new(job: &Job<'a>, object: Arc<Object>) -> Result<Sink<'a>> {
        let sink = Sink::for_files(job, object)?;
        // A scan takes a partition's values from its file.
        let may_inline = sink.table.partitioning.is_empty() && job.facts.values.get("oribi.inline_rows") == "on";
        Ok(Sink { few: may_inline.then(Few::default), ..sink })
    }

    /// A sink that keeps no row inline.
    pub fn for_files(job: &Job<'a>, object: Arc<Object>) -> Result<Sink<'a>> {
        let table = object.as_managed().ok_or_else(|| Error::internal("a write to what is not a managed table"))?;
        let mut rounding = Vec::new();
        for (index, column) in table.columns.iter().enumerate().filter(|(_, column)| column.rounding.is_some()) {
            let value = oribi_functions::Column { id: ColumnId(index as u32), ty: column.ty.clone() }.expr();
            let rounded = Row::empty(&job.catalog(), &job.context).rounded(value, column)?;
            rounding.push((index, RowValue::new(&rounded, &job.context)?));
        }
        Ok(Sink {
            rounding,
            oid: object.oid,
            table: table.clone(),
            constraints: Constraints::new(job, &object)?,
            context: job.context.clone(),
            writer: files::writer(job.engine, job.transaction, object.oid, table)?,
            few: None,
            uniques: table.uniques.clone(),
            has_new_rows: false,
        })
    }

    /// Says that each new row replaces one that differs only in these columns.
    pub fn changes_only(&mut self, columns: &[&str]) {
        self.uniques.retain(|unique| self.table.names(&unique.columns).any(|name| columns.contains(&name)));
    }

    /// Adds new rows, whose columns have `types`.
    pub async fn write_as(&mut self, rows: usize, columns: &[ArrayRef], types: &[Type]) -> Result<(), Violation> {
        let stored = |((array, ty), column)| self.stored(array, ty, column);
        let mut columns: Vec<_> =
            columns.iter().zip(types).zip(&self.table.columns).map(stored).collect::<Result<_, _>>()?;
        for (index, rounded) in &self.rounding {
            columns[*index] = rounded.of(rows, &columns)?;
        }
        self.constraints.check(rows, &columns)?;
        self.has_new_rows |= rows > 0;
        Ok(self.keep(rows, &columns).await?)
    }

    /// Adds rows that the table already had.
    pub async fn keep(&mut self, rows: usize, columns: &[ArrayRef]) -> Result<()> {
        let Some(few) = &mut self.few else { return self.writer.write(rows, columns).await };
        few.batches.push((rows, columns.to_vec()));
        few.rows += rows;
        few.bytes += columns.iter().map(|column| weight(column) as u64).sum::<u64>();
        if few.rows > inline::STATEMENT_ROWS || few.bytes > inline::STATEMENT_BYTES {
            for (rows, columns) in self.few.take().unwrap_or_default().batches {
                self.writer.write(rows, &columns).await?;
            }
        }
        Ok(())
    }

    pub fn open_partition(&mut self, partition: Vec<Value>) -> Result<()> {
        self.writer.open_file(partition)
    }

    pub async fn finish(self, job: &mut Job<'_>) -> Result<()> {
        let (table, uniques) = (self.oid, self.at_risk());
        let addition = self.addition(job).await?;
        add(job, table, addition, &uniques).await
    }

    /// Replaces the partitions that were written, which for an unpartitioned table is all of it.
    pub async fn overwrite(self, job: &mut Job<'_>) -> Result<()> {
        let (table, uniques, is_partitioned) = (self.oid, self.at_risk(), !self.table.partitioning.is_empty());
        let addition = self.addition(job).await?;
        let mut partitions = HashSet::new();
        if let Change::AddParts { parts, .. } = &addition {
            partitions.extend(parts.iter().map(|part| part.partition().to_vec()));
        }
        super::clear(job, table, is_partitioned.then_some(partitions))?;
        add(job, table, addition, &uniques).await
    }

    fn at_risk(&self) -> Vec<Unique> {
        if self.has_new_rows { self.uniques.clone() } else { Vec::new() }
    }

    async fn addition(self, job: &Job<'_>) -> Result<Change> {
        let Some(few) = self.few else {
            return files::addition(job.transaction, self.oid, &self.table, self.writer.finish().await?);
        };
        let mut rows = Vec::new();
        few.batches.iter().for_each(|(count, columns)| inline::append(&mut rows, &self.table, *count, columns));
        let parts = if rows.is_empty() { Vec::new() } else { vec![inline::part(rows)] };
        Ok(Change::AddParts { table: self.oid, parts, statistics: Vec::new() })
    }

    fn stored(&self, array: &ArrayRef, ty: &Type, column: &Column) -> Result<ArrayRef, Violation> {
        if *ty == column.ty {
            return Ok(array.clone());
        }
        let stored = cast(array, ty, &column.ty, false, &self.context)?;
        if column.inferred_scale && *ty == Type::Numeric {
            let kept = comparable(&cast(&stored, &column.ty, ty, false, &self.context)?, ty)?;
            let rounded = distinct(&kept, &comparable(array, ty)?).map_err(Error::from)?;
            if let row @ Some(_) = rounded.values().set_indices().next() {
                let error = error!(
                    NumericValueOutOfRange,
                    "column \"{}\" of type {} would round a value", column.name, column.ty
                )
                .with_detail("It took its scale from the query that created its table.")
                .with_hint("Give it the type that it should have with ALTER TABLE ... ALTER COLUMN ... TYPE.");
                return Err(Violation { row, error });
            }
        }
        Ok(stored)
    }
}

async fn add(job: &mut Job<'_>, table: Oid, addition: Change, uniques: &[Unique]) -> Result<()> {
    if let Change::AddParts { parts, .. } = &addition
        && !parts.is_empty()
    {
        let parts = parts.clone();
        job.transaction.apply(addition)?;
        Box::pin(require_unique(job, table, uniques, Some(&parts))).await?;
    }
    inline::settle_own(job.engine, job.transaction, table).await
}
