//! The statements with which the console's pages fill themselves.
//!
//! The page names one and cannot send its text, because these stay out of the history that they show.

use oribi_session::{Argument, Client, Login, Session};
use oribi_types::{Result, error};

/// Whatever the server's defaults are, names mean the system's objects, and the page can read the times.
const SETTINGS: [(&str, &str); 3] = [("search_path", "pg_catalog"), ("DateStyle", "ISO"), ("TimeZone", "UTC")];

#[derive(Clone, Copy)]
pub struct View {
    sql: &'static str,
    /// What changes something is recorded like any other statement.
    only_observes: bool,
}

impl View {
    pub fn named(name: &str) -> Result<View> {
        let find = |part: &'static str| part.strip_prefix(name)?.strip_prefix('\n');
        let sql = include_str!("views.sql").split("\n-- name: ").skip(1).find_map(find);
        let sql = sql.ok_or_else(|| error!(UndefinedObject, "the console has no view \"{name}\""))?;
        Ok(View { sql: sql.trim(), only_observes: !name.starts_with("cancel") })
    }

    pub fn adapt(self, mut login: Login) -> Login {
        login.settings.extend(SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned())));
        Login { only_observes: self.only_observes, ..login }
    }

    pub async fn run(self, arguments: &[String], session: &mut Session, client: &mut dyn Client) -> Result<()> {
        let arguments: Vec<_> = arguments.iter().map(|text| Argument::Text(text.as_bytes())).collect();
        session.prepare("", self.sql, &[]).await?;
        session.bind("", "", &arguments, &[]).await?;
        client.describe(session.describe_portal("")?.as_deref().unwrap_or_default());
        session.execute("", None, client).await.map(drop)
    }
}
