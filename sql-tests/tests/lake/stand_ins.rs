//! GCS, Azure and WebHDFS, each as a small imitation of its protocol over a local folder.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oribi_sql_tests::http::{Listener, Message};
use oribi_sql_tests::{Server, ServerBuilder, Trial, trials};
use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};

use super::{cases, generated};

const TOKEN: &str = "a-secret-token";
const ETAG: &str = "\"1\"";
const ISO_TIME: &str = "2024-01-01T00:00:00Z";
const HTTP_TIME: &str = "Mon, 01 Jan 2024 00:00:00 GMT";

pub fn trials() -> Vec<Trial> {
    trials!("lake/stand_in": gcs, azure, webhdfs)
}

struct Request {
    message: Message,
    root: PathBuf,
    path: String,
    query: HashMap<String, String>,
}

impl Request {
    fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    /// The file or folder that the path names after `prefix`. Every store has the lake as its folder `data`.
    fn target(&self, prefix: &str) -> Option<PathBuf> {
        self.local(self.path.strip_prefix(prefix)?)
    }

    fn local(&self, key: &str) -> Option<PathBuf> {
        Some(self.root.join(key.strip_prefix("data")?.trim_matches('/')).components().collect())
            .filter(|p: &PathBuf| p.exists())
    }

    fn key(&self, path: &Path) -> String {
        Path::new("data").join(path.strip_prefix(&self.root).unwrap_or(path)).display().to_string()
    }

    fn ranged(&self, path: &Path) -> Option<Message> {
        let (first, last) = self.message.header("range")?.strip_prefix("bytes=")?.split_once('-')?;
        let range = first.parse::<usize>().ok()?..=last.parse().ok()?;
        let matches = self.message.header("if-match") == Some(ETAG);
        Some(if matches {
            Message::response(206, fs::read(path).ok()?.get(range)?)
        } else {
            Message::response(412, "")
        })
    }
}

fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn descendants(folder: &Path) -> Vec<PathBuf> {
    children(folder).into_iter().flat_map(|path| if path.is_dir() { descendants(&path) } else { vec![path] }).collect()
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

fn ok(body: Json) -> Option<Message> {
    Some(Message::response(200, body.to_string()))
}

/// Reads the awkward lake through `protocol`, which answers `None` for what does not exist.
fn check(protocol: fn(&Request) -> Option<Message>, server: impl Fn(u16, &str) -> ServerBuilder) -> Result<()> {
    let root = generated("awkward")?;
    let listener = Listener::start(move |message, client| {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (path, query) = message.subject().split_once('?').unwrap_or((message.subject(), ""));
        let query = query.split('&').filter_map(|pair| pair.split_once('=')).map(|(a, b)| (decode(a), decode(b)));
        let request = Request { root: root.clone(), path: decode(path), query: query.collect(), message };
        // A refusal repeats the request, as some servers' do.
        let (credentials, whole) = (request.message.header("authorization"), request.message.subject());
        let response = match format!("{whole} {credentials:?}") {
            shown if shown.contains(&format!("wrong-{TOKEN}")) || !shown.contains(TOKEN) => {
                Message::response(403, shown)
            }
            _ => protocol(&request).unwrap_or_else(|| Message::response(404, "")),
        };
        response.write(client)
    })?;
    let refusal = server(listener.port(), &format!("wrong-{TOKEN}")).start().err().context("a wrong token worked")?;
    ensure!(
        format!("{refusal:#}").contains("could not list") && !format!("{refusal:#}").contains(TOKEN),
        "{refusal:#}"
    );
    let server = server(listener.port(), TOKEN).start()?;
    cases::check(&server.connect()?)?;
    server.finish()
}

fn gcs() -> Result<()> {
    let protocol = |request: &Request| {
        let describe = |path: &PathBuf| json!({ "name": request.key(path), "size": size(path).to_string(), "etag": ETAG, "updated": ISO_TIME });
        if request.path != "/storage/v1/b/bucket/o" {
            let file = request.target("/storage/v1/b/bucket/o/").filter(|path| path.is_file())?;
            return if request.parameter("alt") == "media" { request.ranged(&file) } else { ok(describe(&file)) };
        }
        let list = if request.parameter("delimiter") == "/" { children } else { descendants };
        let found = request.local(request.parameter("prefix")).map(|folder| list(&folder)).unwrap_or_default();
        let (folders, files): (Vec<_>, Vec<_>) = found.iter().partition(|path| path.is_dir());
        let prefixes: Vec<_> = folders.into_iter().map(|path| request.key(path) + "/").collect();
        ok(json!({ "prefixes": prefixes, "items": files.into_iter().map(describe).collect::<Vec<_>>() }))
    };
    check(protocol, |port, token| {
        let server = Server::builder().lake("gs://bucket/data").env("NO_GCE_CHECK", "true");
        server.env("STORAGE_EMULATOR_HOST", format!("http://127.0.0.1:{port}")).env("GOOGLE_OAUTH_ACCESS_TOKEN", token)
    })
}

fn azure() -> Result<()> {
    let protocol = |request: &Request| {
        if request.parameter("resource") == "filesystem" {
            let target = request.local(request.parameter("directory"))?;
            let describe = |path: &PathBuf| {
                json!({
                    "name": request.key(path), "contentLength": size(path).to_string(), "etag": ETAG.trim_matches('"'),
                    "isDirectory": path.is_dir().to_string(), "lastModified": HTTP_TIME,
                })
            };
            let paths = if target.is_dir() { children(&target) } else { vec![target] };
            return ok(json!({ "paths": paths.iter().map(describe).collect::<Vec<_>>() }));
        }
        let target = request.target("/container/")?;
        if request.message.start.starts_with("GET") {
            return request.ranged(&target);
        }
        let head = Message::response(200, "").with("content-length", size(&target)).with("etag", ETAG);
        Some(head.with("x-ms-resource-type", if target.is_dir() { "directory" } else { "file" }))
    };
    check(protocol, |port, token| {
        let server = Server::builder().lake("abfss://container@account.dfs.core.windows.net/data");
        server
            .env("AZURE_STORAGE_ENDPOINT", format!("http://127.0.0.1:{port}"))
            .env("AZURE_STORAGE_SAS_TOKEN", format!("sig={token}"))
    })
}

fn webhdfs() -> Result<()> {
    let protocol = |request: &Request| {
        let target =
            if request.path == "/webhdfs/v1/" { request.root.clone() } else { request.target("/webhdfs/v1/")? };
        let describe = |path: &PathBuf| {
            let name = path.strip_prefix(&target).unwrap_or(path).display().to_string();
            let kind = if path.is_dir() { "DIRECTORY" } else { "FILE" };
            json!({ "length": size(path), "modificationTime": 1000, "pathSuffix": name, "type": kind })
        };
        match request.parameter("op") {
            "GETFILESTATUS" => ok(json!({ "FileStatus": describe(&target) })),
            "OPEN" => {
                let number = |name| request.parameter(name).parse::<usize>().ok();
                let start = number("offset").unwrap_or(0);
                Some(Message::response(200, fs::read(&target).ok()?.get(start..start + number("length")?)?))
            }
            _ => {
                let paths = if target.is_dir() { children(&target) } else { vec![target.clone()] };
                let statuses =
                    json!({ "FileStatuses": { "FileStatus": paths.iter().map(describe).collect::<Vec<_>>() } });
                ok(json!({ "DirectoryListing": { "partialListing": statuses, "remainingEntries": 0 } }))
            }
        }
    };
    check(protocol, |port, token| {
        Server::builder().lake(format!("webhdfs://127.0.0.1:{port}/data")).env("HADOOP_DELEGATION_TOKEN", token)
    })
}
