//! A short cut to the groups of everyday patterns, such as `^https?://([^/]+)/`.
//!
//! Trying each quantifier's counts in its preferred order divides a match as PostgreSQL does, provided that each piece
//! of the pattern has only one count that is free to vary. In `https?://` the `s?` is not, since `:` is not an `s`.

use std::ops::Range;

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange, Look};

use super::tree::{Kind, Node, Preference, Set, holds};
use crate::scalar::string::offset_of;

/// The counts tried, for each byte of the match, before giving up on the short cut.
const MAX_TRIES_PER_BYTE: usize = 16;

enum Step {
    Literal(String),
    Assertion(Look),
    Open(usize),
    Close(usize),
    Run { set: Set, min: usize, max: usize, greedy: bool },
    Optional { literal: String, greedy: bool },
}

/// Each step, and whether what follows settles it, so that it need only ever take all that it can.
pub struct Direct(Vec<(Step, bool)>);

impl Step {
    /// Whether a step that can take more or less would rather take more.
    fn greed(&self) -> Option<bool> {
        match self {
            Step::Run { min, max, greedy, .. } if min != max => Some(*greedy),
            Step::Optional { greedy, .. } => Some(*greedy),
            _ => None,
        }
    }

    /// The characters that the step can begin with, and whether it must take one.
    fn first(&self) -> Option<(Set, bool)> {
        let initial =
            |text: &str| Set::new(ClassUnicode::new(text.chars().next().map(|c| ClassUnicodeRange::new(c, c))));
        match self {
            Step::Literal(literal) => Some((initial(literal), !literal.is_empty())),
            Step::Optional { literal, .. } => Some((initial(literal), false)),
            Step::Run { set, min, .. } => Some((set.clone(), *min > 0)),
            Step::Assertion(_) | Step::Open(_) | Step::Close(_) => None,
        }
    }
}

fn flatten(node: &Node, steps: &mut Vec<Step>) -> Option<()> {
    let greedy = node.preference != Some(Preference::Shortest);
    let step = match &node.kind {
        Kind::Literal(literal) => Step::Literal(literal.clone()),
        Kind::Set(set) => Step::Run { set: set.clone(), min: 1, max: 1, greedy },
        Kind::Assertion(look) => Step::Assertion(*look),
        Kind::Sequence(parts) => return parts.iter().try_for_each(|part| flatten(part, steps)),
        Kind::Group(number, inner) => {
            steps.push(Step::Open(*number));
            flatten(inner, steps)?;
            Step::Close(*number)
        }
        Kind::Repeat { inner, min, max } => match (&inner.kind, min, max) {
            (Kind::Set(set), ..) => Step::Run { set: set.clone(), min: *min, max: max.unwrap_or(usize::MAX), greedy },
            (Kind::Literal(literal), 0, Some(1)) => Step::Optional { literal: literal.clone(), greedy },
            _ => return None,
        },
        Kind::Lookaround { .. } | Kind::BackReference(..) | Kind::Alternatives(_) => return None,
    };
    steps.push(step);
    Some(())
}

/// Whether the first of `steps` is followed by a character that it cannot take itself.
fn is_settled(steps: &[Step]) -> bool {
    let mut firsts = steps.iter().filter_map(Step::first);
    matches!((firsts.next(), firsts.next()), (Some((own, _)), Some((next, true))) if !own.overlaps(&next))
}

/// A literal is mostly a few bytes, which take less time to compare than to call `memcmp` for.
#[inline]
fn begins_with(text: &str, literal: &str) -> bool {
    text.len() >= literal.len() && text.bytes().zip(literal.bytes()).all(|(a, b)| a == b)
}

/// Whether every step that varies is settled by what follows it, but for a last one that has the piece's preference.
fn has_one_choice(steps: &[Step], preference: Option<Preference>) -> bool {
    let mut varying = (0..steps.len()).filter(|index| steps[*index].greed().is_some());
    varying.next_back().is_none_or(|last| steps[last].greed() == Some(preference != Some(Preference::Shortest)))
        && varying.all(|index| is_settled(&steps[index..]))
}

