//! PostgreSQL's tokens, made from `sqlparser`'s.
//!
//! Unquoted words are in lower case, every string is a plain one, and every operator but `*` is a
//! `CustomBinaryOperator`. Spans hold what errors need, in place of lines and columns: each `line` is a byte
//! offset plus one, `start.column` is the token's position, and `end.column` that of the token before it.

use oribi_types::{Error, Result, error};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, TokenizerError, Whitespace, Word};

use super::dialect::Postgres;
use super::keywords;

const OPERATOR_CHARACTERS: &str = "+-*/<>=~!@#%^&|`?";

/// The one-based offset in characters at which `span` starts.
pub fn position(span: Span) -> usize {
    span.start.column as usize
}

/// The position of the token before `span`.
pub fn position_before(span: Span) -> usize {
    span.end.column as usize
}

pub fn byte_offset(location: Location) -> usize {
    (location.line as usize).saturating_sub(1)
}

/// The text of an unquoted word, or nothing.
pub fn word(token: &Token) -> &str {
    match token {
        Token::Word(Word { value, quote_style: None, .. }) => value,
        _ => "",
    }
}

/// The text of punctuation or an operator, or nothing.
pub fn symbol(token: &Token) -> &str {
    match token {
        Token::CustomBinaryOperator(symbol) => symbol,
        Token::Mul => "*",
        Token::LParen => "(",
        Token::RParen => ")",
        Token::LBracket => "[",
        Token::RBracket => "]",
        Token::Comma => ",",
        Token::Period => ".",
        Token::SemiColon => ";",
        Token::Colon => ":",
        Token::DoubleColon => "::",
        _ => "",
    }
}

pub fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    let mut raw = Vec::new();
    let failure = Tokenizer::new(&Postgres::for_tokens(), sql).tokenize_with_location_into_buf(&mut raw).err();
    let mut lexer = Lexer { sql, tokens: Vec::with_capacity(raw.len() / 2), operators: None, broke_line: false };
    let mut cursor = Cursor { sql, place: Location::new(1, 1), offsets: Location::new(1, 1) };
    for TokenWithSpan { token, span } in raw {
        lexer.accept(token, Span::new(cursor.offsets, cursor.advance_to(span.end)))?;
    }
    lexer.split_operators();
    match failure {
        Some(failure) => Err(lexical_error(&failure, sql, cursor.offsets)),
        None => Ok(lexer.tokens),
    }
}

fn lexical_error(failure: &TokenizerError, sql: &str, start: Location) -> Error {
    let rest = &sql[byte_offset(start)..];
    let problem = match rest.as_bytes() {
        [b'\'', ..] => "unterminated quoted string",
        [b'"', ..] => "unterminated quoted identifier",
        [b'$', ..] => "unterminated dollar-quoted string",
        [b'/', ..] => "unterminated /* comment",
        [b'e' | b'E', b'\'', body @ ..] if body.contains(&b'\'') && body.contains(&b'\\') => {
            let error = match code_points(rest) {
                points if has_surrogate_pair(&points) || body.windows(3).any(escapes_high_byte) => {
                    Error::unsupported("an escape for a byte above 127 or for a surrogate pair")
                        .with_hint("Write the character itself, or its code point as \\UXXXXXXXX.")
                }
                points if points.iter().any(|point| char::from_u32(*point).is_none()) => {
                    error!(SyntaxError, "invalid Unicode escape value")
                }
                _ => error!(InvalidEscapeSequence, "invalid escape in string"),
            };
            return error.at(start.column as usize);
        }
        [b'e' | b'E', b'\'', ..] => "unterminated quoted string",
        [b'u' | b'U', b'&', b'\'', ..] if has_surrogate_pair(&code_points(rest)) => {
            return Error::unsupported("an escape for a surrogate pair").at(start.column as usize);
        }
        _ => &failure.message.to_lowercase(),
    };
    error!(SyntaxError, "{problem} at or near \"{rest}\"").at(start.column as usize)
}

fn escapes_high_byte(text: &[u8]) -> bool {
    matches!(text, [b'\\', b'x', b'8'..=b'f'] | [b'\\', b'2' | b'3', _])
}

/// What the Unicode escapes of either kind of string stand for.
fn code_points(text: &str) -> Vec<u32> {
    let point = |escape: &str| {
        let digits = match escape.as_bytes().first()? {
            b'u' => 1..5,
            b'U' => 1..9,
            b'+' => 1..7,
            _ => 0..4,
        };
        u32::from_str_radix(escape.get(digits)?, 16).ok()
    };
    text.split('\\').skip(1).filter_map(point).collect()
}

fn has_surrogate_pair(points: &[u32]) -> bool {
    points.windows(2).any(|pair| matches!(pair, [0xD800..0xDC00, 0xDC00..0xE000]))
}

/// Turns lines and columns into offsets, in one pass.
struct Cursor<'a> {
    sql: &'a str,
    place: Location,
    offsets: Location,
}

impl Cursor<'_> {
    fn advance_to(&mut self, place: Location) -> Location {
        let mut characters = self.sql[byte_offset(self.offsets)..].chars();
        while self.place != place
            && let Some(character) = characters.next()
        {
            self.place = match character {
                '\n' => Location::new(self.place.line + 1, 1),
                _ => Location::new(self.place.line, self.place.column + 1),
            };
            self.offsets = Location::new(self.offsets.line + character.len_utf8() as u64, self.offsets.column + 1);
        }
        self.offsets
    }
}

struct Lexer<'a> {
    sql: &'a str,
    tokens: Vec<TokenWithSpan>,
    /// A run of operator characters that has not ended yet.
    operators: Option<Span>,
    /// Whether a line has ended since the last token.
    broke_line: bool,
}

