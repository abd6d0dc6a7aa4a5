//! Functions written in SQL, whose bodies take the place of their calls.

use oribi_functions::{Expr, syntax as build};
use oribi_types::{Error, Result, Type, bail};

use super::deferred::Deferred;
use super::scope::{Clause, Scope};
use super::{Attribute, Binder, Operand, Rows, SqlFunction, conditional, limits, literal, predicate};
use crate::plan::{JoinKind, Node, Plan};
use crate::sql;

impl Binder<'_> {
    /// An argument of the function whose body is being bound.
    pub(super) fn argument(&mut self, index: usize) -> Result<Expr> {
        self.copy(&self.scope.arguments[index].1.clone())
    }

    /// The rows of a function's body, and the arguments that they read.
    pub(super) fn function_body(
        &mut self,
        function: &SqlFunction,
        arguments: Vec<Option<Expr>>,
    ) -> Result<(Rows, Vec<Expr>)> {
        self.catalog.check_execute(function.oid, self.scope.within)?;
        let scope = |arguments| Scope { within: Some(function.oid), arguments, ..Scope::default() };
        let first_default = function.parameters.len() - function.defaults.len();
        let mut named = Vec::new();
        for (index, (argument, (name, ty))) in arguments.into_iter().zip(&function.parameters).enumerate() {
            let value = match argument {
                Some(value) => value,
                None => self.in_body(scope(Vec::new()), |binder| {
                    let default = sql::parse_expression(&function.defaults[index - first_default])?;
                    let default = binder.in_level(Clause::Constant, |binder| binder.operand(&default))?;
                    binder.assign(default, ty, &"parameter")
                })?,
            };
            named.push((name.clone(), self.once(value)));
        }
        let arguments = named.iter().map(|(_, value)| value.clone()).collect();
        let rows = self.in_body(scope(named), |binder| {
            binder.spend(function.sql.len() / 4)?;
            let Rows { plan, attributes } = binder.query_with(&*sql::parse_query(&function.sql)?, true)?;
            Ok(Rows { plan, attributes: binder.returned(attributes, &function.result)? })
        })?;
        Ok((rows, arguments))
    }

    /// Casts the body's columns to the declared result.
    fn returned(&mut self, attributes: Vec<Attribute>, result: &Type) -> Result<Vec<Attribute>> {
        let declared: Vec<(&str, &Type)> = match result {
            Type::Record(fields) => fields.iter().map(|field| (field.name.as_str(), &field.ty)).collect(),
            ty => vec![("", ty)],
        };
        if declared.len() != attributes.len() {
            bail!(InvalidFunctionDefinition, "return type mismatch in function declared to return {result}");
        }
        let cast = |((name, ty), attribute): ((&str, &Type), Attribute)| match self.assign(
            Operand { expr: attribute.expr, at: 1 },
            ty,
            &"the result",
        ) {
            Ok(expr) => Ok(Attribute::new(name, expr)),
            Err(error) => Err(oribi_types::error!(
                InvalidFunctionDefinition,
                "return type mismatch in function declared to return {result}"
            )
            .with_detail(&error.message)),
        };
        declared.into_iter().zip(attributes).map(cast).collect()
    }

    pub(super) fn inline(&mut self, function: &SqlFunction, arguments: Vec<Option<Expr>>, at: usize) -> Result<Expr> {
        let (Rows { plan, mut attributes }, arguments) = self.function_body(function, arguments)?;
        let mut value = match function.result {
            Type::Record(_) => build::row(attributes.into_iter().map(|field| (field.name, field.expr)).collect())?,
            _ => attributes.remove(0).expr,
        };
        if function.returns_set {
            return self.inline_set(function, plan, value, arguments, at);
        }
        if function.strict && !arguments.is_empty() {
            let null = literal::null(value.ty.clone());
            value = conditional::choose(all_present(&arguments), value, null);
        }
        // A body without `FROM` is just an expression.
        if let Node::Project { input, columns } = &plan.node
            && matches!(&input.node, Node::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
        {
            substitute(&mut value, columns);
            self.spend(limits::QUERY_COST)?;
            return Ok(value);
        }
        let first_row: Plan =
            Node::Limit { input: Box::new(plan), offset: None, count: Some(literal::bigint(1)) }.into();
        let column = self.new_column("result", value.ty.clone());
        let plan = Node::Project { input: Box::new(first_row), columns: vec![(column.id, value)] }.into();
        self.deferred.insert(column.id, Deferred::Subquery { kind: JoinKind::Single, plan, arguments });
        Ok(column.expr())
    }

    /// Unnests an array of the body's rows, so that the call runs side by side with other set-returning ones.
    fn inline_set(
        &mut self,
        function: &SqlFunction,
        plan: Plan,
        value: Expr,
        arguments: Vec<Expr>,
        at: usize,
    ) -> Result<Expr> {
        if let Type::Array(_) = value.ty {
            return Err(Error::unsupported("a SQL function that returns a set of arrays, outside FROM,"));
        }
        let filter = function.strict.then(|| all_present(&arguments));
        let array = self.array_of_rows(plan, value, filter, arguments)?;
        self.builtin("unnest", vec![Operand { expr: array, at }])
    }
}

/// Whether a strict function is called at all.
pub fn all_present(arguments: &[Expr]) -> Expr {
    Expr::all(arguments.iter().map(|argument| predicate::not(predicate::is_null(argument.clone()))).collect())
}

fn substitute(expr: &mut Expr, definitions: &[(oribi_functions::ColumnId, Expr)]) {
    match definitions.iter().find(|(id, _)| expr.as_column() == Some(*id)) {
        Some((_, definition)) => *expr = definition.clone(),
        None => expr.children_mut().into_iter().for_each(|child| substitute(child, definitions)),
    }
}
