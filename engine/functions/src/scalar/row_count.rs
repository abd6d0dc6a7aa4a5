//! The checks on `LIMIT` and `OFFSET`, for where they differ from one outer row to the next.

use oribi_types::error;

use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.scalar("limit_count(int8) -> int8", |c| {
        c.map1(
            |n: i64| {
                if n < 0 { Err(error!(InvalidRowCountInLimitClause, "LIMIT must not be negative")) } else { Ok(n) }
            },
        )
    })
    .internal();
    r.scalar("offset_count(int8) -> int8", |c| {
        c.map1(|n: i64| {
            if n < 0 { Err(error!(InvalidRowCountInResultOffsetClause, "OFFSET must not be negative")) } else { Ok(n) }
        })
    })
    .internal();
}
