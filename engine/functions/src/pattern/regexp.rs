//! The `~` operators and the `regexp_*` functions.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use arrow::array::ArrayRef;
use oribi_types::{Result, Value, bail};

use super::regex::{Flags, Groups, Matches, Regex};
use crate::kernel::{Call, Kernel};
use crate::registry::Registry;
use crate::scalar::string::{length, offset_of};
use crate::set::rows;

pub fn register(r: &mut Registry) {
    for ty in ["text", "bpchar", "name"] {
        r.scalar(format!("~({ty}, text) -> bool"), |c| operator(c, true, ""));
        r.scalar(format!("!~({ty}, text) -> bool"), |c| operator(c, false, ""));
        r.scalar(format!("~*({ty}, text) -> bool"), |c| operator(c, true, "i"));
        r.scalar(format!("!~*({ty}, text) -> bool"), |c| operator(c, false, "i"));
    }
    r.scalar("substring(text, text) -> text", substring);
    r.scalar("regexp_replace(text, text, text) -> text", replace);
    r.scalar("regexp_replace(text, text, text, text) -> text", replace);

    // Each of the trailing parameters may be left out, from the last.
    let families: [(&str, &[&str], &str, Kernel); 7] = [
        ("regexp_like(text, text", &["text"], "bool", like),
        ("regexp_match(text, text", &["text"], "text[]", first_match),
        ("regexp_split_to_array(text, text", &["text"], "text[]", split_to_array),
        ("regexp_count(text, text", &["int4", "text"], "int4", count),
        ("regexp_instr(text, text", &["int4", "int4", "int4", "text", "int4"], "int4", position),
        ("regexp_substr(text, text", &["int4", "int4", "text", "int4"], "text", part),
        ("regexp_replace(text, text, text, int4", &["int4", "text"], "text", replace),
    ];
    for (required, optional, result, kernel) in families {
        for given in 0..=optional.len() {
            r.scalar(format!("{}) -> {result}", [&[required], &optional[..given]].concat().join(", ")), kernel);
        }
    }
    for parameters in ["text, text", "text, text, text"] {
        r.set(format!("regexp_matches({parameters}) -> setof text[]"), |call| {
            call.each(|_, arguments| {
                let [text, pattern, flags] = texts(&arguments);
                let flags = Flags::parse(flags)?;
                let regex = Regex::cached(pattern, flags)?;
                let mut matches = regex.matches(text, 0);
                let found = std::iter::from_fn(|| next_groups(&regex, text, &mut matches).transpose());
                let found = found.take(if flags.global { usize::MAX } else { 1 });
                rows(found.map(|groups| groups.map(Value::List)).collect::<Result<_>>()?)
            })
        });
        r.set(format!("regexp_split_to_table({parameters}) -> setof text"), |call| {
            call.each(|_, arguments| {
                let [text, pattern, flags] = texts(&arguments);
                rows(split(&*compile("regexp_split_to_table", pattern, Some(flags))?, text)?)
            })
        });
    }
}

fn texts(arguments: &[Value]) -> [&str; 3] {
    [0, 1, 2].map(|index| if let Some(Value::Text(text)) = arguments.get(index) { text.as_str() } else { "" })
}

/// For a function that decides itself how many matches it wants.
fn compile(function: &str, pattern: &str, flags: Option<&str>) -> Result<Rc<Regex>> {
    let flags = Flags::parse(flags.unwrap_or_default())?;
    if flags.global {
        bail!(InvalidParameterValue, "{function}() does not support the \"global\" option");
    }
    Regex::cached(pattern, flags)
}

/// Reads the text of each row, and its pattern compiled with the flags at `flags`.
fn subjects<'a>(
    call: &'a Call<'a>,
    function: &'static str,
    flags: usize,
) -> impl Fn(usize) -> Result<(&'a str, Rc<Regex>)> {
    let texts = call.reader::<&str>(0);
    let regexes = patterns(call, flags, move |pattern, flags| compile(function, pattern, flags));
    move |row| Ok((texts.get(row), regexes(row)?))
}

/// What `make` gives for each row's pattern and the flags at `flags`: only once, if those are constant.
fn patterns<'a, T: Clone>(
    call: &'a Call<'a>,
    flags: usize,
    make: impl Fn(&str, Option<&str>) -> Result<T>,
) -> impl Fn(usize) -> Result<T> {
    let is_constant = [1, flags].iter().all(|index| call.arguments.get(*index).is_none_or(|datum| datum.constant));
    let (patterns, flags, first) = (call.reader::<&str>(1), call.optional::<&str>(flags), OnceCell::new());
    move |row| {
        let made = || make(patterns.get(row), flags(row));
        if is_constant { first.get_or_init(made).clone() } else { made() }
    }
}

