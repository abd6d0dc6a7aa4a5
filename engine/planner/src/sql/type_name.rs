//! Type names. Each is read as one name with modifiers, once `respell` has joined those of several words. An
//! interval's fields come before its precision, as modifiers too.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::ast::{ArrayElemTypeDef, DataType, Ident, TypeModifier};
use super::dialect::peek;
use super::keywords;
use super::primary::{self, Parse, accept, take_as, unexpected};
use super::tokens::{symbol, word};

/// Whether a type's name that starts with `word` can go on with more words or with modifiers.
pub fn has_own_syntax(word: &str) -> bool {
    matches!(
        word,
        "time" | "timestamp" | "timetz" | "timestamptz" | "interval" | "float" | "numeric" | "decimal" | "dec"
    ) || matches!(word, "char" | "character" | "varchar" | "national" | "nchar" | "bit" | "varbit")
}

pub fn read(parser: &mut Parser) -> Parse<DataType> {
    let is_character = matches!(word(peek(parser, 0)), "char" | "character" | "nchar" | "national");
    let (name, mut modifiers) = simple(parser)?;
    match name[0].value.as_str() {
        "bpchar" if is_character && modifiers.is_empty() => modifiers.push(TypeModifier::Number("1".to_owned(), false)),
        "interval" if modifiers.is_empty() => modifiers = interval_fields(parser)?,
        _ => {}
    }
    let element = DataType::Custom(name.into(), modifiers);
    // PostgreSQL ignores the declared size and number of dimensions.
    let mut is_array = accept(parser, "array");
    while parser.consume_token(&Token::LBracket) {
        if let Token::Number(..) = peek(parser, 0) {
            parser.advance_token();
        }
        parser.expect_token(&Token::RBracket)?;
        is_array = true;
    }
    Ok(if is_array { DataType::Array(ArrayElemTypeDef::SquareBracket(Box::new(element), None)) } else { element })
}

/// A name and its modifiers.
pub fn simple(parser: &mut Parser) -> Parse<(Vec<Ident>, Vec<TypeModifier>)> {
    if word(peek(parser, 0)) == "national" {
        parser.advance_token();
    }
    let mut name = vec![match word(peek(parser, 0)) {
        "char" | "character" | "nchar" => take_as(parser, "bpchar"),
        word if keywords::is_fully_reserved(word) => return unexpected(parser),
        _ => primary::name(parser)?,
    }];
    while parser.consume_token(&Token::Period) {
        name.push(primary::name(parser)?);
    }
    Ok((name, modifiers(parser)?))
}

fn modifiers(parser: &mut Parser) -> Parse<Vec<TypeModifier>> {
    if *peek(parser, 0) != Token::LParen {
        return Ok(Vec::new());
    }
    parser.parse_parenthesized(|parser| parser.parse_comma_separated(modifier))
}

fn modifier(parser: &mut Parser) -> Parse<TypeModifier> {
    let sign = if symbol(peek(parser, 0)) == "-" { take_as(parser, "-").value } else { String::new() };
    let Token::Number(digits, _) = peek(parser, 0) else { return unexpected(parser) };
    let modifier = sign + digits;
    parser.advance_token();
    Ok(TypeModifier::Number(modifier, false))
}

/// `DAY TO SECOND(3)` and the like, or nothing.
pub fn interval_fields(parser: &mut Parser) -> Parse<Vec<TypeModifier>> {
    const FIELDS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];
    let Some(first) = FIELDS.iter().position(|field| accept(parser, field)) else { return Ok(Vec::new()) };
    let mut last = FIELDS[first];
    if accept(parser, "to") {
        let choices = &FIELDS[first + 1..if first < 2 { 2 } else { FIELDS.len() }];
        let Some(field) = choices.iter().find(|field| accept(parser, field)) else { return unexpected(parser) };
        last = field;
    }
    let precision = if last == "second" { modifiers(parser)? } else { Vec::new() };
    Ok([FIELDS[first], last].into_iter().map(|field| TypeModifier::Identifier(field.into())).chain(precision).collect())
}
