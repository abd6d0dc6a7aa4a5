//! Scalar expressions: each kind of syntax goes to the code that binds it.

use oribi_functions::{Expr, ExprKind};
use oribi_types::{Error, Result, Type, Value, bail};

use super::common_type::{Category, category};
use super::predicate::{self, negate_if};
use super::{At, Binder, Operand, coerce, literal, syntax};
use crate::sql::ast::{self, BinaryOperator, Expr as Syntax};
use crate::sql::{fold, respell};

impl Binder<'_> {
    pub(super) fn operand(&mut self, expr: &Syntax) -> Result<Operand> {
        Ok(Operand { expr: self.expr(expr)?, at: syntax::position(expr) })
    }

    pub(super) fn operands<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Syntax>) -> Result<Vec<Operand>> {
        exprs.into_iter().map(|expr| self.operand(expr)).collect()
    }

    pub(super) fn expr(&mut self, expr: &Syntax) -> Result<Expr> {
        let bound = self.nested(1, |binder| binder.dispatch(expr))?;
        if syntax::is_subquery(expr)
            && self.level().compares_expressions
            && let Some(column) = bound.columns().pop()
        {
            self.level().twins.add(expr.to_string(), column);
        }
        Ok(bound)
    }

    fn dispatch(&mut self, expr: &Syntax) -> Result<Expr> {
        let at = syntax::position(expr);
        match expr {
            Syntax::Identifier(name) => self.column(&[fold(name)], at).map(|column| column.expr).at(at),
            Syntax::CompoundIdentifier(path) => {
                self.column(&path.iter().map(fold).collect::<Vec<_>>(), at).map(|column| column.expr).at(at)
            }
            Syntax::QualifiedWildcard(path, _) => self.starred_row(&syntax::name_parts(path), at).at(at),
            Syntax::Value(value) => self.literal(&value.value).at(at),
            Syntax::Prefixed { prefix, value } => self.prefixed(&prefix.value, value, at),
            Syntax::BinaryOp { left, op, right } => self.infix(expr, left, op, right),
            Syntax::Cast { expr, data_type, .. } => self.written_cast(expr, data_type),
            Syntax::Function(call) => self.call(call, at).at(at),
            Syntax::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref(), at)
            }
            Syntax::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain).at(at),
            Syntax::Array(array) => self.array(&array.elem, None),
            Syntax::Collate { expr, collation } => self.collate(expr, collation),
            Syntax::AtTimeZone { timestamp, time_zone } => {
                let mut arguments = self.operands([&**timestamp, time_zone])?;
                arguments.reverse();
                self.builtin("timezone", arguments).at(at)
            }
            // How `sqlparser` reads a frame's offset that starts with a string.
            Syntax::Interval(offset) => self.expr(&offset.value),
            other => self.predicate(other, at),
        }
    }

    fn prefixed(&mut self, prefix: &str, value: &Syntax, at: usize) -> Result<Expr> {
        match (prefix, value) {
            ("(", Syntax::Subquery(query)) => self.scalar_subquery(query, at),
            ("(", Syntax::Tuple(items)) => self.row_items(items, at).and_then(|items| self.row(items)),
            ("exists", Syntax::Subquery(query)) => self.exists(query, at),
            ("array", Syntax::Subquery(query)) => self.array_subquery(query, at),
            ("(", _) if syntax::is_subquery(value) => self.expr(value),
            ("(" | "cast", _) => self.dispatch(value),
            ("array", _) => self.dispatch(value).at(at),
            ("not", _) => self.condition(value, "NOT").map(predicate::not),
            ("any" | "all" | "variadic" | "symmetric" | "grouping", _) => {
                Err(oribi_types::error!(SyntaxError, "syntax error at or near \"{prefix}\"").at(at))
            }
            (symbol, _) => match negated_number(symbol, value) {
                Some(number) => literal::number(&number).at(at),
                None => {
                    let operand = self.operand(value)?;
                    self.operator(symbol.trim_start_matches(respell::QUALIFIED), vec![operand], at)
                }
            },
        }
    }

    fn infix(&mut self, whole: &Syntax, left: &Syntax, operator: &BinaryOperator, right: &Syntax) -> Result<Expr> {
        let at = syntax::operator_position(right);
        match operator {
            BinaryOperator::And => {
                Ok(Expr { kind: ExprKind::And(self.chain(whole, operator, "AND")?), ty: Type::Bool })
            }
            BinaryOperator::Or => Ok(Expr { kind: ExprKind::Or(self.chain(whole, operator, "OR")?), ty: Type::Bool }),
            BinaryOperator::Overlaps => self.overlaps(left, right).at(at),
            BinaryOperator::Custom(symbol) => {
                if predicate::is_comparison(symbol) && is_bare_comparison(left) {
                    return Err(oribi_types::error!(SyntaxError, "syntax error at or near \"{symbol}\"").at(at));
                }
                check_collations([left, right])?;
                self.binary(symbol.trim_start_matches(respell::QUALIFIED), left, right, at)
            }
            BinaryOperator::Multiply => self.binary("*", left, right, at),
            other => Err(Error::unsupported(format!("operator {other}")).at(at)),
        }
    }

    /// The terms of `a AND b AND c`, found in a loop.
    fn chain(&mut self, mut expr: &Syntax, operator: &BinaryOperator, name: &str) -> Result<Vec<Expr>> {
        let mut terms = Vec::new();
        while let Syntax::BinaryOp { left, op, right } = syntax::unparenthesized(expr)
            && op == operator
        {
            terms.push(&**right);
            expr = left;
        }
        terms.push(expr);
        terms.into_iter().rev().map(|term| self.condition(term, name)).collect()
    }

    /// Every text sorts by its bytes, so the only collations are those that mean that.
    fn collate(&mut self, expr: &Syntax, collation: &ast::ObjectName) -> Result<Expr> {
        let (expr, at) = (self.expr(expr)?, syntax::name_position(collation));
        if expr.ty != Type::Unknown && category(coerce::innermost(&expr.ty)) != Category::String {
            return Err(
                oribi_types::error!(DatatypeMismatch, "collations are not supported by type {}", expr.ty).at(at)
            );
        }
        match syntax::name_parts(collation).pop().unwrap_or_default().as_str() {
            "default" | "C" | "POSIX" | "ucs_basic" | "C.utf8" => Ok(expr),
            other => Err(Error::unsupported(format!("collation \"{other}\"")).at(at)),
        }
    }

    /// `IS TRUE` and its kin; `value` is `None` for `UNKNOWN`.
    pub(super) fn truth_test(&mut self, expr: &Syntax, value: Option<bool>, negated: bool) -> Result<Expr> {
        let name = value.map_or("UNKNOWN", |value| if value { "TRUE" } else { "FALSE" });
        let input = self.condition(expr, &format!("IS {}{name}", if negated { "NOT " } else { "" }))?;
        let test = match value {
            Some(value) => {
                let expected = Expr::literal(Value::Bool(value), Type::Bool);
                Expr::compare(oribi_functions::Comparison::NotDistinct, input, expected)
            }
            None => predicate::is_null(input),
        };
        Ok(negate_if(negated, test))
    }

    fn overlaps(&mut self, left: &Syntax, right: &Syntax) -> Result<Expr> {
        match (self.side(left)?, self.side(right)?) {
            (predicate::Side::Row(left), predicate::Side::Row(right)) if left.len() == 2 && right.len() == 2 => {
                self.builtin("overlaps", [left, right].concat())
            }
            _ => bail!(SyntaxError, "each side of OVERLAPS must be a row of two values"),
        }
    }
}

