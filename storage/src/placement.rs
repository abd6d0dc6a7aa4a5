//! Which node of a group reads, and so caches, each part of each file.

use serde::{Deserialize, Serialize};

/// A larger file is shared among nodes in parts of about this size, each a run of its row groups.
const PART_BYTES: u64 = 8 << 20;
/// With nearly all slots down, a part stops looking for a live one after this many tries.
const MAX_REHASHES: u32 = 64;

/// The slots of a group. A node that joins or leaves moves only its own share of the parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// Jump hash can only drop its last bucket, so slots stay while their node is down.
    pub slots: u32,
    /// The slots that have a node, ascending. There is at least one.
    pub live: Vec<u32>,
}

impl Placement {
    pub fn parts(file_bytes: u64) -> usize {
        file_bytes.div_ceil(PART_BYTES).max(1) as usize
    }

    /// The position in [`live`](Self::live) of the node that owns a part of the file with this name.
    pub fn owner(&self, name: &str, part: usize) -> usize {
        let key = |salt: u32| {
            let mut hasher = crc32fast::Hasher::new_with_initial(salt);
            hasher.update(name.as_bytes());
            // Parts count in the high bits, where the hash deals consecutive ones more evenly than chance would.
            u64::from(hasher.finalize()).wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add((part as u64) << 32)
        };
        let mut slots = (0..MAX_REHASHES).map(|salt| jump_consistent_hash::hash(key(salt), self.slots as usize));
        let owner = slots.find_map(|slot| self.live.binary_search(&slot).ok());
        owner.unwrap_or_else(|| jump_consistent_hash::hash(key(MAX_REHASHES), self.live.len()) as usize)
    }
}
