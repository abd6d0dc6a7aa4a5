//! The grammar of PostgreSQL's "advanced" regular expressions.

use std::rc::Rc;

use oribi_types::Result;
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange, Look};

use super::escape::{Escape, class_of};
use super::tree::{Kind, Node, Preference, Set};
use super::{Flags, invalid, too_complex};

/// Each character becomes a node, at least for a moment.
const MAX_PATTERN_BYTES: usize = 1 << 20;
/// Parentheses within parentheses; each level recurses.
const MAX_DEPTH: usize = 100;
/// Quantifiers, groups and back references: the places where a match may have to be divided, each of which recurses.
const MAX_CHOICES: usize = 1000;
/// The longest group whose pattern is copied into each reference to it.
const MAX_OUTLINED_BYTES: usize = 256;
/// The largest count in `{m,n}`.
const MAX_COUNT: usize = 255;

pub struct Parsed {
    pub root: Node,
    pub groups: usize,
    pub ignore_case: bool,
}

pub fn parse(pattern: &str, flags: Flags) -> Result<Parsed> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(too_complex());
    }
    let mut parser = Parser { rest: pattern, flags, closed: vec![None], depth: 0, choices: 0, in_lookaround: false };
    parser.options()?;
    let root = if parser.flags.literal {
        Node::sequence(parser.rest.chars().map(|c| parser.character(c)).collect())
    } else {
        let root = parser.alternatives()?;
        if !parser.rest.is_empty() {
            return Err(invalid("parentheses () not balanced"));
        }
        root
    };
    Ok(Parsed { root, groups: parser.closed.len() - 1, ignore_case: parser.flags.ignore_case })
}

pub struct Parser<'a> {
    pub rest: &'a str,
    flags: Flags,
    /// For each group so far, by number, its outline once it has ended and so may be referred to.
    pub closed: Vec<Option<Rc<Node>>>,
    depth: usize,
    choices: usize,
    in_lookaround: bool,
}

struct Quantifier {
    min: usize,
    max: Option<usize>,
    /// `{m}` leaves this to its atom.
    preference: Option<Preference>,
}

fn leaf(kind: Kind) -> Node {
    Node::new(kind, None)
}

