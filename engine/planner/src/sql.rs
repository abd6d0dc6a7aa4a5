//! SQL text to statements.

use oribi_types::Result;

pub enum Statement {
    Query(Box<sqlparser::ast::Query>),
}

pub fn parse(_sql: &str) -> Result<Vec<Statement>> {
    unimplemented!()
}
