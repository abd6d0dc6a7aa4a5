//! Binary strings, their encodings as text, and digests.

use arrow::array::ArrayRef;
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use md5::Md5;
use oribi_types::{Error, Result, bail, error, text};
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::string::{overlay_span, span};
use crate::kernel::Call;
use crate::registry::Registry;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::RequireCanonical),
);
/// The bytes that fill one line of base64.
const BASE64_LINE_BYTES: usize = 57;

pub fn register(r: &mut Registry) {
    r.scalar("||(bytea, bytea) -> bytea", |c| c.map2(|a: &[u8], b: &[u8]| [a, b].concat()));
    r.scalar("length(bytea) -> int4", |c| c.map1(|bytes: &[u8]| bytes.len() as i32)).alias("octet_length");
    r.scalar("bit_length(bytea) -> int4", |c| c.map1(|bytes: &[u8]| bytes.len() as i64 * 8));
    r.scalar("bit_count(bytea) -> int8", |c| {
        c.map1(|bytes: &[u8]| bytes.iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>())
    });
    r.scalar("position(bytea, bytea) -> int4", |c| {
        c.map2(|bytes: &[u8], part: &[u8]| memchr::memmem::find(bytes, part).map_or(0, |offset| offset as i32 + 1))
    });
    r.scalar("substring(bytea, int4) -> bytea", substring).alias("substr");
    r.scalar("substring(bytea, int4, int4) -> bytea", substring).alias("substr");
    r.scalar("overlay(bytea, bytea, int4) -> bytea", overlay);
    r.scalar("overlay(bytea, bytea, int4, int4) -> bytea", overlay);
    r.scalar("btrim(bytea, bytea) -> bytea", |c| {
        c.map2(|bytes, unwanted| trim_end(trim_start(bytes, unwanted), unwanted))
    });
    r.scalar("ltrim(bytea, bytea) -> bytea", |c| c.map2(trim_start));
    r.scalar("rtrim(bytea, bytea) -> bytea", |c| c.map2(trim_end));
    r.scalar("get_byte(bytea, int4) -> int4", |c| {
        c.map2(|bytes: &[u8], index: i64| checked_index(index, bytes.len()).map(|index| i32::from(bytes[index])))
    });
    r.scalar("get_bit(bytea, int8) -> int4", |c| {
        c.map2(|bytes: &[u8], bit: i64| {
            checked_index(bit, bytes.len() * 8).map(|bit| i32::from(bytes[bit / 8] >> (bit % 8) & 1))
        })
    });
    r.scalar("set_byte(bytea, int4, int4) -> bytea", |c| c.map3(set_byte));
    r.scalar("set_bit(bytea, int8, int4) -> bytea", |c| c.map3(set_bit));

    r.scalar("encode(bytea, text) -> text", |c| c.map2(encode));
    r.scalar("decode(text, text) -> bytea", |c| c.map2(decode));
    r.scalar("convert_from(bytea, name) -> text", |c| c.map2(convert_from)).stable();
    r.scalar("convert_to(text, name) -> bytea", |c| c.map2(convert_to)).stable();
    r.scalar("convert(bytea, name, name) -> bytea", |c| {
        c.map3(|bytes, from, to| convert_from(bytes, from).and_then(|text| convert_to(&text, to)))
    })
    .stable();
    r.scalar("to_hex(int4) -> text", |c| c.map1(|n: i32| format!("{n:x}")));
    r.scalar("to_hex(int8) -> text", |c| c.map1(|n: i64| format!("{n:x}")));

    r.scalar("md5(text) -> text", md5);
    r.scalar("md5(bytea) -> text", md5);
    r.scalar("sha224(bytea) -> bytea", |c| c.map1(|bytes: &[u8]| Sha224::digest(bytes).to_vec()));
    r.scalar("sha256(bytea) -> bytea", |c| c.map1(|bytes: &[u8]| Sha256::digest(bytes).to_vec()));
    r.scalar("sha384(bytea) -> bytea", |c| c.map1(|bytes: &[u8]| Sha384::digest(bytes).to_vec()));
    r.scalar("sha512(bytea) -> bytea", |c| c.map1(|bytes: &[u8]| Sha512::digest(bytes).to_vec()));
}

fn split(bytes: &[u8], at: usize) -> (&[u8], &[u8]) {
    bytes.split_at(at.min(bytes.len()))
}

fn substring<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (bytes, starts, lengths) = (call.reader::<&[u8]>(0), call.reader::<i32>(1), call.optional::<i32>(2));
    call.map_rows(|row| {
        span(starts.get(row), lengths(row)).map(|(skip, take)| split(split(bytes.get(row), skip).1, take).0)
    })
}

