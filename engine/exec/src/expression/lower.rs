//! Expressions as loop operations.
//!
//! Compiled code has no error paths. The bounds of a batch's columns are carried through each
//! operation, and where they cannot rule out an overflow the batch goes to the evaluator, which raises it.

use oribi_codegen::{Binary, Fold, Test, Value, Width};
use oribi_functions::{Arithmetic, ColumnId, Comparison, Expr, ExprKind};
use oribi_types::{Layout, Type};

use super::filter::as_range;
use super::{Program, Term};
use crate::data::{Bounds, Column, Data};

/// A longer `IN` list is quicker to look up than to compare with.
const MAX_LIST: usize = 8;
/// Every date within so many days of the epoch is finite and in range.
const NEAR_DAYS: i128 = 2_000_000;

/// Whether [`Program::lower`] knows every operation of `expr`.
pub(crate) fn is_compilable(expr: &Expr) -> bool {
    let is_known = match &expr.kind {
        ExprKind::Call(..) => counts_days(expr).is_some(),
        ExprKind::Parameter(_) => false,
        ExprKind::Arithmetic(operator, ..) => !matches!(operator, Arithmetic::Divide | Arithmetic::Remainder),
        ExprKind::Cast { input, .. } => scale(&input.ty).zip(scale(&expr.ty)).is_some_and(|(from, to)| from <= to),
        ExprKind::InList { values, .. } => values.len() <= MAX_LIST && !values.iter().any(|value| value.is_null()),
        _ => true,
    };
    is_known && (expr.ty == Type::Bool || expr.ty.orders_as_integer()) && expr.children().into_iter().all(is_compilable)
}

/// The operator and operands of a sum or difference of dates and numbers of days.
fn counts_days(expr: &Expr) -> Option<(Binary, &Expr, &Expr)> {
    let ExprKind::Call(function, arguments) = &expr.kind else { return None };
    let [date @ Expr { ty: Type::Date, .. }, other] = arguments.as_slice() else { return None };
    match function.name() {
        _ if other.ty != Type::Date && !other.ty.is_integer() => None,
        "+" => Some((Binary::Add, date, other)),
        "-" => Some((Binary::Subtract, date, other)),
        _ => None,
    }
}

/// The decimal places of an exact number.
fn scale(ty: &Type) -> Option<u32> {
    match ty {
        Type::Decimal { scale, .. } => Some((*scale).into()),
        _ => ty.is_integer().then_some(0),
    }
}

/// The greatest magnitude that a number of this type surely may have.
fn magnitude(ty: &Type) -> i128 {
    match (ty, ty.layout()) {
        (Type::Decimal { precision, .. }, _) => 10_i128.pow((*precision).into()) - 1,
        (_, Layout::I16) => i16::MAX.into(),
        (_, Layout::I32) => i32::MAX.into(),
        _ => i64::MAX.into(),
    }
}

/// Narrow lanes put more rows in each vector instruction.
fn width_for(min: i128, max: i128) -> Option<Width> {
    let fits = |bits: u32| min >= -(1 << (bits - 1)) && max < 1 << (bits - 1);
    [(32, Width::Bits32), (64, Width::Bits64)].into_iter().find(|(bits, _)| fits(*bits)).map(|(_, width)| width)
}

