//! Bound expressions: columns are ids, every node has its type, and every cast is explicit.

use std::cmp::Ordering;

use oribi_types::numeric::Numeric;
use oribi_types::{Result, Type, Value};
use serde::{Deserialize, Serialize};

use crate::Function;

/// Names one column wherever it appears in a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ExprKind {
    Column(ColumnId),
    Literal(Value),
    /// `$1` is parameter 0. The optimiser replaces it with its value.
    Parameter(usize),
    /// To the expression's type. Only an `explicit` cast may cut a string short.
    Cast {
        input: Box<Expr>,
        explicit: bool,
    },
    /// Both sides have one type, but for length limits and a decimal's precision: scales are equal.
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// On numbers only. Both sides have the result's type, but for a decimal's precision and scale.
    Arithmetic(Arithmetic, Box<Expr>, Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    /// `input IN (values)`, with the values in the type of `input`. They may include NULL.
    InList {
        input: Box<Expr>,
        values: Vec<Value>,
    },
    /// Each branch is a condition and its result. Only the branch taken can raise an error.
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
    Coalesce(Vec<Expr>),
    Call(Function, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Distinct,
    NotDistinct,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    pub(crate) fn on_numerics(self) -> fn(&Numeric, &Numeric) -> Result<Numeric> {
        match self {
            Self::Add => Numeric::add,
            Self::Subtract => Numeric::sub,
            Self::Multiply => Numeric::mul,
            Self::Divide => Numeric::div,
            Self::Remainder => Numeric::rem,
        }
    }
}

impl Comparison {
    /// Whether the comparison is true of sides in this order.
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal | Self::NotDistinct => order.is_eq(),
            Self::NotEqual | Self::Distinct => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }

    /// The comparison that gives the same answer with its sides exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            symmetric => symmetric,
        }
    }
}

impl Column {
    pub fn expr(&self) -> Expr {
        Expr { kind: ExprKind::Column(self.id), ty: self.ty.clone() }
    }
}

/// The body of `children` and `children_mut`, which differ only in how they borrow.
macro_rules! children {
    ($kind:expr, $iter:ident $(, $mutable:tt)?) => {
        match $kind {
            ExprKind::Column(_) | ExprKind::Literal(_) | ExprKind::Parameter(_) => Vec::new(),
            ExprKind::Cast { input, .. }
            | ExprKind::InList { input, .. }
            | ExprKind::Not(input)
            | ExprKind::IsNull(input) => vec![input],
            ExprKind::Compare(_, left, right) | ExprKind::Arithmetic(_, left, right) => vec![left, right],
            ExprKind::And(list) | ExprKind::Or(list) | ExprKind::Coalesce(list) | ExprKind::Call(_, list) => {
                list.$iter().collect()
            }
            ExprKind::Case { branches, otherwise } => {
                branches.$iter().flat_map(|(when, then)| [when, then]).chain([& $($mutable)? **otherwise]).collect()
            }
        }
    };
}

impl Expr {
    pub fn literal(value: Value, ty: Type) -> Expr {
        Expr { kind: ExprKind::Literal(value), ty }
    }

    pub fn boolean(value: bool) -> Expr {
        Expr::literal(Value::Bool(value), Type::Bool)
    }

    pub fn compare(comparison: Comparison, left: Expr, right: Expr) -> Expr {
        Expr { kind: ExprKind::Compare(comparison, Box::new(left), Box::new(right)), ty: Type::Bool }
    }

    /// The conjunction of `terms`, which is true when there are none.
    pub fn all(mut terms: Vec<Expr>) -> Expr {
        match terms.len() {
            0 => Expr::boolean(true),
            1 => terms.remove(0),
            _ => Expr { kind: ExprKind::And(terms), ty: Type::Bool },
        }
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        match self.kind {
            ExprKind::Column(id) => Some(id),
            _ => None,
        }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        match &self.kind {
            ExprKind::Literal(value) => Some(value),
            _ => None,
        }
    }

    pub fn children(&self) -> Vec<&Expr> {
        children!(&self.kind, iter)
    }

    pub fn children_mut(&mut self) -> Vec<&mut Expr> {
        children!(&mut self.kind, iter_mut, mut)
    }

    /// Visits this expression and then everything under it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        for child in self.children() {
            child.walk(visit);
        }
    }

    /// The columns that the expression reads, each once.
    pub fn columns(&self) -> Vec<ColumnId> {
        let mut columns = Vec::new();
        self.walk(&mut |expr| columns.extend(expr.as_column()));
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Whether two evaluations on the same row can differ, or have an effect.
    pub fn is_volatile(&self) -> bool {
        matches!(&self.kind, ExprKind::Call(function, _) if function.volatility() == crate::Volatility::Volatile)
            || self.children().into_iter().any(Expr::is_volatile)
    }

    /// Whether evaluating it may [`ask`](crate::Context::ask) the session, as reading or printing a `reg*` value does.
    pub fn asks_session(&self) -> bool {
        matches!(&self.kind, ExprKind::Call(function, _) if function.asks_session())
            || self.ty.printed() != self.ty
            || self.children().into_iter().any(Expr::asks_session)
    }
}
