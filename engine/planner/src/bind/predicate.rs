//! Comparisons of values and of rows, `IS`, `BETWEEN` and `LIKE`.

use oribi_functions::{Comparison, Expr, ExprKind};
use oribi_types::{Error, Result, Type, bail};

use super::{At, Binder, Operand, literal, syntax};
use crate::sql::ast::{self, Expr as Syntax};

/// One side of a comparison. Two row constructors compare field by field.
#[derive(Clone)]
pub enum Side {
    Value(Operand),
    Row(Vec<Operand>),
}

pub fn boolean(kind: ExprKind) -> Expr {
    Expr { kind, ty: Type::Bool }
}

pub fn not(expr: Expr) -> Expr {
    boolean(ExprKind::Not(Box::new(expr)))
}

pub fn negate_if(negated: bool, expr: Expr) -> Expr {
    if negated { not(expr) } else { expr }
}

pub fn is_null(expr: Expr) -> Expr {
    boolean(ExprKind::IsNull(Box::new(expr)))
}

pub fn any(mut terms: Vec<Expr>) -> Expr {
    if terms.len() == 1 { terms.remove(0) } else { boolean(ExprKind::Or(terms)) }
}

pub fn conjuncts(expr: Expr) -> Vec<Expr> {
    if let ExprKind::And(terms) = expr.kind { terms } else { vec![expr] }
}

pub fn is_comparison(symbol: &str) -> bool {
    matches!(symbol, "=" | "<>" | "<" | "<=" | ">" | ">=")
}

/// What `ANY` or `ALL` ranges over, and whether it is `ALL`.
pub fn quantifier(expr: &Syntax) -> Option<(&Syntax, bool)> {
    syntax::after("any", expr).map(|set| (set, false)).or_else(|| syntax::after("all", expr).map(|set| (set, true)))
}

