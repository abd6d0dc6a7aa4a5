//! Cuts a stream of `COPY` data into rows, by PostgreSQL's rules, without yet looking at their fields.

use std::ops::Range;

use oribi_planner::sql::copy::{CopyFormat, CopyOptions};
use oribi_types::{Error, Result, bail, error};

/// Also what bounds the damage of a quote that is never closed.
const MAX_ROW_BYTES: usize = 256 << 20;
/// The most bytes that decide what one byte means: those of `\.`, CR and LF.
const LOOK_AHEAD: usize = 4;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
pub const BINARY_SIGNATURE: &[u8] = b"PGCOPY\n\xFF\r\n\0";

/// Whole rows, which can be parsed apart from all others.
#[derive(Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    /// The bytes of each row, and the line on which it ends.
    pub rows: Vec<(Range<usize>, u64)>,
}

#[derive(Clone, Copy, PartialEq)]
enum LineEnd {
    Lf,
    Cr,
    CrLf,
}

pub struct Framer {
    format: CopyFormat,
    quote: u8,
    escape: u8,
    block: Block,
    /// Where in the block the unfinished row starts, and how far it has been examined.
    start: usize,
    scanned: usize,
    quoted: bool,
    /// The first line decides it for all.
    line_end: Option<LineEnd>,
    begun: bool,
    /// Whether the marker of the end has been seen.
    ended: bool,
    pub line: u64,
}

impl Framer {
    pub fn new(options: &CopyOptions) -> Framer {
        Framer {
            format: options.format,
            quote: options.quote,
            escape: options.escape,
            block: Block::default(),
            start: 0,
            scanned: 0,
            quoted: false,
            line_end: None,
            begun: false,
            ended: false,
            line: 1,
        }
    }

    /// Takes more data, or with `None` learns that there is no more. Rows before an error can still be taken.
    pub fn feed(&mut self, data: Option<&[u8]>) -> Result<()> {
        let is_binary = self.format == CopyFormat::Binary;
        if self.ended && !is_binary {
            return Ok(());
        }
        let mut bytes = std::mem::take(&mut self.block.bytes);
        bytes.extend_from_slice(data.unwrap_or_default());
        let scanned =
            if is_binary { self.scan_binary(&bytes, data.is_none()) } else { self.scan_text(&bytes, data.is_none()) };
        self.block.bytes = bytes;
        scanned?;
        if self.block.bytes.len() - self.start > MAX_ROW_BYTES {
            let error = error!(ProgramLimitExceeded, "a row of COPY data may have at most {MAX_ROW_BYTES} bytes");
            return Err(if self.quoted { error.with_hint("A quote may not have been closed.") } else { error });
        }
        Ok(())
    }

    /// The bytes of the whole rows that are ready.
    pub fn ready(&self) -> usize {
        self.start
    }

    pub fn take(&mut self) -> Block {
        let rest = Block { bytes: self.block.bytes.split_off(self.start), rows: Vec::new() };
        self.scanned -= std::mem::take(&mut self.start);
        std::mem::replace(&mut self.block, rest)
    }

    fn end_row(&mut self, end: usize, next: usize) {
        self.block.rows.push((self.start..end, self.line));
        (self.start, self.scanned, self.line) = (next, next, self.line + 1);
    }

