//! Resolves names and types, and turns a syntax tree into a [`Plan`](crate::plan::Plan).
//!
//! This is the only place that knows PostgreSQL's rules for names, `unknown` literals, parameters, overloads and
//! implicit casts. After it, columns are ids and every cast is explicit.
//!
//! Expressions are bound against the `FROM` clause (`scope`). Whatever an expression cannot compute by itself,
//! such as a subquery or a window call, stands in it as a new column, and the operator that gives that column is
//! added to the plan just before its first use (`deferred`). Aggregates are columns too; once a `SELECT` turns out
//! to be grouped, its expressions are rewritten to read the groups (`group`).

mod absent;
mod aggregate;
mod call;
mod catalog;
mod coerce;
mod common_type;
mod conditional;
mod container;
mod cte;
mod deferred;
mod expr;
mod from;
mod group;
mod guard;
mod in_list;
mod inline;
mod join;
mod json_record;
mod limit;
mod limits;
mod literal;
mod name;
mod order;
mod overload;
mod predicate;
mod query;
mod regroup;
mod routine;
mod row_value;
mod rows;
mod scope;
mod select;
mod set_operation;
mod subquery;
mod syntax;
mod table_function;
mod traversal;
mod twins;
mod type_name;
mod vector;
mod window;
mod write;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use oribi_functions::{ColumnId, Context, Evaluator, Expr};
use oribi_snapshot::Oid;
use oribi_types::{Result, Type, Value, column};

pub use catalog::{Catalog, Relation, RelationKind, SqlFunction};
pub use row_value::{Row, renumber};
pub use rows::{Attribute, Rows};
pub use type_name::{named_type, rounds};
pub use write::{BoundWrite, Target, WriteLayout, bind_stored, bind_write, column_positions, whole_table};

use crate::plan::{Branch, Ids};
use crate::sql::ast;
use deferred::Deferred;
use scope::{Clause, Scope, Use};

#[derive(Clone, Debug)]
pub struct BoundQuery {
    pub root: Branch,
    /// One for each of the root's columns.
    pub fields: Vec<OutputField>,
    pub parameters: Vec<Type>,
    pub ids: Ids,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutputField {
    pub name: String,
    pub ty: Type,
    /// The table and one-based column number, where the field is a plain column.
    pub origin: Option<(Oid, i16)>,
}

/// Binds a query whose rows go to a client. Parameters that are [`Type::Unknown`] or beyond `parameters` take
/// their types from their use.
pub fn bind(
    query: &ast::Query,
    catalog: &dyn Catalog,
    parameters: &[Type],
    context: &Arc<dyn Context>,
) -> Result<BoundQuery> {
    let mut binder = Binder::new(catalog, parameters, context);
    let Rows { plan, mut attributes } = binder.query(query)?;
    for attribute in &mut attributes {
        // No client knows the type of a Parquet struct.
        if binder.stored_records.contains(coerce::innermost(&attribute.expr.ty)) {
            attribute.expr = Expr::call("to_jsonb", vec![attribute.expr.clone()])?;
        } else if binder.is_vector(&attribute.expr) {
            attribute.expr = binder.vector_text(attribute.expr.clone())?;
        }
    }
    binder.bound(Rows { plan, attributes })
}

/// The values of expressions that read no column, such as the arguments of `EXECUTE`, assigned to `types`.
pub fn constants(
    expressions: &[ast::Expr],
    types: &[Type],
    catalog: &dyn Catalog,
    context: &Arc<dyn Context>,
) -> Result<Vec<Value>> {
    let mut binder = Binder::new(catalog, &[], context);
    let constant = |(expression, ty)| {
        let operand = binder.in_level(Clause::Constant, |binder| binder.operand(expression))?;
        let expr = binder.assign(operand, ty, &"parameter")?;
        binder.evaluate(&expr)
    };
    expressions.iter().zip(types).map(constant).collect()
}

/// The state of binding one statement.
pub struct Binder<'a> {
    catalog: &'a dyn Catalog,
    context: &'a Arc<dyn Context>,
    ids: Ids,
    parameters: Vec<Type>,
    scope: Scope,
    /// What the expressions bound so far have referred to, in order.
    uses: Vec<Use>,
    deferred: HashMap<ColumnId, Deferred>,
    /// The types of the structs in the tables that the statement reads.
    stored_records: HashSet<Type>,
    /// The columns that are a [`vector`].
    vectors: HashSet<ColumnId>,
    /// Whether each range gets a [`presence`](scope::Range::presence).
    marks_presence: bool,
    budget: limits::Budget,
}

/// An expression with its position in the statement.
#[derive(Clone)]
struct Operand {
    expr: Expr,
    at: usize,
}

impl<'a> Binder<'a> {
    pub fn new(catalog: &'a dyn Catalog, parameters: &[Type], context: &'a Arc<dyn Context>) -> Self {
        Self {
            catalog,
            context,
            ids: Ids::default(),
            parameters: parameters.to_vec(),
            scope: Scope::default(),
            uses: Vec::new(),
            deferred: HashMap::default(),
            stored_records: HashSet::default(),
            vectors: HashSet::default(),
            marks_presence: false,
            budget: limits::Budget::default(),
        }
    }

    /// The value of an expression that [`is_constant`].
    fn evaluate(&self, expr: &Expr) -> Result<Value> {
        if let Some(value) = expr.as_literal() {
            return Ok(value.clone());
        }
        if !is_constant(expr) {
            return Err(oribi_types::Error::unsupported("a column, parameter or subquery in place of a constant"));
        }
        let array = Evaluator::new(expr, self.context)?.evaluate(1, &|_| unreachable!("a constant reads no column"))?;
        Ok(column::value_at(&array, 0))
    }
}

/// Whether `expr` reads neither columns nor parameters.
fn is_constant(expr: &Expr) -> bool {
    use oribi_functions::ExprKind::{Column, Parameter};
    !matches!(expr.kind, Column(_) | Parameter(_)) && expr.children().into_iter().all(is_constant)
}

trait At {
    /// Gives an error this position, unless it has one.
    fn at(self, position: usize) -> Self;
}

impl<T> At for Result<T> {
    fn at(self, position: usize) -> Self {
        self.map_err(|error| error.at(position))
    }
}
