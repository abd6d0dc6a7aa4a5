//! An aggregate gives the same result however its rows are divided among accumulators.

use arrow::array::ArrayRef;
use oribi_functions::{Function, FunctionKind};
use oribi_types::column::{from_values, to_values};
use oribi_types::{Result, SqlState, Type, Value};
use rand::prelude::*;

use crate::{context, type_for, values_of};

/// The last group gets no rows.
const GROUPS: usize = 4;

/// Aggregates each `part` of rows by itself, and merges the parts.
fn aggregate(
    function: Function,
    types: &[Type],
    groups: &[u32],
    columns: &[ArrayRef],
    part: usize,
) -> Result<Vec<Value>> {
    let mut total = function.accumulator(types, &context())?;
    for (index, groups) in groups.chunks(part).enumerate() {
        let mut partial = function.accumulator(types, &context())?;
        let rows: Vec<ArrayRef> = columns.iter().map(|column| column.slice(index * part, groups.len())).collect();
        partial.update(GROUPS, groups, &rows)?;
        let state = partial.state(GROUPS)?;
        total.merge(GROUPS, &[0], &state.slice(0, 1))?;
        total.merge(GROUPS, &[1, 2, 3], &state.slice(1, 3))?;
    }
    Ok(to_values(&total.finish(GROUPS)?))
}

fn close(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => {
            a == b || (a - b).abs() <= 1e-6 * a.abs().max(1.0) || (a.is_nan() && b.is_nan())
        }
        _ => a == b,
    }
}

#[test]
fn merged_parts_equal_the_whole() {
    let (mut rng, mut compared) = (StdRng::seed_from_u64(6), 0);
    for function in Function::all().filter(|function| function.kind() == FunctionKind::Aggregate) {
        let types: Vec<Type> = function.parameters().iter().map(type_for).collect();
        for _ in 0..10 {
            let groups: Vec<u32> = (0..12).map(|_| rng.random_range(0..GROUPS as u32 - 1)).collect();
            let mut column = |ty: &Type| {
                // The sum of floats of very different sizes depends on their order.
                let mut pool = values_of(ty);
                pool.retain(|value| !matches!(value, Value::Float(float) if float.is_finite() && float.abs() > 100.0));
                from_values(ty, groups.iter().map(|_| pool.choose(&mut rng).unwrap()).collect::<Vec<_>>())
            };
            let columns: Vec<ArrayRef> = types.iter().map(&mut column).collect();
            match [groups.len(), 5].map(|part| aggregate(function, &types, &groups, &columns, part)) {
                [Ok(whole), Ok(merged)] => {
                    assert!(
                        whole.iter().zip(&merged).all(|(a, b)| close(a, b)),
                        "{}{types:?}: {whole:?} {merged:?}",
                        function.name()
                    );
                    compared += 1;
                }
                results => assert!(
                    results
                        .iter()
                        .all(|result| result.as_ref().is_err_and(|error| error.state != SqlState::InternalError))
                ),
            }
        }
    }
    assert!(compared > 1000, "only {compared} results were compared");
}

#[test]
fn ndv_is_exact_for_few_values_and_close_for_many() -> Result<()> {
    let ndv = Function::find("ndv", &[Type::Int8])?;
    for (distinct, tolerance) in [(2000, 0), (3000, 90), (40_000, 1200), (150_000, 4500)] {
        let values: Vec<Value> = (0..distinct + 1000).map(|n| Value::Int(n % distinct)).collect();
        let (groups, column) = (vec![0; values.len()], from_values(&Type::Int8, &values));
        let [whole, merged] = [values.len(), 2500]
            .map(|part| aggregate(ndv, &[Type::Int8], &groups, std::slice::from_ref(&column), part));
        assert_eq!(whole, merged);
        let estimate = whole?[0].as_integer().unwrap() as i64;
        assert!((estimate - distinct).abs() <= tolerance, "{estimate} for {distinct}");
    }
    Ok(())
}
