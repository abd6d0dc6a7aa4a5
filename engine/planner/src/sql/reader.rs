//! A cursor over tokens, from which statements are built.

use std::fmt;
use std::sync::Arc;

use oribi_types::{Error, Result, Type, error};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::Postgres;
use super::{Parsed, ast, keywords, limits, respell, tokens, type_name};

/// The longest identifier, in bytes. Longer ones are cut short.
const MAX_IDENTIFIER: usize = 63;
/// The XML functions whose arguments are not a plain list.
const XML_SYNTAX: [&str; 9] = [
    "xmlattributes",
    "xmlelement",
    "xmlexists",
    "xmlforest",
    "xmlparse",
    "xmlpi",
    "xmlroot",
    "xmlserialize",
    "xmltable",
];

/// An identifier as PostgreSQL keeps it. The token pass has already put unquoted ones in lower case.
pub fn fold(identifier: &ast::Ident) -> String {
    let name = &identifier.value[..identifier.value.floor_char_boundary(MAX_IDENTIFIER)];
    name.to_owned()
}

/// `[[database.]schema.]name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QualifiedName {
    pub database: Option<String>,
    pub schema: Option<String>,
    pub name: String,
}

impl QualifiedName {
    pub fn new(mut parts: Vec<String>) -> Result<Self> {
        if !(1..=3).contains(&parts.len()) {
            return Err(error!(SyntaxError, "improper qualified name (too many dotted names): {}", parts.join(".")));
        }
        Ok(Self { name: parts.pop().unwrap_or_default(), schema: parts.pop(), database: parts.pop() })
    }

    pub fn of(name: &ast::ObjectName) -> Result<Self> {
        Self::new(name.0.iter().filter_map(|part| part.as_ident()).map(fold).collect())
    }
}

impl fmt::Display for QualifiedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for qualifier in self.database.iter().chain(&self.schema) {
            write!(f, "{qualifier}.")?;
        }
        f.write_str(&self.name)
    }
}

