//! Operands: everything that an infix operator can stand between.
//!
//! Each keeps the span of its first token. Those whose node has no span are wrapped in a `Prefixed`:
//!
//! | Prefix | Value |
//! |---|---|
//! | `(` | an expression, a `Tuple` or a `Subquery` |
//! | `cast` | a `Cast`; typed literals too |
//! | `exists`, `array`, `any`, `all` | a `Subquery`; for `array` also an `Array`, and for the last two an expression |
//! | `not`, `variadic`, `symmetric`, an operator | an expression |
//! | `grouping` | a `Tuple` of grouping sets |

use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::ast::helpers::attached_token::AttachedToken;
use super::ast::{self, AccessExpr, Expr, Ident, Subscript, Value};
use super::dialect::{Binding, peek};
use super::tokens::{symbol, word};
use super::{keywords, special, type_name};

pub type Parse<T = Expr> = Result<T, ParserError>;

pub fn unexpected<T>(parser: &Parser) -> Parse<T> {
    parser.expected_ref("something else", parser.peek_token_ref())
}

/// Consumes the next token if it is the unquoted word `keyword`.
pub fn accept(parser: &mut Parser, keyword: &str) -> bool {
    let found = word(peek(parser, 0)) == keyword;
    if found {
        parser.advance_token();
    }
    found
}

pub fn expect(parser: &mut Parser, keyword: &str) -> Parse<()> {
    if accept(parser, keyword) { Ok(()) } else { unexpected(parser) }
}

/// Consumes the next token, as `name` with that token's span.
pub fn take_as(parser: &mut Parser, name: &str) -> Ident {
    parser.advance_token();
    Ident::with_span(parser.get_current_token().span, name)
}

fn prefixed(parser: &mut Parser, prefix: &str, value: impl FnOnce(&mut Parser) -> Parse) -> Parse {
    Ok(Expr::Prefixed { prefix: take_as(parser, prefix), value: Box::new(value(parser)?) })
}

pub fn operand(parser: &mut Parser) -> Parse {
    let mut expr = atom(parser)?;
    loop {
        if parser.consume_token(&Token::DoubleColon) {
            expr = cast(expr, type_name::read(parser)?);
        } else if matches!(peek(parser, 0), Token::Period | Token::LBracket) {
            expr = Expr::CompoundFieldAccess { root: Box::new(expr), access_chain: accesses(parser)? };
        } else {
            return Ok(expr);
        }
    }
}

fn cast(expr: Expr, data_type: ast::DataType) -> Expr {
    Expr::Cast { kind: ast::CastKind::Cast, expr: Box::new(expr), data_type, format: None }
}

fn accesses(parser: &mut Parser) -> Parse<Vec<AccessExpr>> {
    let mut chain = Vec::new();
    loop {
        if parser.consume_tokens(&[Token::Period, Token::Mul]) {
            chain.push(AccessExpr::Dot(Expr::Wildcard(AttachedToken(parser.get_current_token().clone()))));
        } else if parser.consume_token(&Token::Period) {
            chain.push(AccessExpr::Dot(Expr::Identifier(name(parser)?)));
        } else if parser.consume_token(&Token::LBracket) {
            let lower_bound = if *peek(parser, 0) == Token::Colon { None } else { Some(parser.parse_expr()?) };
            chain.push(AccessExpr::Subscript(match (parser.consume_token(&Token::Colon), lower_bound) {
                (false, Some(index)) => Subscript::Index { index },
                (_, lower_bound) => {
                    let upper_bound =
                        if *peek(parser, 0) == Token::RBracket { None } else { Some(parser.parse_expr()?) };
                    Subscript::Slice { lower_bound, upper_bound, stride: None }
                }
            }));
            parser.expect_token(&Token::RBracket)?;
        } else {
            return Ok(chain);
        }
    }
}

pub fn name(parser: &mut Parser) -> Parse<Ident> {
    if matches!(peek(parser, 0), Token::Word(_)) { parser.parse_identifier() } else { unexpected(parser) }
}

fn atom(parser: &mut Parser) -> Parse {
    match peek(parser, 0) {
        Token::Word(_) => worded(parser),
        Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) | Token::HexStringLiteral(_) => {
            parser.parse_value().map(Expr::Value)
        }
        Token::LParen => {
            let prefix = Ident::with_span(parser.peek_token_ref().span, "(");
            Ok(Expr::Prefixed { prefix, value: Box::new(parenthesized(parser)?) })
        }
        Token::CustomBinaryOperator(operator) => match operator.clone().as_str() {
            "=" | "<>" | "<" | "<=" | ">" | ">=" | "/" | "%" | "^" => unexpected(parser),
            sign @ ("+" | "-") => prefixed(parser, sign, |parser| parser.parse_subexpr(Binding::Sign as u8)),
            other => prefixed(parser, other, |parser| parser.parse_subexpr(Binding::OtherOperator as u8)),
        },
        _ => unexpected(parser),
    }
}

fn parenthesized(parser: &mut Parser) -> Parse {
    if encloses_query(parser) {
        return subquery(parser);
    }
    parser.expect_token(&Token::LParen)?;
    let mut items = parser.parse_comma_separated0(Parser::parse_expr, Token::RParen)?;
    parser.expect_token(&Token::RParen)?;
    Ok(if items.len() == 1 { items.remove(0) } else { Expr::Tuple(items) })
}

fn subquery(parser: &mut Parser) -> Parse {
    parser.parse_parenthesized(|parser| parser.parse_query().map(Expr::Subquery))
}

