//! Functions on character strings. Letters have a case only within ASCII, as in PostgreSQL's `C` locale.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ByteView, LargeStringArray, MAX_INLINE_VIEW_LEN, StringViewArray};
use arrow::buffer::OffsetBuffer;
use memchr::memmem;
use oribi_types::{Result, bail};
use unicode_normalization::UnicodeNormalization;

use crate::kernel::{Call, check_length};
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.scalar("length(text) -> int4", lengths).alias("char_length").alias("character_length");
    r.scalar("length(bpchar) -> int4", |c| c.map1(|text: &str| length(text.trim_end_matches(' '))))
        .alias("char_length")
        .alias("character_length");
    for ty in ["text", "bpchar"] {
        r.scalar(format!("octet_length({ty}) -> int4"), |c| c.map1(|text: &str| text.len() as i32));
    }
    r.scalar("bit_length(text) -> int4", |c| c.map1(|text: &str| text.len() as i64 * 8));
    r.scalar("ascii(text) -> int4", |c| c.map1(|text: &str| text.chars().next().map_or(0, |first| first as i32)));
    r.scalar("chr(int4) -> text", |c| c.map1(character));

    r.scalar("strpos(text, text) -> int4", |c| {
        c.map2(|text: &str, part: &str| find(text, part).map_or(0, |offset| length(&text[..offset]) + 1))
    })
    .alias("position");
    r.scalar("starts_with(text, text) -> bool", |c| c.map2(|text: &str, start: &str| text.starts_with(start)))
        .alias("^@");

    r.scalar("substring(text, int4) -> text", substring).alias("substr");
    r.scalar("substring(text, int4, int4) -> text", substring).alias("substr");
    r.scalar("left(text, int4) -> text", |c| {
        let count = c.reader::<i32>(1);
        c.map_slices(|row, text| Ok(&text[..split_point(text, count.get(row), count.get(row) < 0)]))
    });
    r.scalar("right(text, int4) -> text", |c| {
        let count = c.reader::<i32>(1);
        c.map_slices(|row, text| Ok(&text[split_point(text, count.get(row), count.get(row) >= 0)..]))
    });
    for parameters in ["text", "text, text"] {
        r.scalar(format!("btrim({parameters}) -> text"), |c| trim(c, true, true));
        r.scalar(format!("ltrim({parameters}) -> text"), |c| trim(c, true, false));
        r.scalar(format!("rtrim({parameters}) -> text"), |c| trim(c, false, true));
    }
    r.scalar("split_part(text, text, int4) -> text", |c| {
        let (delimiter, field) = (c.reader::<&str>(1), c.reader::<i32>(2));
        c.map_slices(|row, text| split_part(text, delimiter.get(row), field.get(row)))
    });

    r.scalar("lower(text) -> text", |c| recase(c, <[u8]>::make_ascii_lowercase));
    r.scalar("upper(text) -> text", |c| recase(c, <[u8]>::make_ascii_uppercase));
    r.scalar("initcap(text) -> text", |c| edit(c, capitalize));
    r.scalar("reverse(text) -> text", |c| c.map1(|text: &str| text.chars().rev().collect::<String>()));
    r.scalar("normalize(text, text = 'NFC') -> text", |c| c.map2(normalize));
    r.scalar("is_normalized(text, text = 'NFC') -> bool", |c| {
        c.map2(|text: &str, form: &str| normalize(text, form).map(|normal| normal == text))
    });
    r.scalar("replace(text, text, text) -> text", replace);
    r.scalar("translate(text, text, text) -> text", |c| c.map3(translate));
    r.scalar("repeat(text, int4) -> text", |c| {
        let (texts, counts) = (c.reader::<&str>(0), c.reader::<i32>(1));
        c.write_growing(|row, out, allowance| {
            let (text, times) = (texts.get(row), counts.get(row).max(0) as usize);
            allowance.spend(text.len() * times).map(|()| *out = text.repeat(times))
        })
    })
    .sized_by(1..2);
    for parameters in ["text, int4", "text, int4, text"] {
        r.scalar(format!("lpad({parameters}) -> text"), |c| pad(c, true)).sized_by(1..2);
        r.scalar(format!("rpad({parameters}) -> text"), |c| pad(c, false)).sized_by(1..2);
    }
    r.scalar("overlay(text, text, int4) -> text", overlay);
    r.scalar("overlay(text, text, int4, int4) -> text", overlay);
}

pub fn length(text: &str) -> i32 {
    (if text.is_ascii() { text.len() } else { text.chars().count() }) as i32
}

