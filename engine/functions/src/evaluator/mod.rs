//! Evaluates an expression over a batch of rows.

mod arithmetic;
mod compare;
mod conditional;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, new_empty_array};
use arrow::buffer::NullBuffer;
use oribi_types::{Error, Result, Type};

pub(crate) use arithmetic::{calculate, rescale};
use compare::ValueSet;
pub(crate) use compare::compare;
pub(crate) use conditional::assemble;

use crate::kernel::{Call, Datum, Kernel, Memo};
use crate::{Arithmetic, ColumnId, Comparison, Context, Expr, ExprKind, Volatility};

/// An expression made ready once (patterns compiled, lists hashed) and then shared by all threads.
pub struct Evaluator {
    root: Node,
    context: Arc<dyn Context>,
}

impl Evaluator {
    pub fn new(expr: &Expr, context: &Arc<dyn Context>) -> Result<Self> {
        Ok(Evaluator { root: Node::new(expr)?, context: context.clone() })
    }

    /// Gives `rows` values. `column` gives each input, `rows` long and in its type's layout.
    pub fn evaluate(&self, rows: usize, column: &dyn Fn(ColumnId) -> ArrayRef) -> Result<ArrayRef> {
        if rows == 0 {
            return Ok(new_empty_array(&self.root.ty.arrow()));
        }
        self.root.evaluate(Batch { rows, column, context: &self.context, speculative: false })?.expanded(rows)
    }
}

#[derive(Clone, Copy)]
struct Batch<'a> {
    rows: usize,
    column: &'a dyn Fn(ColumnId) -> ArrayRef,
    context: &'a Arc<dyn Context>,
    /// Some of the rows may not reach this expression, so an error only tells a caller to try again without them.
    speculative: bool,
}

struct Node {
    operation: Operation,
    children: Vec<Node>,
    /// The types of the children.
    types: Vec<Type>,
    ty: Type,
    /// Whether evaluating needless rows costs less than leaving them out.
    cheap: bool,
}

enum Operation {
    Column(ColumnId),
    Literal(Datum),
    /// The children are the operands.
    Logic {
        is_and: bool,
    },
    /// The children are each condition and its result in turn, and then the `ELSE`.
    Case,
    Coalesce,
    /// Needs all of its children for every row.
    Apply(Apply),
}

enum Apply {
    Cast { explicit: bool },
    Compare(Comparison),
    Arithmetic(Arithmetic),
    Not,
    IsNull,
    InList(ValueSet),
    Call { kernel: Kernel, strict: bool, volatile: bool, memo: Memo },
}

impl Node {
    fn new(expr: &Expr) -> Result<Node> {
        let operation = match &expr.kind {
            ExprKind::Column(id) => Operation::Column(*id),
            ExprKind::Literal(value) => Operation::Literal(Datum::constant(value, &expr.ty)),
            ExprKind::Parameter(index) => return Err(Error::internal(format!("${} has no value", index + 1))),
            ExprKind::And(_) => Operation::Logic { is_and: true },
            ExprKind::Or(_) => Operation::Logic { is_and: false },
            ExprKind::Case { .. } => Operation::Case,
            ExprKind::Coalesce(_) => Operation::Coalesce,
            ExprKind::Cast { explicit, .. } => Operation::Apply(Apply::Cast { explicit: *explicit }),
            ExprKind::Compare(comparison, ..) => Operation::Apply(Apply::Compare(*comparison)),
            ExprKind::Arithmetic(arithmetic, ..) => Operation::Apply(Apply::Arithmetic(*arithmetic)),
            ExprKind::Not(_) => Operation::Apply(Apply::Not),
            ExprKind::IsNull(_) => Operation::Apply(Apply::IsNull),
            ExprKind::InList { input, values } => Operation::Apply(Apply::InList(ValueSet::new(values, &input.ty)?)),
            ExprKind::Call(function, _) => Operation::Apply(Apply::Call {
                kernel: function.kernel()?,
                strict: function.is_strict(),
                volatile: function.volatility() == Volatility::Volatile,
                memo: Memo::new(),
            }),
        };
        let mut children = Vec::new();
        for child in expr.children() {
            // These read decimals and integers as numerics without their being encoded first.
            let reads_any_number = child.ty == Type::Numeric
                && matches!(operation, Operation::Apply(Apply::Compare(_) | Apply::Arithmetic(_)));
            let bypass = matches!(&child.kind, ExprKind::Cast { input, .. } if input.ty.as_decimal().is_some());
            children.push(Node::new(if reads_any_number && bypass { child.children()[0] } else { child })?);
        }
        let types: Vec<Type> = children.iter().map(|child| child.ty.clone()).collect();
        let is_machine_number = |ty: &Type| ty.orders_as_integer() || ty.is_float();
        let cheap = children.iter().all(|child| child.cheap)
            && match &operation {
                Operation::Apply(Apply::Call { .. }) => false,
                Operation::Apply(Apply::Cast { .. } | Apply::Arithmetic(_)) => {
                    types.iter().chain([&expr.ty]).all(is_machine_number)
                }
                _ => true,
            };
        Ok(Node { operation, children, types, ty: expr.ty.clone(), cheap })
    }

