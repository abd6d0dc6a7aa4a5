//! The bytes of a commit record or checkpoint: a line of JSON that describes a second line, the delta.

use bytes::Bytes;
use oribi_snapshot::Delta;
use oribi_types::{Error, Result, bail, error};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The version of the warehouse format that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

/// The one field that every format must keep.
#[derive(Deserialize)]
struct Format {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    /// Makes each record's bytes unique, so a writer can tell whether a write that seemed to fail landed.
    id: Uuid,
    crc32: u32,
}

pub fn encode(delta: &Delta) -> Result<Bytes> {
    let mut body = serde_json::to_vec(delta).map_err(Error::internal)?;
    body.push(b'\n');
    let header = Header { format: FORMAT, id: Uuid::new_v4(), crc32: crc32fast::hash(&body) };
    let mut bytes = serde_json::to_vec(&header).map_err(Error::internal)?;
    bytes.push(b'\n');
    bytes.append(&mut body);
    Ok(bytes.into())
}

/// Gives the record's id too.
pub fn decode(bytes: &[u8], url: &str) -> Result<(Uuid, Delta)> {
    let damaged = |cause: String| error!(DataCorrupted, "the catalog file \"{url}\" is damaged").with_detail(cause);
    let unreadable = |cause: serde_json::Error| damaged(cause.to_string());
    let (header, body) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    let Format { format } = serde_json::from_slice(header).map_err(unreadable)?;
    if format > FORMAT {
        bail!(
            FeatureNotSupported,
            "\"{url}\" is in warehouse format {format}, but this Oribi reads formats up to {FORMAT}: upgrade Oribi"
        );
    }
    let header: Header = serde_json::from_slice(header).map_err(unreadable)?;
    if header.crc32 != crc32fast::hash(body) {
        return Err(damaged("Its checksum does not match.".into()));
    }
    Ok((header.id, serde_json::from_slice(body).map_err(unreadable)?))
}
