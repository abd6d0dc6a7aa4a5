//! Rules out a row group by its Bloom filter or dictionary, and pages by the page index.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use oribi_catalog::footer::{self, Kind, Leaf, Unit, is_coded};
use oribi_types::{Result, Type, Value, column};
use parquet::basic::{Encoding, Type as Physical};
use parquet::bloom_filter::Sbbf;
use parquet::data_type::AsBytes;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::page_index::column_index::ColumnIndexMetaData as ColumnIndex;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::schema::types::{SchemaDescriptor, Type as Node};

use super::flat::{self, Picks};
use super::pages::Pages;
use super::{FileColumn, ParquetFile, malformed};

/// A larger dictionary is much of the work of decoding its chunk, so looking through it first saves little.
const MAX_DICTIONARY_BYTES: u64 = 64 << 10;

/// The bytes to fetch of one chunk.
pub struct Extent {
    /// Empty unless pages are left out between it and `pages`.
    pub dictionary: Range<u64>,
    pub pages: Range<u64>,
    pub first_row: usize,
}

impl Extent {
    pub fn whole(chunk: &ColumnChunkMetaData) -> Extent {
        Extent { dictionary: 0..0, pages: footer::chunk_range(chunk), first_row: 0 }
    }
}

/// Where the data pages of a chunk lie, in order, and perhaps what they hold.
struct PageIndex {
    locations: Vec<PageLocation>,
    contents: ColumnIndex,
}

fn span(offset: Option<i64>, length: Option<i32>) -> Option<Range<u64>> {
    let start = u64::try_from(offset?).ok()?;
    Some(start..start + u64::try_from(length?).ok().filter(|&length| length > 0)?)
}

impl ParquetFile {
    pub fn has_bloom_filter(&self, row_group: usize, column: &FileColumn) -> bool {
        column.leaf().is_some_and(|leaf| self.footer.chunk(row_group, leaf).bloom_filter_length().is_some())
    }

    /// False only if no row of the column equals one of `values`, which have its SQL type.
    pub async fn may_contain(&self, row_group: usize, column: &FileColumn, values: &[Value]) -> Result<bool> {
        let Some(leaf) = column.leaf() else { return Ok(true) };
        let chunk = self.footer.chunk(row_group, leaf);
        let wanted = values.iter().filter(|value| !value.is_null());
        let Some(wanted) = wanted.map(|value| encode(value, leaf, chunk, &column.ty)).collect::<Option<Vec<_>>>()
        else {
            return Ok(true);
        };
        let url = &self.file.url;
        if let Some(range) = span(chunk.bloom_filter_offset(), chunk.bloom_filter_length()) {
            let bytes = self.read(&[range]).await?.remove(0);
            let filter = footer::parse(url, || Sbbf::from_bytes(&bytes))?;
            return Ok(filter.num_blocks() == 0 || wanted.iter().any(|value| filter.check(value.as_slice())));
        }
        let Some((range, mut decoder)) = whole_dictionary(chunk).zip(flat::decoder(leaf, chunk, 0)) else {
            return Ok(true);
        };
        let bytes = self.read(&[range]).await?.remove(0);
        let entries = footer::parse(url, || {
            let mut page = Pages::new(chunk, &bytes)?.read()?;
            let picks = Picks::all(page.count.min(page.values.len()));
            page.encoding = Encoding::PLAIN;
            decoder.values(page, picks).map(|()| decoder.finish(None))
        })?;
        let Ok(entries) = leaf.read(entries, &column.ty) else { return Ok(true) };
        let values: foldhash::HashSet<&Value> = values.iter().collect();
        Ok((0..entries.len()).any(|entry| values.contains(&column::value_at(&entries, entry))))
    }

