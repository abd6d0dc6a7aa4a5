//! `WITH` and `WITH RECURSIVE`.

use oribi_types::{Error, Result, Type, bail, error};

use super::coerce::base;
use super::common_type::{check_comparable, conclude};
use super::query::Tail;
use super::scope::{Range, Used};
use super::set_operation::Inputs;
use super::traversal::Traversal;
use super::{At, Attribute, Binder, Rows, limits, literal, syntax, traversal};
use crate::plan::{Branch, Node, Plan, SharedId};
use crate::sql::ast::{self, SetExpr};
use crate::sql::{self, fold};

pub struct Cte {
    name: String,
    id: SharedId,
    /// Its columns; only their names, types and origins count.
    attributes: Vec<Attribute>,
    state: State,
    materialized: bool,

    references: usize,
    /// How many of the last columns come from `SEARCH` and `CYCLE`.
    added: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// A later item of `WITH RECURSIVE`, which must be bound before those that refer to it.
    Unbound,
    /// Its non-recursive term is being bound.
    Seeding,
    Recursing,
    Bound,
}

fn renamed(attributes: Vec<Attribute>, alias: &ast::TableAlias) -> Result<Vec<Attribute>> {
    Ok(Range::new("", attributes).aliased(Some(alias)).at(sql::position(alias.name.span))?.attributes)
}

fn type_mismatch(name: &str, index: usize, seed: &Type, overall: &Type) -> Error {
    let problem = format!("column {} has type {seed} in non-recursive term but type {overall} overall", index + 1);
    let hint = "Cast the output of the non-recursive term to the correct type.";
    error!(DatatypeMismatch, "recursive query \"{name}\" {problem}").with_hint(hint)
}

/// A length or scale that the seed declares must hold for every round. A computed decimal declares none.
fn check_modifiers(alias: &ast::TableAlias, syntax: &SetExpr, seed: &Rows, step: &Rows) -> Result<()> {
    for (index, (first, next)) in seed.attributes.iter().zip(&step.attributes).enumerate() {
        let (ty, is_declared) = (&first.expr.ty, first.origin.is_some() || syntax::is_cast_column(syntax, index));
        if is_declared && ty.modifier() >= 0 && ty.modifier() != next.expr.ty.modifier() {
            return Err(type_mismatch(&fold(&alias.name), index, ty, &base(ty)));
        }
    }
    Ok(())
}

fn forbid_clauses(clauses: &[ast::Cte]) -> Result<()> {
    match clauses.first() {
        Some(clause) => {
            Err(error!(SyntaxError, "WITH query is not recursive").at(sql::position(clause.alias.name.span)))
        }
        None => Ok(()),
    }
}

