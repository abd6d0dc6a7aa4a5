//! Notes what the names in a definition mean as it is bound, so that they can mean the same from then on.

use std::cell::RefCell;
use std::collections::HashSet;

use oribi_planner::bind::{BoundQuery, Catalog, Relation, RelationKind, SqlFunction};
use oribi_planner::plan::{Node, Plan, ScanField};
use oribi_planner::sql::QualifiedName;
use oribi_snapshot::{Object, Oid, Reference, ReferencedColumn, Snapshot, TEMPORARY_SCHEMA};
use oribi_types::{Result, bail};

use super::resolver::parts;

/// Finds names as the stored SQL of `object` meant them.
pub struct Within<'a> {
    pub catalog: &'a dyn Catalog,
    pub object: Oid,
}

pub struct Recorder<'a> {
    catalog: &'a dyn Catalog,
    snapshot: &'a Snapshot,
    /// A function that is being defined: the statement calls it, and its body is what is recorded.
    function: Option<SqlFunction>,
    references: RefCell<Vec<Reference>>,
    /// The overloads that the binder was offered, of which it calls only some.
    offered: RefCell<Vec<Reference>>,
}

impl Catalog for Within<'_> {
    fn relation(&self, name: &QualifiedName, within: Option<Oid>) -> Result<Option<Relation>> {
        self.catalog.relation(name, within.or(Some(self.object)))
    }

    fn check_select(&self, relation: Oid, within: Option<Oid>) -> Result<()> {
        self.catalog.check_select(relation, within)
    }

    fn functions(&self, name: &QualifiedName, within: Option<Oid>) -> Result<Vec<SqlFunction>> {
        self.catalog.functions(name, within.or(Some(self.object)))
    }

    fn check_execute(&self, function: Oid, within: Option<Oid>) -> Result<()> {
        self.catalog.check_execute(function, within)
    }
}

impl<'a> Recorder<'a> {
    pub fn new(catalog: &'a dyn Catalog, snapshot: &'a Snapshot, function: Option<SqlFunction>) -> Self {
        Recorder { catalog, snapshot, function, references: RefCell::default(), offered: RefCell::default() }
    }

    /// What was named. Columns count as used if any of the `queries` reads them.
    pub fn finish(self, queries: &[BoundQuery]) -> Vec<Reference> {
        let read: HashSet<_> = queries.iter().flat_map(|query| columns_read(query, self.snapshot)).collect();
        let mut references = self.references.into_inner();
        for reference in &mut references {
            for column in &mut reference.columns {
                column.used = read.contains(&(reference.oid, column.key.clone()));
            }
        }
        references
    }

    fn is_own(&self, within: Option<Oid>) -> bool {
        within.is_none() || within == self.function.as_ref().map(|function| function.oid)
    }

    fn record(&self, reference: Reference) {
        let mut references = self.references.borrow_mut();
        if !references.contains(&reference) {
            references.push(reference);
        }
    }
}

/// Privileges are checked when the definition is used, and not when it is made.
impl Catalog for Recorder<'_> {
    fn relation(&self, name: &QualifiedName, within: Option<Oid>) -> Result<Option<Relation>> {
        if !self.is_own(within) {
            return self.catalog.relation(name, within);
        }
        let Some(relation) = self.catalog.relation(name, None)? else { return Ok(None) };
        let (oid, names) = match &relation.kind {
            RelationKind::Table(table) => (table.oid, table.columns.iter().map(|column| &column.name).collect()),
            RelationKind::View { oid, columns, .. } => (*oid, Vec::from_iter(columns)),
        };
        if let Some(object) = self.snapshot.object(oid) {
            let column = |name: &String| ReferencedColumn {
                name: name.clone(),
                key: object.column_key(name).into(),
                used: false,
            };
            self.record(Reference { name: parts(name), oid, columns: names.into_iter().map(column).collect() });
        }
        Ok(Some(relation))
    }

    fn check_select(&self, _relation: Oid, _within: Option<Oid>) -> Result<()> {
        Ok(())
    }

    fn functions(&self, name: &QualifiedName, within: Option<Oid>) -> Result<Vec<SqlFunction>> {
        if let (Some(function), None) = (&self.function, within) {
            return Ok(vec![function.clone()]);
        } else if !self.is_own(within) {
            return self.catalog.functions(name, within);
        }
        let functions = self.catalog.functions(name, None)?;
        let reference =
            |function: &SqlFunction| Reference { name: parts(name), oid: function.oid, columns: Vec::new() };
        self.offered.borrow_mut().extend(functions.iter().map(reference));
        Ok(functions)
    }

    fn check_execute(&self, function: Oid, within: Option<Oid>) -> Result<()> {
        if self.is_own(within) {
            let offered = self.offered.borrow();
            offered.iter().filter(|reference| reference.oid == function).for_each(|called| self.record(called.clone()));
        }
        Ok(())
    }
}

/// The table and key of each column whose values a query reads.
fn columns_read(query: &BoundQuery, snapshot: &Snapshot) -> Vec<(Oid, String)> {
    let (mut read, mut scans): (HashSet<_>, Vec<_>) = (query.root.columns.iter().copied().collect(), Vec::new());
    query.root.plan.walk(&mut |plan: &Plan| {
        read.extend(plan.exprs().into_iter().flat_map(|expr| expr.columns()));
        match &plan.node {
            Node::Scan(scan) => scans.push(scan),
            Node::Union { inputs, .. } => read.extend(inputs.iter().flat_map(|branch| &branch.columns)),
            Node::With { definition, .. } => read.extend(&definition.columns),
            Node::Recursive { seed, step, .. } => read.extend(seed.columns.iter().chain(&step.columns)),
            _ => {}
        }
    });
    let mut columns = Vec::new();
    for scan in scans {
        for scanned in scan.columns.iter().filter(|scanned| read.contains(&scanned.column.id)) {
            if let (ScanField::Table { index, .. }, Some(object)) = (&scanned.field, snapshot.object(scan.table.oid)) {
                columns.push((object.oid, object.column_key(&scan.table.columns[*index].name).to_owned()));
            }
        }
    }
    columns
}

pub fn names_temporary(references: &[Reference], snapshot: &Snapshot) -> bool {
    references.iter().any(|reference| snapshot.is_temporary(reference.oid))
}

/// Fails if the stored SQL of `object` would outlast what it names, or would lead back to itself.
pub fn require_sound(object: &Object, snapshot: &Snapshot) -> Result<()> {
    let mut pending: Vec<_> = object.references().map(|reference| reference.oid).collect();
    if object.parent != TEMPORARY_SCHEMA && pending.iter().any(|oid| snapshot.is_temporary(*oid)) {
        bail!(InvalidObjectDefinition, "{} \"{}\" cannot depend on a temporary object", object.kind(), object.name);
    }
    let mut seen = HashSet::new();
    while let Some(oid) = pending.pop() {
        if oid == object.oid && object.as_managed().is_none() {
            bail!(InvalidObjectDefinition, "{} \"{}\" would refer to itself", object.kind(), object.name);
        }
        if let Some(named) = snapshot.object(oid).filter(|named| named.as_managed().is_none() && seen.insert(oid)) {
            pending.extend(named.references().map(|reference| reference.oid));
        }
    }
    Ok(())
}
