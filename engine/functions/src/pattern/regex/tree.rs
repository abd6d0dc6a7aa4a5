//! A parsed regular expression.

use std::ops::Range;
use std::rc::Rc;

use regex_automata::util::look;
use regex_syntax::hir::{self, Class, ClassUnicode, Hir, Look};

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    /// `None` where there is no choice of length.
    pub preference: Option<Preference>,
    /// The numbers of the groups within.
    pub groups: Range<usize>,
    pub has_back_reference: bool,
    /// Whether an automaton can match it exactly.
    pub regular: bool,
    /// Whether some part wants another length than the whole does.
    mixed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Preference {
    Longest,
    Shortest,
}

#[derive(Clone)]
pub enum Kind {
    Literal(String),
    Set(Set),
    Assertion(Look),
    Lookaround {
        behind: bool,
        wanted: bool,
        inner: Box<Node>,
    },
    /// With a pattern that matches whatever the group can.
    BackReference(usize, Rc<Node>),
    Group(usize, Box<Node>),
    Sequence(Vec<Node>),
    Alternatives(Vec<Node>),
    Repeat {
        inner: Box<Node>,
        min: usize,
        max: Option<usize>,
    },
}

#[derive(Clone)]
pub struct Set {
    class: ClassUnicode,
    /// A bit for each member within ASCII.
    ascii: u128,
    extent: Extent,
}

/// The sets whose runs can be found without testing each character.
#[derive(Clone, Copy)]
enum Extent {
    All,
    /// All but one ASCII character, as in `[^/]`.
    AllBut(u8),
    Other,
}

impl Set {
    pub fn new(class: ClassUnicode) -> Set {
        let members = class.iter().flat_map(|range| range.start()..=range.end().min('\x7f'));
        let ascii: u128 = members.fold(0, |bits, member| bits | 1 << member as u32);
        let extent = match class.ranges() {
            [all] if (all.start(), all.end()) == ('\0', char::MAX) => Extent::All,
            [_, rest] if ascii.count_zeros() == 1 && rest.start() <= '\u{80}' && rest.end() == char::MAX => {
                Extent::AllBut(ascii.trailing_ones() as u8)
            }
            _ => Extent::Other,
        };
        Set { class, ascii, extent }
    }

    /// The length in bytes of the longest start of `text` that is all members.
    #[inline]
    pub fn span(&self, text: &str) -> usize {
        match self.extent {
            Extent::All => None,
            Extent::AllBut(stop) => memchr::memchr(stop, text.as_bytes()),
            Extent::Other => text.find(|c| !self.contains(c)),
        }
        .unwrap_or(text.len())
    }

    pub fn overlaps(&self, other: &Set) -> bool {
        let mut common = self.class.clone();
        common.intersect(&other.class);
        !common.ranges().is_empty()
    }

    #[inline]
    pub fn contains(&self, c: char) -> bool {
        if c.is_ascii() {
            return self.ascii >> c as u32 & 1 == 1;
        }
        let ranges = self.class.ranges();
        ranges.get(ranges.partition_point(|range| range.end() < c)).is_some_and(|range| range.start() <= c)
    }
}

#[inline]
pub fn holds(assertion: Look, text: &str, at: usize) -> bool {
    match assertion {
        Look::Start => at == 0,
        Look::End => at == text.len(),
        _ => holds_between_characters(assertion, text, at),
    }
}

fn holds_between_characters(assertion: Look, text: &str, at: usize) -> bool {
    let assertion = look::Look::from_repr(assertion.as_repr()).expect("both crates number assertions alike");
    look::LookMatcher::new().matches(assertion, text.as_bytes(), at)
}

impl Node {
    /// The node prefers what its first part with a preference does, unless it has its `own`.
    pub fn new(kind: Kind, own: Option<Preference>) -> Node {
        let parts = match &kind {
            Kind::Group(_, inner) | Kind::Repeat { inner, .. } => std::slice::from_ref(&**inner),
            Kind::Sequence(parts) | Kind::Alternatives(parts) => parts,
            _ => &[],
        };
        let preference = own.or_else(|| parts.iter().find_map(|part| part.preference));
        let spans = parts.iter().map(|part| part.groups.clone()).filter(|span| !span.is_empty());
        let within = spans.reduce(|first, last| first.start..last.end).unwrap_or_default();
        let is_back_reference = matches!(kind, Kind::BackReference(..));
        Node {
            preference,
            groups: if let Kind::Group(number, _) = kind { number..within.end.max(number + 1) } else { within },
            has_back_reference: is_back_reference || parts.iter().any(|part| part.has_back_reference),
            regular: !is_back_reference
                && !matches!(kind, Kind::Lookaround { .. })
                && parts.iter().all(|part| part.regular),
            mixed: parts.iter().any(|part| part.mixed || (part.preference.is_some() && part.preference != preference)),
            kind,
        }
    }

