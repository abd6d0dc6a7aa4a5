//! Decodes values of a fixed width.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, Int32Array, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, ArrowPrimitiveType};
use bytemuck::Pod;
use oribi_catalog::footer::is_coded;
use parquet::basic::Encoding;
use parquet::errors::Result;

use super::bits::spread_codes;
use super::flat::{Decoder, Picks, spread};
use super::pages::Page;
use super::{delta, hybrid, malformed};

/// Makes the decoders of one Arrow type.
pub struct Numbers<T>(PhantomData<T>);

struct Fixed<T: ArrowPrimitiveType, L> {
    /// The bytes that a value takes in a page.
    width: usize,
    /// Gives the value at an index in a plain page.
    load: L,
    /// Whether values are stored as the integers that they are, which is what deltas apply to.
    integers: bool,
    dictionary: Page,
    rows: usize,
    /// Codes that come after all of `values`.
    codes: Vec<u32>,
    values: Vec<T::Native>,
}

impl<T: ArrowPrimitiveType<Native: Pod>> Numbers<T> {
    /// `WIDTH` is the size of the type.
    pub fn little_endian<const WIDTH: usize>(rows: usize) -> Box<dyn Decoder> {
        let load = |bytes: &[u8], index: usize| bytemuck::pod_read_unaligned(&bytes.as_chunks::<WIDTH>().0[index]);
        Box::new(Fixed::<T, _> { integers: T::DATA_TYPE.is_integer(), ..Fixed::new(rows, WIDTH, load) })
    }

    pub fn with_loader(
        rows: usize,
        width: usize,
        load: impl Fn(&[u8], usize) -> T::Native + Copy + Send + 'static,
    ) -> Box<dyn Decoder> {
        Box::new(Fixed::<T, _>::new(rows, width, load))
    }
}

impl<T: ArrowPrimitiveType, L> Fixed<T, L> {
    fn new(rows: usize, width: usize, load: L) -> Self {
        let dictionary = Page::empty();
        Fixed { width, load, integers: false, dictionary, rows, codes: Vec::new(), values: Vec::new() }
    }

    fn check_length(&self, page: &Page, count: usize) -> Result<()> {
        if count * self.width <= page.values.len() { Ok(()) } else { Err(malformed("a page holds too few values")) }
    }
}

impl<T: ArrowPrimitiveType, L: Fn(&[u8], usize) -> T::Native + Copy> Fixed<T, L> {
    fn resolve_codes(&mut self) {
        self.values.reserve(self.rows.saturating_sub(self.values.len()));
        let (load, entries) = (self.load, &self.dictionary.values[..]);
        self.values.extend(self.codes.iter().map(move |&code| load(entries, code as usize)));
        self.codes.clear();
    }
}

impl<T: ArrowPrimitiveType, L: Fn(&[u8], usize) -> T::Native + Copy + Send> Decoder for Fixed<T, L> {
    fn supports(&self, encoding: Encoding) -> bool {
        is_coded(encoding) || encoding == Encoding::PLAIN || encoding == Encoding::DELTA_BINARY_PACKED && self.integers
    }

    fn dictionary(&mut self, page: Page) -> Result<()> {
        self.check_length(&page, page.count)?;
        self.dictionary = page;
        Ok(())
    }

    fn values(&mut self, page: Page, picks: Picks) -> Result<()> {
        let (load, mut bytes) = (self.load, &page.values[..]);
        if is_coded(page.encoding) {
            self.codes.reserve(self.rows + hybrid::STRIDE - self.values.len() - self.codes.len());
            return hybrid::codes(bytes, picks, self.dictionary.count, &mut self.codes);
        }
        self.resolve_codes();
        match page.encoding {
            Encoding::PLAIN => {
                self.check_length(&page, picks.count)?;
                picks.collect(&mut self.values, move |index| load(bytes, index));
            }
            Encoding::DELTA_BINARY_PACKED if self.integers => {
                let all = delta::decode(&mut bytes, picks.count)?;
                picks.collect(&mut self.values, move |index| T::Native::usize_as(all[index] as usize));
            }
            _ => return Err(malformed("a page has an encoding that its footer does not list")),
        }
        Ok(())
    }

    /// Integers stay coded where they repeat, for their entries are then quicker to convert and narrow than the rows.
    fn finish(mut self: Box<Self>, nulls: Option<NullBuffer>) -> ArrayRef {
        if !self.values.is_empty() || self.codes.len() <= 2 * self.dictionary.count || T::DATA_TYPE.is_floating() {
            self.resolve_codes();
            return Arc::new(PrimitiveArray::<T>::new(spread(self.values, nulls.as_ref()), nulls));
        }
        let entries = (0..self.dictionary.count).map(|entry| (self.load)(&self.dictionary.values, entry));
        let entries = Arc::new(PrimitiveArray::<T>::from_iter_values(entries));
        let keys = Int32Array::new(spread_codes(self.codes, nulls.as_ref()).into_inner().into(), nulls);
        // SAFETY: `hybrid::codes` checked each code against the dictionary, which cannot change after data.
        Arc::new(unsafe { DictionaryArray::new_unchecked(keys, entries) })
    }
}