fn overlay<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (wholes, parts) = (call.reader::<&[u8]>(0), call.reader::<&[u8]>(1));
    let (starts, lengths) = (call.reader::<i32>(2), call.optional::<i32>(3));
    call.map_rows(|row| {
        let (whole, part) = (wholes.get(row), parts.get(row));
        let span = overlay_span(starts.get(row), lengths(row).unwrap_or(part.len() as i32));
        span.map(|(kept, resumed)| [split(whole, kept).0, part, split(whole, resumed).1].concat())
    })
}

fn trim_start<'a>(bytes: &'a [u8], unwanted: &[u8]) -> &'a [u8] {
    &bytes[bytes.iter().take_while(|byte| unwanted.contains(byte)).count()..]
}

fn trim_end<'a>(bytes: &'a [u8], unwanted: &[u8]) -> &'a [u8] {
    &bytes[..bytes.len() - bytes.iter().rev().take_while(|byte| unwanted.contains(byte)).count()]
}

fn checked_index(index: i64, length: usize) -> Result<usize> {
    let valid = usize::try_from(index).ok().filter(|index| *index < length);
    valid.ok_or_else(|| error!(ArraySubscriptError, "index {index} out of valid range, 0..{}", length as i64 - 1))
}

fn set_byte(bytes: &[u8], index: i64, value: i32) -> Result<Vec<u8>> {
    let mut changed = bytes.to_vec();
    changed[checked_index(index, bytes.len())?] = value as u8;
    Ok(changed)
}

fn set_bit(bytes: &[u8], bit: i64, value: i32) -> Result<Vec<u8>> {
    let bit = checked_index(bit, bytes.len() * 8)?;
    if !matches!(value, 0 | 1) {
        bail!(InvalidParameterValue, "new bit must be 0 or 1");
    }
    set_byte(bytes, bit as i64 / 8, i32::from(bytes[bit / 8]) & !(1 << (bit % 8)) | value << (bit % 8))
}

fn unknown_format(format: &str) -> Error {
    error!(InvalidParameterValue, "unrecognized encoding: \"{format}\"")
}

fn encode(bytes: &[u8], format: &str) -> Result<String> {
    let line = |line: &[u8]| BASE64.encode(line) + if line.len() == BASE64_LINE_BYTES { "\n" } else { "" };
    let escaped = |byte: &u8| match byte {
        b'\\' => "\\\\".to_owned(),
        1..0x80 => char::from(*byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    match format.to_ascii_lowercase().as_str() {
        "hex" => Ok(hex::encode(bytes)),
        "base64" => Ok(bytes.chunks(BASE64_LINE_BYTES).map(line).collect()),
        "escape" => Ok(bytes.iter().map(escaped).collect()),
        _ => Err(unknown_format(format)),
    }
}

fn decode(encoded: &str, format: &str) -> Result<Vec<u8>> {
    match format.to_ascii_lowercase().as_str() {
        "hex" => text::parse_hex(encoded),
        "base64" => BASE64.decode(encoded.replace([' ', '\t', '\n', '\r'], "")).map_err(|problem| {
            error!(InvalidParameterValue, "invalid base64 sequence").with_detail(problem.to_string())
        }),
        "escape" => text::parse_escaped(encoded),
        _ => Err(unknown_format(format)),
    }
}

/// Whether an encoding is Latin-1 and not UTF-8, which are the two that are converted.
fn is_latin1(encoding: &str) -> Result<bool> {
    match encoding.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_lowercase().as_str() {
        "utf8" | "unicode" | "sqlascii" => Ok(false),
        "latin1" | "iso88591" => Ok(true),
        _ => Err(Error::unsupported(format!("the encoding \"{encoding}\""))),
    }
}

fn convert_from(bytes: &[u8], encoding: &str) -> Result<String> {
    let widened: String;
    let utf8 = if is_latin1(encoding)? {
        widened = bytes.iter().copied().map(char::from).collect();
        widened.as_bytes()
    } else {
        bytes
    };
    text::from_utf8(utf8).map(str::to_owned)
}

fn convert_to(text: &str, encoding: &str) -> Result<Vec<u8>> {
    let narrow = |c: char| {
        u8::try_from(c)
            .map_err(|_| error!(UntranslatableCharacter, "character \"{c}\" has no equivalent in encoding \"LATIN1\""))
    };
    if is_latin1(encoding)? { text.chars().map(narrow).collect() } else { Ok(text.into()) }
}

fn md5<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (inputs, mut digits) = (call.reader::<&[u8]>(0), [0; 32]);
    call.write_rows(|row, out| {
        hex::encode_to_slice(Md5::digest(inputs.get(row)), &mut digits).expect("a digest has 32 digits");
        out.push_str(str::from_utf8(&digits).expect("digits are ASCII"));
        Ok(())
    })
}
