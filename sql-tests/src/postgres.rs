//! A real PostgreSQL, as the oracle.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio_postgres::Config;

use crate::{Client, output_of};

/// Where Debian and Ubuntu install each version.
const INSTALLATIONS: &str = "/usr/lib/postgresql";
/// The version that the scripts' answers were recorded from.
const RECORDED_VERSION: u32 = 15;
const START_LIMIT: Duration = Duration::from_secs(60);

static CLUSTER: Mutex<Option<Cluster>> = Mutex::new(None);

/// A scratch cluster with collation `C` and time zone UTC, shared by the tests of one process.
pub struct Postgres;

impl Postgres {
    /// Connects to a new, empty database. The first call starts the cluster.
    pub fn database() -> Result<Client> {
        let mut guard = CLUSTER.lock();
        let cluster = match &mut *guard {
            Some(cluster) => cluster,
            absent => absent.insert(Cluster::start()?),
        };
        cluster.databases += 1;
        let name = format!("test_{}", cluster.databases);
        cluster.connect("postgres")?.execute(&format!("CREATE DATABASE {name}"))?;
        cluster.connect(&name)
    }

    /// Must be called before the process exits.
    pub fn stop() {
        CLUSTER.lock().take();
    }

    /// Whether the installed version is the one whose answers Oribi gives.
    pub fn is_recorded_version() -> bool {
        version().is_ok_and(|version| version == RECORDED_VERSION)
    }
}

fn version() -> Result<u32> {
    let folders = fs::read_dir(INSTALLATIONS).context("PostgreSQL is not installed; run `./x setup`")?;
    let servers = folders.flatten().filter(|folder| folder.path().join("bin/initdb").exists());
    let versions = servers.filter_map(|folder| folder.file_name().to_str()?.parse::<u32>().ok());
    versions.min_by_key(|version| version.abs_diff(RECORDED_VERSION)).context("no PostgreSQL server is installed")
}

/// Reachable only through a socket file in its own folder.
struct Cluster {
    process: Child,
    folder: TempDir,
    databases: usize,
}

impl Cluster {
    fn start() -> Result<Cluster> {
        let folder = tempfile::Builder::new().prefix("oribi-oracle-").tempdir()?;
        if folder.path().metadata()?.uid() == 0 {
            // PostgreSQL refuses to run as root.
            output_of(Command::new("chown").arg("postgres:").arg(folder.path()))?;
        }
        let initialise = ["--username=oribi", "--auth=trust", "--locale=C", "--encoding=UTF8", "--no-sync"];
        output_of(program("initdb", folder.path())?.args(initialise))?;
        let mut server = program("postgres", folder.path())?;
        server.arg("-k").arg(folder.path());
        server.args(["--listen_addresses=", "--port=5432", "--timezone=UTC", "--fsync=off", "--jit=off"]);
        let process = server.arg("--autovacuum=off").stderr(Stdio::null()).spawn()?;
        let cluster = Cluster { process, folder, databases: 0 };
        let start = Instant::now();
        while let Err(error) = cluster.connect("postgres") {
            ensure!(start.elapsed() < START_LIMIT, "PostgreSQL did not start: {error}");
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(cluster)
    }

    fn connect(&self, database: &str) -> Result<Client> {
        let mut config = Config::new();
        config.host_path(self.folder.path()).user("oribi").dbname(database);
        Ok(Client::connect(config)?)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let stop = |mut control: Command| output_of(control.args(["stop", "--mode=immediate", "--no-wait"]));
        if program("pg_ctl", self.folder.path()).and_then(stop).is_err() {
            let _ = self.process.kill();
        }
        let _ = self.process.wait();
    }
}

/// One of PostgreSQL's programs, run on the cluster in `folder` as the folder's owner.
fn program(name: &str, folder: &Path) -> Result<Command> {
    let owner = folder.metadata()?;
    let mut command = Command::new(PathBuf::from_iter([INSTALLATIONS, &version()?.to_string(), "bin", name]));
    command.uid(owner.uid()).gid(owner.gid()).current_dir(folder).env("PGDATA", folder.join("data"));
    Ok(command)
}
