//! The shapes that operators take, and slots that must not raise errors.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use oribi_functions::{Evaluator, Expr, ExprKind};
use oribi_types::column::to_values;
use oribi_types::numeric::Numeric;
use oribi_types::{Result, Type, Value};

use crate::{column, context};

fn decimal(precision: u8, scale: u8) -> Type {
    Type::Decimal { precision, scale }
}

fn number(text: &str) -> Expr {
    let (value, ty) = Numeric::parse(text).unwrap().to_literal();
    Expr::literal(value, ty)
}

#[test]
fn what_is_stored_under_a_null_raises_nothing() -> Result<()> {
    let input: ArrayRef = Arc::new(Int32Array::new(vec![0, i32::MAX, 2].into(), Some(vec![false, false, true].into())));
    let x = || column(0, &Type::Int4);
    let cases = [
        (Expr::call("+", vec![x(), x()])?, Value::Int(4)),
        (Expr::call("/", vec![x(), x()])?, Value::Int(1)),
        (x().cast(&Type::Int2), Value::Int(2)),
        (x().cast(&decimal(2, 1)), Value::Wide(20)),
    ];
    for (expr, last) in cases {
        let result = Evaluator::new(&expr, &context())?.evaluate(3, &|_| input.clone())?;
        assert_eq!(to_values(&result), [Value::Null, Value::Null, last]);
    }
    Ok(())
}

#[test]
fn decimals_stay_scaled_integers_where_one_scale_is_certain() -> Result<()> {
    let (price, fine) = (column(0, &decimal(15, 2)), column(1, &decimal(38, 18)));
    let count = column(2, &Type::Int4).cast(&Type::Numeric);
    let quotient = Expr::call("/", vec![price.clone(), number("300")])?;
    let cases = [
        ("-", vec![number("1"), price.clone()], decimal(16, 2)),
        ("*", vec![price.clone(), count], decimal(25, 2)),
        ("*", vec![column(3, &decimal(31, 4)), price.clone()], decimal(38, 6)),
        ("+", vec![fine.clone(), number("1")], decimal(38, 18)),
        ("*", vec![fine.clone(), fine], Type::Numeric),
        ("round", vec![price, Expr::literal(Value::Int(1), Type::Int4)], decimal(15, 1)),
        ("floor", vec![quotient], decimal(14, 0)),
    ];
    for (name, arguments, expected) in cases {
        assert_eq!(Expr::call(name, arguments)?.ty, expected, "{name}");
    }
    Ok(())
}

#[test]
fn a_literal_is_compared_in_the_type_of_the_column_if_it_has_a_value_there() -> Result<()> {
    let integer = column(0, &Type::Int4);
    for (literal, uncast) in [("5.00", true), ("5.01", false), ("2147483648", false)] {
        let compared = Expr::call("<", vec![integer.clone().cast(&Type::Numeric), number(literal)])?;
        assert_eq!(matches!(&compared.kind, ExprKind::Compare(_, left, _) if **left == integer), uncast, "{literal}");
    }
    Ok(())
}
