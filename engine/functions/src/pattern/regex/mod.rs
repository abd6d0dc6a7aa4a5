//! PostgreSQL's regular expressions.
//!
//! They take the longest match where Perl's and Rust's take the first alternative that works: `.|...` matches all of
//! `xyz`. So an automaton of the `regex` family finds whether and where a pattern matches, and [`walk`] settles what
//! each group took, along with the lookaround and back references that an automaton cannot express.

mod direct;
mod escape;
mod parse;
mod tree;
mod walk;

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use oribi_types::{Error, Result, bail, error};
use regex_automata::{Anchored, Input, MatchKind, meta};

use direct::Direct;
use tree::{Node, Preference};
use walk::Walk;

/// Compiled patterns kept by each thread.
const CACHED_PATTERNS: usize = 16;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Flags {
    pub global: bool,
    ignore_case: bool,
    /// `.` and negated sets do not match a newline.
    stop_at_newline: bool,
    /// `^` and `$` also match next to a newline.
    anchor_at_newline: bool,
    /// White space and comments are ignored.
    expanded: bool,
    literal: bool,
}

impl Flags {
    pub fn parse(letters: &str) -> Result<Flags> {
        let mut flags = Flags::default();
        for letter in letters.chars() {
            if letter == 'g' {
                flags.global = true;
            } else if !flags.set(letter)? {
                bail!(InvalidParameterValue, "invalid regular expression option: \"{letter}\"");
            }
        }
        Ok(flags)
    }

