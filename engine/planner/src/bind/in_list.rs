//! `IN` with a list of values.

use oribi_functions::{Coercion, Expr, ExprKind};
use oribi_types::{Result, Type};

use super::coerce::{base, can_coerce};
use super::common_type::common_type;
use super::predicate::{Side, any, boolean, negate_if};
use super::{At, Binder, Operand, literal, overload};
use crate::sql::ast::Expr as Syntax;

impl Binder<'_> {
    /// As in PostgreSQL, items that read no column take one type together with the input, and others are
    /// compared with it one by one.
    pub(super) fn in_list(&mut self, input: &Syntax, list: &[Syntax], negated: bool, at: usize) -> Result<Expr> {
        let mut input = self.side(input)?;
        let (mut fixed, mut others) = (Vec::new(), Vec::new());
        for item in list {
            match self.side(item)? {
                Side::Value(item) if item.expr.columns().is_empty() => fixed.push(item),
                other => others.push(other),
            }
        }
        let mut terms = Vec::new();
        if let (Side::Value(value), true) = (&mut input, fixed.len() > 1)
            && let Some(ty) = list_type(value, &fixed)
        {
            value.expr = self.once(value.expr.clone());
            let mut values = Vec::new();
            for item in std::mem::take(&mut fixed) {
                let is_literal = item.expr.as_literal().is_some();
                match self.coerce(item, &ty, Coercion::Implicit)? {
                    expr if is_literal && expr.ty == ty => values.push(self.evaluate(&expr)?),
                    expr => fixed.push(Operand { expr, at }),
                }
            }
            let mut compared = Operand { expr: self.copy(&value.expr)?, at: value.at };
            compared.expr = self.coerce(compared.clone(), &ty, Coercion::Implicit)?;
            overload::operator("=", &[compared.clone(), compared.clone()]).at(at)?;
            if !values.is_empty() {
                terms.push(boolean(ExprKind::InList { input: Box::new(compared.expr), values }));
            }
        }
        for item in fixed.into_iter().map(Side::Value).chain(others) {
            let input = self.copy_side(&input)?;
            terms.push(self.apply("=", input, item, at)?);
        }
        Ok(negate_if(negated, any(terms)))
    }
}

/// The type in which `input` is compared with all of `items`, if there is one.
fn list_type(input: &Operand, items: &[Operand]) -> Option<Type> {
    let all = || std::iter::once(input).chain(items);
    let ty = base(&common_type(all(), "IN").ok()?);
    if matches!(ty, Type::Array(_) | Type::Record(_))
        || !all().all(|item| can_coerce(&item.expr.ty, &ty, Coercion::Implicit))
    {
        return None;
    }
    // Nothing is printed, so decimals of different scales can meet at the greatest.
    let form = |item: &Operand| {
        let (precision, scale) = item.expr.ty.as_decimal()?;
        let digits = item.expr.as_literal().and_then(|value| value.as_integer()).map_or(precision, literal::digits);
        Some((digits.saturating_sub(scale), scale))
    };
    let mut forms = all().filter(|item| !literal::is_null(&item.expr)).map(form);
    let widest = forms.try_fold((0, 0), |(whole, scale), form| form.map(|form| (form.0.max(whole), form.1.max(scale))));
    Some(match widest {
        Some((whole, scale)) if ty == Type::Numeric && whole + scale <= Type::MAX_DECIMAL_PRECISION => {
            Type::Decimal { precision: (whole + scale).max(1), scale }
        }
        _ => ty,
    })
}
