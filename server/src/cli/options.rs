//! Flags. Each may also come from an `ORIBI_*` variable or, failing that, from a TOML file.

use std::io::{IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, ValueHint};
use oribi_session::Pool;
use tracing_subscriber::EnvFilter;

use super::{config, machine};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:5432";
pub const DEFAULT_HTTP: &str = "127.0.0.1:9187";
/// The share of the machine's memory that `--memory` defaults to, in percent.
const DEFAULT_MEMORY_PERCENT: u64 = 80;

const EXAMPLES: &str = "\
Examples:
  oribi demo                                           Try it on sample data
  oribi serve ./lake s3://bucket/events                Serve each Parquet file or folder there as a table
  oribi sql ./lake -c 'SELECT count(*) FROM orders'    Query it with no server";

const SERVE_NOTES: &str = "\
Each NAME.parquet, and each folder NAME/ of Parquet files, directly under a LOCATION is the table NAME.
Secrets come only from the environment: ORIBI_PASSWORD, ORIBI_CLUSTER_SECRET, AWS_ACCESS_KEY_ID and so on.";

const SQL_EXAMPLES: &str = "\
Examples:
  oribi sql ./lake -c 'SELECT tablename FROM pg_tables WHERE schemaname = current_schema'
  oribi sql orders.parquet --format csv -c 'TABLE orders' > orders.csv
  oribi sql ./lake --warehouse ./warehouse -f nightly.sql";

