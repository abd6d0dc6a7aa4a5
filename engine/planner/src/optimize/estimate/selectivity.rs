//! The share of rows that a predicate keeps, where no sample says.

use oribi_functions::{ColumnId, Comparison, Expr, ExprKind};
use oribi_types::Value;
use oribi_types::numeric::Numeric;

use super::{Basis, Estimator, Facts, MAX_ROWS};

const UNKNOWN_EQUALITY: f64 = 0.05;
const UNKNOWN_RANGE: f64 = 0.33;
const UNKNOWN_CALL: f64 = 0.1;
/// Whoever asks for totals above a threshold wants the few largest.
const OUTLIERS: f64 = 0.05;
/// A total that is compared with is mostly an average or an extreme, with a margin.
const BEYOND_TOTAL: f64 = 0.2;
const UNKNOWN_NULLS: f64 = 0.02;

/// Predicates on one table tend to overlap, so each counts half as much as the one before, most selective first.
pub fn backed_off(mut selectivities: Vec<f64>) -> f64 {
    selectivities.sort_by(f64::total_cmp);
    selectivities.iter().rev().fold(1.0, |rest, selectivity| selectivity * rest.sqrt())
}

/// Where a number, date or time lies on its type's line.
pub fn position(value: &Value) -> Option<f64> {
    match value {
        Value::Float(value) => Some(*value).filter(|value| value.is_finite()),
        _ => value.as_integer().map(|value| value as f64),
    }
}

/// The column that `predicate` compares with literals.
pub fn tested_column(predicate: &Expr) -> Option<ColumnId> {
    match &predicate.kind {
        ExprKind::Compare(_, left, right) => right.as_literal().and(left.as_column()),
        ExprKind::InList { input, .. } => input.as_column(),
        _ => None,
    }
}

impl Estimator<'_> {
    pub fn conjunction(&self, predicates: &[Expr]) -> f64 {
        backed_off(self.by_column(predicates).into_iter().map(|(_, selectivity)| selectivity).collect())
    }

    /// Gathers the predicates that test one column, and gives each group's selectivity.
    pub(super) fn by_column<'e>(&self, predicates: &'e [Expr]) -> Vec<(Vec<&'e Expr>, f64)> {
        let mut groups: Vec<Vec<&Expr>> = Vec::new();
        for predicate in predicates {
            let column = tested_column(predicate);
            match groups.iter_mut().find(|group| column.is_some() && tested_column(group[0]) == column) {
                Some(group) => group.push(predicate),
                None => groups.push(vec![predicate]),
            }
        }
        let selectivity = |group: &[&Expr]| {
            self.interval(group).unwrap_or_else(|| group.iter().map(|predicate| self.selectivity(predicate)).product())
        };
        groups.into_iter().map(|group| (group.clone(), selectivity(&group))).collect()
    }

    /// The selectivity of bounds on one column whose range is known.
    fn interval(&self, bounds: &[&Expr]) -> Option<f64> {
        let facts = self.column(tested_column(bounds[0])?)?;
        let (least, greatest) = facts.range?;
        let (mut low, mut high, mut step) = (least, greatest, 0.0);
        for bound in bounds {
            let ExprKind::Compare(comparison, column, literal) = &bound.kind else { return None };
            let value = position(literal.as_literal()?)?;
            step = if column.ty.orders_as_integer() { 1.0 } else { 0.0 };
            match comparison {
                Comparison::Less => high = high.min(value - step),
                Comparison::LessOrEqual => high = high.min(value),
                Comparison::Greater => low = low.max(value + step),
                Comparison::GreaterOrEqual => low = low.max(value),
                _ => return None,
            }
        }
        let share =
            if greatest > least { (high - low + step) / (greatest - least + step) } else { f64::from(low <= high) };
        Some(share.max(1.0 / facts.domain).min(1.0) * facts.non_null)
    }

    pub fn selectivity(&self, predicate: &Expr) -> f64 {
        let facts = |expr: &Expr| self.facts(expr, MAX_ROWS);
        let selectivity = match &predicate.kind {
            ExprKind::Literal(value) => f64::from(*value == Value::Bool(true)),
            ExprKind::And(terms) => self.conjunction(terms),
            ExprKind::Or(terms) => 1.0 - terms.iter().map(|term| 1.0 - self.selectivity(term)).product::<f64>(),
            ExprKind::Not(input) => (1.0 - self.selectivity(input)).max(UNKNOWN_NULLS),
            ExprKind::IsNull(input) => (1.0 - facts(input).non_null).max(UNKNOWN_NULLS),
            ExprKind::InList { input, values } => one_value(&facts(input)) * values.len() as f64,
            ExprKind::Compare(comparison, left, right) => {
                let equal = || match right.as_literal() {
                    Some(_) => one_value(&facts(left)),
                    None => one_value(&facts(left)).min(one_value(&facts(right))),
                };
                match comparison {
                    Comparison::Equal | Comparison::NotDistinct => equal(),
                    Comparison::NotEqual | Comparison::Distinct => (1.0 - equal()).max(UNKNOWN_EQUALITY),
                    _ if right.as_literal().is_none() && (facts(left).is_total || facts(right).is_total) => {
                        BEYOND_TOTAL
                    }
                    _ if right.as_literal().is_none() => 0.5,
                    Comparison::Greater | Comparison::GreaterOrEqual if facts(left).is_total => {
                        let is_low = right.as_number().is_some_and(|bound| bound <= Numeric::from(1_i64));
                        if is_low { 1.0 - OUTLIERS } else { OUTLIERS }
                    }
                    _ => self.interval(&[predicate]).unwrap_or(UNKNOWN_RANGE),
                }
            }
            ExprKind::Call(function, _) if function.name().starts_with('!') => 1.0 - UNKNOWN_CALL,
            ExprKind::Call(..) => UNKNOWN_CALL,
            ExprKind::Column(_) => Some(facts(predicate).share).filter(|share| *share < 1.0).unwrap_or(0.5),
            _ => 0.5,
        };
        // Above a scan, the sample is still better than a guess at a function.
        let is_guess = matches!(predicate.kind, ExprKind::Call(..) | ExprKind::InList { .. } | ExprKind::Compare(..));
        let measured = (is_guess && tested_column(predicate).is_none()).then(|| self.survivors(predicate)).flatten();
        measured.map_or(selectivity, |survivors| survivors.share(selectivity)).clamp(0.0, 1.0)
    }
}

fn one_value(facts: &Facts) -> f64 {
    let share = facts.non_null / (facts.domain * facts.share).max(1.0);
    if facts.basis == Basis::Guessed { share.max(UNKNOWN_EQUALITY) } else { share }
}
