//! One store behind `SET`, `SHOW`, `current_setting`, `set_config` and `pg_settings`.

mod definitions;
mod value;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use oribi_functions::system::split_identifiers;
use oribi_planner::plan::{self, Codegen, Distribution};
use oribi_snapshot::Oid;
use oribi_types::datetime::Zone;
use oribi_types::text::{DateStyle, IntervalStyle, Style};
use oribi_types::{Error, Result, bail, error};

pub use definitions::{DEFINITIONS, Definition, POSTGRES_VERSION};
pub use value::{Kind, Unit};

/// The most settings that a session may invent, such as `app.tenant`.
const MAX_CUSTOM_SETTINGS: usize = 1000;

/// The value of every setting at one moment. Those that each statement needs are kept ready to use.
#[derive(Clone)]
pub struct Values {
    /// Those that have been set, by the name in their definition or, if they have none, in lower case.
    texts: BTreeMap<String, String>,
    pub style: Style,
    pub search_path: Vec<String>,
    pub plan: plan::Settings,
    pub fixed_scale: bool,
    pub identity: Identity,
}

/// Who `session_authorization` and `role` named when they were set. Another role may take the name later.
#[derive(Clone, Copy, Default)]
pub struct Identity {
    pub user: Oid,
    pub role: Oid,
}

pub fn names_role(setting: &str) -> bool {
    matches!(setting, "role" | "session_authorization")
}

impl Default for Values {
    fn default() -> Self {
        let search_path = vec!["$user".to_owned(), "public".to_owned()];
        let (texts, style, plan, identity) = Default::default();
        Values { texts, style, search_path, plan, fixed_scale: true, identity }
    }
}

impl Values {
    /// The setting's proper name and its value.
    pub fn show(&self, name: &str) -> Result<(String, &str)> {
        match Definition::find(name) {
            Some(definition) => Ok((definition.name.to_owned(), self.get(definition.name))),
            None => match self.texts.get_key_value(&name.to_ascii_lowercase()) {
                Some((name, text)) => Ok((name.clone(), text)),
                None => Err(unrecognized(name)),
            },
        }
    }

    /// The value of a defined setting, by its proper name.
    pub fn get(&self, name: &str) -> &str {
        match self.texts.get(name) {
            Some(text) => text,
            None if is_transaction_mode(name) => self.get(&format!("default_{name}")),
            None => Definition::find(name).map_or("", |definition| definition.default),
        }
    }

    /// A setting that is a time, unless it is negative.
    pub fn duration(&self, name: &str) -> Option<Duration> {
        let milliseconds = Unit::Milliseconds.parse(self.texts.get(name)?)?;
        milliseconds.try_into().ok().map(Duration::from_millis)
    }

    /// A setting that is a time, unless it is zero.
    pub fn timeout(&self, name: &str) -> Option<Duration> {
        self.duration(name).filter(|duration| !duration.is_zero())
    }

    /// Checks `text`, and gives the name and the value that [`store`](Self::store) takes.
    pub fn check(&self, name: &str, text: &str) -> Result<(String, String)> {
        if let Some(Definition { name, kind, .. }) = Definition::find(name) {
            return Ok(((*name).to_owned(), kind.canonical(name, text, &self.style)?));
        }
        let name = name.to_ascii_lowercase();
        // A slip in one of our own names must not pass for a new setting.
        if !name.contains('.') || name.starts_with("oribi.") {
            return Err(unrecognized(&name));
        }
        if self.texts.len() >= MAX_CUSTOM_SETTINGS && !self.texts.contains_key(&name) {
            bail!(ConfigurationLimitExceeded, "a session may have at most {MAX_CUSTOM_SETTINGS} settings");
        }
        Ok((name, text.to_owned()))
    }

