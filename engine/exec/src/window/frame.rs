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
        let mut whole = vec![0..0; partitions.rows()];
        for (side, bound) in [(Side::Start, &frame.start), (Side::End, &frame.end)] {
            find_edges(frame.units, bound, order_by, Edges { side, partitions, frames: &mut whole }, input)?;
        }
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

/// One side of every row's frame, to be filled in: the starts first, and then the ends.
pub(super) struct Edges<'a> {
    pub side: Side,
    partitions: &'a Partitions,
    frames: &'a mut Part,
}

impl Edges<'_> {
    /// `edge` gives the first row of a frame, or the row after its last.
    pub fn set(self, mut edge: impl FnMut(&Place) -> u32) {
        self.partitions.for_each(|place| {
            let frame = &mut self.frames[place.row as usize];
            match self.side {
                Side::Start => frame.start = edge(place),
                Side::End => frame.end = edge(place).max(frame.start),
            }
        });
    }
}

fn find_edges(units: FrameUnits, bound: &FrameBound, order_by: &[SortKey], edges: Edges, input: &Input) -> Result<()> {
    let side = edges.side;
    match bound {
        FrameBound::Unbounded => edges.set(|place| side.of(place.partition())),
        FrameBound::CurrentRow if units == FrameUnits::Rows => edges.set(|place| side.of(place.row..place.row + 1)),
        FrameBound::CurrentRow => edges.set(|place| side.of(place.peers())),
        FrameBound::Preceding(expr) | FrameBound::Following(expr) => {
            let value = value_at(&Input { rows: 1, ..*input }.evaluate(expr)?, 0);
            if value.is_null() {
                bail!(NullValueNotAllowed, "frame {} offset must not be null", side.adjective());
            }
            let offset = Offset { expr, value, preceding: matches!(bound, FrameBound::Preceding(_)) };
            match units {
                FrameUnits::Range => range::find_edges(&order_by[0], &offset, edges, input)?,
                _ => count_to_edges(units, &offset, edges)?,
            }
        }
    }
    Ok(())
}

/// For an offset in rows or peer groups.
fn count_to_edges(units: FrameUnits, offset: &Offset, edges: Edges) -> Result<()> {
    let Some(distance) = offset.value.as_integer().filter(|distance| *distance >= 0) else {
        bail!(InvalidPrecedingOrFollowingSize, "frame {} offset must not be negative", edges.side.adjective());
    };
    // No partition is longer than this, and it leaves room to add.
    let distance = distance.min(u32::MAX.into()) as i64;
    let step = if offset.preceding { -distance } else { distance } + i64::from(edges.side == Side::End);
    match units {
        FrameUnits::Rows => edges.set(|place| {
            (i64::from(place.row) + step).clamp(place.partition().start.into(), place.partition().end.into()) as u32
        }),
        _ => edges.set(|place| {
            place.group_starts[(place.group as i64 + step).clamp(0, place.group_starts.len() as i64 - 1) as usize]
        }),
    }
    Ok(())
}

/// For each position from the first to one past the last, how many items before it are true.
pub(super) fn running_count(items: impl Iterator<Item = bool>) -> Vec<u32> {
    let mut count = 0;
    let counts = items.map(|item| {
        count += u32::from(item);
        count
    });
    std::iter::once(0).chain(counts).collect()
}
