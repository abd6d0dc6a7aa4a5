//! What the sessions of one server share.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures::future::{OptionFuture, join};
use oribi_catalog::{Catalog, Footers, Lake};
use oribi_cluster::Cluster;
use oribi_exec::Executor;
use oribi_snapshot::{DEFAULT_NAME, Oid, Privilege};
use oribi_storage::Storage;
use oribi_types::{Error, Result, bail, error};
use tokio::sync::watch;

use crate::admission::{Admission, Pool};
use crate::backend::{self, Backend};
use crate::history::History;
use crate::metrics::METRICS;
use crate::session::Session;
use crate::settings::{Identity, Values};
use crate::{peers, system};

/// How long sessions that have been told to end get to do so, and to finish a commit under way.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

pub struct Config {
    pub locations: Vec<String>,
    /// Without one, nothing outlasts the engine.
    pub warehouse: Option<String>,
    pub cache_folders: Vec<PathBuf>,
    pub disk_cache: u64,
    pub memory: u64,
    pub threads: usize,
    /// What each session starts with.
    pub settings: Vec<(String, String)>,
    /// How often to look for new files under the locations.
    pub refresh_interval: Option<Duration>,
    pub max_connections: usize,
    pub pools: Vec<Pool>,
    /// With this, the engine joins the others on its warehouse.
    pub cluster: Option<oribi_cluster::Config>,
}

/// A client whose password has been checked.
pub struct Login {
    pub user: String,
    pub database: String,
    pub settings: Vec<(String, String)>,
    pub address: Option<SocketAddr>,
    pub encrypted: bool,
    /// For the server's own looks at the system views, which are left out of the history, the metrics and the log.
    pub only_observes: bool,
}

impl Login {
    /// For a session within the process.
    pub fn superuser() -> Login {
        let name = DEFAULT_NAME.to_owned();
        Login {
            user: name.clone(),
            database: name,
            settings: Vec::new(),
            address: None,
            encrypted: false,
            only_observes: false,
        }
    }
}

/// What SCRAM-SHA-256 needs to check a role's password.
pub struct Verifier {
    pub salt: Vec<u8>,
    pub iterations: usize,
    pub stored_key: Vec<u8>,
    pub server_key: Vec<u8>,
}

impl Verifier {
    pub(crate) fn parse(text: &str) -> Option<Verifier> {
        let mut parts = text.strip_prefix("SCRAM-SHA-256$")?.split([':', '$']);
        let iterations = parts.next()?.parse().ok()?;
        let mut bytes = || BASE64_STANDARD.decode(parts.next()?).ok();
        Some(Verifier { iterations, salt: bytes()?, stored_key: bytes()?, server_key: bytes()? })
    }
}

pub struct Engine {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) footers: Arc<Footers>,
    pub(crate) executor: Arc<Executor>,
    pub(crate) cluster: Option<Arc<Cluster>>,
    pub(crate) admission: Arc<Admission>,
    pub(crate) history: Arc<History>,
    /// Held while inline rows are moved to a file.
    pub(crate) settling: tokio::sync::Mutex<()>,
    pub(crate) started: i64,
    pub(crate) system_tables: system::Cache,
    settings: Values,
    max_connections: usize,
    next_pid: AtomicI32,
    backends: watch::Sender<BTreeMap<i32, Arc<Backend>>>,
    draining: watch::Sender<bool>,
}

pub(crate) fn shutting_down() -> Error {
    error!(AdminShutdown, "terminating connection due to administrator command")
}

impl Engine {
    /// Call it within the runtime that is to do the engine's I/O.
    pub async fn open(config: Config) -> Result<Arc<Engine>> {
        LazyLock::force(&METRICS);
        let mut settings = Values::default();
        settings.store("max_connections", &config.max_connections.to_string())?;
        for (name, text) in &config.settings {
            let (name, text) = settings.check(name, text)?;
            settings.store(&name, &text)?;
        }
        let Config { cache_folders, disk_cache, threads, memory, .. } = config;
        let spill_folders = cache_folders.iter().map(|folder| folder.join("spill")).collect();
        let shares_files = config.cluster.is_some();
        let storage = Storage::new(oribi_storage::Config { cache_folders, disk_cache, shares_files })?;
        let footers = Footers::new(storage.clone());
        let lake = Lake::open(footers.clone(), &config.locations, config.refresh_interval).await?;
        if !config.locations.is_empty() && lake.tables().tables.is_empty() {
            let locations = config.locations.join(", ");
            tracing::warn!("no tables in {locations} yet: a table is a NAME.parquet file or a NAME/ folder of them");
        }
        let catalog = Catalog::open(lake, storage.clone(), config.warehouse.as_deref()).await?;
        let executor = Arc::new(Executor::new(oribi_exec::Config { threads, memory, spill_folders }, footers.clone())?);
        let cluster = match config.cluster {
            Some(config) => {
                let writer = crate::write::writer(executor.clone(), storage.clone());
                Some(Cluster::start(config, catalog.clone(), storage, executor.clone(), memory, writer).await?)
            }
            None => None,
        };
        let engine = Arc::new(Engine {
            catalog,
            executor,
            footers,
            admission: Admission::new(config.pools, threads, memory, cluster.clone()),
            cluster,
            history: History::start()?,
            settling: Default::default(),
            started: backend::now(),
            system_tables: system::Cache::default(),
            settings,
            max_connections: config.max_connections,
            next_pid: AtomicI32::new(1),
            backends: watch::Sender::default(),
            draining: watch::Sender::default(),
        });
        if let Some(cluster) = &engine.cluster {
            crate::history::number_apart();
            peers::answer(&engine, cluster);
            cluster.join().await?;
        }
        Ok(engine)
    }

