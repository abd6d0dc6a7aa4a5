//! `x op ANY (array)` and `x op ALL (array)`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::compute::take;
use oribi_types::array::unwrap;
use oribi_types::{Error, Layout, Result, Type, Value, bail};

use super::{Elements, leaves};
use crate::kernel::Call;
use crate::registry::Registry;
use crate::syntax::{int4, internal};
use crate::{Column, ColumnId, Comparison, Evaluator, Expr, ExprKind, Function};

/// A constant array of up to this many elements becomes a chain of tests, each prepared for its own constant.
const MAX_CHAIN: usize = 64;

pub fn register(r: &mut Registry) {
    // The last two are the operator's index, and whether all elements must pass. The operator may read settings.
    r.scalar("quantified(any, anyarray, int4, bool) -> bool", evaluate).lenient().stable().internal();
}

/// `left operator ALL (array)`, or `ANY`. Both sides already have the operator's parameter types.
pub fn quantified(operator: Function, left: Expr, array: Expr, all: bool) -> Result<Expr> {
    if operator.call(vec![left.clone(), column(1, unwrap(&array.ty).1)])?.ty != Type::Bool {
        bail!(WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean");
    }
    let call = internal("quantified", vec![left, array, int4(operator.index()), Expr::boolean(all)], Type::Bool);
    Ok(simplify_quantified(&call).unwrap_or(call))
}

/// The `IN` list that a [`quantified`] test comes to, once its array is a literal.
pub fn simplify_quantified(expr: &Expr) -> Option<Expr> {
    let ExprKind::Call(function, arguments) = &expr.kind else { return None };
    let ("quantified", [left, array, operator, all]) = (function.name(), &arguments[..]) else { return None };
    let operator = operator_at(operator.as_literal()?.as_integer()? as usize).ok()?;
    in_list(operator, left, array.as_literal()?, &array.ty, *all.as_literal()? == Value::Bool(true))
}

fn operator_at(index: usize) -> Result<Function> {
    Function::all().nth(index).ok_or_else(|| Error::internal("no such operator"))
}

fn column(id: u32, ty: &Type) -> Expr {
    Column { id: ColumnId(id), ty: ty.clone() }.expr()
}

fn in_list(operator: Function, left: &Expr, array: &Value, ty: &Type, all: bool) -> Option<Expr> {
    let element = unwrap(ty).1;
    let alike =
        left.ty == *element || (element.layout() == Layout::Text && left.ty.unmodified() == element.unmodified());
    let wanted = if all { Comparison::NotEqual } else { Comparison::Equal };
    let test = operator.call(vec![column(0, &left.ty), column(1, element)]).ok()?;
    let values = leaves(array.clone(), ty);
    if !alike || values.is_empty() || !matches!(test.kind, ExprKind::Compare(found, ..) if found == wanted) {
        return None;
    }
    let list = Expr { kind: ExprKind::InList { input: Box::new(left.clone()), values }, ty: Type::Bool };
    Some(if all { Expr { kind: ExprKind::Not(Box::new(list)), ty: Type::Bool } } else { list })
}

enum Plan {
    /// The whole test, over the left side alone.
    Whole(Evaluator),
    /// The operator, over pairs of the left side and an element.
    Pairs(Evaluator),
}

fn plan(call: &Call, all: bool) -> Result<Plan> {
    let operator = operator_at(call.reader::<i32>(2).get(0) as usize)?;
    let (left, element) = (column(0, &call.types[0]), unwrap(&call.types[1]).1);
    if let Some(array) = call.constant::<Value>(1) {
        if let Some(list) = in_list(operator, &left, &array, &call.types[1], all) {
            return Evaluator::new(&list, call.context).map(Plan::Whole);
        }
        let values = leaves(array, &call.types[1]);
        if (1..=MAX_CHAIN).contains(&values.len()) {
            let test = |value| operator.call(vec![left.clone(), Expr::literal(value, element.clone())]);
            let tests = values.into_iter().map(test).collect::<Result<_>>()?;
            let kind = if all { ExprKind::And(tests) } else { ExprKind::Or(tests) };
            return Evaluator::new(&Expr { kind, ty: Type::Bool }, call.context).map(Plan::Whole);
        }
    }
    let left = if call.arguments[0].constant { Expr::literal(call.reader::<Value>(0).get(0), left.ty) } else { left };
    Evaluator::new(&operator.call(vec![left, column(1, element)])?, call.context).map(Plan::Pairs)
}

fn evaluate(call: &Call) -> Result<ArrayRef> {
    let (left, arrays, all) = (&call.arguments[0], &call.arguments[1], call.reader::<bool>(3).get(0));
    let operator = match call.memoized(|| plan(call, all))? {
        Plan::Whole(test) => {
            let left = call.array(0)?;
            return test.evaluate(call.rows, &|_| left.clone());
        }
        Plan::Pairs(operator) => operator,
    };
    let elements = Elements::new(call, 1);
    let mut results = Vec::with_capacity(call.rows);
    // A column's elements are tested all at once; a constant's once for each row.
    let step = if arrays.constant { 1 } else { call.rows.max(1) };
    for rows in (0..call.rows).step_by(step).map(|first| first..first + step) {
        let owners = rows.clone().flat_map(|row| std::iter::repeat_n(row as u32, elements.range(row).len()));
        let repeated =
            if left.constant { left.array.clone() } else { take(&left.array, &owners.collect::<UInt32Array>(), None)? };
        let sides = [&repeated, elements.values()];
        let outcomes = operator.evaluate(elements.values().len(), &|id| sides[id.0 as usize].clone())?;
        let outcomes = outcomes.as_boolean();
        let deciding = if all { !outcomes.values() } else { outcomes.values().clone() };
        let deciding = outcomes.nulls().map_or(deciding.clone(), |nulls| &deciding & nulls.inner());
        results.extend(rows.map(|row| match elements.range(row) {
            _ if arrays.array.is_null(arrays.index(row)) => None,
            range if range.clone().any(|index| deciding.value(index)) => Some(!all),
            mut range => (outcomes.null_count() == 0 || range.all(|index| outcomes.is_valid(index))).then_some(all),
        }));
    }
    Ok(Arc::new(BooleanArray::from(results)))
}
