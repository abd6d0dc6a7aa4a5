//! `SEARCH` and `CYCLE`, which add columns to a recursive query. Each row's values follow from those of its parent.

use itertools::Itertools;
use oribi_functions::{Column, Comparison, Expr, Function, syntax as build};
use oribi_types::{Result, Type, bail, error};

use super::common_type::check_comparable;
use super::scope::Clause;
use super::{At, Attribute, Binder, conditional, literal, syntax};
use crate::plan::Branch;
use crate::sql::{self, ast, fold, respell};

/// One clause. Its `keys` are the columns, by position, that say which node a row is.
pub struct Traversal {
    keys: Vec<usize>,
    /// The names of the columns that it adds.
    added: Vec<String>,
    kind: Kind,
}

enum Kind {
    /// Adds the path of keys from the root.
    DepthFirst,
    /// Adds a row of the depth and the keys.
    BreadthFirst,
    /// Adds a mark and the path. A row whose keys are on its parent's path is marked `found`, and has no children.
    Cycle { found: Expr, otherwise: Expr },
}

/// Whether this item of `WITH` is really a clause of the one before it.
pub fn is_clause(item: &ast::Cte) -> bool {
    let name = &item.alias.name;
    name.quote_style.is_none()
        && [respell::SEARCH_DEPTH, respell::SEARCH_BREADTH, respell::CYCLE].contains(&name.value.as_str())
}

fn column_name(expr: &ast::Expr) -> Result<String> {
    match expr {
        ast::Expr::Identifier(name) => Ok(fold(name)),
        other => {
            Err(error!(SyntaxError, "SEARCH and CYCLE take only the names of columns").at(syntax::position(other)))
        }
    }
}

impl Traversal {
    fn node(&self, depth: Option<Expr>, columns: &[Expr]) -> Result<Expr> {
        let fields = depth.into_iter().chain(self.keys.iter().map(|key| columns[*key].clone()));
        build::row(fields.enumerate().map(|(index, field)| (format!("f{}", index + 1), field)).collect())
    }

    /// The added columns of a row that has no parent.
    pub fn start(&self, columns: &[Expr]) -> Result<Vec<Attribute>> {
        let path = || self.node(None, columns).and_then(|node| build::array(vec![node.clone()], node.ty));
        let values = match &self.kind {
            Kind::DepthFirst => vec![path()?],
            Kind::BreadthFirst => vec![self.node(Some(literal::bigint(0)), columns)?],
            Kind::Cycle { otherwise, .. } => vec![otherwise.clone(), path()?],
        };
        Ok(self.added.iter().zip(values).map(|(name, value)| Attribute::new(name, value)).collect())
    }

    fn step(&self, columns: &[Expr], parent: &[Expr]) -> Result<Vec<Expr>> {
        let extended = |path: &Expr| Expr::call("array_append", vec![path.clone(), self.node(None, columns)?]);
        Ok(match &self.kind {
            Kind::DepthFirst => vec![extended(&parent[0])?],
            Kind::BreadthFirst => {
                let depth = Expr::call("+", vec![build::field(parent[0].clone(), 0)?, literal::bigint(1)])?;
                vec![self.node(Some(depth), columns)?]
            }
            Kind::Cycle { found, otherwise } => {
                let node = self.node(None, columns)?;
                let equals = Function::find("=", &[node.ty.clone(), node.ty.clone()])?;
                let is_repeated = build::quantified(equals, node, parent[1].clone(), false)?;
                vec![conditional::choose(is_repeated, found.clone(), otherwise.clone()), extended(&parent[1])?]
            }
        })
    }
}