    pub fn store(&mut self, name: &str, text: &str) -> Result<()> {
        let on = text != "off";
        match name {
            "TimeZone" => self.style.time_zone = Zone::from_setting(text)?,
            "DateStyle" => self.style.date_style = DateStyle::parse(text, self.style.date_style)?,
            "IntervalStyle" => self.style.interval_style = IntervalStyle::parse(text)?,
            "extra_float_digits" => self.style.extra_float_digits = text.parse().map_err(Error::internal)?,
            "search_path" => self.search_path = split_identifiers(text, ',').unwrap_or_default(),
            "oribi.codegen" if text == "always" => self.plan.codegen = Codegen::Always,
            "oribi.codegen" => self.plan.codegen = if on { Codegen::On } else { Codegen::Off },
            "oribi.fixed_scale" => self.fixed_scale = on,
            "oribi.distribution" if text == "always" => self.plan.distribution = Distribution::Always,
            "oribi.distribution" => self.plan.distribution = if on { Distribution::On } else { Distribution::Off },
            "oribi.column_cache" => self.plan.column_cache = on,
            "oribi.runtime_filters" => self.plan.runtime_filters = on,
            "oribi.join_reordering" => self.plan.join_reordering = on,
            "oribi.metadata_queries" => self.plan.metadata_queries = on,
            "oribi.pass_through" => self.plan.pass_through = on,
            "oribi.query_memory" => {
                self.plan.query_memory = Unit::Kilobytes.parse(text).filter(|&kb| kb > 0).map(|kb| kb as u64 * 1024);
            }
            _ => {}
        }
        self.texts.insert(name.to_owned(), text.to_owned());
        Ok(())
    }
}

fn unrecognized(name: &str) -> Error {
    error!(UndefinedObject, "unrecognized configuration parameter \"{name}\"")
}

/// Whether the setting lasts for one transaction, and until it is set has the value of its `default_` twin.
fn is_transaction_mode(name: &str) -> bool {
    name.starts_with("transaction_")
}

/// A session's settings. A copy is cheap, and is what a rollback returns to.
#[derive(Clone)]
pub struct Settings {
    /// What `RESET` returns to.
    pub initial: Arc<Values>,
    /// What outlasts the transaction: `current` without `SET LOCAL`.
    lasting: Arc<Values>,
    pub current: Arc<Values>,
}

impl Settings {
    pub fn new(initial: Values) -> Self {
        let initial = Arc::new(initial);
        Settings { lasting: initial.clone(), current: initial.clone(), initial }
    }

    /// The value that `RESET` gives a setting.
    pub fn reset_value(&self, name: &str) -> String {
        self.initial.show(name).map_or("", |(_, text)| text).to_owned()
    }

    /// Stores a [checked](Values::check) value.
    pub fn store(&mut self, name: &str, text: &str, local: bool) -> Result<()> {
        let current = Arc::make_mut(&mut self.current);
        // A new default is for the next transaction.
        if let Some(mode) = name.strip_prefix("default_").filter(|mode| is_transaction_mode(mode)) {
            let kept = current.get(mode).to_owned();
            current.store(mode, &kept)?;
        }
        current.store(name, text)?;
        if !local && !is_transaction_mode(name) {
            Arc::make_mut(&mut self.lasting).store(name, text)?;
        }
        Ok(())
    }

    pub fn assume(&mut self, identity: Identity, local: bool) {
        Arc::make_mut(&mut self.current).identity = identity;
        if !local {
            Arc::make_mut(&mut self.lasting).identity = identity;
        }
    }

    /// `RESET ALL`, which leaves alone who the session is and how its transaction runs.
    pub fn reset_all(&mut self) -> Result<()> {
        let is_kept = |name: &str| {
            is_transaction_mode(name)
                || names_role(name)
                || Definition::find(name).is_some_and(|definition| definition.kind == Kind::Fixed)
        };
        let current = self.current.clone();
        let mut changed = current.texts.keys().filter(|name| !is_kept(name));
        changed.try_for_each(|name| self.store(name, &self.reset_value(name), false))
    }

    pub fn commit(&mut self) {
        self.current = self.lasting.clone();
    }
}
