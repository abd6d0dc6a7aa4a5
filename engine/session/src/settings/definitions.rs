//! Every setting: its name, the values it takes, and its default.

use super::value::{Kind, Unit};

/// The release of PostgreSQL whose catalog and behaviour Oribi follows.
pub const POSTGRES_VERSION: &str = "15.0";

pub struct Definition {
    pub name: &'static str,
    pub kind: Kind,
    pub default: &'static str,
    pub description: &'static str,
    /// Whether clients are told of each change.
    pub reported: bool,
}

const fn setting(name: &'static str, kind: Kind, default: &'static str, description: &'static str) -> Definition {
    Definition { name, kind, default, description, reported: false }
}

const fn reported(name: &'static str, kind: Kind, default: &'static str, description: &'static str) -> Definition {
    Definition { name, kind, default, description, reported: true }
}

impl Definition {
    pub fn find(name: &str) -> Option<&'static Definition> {
        DEFINITIONS.iter().find(|definition| definition.name.eq_ignore_ascii_case(name))
    }
}

const TIME: Kind = Kind::Quantity(Unit::Milliseconds);
const MEMORY: Kind = Kind::Quantity(Unit::Kilobytes);
const ISOLATION: Kind = Kind::Choice(&["read uncommitted", "read committed", "repeatable read", "serializable"]);
const ON_OFF_ALWAYS: Kind = Kind::Choice(&["on", "off", "always"]);
const LEVELS: Kind = Kind::Choice(&[
    "debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning", "error",
]);
const C_LOCALE: Kind = Kind::Only(&["C", "POSIX", "C.UTF-8", "C.utf8"]);
const ON: Kind = Kind::Only(&["on"]);
const OFF: Kind = Kind::Only(&["off"]);
const ANY_COUNT: Kind = Kind::Integer(0, i32::MAX as i64);

/// For PostgreSQL's tuning knobs, which drivers and tools set and which never change an answer.
const TUNING: &str = "Tunes PostgreSQL. It is kept for clients that set it, and has no effect.";