impl<'a> Program<'a> {
    /// `None` if the expression cannot be compiled, or might fail on this batch.
    pub fn lower(&mut self, expr: &'a Expr) -> Option<Term> {
        if let Some((_, term)) = self.lowered.iter().find(|(known, _)| *known == expr) {
            return Some(*term);
        }
        if expr.ty != Type::Bool && !expr.ty.orders_as_integer() {
            return None;
        }
        let term = match &expr.kind {
            // Not remembered: two literals that happen to be equal must not change the shape.
            ExprKind::Literal(value) => return self.literal(value, &expr.ty),
            ExprKind::Column(id) => self.column(*id, &expr.ty)?,
            ExprKind::Cast { input, .. } => {
                let term = self.rescaled(input, scale(&expr.ty)?)?;
                (term.min.abs().max(term.max.abs()) <= magnitude(&expr.ty)).then_some(term)?
            }
            ExprKind::Arithmetic(operator, left, right) => self.arithmetic(*operator, left, right, &expr.ty)?,
            ExprKind::Compare(comparison, left, right) => match as_range(expr) {
                Some((id, low, high)) if *comparison != Comparison::NotDistinct => self.between(id, low, high)?,
                _ => {
                    let (left, right) = (self.lower(left)?, self.lower(right)?);
                    self.compare(*comparison, left, right)
                }
            },
            ExprKind::InList { input, values } if is_compilable(expr) => {
                let (term, mut any) = (self.lower(input)?, None);
                for value in values {
                    let value = self.literal(value, &input.ty)?;
                    let equal = self.compare(Comparison::Equal, term, value).value;
                    any = Some(any.map_or(equal, |any| self.shape.binary(Binary::Or, any, equal)));
                }
                boolean(any?, term.valid)
            }
            ExprKind::And(terms) => self.connective(Binary::And, terms)?,
            ExprKind::Or(terms) => self.connective(Binary::Or, terms)?,
            ExprKind::Not(input) => {
                let term = self.lower(input)?;
                boolean(self.is_false(term), term.valid)
            }
            ExprKind::IsNull(input) => {
                let term = self.lower(input)?;
                let valid = self.validity(term);
                boolean(self.shape.not(valid), None)
            }
            ExprKind::Case { branches, otherwise } => {
                let mut result = self.lower(otherwise)?;
                for (when, then) in branches.iter().rev() {
                    let (when, then) = (self.lower(when)?, self.lower(then)?);
                    result = self.choose(when.value, then, result);
                }
                result
            }
            ExprKind::Coalesce(terms) => {
                let mut result = self.lower(terms.last()?)?;
                for term in terms.iter().rev().skip(1) {
                    let term = self.lower(term)?;
                    result = term.valid.map_or(term, |valid| self.choose(valid, Term { valid: None, ..term }, result));
                }
                result
            }
            ExprKind::Call(..) => {
                let (operator, date, other) = counts_days(expr)?;
                let (date, other) = (self.lower(date)?, self.lower(other)?);
                let result = self.combine(operator, date, other)?;
                [date, other, result]
                    .iter()
                    .all(|term| term.min.abs().max(term.max.abs()) <= NEAR_DAYS)
                    .then_some(result)?
            }
            ExprKind::InList { .. } | ExprKind::Parameter(_) => return None,
        };
        Some(self.lowered.push_mut((expr, term)).1)
    }

    /// Both conditions, where `None` is true.
    pub fn both(&mut self, left: Option<Value>, right: Option<Value>) -> Option<Value> {
        left.zip(right).map(|(left, right)| self.shape.binary(Binary::And, left, right)).or(left).or(right)
    }

    /// `first`, or else `tied` and `then`: one step of a comparison by several keys.
    pub fn first_or_then(&mut self, first: Value, tied: Value, then: Term) -> Term {
        let later = self.shape.binary(Binary::And, tied, then.value);
        boolean(self.shape.binary(Binary::Or, first, later), None)
    }

    /// A boolean where it is valid, and `if_null` elsewhere.
    pub fn or_if_null(&mut self, term: Term, if_null: bool) -> Value {
        term.valid.map_or(term.value, |valid| {
            let if_null = self.argument(if_null.into(), Width::Bit);
            self.shape.select(valid, term.value, if_null)
        })
    }

    pub fn truth(&mut self, value: bool) -> Term {
        boolean(self.shape.constant(value.into(), Width::Bit), None)
    }

    /// What to fold for `term`: itself where `counts`, and elsewhere a value that changes nothing.
    pub fn contribution(&mut self, fold: Fold, term: Term, counts: Option<Value>) -> Value {
        let value = self.shape.resize(term.value, Width::Bits64, true);
        counts.map_or(value, |counts| {
            let identity = self.shape.constant(fold.identity(), Width::Bits64);
            self.shape.select(counts, value, identity)
        })
    }

    /// The term to sum in order to count rows.
    pub fn one(&mut self) -> Term {
        Term { value: self.shape.constant(1, Width::Bits64), valid: None, min: 1, max: 1 }
    }

