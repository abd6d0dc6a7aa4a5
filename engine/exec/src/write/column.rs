//! Encodes one column of one row group, in whichever encoding a trial on its first rows finds smallest.

use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use oribi_snapshot::ColumnStatistics;
use oribi_types::{Error, Layout, Result, Type, Value};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::Statistics;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::TypePtr;

use super::schema;

/// Enough rows to tell ten thousand distinct values from all being distinct.
const TRIAL_ROWS: usize = 16 << 10;
/// Below this, a trial would cost more than it could save.
const MIN_TRIAL_ROWS: usize = 1 << 10;
/// A dictionary is the quickest to scan, so it wins unless another encoding is this much smaller.
const DICTIONARY_ALLOWANCE: f64 = 1.1;
/// zstd's own default. On free text it is 6% smaller than level 1, for a tenth more time.
const ZSTD_LEVEL: i32 = 3;

pub(super) struct ColumnEncoder {
    pub ty: Type,
    pub node: TypePtr,
    /// Settled by the first full trial.
    choice: OnceLock<Choice>,
}

#[derive(Clone, Copy)]
enum Choice {
    /// It gives way to the plain encoding in a chunk where it grows too large.
    Dictionary,
    Direct(Encoding),
}

impl ColumnEncoder {
    pub fn new(name: &str, ty: &Type, nullable: bool) -> Result<ColumnEncoder> {
        Ok(ColumnEncoder { ty: ty.clone(), node: schema::node(name, ty, nullable)?, choice: OnceLock::new() })
    }

    /// One chunk for each leaf of the type.
    pub fn encode(&self, pieces: &[ArrayRef]) -> Result<Vec<ArrowColumnChunk>> {
        let pieces: Vec<_> = pieces.iter().map(|piece| schema::stored(piece, &self.ty)).collect::<Result<_>>()?;
        let choice = self.choice.get().copied().map_or_else(|| self.choose(&pieces), Ok)?;
        self.encode_as(&pieces, choice)
    }

    fn choose(&self, pieces: &[ArrayRef]) -> Result<Choice> {
        let rows: usize = pieces.iter().map(|piece| piece.len()).sum();
        let others: &[Encoding] = match (&self.ty, self.ty.layout()) {
            (Type::Decimal { precision: ..=18, scale: ..=18 }, _) | (_, Layout::I16 | Layout::I32 | Layout::I64) => {
                &[Encoding::DELTA_BINARY_PACKED, Encoding::PLAIN]
            }
            (_, Layout::F32 | Layout::F64) => &[Encoding::BYTE_STREAM_SPLIT, Encoding::PLAIN],
            (_, Layout::Text | Layout::Bytes) => &[Encoding::DELTA_LENGTH_BYTE_ARRAY],
            (_, Layout::I128) => &[Encoding::PLAIN],
            _ => &[],
        };
        if others.is_empty() || rows < MIN_TRIAL_ROWS {
            return Ok(Choice::Dictionary);
        }
        let mut wanted = TRIAL_ROWS;
        let take = |piece: &ArrayRef| {
            let taken = piece.len().min(wanted);
            wanted -= taken;
            (taken > 0).then(|| piece.slice(0, taken))
        };
        let sample: Vec<_> = pieces.iter().filter_map(take).collect();
        let mut best = (Choice::Dictionary, self.dictionary_size(&sample, rows)? / DICTIONARY_ALLOWANCE);
        for &encoding in others {
            let size = self.encode_as(&sample, Choice::Direct(encoding))?[0].close().metadata.compressed_size() as f64;
            if size < best.1 {
                best = (Choice::Direct(encoding), size);
            }
        }
        Ok(if rows >= TRIAL_ROWS { *self.choice.get_or_init(|| best.0) } else { best.0 })
    }

    /// The share of the sample in a dictionary-encoded chunk of `rows` rows.
    ///
    /// A dictionary that the second half of the sample adds little to is paid for once, and not by each sample's worth.
    fn dictionary_size(&self, sample: &[ArrayRef], rows: usize) -> Result<f64> {
        let sizes = |pieces: &[ArrayRef]| {
            let chunks = self.encode_as(pieces, Choice::Dictionary)?;
            let chunk = chunks[0].close();
            let pages = chunk.offset_index.iter().flat_map(|index| index.page_locations());
            let codes: f64 = pages.map(|page| f64::from(page.compressed_page_size)).sum();
            Ok::<_, Error>((chunk.metadata.compressed_size() as f64 - codes, codes))
        };
        let halves: Vec<_> = sample.iter().map(|piece| piece.slice(0, piece.len().div_ceil(2))).collect();
        let ((half, _), (dictionary, codes)) = (sizes(&halves)?, sizes(sample)?);
        let levels_off = dictionary < 1.6 * half;
        Ok(codes + if levels_off { dictionary * (TRIAL_ROWS as f64 / rows as f64).min(1.0) } else { dictionary })
    }

    fn encode_as(&self, pieces: &[ArrayRef], choice: Choice) -> Result<Vec<ArrowColumnChunk>> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(ZSTD_LEVEL).map_err(Error::internal)?));
        let properties = match choice {
            Choice::Dictionary => properties,
            Choice::Direct(encoding) => properties.set_dictionary_enabled(false).set_encoding(encoding),
        };
        let root = schema::root(vec![self.node.clone()])?;
        let field = schema::arrow_field(self.node.name(), pieces[0].data_type(), self.node.is_optional());
        let encode = || -> Result<_, ParquetError> {
            // The library hands out column writers only for a file, so one that is never written stands in.
            let file = SerializedFileWriter::new(Vec::new(), root, Arc::new(properties.build()))?;
            let factory = ArrowRowGroupWriterFactory::new(&file, Arc::new(Schema::new(vec![field.clone()])));
            let mut writers = factory.create_column_writers(0)?;
            for piece in pieces {
                for (writer, leaf) in writers.iter_mut().zip(compute_leaves(&field, piece)?) {
                    writer.write(&leaf)?;
                }
            }
            writers.into_iter().map(|writer| writer.close()).collect()
        };
        encode().map_err(Error::internal)
    }

    /// What the chunks of one row group say of the column.
    pub fn statistics(&self, chunks: &[ArrowColumnChunk]) -> ColumnStatistics {
        let Some(found) = chunks[0].close().metadata.statistics().filter(|_| self.node.is_primitive()) else {
            return ColumnStatistics::default();
        };
        let integer =
            |value: i64| if self.ty.layout() == Layout::I128 { Value::Wide(value.into()) } else { Value::Int(value) };
        let text = |bytes: &[u8]| Value::Text(String::from_utf8_lossy(bytes).into_owned());
        let bounds = match found {
            Statistics::Int32(range) => both(range.min_opt(), range.max_opt(), |value| integer((*value).into())),
            Statistics::Int64(range) => both(range.min_opt(), range.max_opt(), |value| integer(*value)),
            Statistics::Float(range) => both(range.min_opt(), range.max_opt(), |value| Value::Float((*value).into())),
            Statistics::Double(range) => both(range.min_opt(), range.max_opt(), |value| Value::Float(*value)),
            Statistics::ByteArray(range) if self.ty.layout() == Layout::Text => {
                both(range.min_opt(), range.max_opt(), |value| text(value.data()))
            }
            _ => None,
        };
        ColumnStatistics { bounds, nulls: found.null_count_opt(), ..ColumnStatistics::default() }
    }
}

fn both<T>(least: Option<T>, greatest: Option<T>, value: impl Fn(T) -> Value) -> Option<(Value, Value)> {
    Some((value(least?), value(greatest?)))
}