/// The collations all sort alike, but naming two at once is still an error.
pub fn check_collations<'e>(operands: impl IntoIterator<Item = &'e Syntax>) -> Result<()> {
    let mut named = operands.into_iter().filter_map(|operand| match syntax::unparenthesized(operand) {
        Syntax::Collate { collation, .. } => {
            Some((syntax::name_parts(collation).pop()?, syntax::name_position(collation)))
        }
        _ => None,
    });
    match (named.next(), named.next()) {
        (Some((first, _)), Some((second, at))) if first != second => Err(oribi_types::error!(
            CollationMismatch,
            "collation mismatch between explicit collations \"{first}\" and \"{second}\""
        )
        .at(at)),
        _ => Ok(()),
    }
}

/// A minus sign is part of the number after it, so that `-2147483648` is an `integer`.
fn negated_number(symbol: &str, operand: &Syntax) -> Option<String> {
    match (symbol, syntax::unparenthesized(operand)) {
        ("-", Syntax::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. })) => {
            Some(format!("-{digits}"))
        }
        _ => None,
    }
}

/// Comparisons do not chain: `a < b < c` is an error.
fn is_bare_comparison(expr: &Syntax) -> bool {
    matches!(expr, Syntax::BinaryOp { op: BinaryOperator::Custom(symbol), right, .. }
        if predicate::is_comparison(symbol) && predicate::quantifier(right).is_none())
}