    /// Whether the letter is that of an option.
    fn set(&mut self, letter: char) -> Result<bool> {
        match letter {
            'c' | 'i' => self.ignore_case = letter == 'i',
            't' | 'x' => self.expanded = letter == 'x',
            'q' => self.literal = true,
            'm' | 'n' | 'p' | 's' | 'w' => {
                self.stop_at_newline = matches!(letter, 'm' | 'n' | 'p');
                self.anchor_at_newline = matches!(letter, 'm' | 'n' | 'w');
            }
            'b' | 'e' => return Err(Error::unsupported(format!("the regular expression option \"{letter}\""))),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn invalid(problem: &str) -> Error {
    error!(InvalidRegularExpression, "invalid regular expression: {problem}")
}

fn too_complex() -> Error {
    invalid("regular expression is too complex")
}

pub struct Regex {
    source: (String, Flags),
    root: Node,
    groups: usize,
    ignore_case: bool,
    /// Matches wherever the pattern does and, unless the pattern is regular, in other places too.
    automaton: meta::Regex,
    /// The same, but running on to the longest match.
    longest: OnceCell<meta::Regex>,
    direct: Option<Direct>,
}

/// The bytes that a match took, and then those of each group.
pub type Groups = [Option<Range<usize>>];

pub struct Matches<'a> {
    regex: &'a Regex,
    text: &'a str,
    next: Option<usize>,
}

fn automaton(root: &Node, kind: MatchKind) -> Result<meta::Regex> {
    let builder = meta::Builder::new().configure(meta::Config::new().match_kind(kind)).clone();
    builder.build_from_hir(&root.approximation()).map_err(|_| too_complex())
}

impl Regex {
    pub fn cached(pattern: &str, flags: Flags) -> Result<Rc<Regex>> {
        thread_local! {
            /// The most recently used comes first.
            static CACHE: RefCell<Vec<Rc<Regex>>> = const { RefCell::new(Vec::new()) };
        }
        CACHE.with_borrow_mut(|cache| {
            match cache.iter().position(|regex| regex.source.1 == flags && regex.source.0 == pattern) {
                Some(index) => cache[..=index].rotate_right(1),
                None => {
                    cache.insert(0, Rc::new(Regex::new(pattern, flags)?));
                    cache.truncate(CACHED_PATTERNS);
                }
            }
            Ok(cache[0].clone())
        })
    }

    fn new(pattern: &str, flags: Flags) -> Result<Regex> {
        let parse::Parsed { root, groups, ignore_case } = parse::parse(pattern, flags)?;
        let automaton = automaton(&root, MatchKind::LeftmostFirst)?;
        Ok(Regex {
            direct: Direct::new(&root),
            source: (pattern.to_owned(), flags),
            root,
            groups,
            ignore_case,
            automaton,
            longest: OnceCell::new(),
        })
    }

    /// The number of capturing groups.
    pub fn groups(&self) -> usize {
        self.groups
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        if self.root.regular { Ok(self.automaton.is_match(text)) } else { Ok(self.search(text, 0, &mut [])?.is_some()) }
    }

    /// The matches that begin at the byte `from` or later.
    pub fn matches<'a>(&'a self, text: &'a str, from: usize) -> Matches<'a> {
        Matches { regex: self, text, next: Some(from) }
    }

    /// The first match from the byte `from` on. Sets as many of its groups as `groups` has room for.
    fn search(&self, text: &str, from: usize, groups: &mut Groups) -> Result<Option<Range<usize>>> {
        if let Some(direct) = self.direct.as_ref().filter(|direct| direct.is_anchored()) {
            let matched = if from > 0 { Some(false) } else { direct.capture(text, 0..text.len(), groups) };
            if let Some(matched) = matched {
                return Ok(matched.then_some(0..text.len()));
            }
        }
        let Some(found) = self.find(text, from)? else { return Ok(None) };
        if groups.len() > 1
            && self.groups > 0
            && self.direct.as_ref().and_then(|direct| direct.capture(text, found.clone(), groups)).is_none()
        {
            let mut walk = Walk::new(text, self.groups, self.ignore_case);
            walk.dissect(&self.root, found.start, found.end)?;
            groups.iter_mut().zip(walk.captures).for_each(|(group, taken)| *group = taken);
        }
        Ok(Some(found))
    }

    fn find(&self, text: &str, from: usize) -> Result<Option<Range<usize>>> {
        let (mut next, mut walk) = (Some(from), None);
        while let Some(candidate) = next.and_then(|from| self.automaton.search(&Input::new(text).range(from..))) {
            let start = candidate.start();
            if self.root.regular && self.root.preference != Some(Preference::Shortest) {
                let is_longest = self.root.preference.is_none() || candidate.end() == text.len();
                return Ok(Some(start..if is_longest { candidate.end() } else { self.longest_end(text, start)? }));
            }
            let walk = walk.get_or_insert_with(|| Walk::new(text, self.groups, self.ignore_case));
            if let Some(end) = walk.preferred_end(&self.root, start)? {
                return Ok(Some(start..end));
            }
            // When a back reference fails on the empty text before the last character, PostgreSQL looks no further.
            next = after_character(text, start);
            if next == Some(text.len())
                && self.root.has_back_reference
                && walk.spans(std::slice::from_ref(&self.root), start, start)?
            {
                break;
            }
        }
        Ok(None)
    }

    fn longest_end(&self, text: &str, start: usize) -> Result<usize> {
        let longest = match self.longest.get() {
            Some(longest) => longest,
            None => automaton(&self.root, MatchKind::All).map(|built| self.longest.get_or_init(|| built))?,
        };
        let found = longest.search_half(&Input::new(text).range(start..).anchored(Anchored::Yes));
        found.map(|found| found.offset()).ok_or_else(|| Error::internal("two automata of one pattern disagree"))
    }
}

impl Matches<'_> {
    /// The next match. `groups` gets it too, and then what each group took of it; groups that the pattern lacks are
    /// left as they were.
    pub fn next_with(&mut self, groups: &mut Groups) -> Result<Option<Range<usize>>> {
        let Some(from) = self.next.take() else { return Ok(None) };
        let Some(found) = self.regex.search(self.text, from, groups)? else { return Ok(None) };
        self.next = if found.is_empty() { after_character(self.text, found.end) } else { Some(found.end) };
        groups.iter_mut().take(1).for_each(|whole| *whole = Some(found.clone()));
        Ok(Some(found))
    }

    /// Finds nothing if `is_over`.
    pub fn unless(self, is_over: bool) -> Self {
        Matches { next: self.next.filter(|_| !is_over), ..self }
    }
}

impl Iterator for Matches<'_> {
    type Item = Result<Range<usize>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_with(&mut []).transpose()
    }
}

fn after_character(text: &str, position: usize) -> Option<usize> {
    text[position..].chars().next().map(|c| position + c.len_utf8())
}
