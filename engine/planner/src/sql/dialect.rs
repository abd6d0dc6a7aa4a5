//! PostgreSQL's precedence, and what may be a name where.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::tokens::{symbol, word};
use super::{ast, keywords, primary};

/// From the loosest to the tightest. Casts, subscripts and fields are tighter still, and are read with their operand.
#[derive(Clone, Copy)]
pub enum Binding {
    None,
    Or,
    And,
    Not,
    Is,
    Comparison,
    /// `BETWEEN`, `IN`, `LIKE`, `ILIKE` and `SIMILAR TO`.
    Membership,
    OtherOperator,
    Sum,
    Product,
    Power,
    AtTimeZone,
    Collate,
    Sign,
}

#[derive(Debug, Default)]
pub struct Postgres {
    furthest: Cell<usize>,
    tokenizes: bool,
}

impl Postgres {
    pub fn for_tokens() -> Postgres {
        Postgres { tokenizes: true, ..Postgres::default() }
    }

    /// The index of the furthest token that the parser has come to.
    pub fn furthest(&self) -> usize {
        self.furthest.get()
    }

    fn reach(&self, index: usize) {
        self.furthest.set(self.furthest.get().max(index));
    }

    /// Whether the word that the parser has just consumed can name a table.
    fn names_table(&self, parser: &Parser) -> bool {
        self.reach(parser.get_current_index());
        matches!(&parser.get_current_token().token, Token::Word(word) if !keywords::is_reserved(word))
    }
}

/// The token that is `ahead` after the next one.
pub fn peek<'a>(parser: &'a Parser, ahead: usize) -> &'a Token {
    &parser.token_at(parser.index() + ahead).token
}

fn infix_binding(parser: &Parser) -> Binding {
    match peek(parser, 0) {
        operator @ (Token::CustomBinaryOperator(_) | Token::Mul) => match symbol(operator) {
            "=" | "<>" | "<" | "<=" | ">" | ">=" => Binding::Comparison,
            "+" | "-" => Binding::Sum,
            "*" | "/" | "%" => Binding::Product,
            "^" => Binding::Power,
            _ => Binding::OtherOperator,
        },
        token => match (word(token), word(peek(parser, 1))) {
            ("or", _) => Binding::Or,
            ("and", _) => Binding::And,
            ("is" | "notnull", _) => Binding::Is,
            ("between" | "in" | "like" | "ilike", _) | ("similar", "to") => Binding::Membership,
            ("not", "between" | "in" | "like" | "ilike" | "similar") => Binding::Membership,
            ("at", "time") => Binding::AtTimeZone,
            ("collate", _) => Binding::Collate,
            // It stands between two rows, with which it makes one operand.
            ("overlaps", _) => Binding::Sign,
            _ => Binding::None,
        },
    }
}

impl Dialect for Postgres {
    /// Only for its own PostgreSQL dialect does the tokenizer end a comment at a carriage return.
    fn dialect(&self) -> TypeId {
        if self.tokenizes { TypeId::of::<PostgreSqlDialect>() } else { TypeId::of::<Self>() }
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_ascii_alphabetic() || c == '_' || !c.is_ascii()
    }

    fn is_identifier_part(&self, c: char) -> bool {
        self.is_identifier_start(c) || c.is_ascii_digit() || c == '$'
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '"'
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<ast::Expr, ParserError>> {
        self.reach(parser.index());
        Some(primary::operand(parser))
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        self.reach(parser.index());
        Some(Ok(infix_binding(parser) as u8))
    }

    /// The parser asks only for the operands of `LIKE` and `BETWEEN`.
    fn prec_value(&self, _: Precedence) -> u8 {
        Binding::Membership as u8
    }

    fn between_low_bound_precedence(&self) -> u8 {
        Binding::Not as u8
    }

    fn is_column_alias(&self, _: &Keyword, parser: &mut Parser) -> bool {
        !keywords::needs_as(word(&parser.get_current_token().token))
    }

    fn is_table_factor(&self, _: &Keyword, parser: &mut Parser) -> bool {
        self.names_table(parser) || word(&parser.get_current_token().token) == "current_schema"
    }

    fn is_table_factor_alias(&self, _explicit: bool, _: &Keyword, parser: &mut Parser) -> bool {
        self.names_table(parser)
    }

    fn supports_string_literal_column_alias(&self, _explicit: bool) -> bool {
        false
    }

    fn supports_string_literal_table_alias(&self, _explicit: bool) -> bool {
        false
    }

    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    fn supports_array_typedef_with_brackets(&self) -> bool {
        true
    }

    fn supports_cte_materialization(&self) -> bool {
        true
    }

    fn supports_empty_projections(&self) -> bool {
        true
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_named_fn_args_with_assignment_operator(&self) -> bool {
        true
    }

    fn supports_named_fn_args_with_expr_name(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn supports_notnull_operator(&self) -> bool {
        true
    }

    fn supports_order_by_using_operator(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    fn supports_table_inheritance_markers(&self) -> bool {
        true
    }

    fn supports_unicode_string_literal(&self) -> bool {
        true
    }
}
