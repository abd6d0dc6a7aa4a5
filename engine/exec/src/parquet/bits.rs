//! Integers packed into bits and bytes.

use arrow::buffer::{NullBuffer, ScalarBuffer};

use super::flat::spread;

/// The widest value that lies within four bytes wherever it starts.
#[cfg(target_arch = "x86_64")]
const MAX_VECTOR_WIDTH: usize = 25;

/// Takes a LEB128 number off the front of `input`.
#[inline]
pub fn varint(input: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// The `N` bytes at `offset`, with zeros for those past the end.
#[inline]
pub fn window<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    #[cold]
    fn padded<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
        std::array::from_fn(|index| bytes.get(offset + index).copied().unwrap_or(0))
    }
    match bytes.get(offset..offset + N).and_then(<[u8]>::first_chunk) {
        Some(window) => *window,
        None => padded(bytes, offset),
    }
}

/// One of a sequence of values that take `width` bits each, at most 32.
#[inline]
pub fn extract(packed: &[u8], width: usize, index: usize) -> u32 {
    let bit = index * width;
    (u64::from_le_bytes(window(packed, bit / 8)) >> (bit % 8) & ((1 << width) - 1)) as u32
}

/// [`spread`] for codes, eight at a time where the CPU can.
pub fn spread_codes(mut dense: Vec<u32>, nulls: Option<&NullBuffer>) -> ScalarBuffer<u32> {
    #[cfg(target_arch = "x86_64")]
    if let Some(nulls) = nulls
        && is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("popcnt")
    {
        // SAFETY: the CPU has both features.
        return unsafe { avx2::spread(&mut dense, nulls) }.into();
    }
    spread(std::mem::take(&mut dense), nulls)
}

/// Unpacks values of one width, at most 32 bits.
pub struct Unpacker {
    width: usize,
    #[cfg(target_arch = "x86_64")]
    lanes: Option<avx2::Lanes>,
}

impl Unpacker {
    pub fn new(width: usize) -> Unpacker {
        Unpacker {
            width,
            #[cfg(target_arch = "x86_64")]
            lanes: (width <= MAX_VECTOR_WIDTH).then(|| avx2::Lanes::new(width)).flatten(),
        }
    }

    /// Begins `output` with the first `count` values of `packed`, and may write more. It is faster if both are longer.
    #[inline(always)]
    pub fn unpack(&self, packed: &[u8], count: usize, output: &mut [u32]) {
        #[cfg(target_arch = "x86_64")]
        let done = self.lanes.as_ref().map_or(0, |lanes| lanes.unpack(packed, count, output));
        #[cfg(not(target_arch = "x86_64"))]
        let done = 0;
        (done..count).for_each(|index| output[index] = extract(packed, self.width, index));
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use arrow::buffer::NullBuffer;

    const GROUP: usize = 8;

    /// For each byte: how many bits are set below each set one, and -1 for the others.
    static RANKS: [[i32; GROUP]; 256] = {
        let mut table = [[-1; GROUP]; 256];
        let mut entry = 0;
        while entry < 256 * GROUP {
            let (byte, bit) = (entry / GROUP, entry % GROUP);
            if byte >> bit & 1 == 1 {
                table[byte][bit] = (byte & ((1 << bit) - 1)).count_ones() as i32;
            }
            entry += 1;
        }
        table
    };

    #[target_feature(enable = "avx2,popcnt")]
    pub fn spread(dense: &mut Vec<u32>, nulls: &NullBuffer) -> Vec<u32> {
        dense.extend([0; GROUP]);
        let (bits, mut taken) = (nulls.inner().sliced(), 0);
        let mut rows = vec![0; nulls.len().next_multiple_of(GROUP)];
        for (eight, &byte) in rows.as_chunks_mut::<GROUP>().0.iter_mut().zip(bits.iter()) {
            let values: [u32; GROUP] = *dense[taken..].first_chunk().expect("there is a code for each set bit");
            let ranks = bytemuck::cast(RANKS[usize::from(byte)]);
            let moved = _mm256_permutevar8x32_epi32(bytemuck::cast(values), ranks);
            *eight = bytemuck::cast(_mm256_andnot_si256(_mm256_srai_epi32::<31>(ranks), moved));
            taken += byte.count_ones() as usize;
        }
        rows.truncate(nulls.len());
        rows
    }

    /// How to bring each of a group of eight values into a lane of its own. It exists only where AVX2 does.
    pub struct Lanes {
        width: usize,
        bytes: [u32; GROUP],
        shifts: [u32; GROUP],
    }

    impl Lanes {
        pub fn new(width: usize) -> Option<Lanes> {
            // The upper four values are loaded from the byte in which they start.
            let bit = |lane: usize| (lane * width - lane / 4 * (width / 2 * 8)) as u32;
            let bytes = std::array::from_fn(|lane| 0x0302_0100 + bit(lane) / 8 * 0x0101_0101);
            let shifts = std::array::from_fn(|lane| bit(lane) % 8);
            is_x86_feature_detected!("avx2").then_some(Lanes { width, bytes, shifts })
        }

        /// Writes as many of the first `count` values as whole loads and stores can reach, and tells how many.
        #[inline(always)]
        pub fn unpack(&self, packed: &[u8], count: usize, output: &mut [u32]) -> usize {
            let reach = self.width / 2 + size_of::<__m128i>();
            let mut groups = count.div_ceil(GROUP).min(output.len() / GROUP);
            if groups * self.width + reach > packed.len() {
                groups = groups.min(packed.len().saturating_sub(reach).checked_div(self.width).unwrap_or(0));
            }
            // SAFETY: `new` saw AVX2. The loads end within `packed` and the stores within `output`.
            unsafe { self.unpack_groups(packed.as_ptr(), groups, output.as_mut_ptr()) };
            groups * GROUP
        }

        #[inline]
        #[target_feature(enable = "avx2")]
        unsafe fn unpack_groups(&self, packed: *const u8, groups: usize, output: *mut u32) {
            let (bytes, shifts) = (bytemuck::cast(self.bytes), bytemuck::cast(self.shifts));
            let (width, mask) = (self.width, _mm256_set1_epi32((1 << self.width) - 1));
            for group in 0..groups {
                // SAFETY: the caller vouches for `groups` groups of input and output.
                unsafe {
                    let low = packed.add(group * width);
                    let halves = _mm256_loadu2_m128i(low.add(width / 2).cast(), low.cast());
                    let values = _mm256_srlv_epi32(_mm256_shuffle_epi8(halves, bytes), shifts);
                    _mm256_storeu_si256(output.add(group * GROUP).cast(), _mm256_and_si256(values, mask));
                }
            }
        }
    }
}
