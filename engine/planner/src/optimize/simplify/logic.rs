//! Three-valued logic. Every rule here keeps NULL apart from false, so it holds outside filters too.

use foldhash::HashSet;
use oribi_functions::{Comparison, Expr, ExprKind};
use oribi_types::{Type, Value};

use crate::optimize::exprs::{any, boolean, conjuncts, into_conjuncts, not};

pub fn and(terms: Vec<Expr>) -> Expr {
    let terms: Vec<_> = terms.into_iter().flat_map(into_conjuncts).collect();
    if terms.contains(&Expr::boolean(false)) { Expr::boolean(false) } else { Expr::all(without_repeats(terms)) }
}

pub fn or(terms: Vec<Expr>) -> Expr {
    let mut flat = Vec::new();
    for term in terms {
        match term.kind {
            ExprKind::Literal(Value::Bool(true)) => return term,
            ExprKind::Literal(Value::Bool(false)) => {}
            ExprKind::Or(inner) => flat.extend(inner),
            _ => flat.push(term),
        }
    }
    factor(gather_lists(without_repeats(flat)))
}

fn without_repeats(mut terms: Vec<Expr>) -> Vec<Expr> {
    let mut seen = HashSet::default();
    let kept: Vec<_> = terms.iter().map(|term| seen.insert(term) || term.is_volatile()).collect();
    let mut kept = kept.into_iter();
    terms.retain(|_| kept.next() == Some(true));
    terms
}

/// `(a AND b) OR (a AND c)` to `a AND (b OR c)`, which frees `a` to be a join key or a scan's filter.
fn factor(terms: Vec<Expr>) -> Expr {
    let [first, _, ..] = terms.as_slice() else { return any(terms) };
    let in_all =
        |conjunct: &&Expr| terms.iter().all(|term| conjuncts(term).contains(conjunct)) && !conjunct.is_volatile();
    let mut common: Vec<_> = conjuncts(first).iter().filter(in_all).cloned().collect();
    if common.is_empty() {
        return any(terms);
    }
    let rest = |term| Expr::all(into_conjuncts(term).into_iter().filter(|part| !common.contains(part)).collect());
    let rests = or(terms.into_iter().map(rest).collect());
    common.push(rests);
    and(common)
}

/// `a = 1 OR a = 2` to `a IN (1, 2)`.
fn gather_lists(terms: Vec<Expr>) -> Vec<Expr> {
    let mut gathered: Vec<Expr> = Vec::new();
    for term in terms {
        let earlier = as_list(&term).and_then(|(input, values)| {
            let same_input = |other: &&mut Expr| as_list(other).is_some_and(|(other, _)| other == input);
            Some((gathered.iter_mut().find(same_input)?, input, values))
        });
        match earlier {
            Some((Expr { kind: ExprKind::InList { values, .. }, .. }, _, added)) => values.extend_from_slice(added),
            Some((equality, input, added)) => {
                let first = as_list(equality).into_iter().flat_map(|(_, values)| values);
                let values = first.chain(added).cloned().collect();
                *equality = boolean(ExprKind::InList { input: Box::new(input.clone()), values });
            }
            None => gathered.push(term),
        }
    }
    gathered
}

fn as_list(expr: &Expr) -> Option<(&Expr, &[Value])> {
    let (input, values) = match &expr.kind {
        ExprKind::InList { input, values } => (input, values.as_slice()),
        ExprKind::Compare(Comparison::Equal, input, value) => (input, std::slice::from_ref(value.as_literal()?)),
        _ => return None,
    };
    (!input.is_volatile()).then_some((input, values))
}

/// Moves `NOT` inwards. Every type's order is total, NaN included, so a comparison has an exact opposite.
pub fn negate(expr: Expr) -> Expr {
    match expr.kind {
        ExprKind::Literal(Value::Bool(value)) => Expr::boolean(!value),
        ExprKind::Not(input) => *input,
        ExprKind::And(terms) => or(terms.into_iter().map(negate).collect()),
        ExprKind::Or(terms) => and(terms.into_iter().map(negate).collect()),
        ExprKind::Compare(comparison, left, right) => {
            let opposite = match comparison {
                Comparison::Equal => Comparison::NotEqual,
                Comparison::NotEqual => Comparison::Equal,
                Comparison::Less => Comparison::GreaterOrEqual,
                Comparison::LessOrEqual => Comparison::Greater,
                Comparison::Greater => Comparison::LessOrEqual,
                Comparison::GreaterOrEqual => Comparison::Less,
                Comparison::Distinct => Comparison::NotDistinct,
                Comparison::NotDistinct => Comparison::Distinct,
            };
            boolean(ExprKind::Compare(opposite, left, right))
        }
        _ => not(expr),
    }
}

pub fn case(branches: Vec<(Expr, Expr)>, mut otherwise: Expr, ty: Type) -> Expr {
    let mut open = Vec::new();
    for (condition, result) in branches {
        match condition.as_literal() {
            Some(Value::Bool(true)) => {
                otherwise = result;
                break;
            }
            Some(_) => {}
            None => open.push((condition, result)),
        }
    }
    if open.is_empty() {
        if otherwise.ty == ty {
            return otherwise;
        }
        open.push((Expr::boolean(true), otherwise.clone()));
    }
    Expr { kind: ExprKind::Case { branches: open, otherwise: Box::new(otherwise) }, ty }
}

pub fn coalesce(mut list: Vec<Expr>, ty: Type) -> Expr {
    list.retain(|part| !part.as_literal().is_some_and(Value::is_null));
    if let Some(last) = list.iter().position(|part| part.as_literal().is_some()) {
        list.truncate(last + 1);
    }
    match list.as_slice() {
        [] => Expr::literal(Value::Null, ty),
        [only] if only.ty == ty => list.remove(0),
        _ => Expr { kind: ExprKind::Coalesce(list), ty },
    }
}
