//! A path's predicates, which are true, false or unknown.

use std::cmp::Ordering;

use oribi_types::json::path::{Node, Operator};
use oribi_types::json::{Document, Jsonb, Kind};
use oribi_types::{Error, Result};

use super::is_data_error;
use super::sequence::{Query, Scope};
use crate::pattern::regex::{Flags, Regex};

/// XQuery's flags are put in the letters of PostgreSQL's own regular expressions.
fn like_regex(text: &str, pattern: &str, flags: &str) -> Result<bool> {
    let syntax = match (flags.contains('q'), flags.contains('s'), flags.contains('m')) {
        (true, ..) => "q",
        (_, true, true) => "w",
        (_, true, false) => "s",
        (_, false, true) => "n",
        (_, false, false) => "p",
    };
    let letters = format!("{syntax}{}", if flags.contains('i') { "i" } else { "" });
    Regex::cached(pattern, Flags::parse(&letters)?)?.is_match(text)
}

impl Query<'_> {
    /// An error in the data makes a predicate unknown.
    pub(super) fn test(&self, node: &Node, scope: Scope) -> Result<Option<bool>> {
        self.try_test(node, scope).or_else(|error| if is_data_error(&error) { Ok(None) } else { Err(error) })
    }

    fn try_test(&self, node: &Node, scope: Scope) -> Result<Option<bool>> {
        match node {
            Node::Binary(operator @ (Operator::And | Operator::Or), left, right) => {
                let deciding = Some(*operator == Operator::Or);
                let left = self.test(left, scope)?;
                let right = if left == deciding { left } else { self.test(right, scope)? };
                Ok(if right == deciding { right } else { left.and(right) })
            }
            Node::Not(operand) => Ok(self.test(operand, scope)?.map(|value| !value)),
            Node::Exists(operand) => self.exists(operand, scope).map(Some),
            Node::IsUnknown(operand) => Ok(Some(self.test(operand, scope)?.is_none())),
            Node::Binary(operator, left, right) => {
                let left = self.operands(left, scope, true)?;
                let right = self.operands(right, scope, *operator != Operator::StartsWith)?;
                self.any(
                    left.iter().flat_map(|a| right.iter().map(move |b| Ok(compare(*operator, Jsonb(a), Jsonb(b))))),
                )
            }
            Node::LikeRegex { operand, pattern, flags } => self.any(
                self.operands(operand, scope, true)?
                    .iter()
                    .map(|item| Jsonb(item).as_str().map(|text| like_regex(text, pattern, flags)).transpose()),
            ),
            _ => Err(Error::internal("a jsonpath value was tested as a predicate")),
        }
    }

    /// In lax mode the first item settles it, whatever goes wrong later, and a sign passes over what is no number.
    pub(super) fn exists(&self, node: &Node, scope: Scope) -> Result<bool> {
        if let (Node::Sign { operand, .. }, true) = (node, self.lax) {
            return Ok(self.operands(operand, scope, true)?.iter().any(|item| Jsonb(item).kind() == Kind::Number));
        }
        let mut found = false;
        let outcome = self.each(node, scope, &mut |_, _| {
            found = true;
            Ok(())
        });
        if found && self.lax { Ok(true) } else { outcome.map(|()| found) }
    }

    /// In lax mode one success outweighs any unknown; in strict mode it is the other way round.
    fn any(&self, outcomes: impl Iterator<Item = Result<Option<bool>>>) -> Result<Option<bool>> {
        let deciding = self.lax.then_some(true);
        let mut result = Some(false);
        for outcome in outcomes {
            match outcome? {
                outcome if outcome == deciding => return Ok(outcome),
                Some(false) => {}
                outcome => result = outcome,
            }
        }
        Ok(result)
    }
}

fn compare(operator: Operator, left: Jsonb, right: Jsonb) -> Option<bool> {
    if operator == Operator::StartsWith {
        return Some(left.as_str()?.starts_with(right.as_str()?));
    }
    let order = match (left.kind(), right.kind()) {
        (Kind::Null, Kind::Null) => Ordering::Equal,
        (Kind::Null, _) | (_, Kind::Null) => return Some(operator == Operator::NotEqual),
        (Kind::Number, Kind::Number) => left.as_number().cmp(&right.as_number()),
        (a, b) if a == b && a.is_scalar() => left.0.cmp(right.0),
        _ => return None,
    };
    Some(match operator {
        Operator::Equal => order.is_eq(),
        Operator::NotEqual => order.is_ne(),
        Operator::Less => order.is_lt(),
        Operator::LessOrEqual => order.is_le(),
        Operator::Greater => order.is_gt(),
        _ => order.is_ge(),
    })
}
