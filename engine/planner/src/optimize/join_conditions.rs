//! Moves work out of the conditions of joins, which run once for each pair of rows with equal keys.

use oribi_functions::{Column, Comparison, Expr, ExprKind};
use oribi_types::numeric::Numeric;
use oribi_types::{Result, Type};

use super::Optimizer;
use super::aggregates::{call, shared_call};
use super::exprs::{any, needs_guard, widened};
use crate::plan::{Branch, Join, JoinKind, Node, Plan};

/// Below this many rows for each key, looking at each of them is cheaper than grouping them.
const MIN_ROWS_PER_KEY: f64 = 16.0;
/// How many pairs a bound must serve to be worth computing.
const MIN_PAIRS_PER_BOUND: f64 = 4.0;

pub(super) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    root.plan.walk_mut(&mut |plan| {
        let pairs = plan.rows;
        if let Node::Join(join) = &mut plan.node {
            compare_with_extremes(join, optimizer);
            for position in 0..join.conditions.len() {
                compare_as_decimals(join, position, pairs, optimizer);
            }
        }
    });
    Ok(())
}

/// A comparison turned so that its first side reads only `input`, and its second none of it.
fn facing<'a>(condition: &'a Expr, input: &Plan) -> Option<(Comparison, &'a Expr, &'a Expr)> {
    let ExprKind::Compare(comparison, a, b) = &condition.kind else { return None };
    let columns = input.column_set();
    let fits = |(_, own, other): &(Comparison, &Expr, &Expr)| {
        columns.covers(own) && columns.is_read_by(own) && !columns.is_read_by(other) && !needs_guard(own)
    };
    [(*comparison, &**a, &**b), (comparison.mirrored(), b, a)]
        .into_iter()
        .find(fits)
        .filter(|_| !condition.is_volatile())
}

/// Whether any row's value is less than, greater than or other than `a` shows in the least and greatest alone.
///
/// ```text
/// Semi Join on k = j, b <> a   =>   Semi Join on k = j, least <> a OR greatest <> a
///   ...                               ...
///   Scan j, b                         Aggregate by j: least := min(b), greatest := max(b)
/// ```
///
/// There must be no second condition, since one row would have to meet both.
fn compare_with_extremes(join: &mut Join, optimizer: &mut Optimizer) -> Option<()> {
    let is_right = match join.kind {
        JoinKind::Semi | JoinKind::Anti | JoinKind::Mark { test: None, .. } => true,
        JoinKind::RightSemi | JoinKind::RightAnti => false,
        _ => return None,
    };
    let input = if is_right { &mut join.right } else { &mut join.left };
    let [condition] = join.conditions.as_mut_slice() else { return None };
    let (comparison, own, other) = facing(condition, input)?;
    let keys: Vec<_> = join.keys.iter_mut().map(|key| if is_right { &mut key.right } else { &mut key.left }).collect();
    if input.rows < MIN_ROWS_PER_KEY * optimizer.estimator.groups(keys.iter().map(|key| &**key), input.rows) {
        return None;
    }
    let extremes: &[_] = match comparison {
        Comparison::Less | Comparison::LessOrEqual => &["min"],
        Comparison::Greater | Comparison::GreaterOrEqual => &["max"],
        Comparison::NotEqual => &["min", "max"],
        _ => return None,
    };
    let (mut calls, mut tests) = (Vec::new(), Vec::new());
    for name in extremes {
        let extreme = call(name, vec![own.clone()]).ok().filter(|extreme| extreme.ty == own.ty)?;
        tests.push(Expr::compare(comparison, shared_call(&mut calls, extreme, &mut optimizer.ids), other.clone()));
    }
    *condition = any(tests);
    let group = |key: &mut Expr| {
        let column = optimizer.ids.holding(key, "key");
        (column.id, std::mem::replace(key, column.expr()))
    };
    let groups = keys.into_iter().map(group).collect();
    input.replace_with(|input| input.aggregate(groups, calls));
    optimizer.estimator.estimate(input);
    Some(())
}

/// Compares a decimal with a `numeric` from the other, smaller input as decimals.
///
/// `price > 10.123` holds just when `price > 10.12` does, and `price < 10.123` when `price < 10.13`.
/// A bound beyond the decimal's range, NaN included, is moved to just beyond it.
fn compare_as_decimals(join: &mut Join, position: usize, rows: f64, optimizer: &mut Optimizer) -> Option<()> {
    let pairs = rows.max(join.left.rows).max(join.right.rows);
    let input = if join.right.rows <= join.left.rows { &mut join.right } else { &mut join.left };
    let (comparison, numeric, other) = facing(&join.conditions[position], input)?;
    let decimal = widened(other).filter(|_| other.ty == Type::Numeric && pairs >= MIN_PAIRS_PER_BOUND * input.rows)?;
    let (precision, scale) =
        decimal.ty.as_decimal().filter(|(precision, _)| *precision < Type::MAX_DECIMAL_PRECISION)?;
    let rounding = match comparison {
        Comparison::Less | Comparison::GreaterOrEqual => "floor",
        Comparison::LessOrEqual | Comparison::Greater => "ceil",
        _ => return None,
    };
    let number =
        |unscaled: i128, scale: u8| Expr::literal(Numeric::from_scaled(unscaled, scale.into()).into(), Type::Numeric);
    let times = |a, b| Expr::call("*", vec![a, b]).ok();
    let units = Expr::call(rounding, vec![times(numeric.clone(), number(10_i128.pow(scale.into()), 0))?]).ok()?;
    let limit = 10_i128.pow(precision.into());
    let clamp =
        |comparison, limit| (Expr::compare(comparison, numeric.clone(), number(limit, scale)), number(limit, scale));
    let branches = vec![clamp(Comparison::Greater, limit), clamp(Comparison::Less, -limit)];
    let otherwise = Box::new(times(units, number(1, scale))?.cast(&Type::Numeric));
    let ty = Type::Decimal { precision: precision + 1, scale };
    let rounded = Expr { kind: ExprKind::Case { branches, otherwise }, ty: Type::Numeric }.cast(&ty);

    let decimal = if decimal.ty.is_integer() { decimal.clone().cast(&ty) } else { decimal.clone() };
    let bound = Column { id: optimizer.ids.column("bound"), ty };
    join.conditions[position] = Expr::compare(comparison, bound.expr(), decimal);
    input.replace_with(|input| input.extend(vec![(bound.id, rounded)]));
    optimizer.estimator.estimate(input);
    Some(())
}
