//! A statement's text as views and logs may show it: bounded, and without passwords.

use std::borrow::Cow;

use oribi_planner::sql::ddl::Ddl;
use oribi_planner::sql::{self, Statement};
use oribi_types::{Error, SqlState};

const MAX_SQL_BYTES: usize = 16 * 1024;
const MAX_ERROR_BYTES: usize = 2 * 1024;

/// What a secret follows, in PostgreSQL's grammar and in others that people try by mistake.
const CUES: [&str; 2] = ["password", "identified"];
const HIDDEN: &str = " <hidden>";

/// A text that sets a password is cut where that begins. So is one that may: a mistyped one holds a real password too.
pub fn shown(sql: &str) -> Cow<'_, str> {
    let sql = &sql[..sql.floor_char_boundary(MAX_SQL_BYTES)];
    match CUES.iter().filter_map(|cue| end_of(cue, sql)).min().filter(|_| may_hold_password(sql)) {
        Some(end) => Cow::Owned(format!("{}{HIDDEN}", &sql[..end])),
        None => Cow::Borrowed(sql),
    }
}

/// A syntax error quotes the text at which it arose, which may be a password if not all of that text is `shown`.
pub fn shown_error<'a>(error: &'a Error, shown: &str) -> &'a str {
    let was_cut = shown.ends_with(HIDDEN) || shown.len() + char::MAX.len_utf8() > MAX_SQL_BYTES;
    if was_cut && error.state == SqlState::SyntaxError {
        return "syntax error";
    }
    &error.message[..error.message.floor_char_boundary(MAX_ERROR_BYTES)]
}

/// Where the first `word` ends, in either case.
fn end_of(word: &str, text: &str) -> Option<usize> {
    let (word, text) = (word.as_bytes(), text.as_bytes());
    let starts = memchr::memchr2_iter(word[0], word[0].to_ascii_uppercase(), text);
    let is_word = |end: &usize| text.get(end - word.len()..*end).is_some_and(|found| found.eq_ignore_ascii_case(word));
    starts.map(|start| start + word.len()).find(is_word)
}

fn may_hold_password(sql: &str) -> bool {
    let script = std::panic::catch_unwind(|| sql::parse(sql).ok()).ok().flatten();
    script.is_none_or(|script| script.iter().any(|parsed| may_set_password(&parsed.statement)))
}

fn may_set_password(statement: &Statement) -> bool {
    match statement {
        Statement::Ddl(ddl) => matches!(**ddl, Ddl::CreateRole { .. } | Ddl::AlterRole { .. }),
        Statement::Explain { statement, .. } => may_set_password(statement),
        Statement::Prepare { statement, .. } => may_set_password(&statement.statement),
        Statement::Unsupported(_) => true,
        _ => false,
    }
}