impl Binder<'_> {
    pub(super) fn predicate(&mut self, expr: &Syntax, at: usize) -> Result<Expr> {
        match expr {
            Syntax::IsNull(input) => self.null_test(input, false),
            Syntax::IsNotNull(input) => self.null_test(input, true),
            Syntax::IsTrue(input) => self.truth_test(input, Some(true), false),
            Syntax::IsNotTrue(input) => self.truth_test(input, Some(true), true),
            Syntax::IsFalse(input) => self.truth_test(input, Some(false), false),
            Syntax::IsNotFalse(input) => self.truth_test(input, Some(false), true),
            Syntax::IsUnknown(input) => self.truth_test(input, None, false),
            Syntax::IsNotUnknown(input) => self.truth_test(input, None, true),
            Syntax::IsDistinctFrom(left, right) => self.sameness(left, right, at).map(distinctness),
            Syntax::IsNotDistinctFrom(left, right) => self.sameness(left, right, at),
            Syntax::Between { expr, negated, low, high } => self.between(expr, low, high, *negated),
            Syntax::In { expr, target: ast::InTarget::List(list), negated, .. } => {
                self.in_list(expr, list, *negated, at)
            }
            Syntax::In { expr, target: ast::InTarget::Subquery(query), negated, .. } => {
                let left = self.side(expr)?;
                Ok(negate_if(*negated, self.quantified_subquery("=", left, query, false, at)?))
            }
            Syntax::Like { negated, expr, pattern, escape_char, .. } => {
                self.like(if *negated { "!~~" } else { "~~" }, expr, pattern, escape_char.as_deref())
            }
            Syntax::ILike { negated, expr, pattern, escape_char, .. } => {
                self.like(if *negated { "!~~*" } else { "~~*" }, expr, pattern, escape_char.as_deref())
            }
            Syntax::SimilarTo { negated, expr, pattern, escape_char } => self.translated_match(
                if *negated { "!~" } else { "~" },
                expr,
                "similar_to_escape",
                pattern,
                escape_char.as_deref(),
            ),
            Syntax::IsNormalized { expr, form, negated } => {
                let form = form.map(|form| Operand { expr: literal::string(form.to_string()), at });
                let arguments = std::iter::once(self.operand(expr)?).chain(form).collect();
                Ok(negate_if(*negated, self.builtin("is_normalized", arguments).at(at)?))
            }
            other => Err(Error::unsupported(format!("the expression {other}")).at(at)),
        }
    }

    pub(super) fn side(&mut self, expr: &Syntax) -> Result<Side> {
        match syntax::unparenthesized(expr) {
            Syntax::Tuple(items) => {
                self.nested(1, |binder| binder.row_items(items, syntax::position(expr))).map(Side::Row)
            }
            Syntax::Function(call) if syntax::keyword(call) == "row" => {
                self.nested(1, |binder| binder.row_call(call)).map(Side::Row)
            }
            _ => self.operand(expr).map(Side::Value),
        }
    }

    fn value(&mut self, side: Side, at: usize) -> Result<Operand> {
        match side {
            Side::Value(operand) => Ok(operand),
            Side::Row(items) => Ok(Operand { expr: self.row(items)?, at }),
        }
    }

    /// A parameter's type may have been settled since the original was bound.
    pub(super) fn copy_side(&mut self, side: &Side) -> Result<Side> {
        let mut copy = |operand: &Operand| {
            let mut expr = self.copy(&operand.expr)?;
            if let ExprKind::Parameter(index) = expr.kind {
                expr.ty = self.parameters[index].clone();
            }
            Ok(Operand { expr, at: operand.at })
        };
        match side {
            Side::Value(operand) => copy(operand).map(Side::Value),
            Side::Row(items) => items.iter().map(copy).collect::<Result<_>>().map(Side::Row),
        }
    }

    pub(super) fn binary(&mut self, symbol: &str, left: &Syntax, right: &Syntax, at: usize) -> Result<Expr> {
        let left = self.side(left)?;
        if let Some((set, all)) = quantifier(right) {
            if let Syntax::Subquery(query) = syntax::unparenthesized(set) {
                return self.quantified_subquery(symbol, left, query, all, at);
            }
            let left = self.value(left, at)?;
            return self.quantified_array(symbol, left, set, all).at(at);
        }
        let right = match (&left, syntax::unparenthesized(right)) {
            (Side::Row(items), Syntax::Subquery(query)) => {
                Side::Row(self.row_subquery(query, Some(items.len()), at)?)
            }
            _ => self.side(right)?,
        };
        self.apply(symbol, left, right, at)
    }

    pub(super) fn apply(&mut self, symbol: &str, left: Side, right: Side, at: usize) -> Result<Expr> {
        match (left, right) {
            (Side::Row(left), Side::Row(right)) if is_comparison(symbol) => {
                self.compare_rows(symbol, left, right, at).at(at)
            }
            (left, right) => {
                let operands = vec![self.value(left, at)?, self.value(right, at)?];
                self.operator(symbol, operands, at)
            }
        }
    }

    fn compare_rows(&mut self, symbol: &str, left: Vec<Operand>, right: Vec<Operand>, at: usize) -> Result<Expr> {
        let mut pairs = pair(left, right)?;
        let Some(last) = pairs.pop() else { return Err(Error::unsupported("comparing rows of zero length")) };
        if let "=" | "<>" = symbol {
            let terms =
                pairs.into_iter().chain([last]).map(|pair| self.operator(symbol, pair, at)).collect::<Result<_>>()?;
            return Ok(if symbol == "=" { Expr::all(terms) } else { any(terms) });
        }
        // The first pair that is not equal decides, and is unknown if it has a NULL.
        let mut branches = Vec::new();
        for pair in pairs {
            let copies =
                pair.iter().map(|item| Ok(Operand { expr: self.copy(&item.expr)?, at })).collect::<Result<_>>()?;
            let differs = Expr::compare(Comparison::Distinct, self.operator("=", copies, at)?, Expr::boolean(true));
            branches.push((differs, self.operator(symbol, pair, at)?));
        }
        let otherwise = self.operator(symbol, last, at)?;
        Ok(if branches.is_empty() {
            otherwise
        } else {
            boolean(ExprKind::Case { branches, otherwise: Box::new(otherwise) })
        })
    }

    /// A row is NULL when all of its fields are, and not NULL when none is.
    fn null_test(&mut self, input: &Syntax, negated: bool) -> Result<Expr> {
        let values = match self.side(input)? {
            Side::Row(items) => items.into_iter().map(|item| self.resolved(item)).collect::<Result<_>>()?,
            Side::Value(Operand { expr, .. }) if matches!(expr.ty, Type::Record(_)) => {
                self.fields(&expr)?.into_iter().map(|field| field.expr).collect()
            }
            // The test says nothing of a parameter's type, which a later use may.
            Side::Value(Operand { expr, .. }) if matches!(expr.kind, ExprKind::Parameter(_)) => vec![expr],
            Side::Value(operand) => vec![self.resolved(operand)?],
        };
        Ok(Expr::all(values.into_iter().map(|value| negate_if(negated, is_null(value))).collect()))
    }

    /// `IS NOT DISTINCT FROM`.
    fn sameness(&mut self, left: &Syntax, right: &Syntax, at: usize) -> Result<Expr> {
        let pairs = match (self.side(left)?, self.side(right)?) {
            (Side::Row(left), Side::Row(right)) => pair(left, right).at(at)?,
            (left, right) => vec![vec![self.value(left, at)?, self.value(right, at)?]],
        };
        Ok(Expr::all(pairs.into_iter().map(|pair| self.same_value(pair, at)).collect::<Result<_>>()?))
    }

    fn same_value(&mut self, mut pair: Vec<Operand>, at: usize) -> Result<Expr> {
        if let Some(index) =
            pair.iter().position(|operand| operand.expr.ty == Type::Unknown && literal::is_null(&operand.expr))
        {
            return self.resolved(pair.swap_remove(1 - index)).map(is_null);
        }
        let equal = self.operator("=", pair, at)?;
        if let ExprKind::Compare(Comparison::Equal, left, right) = equal.kind {
            return Ok(boolean(ExprKind::Compare(Comparison::NotDistinct, left, right)));
        }
        let both_null = equal.children().into_iter().map(|side| self.copy(side).map(is_null)).collect::<Result<_>>()?;
        Ok(boolean(ExprKind::Coalesce(vec![equal, Expr::all(both_null)])))
    }

    fn between(&mut self, input: &Syntax, low: &Syntax, high: &Syntax, negated: bool) -> Result<Expr> {
        let at = syntax::operator_position(low);
        let symmetric = syntax::after("symmetric", low);
        let (input, low, high) = (self.side(input)?, self.side(symmetric.unwrap_or(low))?, self.side(high)?);
        let mut within = |low: &Side, high: &Side| {
            let symbols = if negated { ["<", ">"] } else { [">=", "<="] };
            let test = |(symbol, bound)| {
                let (input, bound) = (self.copy_side(&input)?, self.copy_side(bound)?);
                self.apply(symbol, input, bound, at)
            };
            let terms = symbols.into_iter().zip([low, high]).map(test).collect::<Result<_>>()?;
            Ok(if negated { any(terms) } else { Expr::all(terms) })
        };
        if symmetric.is_none() {
            return within(&low, &high);
        }
        let both = vec![within(&low, &high)?, within(&high, &low)?];
        Ok(if negated { Expr::all(both) } else { any(both) })
    }

    fn like(&mut self, symbol: &str, input: &Syntax, pattern: &Syntax, escape: Option<&Syntax>) -> Result<Expr> {
        match escape {
            None => self.binary(symbol, input, pattern, syntax::operator_position(pattern)),
            Some(_) => self.translated_match(symbol, input, "like_escape", pattern, escape),
        }
    }

    /// Matches against what the function `translation` makes of the pattern.
    fn translated_match(
        &mut self,
        symbol: &str,
        input: &Syntax,
        translation: &str,
        pattern: &Syntax,
        escape: Option<&Syntax>,
    ) -> Result<Expr> {
        let at = syntax::operator_position(pattern);
        let input = self.operand(input)?;
        let arguments = self.operands([pattern].into_iter().chain(escape))?;
        let pattern = Operand { expr: self.builtin(translation, arguments).at(at)?, at };
        self.operator(symbol, vec![input, pattern], at)
    }
}

fn distinctness(sameness: Expr) -> Expr {
    match sameness.kind {
        ExprKind::Compare(Comparison::NotDistinct, left, right) => {
            boolean(ExprKind::Compare(Comparison::Distinct, left, right))
        }
        _ => not(sameness),
    }
}

fn pair(left: Vec<Operand>, right: Vec<Operand>) -> Result<Vec<Vec<Operand>>> {
    if left.len() != right.len() {
        bail!(SyntaxError, "unequal number of entries in row expressions");
    }
    Ok(left.into_iter().zip(right).map(|(left, right)| vec![left, right]).collect())
}