    /// Replaces the admission pools while queries run.
    pub fn configure_pools(&self, pools: Vec<Pool>) {
        self.admission.configure(pools);
    }

    /// `None` unless the role exists and has a stored password.
    pub async fn verifier(&self, user: &str) -> Result<Option<Verifier>> {
        let snapshot = self.catalog.snapshot().await?;
        Ok(snapshot.role(user).and_then(|role| role.as_role()?.verifier.as_deref()).and_then(Verifier::parse))
    }

    pub async fn connect(self: &Arc<Self>, login: Login) -> Result<Session> {
        let snapshot = self.catalog.snapshot().await?;
        let Some(user) = snapshot.role(&login.user).filter(|user| user.as_role().is_some_and(|role| role.login)) else {
            bail!(InvalidAuthorizationSpecification, "role \"{}\" is not permitted to log in", login.user);
        };
        let Some(database) = snapshot.database(&login.database) else {
            let error = error!(InvalidCatalogName, "database \"{}\" does not exist", login.database);
            return Err(error.with_hint(format!("The first database is \"{DEFAULT_NAME}\".")));
        };
        snapshot.require(user.oid, database, Privilege::Connect)?;
        let pid = self.next_pid.fetch_add(1, Ordering::Relaxed) & i32::MAX;
        let backend = Arc::new(Backend::new(pid, user.oid, database.oid, &login));
        let mut settings = self.settings.clone();
        settings.store("session_authorization", &login.user)?;
        settings.identity = Identity { user: user.oid, role: user.oid };
        self.register(&backend)?;
        let mut session = Session::new(self.clone(), backend, settings);
        session.configure(&snapshot, &login.settings)?;
        Ok(session)
    }

    fn register(&self, backend: &Arc<Backend>) -> Result<()> {
        if self.is_draining() {
            bail!(CannotConnectNow, "the database system is shutting down");
        }
        let has_room = self.backends.send_if_modified(|backends| {
            backends.len() < self.max_connections && backends.insert(backend.pid, backend.clone()).is_none()
        });
        if !has_room {
            let error = error!(TooManyConnections, "sorry, too many clients already");
            return Err(error.with_hint(format!("The server's --max-connections is {}.", self.max_connections)));
        }
        METRICS.connections.inc();
        Ok(())
    }

    pub(crate) fn unregister(&self, backend: &Backend) {
        METRICS.connections.dec();
        self.backends.send_modify(|backends| _ = backends.remove(&backend.pid));
    }

    pub(crate) fn backends(&self) -> Vec<Arc<Backend>> {
        self.backends.borrow().values().cloned().collect()
    }

    pub(crate) fn backend(&self, pid: i32) -> Option<Arc<Backend>> {
        self.backends.borrow().get(&pid).cloned()
    }

    /// The number of sessions connected to a database.
    pub(crate) fn connections_to(&self, database: Oid) -> usize {
        self.backends.borrow().values().filter(|backend| backend.database == database).count()
    }

    /// Serves the protocol's cancel request, which gets no answer. A load balancer may have sent it to any node.
    pub fn cancel(&self, pid: i32, secret: i32) {
        if let (false, Some(cluster)) = (self.cancel_here(pid, secret), &self.cluster) {
            cluster.membership.tell_peers(peers::CancelRequest { pid, secret });
        }
    }

    /// Whether the session is this node's.
    pub(crate) fn cancel_here(&self, pid: i32, secret: i32) -> bool {
        self.backend(pid).filter(|backend| backend.secret == secret).map(|backend| backend.cancel()).is_some()
    }

    pub fn is_draining(&self) -> bool {
        *self.draining.borrow()
    }

    pub(crate) async fn draining(&self) {
        _ = self.draining.subscribe().wait_for(|&draining| draining).await;
    }

    /// Takes no new work, and waits for its sessions and for what other nodes' queries run here.
    pub async fn drain(&self) {
        let cluster = OptionFuture::from(self.cluster.as_deref().map(Cluster::drain));
        tokio::join!(self.drain_sessions(), cluster);
    }

    /// Refuses logins, ends each session once it is outside a transaction, and waits until none is left.
    async fn drain_sessions(&self) {
        self.draining.send_replace(true);
        _ = self.backends.subscribe().wait_for(BTreeMap::is_empty).await;
    }

    /// Ends every session now.
    pub async fn shut_down(&self) {
        self.backends().iter().for_each(|backend| backend.terminate(shutting_down()));
        let cluster = OptionFuture::from(self.cluster.as_deref().map(Cluster::leave));
        _ = tokio::time::timeout(SHUTDOWN_GRACE, join(self.drain_sessions(), cluster)).await;
    }
}
