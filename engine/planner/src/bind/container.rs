//! Arrays and rows: building them, and reaching into them.

use oribi_functions::{Coercion, Expr, Parameter, syntax as build};
use oribi_types::{Result, Type, bail, error};

use super::coerce::{base, can_coerce, innermost, with_innermost};
use super::common_type::common_type;
use super::{At, Attribute, Binder, Operand, call, limits, literal, overload, syntax};
use crate::sql::ast::{self, AccessExpr, Expr as Syntax, Subscript};
use crate::sql::fold;

impl Binder<'_> {
    /// `ARRAY[...]`. Under a cast, `target` is the type to which each element is cast.
    pub(super) fn array(&mut self, items: &[Syntax], target: Option<&Type>) -> Result<Expr> {
        let mut operands = Vec::with_capacity(items.len());
        for item in items {
            let expr = match syntax::after("array", item).unwrap_or(item) {
                Syntax::Array(inner) => self.nested(1, |binder| binder.array(&inner.elem, target))?,
                _ => self.expr(item)?,
            };
            operands.push(Operand { expr, at: syntax::position(item) });
        }
        let inner_array = operands.iter().map(|operand| &operand.expr.ty).find(|ty| matches!(ty, Type::Array(_)));
        let (element, allowed) = match target {
            Some(target) => {
                (inner_array.map_or_else(|| target.clone(), |shape| with_innermost(shape, target)), Coercion::Explicit)
            }
            None if items.is_empty() => {
                let hint = "Explicitly cast to the desired type, for example ARRAY[]::integer[].";
                return Err(error!(IndeterminateDatatype, "cannot determine type of empty array").with_hint(hint));
            }
            None => (common_type(&operands, "ARRAY")?, Coercion::Implicit),
        };
        let elements = operands.into_iter().map(|operand| self.coerce_exactly(operand, &element, allowed));
        build::array(elements.collect::<Result<_>>()?, element)
    }

    /// The fields of `(a, b)`.
    pub(super) fn row_items(&mut self, items: &[Syntax], at: usize) -> Result<Vec<Operand>> {
        if items.is_empty() {
            return Err(error!(SyntaxError, "syntax error at or near \")\"").at(at + 1));
        }
        self.expanded(items)
    }

    /// The fields of `ROW(a, b)`.
    pub(super) fn row_call(&mut self, call: &ast::Function) -> Result<Vec<Operand>> {
        let mut operands = Vec::new();
        for argument in call::plain_arguments(call)? {
            match argument {
                ast::FunctionArgExpr::QualifiedWildcard(path) => {
                    let at = syntax::name_position(path);
                    let columns = self.star(&syntax::name_parts(path), at).at(at)?;
                    operands.extend(columns.into_iter().map(|column| Operand { expr: column.expr, at }));
                }
                other => operands.extend(self.expanded([call::expression(other)?])?),
            }
        }
        Ok(operands)
    }

    /// Binds a list in which `x.*` stands for several items.
    pub(super) fn expanded<'e>(&mut self, items: impl IntoIterator<Item = &'e Syntax>) -> Result<Vec<Operand>> {
        let mut operands = Vec::new();
        for item in items {
            match self.starred(item)? {
                Some(columns) => operands.extend(
                    columns.into_iter().map(|column| Operand { expr: column.expr, at: syntax::position(item) }),
                ),
                None => operands.push(self.operand(item)?),
            }
        }
        limits::check_columns(operands.len())?;
        Ok(operands)
    }

    /// The columns of `item`, if it ends in `.*`.
    pub(super) fn starred(&mut self, item: &Syntax) -> Result<Option<Vec<Attribute>>> {
        match syntax::unparenthesized(item) {
            Syntax::QualifiedWildcard(path, _) => {
                let at = syntax::name_position(path);
                self.star(&syntax::name_parts(path), at).map(Some).at(at)
            }
            Syntax::CompoundFieldAccess { root, access_chain } => match access_chain.split_last() {
                Some((AccessExpr::Dot(Syntax::Wildcard(_)), chain)) => self
                    .access(root, chain)
                    .and_then(|record| self.fields(&record))
                    .map(Some)
                    .at(syntax::position(item)),
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }

    pub(super) fn row(&mut self, items: Vec<Operand>) -> Result<Expr> {
        let field = |(index, item)| Ok((format!("f{}", index + 1), self.resolved(item)?));
        let row = build::row(items.into_iter().enumerate().map(field).collect::<Result<_>>()?)?;
        limits::check_record(&row.ty)?;
        Ok(row)
    }

    pub(super) fn access(&mut self, root: &Syntax, chain: &[AccessExpr]) -> Result<Expr> {
        let root = self.operand(root)?;
        let mut expr = self.resolved(root)?;
        for run in chain.chunk_by(|a, b| matches!((a, b), (AccessExpr::Subscript(_), AccessExpr::Subscript(_)))) {
            expr = match &run[0] {
                AccessExpr::Dot(Syntax::Identifier(name)) => self.field(expr, &fold(name))?,
                AccessExpr::Dot(_) => bail!(FeatureNotSupported, "row expansion via \"*\" is not supported here"),
                AccessExpr::Subscript(_) => {
                    let subscripts = run.iter().filter_map(|access| {
                        if let AccessExpr::Subscript(subscript) = access { Some(subscript) } else { None }
                    });
                    self.subscript(expr, &subscripts.collect::<Vec<_>>())?
                }
            };
        }
        Ok(expr)
    }

    fn subscript(&mut self, container: Expr, subscripts: &[&Subscript]) -> Result<Expr> {
        limits::check_depth(subscripts.len())?;
        let index = |subscript: &&'_ Subscript| matches!(subscript, Subscript::Index { .. });
        let indexes = subscripts
            .iter()
            .filter_map(|subscript| if let Subscript::Index { index } = subscript { Some(index) } else { None });
        let is_vector = self.is_vector(&container);
        match (&container.ty, subscripts.iter().all(index)) {
            (Type::Jsonb, true) => {
                let keys = self.operands(indexes)?;
                keys.into_iter()
                    .try_fold(container, |json, key| Expr::call("jsonb_subscript", vec![json, self.json_key(key)?]))
            }
            (Type::Jsonb, false) => bail!(DatatypeMismatch, "jsonb subscript does not support slices"),
            (Type::Array(_), true) => {
                build::subscript(container, indexes.map(|index| self.index(index, is_vector)).collect::<Result<_>>()?)
            }
            (Type::Array(_), false) => {
                let bounds = |subscript: &&Subscript| match subscript {
                    Subscript::Index { index } => Ok((Some(literal::integer(1)), Some(self.index(index, is_vector)?))),
                    Subscript::Slice { lower_bound, upper_bound, .. } => {
                        let mut bound = |bound: &Option<Syntax>| {
                            bound.as_ref().map(|bound| self.index(bound, is_vector)).transpose()
                        };
                        Ok((bound(lower_bound)?, bound(upper_bound)?))
                    }
                };
                build::slice(container, subscripts.iter().map(bounds).collect::<Result<_>>()?)
            }
            (other, _) => {
                bail!(DatatypeMismatch, "cannot subscript type {other} because it does not support subscripting")
            }
        }
    }

    fn index(&mut self, index: &Syntax, is_from_zero: bool) -> Result<Expr> {
        let index = self.operand(index)?;
        let index = self.require(index, &Type::Int4, "an array subscript")?;
        if is_from_zero { Expr::call("+", vec![index, literal::integer(1)]) } else { Ok(index) }
    }

    fn json_key(&mut self, key: Operand) -> Result<Expr> {
        match [Type::Text, Type::Int4].iter().find(|ty| can_coerce(&key.expr.ty, ty, Coercion::Implicit)) {
            Some(ty) => self.coerce(key, ty, Coercion::Implicit),
            None => Err(error!(DatatypeMismatch, "subscript type {} is not supported", base(&key.expr.ty)).at(key.at)),
        }
    }

    /// `left = ANY (array)` and the like.
    pub(super) fn quantified_array(&mut self, symbol: &str, left: Operand, array: &Syntax, all: bool) -> Result<Expr> {
        let array = self.operand(array)?;
        if !matches!(array.expr.ty, Type::Array(_) | Type::Unknown) {
            bail!(WrongObjectType, "op ANY/ALL (array) requires array on right side");
        }
        let element = Operand { expr: literal::null(innermost(&array.expr.ty).clone()), at: array.at };
        let pair = vec![left, element];
        let operator = overload::operator(symbol, &pair)?;
        if *operator.result() != Parameter::Exact(Type::Bool) {
            bail!(WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean");
        }
        let mut pair = self.pass(operator.parameters(), pair)?;
        let (element, left) = (pair.remove(1).ty, pair.remove(0));
        if let Type::Array(_) = element {
            bail!(UndefinedObject, "could not find array type for data type {element}");
        }
        let array = self.coerce_loosely(array, &Type::array_of(base(&element)), Coercion::Implicit)?;
        build::quantified(operator, left, array, all)
    }
}
