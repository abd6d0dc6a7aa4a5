//! `COPY FROM`. The session cuts the data into blocks of rows, and the query threads parse them side by side.

use std::sync::Arc;
use std::task::Poll;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::prep_null_mask_filter;
use futures::StreamExt;
use futures::stream::FuturesOrdered;
use oribi_catalog::ExternalSource;
use oribi_functions::{Coercion, Column, ColumnId, coercion};
use oribi_planner::bind;
use oribi_planner::sql::QualifiedName;
use oribi_planner::sql::copy::{Copy, CopyFormat, CopyOptions, Header};
use oribi_planner::sql::write::ColumnName;
use oribi_snapshot::{Object, Privilege, TableColumn};
use oribi_types::{Result, Type, bail};

use super::encoding::Charset;
use super::frame::Framer;
use super::parse::{InputColumn, Parser};
use super::{FileReader, flags, spool};
use crate::ddl;
use crate::job::Job;
use crate::write::removal::select;
use crate::write::{self, RowValue, Sink, default_of};

const BLOCK_BYTES: usize = 512 << 10;

/// Completes the rows that the data gives, and adds them to the table.
struct Loader<'a> {
    sink: Sink<'a>,
    sources: Vec<Source>,
    types: Vec<Type>,
    filter: Option<RowValue>,
    rows: usize,
}

enum Source {
    /// The field at this position.
    Given(usize),
    Default(RowValue),
    Null,
}

pub async fn run(
    job: &mut Job<'_>,
    copy: &Copy,
    name: &QualifiedName,
    names: &[ColumnName],
    url: Option<String>,
) -> Result<usize> {
    let object = ddl::managed_table(job.names(), &job.catalog(), name, &[Privilege::Insert])?;
    if !job.names().snapshot.is_temporary(object.oid) {
        job.require_writable("COPY FROM")?;
    }
    let columns = object.as_managed().map(|table| table.input_columns()).unwrap_or_default();
    let given = bind::column_positions(&object.name, &columns, names)?;
    let mut loader = Loader::new(job, &object, &columns, &given, copy)?;
    let given: Vec<_> = given.into_iter().map(|index| columns[index].clone()).collect();
    match copy.options.format {
        CopyFormat::Parquet => load_parquet(job, &mut loader, &given, url).await?,
        _ => load_stream(job, &mut loader, Arc::new(parser(job, &object.name, &given, &copy.options)?), url).await?,
    }
    loader.sink.finish(job).await?;
    Ok(loader.rows)
}

impl<'a> Loader<'a> {
    fn new(job: &Job<'a>, object: &Arc<Object>, columns: &[TableColumn], given: &[usize], copy: &Copy) -> Result<Self> {
        let (mut sources, mut types) = (Vec::new(), Vec::new());
        for (index, column) in object.as_managed().into_iter().flat_map(|table| &table.columns).enumerate() {
            types.push(columns[index].ty.clone());
            sources.push(match given.iter().position(|&given| given == index) {
                Some(field) => Source::Given(field),
                None => match default_of(job, object.oid, column)? {
                    Some(default) => Source::Default(RowValue::new(&default.cast(&columns[index].ty), &job.context)?),
                    None => Source::Null,
                },
            });
        }
        let row = bind::Row { table: &object.name, columns, catalog: &job.catalog(), context: &job.context };
        let filter =
            copy.filter.as_ref().map(|filter| RowValue::new(&row.condition(filter, "COPY FROM WHERE")?, &job.context));
        Ok(Loader { sink: Sink::new(job, object.clone())?, sources, types, filter: filter.transpose()?, rows: 0 })
    }

    /// `place` names a row of `fields` for an error.
    async fn add(&mut self, rows: usize, fields: &[ArrayRef], place: &dyn Fn(usize) -> String) -> Result<()> {
        let column = |(source, ty): (&Source, &Type)| match source {
            Source::Given(field) => Ok(fields[*field].clone()),
            Source::Default(default) => default.of(rows, &[]),
            Source::Null => Ok(new_null_array(&ty.arrow(), rows)),
        };
        let mut columns: Vec<_> = self.sources.iter().zip(&self.types).map(column).collect::<Result<_>>()?;
        let mut kept: Vec<_> = (0..rows).collect();
        if let Some(filter) = &self.filter {
            let mut mask = filter.of(rows, &columns)?.as_boolean().clone();
            if mask.null_count() > 0 {
                mask = prep_null_mask_filter(&mask);
            }
            (columns, kept) = (select(&columns, &mask)?, mask.values().set_indices().collect());
        }
        self.rows += kept.len();
        self.sink.write_as(kept.len(), &columns, &self.types).await.map_err(|violation| match violation.row {
            Some(row) => violation.error.with_context(place(kept[row])),
            None => violation.error,
        })
    }
}

