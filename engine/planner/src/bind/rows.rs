//! Rows with named columns, and the steps from which statements that write are bound.

use std::sync::Arc;

use oribi_functions::{Expr, ExprKind};
use oribi_snapshot::{Oid, Table, TableColumn};
use oribi_types::{Result, Type, bail, error};

use super::query::Tail;
use super::scope::{Clause, Level, Range};
use super::{Binder, BoundQuery, Operand, OutputField, limits, literal, syntax};
use crate::plan::{Node, Plan};
use crate::sql::ast;

pub struct Rows {
    pub plan: Plan,
    pub attributes: Vec<Attribute>,
}

/// A named value over the columns of a plan.
#[derive(Clone)]
pub struct Attribute {
    pub name: String,
    pub expr: Expr,
    /// As in [`OutputField`].
    pub origin: Option<(Oid, i16)>,
}

impl Attribute {
    pub fn new(name: impl Into<String>, expr: Expr) -> Self {
        Attribute { name: name.into(), expr, origin: None }
    }
}

/// `$1 IS NULL` takes the type that another use gave the parameter.
fn type_parameters(expr: &mut Expr, types: &[Type]) {
    match expr.kind {
        ExprKind::Parameter(index) => expr.ty = types[index].clone(),
        _ => expr.children_mut().into_iter().for_each(|child| type_parameters(child, types)),
    }
}

impl Binder<'_> {
    /// Ends the statement, with the attributes as its output.
    pub fn bound(mut self, Rows { plan, attributes }: Rows) -> Result<BoundQuery> {
        let split = |Attribute { name, expr, origin }| (OutputField { name, ty: expr.ty.clone(), origin }, expr);
        let (fields, exprs): (_, Vec<Expr>) = attributes.into_iter().map(split).unzip();
        let plan = self.supply(plan, &exprs)?;
        let mut root = self.query_branch(plan, exprs)?;
        limits::check_plan(&root.plan)?;
        if let Some(index) = self.parameters.iter().position(|ty| *ty == Type::Unknown) {
            bail!(IndeterminateDatatype, "could not determine data type of parameter ${}", index + 1);
        }
        if !self.parameters.is_empty() {
            root.plan.walk_mut(&mut |plan| {
                plan.exprs_mut().into_iter().for_each(|expr| type_parameters(expr, &self.parameters))
            });
        }
        Ok(BoundQuery { root, fields, parameters: self.parameters, ids: self.ids })
    }

    /// The source of an `INSERT`, with each of its columns assigned to the next of `columns`. It may have fewer.
    /// `default` gives what `DEFAULT` stands for at each place.
    pub fn query_as(
        &mut self,
        query: &ast::Query,
        columns: &[TableColumn],
        default: &dyn Fn(&Self, usize) -> Result<Expr>,
    ) -> Result<Rows> {
        let assign = |binder: &mut Self, row: Vec<Operand>| -> Result<Vec<Expr>> {
            if let Some(extra) = row.get(columns.len()) {
                return Err(error!(SyntaxError, "INSERT has more expressions than target columns").at(extra.at));
            }
            row.into_iter().zip(columns).map(|(value, column)| binder.store(value, column)).collect()
        };
        if let (ast::SetExpr::Values(values), None, true) =
            (&*query.body, &query.with, Tail::default().with(query)?.is_empty())
        {
            let rows =
                self.value_rows(values, |binder, row| row.iter().map(|cell| binder.value_or_default(cell)).collect())?;
            let types = columns.iter().take(rows[0].len()).map(|column| column.ty.clone()).collect();
            let mut rows: Vec<_> = rows.into_iter().map(|row| assign(self, row)).collect::<Result<_>>()?;
            for (row, written) in rows.iter_mut().zip(&values.rows) {
                for (place, _) in
                    written.content.iter().enumerate().filter(|(_, cell)| syntax::placeholder(cell) == Some("default"))
                {
                    row[place] = default(self, place)?;
                }
            }
            return self.rows_of(rows, types);
        }
        let (Rows { plan, attributes }, at) = (self.query_with(query, true)?, syntax::query_position(&query.body));
        let values =
            assign(self, attributes.into_iter().map(|attribute| Operand { expr: attribute.expr, at }).collect())?;
        let attributes =
            columns.iter().zip(values).map(|(column, value)| Attribute::new(&column.name, value)).collect();
        Ok(Rows { plan, attributes })
    }

    /// Brings into scope the table that is to be changed. After its columns come each row's file and position.
    pub fn target(&mut self, table: Arc<Table>, alias: Option<&str>) -> Rows {
        let name = alias.unwrap_or(&table.name).to_owned();
        let mut rows = self.scan(table, alias);
        let ranges = vec![Range::new(name, rows.attributes.clone())];
        self.scope.levels.push(Level { ranges, ..Level::default() });
        if let Node::Scan(scan) = &mut rows.plan.node {
            let identity = ["file", "row"].into_iter().zip(self.row_identity(scan));
            rows.attributes.extend(identity.map(|(name, column)| Attribute::new(name, column)));
        }
        rows
    }

    /// Joins further tables to the [`target`](Self::target).
    pub fn join_from(&mut self, rows: Rows, from: &[ast::TableWithJoins]) -> Result<Rows> {
        Ok(Rows { plan: self.from(Some(rows.plan), from)?, ..rows })
    }

    pub fn filter(&mut self, rows: Rows, predicate: &ast::Expr) -> Result<Rows> {
        let predicate = self.in_clause(Clause::Where, |binder| binder.condition(predicate, "WHERE"))?;
        Ok(Rows { plan: self.keep(rows.plan, predicate)?, ..rows })
    }

    /// A new value for a column of the [`target`](Self::target).
    pub fn assigned(&mut self, value: &ast::Expr, column: &TableColumn) -> Result<Expr> {
        let value = self.in_clause(Clause::Update, |binder| binder.operand(value))?;
        self.store(value, column)
    }

    /// `DEFAULT` is NULL until its column is known.
    fn value_or_default(&mut self, value: &ast::Expr) -> Result<Operand> {
        match syntax::placeholder(value) {
            Some("default") => Ok(Operand { expr: literal::null(Type::Unknown), at: syntax::position(value) }),
            _ => self.operand(value),
        }
    }

    fn store(&mut self, value: Operand, column: &TableColumn) -> Result<Expr> {
        self.assign(value, &column.ty, &format_args!("column \"{}\"", column.name))
    }
}
