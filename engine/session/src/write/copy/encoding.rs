//! The `ENCODING` option: UTF-8, or a character set of one byte per character.

use std::borrow::Cow;

use encoding_rs::{Encoding, mem};
use oribi_planner::sql::copy::{CopyFormat, CopyOptions};
use oribi_types::{Error, Result, bail, error};

#[derive(Clone, Copy)]
pub enum Charset {
    Utf8,
    /// The library takes this name to mean Windows-1252, as browsers do.
    Latin1,
    Other(&'static Encoding),
}

impl Charset {
    pub fn of(options: &CopyOptions) -> Result<Charset> {
        let Some(given) = &options.encoding else { return Ok(Charset::Utf8) };
        let name: String = given.to_ascii_lowercase().chars().filter(char::is_ascii_alphanumeric).collect();
        let label = match name.strip_prefix("windows").or(name.strip_prefix("win")) {
            Some(page) => format!("windows-{page}"),
            None => name.replace("latin9", "l9").replace("koi8", "koi8-"),
        };
        match (name.as_str(), Encoding::for_label(label.as_bytes())) {
            ("utf8" | "unicode", _) => Ok(Charset::Utf8),
            _ if !matches!(options.format, CopyFormat::Text | CopyFormat::Csv) => {
                bail!(FeatureNotSupported, "COPY encoding is available only in text and CSV mode")
            }
            ("latin1" | "iso88591", _) => Ok(Charset::Latin1),
            (_, Some(encoding)) if encoding.is_single_byte() => Ok(Charset::Other(encoding)),
            _ => Err(Error::unsupported(format!("encoding \"{given}\""))),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
        let text = match self {
            Charset::Utf8 => return Ok(bytes.into()),
            Charset::Latin1 => mem::decode_latin1(bytes),
            Charset::Other(encoding) => {
                encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
                    error!(UntranslatableCharacter, "the data has a byte that {} does not use", encoding.name())
                })?
            }
        };
        Ok(text.into_owned().into_bytes().into())
    }

    pub fn encode(self, row: &[u8]) -> Result<Cow<'_, [u8]>> {
        let text = || str::from_utf8(row).map_err(Error::internal);
        let (bytes, is_lossy) = match self {
            Charset::Utf8 => (row.into(), false),
            Charset::Latin1 if mem::is_utf8_latin1(row) => (mem::encode_latin1_lossy(text()?), false),
            Charset::Latin1 => (row.into(), true),
            Charset::Other(encoding) => {
                let (bytes, _, is_lossy) = encoding.encode(text()?);
                (bytes, is_lossy)
            }
        };
        if is_lossy {
            bail!(UntranslatableCharacter, "a character has no equivalent in the requested encoding");
        }
        Ok(bytes)
    }
}