    fn evaluate(&self, batch: Batch) -> Result<Datum> {
        match &self.operation {
            Operation::Column(id) => Ok(Datum::column((batch.column)(*id))),
            Operation::Literal(datum) => Ok(datum.clone()),
            Operation::Logic { is_and } => conditional::logic(&self.children, *is_and, batch).map(Datum::column),
            Operation::Case => conditional::case(&self.children, &self.ty, batch).map(Datum::column),
            Operation::Coalesce => conditional::coalesce(&self.children, &self.ty, batch).map(Datum::column),
            Operation::Apply(apply) => {
                let mut arguments = Vec::with_capacity(self.children.len());
                for child in &self.children {
                    arguments.push(child.evaluate(batch)?);
                }
                let volatile = matches!(apply, Apply::Call { volatile: true, .. });
                let constant = !volatile && arguments.iter().all(|argument| argument.constant);
                let array = self.apply(apply, &arguments, if constant { 1 } else { batch.rows }, batch.context)?;
                Ok(Datum { array, constant })
            }
        }
    }

    fn apply(&self, apply: &Apply, arguments: &[Datum], rows: usize, context: &Arc<dyn Context>) -> Result<ArrayRef> {
        let no_memo = Memo::new();
        let call = |strict: bool, memo| {
            let union = |nulls: Option<NullBuffer>, datum: &Datum| {
                NullBuffer::union(nulls.as_ref(), datum.nulls(rows).as_ref())
            };
            let nulls = if strict { arguments.iter().fold(None, union) } else { None };
            Call { rows, arguments, types: &self.types, result: &self.ty, nulls, context, memo }
        };
        Ok(match apply {
            Apply::Cast { explicit } => crate::cast(&arguments[0].array, &self.types[0], &self.ty, *explicit, context)?,
            Apply::Compare(comparison) => Arc::new(compare(*comparison, arguments, &self.types, rows)?),
            Apply::Arithmetic(arithmetic) => calculate(*arithmetic, &call(true, &no_memo))?,
            Apply::Not => {
                let input = arguments[0].array.as_boolean();
                Arc::new(BooleanArray::new(!input.values(), input.nulls().cloned()))
            }
            Apply::IsNull => Arc::new(arrow::compute::is_null(&arguments[0].array)?),
            Apply::InList(set) => Arc::new(set.contains(&arguments[0].array, &self.types[0])?),
            Apply::Call { kernel, strict, memo, .. } => match call(*strict, memo) {
                Call { nulls: Some(nulls), .. } if nulls.null_count() == rows => {
                    arrow::array::new_null_array(&self.ty.arrow(), rows)
                }
                call => kernel(&call)?,
            },
        })
    }
}
