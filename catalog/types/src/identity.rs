//! How PostgreSQL's catalog and protocol identify each type.

use std::fmt;

use crate::Type;

impl Type {
    pub fn oid(&self) -> u32 {
        unimplemented!()
    }

    /// `atttypmod`: -1 where the type has no modifier.
    pub fn modifier(&self) -> i32 {
        unimplemented!()
    }

    /// `typlen`: -1 for variable length.
    pub fn length(&self) -> i16 {
        unimplemented!()
    }

    /// `typname`, such as `int4`.
    pub fn catalog_name(&self) -> String {
        unimplemented!()
    }

    pub fn from_oid(_oid: u32) -> Option<Type> {
        unimplemented!()
    }

    /// The type with this `typname`.
    pub fn from_catalog_name(_name: &str) -> Option<Type> {
        unimplemented!()
    }
}

/// The SQL name, as `format_type` gives it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}
