//! Any aggregate over frames that overlap, in linear time, using only the merging of states.
//!
//! The ends of the frames cut the rows into atoms, and each atom gets a state. Frames only move forward, so a run of
//! them all contain one pivot, and each is the atoms from its start to the pivot followed by those from the pivot to
//! its end. Two scans, outward from each pivot, give all of those.
//!
//! ```text
//!                 pivot
//! atoms    a  b  c  |  d  e  f
//! scans  abc bc  c  |  d de def
//! frame      bc     +    de
//! ```

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use itertools::Itertools;
use oribi_functions::Accumulator;
use oribi_types::Result;

use super::aggregate::{Aggregation, Picks};
use super::frame::{Frames, running_count};

/// Gives an accumulator with a group for each frame.
pub(super) fn accumulate(aggregation: &Aggregation, frames: &Frames) -> Result<Box<dyn Accumulator>> {
    let mut is_cut = vec![false; aggregation.rows + 1];
    for range in frames.parts.iter().flatten() {
        (is_cut[range.start as usize], is_cut[range.end as usize]) = (true, true);
    }
    let cuts = is_cut.iter().positions(|is_cut| *is_cut).map(|row| row as u32);
    let atoms = Frames { parts: vec![cuts.tuple_windows().map(|(start, end)| start..end).collect()] };
    let states = aggregation.accumulate(&atoms)?.state(atoms.count())?;
    let atom_at = running_count(is_cut.into_iter());

    let mut accumulator = aggregation.accumulator()?;
    for part in &frames.parts {
        let ranges = part.iter().map(|range| atom_at[range.start as usize]..atom_at[range.end as usize]);
        for (direction, runs) in split_at_pivots(ranges) {
            if !runs.picks.is_empty() {
                let atoms = take(&states, &UInt32Array::from(runs.atoms), None)?;
                let scanned = scan(aggregation, &atoms, &runs.lengths, direction)?;
                aggregation.merge(&mut *accumulator, frames.count(), &scanned, runs.picks)?;
            }
        }
    }
    Ok(accumulator)
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Backward,
    Forward,
}

/// The atoms on one side of each pivot, nearest first.
#[derive(Default)]
struct Runs {
    atoms: Vec<u32>,
    /// How many of them each pivot has.
    lengths: Vec<u32>,
    /// Each frame that reaches this side, with the position in `atoms` of its farthest.
    picks: Picks,
}

impl Runs {
    /// Notes that a frame takes `length` atoms from the last pivot; `atom` names the one at a distance.
    fn reach(&mut self, frame: u32, length: u32, atom: impl Fn(u32) -> u32) {
        if let (Some(held), 1..) = (self.lengths.last_mut(), length) {
            self.picks.push((frame, self.atoms.len() as u32 - *held + length - 1));
            self.atoms.extend((*held..length).map(atom));
            *held = length.max(*held);
        }
    }
}

fn split_at_pivots(ranges: impl Iterator<Item = Range<u32>>) -> [(Direction, Runs); 2] {
    let (mut before, mut after) = (Runs::default(), Runs::default());
    let mut current = None;
    for (frame, range) in (0..).zip(ranges).filter(|(_, range)| !range.is_empty()) {
        let pivot = match current {
            Some(pivot) if range.start < pivot && pivot <= range.end => pivot,
            // As far forward as can be, so that it serves the most frames.
            _ => {
                before.lengths.push(0);
                after.lengths.push(0);
                *current.insert(range.end)
            }
        };
        before.reach(frame, pivot - range.start, |distance| pivot - 1 - distance);
        after.reach(frame, range.end - pivot, |distance| pivot + distance);
    }
    [(Direction::Backward, before), (Direction::Forward, after)]
}

/// Merges each state with all those before it in its run.
///
/// An accumulator cannot read its own groups, so this works in whole passes: merge neighbours in pairs, scan the pairs,
/// and fill in between. Each level has half the states of the last.
fn scan(aggregation: &Aggregation, states: &ArrayRef, lengths: &[u32], direction: Direction) -> Result<ArrayRef> {
    if lengths.iter().all(|length| *length <= 1) {
        return Ok(states.clone());
    }
    let [mut firsts, mut seconds, mut whole_pairs, mut unpaired] = <[Picks; 4]>::default();
    let (mut first_state, mut first_pair) = (0, 0);
    for &length in lengths {
        for position in 0..length {
            let (state, pair) = (first_state + position, first_pair + position / 2);
            if position % 2 == 1 {
                firsts.push((pair, state - 1));
                seconds.push((pair, state));
                whole_pairs.push((state, pair));
            } else {
                whole_pairs.extend((position > 0).then(|| (state, pair - 1)));
                unpaired.push((state, state));
            }
        }
        (first_state, first_pair) = (first_state + length, first_pair + length / 2);
    }
    let combine = |groups: u32, mut sources: [(&ArrayRef, Picks); 2]| {
        if direction == Direction::Backward {
            sources.reverse();
        }
        let mut accumulator = aggregation.accumulator()?;
        for (states, picks) in sources {
            aggregation.merge(&mut *accumulator, groups as usize, states, picks)?;
        }
        accumulator.state(groups as usize)
    };
    let pairs = combine(first_pair, [(states, firsts), (states, seconds)])?;
    let halves = lengths.iter().map(|length| length / 2).filter(|half| *half > 0).collect_vec();
    let scanned_pairs = scan(aggregation, &pairs, &halves, direction)?;
    combine(first_state, [(&scanned_pairs, whole_pairs), (states, unpaired)])
}
