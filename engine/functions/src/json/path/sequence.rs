//! The sequence of items that a path expression gives. Items flow from step to step without being collected.

use oribi_types::json::path::{Method, Node, Operator, Step};
use oribi_types::json::{Document, Jsonb, Kind, jsonb};
use oribi_types::numeric::Numeric;
use oribi_types::{Result, Type, bail, error, text};

pub(super) struct Query<'a> {
    pub root: Jsonb<'a>,
    pub variables: Jsonb<'a>,
    /// Whether arrays are unwrapped, and scalars wrapped, to suit the path.
    pub lax: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub current: Jsonb<'a>,
    pub last: i64,
    /// Whether a step that does not fit the item gives nothing, rather than an error. `.**` turns it on.
    pub forgiving: bool,
}

/// Takes each item, with whether the steps after it are to be forgiving.
type Sink<'s> = &'s mut dyn FnMut(Jsonb, bool) -> Result<()>;

impl Query<'_> {
    pub fn each(&self, node: &Node, scope: Scope, sink: Sink) -> Result<()> {
        let mut give = |item: &[u8]| sink(Jsonb(item), scope.forgiving);
        match node {
            Node::Literal(value) => give(value),
            Node::Root => give(self.root.0),
            Node::Current => give(scope.current.0),
            Node::Last => give(&jsonb::number(&scope.last.into())),
            Node::Variable(name) => match self.variables.get(name) {
                Some(value) => give(value.0),
                None => bail!(UndefinedObject, "could not find jsonpath variable \"{name}\""),
            },
            Node::Step(input, step) => self
                .each(input, scope, &mut |item, forgiving| self.step(step, item, Scope { forgiving, ..scope }, sink)),
            Node::Sign { negative, operand } => self.operands(operand, scope, true)?.iter().try_for_each(|item| {
                let Some(number) = Jsonb(item).as_number() else {
                    bail!(SqlJsonNumberNotFound, "operand of unary jsonpath operator is not a numeric value");
                };
                give(&jsonb::number(&if *negative { number.neg() } else { number }))
            }),
            Node::Binary(operator, left, right) if !node.is_predicate() => {
                give(&jsonb::number(&self.arithmetic(*operator, [left, right], scope)?))
            }
            _ => give(&self.test(node, scope)?.map_or_else(jsonb::null, jsonb::boolean)),
        }
    }

    /// All of a node's items; in lax mode, if `unwrap`, an array stands for its elements.
    pub fn operands(&self, node: &Node, scope: Scope, unwrap: bool) -> Result<Vec<Vec<u8>>> {
        let mut items = Vec::new();
        self.each(node, scope, &mut |item, _| {
            match unwrap && self.lax && item.kind() == Kind::Array {
                true => items.extend(item.values().map(|element| element.0.to_vec())),
                false => items.push(item.0.to_vec()),
            }
            Ok(())
        })?;
        Ok(items)
    }

    fn single_number(&self, node: &Node, scope: Scope, unwrap: bool) -> Result<Option<Numeric>> {
        Ok(if let [only] = &self.operands(node, scope, unwrap)?[..] { Jsonb(only).as_number() } else { None })
    }

    fn arithmetic(&self, operator: Operator, [left, right]: [&Node; 2], scope: Scope) -> Result<Numeric> {
        let sides = (self.single_number(left, scope, true)?, self.single_number(right, scope, true)?);
        let (Some(left), Some(right)) = sides else {
            let (side, symbol) = (if sides.0.is_none() { "left" } else { "right" }, operator.symbol());
            bail!(
                SingletonSqlJsonItemRequired,
                "{side} operand of jsonpath operator {symbol} is not a single numeric value"
            );
        };
        match operator {
            Operator::Add => left.add(&right),
            Operator::Subtract => left.sub(&right),
            Operator::Multiply => left.mul(&right),
            Operator::Divide => left.div(&right),
            _ => left.rem(&right),
        }
    }

    fn step(&self, step: &Step, item: Jsonb, scope: Scope, sink: Sink) -> Result<()> {
        let wants_elements = match step {
            Step::Method(method) => !matches!(method, Method::Type | Method::Size),
            _ => matches!(step, Step::Member(_) | Step::AnyMember | Step::Filter(_)),
        };
        if self.lax && wants_elements && item.kind() == Kind::Array {
            return item.values().try_for_each(|element| self.apply(step, element, scope, sink));
        }
        self.apply(step, item, scope, sink)
    }

    fn apply(&self, step: &Step, item: Jsonb, scope: Scope, sink: Sink) -> Result<()> {
        let (kind, forgiving) = (item.kind(), scope.forgiving);
        match step {
            Step::Member(name) => match item.get(name) {
                Some(value) => sink(value, forgiving),
                None if forgiving => Ok(()),
                None if kind == Kind::Object => {
                    bail!(SqlJsonMemberNotFound, "JSON object does not contain key \"{name}\"")
                }
                None => bail!(SqlJsonMemberNotFound, "jsonpath member accessor can only be applied to an object"),
            },
            Step::AnyMember if kind == Kind::Object => item.values().try_for_each(|value| sink(value, forgiving)),
            Step::AnyElement if kind == Kind::Array => item.values().try_for_each(|value| sink(value, forgiving)),
            Step::AnyElement if self.lax => sink(item, forgiving),
            Step::Elements(ranges) if kind == Kind::Array || self.lax => self.elements(ranges, item, scope, sink),
            Step::Descendants(first, last) => descend(item, 0, (*first, *last), sink),
            Step::Filter(test) => match self.test(test, Scope { current: item, ..scope })? {
                Some(true) => sink(item, forgiving),
                _ => Ok(()),
            },
            Step::Method(Method::KeyValue) => self.key_values(item, forgiving, sink),
            Step::Method(method) if *method != Method::Size || kind == Kind::Array || self.lax => {
                sink(Jsonb(&call_method(*method, item)?), forgiving)
            }
            _ if forgiving => Ok(()),
            Step::AnyMember => bail!(SqlJsonObjectNotFound, "jsonpath accessor .* can only be applied to an object"),
            _ => bail!(SqlJsonArrayNotFound, "jsonpath accessor {step} can only be applied to an array"),
        }
    }

    fn elements(&self, ranges: &[(Node, Option<Node>)], item: Jsonb, scope: Scope, sink: Sink) -> Result<()> {
        let last = if item.kind() == Kind::Array { item.count() as i64 - 1 } else { 0 };
        let index = |node: &Node| -> Result<i64> {
            let number = self.single_number(node, Scope { last, ..scope }, false)?;
            let index = number.and_then(|number| i32::try_from(number.trunc(0).to_scaled(0)?).ok());
            index
                .map(i64::from)
                .ok_or_else(|| error!(InvalidSqlJsonSubscript, "jsonpath array subscript is not a single integer"))
        };
        for (from, to) in ranges {
            let from = index(from)?;
            let to = to.as_ref().map_or(Ok(from), index)?;
            if !scope.forgiving && (from < 0 || from > to || to > last) {
                bail!(InvalidSqlJsonSubscript, "jsonpath array subscript is out of bounds");
            }
            for position in from.max(0)..=to.min(last) {
                sink(item.element(position)?.unwrap_or(item), scope.forgiving)?;
            }
        }
        Ok(())
    }

    fn key_values(&self, item: Jsonb, forgiving: bool, sink: Sink) -> Result<()> {
        if item.kind() != Kind::Object {
            bail!(SqlJsonObjectNotFound, "jsonpath item method .keyvalue() can only be applied to an object");
        }
        // An object's place in the document identifies it.
        let id = item.0.as_ptr().addr().checked_sub(self.root.0.as_ptr().addr()).filter(|id| *id < self.root.0.len());
        let id = jsonb::number(&id.map_or(-1, |id| id as i64).into());
        item.entries().try_for_each(|(key, value)| {
            let pair = jsonb::object(vec![("id", &id[..]), ("key", &jsonb::string(key)), ("value", value.0)])?;
            sink(Jsonb(&pair), forgiving)
        })
    }
}