/// A column's strings mostly lie side by side, so one look at the bytes ahead shows that many are ASCII.
fn lengths(call: &Call) -> Result<ArrayRef> {
    const REACH_BYTES: usize = 4096;
    /// Strings further apart than this were selected from among others.
    const MAX_GAP_BYTES: usize = 64;
    let texts = call.array(0)?;
    let (texts, mut ascii, mut previous_end, mut next_look) = (texts.as_string_view(), (0, 0..0), 0, 0);
    call.map_rows(|row| {
        let ByteView { length: bytes, buffer_index, offset, .. } = texts.views()[row].into();
        let (start, end) = (offset as usize, offset as usize + bytes as usize);
        if bytes > MAX_INLINE_VIEW_LEN {
            let follows = start.wrapping_sub(std::mem::replace(&mut previous_end, end)) <= MAX_GAP_BYTES;
            if buffer_index == ascii.0 && ascii.1.start <= start && end <= ascii.1.end {
                return bytes as i32;
            } else if follows && (buffer_index != ascii.0 || start >= next_look) {
                let buffer = &texts.data_buffers()[buffer_index as usize];
                next_look = buffer.len().min(end + REACH_BYTES);
                ascii = (buffer_index, if buffer[start..next_look].is_ascii() { start..next_look } else { 0..0 });
            }
        }
        length(texts.value(row))
    })
}

/// The byte offset after `count` characters, or the end.
pub fn offset_of(text: &str, count: usize) -> usize {
    match text.as_bytes().get(..count) {
        None => text.len(),
        Some(start) if start.is_ascii() => count,
        Some(_) => text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset),
    }
}

/// The byte offset that is the absolute `count` of characters from one end.
fn split_point(text: &str, count: i32, from_end: bool) -> usize {
    let count = count.unsigned_abs() as usize;
    offset_of(text, if from_end { (length(text) as usize).saturating_sub(count) } else { count })
}

fn find(text: &str, part: &str) -> Option<usize> {
    const SHORT_TEXT_BYTES: usize = 128;
    match part.as_bytes() {
        [only] => memchr::memchr(*only, text.as_bytes()),
        // Preparing a search takes longer than trying each place in a short text.
        [first, rest @ ..] if text.len() <= SHORT_TEXT_BYTES => memchr::memchr_iter(*first, text.as_bytes())
            .find(|at| text.len() - at > rest.len() && text.as_bytes()[at + 1..].iter().zip(rest).all(|(a, b)| a == b)),
        part => memmem::find(text.as_bytes(), part),
    }
}

/// How many units to skip and then to take, for a one-based `start` that may lie before the string.
pub fn span(start: i32, length: Option<i32>) -> Result<(usize, usize)> {
    let skip = i64::from(start) - 1;
    let take = match length {
        Some(..0) => bail!(SubstringError, "negative substring length not allowed"),
        Some(length) => (i64::from(length) + skip.min(0)).max(0) as usize,
        None => usize::MAX,
    };
    Ok((skip.max(0) as usize, take))
}

/// How many units `overlay` keeps at the start, and how many come before those that it keeps at the end.
pub fn overlay_span(start: i32, length: i32) -> Result<(usize, usize)> {
    let (_, kept) = span(1, Some(start.saturating_sub(1)))?;
    let Some(end) = start.checked_add(length) else { bail!(NumericValueOutOfRange, "integer out of range") };
    Ok((kept, span(end, None)?.0))
}

fn character(code: i32) -> Result<String> {
    match char::from_u32(code as u32) {
        _ if code < 0 => bail!(InvalidParameterValue, "character number must be positive"),
        Some('\0') => bail!(ProgramLimitExceeded, "null character not permitted"),
        Some(character) => Ok(character.into()),
        None => bail!(ProgramLimitExceeded, "requested character not valid for encoding: {code}"),
    }
}

fn substring<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (start, length) = (call.reader::<i32>(1), call.optional::<i32>(2));
    call.map_slices(|row, text| {
        let (skip, take) = span(start.get(row), length(row))?;
        let rest = &text[offset_of(text, skip)..];
        Ok(&rest[..offset_of(rest, take)])
    })
}

fn trim<'a>(call: &'a Call<'a>, start: bool, end: bool) -> Result<ArrayRef> {
    let characters = call.optional::<&str>(1);
    call.map_slices(|row, text| {
        let characters = characters(row);
        let unwanted = |c: char| characters.map_or(c == ' ', |characters| characters.contains(c));
        let text = if start { text.trim_start_matches(unwanted) } else { text };
        Ok(if end { text.trim_end_matches(unwanted) } else { text })
    })
}

