//! Parses a path by precedence climbing.

use super::lexer::{self, syntax_error};
use super::{COMPARISON, MAX_PATH_DEPTH, Method, Node, Operator, Path, SIGN, Step, Token};
use crate::json::{Jsonb, jsonb};
use crate::numeric::Numeric;
use crate::{Error, Result, bail};

pub(super) fn parse(text: &str) -> Result<Path> {
    let mut parser = Parser { token: Token::End, here: text, rest: text, depth: 0, filters: 0, subscripts: 0 };
    parser.advance()?;
    if parser.token == Token::End {
        return Err(Error::invalid_text(&crate::Type::Jsonpath, text));
    }
    let strict = !parser.take("lax")? && parser.take("strict")?;
    let root = parser.expression(0)?;
    if parser.token == Token::End {
        check_depth(height(&root)).map(|()| Path { strict, root })
    } else {
        Err(parser.unexpected())
    }
}

fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_PATH_DEPTH {
        bail!(StatementTooComplex, "jsonpath is nested more than {MAX_PATH_DEPTH} levels deep");
    }
    Ok(())
}

fn height(node: &Node) -> usize {
    1 + match node {
        Node::Step(input, Step::Filter(test)) => height(input) + height(test),
        Node::Step(input, Step::Elements(ranges)) => {
            let bounds = ranges.iter().flat_map(|(from, to)| to.iter().chain([from]));
            height(input) + bounds.map(height).max().unwrap_or(0)
        }
        Node::Binary(_, left, right) => height(left).max(height(right)),
        Node::Step(operand, _) | Node::Sign { operand, .. } | Node::LikeRegex { operand, .. } => height(operand),
        Node::Not(operand) | Node::IsUnknown(operand) | Node::Exists(operand) => height(operand),
        _ => 0,
    }
}

