//! An `oribi serve` of one test's own.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use tokio_postgres::Config;

use crate::{Client, Mode, SqlError, oribi_binary, output_of};

/// The superuser's password.
pub const PASSWORD: &str = "test-password";

const START_LIMIT: Duration = Duration::from_secs(60);
/// How long memory may stay reserved after the last query: its threads let go just after the client is answered.
const RELEASE_LIMIT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Clone, Default)]
pub struct ServerBuilder {
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    pub(crate) warehouse: Option<OsString>,
}

impl ServerBuilder {
    /// Adds a `LOCATION`.
    pub fn lake(self, location: impl AsRef<OsStr>) -> Self {
        self.args([location])
    }

    /// Without this the server has an empty warehouse of its own.
    pub fn warehouse(mut self, url: impl AsRef<OsStr>) -> Self {
        self.warehouse = Some(url.as_ref().to_owned());
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Returns once the server takes queries. If it exits instead, the error holds its log.
    pub fn start(self) -> Result<Server> {
        let folder = tempfile::Builder::new().prefix("oribi-test-").tempdir()?;
        let process = self.spawn(folder.path())?;
        let mut server = Server { builder: self, process, folder, port: 0, http_port: 0 };
        server.await_ports()?;
        Ok(server)
    }

    fn spawn(&self, folder: &Path) -> Result<Child> {
        let log = File::create(folder.join("log"))?;
        let mut command = Command::new(oribi_binary());
        command.args(["serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--warehouse"]);
        command.arg(self.warehouse.clone().unwrap_or_else(|| folder.join("warehouse").into()));
        if !self.arguments.iter().any(|argument| argument == "--cache-dir") {
            command.arg("--cache-dir").arg(folder.join("cache"));
        }
        command.args(&self.arguments).current_dir(folder);
        command.env("ORIBI_PASSWORD", PASSWORD).env("AWS_EC2_METADATA_DISABLED", "true");
        command.envs(self.environment.iter().cloned());
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        command.spawn().with_context(|| format!("cannot run {}", oribi_binary().display()))
    }
}

/// Listens on loopback, on ports of the kernel's choosing. Dropping it kills the process and removes its files.
pub struct Server {
    builder: ServerBuilder,
    process: Child,
    folder: TempDir,
    port: u16,
    http_port: u16,
}

impl Server {
    pub fn builder() -> ServerBuilder {
        ServerBuilder::default()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn http_port(&self) -> u16 {
        self.http_port
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// The working folder, which holds `warehouse` and `cache` unless the builder put them elsewhere.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// All that the process has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder().join("log")).unwrap_or_default()).into_owned()
    }

    pub fn connect(&self) -> Result<Client, SqlError> {
        self.connect_as("oribi", PASSWORD)
    }

    pub fn connect_as(&self, user: &str, password: &str) -> Result<Client, SqlError> {
        Client::connect(self.config(user, password))
    }

    pub fn connect_in(&self, mode: Mode) -> Result<Client, SqlError> {
        let mut config = self.config("oribi", PASSWORD);
        config.options(mode.options());
        Client::connect(config)
    }

    fn config(&self, user: &str, password: &str) -> Config {
        let mut config = Config::new();
        config.host("127.0.0.1").port(self.port).dbname("oribi").user(user).password(password);
        config
    }

    /// The variables that point a libpq client at this server, as the superuser.
    pub fn client_environment(&self) -> [(&'static str, String); 5] {
        [
            ("PGHOST", "127.0.0.1".into()),
            ("PGPORT", self.port.to_string()),
            ("PGUSER", "oribi".into()),
            ("PGDATABASE", "oribi".into()),
            ("PGPASSWORD", PASSWORD.into()),
        ]
    }

    /// A `psql` that connects here and stops at the first error.
    pub fn psql(&self) -> Command {
        let mut command = Command::new("psql");
        command.args(["--no-psqlrc", "--set=ON_ERROR_STOP=1"]).envs(self.client_environment());
        command
    }

    /// The body of a page that must answer 200.
    pub fn http_get(&self, path: &str) -> Result<String> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.http_port))?;
        stream.set_read_timeout(Some(START_LIMIT))?;
        let request = format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1:{}\r\n\r\n", self.http_port);
        stream.write_all(request.as_bytes())?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        let (head, body) = response.split_once("\r\n\r\n").context("the response has no body")?;
        ensure!(head.split(' ').nth(1) == Some("200"), "GET {path}: {head}");
        Ok(body.to_owned())
    }

    /// One series, named as `/metrics` prints it: `oribi_cache_bytes{tier="column"}`.
    pub fn metric(&self, series: &str) -> Result<f64> {
        let page = self.http_get("/metrics")?;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        Ok(value.with_context(|| format!("/metrics has no {series}"))?.parse()?)
    }

    /// Checks what must hold after any test: nothing panicked, and no memory is still reserved.
    pub fn finish(self) -> Result<()> {
        self.check_idle()
    }

    /// As [`finish`](Self::finish), for a server that goes on.
    pub fn check_idle(&self) -> Result<()> {
        let log = self.log();
        if let Some(panic) = log.find("panicked at") {
            bail!("the server {}", log[panic..].lines().take(2).collect::<Vec<_>>().join(" "));
        }
        let start = Instant::now();
        loop {
            let reserved = self.metric("oribi_memory_reserved_bytes").with_context(|| self.log())?;
            if reserved == 0.0 {
                return Ok(());
            }
            ensure!(start.elapsed() < RELEASE_LIMIT, "{reserved} bytes are still reserved");
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// Ends the process with no warning, as a crash would.
    pub fn kill(&mut self) {
        // Both fail only if the process is already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Sends a signal, named as `kill` names it: `TERM`, or `STOP` and `CONT` to pause and resume.
    pub fn signal(&self, name: &str) -> Result<()> {
        output_of(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.pid())])).map(drop)
    }

    /// Kills the process and starts another on the same files, with new ports.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        self.process = self.builder.spawn(self.folder.path())?;
        self.await_ports()
    }

    fn await_ports(&mut self) -> Result<()> {
        let start = Instant::now();
        loop {
            let log = self.log();
            let port = |protocol: &str| {
                let (_, rest) = log.split_once(&format!("{protocol} on 127.0.0.1:"))?;
                rest[..rest.find(|c: char| !c.is_ascii_digit())?].parse().ok()
            };
            if let (Some(port), Some(http_port)) = (port("PostgreSQL protocol"), port("HTTP")) {
                (self.port, self.http_port) = (port, http_port);
                return Ok(());
            }
            if let Some(status) = self.process.try_wait()? {
                bail!("the server ended with {status}:\n{}", self.log());
            }
            ensure!(start.elapsed() < START_LIMIT, "the server did not start:\n{log}");
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
