//! Takes apart a `numeric` expression whose values have one of a few scales.
//!
//! ```text
//! CASE WHEN c THEN price ELSE 0 END   =>   CASE WHEN c THEN price END,  CASE WHEN c THEN NULL ELSE 0 END
//! ```
//!
//! Each part is a decimal, and on each row at most one is not NULL. A sum of each, added up, has the
//! value and the scale of PostgreSQL's: `0` where `c` never held, and `0.00` where it did.

use oribi_functions::{Arithmetic, Expr, ExprKind};
use oribi_types::Type;

use crate::optimize::exprs::{MAX_INLINED_NODES, coalesce, is_null, not, null};

/// Beyond this, the parts cost more than `numeric` does.
const MAX_PARTS: usize = 3;

pub fn by_scale(expr: &Expr) -> Option<Vec<Expr>> {
    let parts = match &expr.kind {
        ExprKind::Literal(value) if value.is_null() => Vec::new(),
        ExprKind::Literal(_) => {
            let (value, ty) = expr.as_number()?.to_literal();
            vec![as_decimal(Expr::literal(value, ty))?]
        }
        ExprKind::Cast { input, .. } => vec![as_decimal(Expr::clone(input))?],
        ExprKind::Case { branches, otherwise } => {
            case(branches.iter().map(|(when, then)| (when.clone(), then)), otherwise)?
        }
        ExprKind::Coalesce(list) => {
            let (last, earlier) = list.split_last()?;
            let is_there = |part: &Expr| Some(not(is_null(by_scale(part).filter(|parts| parts.len() == 1)?.remove(0))));
            let branches: Option<Vec<_>> = earlier.iter().map(|part| Some((is_there(part)?, part))).collect();
            case(branches?.into_iter(), last)?
        }
        ExprKind::Arithmetic(operator, left, right) => arithmetic(*operator, &by_scale(left)?, &by_scale(right)?)?,
        _ => return None,
    };
    (parts.len() <= MAX_PARTS).then_some(parts)
}

fn as_decimal(expr: Expr) -> Option<Expr> {
    let (precision, scale) = expr.ty.as_decimal()?;
    Some(expr.cast(&Type::Decimal { precision, scale }))
}

fn scale(part: &Expr) -> Option<u8> {
    part.ty.as_decimal().map(|(_, scale)| scale)
}

/// For each scale among `parts`, the type that holds all those that have it.
fn types<'a>(parts: impl Iterator<Item = &'a Expr>) -> Vec<Type> {
    let mut types: Vec<_> = parts.filter_map(|part| part.ty.as_decimal()).collect();
    types.sort_unstable_by_key(|(precision, scale)| std::cmp::Reverse((*scale, *precision)));
    types.dedup_by_key(|(_, scale)| *scale);
    types.into_iter().map(|(precision, scale)| Type::Decimal { precision, scale }).collect()
}

/// The one value, if any, that the `parts` with the scale of `ty` have.
fn with_scale(parts: &[Expr], ty: &Type) -> Expr {
    let own = parts.iter().filter(|part| scale(part) == ty.as_decimal().map(|(_, scale)| scale));
    own.map(|part| part.clone().cast(ty)).reduce(coalesce).unwrap_or_else(|| null(ty.clone()))
}

fn case<'a>(branches: impl Iterator<Item = (Expr, &'a Expr)>, otherwise: &Expr) -> Option<Vec<Expr>> {
    let branches: Vec<_> = branches.map(|(when, then)| Some((when, by_scale(then)?))).collect::<Option<_>>()?;
    let otherwise = by_scale(otherwise)?;
    let part = |ty: Type| {
        let branches = branches.iter().map(|(when, parts)| (when.clone(), with_scale(parts, &ty))).collect();
        Expr { kind: ExprKind::Case { branches, otherwise: Box::new(with_scale(&otherwise, &ty)) }, ty }
    };
    Some(types(branches.iter().flat_map(|(_, parts)| parts).chain(&otherwise)).into_iter().map(part).collect())
}

fn arithmetic(operator: Arithmetic, left: &[Expr], right: &[Expr]) -> Option<Vec<Expr>> {
    let name = match operator {
        Arithmetic::Add => "+",
        Arithmetic::Subtract => "-",
        Arithmetic::Multiply => "*",
        Arithmetic::Divide | Arithmetic::Remainder => return None,
    };
    let pairs = left.iter().flat_map(|left| right.iter().map(move |right| vec![left.clone(), right.clone()]));
    // A result of the greatest precision may be a capped one, which can overflow where `numeric` does not.
    let is_exact =
        |result: &Expr| result.ty.as_decimal().is_some_and(|(digits, _)| digits < Type::MAX_DECIMAL_PRECISION);
    let results: Vec<_> =
        pairs.map(|pair| as_decimal(Expr::call(name, pair).ok().filter(is_exact)?)).collect::<Option<_>>()?;
    let parts: Vec<_> = types(results.iter()).iter().map(|ty| with_scale(&results, ty)).collect();
    // Every operator could otherwise double the size of the expression.
    let mut nodes = 0;
    parts.iter().for_each(|part| part.walk(&mut |_| nodes += 1));
    (nodes <= MAX_INLINED_NODES).then_some(parts)
}