struct Parser<'a> {
    token: Token<'a>,
    /// The text from the start of the token, and from its end.
    here: &'a str,
    rest: &'a str,
    depth: usize,
    /// How many of each enclose the token.
    filters: usize,
    subscripts: usize,
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> Result<Token<'a>> {
        let (token, rest) = lexer::next(self.rest)?;
        (self.here, self.rest) = (self.rest, rest);
        Ok(std::mem::replace(&mut self.token, token))
    }

    fn unexpected(&self) -> Error {
        syntax_error(self.here)
    }

    fn is(&self, expected: &str) -> bool {
        matches!(self.token, Token::Symbol(text) | Token::Word(text) if text.eq_ignore_ascii_case(expected))
    }

    fn take(&mut self, expected: &str) -> Result<bool> {
        if self.is(expected) { self.advance().map(|_| true) } else { Ok(false) }
    }

    fn expect(&mut self, expected: &str) -> Result<()> {
        if self.take(expected)? { Ok(()) } else { Err(self.unexpected()) }
    }

    fn string(&mut self) -> Result<String> {
        if let Token::String(text) = self.advance()? { Ok(text.into_owned()) } else { Err(self.unexpected()) }
    }

    /// Predicates and values each have their own places in the grammar.
    fn require(&self, node: Node, predicate: bool) -> Result<Box<Node>> {
        if node.is_predicate() == predicate { Ok(Box::new(node)) } else { Err(self.unexpected()) }
    }

    fn operand(&mut self, precedence: u8, predicate: bool) -> Result<Box<Node>> {
        let node = self.expression(precedence)?;
        self.require(node, predicate)
    }

    fn parenthesised(&mut self, predicate: bool) -> Result<Box<Node>> {
        self.expect("(")?;
        let node = self.operand(0, predicate)?;
        self.expect(")").map(|()| node)
    }

    fn expression(&mut self, lowest: u8) -> Result<Node> {
        self.depth += 1;
        check_depth(self.depth)?;
        let mut left = self.prefix()?;
        loop {
            let begins = |operator: &Operator| operator.symbol().split(' ').next().is_some_and(|first| self.is(first));
            left = match Operator::ALL.into_iter().find(begins) {
                Some(operator) if operator.precedence() >= lowest => self.binary(left, operator)?,
                None if lowest <= COMPARISON && self.take("like_regex")? => self.like_regex(left)?,
                _ => break,
            };
            check_depth(height(&left))?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn binary(&mut self, left: Node, operator: Operator) -> Result<Node> {
        let logical = operator.precedence() < COMPARISON;
        let left = self.require(left, logical)?;
        self.advance()?;
        let right = if operator == Operator::StartsWith {
            self.expect("with")?;
            if !matches!(self.token, Token::String(_) | Token::Variable(_)) {
                return Err(self.unexpected());
            }
            Box::new(self.primary()?)
        } else {
            self.operand(operator.precedence() + 1, logical)?
        };
        Ok(Node::Binary(operator, left, right))
    }

    fn like_regex(&mut self, left: Node) -> Result<Node> {
        let (operand, pattern) = (self.require(left, false)?, self.string()?);
        let written = if self.take("flag")? { self.string()? } else { String::new() };
        if let Some(flag) = written.chars().find(|flag| !"ismxq".contains(*flag)) {
            bail!(SyntaxError, "unrecognized flag character \"{flag}\" in LIKE_REGEX predicate");
        } else if written.contains('x') && !written.contains('q') {
            return Err(Error::unsupported("the XQuery \"x\" flag (expanded regular expressions)"));
        }
        Ok(Node::LikeRegex {
            operand,
            pattern,
            flags: "ismxq".chars().filter(|flag| written.contains(*flag)).collect(),
        })
    }

    fn prefix(&mut self) -> Result<Node> {
        if self.is("+") || self.is("-") {
            let negative = self.advance()? == Token::Symbol("-");
            let operand = self.operand(SIGN, false)?;
            let number = if let Node::Literal(value) = &*operand { Jsonb(value).as_number() } else { None };
            let folded =
                number.map(|number| Node::Literal(jsonb::number(&if negative { number.neg() } else { number })));
            return Ok(folded.unwrap_or(Node::Sign { negative, operand }));
        } else if self.take("!")? {
            return Ok(Node::Not(if self.is("exists") { Box::new(self.prefix()?) } else { self.parenthesised(true)? }));
        } else if self.take("exists")? {
            return self.parenthesised(false).map(Node::Exists);
        }
        let mut node = self.primary()?;
        if node.is_predicate() && self.take("is")? {
            return self.expect("unknown").map(|()| Node::IsUnknown(Box::new(node)));
        }
        while let Some(step) = self.step()? {
            node = Node::Step(Box::new(node), step);
            check_depth(height(&node))?;
        }
        Ok(node)
    }

    fn primary(&mut self) -> Result<Node> {
        let (is_last, error) = (self.is("last"), self.here);
        Ok(match self.advance()? {
            Token::Symbol("(") => {
                let node = self.expression(0)?;
                self.expect(")").map(|()| node)?
            }
            Token::Symbol("$") => Node::Root,
            Token::Symbol("@") if self.filters == 0 => bail!(SyntaxError, "@ is not allowed in root expressions"),
            Token::Symbol("@") => Node::Current,
            _ if is_last && self.subscripts == 0 => bail!(SyntaxError, "LAST is allowed only in array subscripts"),
            _ if is_last => Node::Last,
            Token::Word("null") => Node::Literal(jsonb::null()),
            Token::Word(word @ ("true" | "false")) => Node::Literal(jsonb::boolean(word == "true")),
            Token::Number(text) => Node::Literal(jsonb::number(&Numeric::parse(text)?)),
            Token::String(text) => Node::Literal(jsonb::string(&text)),
            Token::Variable(name) => Node::Variable(name.into_owned()),
            _ => return Err(syntax_error(error)),
        })
    }

    fn step(&mut self) -> Result<Option<Step>> {
        if self.take("?")? {
            self.filters += 1;
            let test = self.parenthesised(true)?;
            self.filters -= 1;
            Ok(Some(Step::Filter(test)))
        } else if self.take("[")? {
            let step = if self.take("*")? { Step::AnyElement } else { self.subscripts()? };
            self.expect("]").map(|()| Some(step))
        } else if self.take(".")? {
            self.dotted().map(Some)
        } else {
            Ok(None)
        }
    }

    fn subscripts(&mut self) -> Result<Step> {
        self.subscripts += 1;
        let mut ranges = Vec::new();
        while ranges.is_empty() || self.take(",")? {
            let from = *self.operand(0, false)?;
            ranges.push((from, if self.take("to")? { Some(*self.operand(0, false)?) } else { None }));
        }
        self.subscripts -= 1;
        Ok(Step::Elements(ranges))
    }

    fn dotted(&mut self) -> Result<Step> {
        Ok(match self.advance()? {
            Token::Symbol("*") => Step::AnyMember,
            Token::Symbol("**") if self.take("{")? => {
                let first = self.level()?;
                let last = if self.take("to")? { self.level()? } else { first };
                self.expect("}").map(|()| Step::Descendants(first, last))?
            }
            Token::Symbol("**") => Step::Descendants(0, u32::MAX),
            Token::Word(name) if self.take("(")? => {
                if name.eq_ignore_ascii_case("datetime") {
                    return Err(Error::unsupported("the jsonpath method .datetime()"));
                }
                let method = Method::ALL.into_iter().find(|method| method.name().eq_ignore_ascii_case(name));
                self.expect(")")?;
                Step::Method(method.ok_or_else(|| syntax_error(name))?)
            }
            Token::Word(name) => Step::Member(name.to_owned()),
            Token::String(name) => Step::Member(name.into_owned()),
            _ => return Err(self.unexpected()),
        })
    }

    fn level(&mut self) -> Result<u32> {
        if self.take("last")? {
            return Ok(u32::MAX);
        }
        let Token::Number(text) = self.advance()? else { return Err(self.unexpected()) };
        text.parse().map_err(|_| syntax_error(text))
    }
}
