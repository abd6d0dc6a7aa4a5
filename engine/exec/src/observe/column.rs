//! One column's distinct count, sample and runs.

use std::hash::BuildHasher;

use arrow::array::{ArrayRef, new_empty_array};
use foldhash::HashSet;
use foldhash::quality::FixedState;
use oribi_planner::optimize::{Observation, SAMPLE_ROWS};
use oribi_snapshot::{ColumnSource, FileSet};
use oribi_types::{Result, Type, column};

use super::keys::hashes;
use super::{Cached, Finding, INLINE_ROWS, batches};
use crate::data::hash::{hash_rows, mix};
use crate::data::{Column, Data, Positions, concat, integers};

/// Filters on small tables pick few rows, and an error in those is multiplied through every join.
const SMALL_TABLE_SAMPLE_ROWS: u64 = 4096;
/// The sketch has 2^12 registers, for an error of about 1.6%.
const REGISTER_BITS: u32 = 12;
/// A part whose sample spans less of the column's range holds a cluster of its values, and says nothing of the rest.
const REPRESENTATIVE_SPAN: f64 = 0.8;
/// Runs are measured on the first batch of so many blocks.
const MEASURED_BLOCKS: usize = 4;

impl Finding for Observation {
    const NEEDS_ALL_ROWS: bool = false;

    fn measure(files: &FileSet, columns: &[Cached]) -> Result<Option<Observation>> {
        let cached @ Cached { column, blocks, rows, .. } = &columns[0];
        if let ColumnSource::Partition(key) = column.source {
            return Ok(of_partitions(files, key, &column.ty));
        }
        if *rows == 0 {
            return Ok(None);
        }
        let (sample, run) = (sample(blocks, *rows)?, run_length(blocks, &column.ty)?);
        if cached.is_whole {
            let mut sketch = Sketch::default();
            sketch.add(blocks, &column.ty)?;
            return Ok(Some(Observation { distinct: sketch.count() as u64, run, sample, part: None }));
        }
        let sample = if is_clustered(files, cached, &sample) { new_empty_array(sample.data_type()) } else { sample };
        let part = Some(FixedState::default().hash_one(&cached.places));
        Ok(Some(Observation { distinct: extrapolated_count(cached, files.rows)? as u64, run, sample, part }))
    }
}

/// The list of files has every value of a partition key.
fn of_partitions(files: &FileSet, key: usize, ty: &Type) -> Option<Observation> {
    let (mut picks, mut end, mut sample) = (picks(files.rows - files.inline.len() as u64).peekable(), 0, Vec::new());
    let mut distinct = HashSet::default();
    for file in files.files.iter().filter(|file| file.rows > 0) {
        end += file.rows;
        sample.extend(std::iter::from_fn(|| picks.next_if(|&row| row < end)).map(|_| &file.partition[key]));
        distinct.insert(&file.partition[key]);
    }
    let (distinct, sample) = (distinct.len() as u64, column::from_values(ty, sample));
    (distinct > 0).then(|| Observation { distinct, run: end as f64 / distinct as f64, sample, part: None })
}

/// The count is taken to go on growing with the rows as it does from the first half of those cached to all of them.
fn extrapolated_count(Cached { column, blocks, rows, .. }: &Cached, all_rows: u64) -> Result<f64> {
    let (first, rest) = match blocks.as_slice() {
        [only] => (vec![only.slice(0, only.len() / 2)], vec![only.clone()]),
        _ => (blocks[..blocks.len() / 2].to_vec(), blocks[blocks.len() / 2..].to_vec()),
    };
    let mut sketch = Sketch::default();
    sketch.add(&first, &column.ty)?;
    let (early, early_rows) = (sketch.count(), first.iter().map(Column::len).sum::<usize>() as f64);
    sketch.add(&rest, &column.ty)?;
    let growth = (sketch.count() / early).log(*rows as f64 / early_rows).clamp(0.0, 1.0);
    Ok(sketch.count() * (all_rows as f64 / *rows as f64).powf(growth))
}

