//! Finds the number of a key by its hash. The keys themselves are the caller's.
//!
//! A batch is looked up in passes, each a short loop with no dependence between rows, so that a
//! table larger than the CPU's cache has many misses in flight at once.

use crate::simd::prefetch;

/// No key with that hash was found near its home.
pub(crate) const UNKNOWN: u32 = u32::MAX;
pub(crate) const PREFETCH_DISTANCE: usize = 32;
const SPARSE_ENTRIES: usize = 1 << 18;
const TAG: u64 = u64::MAX << 32;

/// Open addressing. An entry is the high half of a hash and a number plus one, so that zero is empty.
#[derive(Default)]
pub(crate) struct HashIndex {
    entries: Vec<u64>,
    len: usize,
}

impl HashIndex {
    pub fn memory(&self) -> usize {
        size_of_val(self.entries.as_slice())
    }

    /// For each hash, a number whose key probably has it; or [`UNKNOWN`].
    pub fn guess(&self, hashes: &[u64]) -> Vec<u32> {
        if self.len == 0 {
            return vec![UNKNOWN; hashes.len()];
        }
        let guess = |(row, &hash): (usize, &u64)| {
            prefetch(&self.entries[self.home(hashes[(row + PREFETCH_DISTANCE).min(hashes.len() - 1)])]);
            let home = self.home(hash);
            let pick =
                |other, entry: u64| std::hint::select_unpredictable((entry ^ hash) & TAG == 0, entry as u32, other);
            let [first, second] = [home, (home + 1) & (self.entries.len() - 1)].map(|slot| self.entries[slot]);
            pick(pick(0, second), first).wrapping_sub(1)
        };
        hashes.iter().enumerate().map(guess).collect()
    }

    /// Makes room for `more` keys. Entries stay in the order of their tags, so growing is one sequential pass.
    pub fn reserve(&mut self, more: usize) {
        let needed = (self.len + more) * 2;
        if needed <= self.entries.len() {
            return;
        }
        // While memory is cheap, longer steps mean fewer passes and fewer collisions.
        let capacity = needed.next_power_of_two().max(16) << u32::from(needed < SPARSE_ENTRIES);
        let mut old = std::mem::replace(&mut self.entries, vec![0; capacity]);
        let mut kept = 0;
        for slot in 0..old.len() {
            old[kept] = old[slot];
            kept += usize::from(old[slot] != 0);
        }
        for &entry in &old[..kept] {
            let mut slot = self.home(entry);
            while self.entries[slot] != 0 {
                slot = (slot + 1) & (capacity - 1);
            }
            self.entries[slot] = entry;
        }
    }

    /// The number of the key that `is_key` accepts. If there is none, the next number, for which there must be room.
    #[inline(always)]
    pub fn number(&mut self, hash: u64, is_key: impl Fn(usize) -> bool) -> usize {
        let mut slot = self.home(hash);
        loop {
            let entry = self.entries[slot];
            if entry == 0 {
                self.len += 1;
                self.entries[slot] = hash & TAG | self.len as u64;
                return self.len - 1;
            }
            if (entry ^ hash) & TAG == 0 && is_key(entry as u32 as usize - 1) {
                return entry as u32 as usize - 1;
            }
            slot = (slot + 1) & (self.entries.len() - 1);
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(&self.entries[self.home(hash)]);
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        (hash >> (self.entries.len().leading_zeros() + 1)) as usize
    }
}
