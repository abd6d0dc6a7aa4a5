//! Expressions over batches. Each takes the cheapest way that its inputs allow: once per distinct
//! value ([`table`]), as compiled code ([`lower`]), or on the vectorised evaluator.

mod filter;
mod frontier;
mod key_set;
mod lower;
mod program;
mod table;
mod truth;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray};
use oribi_functions::{ColumnId, Evaluator, Expr, ExprKind, comparable, compares_as_stored};
use oribi_types::{Result, Type, Value, column};

pub(crate) use filter::Filter;
pub(crate) use frontier::Frontier;
pub(crate) use key_set::{Bitmap, KeySet, RuntimeFilter};
pub(crate) use lower::is_compilable;
pub(crate) use program::{Program, Site, Term};
use table::Tabulated;
pub(crate) use truth::Truth;

use crate::data::{BATCH_ROWS, Batch, Column, Data, mask};
use crate::meter::Meter;
use crate::query::Query;

pub(crate) struct Computed {
    whole: Vectorised,
    /// The largest parts that read one column and cannot be compiled, each under an id of its own.
    parts: Vec<(ColumnId, Tabulated)>,
    /// The whole, with those ids in place of the parts.
    rest: Vectorised,
    /// Present if `rest` is worth compiling.
    site: Option<Site>,
}

/// An expression and its evaluator, which is made only if some batch needs it.
struct Vectorised {
    query: Arc<Query>,
    expr: Expr,
    evaluator: OnceLock<Result<Evaluator>>,
}

/// The value of an expression that reads no column.
pub(crate) fn constant(query: &Query, expr: &Expr) -> Result<Value> {
    if let Some(value) = expr.as_literal() {
        return Ok(value.clone());
    }
    let no_column = |id| unreachable!("a constant reads {id:?}");
    Ok(column::value_at(&Evaluator::new(expr, &query.context)?.evaluate(1, &no_column)?, 0))
}

/// Stand-ins for `column` that are equal and ordered as its values are.
pub(crate) fn comparable_column(column: Column, ty: &Type) -> Result<Column> {
    if compares_as_stored(ty) { Ok(column) } else { Ok(comparable(&column.array(), ty)?.into()) }
}

impl Computed {
    pub fn new(query: &Arc<Query>, meter: &Meter, expr: &Expr) -> Computed {
        let (mut rest, mut parts) = (expr.clone(), Vec::new());
        extract_parts(query, &mut rest, &mut parts);
        let is_worth_compiling = is_compilable(&rest) && !rest.children().is_empty();
        let label =
            if expr.ty == Type::Bool { "Rows through compiled filter" } else { "Rows through compiled arithmetic" };
        Computed {
            site: is_worth_compiling.then(|| Site::new(query, meter, label)),
            whole: Vectorised::new(query, expr.clone()),
            rest: Vectorised::new(query, rest),
            parts,
        }
    }

