//! Aggregates over frames.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::{filter, take};
use itertools::Itertools;
use oribi_functions::Accumulator;
use oribi_planner::plan::WindowCall;
use oribi_types::{Result, bail};

use super::frame::{Frames, running_count};
use super::{Input, prefix, sliding};

/// Frames that between them hold each row no more often than this are added up one by one.
const MAX_DIRECT_OVERLAP: usize = 8;
/// How many rows or states go to an accumulator at a time.
const BATCH_ROWS: usize = 1024;
/// The states of `array_agg` and its like grow with the frame, so together they can be quadratic in the rows.
/// They may take this much, and [`MAX_BYTES_PER_ROW`] for each row.
const MAX_BYTES: usize = 256 << 20;
const MAX_BYTES_PER_ROW: usize = 256;

pub(super) fn evaluate(call: &WindowCall, mut frames: Frames, input: &Input) -> Result<ArrayRef> {
    let aggregation = Aggregation::new(call, &mut frames, input)?;
    if let Some(results) = prefix::evaluate(call, &aggregation.arguments, &frames) {
        return Ok(results);
    }
    let frame_of_row = UInt32Array::from(frames.deduplicate());
    let framed_rows: usize = frames.parts.iter().flatten().map(|range| range.len()).sum();
    let accumulator = match framed_rows <= MAX_DIRECT_OVERLAP * aggregation.rows {
        true => aggregation.accumulate(&frames)?,
        false => sliding::accumulate(&aggregation, &frames)?,
    };
    let results = accumulator.finish(frames.count())?;
    if frames.count() == input.rows {
        return Ok(results);
    }
    if let Some(lists) = results.as_list_opt::<i32>() {
        // Unlike a string, a list is copied for each row that has it.
        let element_bytes = lists.values().get_buffer_memory_size().div_ceil(lists.values().len().max(1));
        let elements: usize =
            frame_of_row.values().iter().map(|frame| lists.value_length(*frame as usize) as usize).sum();
        aggregation.check_size(elements.saturating_mul(element_bytes))?;
    }
    Ok(take(&results, &frame_of_row, None)?)
}

/// One call, with its arguments on the rows that pass its `FILTER`.
pub(super) struct Aggregation<'a> {
    call: &'a WindowCall,
    input: &'a Input<'a>,
    arguments: Vec<ArrayRef>,
    pub rows: usize,
}

/// Pairs of a group, and the row or state to add to it.
pub(super) type Picks = Vec<(u32, u32)>;

impl<'a> Aggregation<'a> {
    /// Renumbers `frames` to count only the rows that pass.
    fn new(call: &'a WindowCall, frames: &mut Frames, input: &'a Input) -> Result<Self> {
        let evaluate = |passed: Input| {
            let arguments = call.arguments.iter().map(|argument| passed.evaluate(argument)).try_collect()?;
            Ok(Aggregation { call, input, arguments, rows: passed.rows })
        };
        let Some(condition) = &call.filter else { return evaluate(*input) };
        let passes = input.evaluate(condition)?.as_boolean().clone();
        frames.renumber(&running_count(passes.iter().map(|passes| passes == Some(true))));
        let column = |id| filter(&(input.column)(id), &passes).expect("a column is as long as its filter");
        evaluate(Input { rows: passes.true_count(), column: &column, ..*input })
    }

    pub fn accumulator(&self) -> Result<Box<dyn Accumulator>> {
        let types = self.call.arguments.iter().map(|argument| argument.ty.clone()).collect_vec();
        self.call.function.accumulator(&types, self.input.context)
    }

    /// Gives each frame a group, and adds its rows to it.
    pub fn accumulate(&self, frames: &Frames) -> Result<Box<dyn Accumulator>> {
        let mut accumulator = self.accumulator()?;
        let picks =
            (0..frames.count()).flat_map(|frame| frames.ranges(frame).flatten().map(move |row| (frame as u32, row)));
        self.in_batches(&mut *accumulator, picks, &self.arguments, &|accumulator, groups, arguments| {
            accumulator.update(frames.count(), groups, arguments)
        })?;
        Ok(accumulator)
    }

    pub fn merge(&self, into: &mut dyn Accumulator, group_count: usize, states: &ArrayRef, picks: Picks) -> Result<()> {
        self.in_batches(into, picks.into_iter(), std::slice::from_ref(states), &|accumulator, groups, states| {
            accumulator.merge(group_count, groups, &states[0])
        })
    }

    fn in_batches(
        &self,
        accumulator: &mut dyn Accumulator,
        mut picks: impl Iterator<Item = (u32, u32)>,
        sources: &[ArrayRef],
        add: &Add,
    ) -> Result<()> {
        loop {
            let (groups, rows): (Vec<u32>, Vec<u32>) = picks.by_ref().take(BATCH_ROWS).unzip();
            if groups.is_empty() {
                return Ok(());
            }
            let rows = UInt32Array::from(rows);
            let batch: Vec<ArrayRef> = sources.iter().map(|source| take(source, &rows, None)).try_collect()?;
            add(accumulator, &groups, &batch)?;
            self.check_size(accumulator.memory())?;
        }
    }

    fn check_size(&self, bytes: usize) -> Result<()> {
        let limit = MAX_BYTES + MAX_BYTES_PER_ROW * self.input.rows;
        if bytes > limit {
            let name = self.call.function.name();
            bail!(ProgramLimitExceeded, "window aggregate {name} needs more than {} MiB for its frames", limit >> 20);
        }
        self.input.states.borrow_mut().grow_to(bytes)
    }
}

type Add<'a> = dyn Fn(&mut dyn Accumulator, &[u32], &[ArrayRef]) -> Result<()> + 'a;
