//! SQL as a tree of text, which knows just enough to print few parentheses and to offer smaller trees.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;

/// A type, as a cast names it.
pub type Ty = &'static str;

/// Names the parts of a query that can only be removed together.
pub type Key = u32;

/// How tightly a column, a call or anything in parentheses binds. `OR`, the loosest, is 1.
pub const ATOM: u8 = 16;

#[derive(Clone, Default)]
pub struct Node {
    text: String,
    children: Vec<Node>,
    separator: &'static str,
    /// The type and the precedence of an expression.
    expression: Option<(Ty, u8)>,
    /// The least precedence that needs no parentheses here.
    required: u8,
    key: Option<Key>,
}

/// Joins text and nodes into one node.
macro_rules! sql {
    ($($part:expr),+ $(,)?) => {
        $crate::generator::tree::Node::list("", [$($crate::generator::tree::Node::from($part)),+])
    };
}
pub(super) use sql;

impl<T: Into<String>> From<T> for Node {
    fn from(text: T) -> Node {
        Node { text: text.into(), ..Node::default() }
    }
}

impl Node {
    pub fn list(separator: &'static str, children: impl IntoIterator<Item = Node>) -> Node {
        Node { children: children.into_iter().collect(), separator, ..Node::default() }
    }

    pub fn typed(self, ty: Ty, precedence: u8) -> Node {
        Node { expression: Some((ty, precedence)), ..self }
    }

    /// As the operand of an operator that needs this precedence of it.
    pub fn operand(self, required: u8) -> Node {
        Node { required, ..self }
    }

    pub fn removable(self, key: Key) -> Node {
        Node { key: Some(key), ..self }
    }

    /// The keys of all that can be removed.
    pub fn keys(&self) -> Vec<Key> {
        self.descendants().into_iter().filter_map(|node| node.key).unique().collect()
    }

    /// Trees with one part removed, or with one expression replaced by a part of itself or by a constant.
    pub fn smaller(&self) -> impl Iterator<Item = Node> {
        let removals = self.keys().into_iter().map(|key| self.without(key));
        let replacements = self.descendants().into_iter().enumerate().flat_map(move |(index, node)| {
            node.substitutes().into_iter().map(move |substitute| self.replaced(&mut (index as isize), &substitute))
        });
        removals.chain(replacements)
    }

    /// Trees with the first expression replaced by one of its parts, whatever its type.
    pub fn with_each_part(&self) -> Vec<Node> {
        let nodes = self.descendants();
        let Some(first) = nodes.iter().position(|node| node.expression.is_some()) else { return Vec::new() };
        let parts = nodes[first].descendants().into_iter().skip(1).filter(|part| part.expression.is_some());
        parts.map(|part| self.replaced(&mut (first as isize), part)).collect()
    }

    /// This node and all under it, parents first.
    fn descendants(&self) -> Vec<&Node> {
        std::iter::once(self).chain(self.children.iter().flat_map(Node::descendants)).collect()
    }

    fn without(&self, key: Key) -> Node {
        let kept = self.children.iter().filter(|child| child.key != Some(key));
        self.with_children(kept.map(|child| child.without(key)).collect())
    }

    fn substitutes(&self) -> Vec<Node> {
        let (Some((ty, _)), false) = (self.expression, self.children.is_empty()) else { return Vec::new() };
        let constants = match ty {
            "bool" => vec!["true".to_owned(), "false".to_owned()],
            "int4" => vec!["1".to_owned()],
            _ => vec![format!("NULL::{ty}")],
        };
        let parts = self.descendants().into_iter().skip(1).filter(|part| part.expression.is_some_and(|e| e.0 == ty));
        let mut seen = BTreeSet::new();
        let all = parts.cloned().chain(constants.into_iter().map(|text| Node::from(text).typed(ty, ATOM)));
        all.filter(|node| seen.insert(node.to_string())).collect()
    }

    /// With the node that is `countdown` steps into [`descendants`](Self::descendants) replaced.
    fn replaced(&self, countdown: &mut isize, substitute: &Node) -> Node {
        *countdown -= 1;
        if *countdown == -1 {
            return Node { required: self.required, key: self.key, ..substitute.clone() };
        }
        self.with_children(self.children.iter().map(|child| child.replaced(countdown, substitute)).collect())
    }

    fn with_children(&self, children: Vec<Node>) -> Node {
        Node { text: self.text.clone(), children, ..*self }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_parentheses = self.expression.is_some_and(|(_, precedence)| precedence < self.required);
        let (open, close) = if needs_parentheses { ("(", ")") } else { ("", "") };
        write!(f, "{open}{}{}{close}", self.text, self.children.iter().format(self.separator))
    }
}