    pub fn all<'a>(query: &Arc<Query>, meter: &Meter, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Computed> {
        exprs.into_iter().map(|expr| Computed::new(query, meter, expr)).collect()
    }

    pub fn arrays(all: &[Computed], batch: &Batch) -> Result<Vec<ArrayRef>> {
        all.iter().map(|computed| Ok(computed.column(batch)?.array())).collect()
    }

    pub fn expr(&self) -> &Expr {
        &self.whole.expr
    }

    pub fn column(&self, batch: &Batch) -> Result<Column> {
        let mut batch = Cow::Borrowed(batch);
        let remaining = self.remaining(&mut batch);
        match self.compiled(remaining, &batch)? {
            Some(data) => Ok(data.into()),
            None => remaining.column(&batch),
        }
    }

    pub fn comparable(&self, batch: &Batch) -> Result<Column> {
        comparable_column(self.column(batch)?, &self.expr().ty)
    }

    /// Clears `mask` where a boolean expression is not true.
    pub fn keep_true(&self, batch: &Batch, mask: &mut [u8]) -> Result<()> {
        let mut batch = Cow::Borrowed(batch);
        let remaining = self.remaining(&mut batch);
        if let Some(data) = self.compiled(remaining, &batch)? {
            keep_true(&data, mask);
            return Ok(());
        }
        for (index, mask) in mask.chunks_mut(BATCH_ROWS).enumerate() {
            keep_true(&remaining.column(&batch.slice(index * BATCH_ROWS, mask.len()))?.data(), mask);
        }
        Ok(())
    }

    /// Adds the parts to `batch` if all of them can be looked up, and gives what is left to compute.
    pub fn simplified(&self, batch: &mut Cow<Batch>) -> &Expr {
        &self.remaining(batch).expr
    }

    /// The one part, if it is the whole expression.
    fn as_tabulated(&self) -> Option<&Tabulated> {
        self.parts.first().filter(|_| self.rest.expr.as_column().is_some()).map(|(_, part)| part)
    }

    fn remaining(&self, batch: &mut Cow<Batch>) -> &Vectorised {
        let looked_up = self.parts.iter().map(|(id, part)| Some((*id, part.column(batch.column(part.input))?)));
        let Some(looked_up) = looked_up.collect::<Option<Vec<_>>>() else { return &self.whole };
        if !looked_up.is_empty() {
            batch.to_mut().columns.extend(looked_up);
        }
        &self.rest
    }

    fn compiled(&self, remaining: &Vectorised, batch: &Batch) -> Result<Option<Data>> {
        let Some(site) = self.site.as_ref().filter(|site| site.is_wanted(batch.rows)) else { return Ok(None) };
        let mut program = Program::new(batch);
        let Some(term) = program.lower(&remaining.expr) else { return Ok(None) };
        Ok(program.store(site, term)?.map(|ints| Data::Ints(ints, remaining.expr.ty.layout())))
    }
}

fn keep_true(truth: &Data, mask: &mut [u8]) {
    match truth {
        Data::Ints(ints, _) => mask::keep_between(ints, 1, 1, mask),
        other => mask::keep_true(other.to_array().as_boolean(), mask),
    }
}

fn extract_parts(query: &Arc<Query>, expr: &mut Expr, parts: &mut Vec<(ColumnId, Tabulated)>) {
    if expr.children().is_empty() || is_compilable(expr) {
        return;
    }
    let Some(part) = Tabulated::new(query, expr) else {
        return expr.children_mut().into_iter().for_each(|child| extract_parts(query, child, parts));
    };
    let known = parts.iter().find(|(_, known)| known.expr() == expr).map(|(id, _)| *id);
    expr.kind = ExprKind::Column(known.unwrap_or_else(|| parts.push_mut((query.scratch_id(), part)).0));
}

impl Vectorised {
    fn new(query: &Arc<Query>, expr: Expr) -> Vectorised {
        Vectorised { query: query.clone(), expr, evaluator: OnceLock::new() }
    }

    fn column(&self, batch: &Batch) -> Result<Column> {
        match &self.expr.kind {
            ExprKind::Column(id) => Ok(batch.column(*id).clone()),
            ExprKind::Literal(value) => Ok(Data::constant(value, &self.expr.ty, batch.rows).into()),
            _ => {
                let arrays: Vec<_> = batch.columns.iter().map(|_| std::cell::OnceCell::new()).collect();
                let array = |id| {
                    let index = batch.position(id);
                    ArrayRef::clone(arrays[index].get_or_init(|| batch.columns[index].1.array()))
                };
                Ok(self.evaluate(batch.rows, &array)?.into())
            }
        }
    }

    fn evaluate(&self, rows: usize, column: &dyn Fn(ColumnId) -> ArrayRef) -> Result<ArrayRef> {
        let evaluator = self.evaluator.get_or_init(|| Evaluator::new(&self.expr, &self.query.context));
        evaluator.as_ref().map_err(Clone::clone)?.evaluate(rows, column)
    }
}
