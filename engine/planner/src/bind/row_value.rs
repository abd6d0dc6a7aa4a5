//! Expressions over one row of a table: defaults, checks and the like. They are evaluated without a plan.

use std::sync::Arc;

use oribi_functions::{Column, ColumnId, Context, Expr, ExprKind};
use oribi_snapshot::{StoredSql, TableColumn};
use oribi_types::{Result, Type, bail};

use super::scope::{Clause, Range};
use super::{Attribute, Binder, Catalog, Operand};
use crate::sql::{ast, parse_expression};

type BindSyntax<'a> = dyn Fn(&mut Binder, &ast::Expr) -> Result<Expr> + 'a;

/// The columns that an expression may read. In the result, each has its position for its id.
pub struct Row<'a> {
    pub table: &'a str,
    pub columns: &'a [TableColumn],
    pub catalog: &'a dyn Catalog,
    pub context: &'a Arc<dyn Context>,
}

impl<'a> Row<'a> {
    /// For an expression that reads no column.
    pub fn empty(catalog: &'a dyn Catalog, context: &'a Arc<dyn Context>) -> Self {
        Row { table: "", columns: &[], catalog, context }
    }

    pub fn condition(&self, condition: &ast::Expr, clause: &str) -> Result<Expr> {
        self.bind(clause, &|binder| binder.condition(condition, clause))
    }

    /// A value for `column`, of type `ty`.
    pub fn value(&self, value: &ast::Expr, column: &str, ty: &Type, clause: &str) -> Result<Expr> {
        self.bind(clause, &|binder| binder.column_value(value, column, ty))
    }

    /// The row's column at `index` as a value for `column`, of type `ty`.
    pub fn assigned(&self, index: usize, column: &str, ty: &Type) -> Result<Expr> {
        let expr = Column { id: ColumnId(index as u32), ty: self.columns[index].ty.clone() }.expr();
        let assign = |binder: &mut Binder| {
            binder.assign(Operand { expr: expr.clone(), at: 1 }, ty, &format_args!("column \"{column}\""))
        };
        self.bind("an assignment", &assign).map_err(oribi_types::Error::without_position)
    }

    /// The default of a column, if it has one.
    pub fn default(&self, column: &oribi_snapshot::Column) -> Result<Option<Expr>> {
        let assign = |binder: &mut Binder, value: &ast::Expr| binder.column_value(value, &column.name, &column.ty);
        column.default.as_ref().map(|default| self.stored(default, "DEFAULT", &assign)).transpose()
    }

    pub fn check(&self, condition: &StoredSql) -> Result<Expr> {
        self.stored(condition, "CHECK", &|binder, condition| binder.condition(condition, "CHECK"))
    }

    fn stored(&self, sql: &StoredSql, clause: &str, bind: &BindSyntax) -> Result<Expr> {
        let bound = self.bind(clause, &|binder| {
            binder.scope.style.clone_from(&sql.style);
            bind(binder, &parse_expression(&sql.text)?)
        });
        bound.map_err(oribi_types::Error::without_position)
    }

    /// `value`, rounded as the type of `column` was declared to.
    pub fn rounded(&self, value: Expr, column: &oribi_snapshot::Column) -> Result<Expr> {
        let Some(declared) = &column.rounding else { return Ok(value) };
        let cast = parse_expression(&format!("CAST(value AS {declared})"))?;
        let mut binder = Binder::new(self.catalog, &[], self.context);
        let rounded = binder.in_level(Clause::Row, |binder| {
            binder.level().ranges.push(Range::new("", vec![Attribute::new("value", value)]));
            binder.expr(&cast)
        })?;
        Ok(rounded.cast(&column.ty))
    }

    fn bind(&self, clause: &str, bind: &dyn Fn(&mut Binder) -> Result<Expr>) -> Result<Expr> {
        let mut binder = Binder::new(self.catalog, &[], self.context);
        let mut attribute = |column: &TableColumn| {
            Attribute::new(&column.name, binder.new_column(&column.name, column.ty.clone()).expr())
        };
        let range = Range::new(self.table, self.columns.iter().map(&mut attribute).collect());
        let expr = binder.in_level(Clause::Row, |binder| {
            binder.level().ranges.push(range);
            bind(binder)
        })?;
        if !binder.parameters.is_empty() {
            bail!(UndefinedParameter, "there is no parameter ${}", binder.parameters.len());
        } else if binder.is_deferred(&expr) {
            bail!(FeatureNotSupported, "cannot use subquery in {clause} expression");
        }
        Ok(expr)
    }
}

impl Binder<'_> {
    fn column_value(&mut self, value: &ast::Expr, column: &str, ty: &Type) -> Result<Expr> {
        let value = self.operand(value)?;
        self.assign(value, ty, &format_args!("column \"{column}\""))
    }
}

pub fn renumber(expr: &mut Expr, new_id: &dyn Fn(ColumnId) -> ColumnId) {
    match &mut expr.kind {
        ExprKind::Column(id) => *id = new_id(*id),
        _ => expr.children_mut().into_iter().for_each(|child| renumber(child, new_id)),
    }
}