impl Binder<'_> {
    pub(super) fn cte_references(&self) -> Vec<usize> {
        self.scope.ctes.iter().map(|cte| cte.references).collect()
    }

    pub(super) fn restore_cte_references(&mut self, references: Vec<usize>) {
        self.scope.ctes.iter_mut().zip(references).for_each(|(cte, count)| cte.references = count);
    }

    /// Binds `body` with the queries of `with` in scope. Those that nothing reads are checked and dropped.
    pub(super) fn with_ctes(
        &mut self,
        with: Option<&ast::With>,
        body: &mut dyn FnMut(&mut Self) -> Result<Rows>,
    ) -> Result<Rows> {
        let Some(with) = with else { return body(self) };
        let first = self.scope.ctes.len();
        let bound = self.define_ctes(with).and_then(|definitions| Ok((definitions, body(self)?)));
        let ctes = self.scope.ctes.split_off(first);
        let (definitions, mut rows) = bound?;
        for (index, definition) in definitions.into_iter().rev() {
            let Cte { id, references, materialized, .. } = ctes[index - first];
            if references > 0 {
                rows.plan =
                    Node::With { id, definition: Box::new(definition), body: Box::new(rows.plan), materialized }.into();
            }
        }
        Ok(rows)
    }

    /// The definitions in an order in which each reads only earlier ones, with their indexes in the scope.
    fn define_ctes(&mut self, with: &ast::With) -> Result<Vec<(usize, Branch)>> {
        limits::check_depth(with.cte_tables.len())?;
        let first = self.scope.ctes.len();
        let mut definitions = Vec::new();
        let items: Vec<&[ast::Cte]> = with.cte_tables.chunk_by(|_, next| traversal::is_clause(next)).collect();
        for (index, (item, clauses)) in items.iter().filter_map(|item| item.split_first()).enumerate() {
            let name = fold(&item.alias.name);
            if self.scope.ctes[first..].iter().any(|cte| cte.name == name) {
                let duplicate = error!(DuplicateAlias, "WITH query name \"{name}\" specified more than once");
                return Err(duplicate.at(sql::position(item.alias.name.span)));
            }
            let rows = if with.recursive { None } else { Some(self.plain_cte(item, clauses)?) };
            self.scope.ctes.push(Cte {
                name,
                id: self.ids.shared(),
                attributes: Vec::new(),
                state: State::Unbound,
                materialized: matches!(item.materialized, Some(ast::CteAsMaterialized::Materialized)),
                references: 0,
                added: 0,
            });
            if let Some(rows) = rows {
                definitions.push(self.publish(first + index, rows, item)?);
            }
        }
        // Each attempt that meets an unbound query is dropped, and made again after that one.
        let mut pending: Vec<usize> =
            if with.recursive { (first..self.scope.ctes.len()).rev().collect() } else { Vec::new() };
        let mut waiting = Vec::new();
        while let Some(index) = pending.pop() {
            if self.scope.ctes[index].state == State::Bound {
                continue;
            }
            let (item, uses) = (&items[index - first][0], self.uses.len());
            let attempt = self.recursive_cte(index, item, &items[index - first][1..]);
            let is_awaited = |other: &usize| {
                self.scope.ctes[*other].state == State::Unbound && self.scope.ctes[*other].references > 0
            };
            match (attempt, (first..self.scope.ctes.len()).find(is_awaited)) {
                (Ok(rows), _) => definitions.push(self.publish(index, rows, item)?),
                (Err(mutual), Some(awaited)) if waiting.contains(&awaited) => return Err(mutual),
                (Err(_), Some(awaited)) => {
                    self.uses.truncate(uses);
                    self.scope.ctes[awaited].references = 0;
                    (self.scope.ctes[index].state, self.scope.ctes[index].references) = (State::Unbound, 0);
                    waiting.push(index);
                    pending.extend([index, awaited]);
                }
                (Err(error), None) => return Err(error),
            }
        }
        Ok(definitions)
    }

    fn publish(&mut self, index: usize, Rows { plan, attributes }: Rows, item: &ast::Cte) -> Result<(usize, Branch)> {
        let branch = self.query_branch(plan, attributes.iter().map(|attribute| attribute.expr.clone()).collect())?;
        let cte = &mut self.scope.ctes[index];
        (cte.attributes, cte.state, cte.references) = (renamed(attributes, &item.alias)?, State::Bound, 0);
        Ok((index, branch))
    }

    fn plain_cte(&mut self, item: &ast::Cte, clauses: &[ast::Cte]) -> Result<Rows> {
        forbid_clauses(clauses)?;
        self.query(&item.query)
    }

    /// `clauses` are its `SEARCH` and `CYCLE`.
    fn recursive_cte(&mut self, index: usize, item: &ast::Cte, clauses: &[ast::Cte]) -> Result<Rows> {
        self.scope.ctes[index].state = State::Seeding;
        let mut query = &*item.query;
        let mut tail = Tail::default().with(query)?;
        while let (SetExpr::Query(inner), None) = (&*query.body, &query.with) {
            (query, tail) = (inner, tail.with(inner)?);
        }
        let SetExpr::SetOperation { left, op: ast::SetOperator::Union, set_quantifier, right } = &*query.body else {
            return self.plain_cte(item, clauses);
        };
        let distinct = *set_quantifier != ast::SetQuantifier::All;
        self.with_ctes(query.with.as_ref(), &mut |binder| {
            let mut seed = binder.set_input(left)?;
            let traversals = binder.begin_recursion(index, &mut seed, &item.alias, clauses)?;
            let step_tail = Tail { keeps_unknowns: true, carries_recursion: !clauses.is_empty(), ..Tail::default() };
            let (step, at) = (binder.body(right, step_tail)?, syntax::query_position(right));
            if binder.scope.ctes[index].references == 0 {
                forbid_clauses(clauses)?;
            } else if !clauses.is_empty()
                && step.attributes.len() + binder.scope.ctes[index].added == seed.attributes.len()
            {
                return Err(Error::unsupported(
                    "SEARCH or CYCLE with a recursive reference below the top level of its SELECT",
                ));
            }
            if binder.scope.ctes[index].references > 0 {
                check_modifiers(&item.alias, left, &seed, &step).at(syntax::query_position(left))?;
            }
            let mut inputs = Inputs::new(seed, syntax::query_position(left));
            inputs.add(step, "UNION", at).at(at)?;
            if binder.scope.ctes[index].references == 0 {
                let rows = binder.union(inputs, distinct)?;
                return binder.ordered(rows, tail, false);
            }
            if !tail.is_empty() {
                return Err(Error::unsupported("ORDER BY, LIMIT or OFFSET in a recursive query").at(at));
            }
            binder.recursion(index, inputs, &traversals, distinct).at(syntax::query_position(left))
        })
    }

    /// Lets the query be read, with the columns of its `seed`, to which this adds those of `clauses`.
    fn begin_recursion(
        &mut self,
        index: usize,
        seed: &mut Rows,
        alias: &ast::TableAlias,
        clauses: &[ast::Cte],
    ) -> Result<Vec<Traversal>> {
        // The rounds may each have a scale or a length of their own.
        let field = |Attribute { name, expr, .. }: &Attribute| {
            Attribute::new(name, literal::null(conclude(expr.ty.clone(), true)))
        };
        let mut attributes = renamed(seed.attributes.iter().map(field).collect(), alias)?;
        let columns: Vec<_> = attributes.iter().map(|attribute| attribute.expr.clone()).collect();
        let traversals = self.traversals(clauses, &attributes)?;
        for traversal in &traversals {
            attributes.extend(traversal.start(&columns)?);
        }
        seed.attributes.extend_from_slice(&attributes[columns.len()..]);
        let cte = &mut self.scope.ctes[index];
        (cte.added, cte.attributes, cte.state) = (attributes.len() - columns.len(), attributes, State::Recursing);
        Ok(traversals)
    }

    fn recursion(
        &mut self,
        index: usize,
        mut inputs: Inputs,
        traversals: &[Traversal],
        distinct: bool,
    ) -> Result<Rows> {
        let Cte { name, id, attributes, .. } = &mut self.scope.ctes[index];
        // The rounds keep the id, and the finished query takes another.
        let id = std::mem::replace(id, self.ids.shared());
        let types: Vec<Type> = attributes.iter().map(|attribute| attribute.expr.ty.clone()).collect();
        for (number, (seed, overall)) in types.iter().zip(&inputs.types).enumerate() {
            if seed.oid() != overall.oid() {
                return Err(type_mismatch(name, number, &base(seed), &base(overall)));
            }
            if distinct {
                check_comparable(seed, "equality")?;
            }
        }
        inputs.types = types;
        let (mut branches, fields) = self.branches(inputs)?;
        let [seed, step] = self.traverse(traversals, [branches.remove(0), branches.remove(0)], &fields)?.map(Box::new);
        let (columns, attributes) = self.fresh_columns(fields);
        Ok(Rows { plan: Node::Recursive { id, seed, step, distinct, columns }.into(), attributes })
    }

    /// Reads the `WITH` query called `name`, if there is one.
    pub(super) fn cte_range(&mut self, name: &str, at: usize) -> Result<Option<(Plan, Range)>> {
        let Some(cte) = self.scope.ctes.iter_mut().rfind(|cte| cte.name == name) else { return Ok(None) };
        cte.references += 1;
        let (id, state, added, mut attributes) = (cte.id, cte.state, cte.added, cte.attributes.clone());
        match state {
            State::Unbound => return Err(Error::unsupported("mutual recursion between WITH items")),
            State::Seeding => bail!(
                InvalidRecursion,
                "recursive query \"{name}\" does not have the form non-recursive-term UNION [ALL] recursive-term"
            ),
            State::Recursing if cte.references > 1 => {
                bail!(InvalidRecursion, "recursive reference to query \"{name}\" must not appear more than once")
            }
            State::Recursing => self.record(Used::Recursion(id), at),
            State::Bound => {}
        }
        let read = |attribute: &mut Attribute| {
            let column = self.column_for(&attribute.name, &attribute.expr);
            attribute.expr = column.expr();
            column
        };
        let columns = attributes.iter_mut().map(read).enumerate().collect();
        let is_recursion = state == State::Recursing;
        let range = Range {
            is_recursion,
            pseudo_columns: if is_recursion { added } else { 0 },
            ..Range::new(name, attributes)
        };
        Ok(Some((Node::Shared { id, columns }.into(), range)))
    }

    /// Fails if a recursive query that is being bound is among `uses`.
    pub(super) fn forbid_recursion(&self, uses: std::ops::Range<usize>, place: &str) -> Result<()> {
        for cte in self.scope.ctes.iter().filter(|cte| cte.state == State::Recursing) {
            if let Some(found) = self.uses[uses.start..uses.end.min(self.uses.len())]
                .iter()
                .find(|found| found.what == Used::Recursion(cte.id))
            {
                return Err(error!(
                    InvalidRecursion,
                    "recursive reference to query \"{}\" must not appear {place}", cte.name
                )
                .at(found.at));
            }
        }
        Ok(())
    }
}