/// Tells `((SELECT 1) UNION SELECT 2)` from `((SELECT 1) + 2)` by looking ahead, where trying both readings
/// would take exponential time.
fn encloses_query(parser: &Parser) -> bool {
    let opened = (0..).take_while(|ahead| *peek(parser, *ahead) == Token::LParen).count();
    let first = word(peek(parser, opened));
    if !(matches!(first, "select" | "with" | "table")
        || first == "values" && *peek(parser, opened + 1) == Token::LParen)
    {
        return false;
    }
    let (mut depth, mut innermost, mut ahead) = (opened, opened, opened);
    while innermost > 1 {
        match peek(parser, ahead) {
            Token::EOF => return false,
            Token::LParen => depth += 1,
            Token::RParen => depth -= 1,
            _ => {}
        }
        ahead += 1;
        if depth < innermost {
            innermost = depth;
            let next = peek(parser, ahead);
            if symbol(next) != ")"
                && !matches!(word(next), "union" | "intersect" | "except" | "order" | "limit" | "offset" | "for")
            {
                return false;
            }
        }
    }
    true
}

fn array(parser: &mut Parser) -> Parse {
    parser.expect_token(&Token::LBracket)?;
    let element =
        |parser: &mut Parser| if *peek(parser, 0) == Token::LBracket { array(parser) } else { parser.parse_expr() };
    let elem = parser.parse_comma_separated0(element, Token::RBracket)?;
    parser.expect_token(&Token::RBracket)?;
    Ok(Expr::Array(ast::Array { elem, named: true }))
}

fn worded(parser: &mut Parser) -> Parse {
    let next = peek(parser, 1);
    match (word(peek(parser, 0)), symbol(next)) {
        ("true" | "false" | "null", _) => parser.parse_value().map(Expr::Value),
        ("default", _) => Ok(Expr::Value(Value::Placeholder("default".to_owned()).with_span(parser.next_token().span))),
        ("case", _) => {
            parser.advance_token();
            parser.parse_case_expr()
        }
        ("not", _) => prefixed(parser, "not", |parser| parser.parse_subexpr(Binding::Not as u8)),
        ("variadic", _) => prefixed(parser, "variadic", |parser| parser.parse_expr()),
        ("symmetric", _) => prefixed(parser, "symmetric", |parser| parser.parse_subexpr(Binding::Not as u8)),
        ("asymmetric", _) if word(&parser.get_current_token().token) == "between" => {
            parser.advance_token();
            operand(parser)
        }
        ("exists", "(") => prefixed(parser, "exists", subquery),
        ("array", "(") => prefixed(parser, "array", subquery),
        ("array", "[") => prefixed(parser, "array", array),
        ("any" | "some", "(") => prefixed(parser, "any", parenthesized),
        ("all", "(") => prefixed(parser, "all", parenthesized),
        ("cast", "(") => prefixed(parser, "cast", |parser| {
            parser.parse_parenthesized(|parser| {
                let expr = parser.parse_expr()?;
                expect(parser, "as")?;
                Ok(cast(expr, type_name::read(parser)?))
            })
        }),
        ("grouping", _) if word(next) == "sets" => prefixed(parser, "grouping", |parser| {
            parser.advance_token();
            parser.parse_parenthesized(|parser| parser.parse_comma_separated(Parser::parse_expr).map(Expr::Tuple))
        }),
        (name, "(") if keywords::has_special_syntax(name) => special::call(parser),
        (name, "(") if keywords::only_names_functions(name) => named(parser),
        (name, _) if keywords::value_function(name).is_some() => special::value_function(parser),
        (name, _) if keywords::is_fully_reserved(name) || keywords::only_names_functions(name) => unexpected(parser),
        (name, _) if type_name::has_own_syntax(name) => match parser.maybe_parse(typed_literal)? {
            Some(literal) => Ok(literal),
            None => named(parser),
        },
        _ => named(parser),
    }
}

/// A column, a call or a typed literal.
fn named(parser: &mut Parser) -> Parse {
    let mut length = 1;
    while *peek(parser, length) == Token::Period && matches!(peek(parser, length + 1), Token::Word(_)) {
        length += 2;
    }
    if matches!(peek(parser, length), Token::SingleQuotedString(_)) {
        return typed_literal(parser);
    }
    let mut parts = vec![name(parser)?];
    while parts.len() * 2 < length {
        parser.advance_token();
        parts.push(name(parser)?);
    }
    if *peek(parser, 0) == Token::LParen {
        parser.parse_function(parts.into())
    } else if parser.consume_tokens(&[Token::Period, Token::Mul]) {
        Ok(Expr::QualifiedWildcard(parts.into(), AttachedToken(parser.get_current_token().clone())))
    } else {
        Ok(if length == 1 { Expr::Identifier(parts.remove(0)) } else { Expr::CompoundIdentifier(parts) })
    }
}

fn typed_literal(parser: &mut Parser) -> Parse {
    let prefix = Ident::with_span(parser.peek_token_ref().span, "cast");
    let (name, mut modifiers) = type_name::simple(parser)?;
    if !matches!(peek(parser, 0), Token::SingleQuotedString(_)) {
        return unexpected(parser);
    }
    let text = Expr::Value(parser.parse_value()?);
    if modifiers.is_empty() && name[0].value == "interval" {
        modifiers = type_name::interval_fields(parser)?;
    }
    Ok(Expr::Prefixed { prefix, value: Box::new(cast(text, ast::DataType::Custom(name.into(), modifiers))) })
}
