//! What the names in a lake mean: tables, data files, leftovers and other table formats.

use oribi_storage::{Listing, Object, Storage, name};
use oribi_types::{Result, error};

use crate::log::record_url;

const PARQUET_EXTENSIONS: [&str; 3] = ["parquet", "parq", "pq"];
const CODEC_EXTENSIONS: [&str; 3] = ["snappy", "zstd", "gzip"];

/// A file or folder that is a table if it holds Parquet.
pub struct Candidate {
    pub name: String,
    pub url: String,
    pub file: Option<Object>,
}

/// Jobs keep markers, checksums and unfinished output under such names. A partition key may start with `_`.
pub fn is_visible(name: &str) -> bool {
    !name.starts_with('.') && (!name.starts_with('_') || name.contains('=')) && name != "lost+found"
}

/// The name without its extension, if that says Parquet.
pub fn parquet_stem(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    PARQUET_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)).then_some(stem)
}

/// Whether a file in a table's folder may hold rows. Hive writes names like `000000_0`, and Spark `part-0.c000`.
fn may_be_data(file: &Object) -> bool {
    let name = file.name();
    let unspecific = |extension: &str| {
        CODEC_EXTENSIONS.contains(&extension) || extension.bytes().filter(u8::is_ascii_digit).count() > 1
    };
    let named = parquet_stem(name).is_some() || name.rsplit_once('.').is_none_or(|(_, last)| unspecific(last));
    file.size > 0 && !name.starts_with(['.', '_']) && named
}

pub async fn candidates(storage: &Storage, location: &str) -> Result<Vec<Candidate>> {
    let folder = |url: &str| Candidate { name: name(url).to_owned(), url: url.to_owned(), file: None };
    let file = |file: Object| {
        let name = parquet_stem(file.name()).unwrap_or(file.name()).to_owned();
        Candidate { name, url: file.url.clone(), file: Some(file) }
    };
    let listing = storage.list(location, None).await?;
    if listing.folders.is_empty() && listing.files.iter().all(|file| !is_under(&file.url, location)) {
        return Ok(storage.stat(location).await?.map(file).into_iter().collect());
    }
    let mut is_one_table = format_of(location, &listing).is_some()
        || listing.folders.iter().map(|url| name(url)).any(|name| is_visible(name) && name.contains('='));
    if let Some(metadata) = listing.folders.iter().find(|url| name(url) == "metadata") {
        is_one_table |= format_of(location, &storage.list(metadata, None).await?).is_some();
    }
    if is_one_table {
        return Ok(vec![folder(location)]);
    }
    let folders = listing.folders.iter().filter(|url| is_visible(name(url))).map(|url| folder(url));
    let files = listing.files.into_iter().filter(|file| is_visible(file.name()) && parquet_stem(file.name()).is_some());
    Ok(folders.chain(files.map(file)).collect())
}

/// The files that may hold the rows of the table at `url`, which is a folder or one file.
pub async fn data_files(storage: &Storage, url: &str) -> Result<Vec<Object>> {
    let mut tree = storage.tree(url, is_visible).await?;
    refuse_table_formats(url, &tree)?;
    tree.files.retain(|file| is_under(&file.url, url));
    if tree.files.is_empty() && tree.folders.is_empty() {
        return Ok(storage.stat(url).await?.into_iter().collect());
    }
    // A warehouse may lie within a location. Only its log says which of its files count, and who may read them.
    for warehouse in tree.folders.iter().filter_map(|folder| folder.strip_suffix("/_log")) {
        if storage.stat(&record_url(warehouse, 1)).await?.is_some() {
            tree.files.retain(|file| !is_under(&file.url, warehouse));
        }
    }
    tree.files.retain(may_be_data);
    Ok(tree.files)
}

pub fn is_under(url: &str, folder: &str) -> bool {
    url.strip_prefix(folder.trim_end_matches('/')).is_some_and(|rest| rest.starts_with('/'))
}

/// Read as plain Parquet, a table of another format would give rows that were deleted or never committed.
fn refuse_table_formats(url: &str, tree: &Listing) -> Result<()> {
    let Some(format) = format_of(url, tree) else { return Ok(()) };
    let error = error!(FeatureNotSupported, "\"{url}\" holds a table in {format} format, which is not supported");
    Err(error.with_detail("Its Parquet files may hold rows that have been deleted."))
}

fn format_of(root: &str, listing: &Listing) -> Option<&'static str> {
    let transactional = |name: &str| {
        let numbers = ["base_", "delta_", "delete_delta_"].iter().find_map(|prefix| name.strip_prefix(prefix));
        numbers
            .and_then(|numbers| numbers.get(..7))
            .is_some_and(|first| first.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let by_folder = listing.folders.iter().find_map(|url| match name(url) {
        "_delta_log" => Some("Delta Lake"),
        ".hoodie" => Some("Hudi"),
        name => transactional(name).then_some("Hive ACID"),
    });
    let iceberg = |file: &Object| {
        let in_metadata = file.url.get(root.len()..).is_some_and(|path| path.contains("/metadata/"));
        in_metadata && (file.name().contains(".metadata.json") || file.name().ends_with(".avro"))
    };
    by_folder.or_else(|| listing.files.iter().any(iceberg).then_some("Iceberg"))
}
