//! Where a statement's new rows go: checked, and then into the commit record if they are few, or else into files.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use oribi_cluster::wire;
use oribi_exec::write::{ParquetWriter, Written, weight};
use oribi_planner::bind::BoundQuery;
use oribi_snapshot::{Change, Object, Oid, Unique};
use oribi_types::{Result, Type, Value};

use super::constraints::Violation;
use super::remote::Orders;
use super::target::{Gate, Target};
use super::{files, inline, require_unique};
use crate::job::Job;

pub struct Sink<'a> {
    oid: Oid,
    target: Target,
    gate: Gate,
    writer: ParquetWriter<'a>,
    /// The files that workers have written.
    elsewhere: Vec<Written>,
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
        let may_inline = sink.target.table.partitioning.is_empty() && job.facts.values.get("oribi.inline_rows") == "on";
        Ok(Sink { few: may_inline.then(Few::default), ..sink })
    }

    /// A sink that keeps no row inline.
    pub fn for_files(job: &Job<'a>, object: Arc<Object>) -> Result<Sink<'a>> {
        let target = Target::new(job, &object)?;
        Ok(Sink {
            oid: object.oid,
            gate: target.gate(&job.context)?,
            writer: files::writer(
                &job.engine.executor,
                job.engine.footers.storage(),
                &target.folder_url,
                &target.table,
            )?,
            elsewhere: Vec::new(),
            few: None,
            uniques: target.table.uniques.clone(),
            has_new_rows: false,
            target,
        })
    }

    /// Says that each new row replaces one that differs only in these columns.
    pub fn changes_only(&mut self, columns: &[&str]) {
        self.uniques.retain(|unique| self.target.table.names(&unique.columns).any(|name| columns.contains(&name)));
    }

    /// Adds new rows, whose columns have `types`.
    pub async fn write_as(&mut self, rows: usize, columns: &[ArrayRef], types: &[Type]) -> Result<(), Violation> {
        let columns = self.gate.admit(rows, columns, types)?;
        self.has_new_rows |= rows > 0;
        Ok(self.keep(rows, &columns).await?)
    }

    /// Adds all the rows of a query, and gives their number. In a cluster each worker may write its own.
    pub async fn fill(&mut self, job: &Job<'_>, query: BoundQuery) -> Result<usize> {
        let types: Vec<_> = query.fields.iter().map(|field| field.ty.clone()).collect();
        let is_shared = job.engine.cluster.is_some() && !job.names().snapshot.is_temporary(self.oid);
        let orders = (is_shared && !self.target.asks_session(&types))
            .then(|| Orders { target: self.target.clone(), types: types.clone() });
        let (mut run, mut rows) = (job.start(job.plan(query)?).for_writing(orders), 0);
        while let Some(batch) = run.next().await? {
            if !run.is_written() {
                rows += batch.num_rows();
                self.write_as(batch.num_rows(), batch.columns(), &types).await?;
                continue;
            }
            for report in batch.column(0).as_binary_view().iter().flatten() {
                let written = self.elsewhere.push_mut(wire::decode(report)?);
                rows += written.files.iter().map(|file| file.rows as usize).sum::<usize>();
            }
            (self.few, self.has_new_rows) = (None, rows > 0);
        }
        Ok(rows)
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
        let (table, uniques, is_partitioned) = (self.oid, self.at_risk(), !self.target.table.partitioning.is_empty());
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
            let written = self.elsewhere.into_iter().fold(self.writer.finish().await?, Written::and);
            return files::addition(job.transaction, self.oid, &self.target.table, written);
        };
        let mut rows = Vec::new();
        few.batches.iter().for_each(|(count, columns)| inline::append(&mut rows, &self.target.table, *count, columns));
        let parts = if rows.is_empty() { Vec::new() } else { vec![inline::part(rows)] };
        Ok(Change::AddParts { table: self.oid, parts, statistics: Vec::new() })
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