    fn scan_text(&mut self, bytes: &[u8], is_last: bool) -> Result<()> {
        let limit = if is_last { bytes.len() } else { bytes.len().saturating_sub(LOOK_AHEAD) };
        if !self.begun && limit > 0 {
            self.begun = true;
            if bytes.starts_with(BYTE_ORDER_MARK) {
                (self.start, self.scanned) = (BYTE_ORDER_MARK.len(), BYTE_ORDER_MARK.len());
            } else if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") {
                return Err(error!(CharacterNotInRepertoire, "the data is in UTF-16").with_hint("Save it as UTF-8."));
            }
        }
        let is_csv = self.format == CopyFormat::Csv;
        while self.scanned < limit && !self.ended {
            if is_csv && self.scanned == self.start && self.at_marker_line(&bytes[self.start..]) {
                self.ended = true;
                break;
            }
            let rest = &bytes[self.scanned..limit];
            let found = match (is_csv, self.quoted) {
                (true, true) => memchr::memchr3(self.quote, self.escape, self.counted_end(), rest),
                (true, false) => memchr::memchr3(self.quote, b'\r', b'\n', rest),
                (false, _) => memchr::memchr3(b'\\', b'\r', b'\n', rest),
            };
            match found {
                Some(offset) => self.special(bytes, self.scanned + offset)?,
                None => self.scanned = limit,
            }
        }
        if is_last && !self.ended && self.start < bytes.len() {
            self.end_row(bytes.len(), bytes.len());
        }
        Ok(())
    }

    /// The byte by which lines are counted within quotes.
    fn counted_end(&self) -> u8 {
        if self.line_end == Some(LineEnd::Cr) { b'\r' } else { b'\n' }
    }

    /// In CSV, `\.` ends the data only as a line of its own.
    fn at_marker_line(&self, row: &[u8]) -> bool {
        row.strip_prefix(b"\\.").is_some_and(|rest| self.line_end_at(rest).is_some_and(|found| self.accepts(found)))
    }

    fn line_end_at(&self, bytes: &[u8]) -> Option<LineEnd> {
        match bytes {
            [b'\r', b'\n', ..] if self.line_end != Some(LineEnd::Cr) => Some(LineEnd::CrLf),
            [b'\r', ..] => Some(LineEnd::Cr),
            [b'\n', ..] => Some(LineEnd::Lf),
            _ => None,
        }
    }

    fn accepts(&self, found: LineEnd) -> bool {
        self.line_end.is_none_or(|known| known == found)
    }

    /// Acts on a quote, an escape or a line's end.
    fn special(&mut self, bytes: &[u8], at: usize) -> Result<()> {
        let (byte, next) = (bytes[at], bytes.get(at + 1).copied());
        self.scanned = at + 1;
        if self.quoted {
            if byte == self.escape && (next == Some(self.quote) || next == Some(self.escape)) {
                self.scanned += 1;
            } else if byte == self.quote {
                self.quoted = false;
            } else if byte == self.counted_end() {
                self.line += 1;
            }
        } else if let Some(found) = self.line_end_at(&bytes[at..]) {
            if !self.accepts(found) {
                return Err(self.stray(byte));
            }
            self.line_end = Some(found);
            self.end_row(at, at + if found == LineEnd::CrLf { 2 } else { 1 });
        } else if self.format == CopyFormat::Csv {
            self.quoted = true;
        } else if next == Some(b'.') {
            match self.line_end_at(&bytes[at + 2..]) {
                Some(found) if self.accepts(found) => self.ended = true,
                Some(_) => bail!(BadCopyFileFormat, "end-of-copy marker does not match previous newline style"),
                None => bail!(BadCopyFileFormat, "end-of-copy marker corrupt"),
            }
            if at > self.start {
                self.end_row(at, at);
            }
        } else {
            self.scanned = bytes.len().min(at + 2);
        }
        Ok(())
    }

    fn stray(&self, byte: u8) -> Error {
        let (name, escape) = if byte == b'\r' { ("carriage return", "\\r") } else { ("newline", "\\n") };
        let (kind, remedy) = match self.format {
            CopyFormat::Csv => ("unquoted", "quoted CSV field".to_owned()),
            _ => ("literal", format!("\"{escape}\"")),
        };
        error!(BadCopyFileFormat, "{kind} {name} found in data")
            .with_hint(format!("Use {remedy} to represent {name}, and end all lines alike."))
    }

    fn scan_binary(&mut self, bytes: &[u8], is_last: bool) -> Result<()> {
        if !self.begun {
            match binary_header(bytes)? {
                Some(end) => (self.begun, self.start, self.scanned) = (true, end, end),
                None if is_last => bail!(BadCopyFileFormat, "invalid COPY file header"),
                None => return Ok(()),
            }
        }
        while !self.ended {
            let Some(count) = bytes[self.start..].first_chunk().map(|count| i16::from_be_bytes(*count)) else { break };
            if count == -1 {
                (self.ended, self.start, self.scanned) = (true, self.start + 2, self.start + 2);
                break;
            }
            let mut fields = &bytes[self.start + 2..];
            for _ in 0..count {
                match binary_field(fields)? {
                    Some((_, rest)) => fields = rest,
                    None if is_last => bail!(BadCopyFileFormat, "unexpected EOF in COPY data"),
                    None => return Ok(()),
                }
            }
            self.end_row(bytes.len() - fields.len(), bytes.len() - fields.len());
        }
        match self.start < bytes.len() {
            true if self.ended => bail!(BadCopyFileFormat, "received copy data after EOF marker"),
            true if is_last => bail!(BadCopyFileFormat, "unexpected EOF in COPY data"),
            _ => Ok(()),
        }
    }
}

/// Where the header ends, if it is all there.
fn binary_header(bytes: &[u8]) -> Result<Option<usize>> {
    if !bytes.iter().zip(BINARY_SIGNATURE).all(|(byte, expected)| byte == expected) {
        bail!(BadCopyFileFormat, "COPY file signature not recognized");
    }
    let Some((flags, rest)) = bytes.get(BINARY_SIGNATURE.len()..).and_then(<[u8]>::split_first_chunk) else {
        return Ok(None);
    };
    if u32::from_be_bytes(*flags) >> 16 != 0 {
        bail!(BadCopyFileFormat, "unrecognized critical flags in COPY file header");
    }
    Ok(binary_field(rest)?.map(|(_extension, rest)| bytes.len() - rest.len()))
}

/// A field, which is `None` for NULL, and what follows it.
pub type BinaryField<'a> = (Option<&'a [u8]>, &'a [u8]);

/// The first field of `bytes`, if it is all there.
pub fn binary_field(bytes: &[u8]) -> Result<Option<BinaryField<'_>>> {
    let Some((length, rest)) = bytes.split_first_chunk() else { return Ok(None) };
    match i32::from_be_bytes(*length) {
        -1 => Ok(Some((None, rest))),
        ..-1 => bail!(BadCopyFileFormat, "invalid field size"),
        length => Ok(rest.split_at_checked(length as usize).map(|(field, rest)| (Some(field), rest))),
    }
}
