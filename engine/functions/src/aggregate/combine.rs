//! Aggregates that combine their inputs with one operator: logic, bits and concatenation.

use oribi_types::Result;

use super::{Fold, Saved};
use crate::kernel::check_length;
use crate::registry::Registry;
use crate::scalar::INTEGERS;

pub fn register(r: &mut Registry) {
    r.aggregate("bool_and(bool) -> bool", |a| a.fold(|seen: Truths| seen.any().then_some(!seen.0[0]))).alias("every");
    r.aggregate("bool_or(bool) -> bool", |a| a.fold(|seen: Truths| seen.any().then_some(seen.0[1])));
    for ty in INTEGERS {
        r.aggregate(format!("bit_and({ty}) -> {ty}"), |a| a.fold(|bits: Bits| bits.0.map(|[and, _, _]| and)));
        r.aggregate(format!("bit_or({ty}) -> {ty}"), |a| a.fold(|bits: Bits| bits.0.map(|[_, or, _]| or)));
        r.aggregate(format!("bit_xor({ty}) -> {ty}"), |a| a.fold(|bits: Bits| bits.0.map(|[_, _, xor]| xor)));
    }
    r.aggregate("string_agg(text, text) -> text", |a| {
        a.fold(|joined: Joined| joined.finish().map(|bytes| String::from_utf8(bytes).expect("text joins into text")))
    });
    r.aggregate("string_agg(bytea, bytea) -> bytea", |a| a.fold(Joined::finish));
}

/// Whether false, and whether true, has been seen.
#[derive(Default)]
struct Truths([bool; 2]);

impl Truths {
    fn any(&self) -> bool {
        self.0.contains(&true)
    }
}

impl Fold for Truths {
    type Row<'a> = (bool,);

    fn add(&mut self, (value,): (bool,)) -> Result<()> {
        self.0[usize::from(value)] = true;
        Ok(())
    }

    fn save(&self, out: &mut Vec<u8>) {
        out.extend(self.0.map(u8::from));
    }

    fn merge(&mut self, saved: Saved) -> Result<()> {
        self.0.iter_mut().zip(saved.0).for_each(|(seen, other)| *seen |= *other != 0);
        Ok(())
    }
}

/// The AND, OR and XOR of the inputs.
#[derive(Default)]
struct Bits(Option<[i64; 3]>);

impl Bits {
    fn include(&mut self, other: [i64; 3]) {
        self.0 = Some(self.0.map_or(other, |[and, or, xor]| [and & other[0], or | other[1], xor ^ other[2]]));
    }
}

impl Fold for Bits {
    type Row<'a> = (i64,);

    fn add(&mut self, (value,): (i64,)) -> Result<()> {
        self.include([value; 3]);
        Ok(())
    }

    fn save(&self, out: &mut Vec<u8>) {
        out.extend(self.0.iter().flatten().flat_map(|bits| bits.to_le_bytes()));
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        if !saved.0.is_empty() {
            self.include([(); 3].map(|()| i64::from_le_bytes(saved.take())));
        }
        Ok(())
    }
}

/// Every value after its delimiter. The first delimiter is kept in case other rows are merged in before these.
#[derive(Default)]
struct Joined {
    bytes: Vec<u8>,
    first_delimiter: Option<u32>,
}

impl Joined {
    fn include(&mut self, delimiter: &[u8], rest: &[u8]) -> Result<()> {
        check_length(self.bytes.len() + delimiter.len() + rest.len())?;
        self.first_delimiter.get_or_insert(delimiter.len() as u32);
        self.bytes.extend_from_slice(delimiter);
        self.bytes.extend_from_slice(rest);
        Ok(())
    }

    fn finish(mut self) -> Option<Vec<u8>> {
        self.bytes.drain(..self.first_delimiter? as usize);
        Some(self.bytes)
    }
}

impl Fold for Joined {
    type Row<'a> = (&'a [u8], Option<&'a [u8]>);

    const STRICT: usize = 1;

    fn add(&mut self, (value, delimiter): Self::Row<'_>) -> Result<()> {
        self.include(delimiter.unwrap_or_default(), value)
    }

    fn save(&self, out: &mut Vec<u8>) {
        out.extend(self.first_delimiter.iter().flat_map(|length| length.to_le_bytes()));
        out.extend_from_slice(&self.bytes);
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        if saved.0.is_empty() {
            return Ok(());
        }
        let length = u32::from_le_bytes(saved.take());
        let (delimiter, rest) = saved.0.split_at(length as usize);
        self.include(delimiter, rest)
    }

    fn heap_bytes(&self) -> usize {
        self.bytes.capacity()
    }
}
