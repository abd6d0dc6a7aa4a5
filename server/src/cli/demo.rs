//! `oribi demo`: a sample lake of TPC-H data, generated once and served.

use std::fs::{File, Permissions};
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use arrow::array::RecordBatchReader;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use tpchgen::generators as rows;

use super::options::{DEFAULT_HTTP, DEFAULT_LISTEN, DemoOptions};
use super::progress;

const SAMPLE_QUERY: &str = "\
  SELECT n_name AS nation, count(*) AS orders, sum(o_totalprice) AS revenue
  FROM orders JOIN customer ON c_custkey = o_custkey JOIN nation ON n_nationkey = c_nationkey
  GROUP BY nation ORDER BY revenue DESC LIMIT 5;";

pub async fn run(mut options: DemoOptions) -> Result<ExitCode> {
    ensure!((0.001..=1000.0).contains(&options.scale), "--scale must be between 0.001 and 1000");
    let generate =
        |lake: &Path| generate(lake, options.scale).with_context(|| format!("cannot write {}", lake.display()));
    if let Some(lake) = &options.output {
        let vacant = lake.read_dir().map_or(!lake.exists(), |mut entries| entries.next().is_none());
        ensure!(vacant, "{} is not empty; give --output a new folder", lake.display());
        return generate(lake).map(|()| ExitCode::SUCCESS);
    }
    let lake = options.server.engine.cache_folders().remove(0).join(format!("demo-{}", options.scale));
    if !lake.exists() {
        generate(&lake)?;
    }
    move_if_taken(&mut options.server.listen, DEFAULT_LISTEN);
    move_if_taken(&mut options.server.http, DEFAULT_HTTP);
    let location = lake.to_str().context("the cache folder's name is not UTF-8")?.to_owned();
    crate::serve::run(options.server, vec![location], Some(SAMPLE_QUERY)).await
}

/// Many who try Oribi have PostgreSQL on its port. Any other will do, since the greeting names it.
fn move_if_taken(address: &mut String, default: &str) {
    if address == default && TcpListener::bind(default).is_err_and(|cause| cause.kind() == ErrorKind::AddrInUse) {
        eprintln!("{default} is taken by another program, so the demo uses a free port");
        *address = "127.0.0.1:0".to_owned();
    }
}

/// Writes beside `lake` and renames, so that an interrupted run leaves no half of one.
fn generate(lake: &Path, scale: f64) -> Result<()> {
    eprintln!("Generating a sample lake in {}", lake.display());
    let lake = std::path::absolute(lake)?;
    let parent = lake.parent().context("it has no parent folder")?;
    std::fs::create_dir_all(parent)?;
    let staging = tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempdir_in(parent)?;
    macro_rules! tables {
        ($($name:literal $arrow:ident $generator:ident,)+) => {
            $(write(staging.path(), $name, &mut tpchgen_arrow::$arrow::new(rows::$generator::new(scale, 1, 1)))?;)+
        };
    }
    tables! {
        "region" RegionArrow RegionGenerator,
        "nation" NationArrow NationGenerator,
        "supplier" SupplierArrow SupplierGenerator,
        "customer" CustomerArrow CustomerGenerator,
        "part" PartArrow PartGenerator,
        "partsupp" PartSuppArrow PartSuppGenerator,
        "orders" OrderArrow OrderGenerator,
        "lineitem" LineItemArrow LineItemGenerator,
    }
    Ok(std::fs::rename(staging.path(), lake)?)
}

fn write(folder: &Path, name: &str, batches: &mut dyn RecordBatchReader) -> Result<()> {
    let file = File::create(folder.join(format!("{name}.parquet")))?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(file, batches.schema(), Some(properties))?;
    let mut rows = 0;
    for batch in batches {
        let batch = batch?;
        writer.write(&batch)?;
        rows += batch.num_rows();
        progress::show(format_args!("  {name}: {rows} rows"));
    }
    writer.close()?;
    progress::erase();
    eprintln!("  {name}: {rows} rows");
    Ok(())
}
