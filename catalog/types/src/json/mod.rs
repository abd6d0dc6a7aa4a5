//! The types `json`, which is checked text, and `jsonb`, which is a tree that is read in place.

mod convert;
pub mod jsonb;
pub mod path;
mod scanner;
mod text;

use std::borrow::Cow;

pub use convert::{write_string, writer};
pub use jsonb::Jsonb;
pub use scanner::{jsonb_from_text, validate};
pub use text::JsonText;

use crate::{Error, Result, error};

/// How deeply arrays and objects may nest. Every walk of a document recurses, and relies on this.
pub const MAX_DEPTH: usize = 256;

fn too_deep() -> Error {
    error!(StatementTooComplex, "JSON is nested more than {MAX_DEPTH} levels deep")
}

/// In the order in which `jsonb` sorts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    String,
    Number,
    Boolean,
    Array,
    Object,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["null", "string", "number", "boolean", "array", "object"][self as usize]
    }

    pub fn is_scalar(self) -> bool {
        !matches!(self, Kind::Array | Kind::Object)
    }
}

/// What `json` and `jsonb` values have in common, so that reading them is written once.
pub trait Document<'a>: Copy {
    fn kind(self) -> Kind;

    /// Empty unless this is an array.
    fn elements(self) -> Result<Vec<Self>>;

    /// Empty unless this is an object.
    fn members(self) -> Result<Vec<(Cow<'a, str>, Self)>>;

    fn member(self, key: &str) -> Result<Option<Self>>;

    /// A negative index counts from the end.
    fn element(self, index: i64) -> Result<Option<Self>>;

    /// A string's content, nothing for `null`, and otherwise the JSON text.
    fn to_text(self) -> Result<Option<Cow<'a, str>>>;
}

/// The position that an index, negative from the end, names in an array of this length.
pub fn position(index: i64, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok().filter(|position| *position < length)
}
