//! Integers packed into bits and bytes.

use arrow::buffer::BooleanBuffer;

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

/// For each byte, the positions of its set bits.
static SET_BITS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut rest, mut count) = (byte as u8, 0);
        while rest != 0 {
            table[byte][count] = rest.trailing_zeros();
            (rest, count) = (rest & (rest - 1), count + 1);
        }
        byte += 1;
    }
    table
};

/// The positions of the set bits.
pub fn positions(bits: &BooleanBuffer) -> Vec<u32> {
    let count = bits.count_set_bits();
    if count < bits.len() / 16 {
        return bits.set_indices_u32().collect();
    }
    // Eight are written for each byte, however few of them count, so that nothing branches on the bits.
    let mut positions = vec![0; count + 8];
    let (mut filled, mut first) = (0, 0u32);
    for word in bits.bit_chunks().iter_padded() {
        for byte in word.to_le_bytes() {
            positions[filled..filled + 8].copy_from_slice(&SET_BITS[usize::from(byte)].map(|bit| first + bit));
            (filled, first) = (filled + byte.count_ones() as usize, first + 8);
        }
    }
    positions.truncate(count);
    positions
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

    /// Appends the first `count` values of `packed`. It is faster if more bytes follow them.
    #[inline]
    pub fn unpack(&self, packed: &[u8], count: usize, output: &mut Vec<u32>) {
        #[cfg(target_arch = "x86_64")]
        let done = self.lanes.as_ref().map_or(0, |lanes| lanes.unpack(packed, count, output));
        #[cfg(not(target_arch = "x86_64"))]
        let done = 0;
        output.extend((done..count).map(|index| extract(packed, self.width, index)));
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    const GROUP: usize = 8;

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

        /// Appends as many of the first `count` values as whole loads can reach, and tells how many.
        #[inline]
        pub fn unpack(&self, packed: &[u8], count: usize, output: &mut Vec<u32>) -> usize {
            let reach = self.width / 2 + size_of::<__m128i>();
            let mut groups = count.div_ceil(GROUP);
            if groups * self.width + reach > packed.len() {
                groups = packed.len().saturating_sub(reach).checked_div(self.width).unwrap_or(0);
            }
            output.reserve(groups * GROUP);
            let done = count.min(groups * GROUP);
            // SAFETY: `new` saw AVX2. The loads end within `packed` and the stores within what was reserved,
            // and they initialise at least `done` values.
            unsafe {
                self.unpack_groups(packed.as_ptr(), groups, output.as_mut_ptr().add(output.len()));
                output.set_len(output.len() + done);
            }
            done
        }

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