    /// The rows from the first to the last page that passes `test`, which is given the [`ParquetFile::bounds`]
    /// of a page. A page of NULLs alone never passes.
    pub async fn matching_rows(
        &self,
        row_group: usize,
        column: &FileColumn,
        test: &(dyn Fn(&(Value, Value)) -> bool + Sync),
    ) -> Result<Range<usize>> {
        let rows = self.rows(row_group);
        let Some(leaf) = column.leaf() else { return Ok(0..rows) };
        let index = self.page_indexes(row_group, &[leaf], true).await?.remove(0);
        let Some(PageIndex { locations, contents }) = index else { return Ok(0..rows) };
        if matches!(contents, ColumnIndex::NONE) || contents.num_pages() != locations.len() as u64 {
            return Ok(0..rows);
        }
        let passes = |&page: &usize| {
            let bounds =
                || extremes(&contents, page).and_then(|(min, max)| self.footer.page_bounds(leaf, min, max, &column.ty));
            // Some writers also call a page null if they could not order its values.
            let next = locations.get(page + 1).map_or(rows as i64, |next| next.first_row_index);
            match contents.is_null_page(page) {
                true => contents.null_count(page) != Some(next - locations[page].first_row_index),
                false => bounds().is_none_or(|bounds| test(&bounds)),
            }
        };
        let Some(first) = (0..locations.len()).find(passes) else { return Ok(0..0) };
        let last = (first..locations.len()).rfind(passes).unwrap_or(first);
        let start_of = |page: usize| locations.get(page).map_or(rows, |location| location.first_row_index as usize);
        Ok(start_of(first)..start_of(last + 1))
    }

    /// Cuts each extent down to the pages that hold `rows`.
    pub(super) async fn narrow(
        &self,
        row_group: usize,
        leaves: &[&Leaf],
        rows: Range<usize>,
        extents: &mut [Extent],
    ) -> Result<()> {
        let indexes = self.page_indexes(row_group, leaves, false).await?;
        for ((leaf, index), extent) in leaves.iter().zip(indexes).zip(extents) {
            let fast = flat::decoder(leaf, self.footer.chunk(row_group, leaf), 0).is_some();
            let Some(PageIndex { locations, .. }) = index.filter(|_| fast) else { continue };
            let first = locations.partition_point(|page| page.first_row_index as usize <= rows.start) - 1;
            let after = locations.partition_point(|page| (page.first_row_index as usize) < rows.end);
            extent.pages.end = locations.get(after).map_or(extent.pages.end, |page| page.offset as u64);
            if first > 0 {
                extent.dictionary = extent.pages.start..locations[0].offset as u64;
                extent.pages.start = locations[first].offset as u64;
                extent.first_row = locations[first].first_row_index as usize;
            }
        }
        Ok(())
    }

    /// The index of each leaf's chunk, where it has one that makes sense.
    async fn page_indexes(&self, row_group: usize, leaves: &[&Leaf], contents: bool) -> Result<Vec<Option<PageIndex>>> {
        let chunks: Vec<_> = leaves.iter().map(|leaf| self.footer.chunk(row_group, leaf)).collect();
        let ranges = chunks.iter().flat_map(|chunk| {
            let locations = span(chunk.offset_index_offset(), chunk.offset_index_length());
            let contents = span(chunk.column_index_offset(), chunk.column_index_length()).filter(|_| contents);
            [locations, contents].map(Option::unwrap_or_default)
        });
        let ranges: Vec<_> = ranges.collect();
        let bytes = self.read(&ranges).await?;
        let decode = |(chunk, [locations, contents]): (&&ColumnChunkMetaData, &[Bytes; 2])| {
            if locations.is_empty() {
                return Ok(None);
            }
            let index = footer::parse(&self.file.url, || decode_index(chunk, locations, contents))?;
            Ok(Some(index).filter(|index| index.fits(chunk)))
        };
        chunks.iter().zip(bytes.as_chunks().0).map(decode).collect()
    }
}

impl PageIndex {
    fn fits(&self, chunk: &ColumnChunkMetaData) -> bool {
        let (bytes, pages) = (footer::chunk_range(chunk), &self.locations);
        pages.first().is_some_and(|page| page.first_row_index == 0)
            && pages.is_sorted_by(|a, b| a.offset < b.offset && a.first_row_index < b.first_row_index)
            && pages
                .iter()
                .all(|page| bytes.contains(&(page.offset as u64)) && page.first_row_index < chunk.num_values())
    }
}

