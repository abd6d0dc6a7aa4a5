//! The fast path, for a column with one value or NULL in each row. Its cost follows the rows selected.

use arrow::array::{ArrayRef, BooleanBufferBuilder};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
use oribi_catalog::footer::{Kind, Leaf};
use parquet::basic::{Encoding, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;

use super::bits::window;
use super::numbers::Numbers;
use super::pages::{Next, Page, Pages};
use super::strings::Strings;
use super::{Fetched, hybrid, malformed};

/// The values wanted from one page.
#[derive(Clone, Copy)]
pub struct Picks<'a> {
    /// How many values the page holds.
    pub count: usize,
    /// In order. `None` picks all.
    pub positions: Option<&'a [u32]>,
    /// The position of the page's first value.
    pub first: usize,
}

/// Collects the picked values of one physical type, with no gaps for NULLs.
pub trait Decoder: Send {
    fn supports(&self, encoding: Encoding) -> bool;
    fn dictionary(&mut self, page: Page) -> Result<()>;
    fn values(&mut self, page: Page, picks: Picks) -> Result<()>;
    fn finish(self: Box<Self>, nulls: Option<NullBuffer>) -> ArrayRef;
}

impl Picks<'_> {
    pub fn all(count: usize) -> Picks<'static> {
        Picks { count, positions: None, first: 0 }
    }

    /// Appends `value` of the index in the page of each pick.
    #[inline]
    pub fn collect<T>(self, output: &mut Vec<T>, mut value: impl FnMut(usize) -> T) {
        match self.positions {
            None => output.extend((0..self.count).map(value)),
            Some(positions) => output.extend(positions.iter().map(move |&at| value(at as usize - self.first))),
        }
    }
}

/// The decoder for a chunk, unless it is repeated or of a rare form. It makes room for `rows` values.
pub fn decoder(leaf: &Leaf, chunk: &ColumnChunkMetaData, rows: usize) -> Option<Box<dyn Decoder>> {
    let width = chunk.column_descr().type_length() as usize;
    let decoder = match (leaf.physical, leaf.kind) {
        (Physical::INT32, _) => Numbers::<Int32Type>::little_endian::<4>(rows),
        (Physical::INT64, _) => Numbers::<Int64Type>::little_endian::<8>(rows),
        (Physical::FLOAT, _) => Numbers::<Float32Type>::little_endian::<4>(rows),
        (Physical::DOUBLE, _) => Numbers::<Float64Type>::little_endian::<8>(rows),
        (Physical::FIXED_LEN_BYTE_ARRAY, Kind::Decimal { precision: ..=38, .. }) if (1..=8).contains(&width) => {
            let load = move |bytes: &[u8], at| i64::from_be_bytes(window(bytes, at * width)) >> (64 - 8 * width);
            Numbers::<Int64Type>::with_loader(rows, width, load)
        }
        (Physical::FIXED_LEN_BYTE_ARRAY, Kind::Decimal { precision: ..=38, .. }) if (9..=16).contains(&width) => {
            let load = move |bytes: &[u8], at| i128::from_be_bytes(window(bytes, at * width)) >> (128 - 8 * width);
            Numbers::<Decimal128Type>::with_loader(rows, width, load)
        }
        (Physical::BYTE_ARRAY, kind) => Box::new(Strings::new(rows, matches!(kind, Kind::Text | Kind::Json))),
        _ => return None,
    };
    // The footer lists the encodings of levels together with those of values.
    #[expect(deprecated)]
    let known = |encoding| matches!(encoding, Encoding::RLE | Encoding::BIT_PACKED) || decoder.supports(encoding);
    (chunk.column_descr().max_rep_level() == 0 && chunk.encodings().all(known)).then_some(decoder)
}

