//! A real S3 server, SeaweedFS, and a proxy that makes it slow or unreliable.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use libtest_mimic::{Completion, Trial};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use crate::ServerBuilder;
use crate::environment::cache_folder;
use crate::http::{Listener, Message, Sender};
use crate::trial::failure;

pub const BUCKET: &str = "lake";
pub const ACCESS_KEY: &str = "test-access-key";
pub const SECRET_KEY: &str = "test-secret-key";
const START_LIMIT: Duration = Duration::from_secs(90);
/// Below those that Linux hands out, of which any connection could take one before SeaweedFS binds it.
const PORTS: Range<u16> = 20_000..30_000;
const PORT_FLAGS: [&str; 8] = [
    "s3.port",
    "s3.port.grpc",
    "master.port",
    "master.port.grpc",
    "volume.port",
    "volume.port.grpc",
    "filer.port",
    "filer.port.grpc",
];

/// Has one bucket, [`BUCKET`]. It checks the signature of any request that has one.
pub struct S3 {
    process: Child,
    ports: Vec<u16>,
    sender: Sender,
    _folder: TempDir,
}

/// `weed`, if `./x setup` installed it or it is on the path.
pub fn program() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = [cache_folder().join("seaweedfs/bin")].into_iter().chain(std::env::split_paths(&path));
    folders.map(|folder| folder.join("weed")).find(|program| program.is_file())
}

/// A test with an S3 server of its own, which is skipped when SeaweedFS is absent.
pub fn trial(name: impl Into<String>, test: impl FnOnce(&S3) -> Result<()> + Send + 'static) -> Trial {
    Trial::ignorable_test(name, move || match program() {
        Some(program) => S3::start(&program).and_then(|s3| test(&s3)).map(|()| Completion::Completed).map_err(failure),
        None => Ok(Completion::ignored_with("SeaweedFS is not installed")),
    })
}

/// Points a server at the S3 endpoint on this port.
pub fn configure(server: ServerBuilder, port: u16) -> ServerBuilder {
    let server = server.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}")).env("AWS_REGION", "us-east-1");
    server.env("AWS_ACCESS_KEY_ID", ACCESS_KEY).env("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
}

/// Each port is given out once, and another process that runs tests starts elsewhere in the range.
fn free_ports(count: usize) -> Result<Vec<u16>> {
    static TRIED: AtomicUsize = AtomicUsize::new(0);
    let next =
        |_| PORTS.start + ((std::process::id() as usize * 97 + TRIED.fetch_add(1, Relaxed)) % PORTS.len()) as u16;
    let is_free = |&port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    let ports: Vec<_> = PORTS.map(next).filter(is_free).take(count).collect();
    ensure!(ports.len() == count, "too few ports are free in {PORTS:?}");
    Ok(ports)
}

impl S3 {
    pub fn start(program: &Path) -> Result<S3> {
        let folder = tempfile::tempdir()?;
        let (log, identities) = (folder.path().join("log"), folder.path().join("identities.json"));
        let credentials = serde_json::json!([{ "accessKey": ACCESS_KEY, "secretKey": SECRET_KEY }]);
        let users = serde_json::json!({ "identities": [
            { "name": "test", "credentials": credentials, "actions": ["Admin"] },
            { "name": "anonymous", "actions": ["Admin"] },
        ]});
        fs::write(&identities, users.to_string())?;

        let mut command = Command::new(program);
        command.args(["server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0"]);
        command.args(["-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-dir=."]);
        command.args(["-master.peers=none", "-s3.config=identities.json"]);
        command.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        let ports = free_ports(PORT_FLAGS.len())?;
        command.args(PORT_FLAGS.iter().zip(&ports).map(|(flag, port)| format!("-{flag}={port}")));
        command.current_dir(folder.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);

        let mut s3 = S3 { process: command.spawn()?, sender: Sender::new(ports[0]), ports, _folder: folder };
        let start = Instant::now();
        while s3.send("PUT", "", Vec::new()).and_then(|()| s3.put("ready", vec![1])).is_err() {
            if s3.process.try_wait()?.is_some() || start.elapsed() > START_LIMIT {
                bail!("SeaweedFS did not start:\n{}", fs::read_to_string(&log)?);
            }
            sleep(Duration::from_millis(100));
        }
        Ok(s3)
    }

    pub fn port(&self) -> u16 {
        self.ports[0]
    }

    pub fn put(&self, key: &str, content: Vec<u8>) -> Result<()> {
        self.send("PUT", key, content)
    }

    pub fn delete(&self, key: &str) -> Result<()> {
        self.send("DELETE", key, Vec::new())
    }

