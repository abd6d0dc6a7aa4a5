//! SQL to costed fragments: parse, bind, unnest, rewrite, estimate, order joins, explain. No I/O.

pub mod bind;
pub mod explain;
pub mod optimize;
pub mod plan;
pub mod sql;
