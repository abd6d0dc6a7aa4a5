//! What the passes ask of expressions, and do to them.

use foldhash::HashSet;
use oribi_functions::{Arithmetic, ColumnId, Comparison, Expr, ExprKind, Volatility};
use oribi_types::{Type, Value};

use crate::plan::ColumnSet;

/// The most nodes that an expression may grow to by inlining, which can otherwise double it at every projection.
pub const MAX_INLINED_NODES: usize = 1000;

pub fn null(ty: Type) -> Expr {
    Expr::literal(Value::Null, ty)
}

pub fn bigint(value: i64) -> Expr {
    Expr::literal(Value::Int(value), Type::Int8)
}

pub fn boolean(kind: ExprKind) -> Expr {
    Expr { kind, ty: Type::Bool }
}

pub fn not(expr: Expr) -> Expr {
    boolean(ExprKind::Not(Box::new(expr)))
}

pub fn is_null(expr: Expr) -> Expr {
    boolean(ExprKind::IsNull(Box::new(expr)))
}

pub fn coalesce(first: Expr, second: Expr) -> Expr {
    Expr { ty: first.ty.clone(), kind: ExprKind::Coalesce(vec![first, second]) }
}

/// `CASE WHEN condition THEN result END`.
pub fn when(condition: Expr, result: Expr) -> Expr {
    let ty = result.ty.clone();
    Expr { kind: ExprKind::Case { branches: vec![(condition, result)], otherwise: Box::new(null(ty.clone())) }, ty }
}

/// The disjunction of `terms`, which is false when there are none.
pub fn any(mut terms: Vec<Expr>) -> Expr {
    match terms.len() {
        0 => Expr::boolean(false),
        1 => terms.remove(0),
        _ => boolean(ExprKind::Or(terms)),
    }
}

/// Whether only the first child of `expr` is sure to be evaluated.
pub fn is_lazy(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Case { .. } | ExprKind::Coalesce(_))
}

pub fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, null(Type::Bool))
}

pub fn conjuncts(expr: &Expr) -> &[Expr] {
    match &expr.kind {
        ExprKind::And(terms) => terms,
        _ => std::slice::from_ref(expr),
    }
}

pub fn into_conjuncts(expr: Expr) -> Vec<Expr> {
    match expr.kind {
        ExprKind::And(terms) => terms,
        ExprKind::Literal(Value::Bool(true)) => Vec::new(),
        _ => vec![expr],
    }
}

/// Moves the predicates that pass `test` out of `predicates`.
pub fn extract(predicates: &mut Vec<Expr>, test: impl Fn(&Expr) -> bool) -> Vec<Expr> {
    predicates.extract_if(.., |predicate| test(predicate)).collect()
}

pub fn add_new(list: &mut Vec<Expr>, added: impl IntoIterator<Item = Expr>) {
    /// Comparing mostly stops at the first node and hashing never does, so a set pays only for a long list.
    const MAX_SEARCHED: usize = 64;
    let mut added = added.into_iter().peekable();
    while let Some(expr) = added.next_if(|_| list.len() < MAX_SEARCHED) {
        if !list.contains(&expr) {
            list.push(expr);
        }
    }
    if added.peek().is_some() {
        let mut seen: HashSet<Expr> = list.iter().cloned().collect();
        list.extend(added.filter(|expr| seen.insert(expr.clone())));
    }
}

pub fn contains(expr: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    test(expr) || expr.children().into_iter().any(|child| contains(child, test))
}

/// A column or a literal: free to evaluate any number of times.
pub fn is_trivial(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Column(_) | ExprKind::Literal(_))
}

/// Replaces the outermost parts of `expr` for which `replacement` gives something.
pub fn replace(expr: &mut Expr, replacement: &mut dyn FnMut(&Expr) -> Option<Expr>) {
    match replacement(expr) {
        Some(new) => *expr = new,
        None => expr.children_mut().into_iter().for_each(|child| replace(child, replacement)),
    }
}

pub fn definition(definitions: &[(ColumnId, Expr)], column: ColumnId) -> Option<&Expr> {
    definitions.iter().find(|(id, _)| *id == column).map(|(_, expr)| expr)
}

/// Replaces columns by their definitions.
pub fn inline(expr: &mut Expr, definitions: &[(ColumnId, Expr)]) {
    replace(expr, &mut |part| definition(definitions, part.as_column()?).cloned());
}

/// Whether [`inline`] would repeat nothing volatile, and keep `expr` to a sensible size.
pub fn can_inline(expr: &Expr, definitions: &[(ColumnId, Expr)]) -> bool {
    let (mut nodes, mut volatile) = (0, false);
    expr.walk(&mut |part| {
        if let Some(inlined) = part.as_column().and_then(|id| definition(definitions, id))
            && !is_trivial(inlined)
            && nodes <= MAX_INLINED_NODES
        {
            inlined.walk(&mut |_| nodes += 1);
            volatile |= inlined.is_volatile();
        }
    });
    nodes <= MAX_INLINED_NODES && !volatile
}