/// The parquet crate decodes only the indexes of a whole file, so it is shown a file of this one chunk.
fn decode_index(chunk: &ColumnChunkMetaData, locations: &[u8], contents: &[u8]) -> parquet::errors::Result<PageIndex> {
    let root = Node::group_type_builder("schema").with_fields(vec![chunk.column_descr().self_type_ptr()]).build()?;
    let schema = Arc::new(SchemaDescriptor::new(Arc::new(root)));
    let column = ColumnChunkMetaData::builder(schema.column(0))
        .set_offset_index_offset(Some(0))
        .set_offset_index_length(Some(locations.len() as i32))
        .set_column_index_offset((!contents.is_empty()).then_some(locations.len() as i64))
        .set_column_index_length((!contents.is_empty()).then_some(contents.len() as i32))
        .build()?;
    let group = RowGroupMetaData::builder(schema.clone()).set_column_metadata(vec![column]).build()?;
    let file = ParquetMetaData::new(FileMetaData::new(1, 0, None, None, schema, None), vec![group]);
    let mut reader = ParquetMetaDataReader::new_with_metadata(file).with_page_index_policy(PageIndexPolicy::Optional);
    reader.read_page_indexes(&Bytes::from([locations, contents, footer::MAGIC].concat()))?;
    let file = reader.finish()?;
    let offsets = file.offset_index().and_then(|groups| groups.first()?.first());
    let contents = file.column_index().and_then(|groups| groups.first()?.first());
    Ok(PageIndex {
        locations: offsets.ok_or_else(|| malformed("a page index is invalid"))?.page_locations().clone(),
        contents: contents.cloned().unwrap_or(ColumnIndex::NONE),
    })
}

fn extremes(index: &ColumnIndex, page: usize) -> Option<(&[u8], &[u8])> {
    fn bytes<'a, T: AsBytes>(min: Option<&'a T>, max: Option<&'a T>) -> Option<(&'a [u8], &'a [u8])> {
        Some((min?.as_bytes(), max?.as_bytes()))
    }
    match index {
        ColumnIndex::INT32(index) => bytes(index.min_value(page), index.max_value(page)),
        ColumnIndex::INT64(index) => bytes(index.min_value(page), index.max_value(page)),
        ColumnIndex::FLOAT(index) => bytes(index.min_value(page), index.max_value(page)),
        ColumnIndex::DOUBLE(index) => bytes(index.min_value(page), index.max_value(page)),
        ColumnIndex::BYTE_ARRAY(index) | ColumnIndex::FIXED_LEN_BYTE_ARRAY(index) => {
            index.min_value(page).zip(index.max_value(page))
        }
        _ => None,
    }
}

/// Where the dictionary page lies, if it is small and every data page uses it.
fn whole_dictionary(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let all_coded = match chunk.page_encoding_stats_mask() {
        Some(data_pages) => data_pages.encodings().all(is_coded),
        None => chunk.encodings().all(|encoding| is_coded(encoding) || encoding == Encoding::RLE),
    };
    let range = footer::chunk_range(chunk).start..u64::try_from(chunk.data_page_offset()).ok()?;
    (all_coded && !range.is_empty() && range.end - range.start <= MAX_DICTIONARY_BYTES).then_some(range)
}

/// The bytes that a Bloom filter hashes, if only one stored value can equal `value`.
fn encode(value: &Value, leaf: &Leaf, chunk: &ColumnChunkMetaData, ty: &Type) -> Option<Vec<u8>> {
    let same = match (leaf.ty(), ty) {
        (Type::Text, Type::Text | Type::Varchar(None)) | (Type::Int2 | Type::Int4, Type::Int4 | Type::Int8) => true,
        (Type::Decimal { scale, .. }, Type::Decimal { scale: wanted, .. }) => scale == *wanted,
        (stored, _) => stored == *ty && *ty != Type::Numeric,
    };
    let rescaled = matches!(leaf.kind, Kind::Time(unit) | Kind::Timestamp { unit, .. } if unit != Unit::Micros);
    let infinite = |number: i128, limit: i64| leaf.kind != Kind::Plain && number <= -i128::from(limit);
    match (value, leaf.physical) {
        _ if !same || rescaled => None,
        (Value::Text(text), Physical::BYTE_ARRAY) => Some(text.as_bytes().to_vec()),
        (Value::Bytes(bytes), _) => Some(bytes.clone()),
        (_, Physical::INT32) => {
            value.as_integer().filter(|&n| !infinite(n, i32::MAX.into())).map(|n| (n as i32).to_le_bytes().to_vec())
        }
        (_, Physical::INT64) => {
            value.as_integer().filter(|&n| !infinite(n, i64::MAX)).map(|n| (n as i64).to_le_bytes().to_vec())
        }
        (Value::Wide(number), Physical::FIXED_LEN_BYTE_ARRAY) if leaf.kind != Kind::Interval => {
            let excess = size_of::<i128>().checked_sub(chunk.column_descr().type_length() as usize)?;
            Some(number.to_be_bytes()[excess..].to_vec())
        }
        _ => None,
    }
}