impl Binder<'_> {
    /// Binds the clauses of a query that has these `columns`.
    pub(super) fn traversals(&mut self, clauses: &[ast::Cte], columns: &[Attribute]) -> Result<Vec<Traversal>> {
        let bind = |clause: &ast::Cte| self.traversal(clause, columns).at(sql::position(clause.alias.name.span));
        let traversals = clauses.iter().map(bind).collect::<Result<Vec<_>>>()?;
        let added = traversals.iter().flat_map(|traversal| &traversal.added);
        if let Some(name) = added.chain(columns.iter().map(|column| &column.name).unique()).duplicates().next() {
            bail!(SyntaxError, "column name \"{name}\" of SEARCH or CYCLE is already used in the WITH query");
        }
        Ok(traversals)
    }

    fn traversal(&mut self, clause: &ast::Cte, columns: &[Attribute]) -> Result<Traversal> {
        let rows: Vec<&[ast::Expr]> = match &*clause.query.body {
            ast::SetExpr::Values(values) => values.rows.iter().map(|row| &row.content[..]).collect(),
            _ => Vec::new(),
        };
        let (kind, added) = match (clause.alias.name.value.as_str(), &rows[..]) {
            (respell::SEARCH_DEPTH, [_, [sequence]]) => (Kind::DepthFirst, vec![sequence]),
            (respell::SEARCH_BREADTH, [_, [sequence]]) => (Kind::BreadthFirst, vec![sequence]),
            (respell::CYCLE, [_, [mark], [path]]) => {
                (Kind::Cycle { found: Expr::boolean(true), otherwise: Expr::boolean(false) }, vec![mark, path])
            }
            (respell::CYCLE, [_, [mark, found, otherwise], [path]]) => {
                let marks = self.in_level(Clause::Constant, |binder| binder.operands([found, otherwise]))?;
                let (mut marks, ty) = self.unify(marks, "CYCLE")?;
                check_comparable(&ty, "equality")?;
                (Kind::Cycle { otherwise: marks.remove(1), found: marks.remove(0) }, vec![mark, path])
            }
            _ => bail!(SyntaxError, "syntax error in SEARCH or CYCLE"),
        };
        let mut keys = Vec::new();
        for key in rows[0] {
            let name = column_name(key)?;
            match columns.iter().position(|column| column.name == name) {
                Some(index) if keys.contains(&index) => {
                    bail!(DuplicateColumn, "column \"{name}\" specified more than once")
                }
                Some(index) => keys.push(index),
                None => bail!(SyntaxError, "column \"{name}\" not in WITH query column list"),
            }
        }
        Ok(Traversal { keys, added: added.into_iter().map(column_name).collect::<Result<_>>()?, kind })
    }

    /// Computes the added columns. They are the last of each branch: placeholders in the seed, and in the step the
    /// values of the parent.
    pub(super) fn traverse(
        &mut self,
        traversals: &[Traversal],
        [seed, step]: [Branch; 2],
        fields: &[(String, Type)],
    ) -> Result<[Branch; 2]> {
        if traversals.is_empty() {
            return Ok([seed, step]);
        }
        let read = |branch: &Branch| -> Vec<Expr> {
            branch.columns.iter().zip(fields).map(|(id, (_, ty))| Column { id: *id, ty: ty.clone() }.expr()).collect()
        };
        let width = fields.len() - traversals.iter().map(|traversal| traversal.added.len()).sum::<usize>();
        let (mut first, mut next, mut plan) = (read(&seed), read(&step), step.plan);
        first.truncate(width);
        let mut parents = next.split_off(width).into_iter();
        for traversal in traversals {
            let parent: Vec<Expr> = parents.by_ref().take(traversal.added.len()).collect();
            if let Kind::Cycle { found, .. } = &traversal.kind {
                plan = self.keep(plan, Expr::compare(Comparison::NotEqual, parent[0].clone(), found.clone()))?;
            }
            first.extend(traversal.start(&first)?.into_iter().map(|added| added.expr));
            next.extend(traversal.step(&next, &parent)?);
        }
        Ok([self.branch(seed.plan, first)?, self.branch(plan, next)?])
    }
}