/// Keywords are given in lower case. Methods that return `bool` consume only what they match.
pub struct Reader<'a> {
    sql: &'a str,
    dialect: &'a Postgres,
    parser: Parser<'a>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(sql: &'a str, dialect: &'a Postgres) -> Result<Self> {
        limits::check_length(sql)?;
        let tokens = tokens::tokenize(sql)?;
        limits::check_tokens(&tokens)?;
        let parser = Parser::new(dialect).with_recursion_limit(limits::MAX_RECURSION);
        Ok(Self { sql, dialect, parser: parser.with_tokens_with_locations(respell::respell(tokens)) })
    }

    /// Reads all of `sql` as one thing.
    pub(super) fn whole<T>(sql: &str, read: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
        let dialect = Postgres::default();
        let mut reader = Reader::new(sql, &dialect)?;
        let value = read(&mut reader)?;
        while reader.symbol(";") {}
        if reader.is_exhausted() { Ok(value) } else { Err(reader.unexpected()) }
    }

    pub(super) fn parsed(&mut self) -> Result<Parsed> {
        let (statement, text) = self.with_text(Self::statement)?;
        Ok(Parsed { statement, text })
    }

    /// What `read` gives, with the source text that it consumed.
    pub fn with_text<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, String)> {
        let start = tokens::byte_offset(self.parser.peek_token_ref().span.start);
        let value = read(self)?;
        let end = tokens::byte_offset(self.parser.get_current_token().span.end);
        Ok((value, self.sql.get(start..end).unwrap_or_default().to_owned()))
    }

    /// Runs one of `sqlparser`'s own methods.
    pub fn library<T>(&mut self, read: impl FnOnce(&mut Parser<'a>) -> Result<T, ParserError>) -> Result<T> {
        read(&mut self.parser).map_err(|failure| self.translate(&failure))
    }

    pub fn peek(&self) -> &Token {
        &self.parser.peek_token_ref().token
    }

    pub fn advance(&mut self) {
        self.parser.advance_token();
    }

    /// Steps back over one token.
    pub fn back(&mut self) {
        self.parser.prev_token();
    }

    /// The present place, to [`rewind`](Self::rewind) to.
    pub fn mark(&self) -> usize {
        self.parser.index()
    }

    pub fn rewind(&mut self, mark: usize) {
        while self.parser.index() > mark {
            self.back();
        }
    }

    /// The position of the next token, for [`Error::at`].
    pub fn position(&self) -> usize {
        self.position_of(self.parser.peek_token_ref())
    }

    pub(super) fn is_exhausted(&self) -> bool {
        *self.peek() == Token::EOF
    }

    /// Whether the statement ends here.
    pub fn at_end(&self) -> bool {
        matches!(self.peek(), Token::EOF | Token::SemiColon)
    }

    /// Whether the next tokens are these space-separated keywords.
    pub fn at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(n, word)| tokens::word(&self.parser.peek_nth_token_ref(n).token) == word)
    }

    pub fn keyword(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            phrase.split(' ').for_each(|_| self.advance());
        }
        found
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        phrase.split(' ').try_for_each(|word| if self.keyword(word) { Ok(()) } else { Err(self.unexpected()) })
    }

    /// Whether the next token is this punctuation or operator.
    pub fn at_symbol(&self, symbol: &str) -> bool {
        tokens::symbol(self.peek()) == symbol
    }

    pub fn symbol(&mut self, symbol: &str) -> bool {
        let found = self.at_symbol(symbol);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect_symbol(&mut self, symbol: &str) -> Result<()> {
        if self.symbol(symbol) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Any word, reserved or not, folded.
    pub fn word(&mut self) -> Result<String> {
        let Token::Word(word) = self.peek() else { return Err(self.unexpected()) };
        let name = fold(&word.to_ident(sqlparser::tokenizer::Span::empty()));
        self.advance();
        Ok(name)
    }

    /// A word that may name an object.
    pub fn identifier(&mut self) -> Result<String> {
        match self.peek() {
            Token::Word(word) if keywords::is_reserved(word) => Err(self.unexpected()),
            _ => self.word(),
        }
    }

    pub fn qualified_name(&mut self) -> Result<QualifiedName> {
        let position = self.position();
        let mut parts = vec![self.identifier()?];
        while self.symbol(".") {
            parts.push(self.word()?);
        }
        QualifiedName::new(parts).map_err(|error| error.at(position))
    }

    /// A string constant of any spelling, if one is next.
    pub fn optional_string(&mut self) -> Option<String> {
        let Token::SingleQuotedString(text) = self.peek() else { return None };
        let text = text.clone();
        self.advance();
        Some(text)
    }

    pub fn string(&mut self) -> Result<String> {
        self.optional_string().ok_or_else(|| self.unexpected())
    }

    /// The text of a number with its sign.
    pub fn number(&mut self) -> Result<String> {
        let sign = if !self.symbol("+") && self.symbol("-") { "-" } else { "" };
        let Token::Number(digits, _) = self.peek() else { return Err(self.unexpected()) };
        let number = format!("{sign}{digits}");
        self.advance();
        Ok(number)
    }

    pub fn integer(&mut self) -> Result<i64> {
        let start = self.parser.peek_token_ref().clone();
        self.number()?.parse().map_err(|_| self.syntax_error(&start))
    }

    /// A string, a number or a word, as the value of an option.
    pub fn option_value(&mut self) -> Result<String> {
        match self.peek() {
            Token::SingleQuotedString(_) => self.string(),
            Token::Word(_) => self.word(),
            _ => self.number(),
        }
    }

    /// One or more items between commas.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.symbol(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A [`list`](Self::list) in parentheses.
    pub fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect_symbol("(")?;
        let items = self.list(item)?;
        self.expect_symbol(")")?;
        Ok(items)
    }

    pub fn query(&mut self) -> Result<Arc<ast::Query>> {
        self.library(Parser::parse_query).map(Arc::from)
    }

    pub fn expression(&mut self) -> Result<ast::Expr> {
        self.library(Parser::parse_expr)
    }

    pub fn type_name(&mut self) -> Result<Type> {
        let position = self.position();
        let name = self.library(type_name::read)?;
        crate::bind::named_type(&name).map_err(|error| error.at(position))
    }

    /// A syntax error at the next token.
    pub fn unexpected(&self) -> Error {
        self.syntax_error(self.parser.peek_token_ref())
    }

    fn position_of(&self, token: &TokenWithSpan) -> usize {
        if token.token == Token::EOF { self.sql.chars().count() + 1 } else { tokens::position(token.span) }
    }

    fn syntax_error(&self, token: &TokenWithSpan) -> Error {
        let text = self.sql.get(tokens::byte_offset(token.span.start)..tokens::byte_offset(token.span.end));
        match text.filter(|_| token.token != Token::EOF) {
            Some(text) => error!(SyntaxError, "syntax error at or near \"{text}\""),
            None => error!(SyntaxError, "syntax error at end of input"),
        }
        .at(self.position_of(token))
    }

    /// `sqlparser` gives the place of an error only as the end of its message. It also backs out of a failed
    /// subquery to try other readings, so the fault may be further on, where the dialect was last consulted.
    fn translate(&self, failure: &ParserError) -> Error {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = failure else {
            return limits::too_deep();
        };
        let reported = match message.rsplit_once("Column: ").and_then(|(_, column)| column.parse().ok()) {
            Some(position) => position,
            None if message.ends_with("EOF") => usize::MAX,
            None => self.position(),
        };
        let mut index = self.dialect.furthest();
        while self.parser.token_at(index).token != Token::EOF
            && self.position_of(self.parser.token_at(index)) < reported
        {
            index += 1;
        }
        let word = |index| tokens::word(&self.parser.token_at(index).token);
        // `sqlparser` takes two-word keywords whole or not at all.
        if matches!(word(index), "order" | "group") && word(index + 1) != "by" {
            index += 1;
        }
        let culprit = self.parser.token_at(index);
        let before = tokens::symbol(&self.parser.token_at(index.saturating_sub(1)).token);
        let opened = (0..index).rev().find(|&at| self.parser.token_at(at).token == Token::LParen).unwrap_or(0);
        let is_seed =
            opened > 1 && word(opened - 1) == "repeatable" && self.parser.token_at(opened - 2).token == Token::RParen;
        match (before, tokens::word(&culprit.token)) {
            (_, "collation") if word(index + 1) == "for" => {
                Error::unsupported("COLLATION FOR").at(self.position_of(culprit))
            }
            _ if opened > 0 && XML_SYNTAX.contains(&word(opened - 1)) => {
                Error::unsupported("XML").at(self.position_of(culprit))
            }
            _ if is_seed => Error::unsupported("a seed that is not a plain number").at(self.position_of(culprit)),
            ("(" | ")", word @ ("insert" | "update" | "delete" | "merge")) => {
                Error::unsupported(format!("{} in or after WITH", word.to_uppercase())).at(self.position_of(culprit))
            }
            _ => self.syntax_error(culprit),
        }
    }
}
