//! The `~` operators and the `regexp_*` functions.

use std::ops::Range;
use std::rc::Rc;

use arrow::array::ArrayRef;
use oribi_types::{Result, Value, bail};

use super::regex::{Flags, Regex};
use crate::kernel::{Call, Kernel};
use crate::registry::Registry;
use crate::scalar::string::{Allowance, length, offset_of};
use crate::set::rows;

pub fn register(r: &mut Registry) {
    for ty in ["text", "bpchar", "name"] {
        r.scalar(format!("~({ty}, text) -> bool"), |c| operator(c, true, ""));
        r.scalar(format!("!~({ty}, text) -> bool"), |c| operator(c, false, ""));
        r.scalar(format!("~*({ty}, text) -> bool"), |c| operator(c, true, "i"));
        r.scalar(format!("!~*({ty}, text) -> bool"), |c| operator(c, false, "i"));
    }
    r.scalar("substring(text, text) -> text", |c| c.map2(substring));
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
                let found = regex.matches(text, 0).take(if flags.global { usize::MAX } else { 1 });
                rows(found.map(|found| captured(&regex, text, found?).map(Value::List)).collect::<Result<_>>()?)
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
    let (texts, patterns, flags) = (call.reader::<&str>(0), call.reader::<&str>(1), call.optional::<&str>(flags));
    move |row| Ok((texts.get(row), compile(function, patterns.get(row), flags(row))?))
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
fn matches_from<'a>(regex: &'a Regex, text: &'a str, start: usize) -> impl Iterator<Item = Result<Range<usize>>> {
    let beyond = start > 1 && start - 1 > length(text) as usize;
    regex.matches(text, offset_of(text, start - 1)).filter(move |_| !beyond)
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

/// What a group took of a match. The first group of a pattern that has none is the whole match.
fn group(regex: &Regex, text: &str, found: Range<usize>, group: usize) -> Result<Option<Range<usize>>> {
    if group == 0 || (group == 1 && regex.groups() == 0) {
        return Ok(Some(found));
    }
    Ok(regex.captures(text, found)?.get(group).cloned().flatten())
}

fn substring<'a>(text: &'a str, pattern: &str) -> Result<Option<&'a str>> {
    let regex = Regex::cached(pattern, Flags::default())?;
    let Some(found) = regex.matches(text, 0).next().transpose()? else { return Ok(None) };
    Ok(group(&regex, text, found, 1)?.map(|range| &text[range]))
}

/// The text of each group, or of the whole match if there are none.
fn captured(regex: &Regex, text: &str, found: Range<usize>) -> Result<Vec<Value>> {
    let groups = regex.captures(text, found)?.into_iter().skip(regex.groups().min(1));
    Ok(groups.map(|range| range.map_or(Value::Null, |range| Value::Text(text[range].into()))).collect())
}

fn first_match<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let subjects = subjects(call, "regexp_match", 2);
    call.map_rows(|row| {
        let (text, regex) = subjects(row)?;
        regex.matches(text, 0).next().map(|found| captured(&regex, text, found?)).transpose()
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
        let wanted =
            matches_from(&regex, text, start).enumerate().find(|(index, found)| index + 1 == n || found.is_err());
        let Some((_, found)) = wanted else { return Ok(None) };
        Ok(group(&regex, text, found?, subexpr)?.map(|range| (text, range)))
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
    let [texts, patterns, replacements] = [0, 1, 2].map(|argument| call.reader::<&str>(argument));
    let positional = call.types.get(3).is_some_and(|ty| ty.is_integer());
    let flags = call.optional::<&str>(if positional { 5 } else { 3 });
    let (start, n) = (setting(call, if positional { 3 } else { usize::MAX }, "start", 1), setting(call, 4, "n", 0));
    let mut allowance = Allowance::default();
    call.write_rows(|row, out| {
        let (text, start, flags) = (texts.get(row), start(row)?, Flags::parse(flags(row).unwrap_or_default())?);
        // Which match to replace; zero for all.
        let n = if call.arguments.len() > 4 { n(row)? } else { usize::from(!flags.global) };
        let regex = Regex::cached(patterns.get(row), flags)?;
        let mut copied = 0;
        for (index, found) in matches_from(&regex, text, start).take(if n == 0 { usize::MAX } else { n }).enumerate() {
            let found = found?;
            if n == 0 || index + 1 == n {
                out.push_str(&text[copied..found.start]);
                copied = found.end;
                substitute(&regex, text, found, replacements.get(row), &mut |piece| {
                    allowance.spend(piece.len()).map(|()| out.push_str(piece))
                })?;
            }
        }
        out.push_str(&text[copied..]);
        Ok(())
    })
}

/// Writes the replacement, in which `\1` to `\9` stand for groups and `\&` for the whole match.
fn substitute(
    regex: &Regex,
    text: &str,
    found: Range<usize>,
    mut replacement: &str,
    write: &mut dyn FnMut(&str) -> Result<()>,
) -> Result<()> {
    let mut captures = Vec::new();
    while let Some((plain, escape)) = replacement.split_once('\\') {
        write(plain)?;
        let (piece, skip) = match escape.as_bytes().first() {
            Some(b'&') => (&text[found.clone()], 1),
            Some(digit @ b'1'..=b'9') => {
                if captures.is_empty() {
                    captures = regex.captures(text, found.clone())?;
                }
                (captures.get(usize::from(digit - b'0')).cloned().flatten().map_or("", |range| &text[range]), 1)
            }
            next => ("\\", usize::from(next == Some(&b'\\'))),
        };
        write(piece)?;
        replacement = &escape[skip..];
    }
    write(replacement)
}
