//! Statements that change rows, as queries for the rows to remove and to add.

mod merge;
mod upsert;

use std::ops::Range as Span;
use std::sync::Arc;

use oribi_functions::{Context, Expr};
use oribi_snapshot::{Managed, Object, Snapshot, Table, TableColumn};
use oribi_types::{Error, Result, Type, bail, error};

use super::deferred::extend;
use super::scope::{Clause, Level, Range, Used};
use super::{Attribute, Binder, BoundQuery, Catalog, OutputField, Row, Rows, literal, query};
use crate::plan::Plan;
use crate::sql::ast;
use crate::sql::write::{Action, Assignment, ColumnName, Write};

/// The managed table that a statement changes.
pub struct Target<'a> {
    pub snapshot: &'a Snapshot,
    pub object: &'a Object,
    /// Where the names in its columns' defaults are found.
    pub defaults: &'a dyn Catalog,
}

pub struct BoundWrite {
    pub query: BoundQuery,
    pub layout: WriteLayout,
}

/// What the columns of the query are.
#[derive(Default)]
pub struct WriteLayout {
    /// Whether the first two are the file and position of a row to remove, or NULL.
    pub places: bool,
    /// One that says whether there is a row to add, if not every row of the query has one.
    pub adds: Option<usize>,
    /// The row to add, in the types of [`Managed::input_columns`].
    pub values: Span<usize>,
    pub returning: Span<usize>,
}

impl BoundWrite {
    pub fn returning(&self) -> &[OutputField] {
        &self.query.fields[self.layout.returning.clone()]
    }
}

struct WriteBinder<'a> {
    write: &'a Write,
    target: &'a Target<'a>,
    table: &'a Managed,
    columns: Vec<TableColumn>,
}

/// What a statement does with each of some rows.
struct Effect {
    /// With the old row's columns and then its place, unless the statement only inserts.
    rows: Rows,
    adds: Option<Expr>,
    values: Option<Vec<Expr>>,
}

pub fn bind_write(
    write: &Write,
    target: &Target,
    catalog: &dyn Catalog,
    parameters: &[Type],
    context: &Arc<dyn Context>,
) -> Result<BoundWrite> {
    let table = target.object.as_managed().ok_or_else(|| Error::internal("a write to what is not a managed table"))?;
    let statement = WriteBinder { write, target, table, columns: table.input_columns() };
    let (mut binder, mut layout) = (Binder::new(catalog, parameters, context), WriteLayout::default());
    let rows = binder.with_ctes(write.with.as_ref(), &mut |binder| {
        let effect = statement.effect(binder)?;
        statement.output(binder, effect, &mut layout)
    })?;
    Ok(BoundWrite { query: binder.bound(rows)?, layout })
}

/// Binds a query whose rows are to be stored, so that structs stay structs.
pub fn bind_stored(
    query: &ast::Query,
    catalog: &dyn Catalog,
    parameters: &[Type],
    context: &Arc<dyn Context>,
) -> Result<BoundQuery> {
    let mut binder = Binder::new(catalog, parameters, context);
    let rows = binder.query(query)?;
    binder.bound(rows)
}

/// Every column of a table, after each row's file and position if its `places` are wanted.
pub fn whole_table(
    table: Arc<Table>,
    places: bool,
    catalog: &dyn Catalog,
    context: &Arc<dyn Context>,
) -> Result<BoundQuery> {
    let mut binder = Binder::new(catalog, &[], context);
    let mut rows = if places { binder.target(table, None) } else { binder.scan(table, None) };
    rows.attributes.rotate_right(if places { 2 } else { 0 });
    binder.bound(rows)
}

