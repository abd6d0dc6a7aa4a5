//! One Parquet file on its way to storage.

use std::sync::Arc;

use oribi_storage::{Storage, Upload};
use oribi_types::{Error, Result};
use parquet::arrow::arrow_writer::ArrowColumnChunk;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::TypePtr;

/// Bytes gathered before they are sent on. A file that stays smaller holds no descriptor until it is finished.
const PIECE_BYTES: usize = 4 << 20;

pub(super) struct OpenFile {
    pub url: String,
    pub rows: u64,
    writer: SerializedFileWriter<Vec<u8>>,
    upload: Option<Upload>,
}

impl OpenFile {
    pub fn new(url: String, schema: TypePtr) -> Result<OpenFile> {
        let properties =
            WriterProperties::builder().set_created_by(format!("oribi version {}", env!("CARGO_PKG_VERSION")));
        let writer =
            SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties.build())).map_err(Error::internal)?;
        Ok(OpenFile { url, rows: 0, writer, upload: None })
    }

    pub fn size(&self) -> u64 {
        self.writer.bytes_written() as u64
    }

    /// The bytes that it holds, yet to be sent.
    pub fn unsent(&self) -> usize {
        self.writer.inner().capacity()
    }

    pub async fn append(&mut self, storage: &Storage, rows: usize, chunks: Vec<ArrowColumnChunk>) -> Result<()> {
        let mut group = self.writer.next_row_group().map_err(Error::internal)?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group)).map_err(Error::internal)?;
        group.close().map_err(Error::internal)?;
        self.rows += rows as u64;
        if self.writer.inner().len() >= PIECE_BYTES {
            self.unload(storage).await?;
        }
        Ok(())
    }

    pub async fn unload(&mut self, storage: &Storage) -> Result<()> {
        self.upload = Some(self.send(storage).await?);
        Ok(())
    }

    /// Writes the footer, and makes the file durable.
    pub async fn finish(&mut self, storage: &Storage) -> Result<()> {
        self.writer.finish().map_err(Error::internal)?;
        self.send(storage).await?.finish().await.map(drop)
    }

    async fn send(&mut self, storage: &Storage) -> Result<Upload> {
        let mut upload = match self.upload.take() {
            Some(upload) => upload,
            None => storage.upload(&self.url).await?,
        };
        upload.write(std::mem::take(self.writer.inner_mut()).into()).await?;
        Ok(upload)
    }
}
