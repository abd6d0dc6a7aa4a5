//! Values as they travel between nodes: MessagePack.

use bytes::Bytes;
use oribi_types::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode(value: &impl Serialize) -> Result<Bytes> {
    rmp_serde::to_vec(value).map(Bytes::from).map_err(Error::internal)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(Error::internal)
}

/// For plans and expressions, which are as deep as the binder allows. The thread needs [`oribi_exec::STACK_BYTES`].
pub fn decode_deep<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    decoder.set_max_depth(usize::MAX);
    T::deserialize(&mut decoder).map_err(Error::internal)
}
