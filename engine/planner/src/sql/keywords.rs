//! PostgreSQL's classes of keywords. Words arrive in lower case.

pub use oribi_functions::system::keywords::{is_fully_reserved, needs_as, only_names_functions};
use sqlparser::tokenizer::Word;

/// Whether `word` cannot name a table or a column.
pub fn is_reserved(word: &Word) -> bool {
    word.quote_style.is_none() && (is_fully_reserved(&word.value) || only_names_functions(&word.value))
}

/// The functions that are called without parentheses, and the name of each in the registry.
pub fn value_function(word: &str) -> Option<&str> {
    match word {
        "current_timestamp" => Some("now"),
        "current_catalog" => Some("current_database"),
        "current_role" | "user" => Some("current_user"),
        "current_date" | "current_time" | "localtime" | "localtimestamp" => Some(word),
        "current_user" | "session_user" | "current_schema" => Some(word),
        _ => None,
    }
}

/// The keywords that `sqlparser` may see. Hiding the rest turns off the syntax of other databases, and
/// leaves words such as `top`, `qualify` and `minus` free to be names.
#[rustfmt::skip]
pub fn shapes_queries(word: &str) -> bool {
    matches!(word,
        "all" | "and" | "as" | "asc" | "at" | "bernoulli" | "between" | "by" | "collate" | "cross" | "current"
        | "desc" | "distinct" | "else" | "end" | "escape" | "except" | "false" | "fetch" | "filter" | "first"
        | "following" | "for" | "from" | "full" | "group" | "groups" | "having" | "ilike" | "in" | "inner"
        | "intersect" | "into" | "is" | "join" | "last" | "lateral" | "left" | "like" | "limit" | "locked"
        | "materialized" | "natural" | "nfc" | "nfd" | "nfkc" | "nfkd" | "normalized" | "not" | "notnull" | "nowait"
        | "null" | "nulls" | "of" | "offset" | "on" | "only" | "or" | "order" | "ordinality" | "outer" | "over"
        | "overlaps" | "partition" | "preceding" | "range" | "recursive" | "repeatable" | "right" | "row" | "rows"
        | "select" | "share" | "similar" | "skip" | "system" | "table" | "tablesample" | "temp" | "temporary"
        | "then" | "ties" | "time" | "to" | "true" | "unbounded" | "union" | "unknown" | "unlogged" | "using"
        | "values" | "when" | "where" | "window" | "with" | "within" | "zone")
}

/// The functions whose arguments are set apart by keywords.
pub fn has_special_syntax(word: &str) -> bool {
    matches!(word, "extract" | "position" | "substring" | "overlay" | "trim" | "normalize")
}
