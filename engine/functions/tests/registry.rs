//! Every scalar function and cast keeps the evaluator's contract on awkward arguments.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef};
use oribi_functions::{ColumnId, Evaluator, Expr, Function, FunctionKind, Volatility, coercion};
use oribi_types::column::{from_values, value_at};
use oribi_types::{Result, SqlState, Type, Value};
use rand::prelude::*;

use crate::{column, context, type_for, values_of};

const ROWS: usize = 40;

#[test]
fn no_overload_is_declared_twice() {
    let mut seen = HashSet::new();
    for function in Function::all() {
        let signature = format!("{}{:?} {:?}", function.name(), function.parameters(), function.kind());
        assert!(seen.insert(signature.clone()), "{signature}");
    }
}

fn evaluate(expr: &Expr, rows: &[Vec<Value>], types: &[Type]) -> Result<ArrayRef> {
    let input = |ColumnId(id)| from_values(&types[id as usize], rows.iter().map(|row| &row[id as usize]));
    let result = Evaluator::new(expr, &context())?.evaluate(rows.len(), &input)?;
    assert_eq!((result.data_type(), result.len()), (&expr.ty.arrow(), rows.len()), "{expr:?}");
    Ok(result)
}

/// Checks that a row has the same result in a batch as it has alone with constant arguments, and gives how many had one.
fn check(build: &dyn Fn(Vec<Expr>) -> Result<Expr>, types: &[Type], rng: &mut StdRng) -> usize {
    let Ok(on_columns) = build(types.iter().enumerate().map(|(index, ty)| column(index, ty)).collect()) else {
        return 0;
    };
    let pools: Vec<Vec<Value>> = types.iter().map(values_of).collect();
    let (mut rows, mut expected) = (Vec::new(), Vec::new());
    for _ in 0..ROWS {
        let row: Vec<Value> = pools.iter().map(|pool| pool.choose(rng).unwrap().clone()).collect();
        let mut on_constants = on_columns.clone();
        substitute(&mut on_constants, &row);
        match evaluate(&on_constants, &[Vec::new()], types) {
            Ok(result) => {
                expected.push(value_at(&result, 0));
                rows.push(row);
            }
            Err(error) => assert_ne!(error.state, SqlState::InternalError, "{on_constants:?}: {error}"),
        }
    }
    let batch = evaluate(&on_columns, &rows, types).unwrap_or_else(|error| panic!("{on_columns:?}: {error}"));
    for (index, (row, expected)) in rows.iter().zip(expected).enumerate() {
        assert_eq!(format!("{:?}", value_at(&batch, index)), format!("{expected:?}"), "{on_columns:?} of {row:?}");
    }
    rows.len()
}

fn substitute(expr: &mut Expr, row: &[Value]) {
    match expr.as_column() {
        Some(ColumnId(id)) => *expr = Expr::literal(row[id as usize].clone(), expr.ty.clone()),
        None => expr.children_mut().into_iter().for_each(|child| substitute(child, row)),
    }
}

#[test]
fn functions_agree_on_batches_and_constants() {
    let mut rng = StdRng::seed_from_u64(4);
    let testable =
        |f: &Function| f.kind() == FunctionKind::Scalar && !f.is_internal() && f.volatility() != Volatility::Volatile;
    let mut checked = 0;
    for function in Function::all().filter(testable) {
        let types: Vec<Type> = function.parameters().iter().map(type_for).collect();
        checked += check(&|arguments| function.call(arguments), &types, &mut rng);
        if types.contains(&Type::Numeric) {
            let decimal = |(index, ty): (usize, &Type)| match ty {
                Type::Numeric => Type::Decimal { precision: 22, scale: 2 + index as u8 },
                other => other.clone(),
            };
            let types: Vec<Type> = types.iter().enumerate().map(decimal).collect();
            checked += check(&|arguments| function.call(arguments), &types, &mut rng);
        }
    }
    assert!(checked > 10_000, "only {checked} calls had a result");
}

#[test]
fn casts_agree_on_batches_and_constants() {
    let mut rng = StdRng::seed_from_u64(5);
    let modified = [Type::Decimal { precision: 4, scale: 1 }, Type::Char(Some(3)), Type::array_of(Type::Int8)];
    let plain = Type::all().filter(|ty| !matches!(ty, Type::Reg(_) | Type::Record(_) | Type::Unknown));
    let types: Vec<Type> = plain.cloned().chain(modified).collect();
    let mut checked = 0;
    for (from, to) in types.iter().flat_map(|from| types.iter().map(move |to| (from, to))) {
        if coercion(from, to).is_some() {
            checked += check(&|mut arguments| Ok(arguments.remove(0).cast(to)), std::slice::from_ref(from), &mut rng);
        }
    }
    assert!(checked > 3000, "only {checked} casts had a result");
}