/// Reads an optional number that has a `least` value, which is also its default.
fn setting<'a>(call: &'a Call<'a>, argument: usize, name: &'static str, least: i32) -> impl Fn(usize) -> Result<usize> {
    let values = call.optional::<i32>(argument);
    move |row| match values(row).unwrap_or(least) {
        value if value < least => bail!(InvalidParameterValue, "invalid value for parameter \"{name}\": {value}"),
        value => Ok(value as usize),
    }
}

/// The matches from a one-based character position on.
fn matches_from<'a>(regex: &'a Regex, text: &'a str, start: usize) -> Matches<'a> {
    let beyond = start > 1 && start - 1 > length(text) as usize;
    regex.matches(text, offset_of(text, start - 1)).unless(beyond)
}

fn operator<'a>(call: &'a Call<'a>, wanted: bool, flags: &str) -> Result<ArrayRef> {
    let flags = Flags::parse(flags)?;
    if let Some(pattern) = call.constant::<&str>(1) {
        let regex = Regex::cached(pattern, flags)?;
        return call.map1(|text: &str| regex.is_match(text).map(|found| found == wanted));
    }
    call.map2(|text: &str, pattern: &str| -> Result<bool> {
        Ok(Regex::cached(pattern, flags)?.is_match(text)? == wanted)
    })
}

fn like<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let subjects = subjects(call, "regexp_like", 2);
    call.map_rows(|row| subjects(row).and_then(|(text, regex)| regex.is_match(text)))
}

/// What a group took of the next match. The first group of a pattern that has none is the whole match.
fn next_group(regex: &Regex, matches: &mut Matches, group: usize) -> Result<Option<Range<usize>>> {
    let group = if group == 1 { regex.groups().min(1) } else { group };
    if group > regex.groups() {
        return Ok(None);
    }
    let groups = if group <= 1 { &mut [None, None][..=group] } else { &mut vec![None; group + 1] };
    Ok(matches.next_with(groups)?.and(groups[group].take()))
}

fn substring<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let subjects = subjects(call, "substring", usize::MAX);
    call.map_rows(|row| -> Result<_> {
        let (text, regex) = subjects(row)?;
        Ok(next_group(&regex, &mut regex.matches(text, 0), 1)?.map(|range| &text[range]))
    })
}

/// The text of each group of the next match, or of the whole match if there are none.
fn next_groups(regex: &Regex, text: &str, matches: &mut Matches) -> Result<Option<Vec<Value>>> {
    let mut groups = vec![None; regex.groups() + 1];
    let value = |range: Option<Range<usize>>| range.map_or(Value::Null, |range| Value::Text(text[range].into()));
    Ok(matches.next_with(&mut groups)?.map(|_| groups.into_iter().skip(regex.groups().min(1)).map(value).collect()))
}

fn first_match<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let subjects = subjects(call, "regexp_match", 2);
    call.map_rows(|row| {
        let (text, regex) = subjects(row)?;
        next_groups(&regex, text, &mut regex.matches(text, 0))
    })
}

/// An empty match splits nothing at either end of the text or right after another match.
fn split(regex: &Regex, text: &str) -> Result<Vec<Value>> {
    let (mut parts, mut start, mut last_end) = (Vec::new(), 0, 0);
    for found in regex.matches(text, 0) {
        let found = found?;
        if found.start < text.len() && found.end > last_end {
            parts.push(Value::Text(text[start..found.start].into()));
            start = found.end;
        }
        last_end = found.end;
    }
    parts.push(Value::Text(text[start..].into()));
    Ok(parts)
}

fn split_to_array<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let subjects = subjects(call, "regexp_split_to_array", 2);
    call.map_rows(|row| subjects(row).and_then(|(text, regex)| split(&regex, text)))
}

fn count<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (subjects, start) = (subjects(call, "regexp_count", 3), setting(call, 2, "start", 1));
    call.map_rows(|row| {
        let (start, (text, regex)) = (start(row)?, subjects(row)?);
        matches_from(&regex, text, start).try_fold(0_i32, |count, found| found.map(|_| count + 1))
    })
}