/// Decodes the `selected` rows or all, as physical values. Byte strings may come as a dictionary.
pub fn read(
    mut decoder: Box<dyn Decoder>,
    chunk: &ColumnChunkMetaData,
    fetched: &Fetched,
    mut selected: Option<&[u32]>,
) -> Result<ArrayRef> {
    let (total, defined) = (chunk.num_values() as usize, chunk.column_descr().max_def_level() as u32);
    let mut pages = Pages::new(chunk, &fetched.pages)?;
    let mut validity = Validity { bits: None, rows: 0 };
    let mut ranks = Vec::new();
    let mut first = fetched.first_row;
    while first < total && selected.is_none_or(|rest| !rest.is_empty()) {
        let Next::Data { rows } = pages.peek()? else {
            if first > fetched.first_row {
                return Err(malformed("a dictionary comes after data"));
            }
            decoder.dictionary(pages.read()?)?;
            continue;
        };
        if rows > total - first {
            return Err(malformed("a page has more rows than its row group"));
        }
        let positions = selected.as_mut().and_then(|rest| {
            let within = rest.partition_point(|&row| (row as usize) < first + rows);
            rest.split_off(..within)
        });
        let mut picks = Picks { count: rows, positions: positions.filter(|picked| picked.len() < rows), first };
        let picked = positions.map_or(rows, <[u32]>::len);
        first += rows;
        if picked == 0 {
            pages.skip()?;
            continue;
        }
        let page = pages.read()?;
        let valid = if defined == 0 { None } else { hybrid::validity(&page.definition_levels, defined, rows)? };
        match valid {
            None => validity.append_valid(picked),
            Some(valid) => picks = validity.append(&valid, picks, &mut ranks),
        }
        if picks.count > 0 {
            decoder.values(page, picks)?;
        }
    }
    let nulls = validity.bits.map(|mut bits| NullBuffer::new(bits.finish()));
    Ok(decoder.finish(nulls.filter(|nulls| nulls.null_count() > 0)))
}

/// Which of the rows decoded so far have a value. It has no bits until one may not.
struct Validity {
    bits: Option<BooleanBufferBuilder>,
    rows: usize,
}

impl Validity {
    fn append_valid(&mut self, rows: usize) {
        match &mut self.bits {
            Some(bits) => bits.append_n(rows, true),
            None => self.rows += rows,
        }
    }

    /// Appends the picked rows of a page, and turns picks among its rows into picks among its values.
    fn append<'a>(&mut self, valid: &BooleanBuffer, rows: Picks, ranks: &'a mut Vec<u32>) -> Picks<'a> {
        let bits = self.bits.get_or_insert_with(|| {
            let mut bits = BooleanBufferBuilder::new(self.rows);
            bits.append_n(self.rows, true);
            bits
        });
        let Some(positions) = rows.positions else {
            bits.append_buffer(valid);
            return Picks::all(valid.count_set_bits());
        };
        let mut count = 0;
        let ranked = |word: u64| {
            count += word.count_ones();
            (word, count - word.count_ones())
        };
        let words: Vec<_> = valid.bit_chunks().iter_padded().map(ranked).collect();
        ranks.resize(positions.len(), 0);
        let mut kept = 0;
        bits.append_buffer(&BooleanBuffer::collect_bool(positions.len(), |index| {
            let row = positions[index] as usize - rows.first;
            let (word, before) = words[row / 64];
            ranks[kept] = before + (word & ((1 << (row % 64)) - 1)).count_ones();
            let is_valid = word >> (row % 64) & 1 == 1;
            kept += usize::from(is_valid);
            is_valid
        }));
        Picks { count: count as usize, positions: Some(&ranks[..kept]), first: 0 }
    }
}

/// Moves values apart, leaving zero in each row that is NULL.
pub fn spread<T: ArrowNativeType>(dense: Vec<T>, nulls: Option<&NullBuffer>) -> ScalarBuffer<T> {
    let Some(nulls) = nulls else { return dense.into() };
    let mut rows = Vec::with_capacity(nulls.len() + 64);
    let mut rest = dense.as_slice();
    for mut word in nulls.inner().bit_chunks().iter_padded() {
        let (values, after) = rest.split_at(word.count_ones() as usize);
        rest = after;
        if word == u64::MAX {
            rows.extend_from_slice(values);
            continue;
        }
        let mut block = [T::default(); 64];
        for &value in values {
            block[word.trailing_zeros() as usize % 64] = value;
            word &= word - 1;
        }
        rows.extend_from_slice(&block);
    }
    rows.truncate(nulls.len());
    rows.into()
}
