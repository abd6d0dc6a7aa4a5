//! Brings each call to its cheapest form, and computes equal calls once.
//!
//! ```text
//! avg(a), sum(a), count(1), min(DISTINCT a)   =>   s / n, s, n, min(a)   with s := sum(a), n := count(*)
//! ```
//!
//! `count(a)` is `count(*)` only where `a` is never NULL. PostgreSQL's `avg` of exact numbers is this
//! very division, so its scale is kept. Its variance of them is likewise a function of a count and two sums.

use oribi_functions::{Arithmetic, ColumnId, Context, Expr, ExprKind};
use oribi_types::{Result, Type};

use super::quotient::ExactQuotient;
use super::scales::by_scale;
use super::{Results, call, is_idempotent, is_volatile, rewrite_each, shared_call};
use crate::optimize::Optimizer;
use crate::optimize::exprs::{coalesce, is_trivial};
use crate::optimize::properties::never_null;
use crate::plan::{Aggregate, AggregateCall, Branch, Ids, Plan};

/// The squares of a trillion numbers of this many digits still add up within a decimal.
const SQUARED_DIGITS: u8 = 13;

pub(in crate::optimize) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    rewrite_each(&mut root.plan, &mut |aggregate| simplify(aggregate, &mut optimizer.ids, &**optimizer.context))
}

fn simplify(aggregate: &mut Aggregate, ids: &mut Ids, context: &dyn Context) -> Result<Results> {
    let mut calls =
        Calls { kept: Vec::new(), input: &aggregate.input, ids, fixed_scale: context.assumes_fixed_scale() };
    let mut results = Vec::new();
    for (id, original) in std::mem::take(&mut aggregate.calls) {
        context.check_interrupt()?;
        let (known, ty) = (calls.kept.len(), original.ty.clone());
        let result = calls.result(original)?.cast(&ty);
        // A call that is its own result keeps its id, and needs no projection.
        match &mut calls.kept[known..] {
            [(new, _)] if result.as_column() == Some(*new) => *new = id,
            _ => results.push((id, result)),
        }
    }
    aggregate.calls = calls.kept;
    Ok(results)
}

struct Calls<'a> {
    kept: Vec<(ColumnId, AggregateCall)>,
    input: &'a Plan,
    ids: &'a mut Ids,
    /// Whether a sum of decimals may be taken to fit in one.
    fixed_scale: bool,
}

impl Calls<'_> {
    fn result(&mut self, mut original: AggregateCall) -> Result<Expr> {
        let name = original.function.name();
        original.distinct &= !is_idempotent(&original);
        let is_exact = |argument: &Expr| argument.ty.as_decimal().is_some() || argument.ty == Type::Numeric;
        let argument = match original.arguments.as_slice() {
            [argument] if !is_volatile(&original) && original.order_by.is_empty() => argument.clone(),
            _ => return Ok(self.add(original)),
        };
        let like_original = |name, arguments| -> Result<_> {
            Ok(AggregateCall { distinct: original.distinct, filter: original.filter.clone(), ..call(name, arguments)? })
        };
        match name {
            "count" if !original.distinct && is_trivial(&argument) && never_null(self.input, &argument) => {
                Ok(self.add(like_original("count", Vec::new())?))
            }
            "avg" if is_exact(&argument) && (argument.ty != Type::Numeric || by_scale(&argument).is_some()) => {
                let sum = self.result(like_original("sum", vec![argument.clone()])?)?;
                let count = self.result(like_original("count", vec![argument])?)?;
                Expr::call("/", vec![sum.cast(&Type::Numeric), count.cast(&Type::Numeric)])
            }
            "var_pop" | "var_samp" | "variance" | "stddev_pop" | "stddev_samp" | "stddev"
                if !original.distinct
                    && argument.ty.as_decimal().is_some_and(|(digits, _)| digits <= SQUARED_DIGITS) =>
            {
                let value =
                    if argument.ty.is_integer() { argument.clone().cast(&Type::Int8) } else { argument.clone() };
                let square = Expr::call("*", vec![value.clone(), value])?;
                let count = self.result(like_original("count", vec![argument.clone()])?)?;
                let sum = self.result(like_original("sum", vec![argument])?)?;
                let sum_type =
                    if sum.ty.is_integer() { Type::Decimal { precision: 19, scale: 0 } } else { sum.ty.clone() };
                let squares = self.result(like_original("sum", vec![square])?)?;
                Expr::call(&format!("{name}_of_sums"), vec![count, sum.cast(&sum_type), squares])
            }
            "sum" if argument.ty == Type::Numeric && !original.distinct && self.fixed_scale => {
                if let Some(quotient) = ExactQuotient::of(&argument) {
                    let sum = self.add(like_original("sum", vec![quotient.dividend.clone()])?);
                    let least = self.add(like_original("min", vec![quotient.magnitude()?])?);
                    return Ok(quotient.sum(sum, least));
                }
                let Some(parts) = by_scale(&argument) else { return Ok(self.add(original)) };
                let mut total = None;
                for part in parts {
                    let sum = self.add(like_original("sum", vec![part])?).cast(&Type::Numeric);
                    total = Some(match total {
                        Some(total) => add_skipping_nulls(total, sum),
                        None => sum,
                    });
                }
                Ok(total.unwrap_or_else(|| self.add(original)))
            }
            _ => Ok(self.add(original)),
        }
    }

    fn add(&mut self, call: AggregateCall) -> Expr {
        shared_call(&mut self.kept, call, self.ids)
    }
}

/// Stays in the form of `numeric` whose sum has the greater scale of those that are there.
fn add_skipping_nulls(a: Expr, b: Expr) -> Expr {
    let both = ExprKind::Arithmetic(Arithmetic::Add, Box::new(a.clone()), Box::new(b.clone()));
    coalesce(Expr { kind: both, ty: Type::Numeric }, coalesce(a, b))
}
