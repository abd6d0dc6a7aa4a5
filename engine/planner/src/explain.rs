//! `EXPLAIN`.

use oribi_types::text::Style;

use crate::plan::{Fragment, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

/// The rows of `EXPLAIN`, with what was measured if there is a `profile`.
pub fn explain(_fragment: &Fragment, _profile: Option<&Profile>, _format: Format, _style: &Style) -> Vec<String> {
    unimplemented!()
}