impl Direct {
    pub fn new(root: &Node) -> Option<Direct> {
        let pieces = if let Kind::Sequence(pieces) = &root.kind { pieces } else { std::slice::from_ref(root) };
        let mut steps = Vec::new();
        for piece in pieces {
            let start = steps.len();
            flatten(piece, &mut steps).filter(|()| has_one_choice(&steps[start..], piece.preference))?;
        }
        let settled: Vec<_> =
            (0..steps.len()).map(|at| steps[at].greed().is_some() && is_settled(&steps[at..])).collect();
        Some(Direct(steps.into_iter().zip(settled).collect()))
    }

    /// Whether the pattern can only match a whole text.
    pub fn is_anchored(&self) -> bool {
        matches!(self.0[..], [(Step::Assertion(Look::Start), _), .., (Step::Assertion(Look::End), _)])
    }

    /// Whether the pattern matches exactly this `span`, or `None` if that takes too many tries to tell.
    /// Sets the groups that `captures` has room for.
    pub fn capture(&self, text: &str, span: Range<usize>, captures: &mut [Option<Range<usize>>]) -> Option<bool> {
        let mut search = Search { text, end: span.end, captures, tries_left: MAX_TRIES_PER_BYTE * (span.len() + 1) };
        let matched = search.run(&self.0, span.start);
        (matched || search.tries_left > 0).then_some(matched)
    }
}

struct Search<'a> {
    text: &'a str,
    end: usize,
    captures: &'a mut [Option<Range<usize>>],
    tries_left: usize,
}

impl Search<'_> {
    /// Whether the steps lead from `at` exactly to the end.
    fn run(&mut self, mut steps: &[(Step, bool)], mut at: usize) -> bool {
        while let [(step, is_settled), rest @ ..] = steps {
            steps = rest;
            let left = &self.text[at..self.end];
            match step {
                Step::Literal(literal) if begins_with(left, literal) => at += literal.len(),
                Step::Assertion(look) if holds(*look, self.text, at) => {}
                Step::Literal(_) | Step::Assertion(_) => return false,
                Step::Open(number) | Step::Close(number) if *number >= self.captures.len() => {}
                Step::Open(number) => self.captures[*number] = Some(at..at),
                Step::Close(number) => self.captures[*number].iter_mut().for_each(|taken| taken.end = at),
                Step::Optional { literal, .. } if *is_settled && begins_with(left, literal) => at += literal.len(),
                Step::Optional { literal, greedy } if begins_with(left, literal) => {
                    return self.try_each([at, at + literal.len()].into_iter(), *greedy, rest);
                }
                Step::Optional { .. } => {}
                Step::Run { set, min, max, greedy } => {
                    let run = &left[..set.span(&left[..offset_of(left, *max)])];
                    self.tries_left = self.tries_left.saturating_sub(run.len());
                    if run.len() < *min || (*min > 1 && run.chars().nth(min - 1).is_none()) {
                        return false;
                    }
                    let longest = at + run.len();
                    let takes_all = *is_settled || matches!(rest, [(Step::Assertion(Look::End), _), ..]);
                    let shortest = if takes_all { longest } else { at + offset_of(run, *min) };
                    if shortest < longest {
                        let text = self.text;
                        return self.try_each(
                            (shortest..longest + 1).filter(|at| text.is_char_boundary(*at)),
                            *greedy,
                            rest,
                        );
                    }
                    at = longest;
                }
            }
        }
        at == self.end
    }

    fn try_each(
        &mut self,
        mut ends: impl DoubleEndedIterator<Item = usize>,
        greedy: bool,
        rest: &[(Step, bool)],
    ) -> bool {
        while let Some(at) = if greedy { ends.next_back() } else { ends.next() } {
            let Some(tries_left) = self.tries_left.checked_sub(1) else { break };
            self.tries_left = tries_left;
            if self.run(rest, at) {
                return true;
            }
        }
        false
    }
}
