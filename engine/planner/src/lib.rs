//! SQL to costed fragments: parse, bind, unnest, rewrite, estimate, order joins, explain. No I/O.

pub mod bind;
pub mod explain;
pub mod optimize;
pub mod plan;
pub mod sql;

/// The stack that a thread needs to parse, bind, plan, evaluate or drop the deepest statement that is accepted.
pub const STACK_SIZE: usize = 64 << 20;