/// The positions of the named columns, or of all if none is named.
pub fn column_positions<'a>(
    table: &str,
    columns: &[TableColumn],
    names: impl IntoIterator<Item = &'a ColumnName>,
) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for ColumnName { name, position } in names {
        match columns.iter().position(|column| column.name == *name) {
            None => {
                return Err(
                    error!(UndefinedColumn, "column \"{name}\" of relation \"{table}\" does not exist").at(*position)
                );
            }
            Some(index) if positions.contains(&index) => {
                return Err(error!(DuplicateColumn, "column \"{name}\" specified more than once").at(*position));
            }
            Some(index) => positions.push(index),
        }
    }
    Ok(if positions.is_empty() { (0..columns.len()).collect() } else { positions })
}

impl WriteBinder<'_> {
    fn effect(&self, binder: &mut Binder) -> Result<Effect> {
        let (from, filter) = match &self.write.action {
            Action::Insert { columns, source, on_conflict, .. } => {
                let (plan, values) = self.proposed(binder, columns, source.as_deref())?;
                return match on_conflict {
                    Some(on_conflict) => self.upsert(binder, plan, values, on_conflict),
                    None => Ok(self.insert(binder, plan, values)),
                };
            }
            Action::Merge { source, on, clauses } => return self.merge(binder, source, on, clauses),
            Action::Update { from, filter, .. } | Action::Delete { using: from, filter } => (from, filter),
        };
        let rows = self.scan(binder)?;
        let mut rows = binder.hiding(1, |binder| binder.join_from(rows, from))?;
        if let Some(filter) = filter {
            rows = binder.filter(rows, filter)?;
        }
        let values = match &self.write.action {
            Action::Update { assignments, .. } => Some(self.updated(binder, &rows, assignments)?),
            _ => None,
        };
        Ok(Effect { rows, adds: None, values })
    }

    fn scan(&self, binder: &mut Binder) -> Result<Rows> {
        let rows = binder.target(self.target.snapshot.table(self.target.object)?, self.write.alias.as_deref());
        let range = &mut binder.level().ranges[0];
        (range.schema, range.table) = (self.schema(), Some(self.target.object.oid));
        Ok(rows)
    }

    fn schema(&self) -> Option<String> {
        let schema = self.target.snapshot.object(self.target.object.parent).filter(|_| self.write.alias.is_none());
        schema.map(|schema| schema.name.clone())
    }

    /// Lays out the columns of the query.
    fn output(&self, binder: &mut Binder, effect: Effect, layout: &mut WriteLayout) -> Result<Rows> {
        let Effect { rows: Rows { mut plan, attributes }, adds, mut values } = effect;
        let mut output = attributes.get(self.columns.len()..).unwrap_or_default().to_vec();
        layout.places = !output.is_empty();
        layout.adds = adds.is_some().then_some(output.len());
        output.extend(adds.map(|adds| Attribute::new("adds", adds)));
        let named = |values: &[Expr]| {
            let attribute = |((column, value), number): ((&TableColumn, &Expr), i16)| Attribute {
                origin: Some((self.target.object.oid, number)),
                ..Attribute::new(&column.name, value.clone())
            };
            self.columns.iter().zip(values).zip(1..).map(attribute).collect::<Vec<_>>()
        };
        if let Some(values) = values.as_mut().filter(|_| !self.write.returning.is_empty()) {
            // What is returned must be what is stored.
            plan = self.settled(binder, plan, values)?;
            binder.level().ranges[0].attributes = named(values);
        }
        let start = output.len();
        output.extend(named(values.as_deref().unwrap_or_default()));
        layout.values = start..output.len();
        for mut target in binder.in_clause(Clause::Returning, |binder| binder.select_list(&self.write.returning))?.list
        {
            binder.resolve_target(&mut target)?;
            output.push(target.attribute);
        }
        layout.returning = layout.values.end..output.len();
        if binder.used(0, |what| matches!(what, Used::Column { range: 0, .. })).is_some() {
            binder.catalog.check_select(self.target.object.oid, None)?;
        }
        // Subqueries must be joined within the reach of the statement's `WITH`.
        let plan = binder.supply(plan, output.iter().map(|attribute| &attribute.expr))?;
        Ok(Rows { plan, attributes: output })
    }

    /// Computes each value once, as it will be stored, and points `values` to the results.
    fn settled(&self, binder: &mut Binder, plan: Plan, values: &mut [Expr]) -> Result<Plan> {
        for (value, column) in values.iter_mut().zip(&self.table.columns) {
            *value = Row::empty(binder.catalog, binder.context).rounded(value.clone(), column)?;
        }
        let plan = binder.supply(plan, values.iter())?;
        let compute = |value: &mut Expr| {
            let column = binder.new_column("value", value.ty.clone());
            (column.id, std::mem::replace(value, column.expr()))
        };
        Ok(extend(plan, values.iter_mut().map(compute).collect()))
    }

    fn default(&self, binder: &Binder, index: usize) -> Result<Expr> {
        let (default, ty) = (
            Row::empty(self.target.defaults, binder.context).default(&self.table.columns[index])?,
            &self.columns[index].ty,
        );
        Ok(default.map_or_else(|| literal::null(ty.clone()), |default| default.cast(ty)))
    }

    fn value(&self, binder: &mut Binder, index: usize, value: Option<&ast::Expr>) -> Result<Expr> {
        match value {
            Some(value) => binder.assigned(value, &self.columns[index]),
            None => self.default(binder, index),
        }
    }

    /// A whole row, from the values of the columns at `positions`, of which there may be fewer unless they were `named`.
    fn completed(
        &self,
        binder: &Binder,
        named: &[ColumnName],
        positions: &[usize],
        given: Vec<Expr>,
    ) -> Result<Vec<Expr>> {
        if let Some(extra) = named.get(given.len()) {
            return Err(error!(SyntaxError, "INSERT has more target columns than expressions").at(extra.position));
        }
        let mut values = vec![None; self.columns.len()];
        positions.iter().zip(given).for_each(|(&index, value)| values[index] = Some(value));
        values
            .into_iter()
            .enumerate()
            .map(|(index, value)| value.map_or_else(|| self.default(binder, index), Ok))
            .collect()
    }

    /// The rows that an `INSERT` gives, with a value for every column.
    fn proposed(
        &self,
        binder: &mut Binder,
        named: &[ColumnName],
        source: Option<&ast::Query>,
    ) -> Result<(Plan, Vec<Expr>)> {
        let positions = column_positions(&self.target.object.name, &self.columns, named)?;
        let columns: Vec<_> = positions.iter().map(|&index| self.columns[index].clone()).collect();
        let Rows { plan, attributes } = match source {
            Some(source) => {
                binder.query_as(source, &columns, &|binder, place| self.default(binder, positions[place]))?
            }
            None => Rows { plan: query::one_row(), attributes: Vec::new() },
        };
        let values =
            self.completed(binder, named, &positions, attributes.into_iter().map(|given| given.expr).collect())?;
        // What was used so far is not of the table.
        binder.uses.clear();
        Ok((plan, values))
    }

    fn insert(&self, binder: &mut Binder, plan: Plan, values: Vec<Expr>) -> Effect {
        let name = self.write.alias.as_ref().unwrap_or(&self.target.object.name);
        let ranges = vec![Range { schema: self.schema(), ..Range::new(name, Vec::new()) }];
        binder.scope.levels.push(Level { ranges, ..Level::default() });
        Effect { rows: Rows { plan, attributes: Vec::new() }, adds: None, values: Some(values) }
    }

    fn updated(&self, binder: &mut Binder, old: &Rows, assignments: &[Assignment]) -> Result<Vec<Expr>> {
        let kept = old.attributes.iter().zip(&self.columns).map(|(old, column)| old.expr.clone().cast(&column.ty));
        let (mut values, mut assigned) = (kept.collect::<Vec<_>>(), Vec::new());
        for Assignment { column, value } in assignments {
            let index = column_positions(&self.target.object.name, &self.columns, [column])?[0];
            if assigned.contains(&index) {
                bail!(SyntaxError, "multiple assignments to same column \"{}\"", column.name);
            }
            assigned.push(index);
            values[index] = self.value(binder, index, value.as_ref())?;
        }
        Ok(values)
    }
}
