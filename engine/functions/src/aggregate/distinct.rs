//! `ndv`: the number of distinct values, exact while there are few and then by HyperLogLog, to about 1%.

use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use foldhash::quality::FixedState;
use oribi_types::{Result, Type};

use super::{Fold, Saved};
use crate::comparable;
use crate::kernel::Input;
use crate::registry::Registry;

/// The sketch of `ndv` has 2^14 registers. One that is kept has 2^11, for an error of about 2.3%.
type Counter = Sketch<14>;
type Kept = Sketch<11>;

pub fn register(r: &mut Registry) {
    r.aggregate("ndv(any) -> int8", |a| a.fold(Counter::estimate)).alias("approx_count_distinct");
    r.aggregate("ndv_sketch(any) -> bytea", |a| a.fold(Kept::saved));
}

/// The sketch of all the values in some results of `ndv_sketch`, and how many distinct ones there are.
pub fn merge_sketches<'a>(sketches: impl IntoIterator<Item = &'a [u8]>) -> Result<(Vec<u8>, u64)> {
    let mut merged = Kept::default();
    sketches.into_iter().try_for_each(|sketch| merged.merge(Saved(sketch)))?;
    Ok((merged.clone().saved(), merged.estimate().unsigned_abs()))
}

/// Equal values have equal hashes, on every node.
struct Hash(u64);

impl Input<'_> for Hash {
    type Source = Vec<u64>;

    fn source(array: &ArrayRef, ty: &Type) -> Vec<u64> {
        let keys = comparable(array, ty).expect("every type has a comparable form");
        let hasher = FixedState::default();
        match keys.data_type() {
            DataType::Utf8View | DataType::BinaryView => {
                let strings = <&[u8]>::source(&keys, ty);
                (0..keys.len()).map(|row| hasher.hash_one(<&[u8]>::read(&strings, row))).collect()
            }
            DataType::Boolean => {
                (0..keys.len()).map(|row| hasher.hash_one(bool::source(&keys, ty).value(row))).collect()
            }
            _ => i128::source(&keys, ty).iter().map(|key| hasher.hash_one(key)).collect(),
        }
    }

    fn read(hashes: &Vec<u64>, index: usize) -> Hash {
        Hash(hashes[index])
    }
}

#[derive(Clone, Default)]
struct Sketch<const INDEX_BITS: u32> {
    /// Sorted; empty once there are registers.
    hashes: Vec<u64>,
    /// The longest run of leading zeros, plus one, among the hashes that fall to each.
    registers: Vec<u8>,
}

impl<const INDEX_BITS: u32> Sketch<INDEX_BITS> {
    const REGISTERS: usize = 1 << INDEX_BITS;
    /// Hashes are kept while they take less room than the registers, which also tells the two saved forms apart.
    const MAX_HASHES: usize = Self::REGISTERS / size_of::<u64>() - 1;

    fn saved(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.save(&mut bytes);
        bytes
    }

    #[inline]
    fn insert(&mut self, hash: u64) {
        if let Some(register) = self.registers.get_mut(hash as usize % Self::REGISTERS) {
            *register = (*register).max(hash.leading_zeros().min(u64::BITS - INDEX_BITS) as u8 + 1);
        } else if let Err(place) = self.hashes.binary_search(&hash) {
            self.hashes.insert(place, hash);
            if self.hashes.len() > Self::MAX_HASHES {
                self.switch_to_registers();
            }
        }
    }

    fn switch_to_registers(&mut self) {
        self.registers.resize(Self::REGISTERS, 0);
        std::mem::take(&mut self.hashes).into_iter().for_each(|hash| self.insert(hash));
    }

    /// Ertl's estimator, which needs no table of corrections for small counts.
    fn estimate(self) -> i64 {
        if self.registers.is_empty() {
            return self.hashes.len() as i64;
        }
        let size = Self::REGISTERS as f64;
        let filled = self.registers.iter().filter(|rank| **rank > 0);
        let empty = 1.0 - filled.clone().count() as f64 / size;
        let correction: f64 = empty + (1..30).map(|k| empty.powi(1 << k) * f64::from(1 << (k - 1))).sum::<f64>();
        let harmonic: f64 = filled.map(|rank| 0.5_f64.powi((*rank).into())).sum();
        (size * size / (2.0 * std::f64::consts::LN_2) / (size * correction + harmonic)).round() as i64
    }
}

impl<const INDEX_BITS: u32> Fold for Sketch<INDEX_BITS> {
    type Row<'a> = (Hash,);

    fn add(&mut self, (Hash(hash),): (Hash,)) -> Result<()> {
        self.insert(hash);
        Ok(())
    }

    fn save(&self, out: &mut Vec<u8>) {
        out.extend(self.hashes.iter().flat_map(|hash| hash.to_le_bytes()));
        out.extend_from_slice(&self.registers);
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        if saved.0.len() == Self::REGISTERS {
            self.switch_to_registers();
            self.registers.iter_mut().zip(saved.0).for_each(|(register, other)| *register = (*register).max(*other));
            return Ok(());
        }
        while !saved.0.is_empty() {
            self.insert(u64::from_le_bytes(saved.take()));
        }
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.hashes.capacity() * size_of::<u64>() + self.registers.capacity()
    }
}