/// Reads the group of the nth match that each row asks for. The group's number follows the flags.
fn nth_match<'a>(
    call: &'a Call<'a>,
    function: &'static str,
    flags: usize,
) -> impl Fn(usize) -> Result<Option<(&'a str, Range<usize>)>> {
    let (start, n, subexpr) =
        (setting(call, 2, "start", 1), setting(call, 3, "n", 1), setting(call, flags + 1, "subexpr", 0));
    let subjects = subjects(call, function, flags);
    move |row| {
        let (start, n, subexpr, (text, regex)) = (start(row)?, n(row)?, subexpr(row)?, subjects(row)?);
        let mut matches = matches_from(&regex, text, start);
        matches.by_ref().take(n - 1).try_for_each(|found| found.map(drop))?;
        Ok(next_group(&regex, &mut matches, subexpr)?.map(|range| (text, range)))
    }
}

fn position<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (nth_match, end_option) = (nth_match(call, "regexp_instr", 5), setting(call, 4, "endoption", 0));
    call.map_rows(|row| match (end_option(row)?, nth_match(row)?) {
        (option @ 2.., _) => bail!(InvalidParameterValue, "invalid value for parameter \"endoption\": {option}"),
        (_, None) => Ok(0),
        (option, Some((text, range))) => Ok(length(&text[..if option == 0 { range.start } else { range.end }]) + 1),
    })
}

fn part<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let nth_match = nth_match(call, "regexp_substr", 4);
    call.map_rows(|row| nth_match(row).map(|found| found.map(|(text, range)| &text[range])))
}

fn replace<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let [texts, replacements] = [0, 2].map(|argument| call.reader::<&str>(argument));
    let positional = call.types.get(3).is_some_and(|ty| ty.is_integer());
    let regexes = patterns(call, if positional { 5 } else { 3 }, |pattern, flags| {
        let flags = Flags::parse(flags.unwrap_or_default())?;
        Ok((Regex::cached(pattern, flags)?, flags.global))
    });
    let (start, n) = (setting(call, if positional { 3 } else { usize::MAX }, "start", 1), setting(call, 4, "n", 0));
    let constant = call.constant::<&str>(2).map(Replacement::parse);
    let mut groups = Vec::new();
    call.write_growing(|row, out, allowance| {
        let (text, start, given) = (texts.get(row), start(row)?, n(row)?);
        let (regex, global) = regexes(row)?;
        // Which match to replace; zero for all.
        let n = if call.arguments.len() > 4 { given } else { usize::from(!global) };
        let replacement = match &constant {
            Some(constant) => constant,
            None => &Replacement::parse(replacements.get(row)),
        };
        groups.clear();
        groups.resize(replacement.last_group + 1, None);
        let (mut matches, mut copied) = (matches_from(&regex, text, start), 0);
        matches.by_ref().take(n.saturating_sub(1)).try_for_each(|found| found.map(drop))?;
        while let Some(found) = matches.next_with(&mut groups)? {
            out.push_str(&text[copied..found.start]);
            copied = found.end;
            for piece in replacement.pieces(text, &groups).filter(|piece| !piece.is_empty()) {
                allowance.spend(piece.len())?;
                out.push_str(piece);
            }
            if n > 0 {
                break;
            }
        }
        out.push_str(&text[copied..]);
        Ok(())
    })
}

/// A replacement, in which `\1` to `\9` stand for groups and `\&` for the whole match.
struct Replacement<'a> {
    parts: Vec<Part<'a>>,
    last_group: usize,
}

enum Part<'a> {
    Plain(&'a str),
    Group(usize),
}

impl<'a> Replacement<'a> {
    fn parse(mut text: &'a str) -> Self {
        let (mut parts, mut last_group) = (Vec::new(), 0);
        while let Some((plain, escape)) = text.split_once('\\') {
            let (part, skip) = match escape.as_bytes().first() {
                Some(b'&') => (Part::Group(0), 1),
                Some(digit @ b'1'..=b'9') => {
                    last_group = last_group.max(usize::from(digit - b'0'));
                    (Part::Group(usize::from(digit - b'0')), 1)
                }
                next => (Part::Plain("\\"), usize::from(next == Some(&b'\\'))),
            };
            parts.extend([Part::Plain(plain), part]);
            text = &escape[skip..];
        }
        parts.push(Part::Plain(text));
        Replacement { parts, last_group }
    }

    fn pieces(&self, text: &'a str, groups: &Groups) -> impl Iterator<Item = &'a str> {
        self.parts.iter().map(move |part| match part {
            Part::Plain(plain) => plain,
            Part::Group(number) => groups[*number].clone().map_or("", |range| &text[range]),
        })
    }
}
