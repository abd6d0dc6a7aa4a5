//! SQL text to statements.
//!
//! `sqlparser` reads queries and expressions. Around it, `tokens` and `respell` give it PostgreSQL's tokens,
//! `dialect` PostgreSQL's precedence and operands, and [`Reader`] builds our own [`Statement`] from its parts.

mod command;
pub mod copy;
pub mod ddl;
mod dialect;
mod keywords;
mod limits;
mod primary;
mod reader;
pub(crate) mod respell;
mod special;
mod statement;
mod tokens;
mod type_name;
pub mod write;

use std::sync::Arc;

use oribi_types::Result;
pub use sqlparser::ast;

pub(crate) use keywords::value_function;
pub use reader::{QualifiedName, Reader, fold};
pub use statement::{Direction, Discard, ExplainOptions, Isolation, Parsed, Statement, Transaction, TransactionModes};
pub(crate) use tokens::{position, position_before};

/// The statements of `sql`. As in PostgreSQL, a syntax error in any of them fails them all.
pub fn parse(sql: &str) -> Result<Vec<Parsed>> {
    Reader::whole(sql, |reader| {
        let mut statements = Vec::new();
        loop {
            while reader.symbol(";") {}
            if reader.is_exhausted() {
                return Ok(statements);
            }
            statements.push(reader.parsed()?);
            if !reader.at_end() {
                return Err(reader.unexpected());
            }
        }
    })
}

/// The one query that `sql` is, such as the body of a view.
pub fn parse_query(sql: &str) -> Result<Arc<ast::Query>> {
    Reader::whole(sql, |reader| reader.query())
}

pub fn parse_expression(sql: &str) -> Result<ast::Expr> {
    Reader::whole(sql, |reader| reader.expression())
}

/// A type's name that `sqlparser` read by itself, in a column definition list, in the form that ours have.
pub fn reread_type(name: &ast::DataType) -> Result<ast::DataType> {
    Reader::whole(&name.to_string(), |reader| reader.library(type_name::read))
}

/// The type that `sql` names, in any spelling that a cast accepts.
pub fn parse_type(sql: &str) -> Result<oribi_types::Type> {
    Reader::whole(sql, |reader| reader.type_name())
}
