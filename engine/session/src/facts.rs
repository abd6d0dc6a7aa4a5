//! What a statement knows of its session. It goes with the plan to the query threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::ArrayRef;
use oribi_functions::system::Question;
use oribi_functions::{Context, Lease, cast};
use oribi_snapshot::{Namespace, Oid, Snapshot};
use oribi_types::text::Style;
use oribi_types::{Error, Result, Type, Value, bail, error};
use parking_lot::Mutex;

use crate::backend::Backend;
use crate::engine::Engine;
use crate::settings::{Identity, Settings, Values, names_role};
use crate::system;

/// The part of a session that its functions reach.
pub struct Shared {
    pub engine: Arc<Engine>,
    pub backend: Arc<Backend>,
    pub settings: Mutex<Settings>,
}

impl Shared {
    pub fn values(&self) -> Arc<Values> {
        self.settings.lock().current.clone()
    }

    /// The one way in which a client changes a setting. No `text` resets it. Gives the new value.
    pub fn set(&self, snapshot: &Snapshot, name: &str, text: Option<&str>, local: bool) -> Result<String> {
        let mut settings = self.settings.lock();
        let resets = text.is_none();
        let (name, text) = settings.current.check(name, text.unwrap_or(&settings.reset_value(name)))?;
        if name == "log_min_duration_statement" && !snapshot.is_superuser(settings.current.identity.role) {
            bail!(InsufficientPrivilege, "permission denied to set parameter \"{name}\"");
        }
        if names_role(&name) {
            let (login, user) = (self.backend.user, settings.current.identity.user);
            let named = || {
                let role = snapshot.role(&text).map(|role| role.oid);
                role.ok_or_else(|| error!(InvalidParameterValue, "role \"{text}\" does not exist"))
            };
            let identity = if name == "role" {
                let role = if text == "none" { user } else { named()? };
                if !snapshot.acts_as(user, role) {
                    bail!(InsufficientPrivilege, "permission denied to set role \"{text}\"");
                }
                Identity { user, role }
            } else {
                let user = if resets { login } else { named()? };
                if user != login && !snapshot.is_superuser(login) {
                    bail!(InsufficientPrivilege, "permission denied to set session authorization");
                }
                settings.store("role", "none", local)?;
                Identity { user, role: user }
            };
            settings.assume(identity, local);
            settings.store("is_superuser", if snapshot.is_superuser(identity.role) { "on" } else { "off" }, local)?;
        }
        settings.store(&name, &text, local)?;
        Ok(text)
    }
}

/// The catalog and the settings as they were when the statement began.
pub struct Facts {
    pub session: Arc<Shared>,
    pub snapshot: Arc<Snapshot>,
    pub values: Arc<Values>,
    pub role: Oid,
    pub statement_start: i64,
    style: Style,
    outgrew_fixed_scale: AtomicBool,
}

impl Facts {
    pub fn new(session: Arc<Shared>, snapshot: Arc<Snapshot>, transaction_start: i64) -> Arc<Facts> {
        let values = session.values();
        let role = values.identity.role;
        let style = Style { now: Some(transaction_start), ..values.style.clone() };
        let statement_start = session.backend.activity.lock().query_start.unwrap_or(transaction_start);
        Arc::new(Facts { session, snapshot, values, role, statement_start, style, outgrew_fixed_scale: false.into() })
    }

    pub fn names(&self) -> Namespace<'_> {
        let (database, search_path) = (self.session.backend.database, &self.values.search_path);
        Namespace { snapshot: &self.snapshot, database, role: self.role, search_path }
    }

    pub fn context(self: &Arc<Self>) -> Arc<dyn Context> {
        self.clone()
    }

    /// Whether the statement should run again after `error`, which it then will with numerics of any length.
    pub fn gives_up_fixed_scale(&self, error: &Error) -> bool {
        error.is_beyond_fixed_scale() && !self.outgrew_fixed_scale.swap(true, Relaxed)
    }

    /// A column as its text form needs it: the `reg*` types print as names, which only the catalog knows.
    pub fn printable(self: &Arc<Self>, array: &ArrayRef, ty: &Type) -> Result<(ArrayRef, Type)> {
        let text = ty.printed();
        Ok((cast(array, ty, &text, true, &self.context())?, text))
    }
}

impl Context for Facts {
    fn style(&self) -> &Style {
        &self.style
    }

    fn transaction_start(&self) -> i64 {
        self.style.now.unwrap_or(self.statement_start)
    }

    fn statement_start(&self) -> i64 {
        self.statement_start
    }

    fn assumes_fixed_scale(&self) -> bool {
        !self.outgrew_fixed_scale.load(Relaxed) && self.values.fixed_scale
    }

    fn reserve(&self, bytes: usize) -> Result<Lease> {
        self.session.engine.executor.reserve(bytes)
    }

    fn check_interrupt(&self) -> Result<()> {
        self.session.backend.check()
    }

    fn ask(&self, question: Question, arguments: &[Value]) -> Result<Value> {
        system::answer(self, question, arguments)
    }
}