/// The sides of an `=` or `IS NOT DISTINCT FROM`, and whether it is the latter.
pub fn as_equality(expr: &Expr) -> Option<(&Expr, &Expr, bool)> {
    match &expr.kind {
        ExprKind::Compare(Comparison::Equal, left, right) => Some((left, right, false)),
        ExprKind::Compare(Comparison::NotDistinct, left, right) => Some((left, right, true)),
        _ => None,
    }
}

/// An equality turned so that its second side reads only `right`, and its first side none of it.
pub fn as_key<'a>(expr: &'a Expr, right: &ColumnSet) -> Option<(&'a Expr, &'a Expr, bool)> {
    let (a, b, nulls_equal) = as_equality(expr)?;
    let fits = |left_side: &Expr, right_side: &Expr| {
        !right.is_read_by(left_side) && right.covers(right_side) && right.is_read_by(right_side)
    };
    [(a, b), (b, a)].into_iter().find(|(a, b)| fits(a, b) && !expr.is_volatile()).map(|(a, b)| (a, b, nulls_equal))
}

/// Whether equal values of the type are interchangeable. `1.0` and `1.00` are not, nor `0` and `-0`.
pub fn equal_means_same(ty: &Type) -> bool {
    oribi_functions::compares_as_stored(ty) || matches!(ty, Type::Uuid | Type::Char(Some(_)))
}

/// Whether `expr` gives one answer for rows that are equal but not the same.
pub fn respects_equality(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Column(_) => equal_means_same(&expr.ty),
        ExprKind::Compare(..) | ExprKind::InList { .. } | ExprKind::IsNull(_) => {
            expr.children().into_iter().all(|side| is_trivial(side) || respects_equality(side))
        }
        _ => expr.children().into_iter().all(respects_equality),
    }
}

/// The digits before the point and after it that hold every value of an integer or decimal type.
fn digits(ty: &Type) -> Option<(u8, u8)> {
    ty.as_decimal().map(|(precision, scale)| (precision.saturating_sub(scale), scale))
}

/// The input of a cast that cannot fail, and keeps both order and distinctness.
pub fn widened(expr: &Expr) -> Option<&Expr> {
    let ExprKind::Cast { input, .. } = &expr.kind else { return None };
    let widens = match (&input.ty, &expr.ty) {
        (Type::Varchar(_) | Type::Name, Type::Text) => true,
        (from, Type::Numeric) => digits(from).is_some(),
        (Type::Decimal { .. }, to) if to.is_integer() => false,
        (from, to) => digits(from).zip(digits(to)).is_some_and(|(from, to)| from.0 <= to.0 && from.1 <= to.1),
    };
    widens.then_some(input)
}

/// Whether `expr` fails on ordinary values, such as a zero divisor, so that queries guard it with a filter.
pub fn needs_guard(expr: &Expr) -> bool {
    contains(expr, &|part| match &part.kind {
        ExprKind::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder, _, divisor) => divisor.as_literal().is_none(),
        ExprKind::Cast { .. } => widened(part).is_none() && !matches!(part.ty, Type::Text | Type::Float8),
        // Tests such as `LIKE`, and the parts of dates and strings, are defined everywhere.
        ExprKind::Call(function, _) => {
            let is_total = matches!(
                function.name(),
                "extract" | "date_part" | "date_trunc" | "lower" | "upper" | "length" | "record_field"
            );
            let is_total = is_total || function.name() == "abs" && !part.ty.is_integer();
            part.ty != Type::Bool && !is_total || function.volatility() == Volatility::Volatile
        }
        _ => false,
    })
}

/// Whether `expr` is NULL on every row in which all the `nulls` columns are.
pub fn is_null_with(expr: &Expr, nulls: &dyn Fn(ColumnId) -> bool) -> bool {
    let mut children = expr.children().into_iter();
    match &expr.kind {
        ExprKind::Column(id) => nulls(*id),
        ExprKind::Literal(value) => value.is_null(),
        ExprKind::Compare(Comparison::Distinct | Comparison::NotDistinct, ..) => false,
        ExprKind::Parameter(_) | ExprKind::IsNull(_) | ExprKind::Case { .. } => false,
        ExprKind::InList { values, .. } if values.is_empty() => false,
        ExprKind::Call(function, _) if !function.is_strict() => false,
        ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Coalesce(_) => children.all(|child| is_null_with(child, nulls)),
        _ => children.any(|child| is_null_with(child, nulls)),
    }
}

/// Whether `predicate` is not true on any row in which all the `nulls` columns are NULL.
pub fn rejects_nulls(predicate: &Expr, nulls: &dyn Fn(ColumnId) -> bool) -> bool {
    match &predicate.kind {
        ExprKind::And(terms) => terms.iter().any(|term| rejects_nulls(term, nulls)),
        ExprKind::Or(terms) => terms.iter().all(|term| rejects_nulls(term, nulls)),
        ExprKind::Not(negated) => match &negated.kind {
            ExprKind::IsNull(tested) => is_null_with(tested, nulls),
            _ => is_null_with(negated, nulls),
        },
        _ => is_null_with(predicate, nulls),
    }
}

/// Whether any of `predicates` is not true where `column` is NULL.
pub fn require(predicates: &[Expr], column: ColumnId) -> bool {
    predicates.iter().any(|predicate| rejects_nulls(predicate, &|id| id == column))
}
