//! Takes a division by a constant such as 2, 100 or 1024 out of a sum.
//!
//! ```text
//! sum(a / 4)   =>   sum(a) * 0.25 + 0 * (min(abs(a)) / 4)
//! ```
//!
//! Every quotient must be exact, so `a / 3` stays. PostgreSQL gives smaller quotients more decimals, and
//! a sum as many as any of its terms; the second term brings just that scale.

use oribi_functions::{Arithmetic, Comparison, Expr, ExprKind};
use oribi_types::numeric::Numeric;
use oribi_types::{Result, Type};

use crate::optimize::exprs::widened;

pub struct ExactQuotient<'a> {
    pub dividend: &'a Expr,
    divisor: &'a Expr,
    reciprocal: Numeric,
}

impl<'a> ExactQuotient<'a> {
    pub fn of(expr: &'a Expr) -> Option<Self> {
        let ExprKind::Arithmetic(Arithmetic::Divide, dividend, divisor) = &expr.kind else { return None };
        let (dividend, number, one) = (widened(dividend)?, divisor.as_number()?, Numeric::from(1_i64));
        let Type::Decimal { precision, scale } = dividend.ty else { return None };
        let reciprocal = one.div(&number).ok()?.trimmed();
        let greatest = Numeric::from_scaled(10_i128.pow(precision.into()) - 1, scale.into());
        let is_exact = reciprocal.mul(&number).ok()? == one
            && greatest.quotient_scale(&number) >= u32::from(scale) + reciprocal.scale();
        (is_exact && precision > scale).then_some(ExactQuotient { dividend, divisor, reciprocal })
    }

    /// The size of the dividend. Zero divides to the same scale as one does.
    pub fn magnitude(&self) -> Result<Expr> {
        let literal = |value: i64| Expr::literal(Numeric::from(value).into(), Type::Numeric).cast(&self.dividend.ty);
        let is_zero = Expr::compare(Comparison::Equal, self.dividend.clone(), literal(0));
        let otherwise = Box::new(Expr::call("abs", vec![self.dividend.clone()])?.cast(&self.dividend.ty));
        Ok(Expr {
            kind: ExprKind::Case { branches: vec![(is_zero, literal(1))], otherwise },
            ty: self.dividend.ty.clone(),
        })
    }

    /// The sum of the quotients, from that of the dividends and their least magnitude.
    pub fn sum(&self, sum: Expr, least: Expr) -> Expr {
        let node = |operator, left: Expr, right: Expr| {
            let [left, right] = [left, right].map(|side| Box::new(side.cast(&Type::Numeric)));
            Expr { kind: ExprKind::Arithmetic(operator, left, right), ty: Type::Numeric }
        };
        let number = |number: Numeric| Expr::literal(number.into(), Type::Numeric);
        let scale =
            node(Arithmetic::Multiply, number(0_i64.into()), node(Arithmetic::Divide, least, self.divisor.clone()));
        node(Arithmetic::Add, node(Arithmetic::Multiply, sum, number(self.reciprocal.clone())), scale)
    }
}
