//! Batches on disk. Spill files have no name, so they are private and vanish even after a crash.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Schema};
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use oribi_functions::ColumnId;
use oribi_storage::DiskSpace;
use oribi_types::{Error, Fault, Layout, Result, error};
use prometheus::IntCounter;

use crate::data::{Batch, Bounds, Data, Ints, Offset, with_offsets};
use crate::metric;

/// A thread starts another file at this size, so that space returns as partitions are finished.
const FILE_BYTES: u64 = 256 << 20;
/// Spilling leaves a twentieth of a disk free, or this if it is less, so that commits and other programs can go on.
const SPARED_BYTES: u64 = 1 << 30;

metric!(SPILLED: IntCounter = register_int_counter!("oribi_spilled_bytes_total", "Bytes written to spill files."));

pub(crate) struct SpillSpace {
    folders: Vec<PathBuf>,
    files: AtomicUsize,
}

pub(crate) struct SpillFile {
    file: File,
    length: AtomicU64,
}

/// Where one batch lies.
pub(crate) struct Spilled {
    file: Arc<SpillFile>,
    columns: Vec<(ColumnId, Form, std::ops::Range<usize>)>,
    offset: u64,
    pub bytes: usize,
}

/// Narrow integers are written as they are; everything else as an Arrow stream.
enum Form {
    Ints { width: usize, bounds: Bounds, layout: Layout },
    Arrow,
}

impl SpillSpace {
    pub fn new(mut folders: Vec<PathBuf>) -> SpillSpace {
        SPILLED.inc_by(0);
        if folders.is_empty() {
            folders.push(std::env::temp_dir());
        }
        SpillSpace { folders, files: AtomicUsize::new(0) }
    }

    /// Appends `batch` to the caller's `current` file, which it starts if need be.
    pub fn write(&self, current: &mut Option<Arc<SpillFile>>, batch: &Batch) -> Result<Spilled> {
        Fault::Spill.check()?;
        let mut bytes = Vec::new();
        let mut columns = Vec::new();
        for (id, column) in &batch.columns {
            let start = bytes.len().next_multiple_of(arrow::alloc::ALIGNMENT);
            bytes.resize(start, 0);
            let form = encode(column.data(), &mut bytes)?;
            columns.push((*id, form, start..bytes.len()));
        }
        let file = match current.take().filter(|file| file.length.load(Relaxed) < FILE_BYTES) {
            Some(file) => current.insert(file).clone(),
            None => current.insert(self.create()?).clone(),
        };
        let DiskSpace { free, total } = DiskSpace::of(&file.file).map_err(disk_error)?;
        // Some file systems report no size at all.
        if total > 0 && free < bytes.len() as u64 + SPARED_BYTES.min(total / 20) {
            return Err(disk_error(ErrorKind::StorageFull.into()));
        }
        let offset = file.length.fetch_add(bytes.len() as u64, Relaxed);
        file.file.write_all_at(&bytes, offset).map_err(disk_error)?;
        SPILLED.inc_by(bytes.len() as u64);
        Ok(Spilled { file, columns, offset, bytes: bytes.len() })
    }

    fn create(&self) -> Result<Arc<SpillFile>> {
        let folder = &self.folders[self.files.fetch_add(1, Relaxed) % self.folders.len()];
        let file = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).map_err(disk_error)?;
        Ok(Arc::new(SpillFile { file, length: AtomicU64::new(0) }))
    }
}

impl Spilled {
    pub fn read(&self, rows: usize) -> Result<Batch> {
        let mut bytes = arrow::buffer::MutableBuffer::from_len_zeroed(self.bytes);
        self.file.file.read_exact_at(&mut bytes, self.offset).map_err(disk_error)?;
        let bytes = Buffer::from(bytes);
        let columns = self.columns.iter().map(|(id, form, range)| {
            Ok((*id, decode(form, bytes.slice_with_length(range.start, range.len()))?.into()))
        });
        Ok(Batch::new(rows, columns.collect::<Result<Vec<_>>>()?))
    }
}

fn encode(data: Data, bytes: &mut Vec<u8>) -> Result<Form> {
    if let Data::Ints(ints, layout) = &data {
        with_offsets!(&ints.offsets, offsets => bytes.extend_from_slice(offsets.inner()));
        return Ok(Form::Ints { width: ints.memory() / ints.len().max(1), bounds: ints.bounds, layout: *layout });
    }
    let array = Data::Array(data.to_array()).trimmed().to_array();
    let schema = Arc::new(Schema::new(vec![Field::new("", array.data_type().clone(), true)]));
    StreamWriter::try_new(bytes, &schema)?.write(&RecordBatch::try_new(schema.clone(), vec![array])?)?;
    Ok(Form::Arrow)
}

fn decode(form: &Form, mut bytes: Buffer) -> Result<Data> {
    let &Form::Ints { width, bounds, layout } = form else {
        let batch = StreamDecoder::new().decode(&mut bytes)?;
        return Ok(Data::Array(
            batch.ok_or_else(|| Error::internal("a spilled column is cut short"))?.column(0).clone(),
        ));
    };
    let offsets = match width {
        2 => u16::wrap(bytes),
        4 => u32::wrap(bytes),
        8 => u64::wrap(bytes),
        _ => u8::wrap(bytes),
    };
    Ok(Data::Ints(Ints { offsets, bounds }, layout))
}

fn disk_error(cause: io::Error) -> Error {
    let error = match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => error!(DiskFull, "no space is left for spill files"),
        _ => error!(IoError, "could not use a spill file: {cause}"),
    };
    error.with_hint("Spill files go under the server's --cache-dir.")
}
