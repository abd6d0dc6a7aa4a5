//! Matching on the tree itself, by sets of positions.
//!
//! [`Walk::advance`] finds everywhere that a node can end. [`Walk::dissect`] then divides a match among the parts of
//! the pattern, giving each in turn the most (or, if it prefers, the least) that still lets the rest match.

use std::ops::Range;

use foldhash::HashSet;
use oribi_types::Result;

use super::too_complex;
use super::tree::{Kind, Node, Preference, Set, holds};

/// The positions that one search may visit: a fixed allowance, and more for each byte of the text.
const MAX_STEPS: usize = 100_000_000;
const MAX_STEPS_PER_BYTE: usize = 100;
/// How far to look at first for a match that should be short.
const FIRST_WINDOW: usize = 32;

type Captures = Vec<Option<Range<usize>>>;

/// Byte offsets, ascending and distinct.
type Positions = Vec<usize>;

pub struct Walk<'a> {
    text: &'a str,
    pub captures: Captures,
    ignore_case: bool,
    steps_left: usize,
}

fn normalized(mut positions: Positions) -> Positions {
    positions.sort_unstable();
    positions.dedup();
    positions
}

/// The positions with the preferred one last, to be popped first.
fn by_preference(mut positions: Positions, preference: Option<Preference>) -> Positions {
    if preference == Some(Preference::Shortest) {
        positions.reverse();
    }
    positions
}

impl<'a> Walk<'a> {
    pub fn new(text: &'a str, groups: usize, ignore_case: bool) -> Self {
        Walk {
            text,
            captures: vec![None; groups + 1],
            ignore_case,
            steps_left: MAX_STEPS + MAX_STEPS_PER_BYTE * text.len(),
        }
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps_left = self.steps_left.checked_sub(steps + 1).ok_or_else(too_complex)?;
        Ok(())
    }

    /// Where the pattern's match from `start` ends, if it has one.
    pub fn preferred_end(&mut self, root: &Node, start: usize) -> Result<Option<usize>> {
        let window = if root.preference == Some(Preference::Shortest) { FIRST_WINDOW } else { self.text.len() };
        for limit in self.limits(start, window) {
            let mut ends = by_preference(self.advance(root, vec![start], limit)?, root.preference);
            while let Some(end) = ends.pop() {
                if !root.has_back_reference || self.dissect(root, start, end)? {
                    return Ok(Some(end));
                }
            }
        }
        Ok(None)
    }

    /// Ever further places to look up to, so that a short match does not cost a walk to the end of the text.
    fn limits(&self, start: usize, window: usize) -> impl Iterator<Item = usize> + use<> {
        let end = self.text.len();
        std::iter::successors(Some(end.min(start + window)), move |last| {
            (*last < end).then(|| end.min(start + 4 * (last - start)))
        })
    }

