//! Compiles a kernel once per instruction set and picks one at run time, so one binary runs anywhere.

use std::sync::atomic::AtomicU64;

use crate::data::Offset;

/// Defines a function whose body is auto-vectorised for the best instruction set that the CPU has.
///
/// Bodies use plain loops over slices: a call that is not inlined would lose the wider instructions.
macro_rules! multiversion {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident $(<$($generic:ident: $bound:path),+>)? ($($argument:ident: $ty:ty),* $(,)?)
            $(-> $result:ty)? $body:block
    )+) => {$(
        $(#[$attribute])*
        $visibility fn $name $(<$($generic: $bound),+>)? ($($argument: $ty),*) $(-> $result)? {
            #[inline(always)]
            fn portable $(<$($generic: $bound),+>)? ($($argument: $ty),*) $(-> $result)? $body

            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
                fn avx2 $(<$($generic: $bound),+>)? ($($argument: $ty),*) $(-> $result)? {
                    portable($($argument),*)
                }

                #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,popcnt")]
                fn avx512 $(<$($generic: $bound),+>)? ($($argument: $ty),*) $(-> $result)? {
                    portable($($argument),*)
                }

                match *$crate::simd::LEVEL {
                    // SAFETY: the level says that this CPU has every feature that the function enables.
                    $crate::simd::Level::Avx512 => return unsafe { avx512($($argument),*) },
                    // SAFETY: as above.
                    $crate::simd::Level::Avx2 => return unsafe { avx2($($argument),*) },
                    $crate::simd::Level::Baseline => {}
                }
            }
            portable($($argument),*)
        }
    )+};
}

pub(crate) use multiversion;

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub(crate) enum Level {
    Baseline,
    Avx2,
    Avx512,
}

#[cfg(target_arch = "x86_64")]
pub(crate) static LEVEL: std::sync::LazyLock<Level> = std::sync::LazyLock::new(|| {
    use std::arch::is_x86_feature_detected as has;
    if !(has!("avx2") && has!("bmi1") && has!("bmi2") && has!("popcnt")) {
        Level::Baseline
    } else if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") {
        Level::Avx512
    } else {
        Level::Avx2
    }
});

/// Asks for the cache line of `value`, which will be read soon.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch has no visible effect.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::from_ref(value).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// Ands bit `code + delta` of `bitmap` into `mask` for as many first codes as vector instructions can
/// take, and gives their number. A bit in or past the last 32 bytes may read as anything.
pub(crate) fn keep_set_bits<O: Offset>(codes: &[O], delta: u64, bitmap: &[AtomicU64], mask: &mut [u8]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if !matches!(*LEVEL, Level::Baseline) && (4..1 << 26).contains(&bitmap.len()) {
        // SAFETY: the CPU has AVX2 and BMI2, and the bitmap has four words.
        return unsafe { keep_set_bits_avx2(codes, delta as u32, bitmap, mask) };
    }
    let _ = (codes, delta, bitmap, mask);
    0
}

/// # Safety
///
/// The bitmap must have at least four words.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi2")]
unsafe fn keep_set_bits_avx2<O: Offset>(codes: &[O], delta: u32, bitmap: &[AtomicU64], mask: &mut [u8]) -> usize {
    use std::arch::x86_64::*;
    let (words, last) = (bitmap.as_ptr().cast::<i32>(), _mm256_set1_epi32(bitmap.len() as i32 * 2 - 8));
    for (keep, codes) in mask.as_chunks_mut::<8>().0.iter_mut().zip(codes.as_chunks::<8>().0) {
        let lane = |index: usize| codes[index].wide() as i32;
        let codes = _mm256_setr_epi32(lane(0), lane(1), lane(2), lane(3), lane(4), lane(5), lane(6), lane(7));
        let bits = _mm256_add_epi32(codes, _mm256_set1_epi32(delta as i32));
        let indexes = _mm256_min_epu32(_mm256_srli_epi32::<5>(bits), last);
        let first = _mm256_cvtsi256_si32(indexes);
        let distances = _mm256_sub_epi32(indexes, _mm256_set1_epi32(first));
        // SAFETY: every index is at least eight words from the end, and nobody writes a bitmap that is being tested.
        let loaded = unsafe {
            // Ascending keys fall within one register of words, and a shuffle is much quicker than a gather.
            if _mm256_testz_si256(distances, _mm256_set1_epi32(!7)) == 1 {
                _mm256_permutevar8x32_epi32(_mm256_loadu_si256(words.add(first as usize).cast()), distances)
            } else {
                _mm256_i32gather_epi32::<4>(words, indexes)
            }
        };
        let in_sign = _mm256_sllv_epi32(loaded, _mm256_andnot_si256(bits, _mm256_set1_epi32(31)));
        let set = _pdep_u64(_mm256_movemask_ps(_mm256_castsi256_ps(in_sign)) as u64, u64::from_le_bytes([1; 8]));
        *keep = (u64::from_le_bytes(*keep) & set).to_le_bytes();
    }
    mask.len().min(codes.len()) / 8 * 8
}
