//! What a statement knows of its session. It goes with the plan to the query threads.

use std::sync::Arc;

use arrow::array::ArrayRef;
use oribi_functions::system::Question;
use oribi_functions::{Context, cast};
use oribi_snapshot::{Namespace, Oid, Snapshot};
use oribi_types::text::Style;
use oribi_types::{Result, Type, Value, bail, error};
use parking_lot::Mutex;

use crate::backend::Backend;
use crate::engine::Engine;
use crate::settings::{Settings, Values};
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
        let (name, text) = settings.current.check(name, text.unwrap_or(&settings.reset_value(name)))?;
        let is_role = name == "role" || name == "session_authorization";
        if is_role && (name.as_str(), text.as_str()) != ("role", "none") {
            let wanted = existing_role(snapshot, &text)?;
            if name == "role" && !snapshot.acts_as(session_user(snapshot, &settings.current)?, wanted) {
                bail!(InsufficientPrivilege, "permission denied to set role \"{text}\"");
            }
            if name != "role" && wanted != self.backend.user && !snapshot.is_superuser(self.backend.user) {
                bail!(InsufficientPrivilege, "permission denied to set session authorization");
            }
        }
        settings.store(&name, &text, local)?;
        if name == "session_authorization" {
            settings.store("role", "none", local)?;
        }
        if is_role {
            let superuser = snapshot.is_superuser(current_user(snapshot, &settings.current)?);
            settings.store("is_superuser", if superuser { "on" } else { "off" }, local)?;
        }
        Ok(text)
    }
}

fn existing_role(snapshot: &Snapshot, name: &str) -> Result<Oid> {
    let role = snapshot.role(name).ok_or_else(|| error!(InvalidParameterValue, "role \"{name}\" does not exist"))?;
    Ok(role.oid)
}

pub fn session_user(snapshot: &Snapshot, values: &Values) -> Result<Oid> {
    existing_role(snapshot, values.get("session_authorization"))
}

fn current_user(snapshot: &Snapshot, values: &Values) -> Result<Oid> {
    match values.get("role") {
        "none" => session_user(snapshot, values),
        role => existing_role(snapshot, role),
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
}

impl Facts {
    pub fn new(session: Arc<Shared>, snapshot: Arc<Snapshot>, transaction_start: i64) -> Result<Arc<Facts>> {
        let values = session.values();
        let role = current_user(&snapshot, &values)?;
        let style = Style { now: Some(transaction_start), ..values.style.clone() };
        let statement_start = session.backend.activity.lock().query_start.unwrap_or(transaction_start);
        Ok(Arc::new(Facts { session, snapshot, values, role, statement_start, style }))
    }

    pub fn names(&self) -> Namespace<'_> {
        let (database, search_path) = (self.session.backend.database, &self.values.search_path);
        Namespace { snapshot: &self.snapshot, database, role: self.role, search_path }
    }

    pub fn context(self: &Arc<Self>) -> Arc<dyn Context> {
        self.clone()
    }

    /// A column as its text form needs it: the `reg*` types print as names, which only the catalog knows.
    pub fn printable(self: &Arc<Self>, array: &ArrayRef, ty: &Type) -> Result<(ArrayRef, Type)> {
        let text = match ty {
            Type::Reg(_) => Type::Text,
            Type::Array(element) if matches!(**element, Type::Reg(_)) => Type::array_of(Type::Text),
            _ => return Ok((array.clone(), ty.clone())),
        };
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

    fn ask(&self, question: Question, arguments: &[Value]) -> Result<Value> {
        system::answer(self, question, arguments)
    }
}