    /// The first thousand keys that begin with `prefix`.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let path = format!("/{BUCKET}?list-type=2&prefix={}", utf8_percent_encode(prefix, NON_ALPHANUMERIC));
        let response = self.sender.send(&Message::request("GET", self.port(), &path, Vec::new()))?;
        ensure!(response.subject() == "200", "listing {prefix}: {}", response.start);
        let page = String::from_utf8(response.body)?;
        Ok(page.split("<Key>").skip(1).filter_map(|rest| Some(rest.split_once("</Key>")?.0.to_owned())).collect())
    }

    /// Copies a file, or a folder and all under it.
    pub fn upload(&self, path: &Path, key: &str) -> Result<()> {
        if path.is_file() {
            return self.put(key, fs::read(path)?);
        }
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            self.upload(&entry.path(), &format!("{key}/{}", entry.file_name().display()))?;
        }
        Ok(())
    }

    fn send(&self, method: &str, key: &str, body: Vec<u8>) -> Result<()> {
        let key = utf8_percent_encode(key, NON_ALPHANUMERIC).to_string().replace("%2F", "/");
        let request = Message::request(method, self.port(), &format!("/{BUCKET}/{key}"), body);
        let response = self.sender.send(&request).with_context(|| format!("{method} {key}"))?;
        // A bucket that exists is a conflict.
        let succeeded = response.subject().starts_with('2') || key.is_empty() && response.subject() == "409";
        ensure!(succeeded, "{method} {key}: {}", response.start);
        Ok(())
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        // Both fail only if the process is already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
        // It leaves a socket for each gRPC port, at a path that no flag moves.
        for (flag, port) in PORT_FLAGS.iter().zip(&self.ports) {
            if let Some(service) = flag.strip_suffix(".port.grpc") {
                let _ = fs::remove_file(format!("/tmp/seaweedfs-{service}-grpc-{port}.sock"));
            }
        }
    }
}

/// Stands between a client and an S3 server.
pub struct Proxy {
    listener: Listener,
    state: Arc<Mutex<ProxyState>>,
}

struct ProxyState {
    random: StdRng,
    reads: Vec<String>,
    /// How often each [`Fault`] has struck.
    faults: [usize; FAULTS.len()],
}

#[derive(Clone, Copy)]
enum Fault {
    Fail,
    Throttle,
    Stall,
    CutShort,
}

const FAULTS: [Fault; 4] = [Fault::Fail, Fault::Throttle, Fault::Stall, Fault::CutShort];

impl Proxy {
    /// Each request is held for `delay`, and the given share of them meets each fault in turn.
    pub fn start(upstream: u16, delay: Duration, faulty_share: f64) -> Result<Proxy> {
        let state = ProxyState { random: StdRng::seed_from_u64(6), reads: Vec::new(), faults: Default::default() };
        let state = Arc::new(Mutex::new(state));
        let (shared, upstream) = (state.clone(), Sender::new(upstream));
        let listener = Listener::start(move |request, client| {
            let fault = shared.lock().admit(&request, faulty_share);
            sleep(delay);
            let error = |status, code| Message::response(status, format!("<Error><Code>{code}</Code></Error>"));
            match fault {
                None => upstream.send(&request)?.write(client),
                Some(Fault::Fail) => error(500, "InternalError").write(client),
                Some(Fault::Throttle) => error(503, "SlowDown").write(client),
                // Silent until the client hangs up.
                Some(Fault::Stall) => client.read_to_end(&mut Vec::new()).map(drop),
                Some(Fault::CutShort) => {
                    let mut response = upstream.send(&request)?;
                    response.body.truncate(response.body.len() / 2);
                    response.write(client).and(Err(io::ErrorKind::ConnectionAborted.into()))
                }
            }
        })?;
        Ok(Proxy { listener, state })
    }

    pub fn port(&self) -> u16 {
        self.listener.port()
    }

    /// The object and range of each read since the last call.
    pub fn take_reads(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().reads)
    }

    pub fn has_tried_every_fault(&self) -> bool {
        self.state.lock().faults.iter().all(|&count| count > 0)
    }
}

impl ProxyState {
    fn admit(&mut self, request: &Message, faulty_share: f64) -> Option<Fault> {
        if request.start.starts_with("GET") && !request.subject().contains('?') {
            self.reads.push(format!("{} {}", request.subject(), request.header("range").unwrap_or_default()));
        }
        self.random.random_bool(faulty_share).then(|| {
            let turn = self.faults.iter().sum::<usize>() % FAULTS.len();
            self.faults[turn] += 1;
            FAULTS[turn]
        })
    }
}
