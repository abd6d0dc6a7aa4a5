//! `oribi demo`: a sample lake of TPC-H data, generated once and served.

use std::fs::File;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use arrow::array::RecordBatchReader;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use tpchgen::generators as rows;

use super::options::DemoOptions;

const SAMPLE_QUERY: &str = "\
  SELECT n_name AS nation, count(*) AS orders, sum(o_totalprice) AS revenue
  FROM orders JOIN customer ON c_custkey = o_custkey JOIN nation ON n_nationkey = c_nationkey
  GROUP BY nation ORDER BY revenue DESC LIMIT 5;";

pub async fn run(options: DemoOptions) -> Result<ExitCode> {
    ensure!((0.001..=1000.0).contains(&options.scale), "--scale must be between 0.001 and 1000");
    let cache = options.server.engine.cache_folders().remove(0);
    let lake = cache.join(format!("demo-{}", options.scale));
    if !lake.exists() {
        generate(&cache, &lake, options.scale).with_context(|| format!("cannot write {}", lake.display()))?;
    }
    let location = lake.to_str().context("the cache folder's name is not UTF-8")?.to_owned();
    crate::serve::run(options.server, vec![location], Some(SAMPLE_QUERY)).await
}

/// Writes beside `lake` and renames, so that an interrupted run leaves no half of one.
fn generate(cache: &Path, lake: &Path, scale: f64) -> Result<()> {
    eprintln!("Generating a sample lake in {}", lake.display());
    std::fs::create_dir_all(cache)?;
    let staging = tempfile::tempdir_in(cache)?;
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
    for batch in batches {
        writer.write(&batch?)?;
    }
    eprintln!("  {name}: {} rows", writer.close()?.file_metadata().num_rows());
    Ok(())
}
