//! Expressions as text.

use foldhash::HashMap;
use itertools::Itertools;
use oribi_functions::{Arithmetic, ColumnId, Comparison, Expr, ExprKind};
use oribi_types::text::{self, Style};
use oribi_types::{Type, Value};

use crate::plan::{Ids, Plan, SortKey};

/// Longer lists are cut short.
const MAX_LISTED: usize = 10;

pub struct Printer<'a> {
    ids: &'a Ids,
    style: &'a Style,
    /// For the second and later columns of one name, which of them each is.
    repeats: HashMap<ColumnId, usize>,
}

impl<'a> Printer<'a> {
    pub fn new(plan: &Plan, ids: &'a Ids, style: &'a Style) -> Self {
        let mut columns = Vec::new();
        plan.walk(&mut |node| columns.extend(node.columns().iter().map(|column| column.id)));
        let mut counts = HashMap::<&str, usize>::default();
        let numbered = columns.into_iter().sorted().dedup().map(|column| {
            let count = counts.entry(ids.name(column)).or_default();
            *count += 1;
            (column, *count)
        });
        Printer { ids, style, repeats: numbered.filter(|(_, count)| *count > 1).collect() }
    }

    pub fn column(&self, column: ColumnId) -> String {
        let name = self.ids.name(column);
        self.repeats.get(&column).map_or_else(|| name.to_owned(), |count| format!("{name}#{count}"))
    }

    pub fn list<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> String {
        exprs.into_iter().map(|expr| self.expr(expr)).join(", ")
    }

    pub fn conjunction(&self, terms: &[Expr]) -> String {
        let term = |term: &Expr| match term.kind {
            ExprKind::Or(_) if terms.len() > 1 => self.operand(term),
            _ => self.expr(term),
        };
        terms.iter().map(term).join(" AND ")
    }

    pub fn sort_keys(&self, keys: &[SortKey]) -> String {
        let key = |key: &SortKey| {
            let order = match (key.descending, key.nulls_first) {
                (false, false) => "",
                (false, true) => " NULLS FIRST",
                (true, true) => " DESC",
                (true, false) => " DESC NULLS LAST",
            };
            self.expr(&key.expr) + order
        };
        keys.iter().map(key).join(", ")
    }

    pub fn expr(&self, expr: &Expr) -> String {
        let infix = |left: &Expr, symbol: &str, right: &Expr| {
            format!("{} {symbol} {}", self.operand(left), self.operand(right))
        };
        match &expr.kind {
            ExprKind::Column(id) => self.column(*id),
            ExprKind::Literal(value) => self.literal(value, &expr.ty),
            ExprKind::Parameter(index) => format!("${}", index + 1),
            ExprKind::Cast { input, .. } => format!("{}::{}", self.operand(input), expr.ty),
            ExprKind::Compare(comparison, left, right) => infix(left, comparison_symbol(*comparison), right),
            ExprKind::Arithmetic(operator, left, right) => infix(left, arithmetic_symbol(*operator), right),
            ExprKind::And(terms) => self.conjunction(terms),
            ExprKind::Or(terms) => terms.iter().map(|term| self.operand(term)).join(" OR "),
            ExprKind::Not(input) => match &input.kind {
                ExprKind::IsNull(tested) => format!("{} IS NOT NULL", self.operand(tested)),
                _ => format!("NOT {}", self.operand(input)),
            },
            ExprKind::IsNull(input) => format!("{} IS NULL", self.operand(input)),
            ExprKind::InList { input, values } => {
                let listed = values.iter().take(MAX_LISTED).map(|value| self.literal(value, &input.ty));
                let more = (values.len() > MAX_LISTED).then(|| format!("and {} more", values.len() - MAX_LISTED));
                format!("{} IN ({})", self.operand(input), listed.chain(more).join(", "))
            }
            ExprKind::Case { branches, otherwise } => {
                let branch = |(when, then): &(Expr, Expr)| format!("WHEN {} THEN {}", self.expr(when), self.expr(then));
                format!("CASE {} ELSE {} END", branches.iter().map(branch).join(" "), self.expr(otherwise))
            }
            ExprKind::Coalesce(list) => format!("COALESCE({})", self.list(list)),
            ExprKind::Call(function, arguments) => match arguments.as_slice() {
                [left, right] if is_operator(function.name()) => infix(left, function.name(), right),
                _ => format!("{}({})", function.name(), self.list(arguments)),
            },
        }
    }

    fn operand(&self, expr: &Expr) -> String {
        match &expr.kind {
            ExprKind::Column(_) | ExprKind::Literal(_) | ExprKind::Parameter(_) => self.expr(expr),
            ExprKind::Cast { .. } | ExprKind::Case { .. } | ExprKind::Coalesce(_) => self.expr(expr),
            ExprKind::Call(function, _) if !is_operator(function.name()) => self.expr(expr),
            _ => format!("({})", self.expr(expr)),
        }
    }

    fn literal(&self, value: &Value, ty: &Type) -> String {
        match (value, ty) {
            (Value::Null, _) => "NULL".to_owned(),
            (Value::Bool(value), _) => value.to_string(),
            (
                _,
                Type::Int2
                | Type::Int4
                | Type::Int8
                | Type::Decimal { .. }
                | Type::Numeric
                | Type::Float4
                | Type::Float8,
            ) => text::format(value, ty, self.style),
            _ => format!("'{}'", text::format(value, ty, self.style).replace('\'', "''")),
        }
    }
}

fn is_operator(name: &str) -> bool {
    !name.contains(char::is_alphabetic)
}

fn comparison_symbol(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "=",
        Comparison::NotEqual => "<>",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
        Comparison::Distinct => "IS DISTINCT FROM",
        Comparison::NotDistinct => "IS NOT DISTINCT FROM",
    }
}

fn arithmetic_symbol(operator: Arithmetic) -> &'static str {
    match operator {
        Arithmetic::Add => "+",
        Arithmetic::Subtract => "-",
        Arithmetic::Multiply => "*",
        Arithmetic::Divide => "/",
        Arithmetic::Remainder => "%",
    }
}
