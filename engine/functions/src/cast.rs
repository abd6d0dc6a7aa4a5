//! Casts.

use oribi_types::Type;

/// Where a cast may be applied, from the most freely to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coercion {
    Implicit,
    Assignment,
    Explicit,
}

/// How `from` casts to `to`, if it does.
pub fn coercion(_from: &Type, _to: &Type) -> Option<Coercion> {
    unimplemented!()
}
