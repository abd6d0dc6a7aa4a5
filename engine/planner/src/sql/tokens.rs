//! PostgreSQL's tokens.

use oribi_types::{Error, Result};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

pub const PARSER_RECURSION: usize = 1000;

pub fn tokenize(_sql: &str) -> Result<Vec<TokenWithSpan>> {
    unimplemented!()
}

pub fn position(span: Span) -> usize {
    span.start.column as usize
}

pub fn byte_offset(location: Location) -> usize {
    (location.line as usize).saturating_sub(1)
}

pub fn is_word(_token: &Token, _word: &str) -> bool {
    unimplemented!()
}

pub fn symbol(_token: &Token) -> Option<&str> {
    unimplemented!()
}

pub fn too_deep() -> Error {
    unimplemented!()
}