#[rustfmt::skip]
pub static DEFINITIONS: &[Definition] = &[
    reported("application_name", Kind::Text, "", "The name shown for the session in pg_stat_activity."),
    reported("client_encoding", Kind::Encoding, "UTF8", "The client's character set."),
    reported("DateStyle", Kind::DateStyle, "ISO, MDY", "How dates are printed, and the order in which their parts are read."),
    reported("IntervalStyle", Kind::IntervalStyle, "postgres", "How intervals are printed."),
    reported("TimeZone", Kind::TimeZone, "UTC", "The time zone in which timestamps are read and printed."),
    setting("extra_float_digits", Kind::Integer(-15, 3), "1", "Above zero, floats print in their shortest exact form."),
    setting("search_path", Kind::Names, "\"$user\", public", "The schemas in which unqualified names are looked for."),
    setting("client_min_messages", LEVELS, "notice", "The least severe messages that are sent to the client."),
    setting("role", Kind::Text, "none", "The role whose privileges the session uses."),
    reported("session_authorization", Kind::Text, "", "The session's user."),
    reported("is_superuser", Kind::Fixed, "off", "Whether the current user is a superuser."),

    setting("statement_timeout", TIME, "0", "The longest that a statement may take; 0 is no limit."),
    setting("idle_in_transaction_session_timeout", TIME, "0", "The longest that a session may idle in a transaction."),
    setting("idle_session_timeout", TIME, "0", "The longest that a session may idle outside a transaction."),
    setting("lock_timeout", TIME, "0", "The longest wait for a lock. Oribi takes none."),
    setting("log_min_duration_statement", Kind::Threshold, "-1", "Statements that take this long are logged; -1 logs none."),

    setting("default_transaction_isolation", ISOLATION, "read committed", "The isolation level of new transactions."),
    reported("default_transaction_read_only", Kind::Bool, "off", "Whether new transactions are read-only."),
    setting("default_transaction_deferrable", Kind::Bool, "off", "Whether new transactions are deferrable."),
    setting("transaction_isolation", ISOLATION, "read committed", "The isolation level of this transaction."),
    setting("transaction_read_only", Kind::Bool, "off", "Whether this transaction is read-only."),
    setting("transaction_deferrable", Kind::Bool, "off", "Whether this transaction is deferrable."),

    setting("oribi.codegen", ON_OFF_ALWAYS, "on", "Compiles hot loops in the background; always compiles before the first row."),
    setting("oribi.column_cache", Kind::Bool, "on", "Keeps decoded columns in memory."),
    setting("oribi.runtime_filters", Kind::Bool, "on", "Lets a join's keys filter the scans beneath it."),
    setting("oribi.join_reordering", Kind::Bool, "on", "Joins in the cheapest order, not the written one."),
    setting("oribi.metadata_queries", Kind::Bool, "on", "Answers from metadata where it has the answer."),
    setting("oribi.pass_through", Kind::Bool, "on", "Stops a thread's own aggregation when it does not reduce rows."),
    setting("oribi.inline_rows", Kind::Bool, "on", "Keeps the rows of small writes in the commit log until they fill a file."),
    setting("oribi.profiling", Kind::Bool, "on", "Counts the rows and time of each operator, for oribi_query_plan."),
    setting("oribi.fixed_scale", Kind::Bool, "on", "First tries numerics of one scale as integers of 38 digits."),
    setting("oribi.distribution", ON_OFF_ALWAYS, "on", "Spreads queries over the nodes of a cluster."),
    setting("oribi.query_memory", MEMORY, "0", "The most memory that one query may hold; 0 leaves only the server's bound."),
    setting("oribi.pool", Kind::Text, "", "The admission pool that queries wait in; if empty, the one for the role."),

    reported("server_version", Kind::Fixed, POSTGRES_VERSION, "The version of PostgreSQL that the server follows."),
    setting("server_version_num", Kind::Fixed, "150000", "The same version as an integer."),
    setting("oribi.version", Kind::Fixed, env!("CARGO_PKG_VERSION"), "The version of Oribi."),
    reported("server_encoding", Kind::Fixed, "UTF8", "The character set of all text."),
    reported("integer_datetimes", Kind::Fixed, "on", "Timestamps are integers."),
    reported("in_hot_standby", Kind::Fixed, "off", "Whether the server is a standby."),
    setting("lc_collate", Kind::Fixed, "C", "Text sorts by its bytes."),
    setting("lc_ctype", Kind::Fixed, "C.UTF-8", "How characters are classified."),
    setting("max_connections", Kind::Fixed, "1", "The most sessions at once."),
    setting("max_identifier_length", Kind::Fixed, "63", "The longest identifier, in bytes."),
    setting("max_function_args", Kind::Fixed, "100", "The most arguments of a function."),
    setting("max_index_keys", Kind::Fixed, "32", "The most columns of an index."),
    setting("max_prepared_transactions", Kind::Fixed, "0", "Two-phase commit is not supported."),
    setting("block_size", Kind::Fixed, "8192", "The unit of pg_class.relpages."),

    reported("standard_conforming_strings", ON, "on", "Backslashes in ordinary strings are ordinary characters."),
    setting("array_nulls", ON, "on", "NULL in an array literal is a null."),
    setting("bytea_output", Kind::Only(&["hex"]), "hex", "How bytea is printed."),
    setting("transform_null_equals", OFF, "off", "Whether = NULL means IS NULL."),
    setting("quote_all_identifiers", OFF, "off", "Whether generated SQL quotes every name."),
    setting("password_encryption", Kind::Only(&["scram-sha-256"]), "scram-sha-256", "How passwords are stored."),
    setting("default_table_access_method", Kind::Only(&["heap"]), "heap", "The access method that tables show."),
    setting("default_tablespace", Kind::Only(&[""]), "", "There are no tablespaces."),
    setting("default_with_oids", OFF, "off", "Rows have no OIDs."),
    setting("lc_messages", C_LOCALE, "C", "The language of messages."),
    setting("lc_monetary", C_LOCALE, "C", "The locale in which money is formatted."),
    setting("lc_numeric", C_LOCALE, "C", "The locale in which numbers are formatted."),
    setting("lc_time", C_LOCALE, "C", "The locale in which dates are formatted."),

    setting("check_function_bodies", Kind::Bool, "on", TUNING),
    setting("escape_string_warning", Kind::Bool, "on", TUNING),
    setting("row_security", Kind::Bool, "on", TUNING),
    setting("synchronize_seqscans", Kind::Bool, "on", TUNING),
    setting("synchronous_commit", Kind::Choice(&["on", "off", "local", "remote_write", "remote_apply"]), "on", TUNING),
    setting("xmloption", Kind::Choice(&["content", "document"]), "content", TUNING),
    setting("work_mem", MEMORY, "4MB", TUNING),
    setting("maintenance_work_mem", MEMORY, "64MB", TUNING),
    setting("max_parallel_workers_per_gather", ANY_COUNT, "2", TUNING),
    setting("plan_cache_mode", Kind::Choice(&["auto", "force_generic_plan", "force_custom_plan"]), "auto", TUNING),
    setting("jit", Kind::Bool, "off", TUNING),
    setting("geqo", Kind::Bool, "on", TUNING),
    setting("enable_bitmapscan", Kind::Bool, "on", TUNING),
    setting("enable_hashagg", Kind::Bool, "on", TUNING),
    setting("enable_hashjoin", Kind::Bool, "on", TUNING),
    setting("enable_indexonlyscan", Kind::Bool, "on", TUNING),
    setting("enable_indexscan", Kind::Bool, "on", TUNING),
    setting("enable_material", Kind::Bool, "on", TUNING),
    setting("enable_mergejoin", Kind::Bool, "on", TUNING),
    setting("enable_nestloop", Kind::Bool, "on", TUNING),
    setting("enable_seqscan", Kind::Bool, "on", TUNING),
    setting("enable_sort", Kind::Bool, "on", TUNING),
];
