//! Bytes on any store, behind a local cache.

pub struct Storage {}