/// The parts between the occurrences of a delimiter; the whole text, if that is empty.
pub fn split<'a>(text: &'a str, delimiter: &str) -> impl Iterator<Item = &'a str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = find(text, delimiter).filter(|_| !delimiter.is_empty());
        rest = end.map(|end| &text[end + delimiter.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

fn split_part<'a>(text: &'a str, delimiter: &str, field: i32) -> Result<&'a str> {
    let index = match field {
        0 => bail!(InvalidParameterValue, "field position must not be zero"),
        1.. => Some(field as usize - 1),
        _ => split(text, delimiter).count().checked_sub(field.unsigned_abs() as usize),
    };
    Ok(index.and_then(|index| split(text, delimiter).nth(index)).unwrap_or_default())
}

/// Changes the case of all the strings side by side, which vector instructions can do.
fn recase(call: &Call, change: fn(&mut [u8])) -> Result<ArrayRef> {
    let texts = call.array(0)?;
    let (texts, mut bytes) = (texts.as_string_view(), Vec::new());
    let offsets = OffsetBuffer::from_lengths(texts.lengths().map(|length| length as usize));
    bytes.reserve_exact(offsets[texts.len()] as usize);
    texts.bytes_iter().for_each(|text| bytes.extend_from_slice(text));
    change(&mut bytes);
    Ok(Arc::new(StringViewArray::from(&LargeStringArray::try_new(offsets, bytes.into(), texts.nulls().cloned())?)))
}

/// Changes a copy of each string.
fn edit<'a>(call: &'a Call<'a>, change: fn(&mut String)) -> Result<ArrayRef> {
    let texts = call.reader::<&str>(0);
    call.write_rows(|row, out| {
        out.push_str(texts.get(row));
        change(out);
        Ok(())
    })
}

fn capitalize(text: &mut String) {
    let mut in_word = false;
    let recase = |c: char| match std::mem::replace(&mut in_word, c.is_ascii_alphanumeric()) {
        true => c.to_ascii_lowercase(),
        false => c.to_ascii_uppercase(),
    };
    *text = text.chars().map(recase).collect();
}

fn normalize(text: &str, form: &str) -> Result<String> {
    Ok(match form.to_ascii_uppercase().as_str() {
        "NFC" => text.nfc().collect(),
        "NFD" => text.nfd().collect(),
        "NFKC" => text.nfkc().collect(),
        "NFKD" => text.nfkd().collect(),
        _ => bail!(InvalidParameterValue, "invalid normalization form: {form}"),
    })
}

fn replace<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let [texts, old, new] = [0, 1, 2].map(|argument| call.reader::<&str>(argument));
    call.write_growing(|row, out, allowance| {
        for (index, part) in split(texts.get(row), old.get(row)).enumerate() {
            if index > 0 {
                allowance.spend(new.get(row).len())?;
                out.push_str(new.get(row));
            }
            out.push_str(part);
        }
        Ok(())
    })
}

fn translate(text: &str, from: &str, to: &str) -> String {
    let translated =
        |c: char| from.chars().position(|source| source == c).map_or(Some(c), |index| to.chars().nth(index));
    text.chars().filter_map(translated).collect()
}

fn pad<'a>(call: &'a Call<'a>, before: bool) -> Result<ArrayRef> {
    let (texts, widths, fills) = (call.reader::<&str>(0), call.reader::<i32>(1), call.optional::<&str>(2));
    call.write_growing(|row, out, allowance| {
        let (text, width) = (texts.get(row), widths.get(row).max(0) as usize);
        let fill = fills(row).unwrap_or(" ");
        // PostgreSQL allows for the widest characters.
        check_length(width * size_of::<char>())?;
        allowance.spend(width * if fill.is_ascii() { 1 } else { size_of::<char>() })?;
        let text = &text[..offset_of(text, width)];
        out.push_str(if before { "" } else { text });
        out.extend(fill.chars().cycle().take(width - length(text) as usize));
        out.push_str(if before { text } else { "" });
        Ok(())
    })
}

fn overlay<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (texts, parts) = (call.reader::<&str>(0), call.reader::<&str>(1));
    let (starts, lengths) = (call.reader::<i32>(2), call.optional::<i32>(3));
    call.write_rows(|row, out| {
        let (text, part) = (texts.get(row), parts.get(row));
        let (kept, resumed) = overlay_span(starts.get(row), lengths(row).unwrap_or_else(|| length(part)))?;
        out.extend([&text[..offset_of(text, kept)], part, &text[offset_of(text, resumed)..]]);
        Ok(())
    })
}
