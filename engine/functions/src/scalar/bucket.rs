//! The two usual ways in which queries turn text into a number to sample or bucket by: `hashtext(key)`, and
//! `('x' || md5(key))::bit(32)::int`.

use oribi_types::{Error, Result, Type, error};

use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.scalar("hashtext(text) -> int4", |c| c.map1(|text: &[u8]| jenkins(text).cast_signed()));
    r.scalar("integer_of_bits(text, int4) -> any", |c| {
        c.map2(|text: &str, length: i64| integer_of_bits(text, length as u32, c.result))
    })
    .internal();
}

/// Bob Jenkins's `lookup3`, with PostgreSQL's seed and its place for the last bytes.
fn jenkins(bytes: &[u8]) -> u32 {
    let mut state = [0x9E37_79B9_u32.wrapping_add(bytes.len() as u32).wrapping_add(3_923_095); 3];
    let absorb = |state: &mut [u32; 3], block: &[u8; 12]| {
        for (word, bytes) in state.iter_mut().zip(block.as_chunks::<4>().0) {
            *word = word.wrapping_add(u32::from_le_bytes(*bytes));
        }
    };
    let (blocks, rest) = bytes.as_chunks::<12>();
    for block in blocks {
        absorb(&mut state, block);
        for (step, rotation) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
            let [own, next, previous] = [step, step + 1, step + 2].map(|index| index % 3);
            state[own] = state[own].wrapping_sub(state[previous]) ^ state[previous].rotate_left(rotation);
            state[previous] = state[previous].wrapping_add(state[next]);
        }
    }
    let mut last = [0; 12];
    last[..rest.len()].copy_from_slice(rest);
    last[8..].rotate_right(1);
    absorb(&mut state, &last);
    for (step, rotation) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (own, previous) = ((step + 2) % 3, state[(step + 1) % 3]);
        state[own] = (state[own] ^ previous).wrapping_sub(previous.rotate_left(rotation));
    }
    state[2]
}

/// The first `length` bits of a bit string's text, filled up with zeros, as an integer of type `ty`.
fn integer_of_bits(text: &str, length: u32, ty: &Type) -> Result<i64> {
    let (digits, width, base) = match text.strip_prefix(['x', 'X']) {
        Some(digits) => (digits, 4, "hexadecimal"),
        None => (text.strip_prefix(['b', 'B']).unwrap_or(text), 1, "binary"),
    };
    let (mut bits, mut count) = (0_u64, 0);
    for digit in digits.chars() {
        let invalid = || error!(InvalidTextRepresentation, "\"{digit}\" is not a valid {base} digit");
        let value = digit.to_digit(1 << width).ok_or_else(invalid)?;
        if count < u64::BITS {
            count += width;
            bits |= u64::from(value) << (u64::BITS - count);
        }
    }
    match (ty, length) {
        (Type::Int4, 1..=32) => Ok(((bits >> (u64::BITS - length)) as i32).into()),
        (Type::Int8, 1..=64) => Ok((bits >> (u64::BITS - length)).cast_signed()),
        _ => Err(Error::out_of_range(ty)),
    }
}