    /// Neighbours with nothing to capture and no conflict of preference choose their length together.
    pub fn sequence(parts: Vec<Node>) -> Node {
        let join = |mut parts: Vec<Node>| {
            if parts.len() == 1 { parts.remove(0) } else { Node::new(Kind::Sequence(parts), None) }
        };
        let (mut pieces, mut run, mut preference) = (Vec::new(), Vec::<Node>::new(), None);
        for part in parts {
            let conflicts = preference.zip(part.preference).is_some_and(|(run, part)| run != part);
            if part.needs_dissecting() || part.mixed || conflicts {
                pieces.extend((!run.is_empty()).then(|| join(std::mem::take(&mut run))));
                pieces.push(part);
                preference = None;
            } else if let (Some(Node { kind: Kind::Literal(text), .. }), Kind::Literal(more)) =
                (run.last_mut(), &part.kind)
            {
                text.push_str(more);
            } else {
                preference = preference.or(part.preference);
                run.push(part);
            }
        }
        pieces.extend((!run.is_empty()).then(|| join(run)));
        join(pieces)
    }

    /// Whether it matters how, and not only whether, the node matches.
    pub fn needs_dissecting(&self) -> bool {
        !self.groups.is_empty() || self.has_back_reference
    }

    /// A regular pattern that matches all that this one does.
    pub fn approximation(&self) -> Hir {
        let repeat = |sub, min: usize, max: Option<usize>| {
            let (min, max) = (min as u32, max.map(|max| max as u32));
            Hir::repetition(hir::Repetition {
                min,
                max,
                greedy: self.preference == Some(Preference::Longest),
                sub: Box::new(sub),
            })
        };
        match &self.kind {
            Kind::Literal(text) => Hir::literal(text.as_bytes()),
            Kind::Set(set) => Hir::class(Class::Unicode(set.class.clone())),
            Kind::Assertion(look) => Hir::look(*look),
            Kind::Lookaround { .. } => Hir::empty(),
            Kind::BackReference(_, outline) => outline.approximation(),
            Kind::Group(_, inner) => inner.approximation(),
            Kind::Sequence(parts) => Hir::concat(parts.iter().map(Node::approximation).collect()),
            Kind::Alternatives(parts) => Hir::alternation(parts.iter().map(Node::approximation).collect()),
            Kind::Repeat { inner, min, max } => repeat(inner.approximation(), *min, *max),
        }
    }

    /// A regular pattern that matches, in any context, whatever text the node can match.
    pub fn outline(&self) -> Node {
        let each = |parts: &[Node]| parts.iter().map(Node::outline).collect();
        let kind = match &self.kind {
            Kind::Literal(_) | Kind::Set(_) => self.kind.clone(),
            Kind::Assertion(_) | Kind::Lookaround { .. } => Kind::Sequence(Vec::new()),
            Kind::BackReference(..) => return Node::anything(),
            Kind::Group(_, inner) => return inner.outline(),
            Kind::Sequence(parts) => Kind::Sequence(each(parts)),
            Kind::Alternatives(parts) => Kind::Alternatives(each(parts)),
            Kind::Repeat { inner, min, max } => Kind::Repeat { inner: Box::new(inner.outline()), min: *min, max: *max },
        };
        Node::new(kind, None)
    }

    pub fn anything() -> Node {
        let any =
            Node::new(Kind::Set(Set::new(ClassUnicode::new([hir::ClassUnicodeRange::new('\0', char::MAX)]))), None);
        Node::new(Kind::Repeat { inner: Box::new(any), min: 0, max: None }, None)
    }

    /// The most bytes that the node can match, if there is a bound.
    pub fn max_bytes(&self) -> Option<usize> {
        match &self.kind {
            Kind::Literal(text) => Some(text.len()),
            Kind::Set(_) => Some(size_of::<char>()),
            Kind::Assertion(_) | Kind::Lookaround { .. } => Some(0),
            Kind::BackReference(..) => None,
            Kind::Group(_, inner) => inner.max_bytes(),
            Kind::Sequence(parts) | Kind::Alternatives(parts) => {
                parts.iter().try_fold(0_usize, |total, part| total.checked_add(part.max_bytes()?))
            }
            Kind::Repeat { inner, max, .. } => inner.max_bytes()?.checked_mul((*max)?),
        }
    }
}