    fn can_start(&mut self, node: &Node, start: usize) -> Result<bool> {
        for limit in self.limits(start, FIRST_WINDOW) {
            if !self.advance(node, vec![start], limit)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Where the node can end, up to `limit`, from any of `starts`. A back reference is judged by its outline.
    fn advance(&mut self, node: &Node, mut starts: Positions, limit: usize) -> Result<Positions> {
        if starts.is_empty() {
            return Ok(starts);
        }
        self.spend(starts.len())?;
        let text = self.text;
        let mut step = |width: &dyn Fn(usize) -> Option<usize>| {
            starts.retain_mut(|at| width(*at).map(|width| *at += width).is_some() && *at <= limit);
        };
        match &node.kind {
            Kind::Literal(literal) => step(&|at| text[at..].starts_with(literal).then_some(literal.len())),
            Kind::Set(set) => step(&|at| text[at..].chars().next().filter(|c| set.contains(*c)).map(char::len_utf8)),
            Kind::Assertion(look) => step(&|at| holds(*look, text, at).then_some(0)),
            Kind::Lookaround { behind, wanted, inner } => {
                for at in std::mem::take(&mut starts) {
                    let found = if *behind {
                        let earliest = inner.max_bytes().map_or(0, |reach| at.saturating_sub(reach));
                        self.advance(inner, self.boundaries(earliest, at), at)?.last() == Some(&at)
                    } else {
                        self.can_start(inner, at)?
                    };
                    starts.extend((found == *wanted).then_some(at));
                }
            }
            Kind::BackReference(_, outline) => return self.advance(outline, starts, limit),
            Kind::Group(_, inner) => return self.advance(inner, starts, limit),
            Kind::Sequence(parts) => return self.advance_through(parts, starts, limit),
            Kind::Alternatives(branches) => {
                let mut ends = Vec::new();
                for branch in branches {
                    ends.extend(self.advance(branch, starts.clone(), limit)?);
                }
                starts = normalized(ends);
            }
            Kind::Repeat { inner, min, max } => starts = self.repeat(inner, *min, *max, starts, limit)?,
        }
        self.spend(starts.len())?;
        Ok(starts)
    }

    fn advance_through(&mut self, parts: &[Node], starts: Positions, limit: usize) -> Result<Positions> {
        parts.iter().try_fold(starts, |positions, part| self.advance(part, positions, limit))
    }

    fn boundaries(&self, first: usize, last: usize) -> Positions {
        (first..=last).filter(|at| self.text.is_char_boundary(*at)).collect()
    }

    fn repeat(
        &mut self,
        inner: &Node,
        min: usize,
        max: Option<usize>,
        starts: Positions,
        limit: usize,
    ) -> Result<Positions> {
        let mut frontier = (0..min).try_fold(starts, |positions, _| self.advance(inner, positions, limit))?;
        if let (Kind::Set(set), None) = (&inner.kind, max) {
            return Ok(self.runs(set, &frontier, limit));
        }
        if max.is_some_and(|max| max - min == 1) {
            frontier.extend(self.advance(inner, frontier.clone(), limit)?);
            return Ok(normalized(frontier));
        }
        let mut reached: HashSet<usize> = frontier.iter().copied().collect();
        for _ in min..max.unwrap_or(usize::MAX) {
            frontier = self.advance(inner, frontier, limit)?;
            frontier.retain(|at| reached.insert(*at));
            if frontier.is_empty() {
                break;
            }
        }
        Ok(normalized(reached.into_iter().collect()))
    }

    /// Every position in the runs of members of `set` from `starts`.
    fn runs(&self, set: &Set, starts: &[usize], limit: usize) -> Positions {
        let mut ends = Vec::with_capacity(FIRST_WINDOW);
        for &start in starts {
            if ends.last().is_none_or(|last| *last < start) {
                ends.push(start);
                let members = self.text[start..].char_indices().take_while(|(_, c)| set.contains(*c));
                ends.extend(members.map(|(offset, c)| start + offset + c.len_utf8()).take_while(|end| *end <= limit));
            }
        }
        ends
    }

    pub fn spans(&mut self, parts: &[Node], start: usize, end: usize) -> Result<bool> {
        Ok(self.advance_through(parts, vec![start], end)?.last() == Some(&end))
    }

    /// Sets the groups of a node that can [`advance`](Self::advance) from `start` to `end`. Gives false, with none
    /// of them set, if a back reference then turns out not to match.
    pub fn dissect(&mut self, node: &Node, start: usize, end: usize) -> Result<bool> {
        if !node.needs_dissecting() {
            return Ok(true);
        }
        self.spend(0)?;
        self.captures[node.groups.clone()].fill(None);
        let matched = match &node.kind {
            Kind::BackReference(number, _) => self.captures[*number].clone().is_some_and(|earlier| {
                let (earlier, here) = (&self.text[earlier], &self.text[start..end]);
                if self.ignore_case { earlier.eq_ignore_ascii_case(here) } else { earlier == here }
            }),
            Kind::Group(number, inner) => {
                self.captures[*number] = Some(start..end);
                self.dissect(inner, start, end)?
            }
            Kind::Sequence(parts) => self.dissect_sequence(parts, start, end)?,
            Kind::Alternatives(branches) => self.dissect_alternatives(branches, start, end)?,
            Kind::Repeat { inner, min: min @ 1.., max } if !inner.has_back_reference => {
                let earlier = self.repeat(inner, min - 1, max.map(|max| max - 1), vec![start], end)?;
                self.dissect_last(inner, by_preference(earlier, node.preference), end)?
            }
            Kind::Repeat { inner, min, max } => {
                self.dissect_rounds(inner, *min, max.unwrap_or(usize::MAX), start, end)?
            }
            Kind::Literal(_) | Kind::Set(_) | Kind::Assertion(_) | Kind::Lookaround { .. } => true,
        };
        if !matched {
            self.captures[node.groups.clone()].fill(None);
        }
        Ok(matched)
    }

    fn dissect_sequence(&mut self, parts: &[Node], start: usize, end: usize) -> Result<bool> {
        let (first, rest) = match parts {
            [only] => return self.dissect(only, start, end),
            [first, rest @ ..] if parts.iter().any(Node::needs_dissecting) => (first, rest),
            _ => return Ok(true),
        };
        let mut middles = by_preference(self.advance(first, vec![start], end)?, first.preference);
        while let Some(middle) = middles.pop() {
            if self.spans(rest, middle, end)?
                && self.dissect(first, start, middle)?
                && self.dissect_sequence(rest, middle, end)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn dissect_alternatives(&mut self, branches: &[Node], start: usize, end: usize) -> Result<bool> {
        for branch in branches {
            if self.spans(std::slice::from_ref(branch), start, end)? && self.dissect(branch, start, end)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Only the last round of a repetition is captured, so when one is certain the others need no dividing.
    fn dissect_last(&mut self, inner: &Node, mut starts: Positions, end: usize) -> Result<bool> {
        while let Some(start) = starts.pop() {
            if self.spans(std::slice::from_ref(inner), start, end)? {
                return self.dissect(inner, start, end);
            }
        }
        Ok(false)
    }

    /// Divides the text into rounds, which are empty only where `min` needs them to be.
    fn dissect_rounds(&mut self, inner: &Node, min: usize, max: usize, start: usize, end: usize) -> Result<bool> {
        if start == end && min == 0 {
            // One empty round is better than none, since it sets the groups.
            if inner.preference != Some(Preference::Shortest) && self.spans(std::slice::from_ref(inner), start, end)? {
                self.dissect(inner, start, end)?;
            }
            return Ok(!matches!(inner.kind, Kind::BackReference(number, _) if self.captures[number].is_none()));
        }
        let mut tried = HashSet::default();
        // For each round so far, where it begins and the ends that are left to try.
        let mut rounds = vec![(start, by_preference(self.advance(inner, vec![start], end)?, inner.preference))];
        while let Some((from, ends)) = rounds.last_mut() {
            let (from, Some(to)) = (*from, ends.pop()) else {
                rounds.pop();
                continue;
            };
            let count = rounds.len();
            let needless =
                to == from && (count > min || (count < min && min - count < end - to) || (count == min && to < end));
            if needless || !self.dissect(inner, from, to)? {
                continue;
            }
            if to == end && count >= min {
                return Ok(true);
            }
            if count < max && tried.insert((to, if max == usize::MAX { count.min(min) } else { count })) {
                rounds.push((to, by_preference(self.advance(inner, vec![to], end)?, inner.preference)));
            }
        }
        Ok(false)
    }
}
