//! The pages of a column that is not repeated, decompressed only when asked for.

use bytes::Bytes;
use parquet::basic::{CompressionCodec, Encoding, Type as Physical};
use parquet::column::page::{Page as RawPage, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::{malformed, snappy};

/// The pages of a fetched chunk, decompressed with `codec`.
pub fn page_reader(
    chunk: &ColumnChunkMetaData,
    bytes: &Bytes,
    codec: CompressionCodec,
) -> Result<SerializedPageReader<Bytes>> {
    let from_start = ColumnChunkMetaData::builder(chunk.column_descr_ptr())
        .set_compression_codec(codec)
        .set_total_compressed_size(bytes.len() as i64)
        .build()?;
    SerializedPageReader::new(bytes.clone().into(), &from_start, chunk.num_values() as usize, None)
}

pub struct Pages {
    reader: SerializedPageReader<Bytes>,
    /// The reader was told that the pages are not compressed, and Snappy is undone here.
    snappy: bool,
    words: bool,
    nullable: bool,
}

pub enum Next {
    Dictionary,
    Data { rows: usize },
}

pub struct Page {
    /// The rows of a data page, or the entries of a dictionary.
    pub count: usize,
    pub encoding: Encoding,
    pub definition_levels: Bytes,
    pub values: Bytes,
}

impl Page {
    pub fn empty() -> Page {
        Page { count: 0, encoding: Encoding::PLAIN, definition_levels: Bytes::new(), values: Bytes::new() }
    }
}

impl Pages {
    pub fn new(chunk: &ColumnChunkMetaData, bytes: &Bytes) -> Result<Pages> {
        let snappy = chunk.compression_codec() == CompressionCodec::SNAPPY;
        let codec = if snappy { CompressionCodec::UNCOMPRESSED } else { chunk.compression_codec() };
        Ok(Pages {
            reader: page_reader(chunk, bytes, codec)?,
            snappy,
            words: chunk.column_type() == Physical::INT64,
            nullable: chunk.column_descr().max_def_level() > 0,
        })
    }

    pub fn peek(&mut self) -> Result<Next> {
        let page = self.reader.peek_next_page()?.ok_or_else(|| malformed("a column ends early"))?;
        Ok(if page.is_dict { Next::Dictionary } else { Next::Data { rows: page.num_levels.unwrap_or(0) } })
    }

    pub fn skip(&mut self) -> Result<()> {
        self.reader.skip_next_page()
    }

    pub fn read(&mut self) -> Result<Page> {
        let page = self.reader.get_next_page()?.ok_or_else(|| malformed("a column ends early"))?;
        let (count, encoding) = (page.num_values() as usize, page.encoding());
        let cut = |bytes: &mut Bytes, length: u32| match length as usize {
            length if length <= bytes.len() => Ok(bytes.split_to(length)),
            _ => Err(malformed("a page's levels run past its end")),
        };
        let (definition_levels, values) = match page {
            RawPage::DictionaryPage { buf, .. } => (Bytes::new(), self.decompress(buf, self.words)?),
            RawPage::DataPage { buf, def_level_encoding, .. } => {
                let mut body = self.decompress(buf, self.words && encoding == Encoding::PLAIN)?;
                if !self.nullable {
                    (Bytes::new(), body)
                } else if def_level_encoding == Encoding::RLE {
                    let length = u32::from_le_bytes(super::bits::window(&cut(&mut body, 4)?, 0));
                    (cut(&mut body, length)?, body)
                } else {
                    return Err(ParquetError::NYI(format!("levels encoded as {def_level_encoding}")));
                }
            }
            RawPage::DataPageV2 { mut buf, rep_levels_byte_len, def_levels_byte_len, is_compressed, .. } => {
                cut(&mut buf, rep_levels_byte_len)?;
                let levels = cut(&mut buf, def_levels_byte_len)?;
                let words = self.words && encoding == Encoding::PLAIN;
                (levels, if is_compressed { self.decompress(buf, words)? } else { buf })
            }
        };
        Ok(Page { count, encoding, definition_levels, values })
    }

    fn decompress(&self, bytes: Bytes, words: bool) -> Result<Bytes> {
        if !self.snappy || bytes.is_empty() {
            return Ok(bytes);
        }
        snappy::decompress(&bytes, words).ok_or_else(|| malformed("a page is not valid Snappy"))
    }
}
