//! Functions with a syntax of their own, read as ordinary calls.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Value};
use super::dialect::{Binding, peek};
use super::primary::{self, Parse, accept, expect};

fn function(name: Ident, args: FunctionArguments) -> Expr {
    Expr::Function(ast::Function {
        name: vec![name].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args,
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}

/// `CURRENT_DATE` and the like, which have no argument list unless it is a precision.
pub fn value_function(parser: &mut Parser) -> Parse {
    let name = primary::name(parser)?;
    let takes_precision = name.value.contains("time") && *peek(parser, 0) == Token::LParen;
    if takes_precision { parser.parse_function(vec![name].into()) } else { Ok(function(name, FunctionArguments::None)) }
}

pub fn call(parser: &mut Parser) -> Parse {
    let mut name = primary::name(parser)?;
    parser.expect_token(&Token::LParen)?;
    let arguments = match name.value.as_str() {
        "extract" => extract(parser)?,
        "position" => position(parser)?,
        "substring" => substring(parser)?,
        "overlay" => overlay(parser)?,
        "normalize" => normalize(parser)?,
        _ => trim(parser, &mut name.value)?,
    };
    parser.expect_token(&Token::RParen)?;
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    let list = ast::FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    Ok(function(name, FunctionArguments::List(list)))
}

/// A word or a string, as a string.
fn label(parser: &mut Parser) -> Parse {
    if let Token::SingleQuotedString(_) = peek(parser, 0) {
        return parser.parse_value().map(Expr::Value);
    }
    let word = primary::name(parser)?;
    Ok(Expr::Value(Value::SingleQuotedString(word.value).with_span(word.span)))
}

fn after(parser: &mut Parser, keyword: &str) -> Parse<Option<Expr>> {
    accept(parser, keyword).then(|| parser.parse_expr()).transpose()
}

/// The rest of an ordinary argument list.
fn more(parser: &mut Parser, first: Expr) -> Parse<Vec<Expr>> {
    let mut arguments = vec![first];
    while parser.consume_token(&Token::Comma) {
        arguments.push(parser.parse_expr()?);
    }
    Ok(arguments)
}

fn extract(parser: &mut Parser) -> Parse<Vec<Expr>> {
    let field = label(parser)?;
    expect(parser, "from")?;
    Ok(vec![field, parser.parse_expr()?])
}

fn position(parser: &mut Parser) -> Parse<Vec<Expr>> {
    let needle = parser.parse_subexpr(Binding::Membership as u8)?;
    expect(parser, "in")?;
    Ok(vec![parser.parse_expr()?, needle])
}

fn substring(parser: &mut Parser) -> Parse<Vec<Expr>> {
    let text = parser.parse_expr()?;
    if let Some(pattern) = after(parser, "similar")? {
        expect(parser, "escape")?;
        return Ok(vec![text, pattern, parser.parse_expr()?]);
    }
    let span = parser.peek_token_ref().span;
    Ok(match (after(parser, "from")?, after(parser, "for")?) {
        (None, None) => more(parser, text)?,
        (Some(start), length) => [text, start].into_iter().chain(length).collect(),
        (None, Some(length)) => {
            let first = || Expr::Value(Value::Number("1".to_owned(), false).with_span(span));
            vec![text, after(parser, "from")?.unwrap_or_else(first), length]
        }
    })
}

fn overlay(parser: &mut Parser) -> Parse<Vec<Expr>> {
    let text = parser.parse_expr()?;
    let Some(replacement) = after(parser, "placing")? else { return more(parser, text) };
    expect(parser, "from")?;
    Ok([text, replacement, parser.parse_expr()?].into_iter().chain(after(parser, "for")?).collect())
}

fn normalize(parser: &mut Parser) -> Parse<Vec<Expr>> {
    let mut arguments = vec![parser.parse_expr()?];
    if parser.consume_token(&Token::Comma) {
        let form = primary::name(parser)?;
        arguments.push(Expr::Value(Value::SingleQuotedString(form.value.to_uppercase()).with_span(form.span)));
    }
    Ok(arguments)
}

fn trim(parser: &mut Parser, name: &mut String) -> Parse<Vec<Expr>> {
    let sides = [("leading", "ltrim"), ("trailing", "rtrim"), ("both", "btrim")];
    *name = sides.iter().find(|(side, _)| accept(parser, side)).map_or("btrim", |(_, function)| function).to_owned();
    if let Some(text) = after(parser, "from")? {
        return more(parser, text);
    }
    let first = parser.parse_expr()?;
    match after(parser, "from")? {
        Some(text) => Ok(more(parser, text)?.into_iter().chain([first]).collect()),
        None => more(parser, first),
    }
}