impl<'a> Lexer<'a> {
    fn text(&self, span: Span) -> &'a str {
        &self.sql[byte_offset(span.start)..byte_offset(span.end)]
    }

    fn accept(&mut self, token: Token, span: Span) -> Result<()> {
        let text = self.text(span);
        if !matches!(token, Token::Whitespace(_)) && text.chars().all(|c| OPERATOR_CHARACTERS.contains(c)) {
            // `sqlparser` has taken the comment's first character for the operator's last.
            let rest = &self.sql[byte_offset(span.end)..];
            if text.ends_with('/') && rest.starts_with('*') || text.ends_with('-') && rest.starts_with('-') {
                let error = Error::unsupported("a comment that touches this operator");
                return Err(error.with_hint("Put a space between them.").at(position(span)));
            }
            self.operators.get_or_insert(span).end = span.end;
            return Ok(());
        }
        self.split_operators();
        let last = self.tokens.last();
        let token = match token {
            Token::Whitespace(space) => {
                self.broke_line |= matches!(space, Whitespace::Newline | Whitespace::SingleLineComment { .. });
                return Ok(());
            }
            Token::Word(word) if word.value.is_empty() => {
                return Err(error!(SyntaxError, "zero-length delimited identifier").at(position(span)));
            }
            Token::Word(_) if self.needs_unicode_escapes(span) => {
                return Err(Error::unsupported("a U& identifier or UESCAPE").at(position(span)));
            }
            Token::Word(mut word) if word.quote_style.is_none() => {
                word.value.make_ascii_lowercase();
                // After a dot, even a reserved word is a name.
                if last.is_some_and(|last| last.token == Token::Period) {
                    word.quote_style = Some('"');
                }
                if word.quote_style.is_some() || !keywords::shapes_queries(&word.value) {
                    word.keyword = Keyword::NoKeyword;
                }
                Token::Word(word)
            }
            Token::Number(..) | Token::Placeholder(_) | Token::HexStringLiteral(_) if self.has_junk(&token, span) => {
                let kind = if text.starts_with('$') { "parameter" } else { "numeric literal" };
                return Err(error!(SyntaxError, "trailing junk after {kind} at or near \"{text}\"").at(position(span)));
            }
            Token::SingleQuotedString(more) if self.broke_line && self.continue_string(&more, span) => return Ok(()),
            Token::NationalStringLiteral(text) => {
                self.push(Token::make_word("nchar", None), span);
                Token::SingleQuotedString(text)
            }
            Token::SingleQuotedByteStringLiteral(bits) => Token::HexStringLiteral(bits),
            Token::DoubleQuotedByteStringLiteral(name) => {
                self.push(Token::make_word("b", None), span);
                Token::make_word(&name, Some('"'))
            }
            Token::EscapedStringLiteral(text) | Token::UnicodeStringLiteral(text) => Token::SingleQuotedString(text),
            Token::DollarQuotedString(text) => Token::SingleQuotedString(text.value),
            other => other,
        };
        self.push(token, span);
        Ok(())
    }

    /// Whether a word is the name in `U&"name"`, or `UESCAPE` after a string.
    fn needs_unicode_escapes(&self, span: Span) -> bool {
        match &self.tokens[..] {
            [.., TokenWithSpan { token: Token::SingleQuotedString(_), .. }] => {
                self.text(span).eq_ignore_ascii_case("uescape")
            }
            [.., prefix, ampersand] => {
                let touch = prefix.span.start.line + 2 == span.start.line;
                touch
                    && word(&prefix.token) == "u"
                    && symbol(&ampersand.token) == "&"
                    && self.text(span).starts_with('"')
            }
            _ => false,
        }
    }

    fn has_junk(&self, token: &Token, span: Span) -> bool {
        let text = self.text(span);
        let touches_word = self.sql[byte_offset(span.end)..].starts_with(|c: char| c.is_alphabetic() || c == '_');
        match token {
            Token::Number(_, long) => *long || touches_word,
            Token::Placeholder(_) => text.len() > 1 && !text[1..].bytes().all(|byte| byte.is_ascii_digit()),
            _ => text.starts_with('0'),
        }
    }

    /// Two strings with a line break between them are one.
    fn continue_string(&mut self, more: &str, span: Span) -> bool {
        let Some(TokenWithSpan { token: Token::SingleQuotedString(text), span: whole }) = self.tokens.last_mut() else {
            return false;
        };
        text.push_str(more);
        whole.end.line = span.end.line;
        self.broke_line = false;
        true
    }

    /// An operator cannot end in `+` or `-` unless it has a character that SQL's own operators lack, so
    /// `a>-1` compares with `-1`.
    fn split_operators(&mut self) {
        let Some(run) = self.operators.take() else { return };
        let text = self.text(run);
        let is_standard = text.chars().all(|c| "+-*/<>=".contains(c));
        let first = if is_standard { text.trim_end_matches(['+', '-']).len().max(1) } else { text.len() };
        let place = |offset: usize| Location::new(run.start.line + offset as u64, run.start.column + offset as u64);
        for piece in std::iter::once(0..first).chain((first..text.len()).map(|offset| offset..offset + 1)) {
            let span = Span::new(place(piece.start), place(piece.end));
            let token = match &text[piece] {
                "*" => Token::Mul,
                "=>" => Token::RArrow,
                "!=" => Token::CustomBinaryOperator("<>".to_owned()),
                symbol => Token::CustomBinaryOperator(symbol.to_owned()),
            };
            self.push(token, span);
        }
    }

    fn push(&mut self, token: Token, mut span: Span) {
        span.end.column = self.tokens.last().map_or(span.start.column, |last| last.span.start.column);
        self.tokens.push(TokenWithSpan { token, span });
        self.broke_line = false;
    }
}