/// An analytic SQL server over Parquet that speaks PostgreSQL's protocol.
#[derive(Parser)]
#[command(name = "oribi", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    general: GeneralOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Configuration and logs", next_display_order = 100)]
struct GeneralOptions {
    /// A TOML file whose keys are the names of flags; flags and variables override it
    #[arg(long, global = true, env = "ORIBI_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// What to log to standard error: a level, or directives such as `warn,oribi_session=debug`
    #[arg(long, global = true, env = "ORIBI_LOG", value_name = "FILTER", default_value = "warn,oribi=info")]
    log: String,
    /// The form of log lines
    #[arg(long, global = true, env = "ORIBI_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve the Parquet under each LOCATION to PostgreSQL clients
    #[command(after_help = SERVE_NOTES)]
    Serve(ServeOptions),
    /// Run statements in this process and print their rows
    #[command(after_help = SQL_EXAMPLES)]
    Sql(SqlOptions),
    /// Generate a small sample lake and serve it
    Demo(DemoOptions),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct ServeOptions {
    /// A local path or an s3://, gs://, abfss://, hdfs:// or webhdfs:// URL that holds Parquet
    #[arg(value_name = "LOCATION", env = "ORIBI_LOCATION", value_hint = ValueHint::AnyPath)]
    pub locations: Vec<String>,
    #[command(flatten)]
    pub server: ServerOptions,
}

#[derive(Args)]
pub struct DemoOptions {
    /// The TPC-H scale factor of the sample: 1 is six million order lines
    #[arg(long, env = "ORIBI_SCALE", default_value_t = 0.1)]
    pub scale: f64,
    /// Write the sample into this new folder, and do not serve it
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub server: ServerOptions,
}

#[derive(Args)]
pub struct SqlOptions {
    /// A local path or an s3://, gs://, abfss://, hdfs:// or webhdfs:// URL that holds Parquet
    #[arg(value_name = "LOCATION", env = "ORIBI_LOCATION", value_hint = ValueHint::AnyPath)]
    pub locations: Vec<String>,
    /// Statements to run; may be repeated. Without it or --file, they are read from standard input
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    pub command: Vec<String>,
    /// A script to run; each statement commits by itself
    #[arg(short, long, value_name = "FILE", conflicts_with = "command")]
    pub file: Option<PathBuf>,
    /// How to print rows
    #[arg(long, env = "ORIBI_FORMAT", default_value = "table")]
    pub format: Format,
    /// Where the catalog and written tables are kept; without it, nothing is
    #[arg(long, env = "ORIBI_WAREHOUSE", value_name = "URL")]
    pub warehouse: Option<String>,
    #[command(flatten)]
    pub engine: EngineOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct ServerOptions {
    /// The address for PostgreSQL's protocol
    #[arg(long, env = "ORIBI_LISTEN", value_name = "ADDR", default_value = DEFAULT_LISTEN)]
    pub listen: String,
    /// The address for the web console, /health and /metrics
    #[arg(long, env = "ORIBI_HTTP", value_name = "ADDR", default_value = DEFAULT_HTTP)]
    pub http: String,
    /// A name under which the console may be opened without TLS, besides localhost and addresses; may be repeated
    #[arg(long, env = "ORIBI_HTTP_HOST", value_name = "NAME")]
    pub http_host: Vec<String>,
    /// Seconds that a login to the console lasts
    #[arg(long, env = "ORIBI_CONSOLE_TIMEOUT", value_name = "SECONDS", default_value = "43200", value_parser = seconds)]
    pub console_timeout: Duration,
    /// Where the catalog and written tables are kept
    #[arg(long, env = "ORIBI_WAREHOUSE", value_name = "URL", default_value = "./oribi-warehouse")]
    pub warehouse: String,
    /// The file that holds the superuser's password unless ORIBI_PASSWORD is set; made if absent
    /// [default: in the user's data folder]
    #[arg(long, env = "ORIBI_PASSWORD_FILE", value_name = "FILE")]
    pub password_file: Option<PathBuf>,
    /// A PEM certificate chain [default: a self-signed one, made at each start]
    #[arg(long, env = "ORIBI_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The PEM private key of --tls-cert
    #[arg(long, env = "ORIBI_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Which clients must use TLS
    #[arg(long, env = "ORIBI_REQUIRE_TLS", value_name = "WHO", default_value = "remote")]
    pub require_tls: RequireTls,
    /// The most sessions at once
    #[arg(long, env = "ORIBI_MAX_CONNECTIONS", value_name = "N", default_value = "500")]
    pub max_connections: NonZeroUsize,
    /// The largest message that a client may send, such as the values of a statement's parameters
    #[arg(long, env = "ORIBI_MAX_MESSAGE", value_name = "SIZE", default_value = "64MiB")]
    pub max_message: ByteSize,
    /// Seconds that a client has to log in
    #[arg(long, env = "ORIBI_LOGIN_TIMEOUT", value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub login_timeout: Duration,
    /// Seconds that running statements and open transactions have to finish after SIGTERM
    #[arg(long, env = "ORIBI_DRAIN_TIMEOUT", value_name = "SECONDS", default_value = "25", value_parser = seconds)]
    pub drain_timeout: Duration,
    /// Seconds between looks for new files under each LOCATION; 0 leaves it to REFRESH
    #[arg(long, env = "ORIBI_REFRESH_INTERVAL", value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    pub refresh_interval: Duration,
    /// An admission pool, such as `reports:running=2,memory=4GiB,queue=50,wait=5min,roles=etl`; may be repeated.
    /// SIGHUP reads the pools of the --config file again
    #[arg(long, env = "ORIBI_POOL", value_name = "NAME:LIMITS")]
    pub pool: Vec<Pool>,
    /// Join the cluster of nodes that share this warehouse, and listen for them here. Needs ORIBI_CLUSTER_SECRET
    #[arg(long, env = "ORIBI_CLUSTER_LISTEN", value_name = "ADDR")]
    pub cluster_listen: Option<String>,
    /// Where other nodes reach this one, if not at --cluster-listen
    #[arg(long, env = "ORIBI_CLUSTER_ADVERTISE", value_name = "HOST[:PORT]")]
    pub cluster_advertise: Option<String>,
    /// The most processing cost for each of its threads that a group takes when there is a larger one
    #[arg(long, env = "ORIBI_COST_PER_THREAD", value_name = "COST", default_value = "100000000")]
    pub cost_per_thread: u64,
    /// This node's executor group within a cluster
    #[arg(long, env = "ORIBI_GROUP", value_name = "NAME", default_value = oribi_session::DEFAULT_GROUP)]
    pub group: String,
    #[command(flatten)]
    pub engine: EngineOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum RequireTls {
    /// Those not on loopback
    Remote,
    All,
    None,
}

impl RequireTls {
    pub fn applies_to(self, client: std::net::SocketAddr) -> bool {
        match self {
            RequireTls::Remote => !client.ip().to_canonical().is_loopback(),
            policy => policy == RequireTls::All,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Resources")]
pub struct EngineOptions {
    /// A folder for the disk cache and spill files; repeat it for several drives [default: the user's cache folder]
    #[arg(long, env = "ORIBI_CACHE_DIR", value_name = "DIR", value_hint = ValueHint::DirPath)]
    cache_dir: Vec<PathBuf>,
    /// The bound on cached remote bytes; 0 turns the disk cache off
    #[arg(long, env = "ORIBI_DISK_CACHE", value_name = "SIZE", default_value = "10GiB")]
    disk_cache: ByteSize,
    /// The bound on queries and the column cache together [default: 80% of the machine or cgroup]
    #[arg(long, env = "ORIBI_MEMORY", value_name = "SIZE", value_parser = memory)]
    memory: Option<ByteSize>,
    /// Query threads [default: all cores]
    #[arg(long, env = "ORIBI_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// What every session starts with, such as `statement_timeout=5min`; may be repeated
    #[arg(long, env = "ORIBI_SET", value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
}

impl EngineOptions {
    pub fn cache_folders(&self) -> Vec<PathBuf> {
        match self.cache_dir.is_empty() {
            true => vec![dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("oribi")],
            false => self.cache_dir.clone(),
        }
    }

    /// An engine for one session, which looks at its lake once.
    pub fn config(&self, locations: Vec<String>, warehouse: Option<String>) -> oribi_session::Config {
        oribi_session::Config {
            locations,
            warehouse,
            cache_folders: self.cache_folders(),
            disk_cache: self.disk_cache.as_u64(),
            memory: self.memory.map_or_else(|| machine::memory() / 100 * DEFAULT_MEMORY_PERCENT, |size| size.as_u64()),
            threads: self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
            settings: self.set.clone(),
            refresh_interval: None,
            max_connections: 1,
            pools: Vec::new(),
            cluster: None,
        }
    }
}

fn memory(text: &str) -> Result<ByteSize> {
    let size: ByteSize = text.parse().map_err(anyhow::Error::msg)?;
    ensure!(size >= ByteSize::mib(1), "that is only {size}; give a unit, as in 16GiB");
    Ok(size)
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// Reads the command line, the environment and the TOML file, and starts logging.
pub fn parse() -> Result<Command> {
    let mut arguments = Arguments::parse();
    if let Some(path) = &arguments.general.config {
        arguments = Arguments::from_arg_matches(&config::matches(Arguments::command(), path)?)?;
    }
    let filter = EnvFilter::try_new(&arguments.general.log).context("invalid --log")?;
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match arguments.general.log_format {
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().init(),
    }
    Ok(arguments.command)
}

/// The pools as the TOML file has them now, unless a flag or a variable overrides it.
pub fn reread_pools() -> Result<Vec<Pool>> {
    let path = Arguments::try_parse()?.general.config.context("the server was started without --config")?;
    match Arguments::from_arg_matches(&config::matches(Arguments::command(), &path)?)?.command {
        Command::Serve(ServeOptions { server, .. }) | Command::Demo(DemoOptions { server, .. }) => Ok(server.pool),
        _ => Ok(Vec::new()),
    }
}

pub fn print_completions(shell: clap_complete::Shell) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "oribi", &mut script);
    std::io::stdout().write_all(&script).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
