//! The canonical text of a path, which parses back to the same path.

use std::fmt::{self, Display, Formatter};

use super::{Node, Path, SIGN, Step};
use crate::json::{Document, Jsonb, Kind, jsonb};

impl Display for Path {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let whole = Operand(&self.root, SIGN);
        write!(f, "{}{whole}", if self.strict { "strict " } else { "" })
    }
}

/// A node under an operator of some precedence, in parentheses unless it binds more tightly.
struct Operand<'a>(&'a Node, u8);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let enclosed = match self.0 {
            Node::Binary(operator, ..) => operator.precedence() <= self.1,
            Node::Sign { .. } | Node::LikeRegex { .. } => SIGN <= self.1,
            _ => false,
        };
        if enclosed { write!(f, "({})", self.0) } else { self.0.fmt(f) }
    }
}

fn quoted(text: &str) -> String {
    Jsonb(&jsonb::string(text)).format(false)
}

impl Display for Node {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Node::Literal(value) => f.write_str(&Jsonb(value).format(false)),
            Node::Root => f.write_str("$"),
            Node::Current => f.write_str("@"),
            Node::Last => f.write_str("last"),
            Node::Variable(name) => write!(f, "${}", quoted(name)),
            Node::Step(input, step) => match &**input {
                Node::Literal(value) if Jsonb(value).kind() == Kind::Number => write!(f, "({input}){step}"),
                _ if input.is_predicate() => write!(f, "({input}){step}"),
                _ => write!(f, "{}{step}", Operand(input, SIGN)),
            },
            Node::Sign { negative, operand } => {
                write!(f, "{}{}", if *negative { '-' } else { '+' }, Operand(operand, SIGN))
            }
            Node::Binary(operator, left, right) => {
                let [left, right] = [left, right].map(|side| Operand(side, operator.precedence()));
                write!(f, "{left} {} {right}", operator.symbol())
            }
            Node::Not(operand) => write!(f, "!({operand})"),
            Node::IsUnknown(operand) => write!(f, "({operand}) is unknown"),
            Node::Exists(operand) => write!(f, "exists ({operand})"),
            Node::LikeRegex { operand, pattern, flags } => {
                write!(f, "{} like_regex {}", Operand(operand, SIGN), quoted(pattern))?;
                if flags.is_empty() { Ok(()) } else { write!(f, " flag \"{flags}\"") }
            }
        }
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let level = |level: &u32| if *level == u32::MAX { "last".to_owned() } else { level.to_string() };
        match self {
            Step::Member(name) => write!(f, ".{}", quoted(name)),
            Step::AnyMember => f.write_str(".*"),
            Step::AnyElement => f.write_str("[*]"),
            Step::Elements(ranges) => {
                let ranges = ranges
                    .iter()
                    .map(|(from, to)| to.as_ref().map_or_else(|| from.to_string(), |to| format!("{from} to {to}")));
                write!(f, "[{}]", ranges.collect::<Vec<_>>().join(","))
            }
            Step::Descendants(0, u32::MAX) => f.write_str(".**"),
            Step::Descendants(first, last) if first == last => write!(f, ".**{{{}}}", level(first)),
            Step::Descendants(first, last) => write!(f, ".**{{{} to {}}}", level(first), level(last)),
            Step::Filter(test) => write!(f, "?({test})"),
            Step::Method(method) => write!(f, ".{}()", method.name()),
        }
    }
}
