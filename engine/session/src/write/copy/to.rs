//! `COPY TO`.

use arrow::array::{ArrayRef, RecordBatch};
use oribi_exec::write::ParquetWriter;
use oribi_functions::system::quote_identifier;
use oribi_planner::bind::{self, BoundQuery, OutputField};
use oribi_planner::sql::copy::{Copy, CopyFormat, CopyOptions, Header, Subject};
use oribi_planner::sql::parse_query;
use oribi_snapshot::{ColumnSource, TableColumn};
use oribi_storage::Upload;
use oribi_types::{Error, Result, bail};

use super::encoding::Charset;
use super::frame::BINARY_SIGNATURE;
use super::{FileReader, PIECE_BYTES, fields, flags, spool};
use crate::client::{Cells, Client};
use crate::ddl::require_distinct;
use crate::ddl::resolver::parts;
use crate::job::Job;

/// Where rows go: to the client one by one, or to a file that appears only once it is whole.
struct Output {
    charset: Charset,
    file: Option<(Upload, Vec<u8>)>,
}

pub async fn run(job: &mut Job<'_>, copy: &Copy, url: Option<String>) -> Result<usize> {
    if let Some(url) = &url {
        let warehouse = job.names().snapshot.warehouse();
        let in_warehouse =
            !warehouse.is_empty() && url.strip_prefix(warehouse).is_some_and(|rest| rest.starts_with("/_"));
        if in_warehouse || job.engine.catalog.lake().contains(url) {
            bail!(
                InsufficientPrivilege,
                "cannot write \"{url}\": it is within the warehouse or a LOCATION of the server"
            );
        }
    }
    let (query, charset) = (query(job, copy)?, Charset::of(&copy.options)?);
    match (copy.options.format, url) {
        (CopyFormat::Parquet, Some(url)) => write_parquet(job, query, url).await,
        (CopyFormat::Parquet, None) => {
            let ((_folder, url), columns) = (spool()?, query.fields.len());
            let rows = write_parquet(job, query, url.clone()).await?;
            let mut file = FileReader::open(job.engine.footers.storage(), &url).await?;
            job.client.begin_copy_out(true, columns);
            while let Some(piece) = file.next().await? {
                job.client.copy_out(&piece).await?;
            }
            job.client.end_copy_out();
            Ok(rows)
        }
        (_, Some(url)) => {
            let file = Some((job.engine.footers.storage().upload(&url).await?, Vec::new()));
            write_rows(job, query, &copy.options, Output { charset, file }).await
        }
        (_, None) => write_rows(job, query, &copy.options, Output { charset, file: None }).await,
    }
}

fn query(job: &Job, copy: &Copy) -> Result<BoundQuery> {
    let bind = if copy.options.format == CopyFormat::Parquet { bind::bind_stored } else { bind::bind };
    match &copy.subject {
        Subject::Query(query) => bind(query, &job.catalog(), job.parameter_types, &job.context),
        Subject::Table { name, columns } => {
            require_distinct(columns.iter().map(|column| column.name.as_str()))?;
            let table: Vec<_> = parts(name).iter().map(|part| quote_identifier(part).to_string()).collect();
            let columns: Vec<_> = columns.iter().map(|column| quote_identifier(&column.name)).collect();
            let list = if columns.is_empty() { "*".to_owned() } else { columns.join(", ") };
            let query = parse_query(&format!("SELECT {list} FROM {}", table.join(".")))?;
            // A position would be in a text that the client never sent.
            bind(&query, &job.catalog(), &[], &job.context).map_err(Error::without_position)
        }
    }
}

async fn write_parquet(job: &Job<'_>, query: BoundQuery, url: String) -> Result<usize> {
    require_distinct(query.fields.iter().map(|field| field.name.as_str()))?;
    let column = |OutputField { name, ty, .. }: &OutputField| TableColumn {
        name: name.clone(),
        ty: ty.clone(),
        nullable: true,
        source: ColumnSource::File(name.clone()),
    };
    let (columns, storage): (Vec<_>, _) = (query.fields.iter().map(column).collect(), job.engine.footers.storage());
    let mut writer =
        ParquetWriter::new(&job.engine.executor, storage, &columns, u64::MAX, Box::new(move |_| url.clone()))?;
    writer.open_file(Vec::new())?;
    let (mut execution, mut rows) = (job.start(job.plan(query)?), 0);
    while let Some(batch) = execution.next().await? {
        rows += batch.num_rows();
        writer.write(batch.num_rows(), batch.columns()).await?;
    }
    writer.finish().await.map(|_| rows)
}