    fn literal(&mut self, value: &oribi_types::Value, ty: &Type) -> Option<Term> {
        let valid = value.is_null().then(|| self.shape.constant(0, Width::Bit));
        if *ty == Type::Bool {
            return Some(boolean(
                self.shape.constant((*value == oribi_types::Value::Bool(true)).into(), Width::Bit),
                valid,
            ));
        }
        Some(Term { valid, ..self.number(value.as_integer().unwrap_or(0))? })
    }

    fn number(&mut self, value: i128) -> Option<Term> {
        Some(Term { value: self.argument(value as i64, width_for(value, value)?), valid: None, min: value, max: value })
    }

    /// Each row's code, the bounds that it is in, and whether it is not NULL.
    fn coded(&mut self, id: ColumnId) -> Option<(Value, Bounds, Option<Value>)> {
        let column = self.batch.column(id);
        let (code, bounds) = match &column.vector.data {
            Data::Ints(ints, _) => (self.code(column, ints), ints.bounds),
            _ => {
                let ints = column.ints()?;
                (self.code(&Column::from(Data::Ints(ints.clone(), Layout::I64)), &ints), ints.bounds)
            }
        };
        let valid = bounds.nullable.then(|| {
            let null = self.argument(bounds.null_code() as i64, self.shape.width(code));
            self.shape.test(Test::NotEqual, code, null)
        });
        Some((code, bounds, valid))
    }

    fn column(&mut self, id: ColumnId, ty: &Type) -> Option<Term> {
        if *ty == Type::Bool {
            return self.between(id, 1, 1);
        }
        let (code, bounds, valid) = self.coded(id)?;
        let width = width_for(bounds.min(), bounds.max())?;
        let (offset, base) = (self.shape.resize(code, width, false), self.argument(bounds.base, width));
        Some(Term { value: self.shape.binary(Binary::Add, offset, base), valid, min: bounds.min(), max: bounds.max() })
    }

    /// Compares codes at their own width. An empty range is an argument too, so the shape stays one.
    pub fn between(&mut self, id: ColumnId, low: i128, high: i128) -> Option<Term> {
        let (code, bounds, valid) = self.coded(id)?;
        let (range, width) = (bounds.codes_between(low, high), self.shape.width(code));
        let (first, span) = range.unwrap_or_default();
        let (first, span) = (self.argument(first as i64, width), self.argument(span as i64, width));
        let distance = self.shape.binary(Binary::Subtract, code, first);
        let (inside, possible) = (
            self.shape.test(Test::UnsignedLessOrEqual, distance, span),
            self.argument(range.is_some().into(), Width::Bit),
        );
        Some(boolean(self.shape.binary(Binary::And, inside, possible), valid))
    }

    fn rescaled(&mut self, expr: &'a Expr, target: u32) -> Option<Term> {
        let term = self.lower(expr)?;
        match target.checked_sub(scale(&expr.ty)?)? {
            0 => Some(term),
            places => {
                let factor = self.number(10_i128.checked_pow(places)?)?;
                self.combine(Binary::Multiply, term, factor)
            }
        }
    }

    fn arithmetic(&mut self, operator: Arithmetic, left: &'a Expr, right: &'a Expr, ty: &Type) -> Option<Term> {
        let places = scale(ty)?;
        let (operator, left, right) = match operator {
            Arithmetic::Add => (Binary::Add, self.rescaled(left, places)?, self.rescaled(right, places)?),
            Arithmetic::Subtract => (Binary::Subtract, self.rescaled(left, places)?, self.rescaled(right, places)?),
            Arithmetic::Multiply if scale(&left.ty)? + scale(&right.ty)? == places => {
                (Binary::Multiply, self.lower(left)?, self.lower(right)?)
            }
            _ => return None,
        };
        self.combine(operator, left, right).filter(|term| term.min.abs().max(term.max.abs()) <= magnitude(ty))
    }