fn parser(job: &Job, table: &str, given: &[TableColumn], options: &CopyOptions) -> Result<Parser> {
    let names: Vec<_> = given.iter().map(|column| column.name.as_str()).collect();
    let not_null = flags("FORCE_NOT_NULL", &options.force_not_null, &names)?;
    let null = flags("FORCE_NULL", &options.force_null, &names)?;
    let column = |(index, TableColumn { name, ty, .. }): (usize, &TableColumn)| InputColumn {
        name: name.clone(),
        ty: ty.clone(),
        force_not_null: not_null[index],
        force_null: null[index],
    };
    let columns = given.iter().enumerate().map(column).collect();
    Ok(Parser { table: table.to_owned(), options: options.clone(), columns, style: job.context.style().clone() })
}

async fn load_stream(
    job: &mut Job<'_>,
    loader: &mut Loader<'_>,
    parser: Arc<Parser>,
    url: Option<String>,
) -> Result<()> {
    let (engine, options) = (job.engine, &parser.options);
    let (charset, mut framer, mut header) = (Charset::of(options)?, Framer::new(options), options.header);
    let mut file = match url {
        Some(url) => Some(FileReader::open(engine.footers.storage(), &url).await?),
        None => None,
    };
    if file.is_none() {
        job.client.begin_copy_in(options.format == CopyFormat::Binary, parser.columns.len());
    }
    let mut parsing = FuturesOrdered::new();
    loop {
        let piece = match &mut file {
            Some(file) => file.next().await?,
            None => job.client.copy_in().await?,
        };
        let decoded = piece.as_deref().map(|piece| charset.decode(piece)).transpose();
        let fed = decoded.and_then(|data| framer.feed(data.as_deref()));
        let is_over = piece.is_none() || fed.is_err();
        if is_over || framer.ready() >= BLOCK_BYTES {
            let mut block = framer.take();
            if header != Header::Absent && !block.rows.is_empty() {
                let (row, line) = block.rows.remove(0);
                if std::mem::replace(&mut header, Header::Absent) == Header::Match {
                    parser.match_header(&block.bytes[row], line)?;
                }
            }
            let parser = parser.clone();
            parsing.push_back(engine.executor.compute(move || parser.parse(&block)));
        }
        // A fault in the framing waits for the rows before it, so that the first bad line is the one reported.
        loop {
            let must_wait = is_over || parsing.len() > engine.executor.threads();
            let next = if must_wait { Poll::Ready(parsing.next().await) } else { futures::poll!(parsing.next()) };
            let Poll::Ready(Some(parsed)) = next else { break };
            let parsed = parsed?;
            loader.add(parsed.lines.len(), &parsed.columns, &|row| parser.place(parsed.lines[row])).await?;
        }
        if is_over {
            return fed.map_err(|error| error.with_context(parser.place(framer.line)));
        }
    }
}

/// The file's columns are taken by position, and cast as an `INSERT` would cast them. Text is read as any type.
async fn load_parquet(
    job: &mut Job<'_>,
    loader: &mut Loader<'_>,
    given: &[TableColumn],
    url: Option<String>,
) -> Result<()> {
    let (_folder, url) = match url {
        Some(url) => (None, url),
        None => {
            let (folder, url) = spool()?;
            let mut upload = job.engine.footers.storage().upload(&url).await?;
            job.client.begin_copy_in(true, given.len());
            while let Some(piece) = job.client.copy_in().await? {
                upload.write(piece).await?;
            }
            (Some(folder), upload.finish().await?.url)
        }
    };
    let table = job.engine.catalog.lake().read(&ExternalSource { url, columns: None, partitions: None }).await?;
    if table.columns.len() != given.len() {
        bail!(BadCopyFileFormat, "the data has {} columns, expected {}", table.columns.len(), given.len());
    }
    let row = bind::Row { table: "", columns: &table.columns, catalog: &job.catalog(), context: &job.context };
    let cast = |(index, to): (usize, &TableColumn)| {
        let from = Column { id: ColumnId(index as u32), ty: table.columns[index].ty.clone() };
        let is_text = from.ty == Type::Text || from.ty == Type::array_of(Type::Text) && matches!(to.ty, Type::Array(_));
        let value = match row.assigned(index, &to.name, &to.ty) {
            Err(_) if is_text && coercion(&from.ty, &to.ty).is_some() => {
                from.expr().cast_as(&to.ty, Coercion::Explicit)
            }
            assigned => assigned?,
        };
        RowValue::new(&value, &job.context)
    };
    let casts: Vec<_> = given.iter().enumerate().map(cast).collect::<Result<_>>()?;
    let mut batches = write::scan(job, table, false)?;
    while let Some(batch) = batches.next().await? {
        let fields: Vec<_> =
            casts.iter().map(|cast| cast.of(batch.num_rows(), batch.columns())).collect::<Result<_>>()?;
        loader.add(batch.num_rows(), &fields, &|_| "COPY from Parquet".to_owned()).await?;
    }
    Ok(())
}