async fn write_rows(job: &mut Job<'_>, query: BoundQuery, options: &CopyOptions, mut output: Output) -> Result<usize> {
    let (columns, is_binary) = (query.fields.clone(), options.format == CopyFormat::Binary);
    let names: Vec<_> = columns.iter().map(|field| field.name.as_str()).collect();
    let quoted = match &options.force_quote {
        Some(named) if named.is_empty() => vec![true; names.len()],
        named => flags("FORCE_QUOTE", named.as_deref().unwrap_or_default(), &names)?,
    };
    let (mut execution, mut rows, mut row) = (job.start(job.plan(query)?), 0, Vec::new());
    if output.file.is_none() {
        job.client.begin_copy_out(is_binary, names.len());
    }
    if is_binary {
        // No flags and no extension. As in PostgreSQL, the header travels with what follows it.
        row = [BINARY_SIGNATURE, &[0; 8]].concat();
    } else if options.header != Header::Absent {
        for (index, name) in names.iter().enumerate() {
            row.extend((index > 0).then_some(options.delimiter));
            fields::append(&mut row, name.as_bytes(), options, false, names.len() == 1)?;
        }
        row.push(b'\n');
        output.send(job.client, &mut row).await?;
    }
    while let Some(batch) = execution.next().await? {
        if output.file.is_none() {
            execution.leave_pool();
        }
        rows += batch.num_rows();
        write_batch(job, &batch, (&columns, &quoted, options), &mut output, &mut row).await?;
    }
    if is_binary {
        row.extend((-1_i16).to_be_bytes());
        output.send(job.client, &mut row).await?;
    }
    output.finish(job.client).await.map(|()| rows)
}

/// The columns, whether each is always quoted, and the options.
type Form<'a> = (&'a [OutputField], &'a [bool], &'a CopyOptions);

async fn write_batch(
    job: &mut Job<'_>,
    batch: &RecordBatch,
    form: Form<'_>,
    output: &mut Output,
    row: &mut Vec<u8>,
) -> Result<()> {
    let ((columns, quoted, options), facts) = (form, job.facts.clone());
    let (is_binary, style) = (options.format == CopyFormat::Binary, job.context.style().clone());
    let printable = |(array, field): (&ArrayRef, &OutputField)| match is_binary {
        true => Ok((array.clone(), field.ty.clone())),
        false => facts.printable(array, &field.ty),
    };
    let arrays: Vec<_> = batch.columns().iter().zip(columns).map(printable).collect::<Result<_>>()?;
    let cells: Vec<_> = arrays.iter().map(|(array, ty)| Cells::new(array, ty, is_binary, &style)).collect();
    let mut field = Vec::new();
    for index in 0..batch.num_rows() {
        if is_binary {
            row.extend((cells.len() as i16).to_be_bytes());
        }
        for (column, cells) in cells.iter().enumerate() {
            row.extend((column > 0 && !is_binary).then_some(options.delimiter));
            field.clear();
            match cells.write(index, &mut field) {
                true => fields::append(row, &field, options, quoted[column], columns.len() == 1)?,
                false if is_binary => row.extend((-1_i32).to_be_bytes()),
                false => row.extend_from_slice(options.null.as_bytes()),
            }
        }
        row.extend((!is_binary).then_some(b'\n'));
        output.send(job.client, row).await?;
    }
    Ok(())
}

impl Output {
    /// Sends a row, and empties it.
    async fn send(&mut self, client: &mut dyn Client, row: &mut Vec<u8>) -> Result<()> {
        let bytes = self.charset.encode(row)?;
        match &mut self.file {
            None => client.copy_out(&bytes).await?,
            Some((upload, piece)) => {
                piece.extend_from_slice(&bytes);
                if piece.len() >= PIECE_BYTES {
                    upload.write(std::mem::take(piece).into()).await?;
                }
            }
        }
        row.clear();
        Ok(())
    }

    async fn finish(self, client: &mut dyn Client) -> Result<()> {
        let Some((mut upload, piece)) = self.file else {
            client.end_copy_out();
            return Ok(());
        };
        upload.write(piece.into()).await?;
        upload.finish().await.map(drop)
    }
}