    fn combine(&mut self, operator: Binary, left: Term, right: Term) -> Option<Term> {
        // Both sides fit in 64 bits, so none of this overflows 128.
        let corners = match operator {
            Binary::Add => [left.min + right.min, left.max + right.max].repeat(2),
            Binary::Subtract => [left.min - right.max, left.max - right.min].repeat(2),
            _ => vec![left.min * right.min, left.min * right.max, left.max * right.min, left.max * right.max],
        };
        let (min, max) = (*corners.iter().min()?, *corners.iter().max()?);
        let (a, b) = self.at_one_width(left.value, right.value, width_for(min, max)?);
        Some(Term { value: self.shape.binary(operator, a, b), valid: self.both(left.valid, right.valid), min, max })
    }

    fn at_one_width(&mut self, left: Value, right: Value, least: Width) -> (Value, Value) {
        let width = least.max(self.shape.width(left)).max(self.shape.width(right));
        let signed = self.shape.width(left) != Width::Bit;
        (self.shape.resize(left, width, signed), self.shape.resize(right, width, signed))
    }

    fn compare(&mut self, comparison: Comparison, left: Term, right: Term) -> Term {
        let (a, b) = self.at_one_width(left.value, right.value, Width::Bits8);
        let holds = match comparison {
            Comparison::Equal | Comparison::Distinct | Comparison::NotDistinct => self.shape.test(Test::Equal, a, b),
            Comparison::NotEqual => self.shape.test(Test::NotEqual, a, b),
            Comparison::Less => self.shape.test(Test::Less, a, b),
            Comparison::LessOrEqual => self.shape.test(Test::LessOrEqual, a, b),
            Comparison::Greater => self.shape.test(Test::Less, b, a),
            Comparison::GreaterOrEqual => self.shape.test(Test::LessOrEqual, b, a),
        };
        let valid = self.both(left.valid, right.valid);
        let holds = valid.map_or(holds, |valid| self.shape.binary(Binary::And, holds, valid));
        if !matches!(comparison, Comparison::Distinct | Comparison::NotDistinct) {
            return boolean(holds, valid);
        }
        let (left_valid, right_valid) = (self.validity(left), self.validity(right));
        let either_valid = self.shape.binary(Binary::Or, left_valid, right_valid);
        let both_null = self.shape.not(either_valid);
        let same = self.shape.binary(Binary::Or, holds, both_null);
        boolean(if comparison == Comparison::Distinct { self.shape.not(same) } else { same }, None)
    }

    /// `AND` or `OR`, which is known once all terms are, or one of them decides it.
    fn connective(&mut self, operator: Binary, terms: &'a [Expr]) -> Option<Term> {
        let mut result = self.lower(terms.first()?)?;
        for term in &terms[1..] {
            let term = self.lower(term)?;
            let value = self.shape.binary(operator, result.value, term.value);
            let valid = self.both(result.valid, term.valid).map(|all_valid| {
                let decided = if operator == Binary::Or {
                    value
                } else {
                    let (left, right) = (self.is_false(result), self.is_false(term));
                    self.shape.binary(Binary::Or, left, right)
                };
                self.shape.binary(Binary::Or, all_valid, decided)
            });
            result = boolean(value, valid);
        }
        Some(result)
    }

    fn choose(&mut self, condition: Value, then: Term, otherwise: Term) -> Term {
        let (a, b) = self.at_one_width(then.value, otherwise.value, Width::Bit);
        let valid = then.valid.or(otherwise.valid).map(|_| {
            let (a, b) = (self.validity(then), self.validity(otherwise));
            self.shape.select(condition, a, b)
        });
        let (min, max) = (then.min.min(otherwise.min), then.max.max(otherwise.max));
        Term { value: self.shape.select(condition, a, b), valid, min, max }
    }

    fn is_false(&mut self, term: Term) -> Value {
        let valid = self.validity(term);
        self.shape.binary(Binary::Xor, term.value, valid)
    }

    fn validity(&mut self, term: Term) -> Value {
        term.valid.unwrap_or_else(|| self.shape.constant(1, Width::Bit))
    }
}

fn boolean(value: Value, valid: Option<Value>) -> Term {
    Term { value, valid, min: 0, max: 1 }
}
