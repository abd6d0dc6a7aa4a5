//! Batches as bytes, for spill files and for other nodes. Codes stay narrow; everything else is an Arrow stream.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::datatypes::{DataType, Field, Schema};
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use oribi_functions::ColumnId;
use oribi_types::{Error, Layout, Result};

use super::concat::concat_dictionaries;
use super::{BATCH_ROWS, Batch, Bounds, Data, Ints, Offset, with_offsets};

/// Every section starts at a multiple of this, so that the widest values are read where they lie.
const ALIGNMENT: usize = align_of::<u128>();
/// A column starts with its position in this list if it is of integers, and otherwise with one of the tags after it.
const INTEGERS: [Layout; 5] = [Layout::Bool, Layout::I16, Layout::I32, Layout::I64, Layout::I128];
const DICTIONARY: u64 = INTEGERS.len() as u64;
const ARRAY: u64 = DICTIONARY + 1;

struct Writer(Vec<u8>);

struct Reader {
    bytes: Buffer,
    position: usize,
}

/// The columns in order, without their ids.
pub(crate) fn encode(batch: &Batch) -> Result<Vec<u8>> {
    let mut writer = Writer(Vec::with_capacity(batch.memory()));
    writer.word(batch.rows as u64);
    for (_, column) in &batch.columns {
        match compacted(column.data()).trimmed() {
            Data::Ints(ints, layout) if let Some(tag) = INTEGERS.iter().position(|known| *known == layout) => {
                writer.word(tag as u64);
                writer.ints(&ints);
            }
            Data::Dictionary(codes, entries) if entries.len() <= codes.len() + 1 => {
                writer.word(DICTIONARY);
                writer.ints(&codes);
                writer.array(entries)?;
            }
            other => {
                writer.word(ARRAY);
                writer.array(Data::Array(other.to_array()).trimmed().to_array())?;
            }
        }
    }
    Ok(writer.0)
}

/// Drops the unused entries of a dictionary that outweighs a few rows. Those stay coded, for joins will repeat them.
fn compacted(data: Data) -> Data {
    match &data {
        Data::Dictionary(codes, entries)
            if codes.len() < entries.len()
                && codes.len() <= BATCH_ROWS
                && entries.data_type() == &DataType::Utf8View =>
        {
            concat_dictionaries(&[data.into()])
        }
        _ => data,
    }
}

/// The bytes must be what [`encode`] gave, here or on a node that the cluster's secret vouches for.
pub(crate) fn decode(mut bytes: Buffer, ids: &[ColumnId]) -> Result<Batch> {
    if bytes.as_ptr().align_offset(ALIGNMENT) != 0 {
        let mut aligned = MutableBuffer::new(bytes.len());
        aligned.extend_from_slice(&bytes);
        bytes = aligned.into();
    }
    let mut reader = Reader { bytes, position: 0 };
    let rows = reader.word() as usize;
    let column = |id: &ColumnId| {
        let data = match reader.word() {
            ARRAY => Data::Array(reader.array()?),
            DICTIONARY => Data::Dictionary(reader.ints(rows), reader.array()?),
            tag => Data::Ints(reader.ints(rows), INTEGERS[tag as usize]),
        };
        Ok((*id, data.into()))
    };
    Ok(Batch::new(rows, ids.iter().map(column).collect::<Result<Vec<_>>>()?))
}

impl Writer {
    fn word(&mut self, word: u64) {
        self.0.extend(word.to_le_bytes());
    }

    /// Leaves room for the length of a section, and gives where that is and where the section starts.
    fn open_section(&mut self) -> (usize, usize) {
        let length_at = self.0.len();
        self.0.resize((length_at + size_of::<u64>()).next_multiple_of(ALIGNMENT), 0);
        (length_at, self.0.len())
    }

    fn close_section(&mut self, (length_at, start): (usize, usize)) {
        let length = (self.0.len() - start) as u64;
        self.0[length_at..][..size_of::<u64>()].copy_from_slice(&length.to_le_bytes());
    }

    fn ints(&mut self, Ints { offsets, bounds }: &Ints) {
        [bounds.base as u64, bounds.span, bounds.nullable.into()].into_iter().for_each(|word| self.word(word));
        let section = self.open_section();
        with_offsets!(offsets, offsets => self.0.extend_from_slice(offsets.inner()));
        self.close_section(section);
    }

    fn array(&mut self, array: ArrayRef) -> Result<()> {
        let schema = Arc::new(Schema::new(vec![Field::new("", array.data_type().clone(), true)]));
        let section = self.open_section();
        StreamWriter::try_new(&mut self.0, &schema)?.write(&RecordBatch::try_new(schema.clone(), vec![array])?)?;
        self.close_section(section);
        Ok(())
    }
}

impl Reader {
    fn word(&mut self) -> u64 {
        self.position += size_of::<u64>();
        u64::from_le(bytemuck::pod_read_unaligned(&self.bytes[self.position - size_of::<u64>()..self.position]))
    }

    fn section(&mut self) -> Buffer {
        let length = self.word() as usize;
        let start = self.position.next_multiple_of(ALIGNMENT);
        self.position = start + length;
        self.bytes.slice_with_length(start, length)
    }

    fn ints(&mut self, rows: usize) -> Ints {
        let bounds = Bounds { base: self.word() as i64, span: self.word(), nullable: self.word() != 0 };
        let bytes = self.section();
        let offsets = match bytes.len() / rows.max(1) {
            2 => u16::wrap(bytes),
            4 => u32::wrap(bytes),
            8 => u64::wrap(bytes),
            _ => u8::wrap(bytes),
        };
        Ints { offsets, bounds }
    }

    fn array(&mut self) -> Result<ArrayRef> {
        // SAFETY: the stream was written from a valid array, and has since been only in a private file or under TLS.
        let batch = unsafe { StreamDecoder::new().with_skip_validation(true) }.decode(&mut self.section())?;
        Ok(batch.ok_or_else(|| Error::internal("an encoded column is cut short"))?.column(0).clone())
    }
}
