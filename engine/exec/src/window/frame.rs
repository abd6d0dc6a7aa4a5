//! The rows in each row's frame.

use std::ops::Range;

use oribi_functions::Expr;
use oribi_planner::plan::{Frame, FrameBound, FrameExclusion, FrameUnits, SortKey};
use oribi_types::column::value_at;
use oribi_types::{Result, Value, bail};

use super::partitions::{Partitions, Place};
use super::{Input, range};

/// One range of rows for each frame. From one frame to the next, neither end moves back.
pub(super) type Part = Vec<Range<u32>>;

/// Each frame is its range of every part, in order: an exclusion cuts frames into two or three.
pub(super) struct Frames {
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Start,
    End,
}

/// `n PRECEDING` or `n FOLLOWING`.
pub(super) struct Offset<'a> {
    pub expr: &'a Expr,
    pub value: Value,
    pub preceding: bool,
}

impl Side {
    fn of(self, range: Range<u32>) -> u32 {
        if self == Side::Start { range.start } else { range.end }
    }

    fn adjective(self) -> &'static str {
        if self == Side::Start { "starting" } else { "ending" }
    }
}

impl Frames {
    pub fn new(frame: &Frame, order_by: &[SortKey], partitions: &Partitions, input: &Input) -> Result<Frames> {
        let starts = edges(frame.units, &frame.start, Side::Start, order_by, partitions, input)?;
        let ends = edges(frame.units, &frame.end, Side::End, order_by, partitions, input)?;
        let whole: Part = starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect();
        let within = |wanted: &dyn Fn(&Place) -> Range<u32>| {
            partitions.map(|place| {
                let (frame, wanted) = (&whole[place.row as usize], wanted(place));
                wanted.start.clamp(frame.start, frame.end)..wanted.end.clamp(frame.start, frame.end)
            })
        };
        let before_peers = || within(&|place| 0..place.peers().start);
        let after_peers = || within(&|place| place.peers().end..u32::MAX);
        let parts = match frame.exclusion {
            FrameExclusion::NoOthers => vec![whole],
            FrameExclusion::CurrentRow => vec![within(&|place| 0..place.row), within(&|place| place.row + 1..u32::MAX)],
            FrameExclusion::Group => vec![before_peers(), after_peers()],
            FrameExclusion::Ties => vec![before_peers(), within(&|place| place.row..place.row + 1), after_peers()],
        };
        Ok(Frames { parts })
    }

    pub fn count(&self) -> usize {
        self.parts[0].len()
    }

    /// The ranges of one frame that are not empty.
    pub fn ranges(&self, frame: usize) -> impl DoubleEndedIterator<Item = Range<u32>> {
        self.parts.iter().map(move |part| part[frame].clone()).filter(|range| !range.is_empty())
    }

    /// Renumbers the rows: row `i` becomes `numbers[i]`, which must not decrease.
    pub fn renumber(&mut self, numbers: &[u32]) {
        for range in self.parts.iter_mut().flatten() {
            *range = numbers[range.start as usize]..numbers[range.end as usize];
        }
    }

    /// Keeps one of each run of equal frames, and gives the new number of every old frame.
    pub fn deduplicate(&mut self) -> Vec<u32> {
        let mut kept = 0;
        let numbers = (0..self.count()).map(|frame| {
            if kept == 0 || self.parts.iter().any(|part| part[frame] != part[kept - 1]) {
                self.parts.iter_mut().for_each(|part| part[kept] = part[frame].clone());
                kept += 1;
            }
            kept as u32 - 1
        });
        let numbers = numbers.collect();
        self.parts.iter_mut().for_each(|part| part.truncate(kept));
        numbers
    }
}

/// For each row, the first row of its frame, or the row after the last.
fn edges(
    units: FrameUnits,
    bound: &FrameBound,
    side: Side,
    order_by: &[SortKey],
    partitions: &Partitions,
    input: &Input,
) -> Result<Vec<u32>> {
    let (expr, preceding) = match bound {
        FrameBound::Unbounded => return Ok(partitions.map(|place| side.of(place.partition()))),
        FrameBound::CurrentRow if units == FrameUnits::Rows => {
            return Ok(partitions.map(|place| side.of(place.row..place.row + 1)));
        }
        FrameBound::CurrentRow => return Ok(partitions.map(|place| side.of(place.peers()))),
        FrameBound::Preceding(expr) => (expr, true),
        FrameBound::Following(expr) => (expr, false),
    };
    let value = value_at(&Input { rows: 1, ..*input }.evaluate(expr)?, 0);
    if value.is_null() {
        bail!(NullValueNotAllowed, "frame {} offset must not be null", side.adjective());
    }
    if units == FrameUnits::Range {
        return range::edges(&order_by[0], &Offset { expr, value, preceding }, side, partitions, input);
    }
    let Some(distance) = value.as_integer().filter(|distance| *distance >= 0) else {
        bail!(InvalidPrecedingOrFollowingSize, "frame {} offset must not be negative", side.adjective());
    };
    // No partition is longer than this, and it leaves room to add.
    let distance = distance.min(u32::MAX.into()) as i64;
    let step = if preceding { -distance } else { distance } + i64::from(side == Side::End);
    Ok(match units {
        FrameUnits::Rows => partitions.map(|place| {
            (i64::from(place.row) + step).clamp(place.partition().start.into(), place.partition().end.into()) as u32
        }),
        _ => partitions.map(|place| {
            place.group_starts[(place.group as i64 + step).clamp(0, place.group_starts.len() as i64 - 1) as usize]
        }),
    })
}
