//! How many distinct values a column has, judging by the dictionary of one chunk.

use std::ops::Range;

use oribi_types::Value;
use parquet::file::metadata::ColumnChunkMetaData;

use super::{chunk_range, is_coded};

/// Enough of a page header to reach a dictionary's number of entries.
const HEADER_BYTES: u64 = 32;

/// One large chunk, taken as typical.
#[derive(Clone)]
pub struct Sample {
    pub values: u64,
    pub bounds: Option<(Value, Value)>,
    pub distinct: Option<u64>,
    /// Where the header of its dictionary page is, until that has been read.
    pub header: Option<Range<u64>>,
}

impl Sample {
    pub fn new(chunk: &ColumnChunkMetaData, values: u64, bounds: Option<(Value, Value)>) -> Sample {
        let has_dictionary = chunk.encodings().any(is_coded);
        // A writer gives up on a dictionary when most values are new.
        let abandoned =
            has_dictionary && chunk.page_encoding_stats_mask().is_some_and(|mask| !mask.encodings().all(is_coded));
        let recorded = chunk.statistics().and_then(|statistics| statistics.distinct_count_opt());
        let distinct = recorded.or(abandoned.then_some(values));
        let Range { start, end } = chunk_range(chunk);
        let header = (has_dictionary && distinct.is_none()).then(|| start..end.min(start + HEADER_BYTES));
        Sample { values, bounds, distinct, header }
    }

    /// The distinct values among all `values` of the column, which lie within `bounds`.
    pub fn extrapolate(&self, values: u64, bounds: &Option<(Value, Value)>) -> Option<u64> {
        let (drawn, seen) = (self.values as f64, self.distinct?.min(self.values) as f64);
        // A chunk of a sorted column covers a part of the range, and each other part has values of its own.
        let parts = width(bounds).zip(width(&self.bounds)).map_or(1.0, |(all, own)| all / own);
        let parts = parts.min(values as f64 / drawn).max(1.0);
        let pool = pool_size(drawn, seen) * parts;
        let estimate = expected_distinct(values as f64, pool).min(width(bounds).unwrap_or(f64::MAX));
        Some(estimate.round() as u64).filter(|&estimate| estimate > 0)
    }
}

/// How many integers the bounds span.
fn width(bounds: &Option<(Value, Value)>) -> Option<f64> {
    let (min, max) = bounds.as_ref()?;
    Some(max.as_integer()?.abs_diff(min.as_integer()?) as f64 + 1.0)
}

/// How many different values turn up in `drawn` draws from a pool.
fn expected_distinct(drawn: f64, pool: f64) -> f64 {
    -pool * (-drawn / pool).exp_m1()
}

/// The inverse of [`expected_distinct`], by bisection.
fn pool_size(drawn: f64, seen: f64) -> f64 {
    let (mut low, mut high) = (seen, 1e18);
    for _ in 0..40 {
        let middle = (low * high).sqrt();
        if expected_distinct(drawn, middle) < seen { low = middle } else { high = middle }
    }
    low
}

/// Reads a Thrift `PageHeader` as far as `dictionary_page_header.num_values`. All fields before it are `i32`s.
pub fn dictionary_entries(header: &[u8]) -> Option<u64> {
    const I32: u8 = 5;
    const DICTIONARY_HEADER_FIELD: u8 = 7;
    let mut bytes = header.iter().copied();
    let mut field = 0u8;
    loop {
        let tag = bytes.next()?;
        if field == DICTIONARY_HEADER_FIELD {
            let length = bytes.clone().take(5).position(|byte| byte < 0x80)? + 1;
            let zigzag = bytes.take(length).enumerate().map(|(i, byte)| u64::from(byte & 0x7f) << (7 * i)).sum::<u64>();
            return (tag == 1 << 4 | I32).then_some(zigzag >> 1);
        }
        field = field.checked_add(tag >> 4)?;
        if field != DICTIONARY_HEADER_FIELD {
            bytes.find(|&byte| byte < 0x80).filter(|_| tag & 0xf == I32)?;
        }
    }
}
