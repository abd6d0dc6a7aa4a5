//! The type `jsonpath`: SQL's language for finding items in a document. It is stored as its canonical text.

mod lexer;
mod parser;
mod printer;

use std::borrow::Cow;

use crate::Result;

/// How deeply a path may nest, counting each step of a chain. Printing and running it recurse that far.
pub const MAX_PATH_DEPTH: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    /// Whether a document of the wrong shape is an error, rather than being adapted or skipped.
    pub strict: bool,
    pub root: Node,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// A scalar, as `jsonb`.
    Literal(Vec<u8>),
    Root,
    /// `@`: the item that a filter is testing.
    Current,
    /// The last index of the array being subscripted.
    Last,
    Variable(String),
    Step(Box<Node>, Step),
    Sign {
        negative: bool,
        operand: Box<Node>,
    },
    Binary(Operator, Box<Node>, Box<Node>),
    Not(Box<Node>),
    IsUnknown(Box<Node>),
    Exists(Box<Node>),
    LikeRegex {
        operand: Box<Node>,
        pattern: String,
        flags: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Member(String),
    AnyMember,
    /// Indexes, each with the end of its range if it has one.
    Elements(Vec<(Node, Option<Node>)>),
    AnyElement,
    /// `.**`, between two levels; [`u32::MAX`] is `last`.
    Descendants(u32, u32),
    Filter(Box<Node>),
    Method(Method),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Type,
    Size,
    Double,
    Ceiling,
    Floor,
    Abs,
    KeyValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    StartsWith,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

const COMPARISON: u8 = 2;
const SIGN: u8 = 5;

impl Operator {
    #[rustfmt::skip]
    const ALL: [Operator; 14] = [
        Self::Or, Self::And, Self::Equal, Self::NotEqual, Self::Less, Self::LessOrEqual, Self::Greater,
        Self::GreaterOrEqual, Self::StartsWith, Self::Add, Self::Subtract, Self::Multiply, Self::Divide, Self::Remainder,
    ];

    pub fn symbol(self) -> &'static str {
        ["||", "&&", "==", "!=", "<", "<=", ">", ">=", "starts with", "+", "-", "*", "/", "%"][self as usize]
    }

    fn precedence(self) -> u8 {
        match self {
            Self::Or => 0,
            Self::And => 1,
            Self::Add | Self::Subtract => 3,
            Self::Multiply | Self::Divide | Self::Remainder => 4,
            _ => COMPARISON,
        }
    }
}

impl Method {
    const ALL: [Method; 7] =
        [Self::Type, Self::Size, Self::Double, Self::Ceiling, Self::Floor, Self::Abs, Self::KeyValue];

    pub fn name(self) -> &'static str {
        ["type", "size", "double", "ceiling", "floor", "abs", "keyvalue"][self as usize]
    }
}

impl Node {
    /// Whether the node is true, false or unknown, rather than a sequence of items.
    pub fn is_predicate(&self) -> bool {
        match self {
            Node::Binary(operator, ..) => operator.precedence() <= COMPARISON,
            _ => matches!(self, Node::Not(_) | Node::IsUnknown(_) | Node::Exists(_) | Node::LikeRegex { .. }),
        }
    }
}

impl Path {
    pub fn parse(text: &str) -> Result<Path> {
        parser::parse(text)
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Token<'a> {
    Symbol(&'a str),
    Word(&'a str),
    Number(&'a str),
    String(Cow<'a, str>),
    Variable(Cow<'a, str>),
    End,
}
