//! Narrows the type of a scanned list of structs to the fields that are used. Files are read by name, so the rest stay unread.
//!
//! ```text
//! Project (o).price                      Project (o).price
//!   Unnest o := unnest(orders)      =>     Unnest o := unnest(orders)
//!     Scan orders: (id, price)[]             Scan orders: (price)[]
//! ```
//!
//! Any use but a field, an `unnest` or a length needs the whole value, and keeps it so.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use oribi_functions::syntax::{as_field, field};
use oribi_functions::{ColumnId, Expr, ExprKind};
use oribi_snapshot::{Table, TableColumn, TableData};
use oribi_types::{Field, Layout, Result, Type};

use crate::optimize::Optimizer;
use crate::optimize::exprs::take;
use crate::plan::{Branch, Node, Plan, Scan, ScanField};

/// What is used of a value. A list is as its elements are.
#[derive(Clone, Default)]
struct Demand {
    whole: bool,
    fields: BTreeMap<usize, Demand>,
}

const WHOLE: Demand = Demand { whole: true, fields: BTreeMap::new() };

pub(in crate::optimize) fn run(root: &mut Branch, _: &mut Optimizer) -> Result<()> {
    let scans_records =
        |plan: &Plan| matches!(&plan.node, Node::Scan(it) if it.columns.iter().any(|it| has_fields(&it.column.ty)));
    if !root.plan.any(&scans_records) {
        return Ok(());
    }
    let mut narrower =
        Narrower { demands: root.columns.iter().map(|id| (*id, WHOLE)).collect(), types: HashMap::default() };
    root.plan.walk(&mut |plan| narrower.note_node(plan));
    narrower.narrow(&mut root.plan)
}

fn has_fields(ty: &Type) -> bool {
    match ty {
        Type::Array(element) => has_fields(element),
        _ => matches!(ty, Type::Record(_)),
    }
}

impl Demand {
    fn add(&mut self, other: Demand) {
        self.whole |= other.whole;
        other.fields.into_iter().for_each(|(position, demand)| self.fields.entry(position).or_default().add(demand));
    }

    fn narrowed(&self, ty: &Type) -> Type {
        match ty {
            Type::Array(element) if !self.whole => Type::array_of(self.narrowed(element)),
            Type::Record(fields) if !self.whole => {
                let kept = |(field, demand): (&Field, &Demand)| Field {
                    name: field.name.clone(),
                    ty: demand.narrowed(&field.ty),
                };
                if !self.fields.is_empty() {
                    return Type::Record(
                        self.fields.iter().map(|(position, it)| kept((&fields[*position], it))).collect(),
                    );
                }
                // Some leaf must say how many elements there are.
                let is_wide = |field: &&Field| {
                    matches!(field.ty.layout(), Layout::Text | Layout::Bytes | Layout::List | Layout::Struct)
                };
                Type::Record(fields.iter().min_by_key(is_wide).map(|field| kept((field, self))).into_iter().collect())
            }
            _ => ty.clone(),
        }
    }
}

struct Narrower {
    demands: HashMap<ColumnId, Demand>,
    /// The new type of each column that has one.
    types: HashMap<ColumnId, Type>,
}

impl Narrower {
    fn demand(&self, column: ColumnId) -> Demand {
        self.demands.get(&column).cloned().unwrap_or_default()
    }

    /// Nodes are noted before their inputs, so the demand on a node's own columns is complete.
    fn note_node(&mut self, plan: &Plan) {
        let mut whole = |branch: &Branch| self.demands.extend(branch.columns.iter().map(|id| (*id, WHOLE)));
        match &plan.node {
            Node::Union { inputs, .. } => inputs.iter().for_each(whole),
            Node::With { definition, .. } => whole(definition),
            Node::Recursive { seed, step, .. } => [&**seed, step].into_iter().for_each(whole),
            Node::Project { columns, .. } => columns.iter().for_each(|(id, expr)| self.note(expr, self.demand(*id))),
            Node::Unnest { calls, .. } => {
                for call in calls {
                    let demand = if call.function.name() == "unnest" { self.demand(call.columns[0].id) } else { WHOLE };
                    call.arguments.iter().for_each(|argument| self.note(argument, demand.clone()));
                }
            }
            _ => plan.exprs().into_iter().for_each(|expr| self.note(expr, WHOLE)),
        }
    }

    fn note(&mut self, expr: &Expr, demand: Demand) {
        match (&expr.kind, as_field(expr)) {
            (ExprKind::Column(id), _) => self.demands.entry(*id).or_default().add(demand),
            (_, Some((record, position))) => {
                self.note(record, Demand { whole: false, fields: [(position, demand)].into() })
            }
            (ExprKind::Call(function, arguments), _) if matches!(function.name(), "cardinality" | "array_length") => {
                arguments.iter().for_each(|argument| self.note(argument, Demand::default()));
            }
            _ => expr.children().into_iter().for_each(|child| self.note(child, WHOLE)),
        }
    }

    fn narrow(&mut self, plan: &mut Plan) -> Result<()> {
        plan.inputs_mut().into_iter().try_for_each(|input| self.narrow(input))?;
        if let Node::Scan(scan) = &mut plan.node {
            self.narrow_scan(scan);
        }
        plan.exprs_mut().into_iter().try_for_each(|expr| self.retype(expr))?;
        match &mut plan.node {
            Node::Project { columns, .. } => {
                self.types
                    .extend(columns.iter().filter(|(_, it)| has_fields(&it.ty)).map(|(id, it)| (*id, it.ty.clone())));
            }
            Node::Unnest { calls, .. } => {
                for call in calls.iter_mut().filter(|call| call.function.name() == "unnest") {
                    call.columns[0].ty = call.function.set_columns(&[call.arguments[0].ty.clone()]).remove(0).ty;
                    self.types.insert(call.columns[0].id, call.columns[0].ty.clone());
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Each narrowed column becomes a further column of the scan's own copy of the table.
    fn narrow_scan(&mut self, scan: &mut Scan) {
        if !matches!(&scan.table.data, TableData::Files(files) if files.inline.is_empty()) {
            return;
        }
        for scanned in &mut scan.columns {
            let ScanField::Table { index, path } = &mut scanned.field else { continue };
            let demand = self.demand(scanned.column.id);
            let ty = demand.narrowed(&scanned.column.ty);
            if ty != scanned.column.ty {
                let within = |demand, position: &usize| Demand { whole: false, fields: [(*position, demand)].into() };
                let stored = &scan.table.columns[*index];
                let column =
                    TableColumn { ty: path.iter().rev().fold(demand, within).narrowed(&stored.ty), ..stored.clone() };
                let table: &mut Table = Arc::make_mut(&mut scan.table);
                (*index, *path) = (table.columns.len(), vec![0; path.len()]);
                table.columns.push(column);
                self.types.insert(scanned.column.id, ty.clone());
                scanned.column.ty = ty;
            }
        }
    }

    fn retype(&self, expr: &mut Expr) -> Result<()> {
        let before = as_field(expr).map(|(record, position)| (record.ty.clone(), position));
        expr.children_mut().into_iter().try_for_each(|child| self.retype(child))?;
        match (&mut expr.kind, before) {
            (ExprKind::Column(id), _) => expr.ty = self.types.get(id).unwrap_or(&expr.ty).clone(),
            (ExprKind::Call(_, arguments), Some((Type::Record(before), position))) => {
                if let Type::Record(after) = &arguments[0].ty
                    && *after != before
                    && let Some(position) = after.iter().position(|field| field.name == before[position].name)
                {
                    *expr = field(take(&mut arguments[0]), position)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}