fn descend(item: Jsonb, level: u32, (first, last): (u32, u32), sink: Sink) -> Result<()> {
    // `{last}` alone means the leaves.
    if level >= first || (level > 0 && (first, last) == (u32::MAX, u32::MAX) && item.kind().is_scalar()) {
        sink(item, true)?;
    }
    item.values().filter(|_| level < last).try_for_each(|value| descend(value, level + 1, (first, last), sink))
}

fn call_method(method: Method, item: Jsonb) -> Result<Vec<u8>> {
    let number = match (method, item.as_number()) {
        (Method::Type, _) => return Ok(jsonb::string(item.kind().name())),
        (Method::Size, _) => Some(Numeric::from(if item.kind() == Kind::Array { item.count() as i64 } else { 1 })),
        (Method::Double, Some(number)) => text::parse_float(&number.to_string(), &Type::Float8).ok().map(|_| number),
        (Method::Double, None) => {
            let float = item.as_str().and_then(|text| text::parse_float(text, &Type::Float8).ok());
            float.filter(|float| float.is_finite()).map(Numeric::from_f64)
        }
        (Method::Ceiling, number) => number.map(|number| number.ceil()),
        (Method::Floor, number) => number.map(|number| number.floor()),
        (_, number) => number.map(|number| number.abs()),
    };
    match number {
        Some(number) => Ok(jsonb::number(&number)),
        None => {
            bail!(NonNumericSqlJsonItem, "jsonpath item method .{}() can only be applied to a number", method.name())
        }
    }
}
