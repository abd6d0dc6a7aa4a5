//! The items of `FROM`: tables, views, subqueries and nested collections.

use std::sync::Arc;

use oribi_functions::{Column, Comparison, Expr, Function};
use oribi_snapshot::Table;
use oribi_types::{Error, Result, Type, Value, bail, error};

use super::coerce::innermost;
use super::scope::{Clause, Range, Scope};
use super::{At, Attribute, Binder, Relation, RelationKind, Rows, literal, query, syntax};
use crate::plan::{Node, Plan, Scan, ScanColumn, ScanField};
use crate::sql::ast::{self, TableFactor};
use crate::sql::{self, QualifiedName, fold};

impl Binder<'_> {
    /// Binds one item that is not a join, and gives its range.
    pub(super) fn table_factor(&mut self, factor: &TableFactor) -> Result<(Plan, Range)> {
        match factor {
            TableFactor::Table { with_hints, .. } if !with_hints.is_empty() => {
                bail!(SyntaxError, "syntax error at or near \"WITH\"")
            }
            TableFactor::Table { name, alias, args: Some(arguments), with_ordinality, sample: None, .. } => {
                self.function_range(name, &arguments.args, *with_ordinality, alias.as_ref())
            }
            TableFactor::Function { name, args, with_ordinality, alias, .. } => {
                self.function_range(name, args, *with_ordinality, alias.as_ref())
            }
            TableFactor::Table { name, alias, args: None, with_ordinality: false, sample, .. } => {
                let (mut plan, range) = self.named_range(name, alias.as_ref())?;
                if let Some(
                    ast::TableSampleKind::AfterTableAlias(sample) | ast::TableSampleKind::BeforeTableAlias(sample),
                ) = sample
                {
                    plan = self.sample(plan, sample).at(syntax::name_position(name))?;
                }
                Ok((plan, range))
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let hidden = if *lateral { self.level().hidden } else { self.level().ranges.len() };
                let Rows { plan, attributes } = self.hiding(hidden, |binder| binder.query(subquery))?;
                Ok((plan, Range::new("", attributes).aliased(alias.as_ref())?))
            }
            other => bail!(SyntaxError, "syntax error in the FROM item {other}"),
        }
    }

    pub(super) fn named_range(
        &mut self,
        name: &ast::ObjectName,
        alias: Option<&ast::TableAlias>,
    ) -> Result<(Plan, Range)> {
        let (path, at) = (syntax::name_parts(name), syntax::name_position(name));
        let label = alias.map(|alias| fold(&alias.name));
        let (plan, range) = match self.relation_range(&path, label.as_deref(), at) {
            Ok(Some(found)) => found,
            missing => match self.collection(&path, at).at(at)? {
                Some(found) => found,
                None => {
                    return missing
                        .and(Err(error!(UndefinedTable, "relation \"{}\" does not exist", path.join("."))))
                        .at(at);
                }
            },
        };
        self.spend(range.attributes.len())?;
        Ok((plan, range.aliased(alias)?))
    }

    fn relation_range(&mut self, path: &[String], label: Option<&str>, at: usize) -> Result<Option<(Plan, Range)>> {
        if let [name] = path
            && let Some(found) = self.cte_range(name, at)?
        {
            return Ok(Some(found));
        }
        let name = QualifiedName::new(path.to_vec())?;
        let Some(Relation { schema, kind, primary_key }) = self.catalog.relation(&name, self.scope.within)? else {
            return Ok(None);
        };
        let table = if let RelationKind::Table(table) = &kind { Some(table.oid) } else { None };
        let Rows { plan, attributes } = match kind {
            RelationKind::Table(table) => {
                self.catalog.check_select(table.oid, self.scope.within)?;
                self.scan(table, label)
            }
            RelationKind::View { oid, columns, sql, style } => {
                self.catalog.check_select(oid, self.scope.within)?;
                self.spend(sql.len() / 4)?;
                let scope = Scope { within: Some(oid), style, ..Scope::default() };
                let Rows { plan, attributes } =
                    self.in_body(scope, |binder| binder.query(&*sql::parse_query(&sql)?))?;
                let named =
                    |((name, number), Attribute { expr, .. })| Attribute { name, expr, origin: Some((oid, number)) };
                Rows { plan, attributes: columns.into_iter().zip(1..).zip(attributes).map(named).collect() }
            }
        };
        Ok(Some((plan, Range { schema: Some(schema), table, primary_key, ..Range::new(name.name, attributes) })))
    }

    /// `EXPLAIN` shows the columns with `label` before them.
    pub(super) fn scan(&mut self, table: Arc<Table>, label: Option<&str>) -> Rows {
        let (mut columns, mut attributes) =
            (Vec::with_capacity(table.columns.len()), Vec::with_capacity(table.columns.len()));
        for (index, stored) in table.columns.iter().enumerate() {
            self.note_records(&stored.ty);
            let id =
                self.ids.column(label.map_or_else(|| stored.name.clone(), |label| [label, ".", &stored.name].concat()));
            let column = Column { id, ty: stored.ty.clone() };
            self.note_vector(table.oid, &column.expr());
            attributes.push(Attribute {
                name: stored.name.clone(),
                expr: column.expr(),
                origin: Some((table.oid, index as i16 + 1)),
            });
            columns.push(ScanColumn { column, field: ScanField::Table { index, path: Vec::new() } });
        }
        Rows {
            plan: Node::Scan(Scan {
                table,
                columns,
                filters: Vec::new(),
                runtime_filters: Vec::new(),
                read_share: 1.0,
            })
            .into(),
            attributes,
        }
    }

    fn note_records(&mut self, ty: &Type) {
        if let record @ Type::Record(fields) = innermost(ty) {
            self.stored_records.insert(record.clone());
            fields.iter().for_each(|field| self.note_records(&field.ty));
        }
    }

    /// Adds to a scan the file of each row and its position there.
    pub(super) fn row_identity(&mut self, scan: &mut Scan) -> [Expr; 2] {
        [("file", ScanField::File), ("row", ScanField::Row)].map(|(name, field)| {
            let column = self.new_column(name, Type::Int8);
            scan.columns.push(ScanColumn { column: column.clone(), field });
            column.expr()
        })
    }

    /// Impala's path to a nested collection. It starts at an earlier item, as `c.c_orders` does, or at a table, as
    /// in `customer.c_orders.o_lineitems`. A struct's fields are its columns; any other element is `item`.
    /// A map, which is read as `jsonb`, has `key` and `value`.
    fn collection(&mut self, path: &[String], at: usize) -> Result<Option<(Plan, Range)>> {
        let Some((mut plan, mut value, length)) = self.collection_root(path, at)? else { return Ok(None) };
        let mut position = None;
        for step in path[length..].iter().map(Some).chain([None]) {
            if let Type::Array(_) = value.ty {
                let call = self.set_call(Function::find("unnest", &[value.ty.clone()])?, vec![value])?;
                let ordinality = self.new_column("ordinality", Type::Int8);
                value = call.columns[0].expr();
                plan =
                    Node::Unnest { input: Box::new(plan), calls: vec![call], ordinality: Some(ordinality.id) }.into();
                position = Some(ordinality.expr());
            } else if step.is_none() && value.ty == Type::Jsonb {
                let call = self.set_call(Function::find("jsonb_each", &[Type::Jsonb])?, vec![value])?;
                let attributes =
                    call.columns.iter().map(|column| Attribute::new(self.ids.name(column.id), column.expr())).collect();
                let plan = Node::Unnest { input: Box::new(plan), calls: vec![call], ordinality: None }.into();
                return Ok(Some((plan, Range::new(&path[path.len() - 1], attributes))));
            } else if step.is_none() {
                bail!(WrongObjectType, "\"{}\" is not a collection", path.join("."));
            }
            if let Some(field) = step {
                value = self.field(value, field)?;
            }
        }
        let mut attributes =
            if let Type::Record(_) = value.ty { self.fields(&value)? } else { vec![Attribute::new("item", value)] };
        let from_zero = Expr::call("-", position.into_iter().chain([literal::bigint(1)]).collect())?;
        attributes.push(Attribute::new("pos", from_zero));
        Ok(Some((plan, Range { pseudo_columns: 1, ..Range::new(&path[path.len() - 1], attributes) })))
    }

    /// The rows and the column with which a path begins, and how many of its names those take.
    fn collection_root(&mut self, path: &[String], at: usize) -> Result<Option<(Plan, Expr, usize)>> {
        let is_nested =
            |attribute: &Attribute| matches!(attribute.expr.ty, Type::Array(_) | Type::Record(_) | Type::Jsonb);
        if let (2.., Ok(Some((column, length)))) = (path.len(), self.leading_column(path, at))
            && is_nested(&column)
        {
            return Ok(Some((query::one_row(), column.expr, length)));
        }
        for length in 1..path.len().min(3) {
            let is_found = |name: QualifiedName| matches!(self.catalog.relation(&name, self.scope.within), Ok(Some(_)));
            if is_found(QualifiedName::new(path[..length].to_vec())?)
                && let Some((plan, range)) = self.relation_range(&path[..length], None, at)?
                && let Some(column) =
                    range.attributes.into_iter().find(|column| column.name == path[length] && is_nested(column))
            {
                return Ok(Some((plan, column.expr, length + 1)));
            }
        }
        Ok(None)
    }

    /// Both methods choose single rows. With a seed, the choice is a digest of the seed and the row's identity.
    fn sample(&mut self, mut plan: Plan, sample: &ast::TableSample) -> Result<Plan> {
        let Node::Scan(scan) = &mut plan.node else {
            bail!(FeatureNotSupported, "TABLESAMPLE clause can only be applied to tables")
        };
        let (Some(ast::TableSampleMethod::Bernoulli | ast::TableSampleMethod::System), Some(quantity)) =
            (&sample.name, &sample.quantity)
        else {
            bail!(UndefinedObject, "the tablesample method must be BERNOULLI or SYSTEM");
        };
        if !quantity.parenthesized || quantity.unit.is_some() || sample.offset.is_some() {
            return Err(Error::unsupported(
                "a TABLESAMPLE size that is not a percentage in parentheses, or that OFFSET follows,",
            ));
        }
        let percent = self.in_clause(Clause::Constant, |binder| binder.operand(&quantity.value))?;
        let percent = self.require(percent, &Type::Float8, "TABLESAMPLE")?;
        let fraction = match self.evaluate(&percent)? {
            Value::Float(percent) if (0.0..=100.0).contains(&percent) => percent / 100.0,
            _ => bail!(InvalidTablesampleArgument, "sample percentage must be between 0 and 100"),
        };
        let (draw, bound) = match &sample.seed {
            _ if fraction == 1.0 => return Ok(plan),
            None => (Expr::call("random", Vec::new())?, Expr::literal(Value::Float(fraction), Type::Float8)),
            Some(seed) => {
                let parts = [literal::string(":"), literal::string(seed.value.to_string())]
                    .into_iter()
                    .chain(self.row_identity(scan));
                let digest = Expr::call("md5", vec![Expr::call("concat_ws", parts.collect())?])?;
                (digest, literal::string(format!("{:016x}", (fraction * u64::MAX as f64) as u64)))
            }
        };
        self.keep(plan, Expr::compare(Comparison::Less, draw, bound))
    }
}