fn is_clustered(files: &FileSet, cached: &Cached, sample: &ArrayRef) -> bool {
    let bounds = files.statistics.get(cached.index).and_then(|statistics| statistics.bounds.as_ref());
    let bounds = bounds.and_then(|(low, high)| low.as_integer().zip(high.as_integer()));
    bounds.filter(|_| cached.column.ty.orders_as_integer()).is_some_and(|(low, high)| {
        let (least, greatest) = (integers(sample).flatten().min(), integers(sample).flatten().max());
        greatest.unwrap_or(0) as f64 - (least.unwrap_or(0) as f64) < (high as f64 - low as f64) * REPRESENTATIVE_SPAN
    })
}

/// A NULL here and there does not end a run.
fn run_length(blocks: &[Column], ty: &Type) -> Result<f64> {
    let (mut rows, mut runs) = (0, 0);
    let measured = blocks.iter().step_by(blocks.len().div_ceil(MEASURED_BLOCKS));
    for batch in measured.filter_map(|block| batches(block, ty).next()) {
        let hashes = hashes(&[batch?]);
        (rows, runs) = (rows + hashes.len(), runs + hashes.chunk_by(u64::eq).count());
    }
    Ok(rows.max(1) as f64 / runs.max(1) as f64)
}

/// One row from each of equal stretches of the table, at a place that only the stretch decides.
fn picks(rows: u64) -> impl Iterator<Item = u64> {
    let count = rows.min(if rows <= INLINE_ROWS { SMALL_TABLE_SAMPLE_ROWS } else { SAMPLE_ROWS as u64 });
    let start = move |index: u64| (u128::from(index) * u128::from(rows) / u128::from(count)) as u64;
    (0..count).map(move |index| start(index) + (mix(index) >> 32) % (start(index + 1) - start(index)))
}

fn sample(blocks: &[Column], rows: u64) -> Result<ArrayRef> {
    let mut picks = picks(rows).peekable();
    let mut start = 0;
    let parts = blocks.iter().map(|block| {
        let (first, end) = (start, start + block.len() as u64);
        start = end;
        let inside = std::iter::from_fn(|| picks.next_if(|&row| row < end));
        block.select(&inside.map(|row| (row - first) as u32).collect::<Positions>())
    });
    Ok(Data::Array(concat(&parts.collect::<Vec<_>>())?.to_array()).trimmed().to_array())
}

/// HyperLogLog, with linear counting while many registers are empty.
struct Sketch([u8; 1 << REGISTER_BITS]);

impl Default for Sketch {
    fn default() -> Self {
        Sketch([0; _])
    }
}

impl Sketch {
    fn add(&mut self, blocks: &[Column], ty: &Type) -> Result<()> {
        for block in blocks {
            let values = match &block.vector.data {
                Data::Dictionary(codes, entries) if codes.len() == block.len() => entries.clone().into(),
                _ => block.clone(),
            };
            for part in batches(&values, ty) {
                let part = part?;
                for hash in hash_rows(part.len(), [&part]) {
                    let register = &mut self.0[(hash >> (u64::BITS - REGISTER_BITS)) as usize];
                    *register = (*register).max((hash << REGISTER_BITS | 1 << REGISTER_BITS).leading_zeros() as u8 + 1);
                }
            }
        }
        Ok(())
    }

    fn count(&self) -> f64 {
        let size = self.0.len() as f64;
        let empty = self.0.iter().filter(|&&rank| rank == 0).count() as f64;
        let estimate = 0.7213 * size * size / self.0.iter().map(|&rank| 0.5_f64.powi(rank.into())).sum::<f64>();
        if estimate <= 2.5 * size && empty > 0.0 { size * (size / empty).ln() } else { estimate }.round()
    }
}
