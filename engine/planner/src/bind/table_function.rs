//! Functions in `FROM`.

use oribi_functions::{ColumnId, Expr, Function, FunctionKind, syntax as build};
use oribi_types::{Error, Result, Type, bail};

use super::call;
use super::routine::{self, Arguments, Resolved, Routine};
use super::scope::{Clause, Range};
use super::select::Targets;
use super::{At, Attribute, Binder, Rows, SqlFunction, deferred, inline, json_record, query, syntax};
use crate::plan::{JoinKind, Node, Plan, SetCall};
use crate::sql::ast::{self, FunctionArg};
use crate::sql::{self, QualifiedName, respell};

/// What one call gives.
enum Source {
    Set(SetCall),
    Value(Expr),
    Query(SqlFunction, Vec<Option<Expr>>),
}

impl Binder<'_> {
    pub(super) fn function_range(
        &mut self,
        name: &ast::ObjectName,
        arguments: &[FunctionArg],
        ordinality: bool,
        alias: Option<&ast::TableAlias>,
    ) -> Result<(Plan, Range)> {
        let at = syntax::name_position(name);
        let name = QualifiedName::of(name).at(at)?;
        if let Some(kind) = json_record::kind(&name.name) {
            return self.json_records(kind, arguments, ordinality, alias).at(at);
        }
        let mut sources = self.in_clause(Clause::FromFunction, |binder| binder.sources(&name, arguments, at)).at(at)?;
        let label = sources[0].0.clone();
        let (plan, mut attributes, is_scalar) = match (sources.len(), ordinality) {
            (1, false) => self.single_source(sources.remove(0))?,
            _ => self.side_by_side(sources, ordinality).at(at)?,
        };
        // A function without named columns takes the name of its range.
        if let (true, Some(alias)) = (is_scalar && attributes[0].name == label, alias) {
            attributes[0].name = sql::fold(&alias.name);
        }
        Ok((plan, Range { is_scalar: is_scalar && !ordinality, ..Range::new(label, attributes) }.aliased(alias)?))
    }

    /// The calls of one item, each with its name: `ROWS FROM` and `unnest` may have several.
    fn sources(&mut self, name: &QualifiedName, list: &[FunctionArg], at: usize) -> Result<Vec<(String, Source)>> {
        let label = name.name.clone();
        let expressions = || {
            list.iter().map(|argument| match argument {
                FunctionArg::Unnamed(argument) => call::expression(argument),
                _ => bail!(SyntaxError, "{} takes no named arguments", name.name.to_uppercase()),
            })
        };
        match name.name.as_str() {
            respell::ROWS_FROM if !list.is_empty() => {
                let mut sources = Vec::new();
                for item in expressions() {
                    let call = match item? {
                        ast::Expr::Function(call) if sql::value_function(syntax::keyword(call)).is_none() => call,
                        value if matches!(value, ast::Expr::Function(_)) || syntax::after("cast", value).is_some() => {
                            sources.push((syntax::column_name(value), Source::Value(self.expr(value)?)));
                            continue;
                        }
                        _ => bail!(SyntaxError, "ROWS FROM takes only function calls"),
                    };
                    if call.over.is_some() || call::aggregate_clause(call).is_some() {
                        bail!(SyntaxError, "ROWS FROM takes only plain function calls");
                    }
                    sources.extend(self.sources(&QualifiedName::of(&call.name)?, call::argument_list(call), at)?);
                }
                Ok(sources)
            }
            "unnest" if list.len() > 1 => {
                let each = list.chunks(1).map(|array| self.sources(name, array, at));
                Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
            }
            "coalesce" | "nullif" | "greatest" | "least" => {
                let value = self.conditional(&name.name, &expressions().collect::<Result<Vec<_>>>()?, at)?;
                Ok(vec![(label, Source::Value(value))])
            }
            _ => {
                let arguments: Arguments = self.arguments(list)?;
                let source = match self.resolve(name, arguments)? {
                    Resolved { routine: Routine::Builtin(function), arguments }
                        if function.kind() != FunctionKind::Scalar =>
                    {
                        match function.kind() {
                            FunctionKind::Set => {
                                Source::Set(self.set_call(function, routine::complete(function, arguments))?)
                            }
                            FunctionKind::Window => {
                                bail!(WrongObjectType, "window function {name} requires an OVER clause")
                            }
                            _ => bail!(GroupingError, "aggregate functions are not allowed in functions in FROM"),
                        }
                    }
                    Resolved { routine: Routine::Sql(function), arguments } if function.returns_set => {
                        Source::Query(function, arguments)
                    }
                    scalar => Source::Value(self.invoke(scalar, at)?),
                };
                Ok(vec![(label, source)])
            }
        }
    }

    /// The rows of one call, their columns, and whether that is one plain value.
    fn single_source(&mut self, (name, source): (String, Source)) -> Result<(Plan, Vec<Attribute>, bool)> {
        let (plan, attributes) = match source {
            Source::Set(_) => return self.side_by_side(vec![(name, source)], false),
            Source::Value(value) => (query::one_row(), vec![Attribute::new(&name, value)]),
            Source::Query(function, arguments) => {
                let (Rows { plan, mut attributes }, arguments) = self.function_body(&function, arguments)?;
                let mut caller = self.supply(query::one_row(), &arguments)?;
                if function.strict {
                    caller = self.keep(caller, inline::all_present(&arguments))?;
                }
                if !matches!(function.result, Type::Record(_)) {
                    attributes[0].name = name;
                }
                (deferred::join(JoinKind::Inner, caller, plan, Vec::new(), true), attributes)
            }
        };
        let mut targets = Targets::of(attributes);
        let plan = self.project(plan, &mut targets, false)?;
        let (attributes, is_scalar) = self.spread_record(targets.into_attributes())?;
        Ok((plan, attributes, is_scalar))
    }

    /// A function that gives one record gives its fields as columns.
    fn spread_record(&mut self, attributes: Vec<Attribute>) -> Result<(Vec<Attribute>, bool)> {
        match &attributes[..] {
            [Attribute { expr, .. }] if matches!(expr.ty, Type::Record(_)) => Ok((self.fields(expr)?, false)),
            others => Ok((attributes.clone(), others.len() == 1)),
        }
    }

    fn side_by_side(
        &mut self,
        sources: Vec<(String, Source)>,
        ordinality: bool,
    ) -> Result<(Plan, Vec<Attribute>, bool)> {
        let (mut calls, mut attributes, mut is_scalar) = (Vec::new(), Vec::new(), sources.len() == 1);
        for (name, source) in sources {
            let (call, renamed) = match source {
                Source::Set(call) => (call, None),
                Source::Value(value) if !matches!(value.ty, Type::Array(_)) => {
                    let array = build::array(vec![value.clone()], value.ty)?;
                    (
                        self.set_call(Function::find("unnest", std::slice::from_ref(&array.ty))?, vec![array])?,
                        Some(name),
                    )
                }
                _ => return Err(Error::unsupported(format!("{name} in ROWS FROM or WITH ORDINALITY"))),
            };
            let attribute = |column: &oribi_functions::Column| {
                Attribute::new(renamed.as_deref().unwrap_or(self.ids.name(column.id)), column.expr())
            };
            let (columns, is_one_value) = self.spread_record(call.columns.iter().map(attribute).collect())?;
            attributes.extend(columns);
            is_scalar &= is_one_value;
            calls.push(call);
        }
        let ordinality = ordinality.then(|| self.new_column("ordinality", Type::Int8));
        attributes.extend(ordinality.iter().map(|column| Attribute::new("ordinality", column.expr())));
        Ok((self.set_rows(calls, ordinality.map(|column| column.id))?, attributes, is_scalar))
    }

    /// The rows of set-returning calls, side by side.
    pub(super) fn set_rows(&mut self, calls: Vec<SetCall>, ordinality: Option<ColumnId>) -> Result<Plan> {
        let input = Box::new(self.supply(query::one_row(), calls.iter().flat_map(|call| &call.arguments))?);
        Ok(Node::Unnest { input, calls, ordinality }.into())
    }
}
