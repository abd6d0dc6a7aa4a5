//! URLs as users write them: an absolute path, or `scheme://authority/path`, with nothing escaped.

use oribi_types::{Result, bail, error};

/// The pieces of a remote URL.
pub(crate) struct Parts<'a> {
    pub scheme: &'a str,
    pub authority: &'a str,
    /// `scheme://authority`.
    pub root: &'a str,
    pub path: &'a str,
}

impl Parts<'_> {
    pub fn of(url: &str) -> Option<Parts<'_>> {
        let (scheme, rest) = url.split_once("://").filter(|(scheme, _)| !scheme.contains('/'))?;
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        Some(Parts { scheme, authority, root: &url[..scheme.len() + "://".len() + authority.len()], path })
    }
}

pub fn is_local(url: &str) -> bool {
    Parts::of(url).is_none()
}

/// The one spelling of a path or URL: absolute, with no `.`, `..`, or doubled or trailing slash.
pub fn normalize(location: &str) -> Result<String> {
    let location = location.strip_prefix("file://").unwrap_or(location);
    let Some(Parts { scheme, authority, path, .. }) = Parts::of(location) else {
        let path = std::path::absolute(location)
            .map_err(|cause| error!(InvalidParameterValue, "invalid location \"{location}\": {cause}"))?;
        let Some(path) = path.to_str() else {
            bail!(InvalidParameterValue, "the path of \"{location}\" is not valid UTF-8")
        };
        return Ok(format!("/{}", resolve(path)));
    };
    // Nothing of such a URL is repeated: it holds a secret.
    let password = match authority.split_once('@') {
        Some((user, _)) => user.contains(':'),
        None => authority.contains(':') && path.contains('@') && !scheme.ends_with("hdfs"),
    };
    if password || path.split_once('?').is_some_and(|(_, query)| query.contains('=')) {
        let error = error!(InvalidParameterValue, "a location cannot hold a password or a query string");
        return Err(error.with_hint("Credentials come from the environment."));
    }
    let scheme = match scheme.to_ascii_lowercase().as_str() {
        "s3" | "s3a" | "s3n" => "s3",
        "gs" | "gcs" => "gs",
        "abfs" | "abfss" => "abfss",
        "hdfs" => "hdfs",
        "webhdfs" => "webhdfs",
        "swebhdfs" => "swebhdfs",
        _ => {
            let error = error!(FeatureNotSupported, "the URL scheme \"{scheme}\" is not supported");
            return Err(error.with_hint("Use a local path, or s3://, gs://, abfss://, hdfs:// or webhdfs://."));
        }
    };
    if authority.is_empty() {
        bail!(InvalidParameterValue, "location \"{location}\" names no bucket or host");
    }
    Ok(format!("{scheme}://{authority}/{}", resolve(path)).trim_end_matches('/').to_owned())
}

fn resolve(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.join("/")
}

pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

/// The last part of a URL.
pub fn name(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or(url)
}