impl Parser<'_> {
    pub fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// A leading `***=`, `***:` or `(?flags)`.
    fn options(&mut self) -> Result<()> {
        self.flags.literal = self.flags.literal || self.eat("***=");
        if self.flags.literal {
            return Ok(());
        }
        self.eat("***:");
        if self.rest.strip_prefix("(?").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic())) {
            self.eat("(?");
            while !self.eat(")") {
                if !self.next().map_or(Ok(false), |letter| self.flags.set(letter))? {
                    return Err(invalid("invalid embedded option"));
                }
            }
        }
        Ok(())
    }

    fn skip_comments(&mut self) {
        loop {
            if self.flags.expanded {
                self.rest = self.rest.trim_ascii_start();
            }
            let end = match () {
                () if self.flags.expanded && self.eat("#") => '\n',
                () if self.eat("(?#") => ')',
                () => return,
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn count_choice(&mut self) -> Result<()> {
        self.choices += 1;
        if self.choices > MAX_CHOICES { Err(too_complex()) } else { Ok(()) }
    }

    fn alternatives(&mut self) -> Result<Node> {
        let (mut branches, mut parts) = (Vec::new(), Vec::new());
        loop {
            self.skip_comments();
            if self.eat("|") {
                branches.push(Node::sequence(std::mem::take(&mut parts)));
            } else if self.rest.is_empty() || self.rest.starts_with(')') {
                break;
            } else {
                parts.push(self.part()?);
            }
        }
        if branches.is_empty() {
            return Ok(Node::sequence(parts));
        }
        branches.push(Node::sequence(parts));
        Ok(Node::new(Kind::Alternatives(branches), Some(Preference::Longest)))
    }

    /// A constraint, or an atom with its quantifier.
    fn part(&mut self) -> Result<Node> {
        if self.quantifier()?.is_some() {
            return Err(invalid("quantifier operand invalid"));
        }
        let at_newline = self.flags.anchor_at_newline;
        let assertion = |look| Ok(leaf(Kind::Assertion(look)));
        for (opening, behind, wanted) in
            [("(?=", false, true), ("(?!", false, false), ("(?<=", true, true), ("(?<!", true, false)]
        {
            if self.eat(opening) {
                let outer = std::mem::replace(&mut self.in_lookaround, true);
                let inner = Box::new(self.parenthesized()?);
                self.in_lookaround = outer;
                return Ok(leaf(Kind::Lookaround { behind, wanted, inner }));
            }
        }
        let atom = match self.next().expect("a part is parsed where text is left") {
            '^' => return assertion(if at_newline { Look::StartLF } else { Look::Start }),
            '$' => return assertion(if at_newline { Look::EndLF } else { Look::End }),
            '[' if self.eat("[:<:]]") => return assertion(Look::WordStartAscii),
            '[' if self.eat("[:>:]]") => return assertion(Look::WordEndAscii),
            '[' => {
                let negated = self.eat("^");
                let members = self.bracket()?;
                self.set(members, negated)
            }
            '.' => self.set(ClassUnicode::empty(), true),
            '(' if self.eat("?:") || self.in_lookaround => self.parenthesized()?,
            '(' => {
                let (number, start) = (self.closed.len(), self.rest.len());
                self.closed.push(None);
                self.count_choice()?;
                let inner = self.parenthesized()?;
                let is_short = start - self.rest.len() <= MAX_OUTLINED_BYTES;
                self.closed[number] = Some(Rc::new(if is_short { inner.outline() } else { Node::anything() }));
                leaf(Kind::Group(number, Box::new(inner)))
            }
            '\\' => match self.escape()? {
                Escape::Character(c) => self.character(c),
                Escape::Class(class) => self.set(class, false),
                Escape::Assertion(look) => return assertion(look),
                Escape::BackReference(number) => {
                    let outline = self.closed.get(number).cloned().flatten().filter(|_| !self.in_lookaround);
                    self.count_choice()?;
                    leaf(Kind::BackReference(number, outline.ok_or_else(|| invalid("invalid backreference number"))?))
                }
            },
            c => self.character(c),
        };
        self.skip_comments();
        let Some(Quantifier { min, max, preference }) = self.quantifier()? else { return Ok(atom) };
        self.count_choice()?;
        Ok(match max {
            Some(0) => Node::sequence(Vec::new()),
            _ => Node::new(Kind::Repeat { inner: Box::new(atom), min, max }, preference),
        })
    }

    fn parenthesized(&mut self) -> Result<Node> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(too_complex());
        }
        let inner = self.alternatives()?;
        self.depth -= 1;
        if self.eat(")") { Ok(inner) } else { Err(invalid("parentheses () not balanced")) }
    }

    fn quantifier(&mut self) -> Result<Option<Quantifier>> {
        let is_bound = self.rest.strip_prefix('{').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let (min, max, ranges) = match () {
            () if self.eat("*") => (0, None, true),
            () if self.eat("+") => (1, None, true),
            () if self.eat("?") => (0, Some(1), true),
            () if is_bound && self.eat("{") => {
                let min = self.digits(10, usize::MAX).map_or(0, |min| min as usize);
                let ranges = self.eat(",");
                let max = if ranges { self.digits(10, usize::MAX).map(|max| max as usize) } else { Some(min) };
                if self.rest.is_empty() {
                    return Err(invalid("braces {} not balanced"));
                }
                if !self.eat("}") || !(min..=MAX_COUNT).contains(&max.unwrap_or(min)) {
                    return Err(invalid("invalid repetition count(s)"));
                }
                (min, max, ranges)
            }
            () => return Ok(None),
        };
        let preference = if self.eat("?") { Preference::Shortest } else { Preference::Longest };
        Ok(Some(Quantifier { min, max, preference: ranges.then_some(preference) }))
    }

    fn character(&self, c: char) -> Node {
        if self.flags.ignore_case && c.is_ascii_alphabetic() {
            return self.set(class_of(&[(c, c)]), false);
        }
        leaf(Kind::Literal(c.into()))
    }

    fn set(&self, mut members: ClassUnicode, negated: bool) -> Node {
        if self.flags.ignore_case {
            let listed = Set::new(members.clone());
            for (lower, upper) in ('a'..='z').zip('A'..='Z').filter(|(a, b)| listed.contains(*a) || listed.contains(*b))
            {
                members.union(&class_of(&[(lower, lower), (upper, upper)]));
            }
        }
        if negated {
            if self.flags.stop_at_newline {
                members.push(ClassUnicodeRange::new('\n', '\n'));
            }
            members.negate();
        }
        leaf(Kind::Set(Set::new(members)))
    }
}
