//! Enforcing primary keys and unique constraints.
//!
//! There is no index. Once a statement has added its rows, a query looks among all the table's rows for the keys that
//! it added; runtime filters keep that to the row groups that could hold them. The commit then fails if another
//! transaction may meanwhile have added one of them.

use std::sync::Arc;

use oribi_functions::system::quote_identifier;
use oribi_planner::bind::{self, Catalog, Relation, RelationKind, SqlFunction};
use oribi_planner::sql::{QualifiedName, parse_query};
use oribi_snapshot::{Oid, Part, Privilege, Table, Unique};
use oribi_types::column::value_at;
use oribi_types::{Error, Result, error, text};

use crate::job::Job;

/// The two tables that the query names. It reads them whatever the role's privileges.
struct Versions {
    whole: Arc<Table>,
    added: Arc<Table>,
}

/// Fails if a row of the `added` parts, or of any if there are none, has the key of another row.
pub async fn require_unique(
    job: &mut Job<'_>,
    table: Oid,
    uniques: &[Unique],
    added: Option<&[Arc<Part>]>,
) -> Result<()> {
    if uniques.is_empty() {
        return Ok(());
    }
    let snapshot = job.names().snapshot;
    let found = snapshot.object(table).and_then(|object| Some((object, object.as_managed()?)));
    let (object, managed) = found.ok_or_else(|| Error::internal("a key on what is not a managed table"))?;
    let whole = snapshot.table(object)?;
    // Without an OID, the planner does not take it for the whole table.
    let added =
        added.map_or_else(|| whole.clone(), |parts| Table { oid: 0, ..snapshot.table_of(object, parts) }.into());
    let versions = Versions { whole, added };
    for unique in uniques {
        let key = managed.names(&unique.columns).map(quote_identifier).collect::<Vec<_>>().join(", ");
        let filter = match versions.added.rows() == versions.whole.rows() {
            true => format!("({key}) IS NOT NULL"),
            false => format!("({key}) IN (SELECT {key} FROM added)"),
        };
        let sql = format!("SELECT {key} FROM whole WHERE {filter} GROUP BY {key} HAVING count(*) > 1 LIMIT 1");
        let query = bind::bind_stored(&*parse_query(&sql)?, &versions, &[], &job.context)?;
        let (fields, mut rows) = (query.fields.clone(), job.start(job.plan(query)?));
        while let Some(batch) = rows.next().await? {
            if batch.num_rows() == 0 {
                continue;
            }
            let error = error!(UniqueViolation, "duplicate key value violates unique constraint \"{}\"", unique.name);
            if !snapshot.has_privilege(job.facts.role, object, Privilege::Select) {
                return Err(error);
            }
            let cells = batch.columns().iter().zip(&fields);
            let values =
                cells.map(|(column, field)| text::format(&value_at(column, 0), &field.ty, job.context.style()));
            return Err(
                error.with_detail(format!("Key ({key})=({}) already exists.", values.collect::<Vec<_>>().join(", ")))
            );
        }
    }
    Ok(())
}

impl Catalog for Versions {
    fn relation(&self, name: &QualifiedName, _: Option<Oid>) -> Result<Option<Relation>> {
        let table = if name.name == "added" { &self.added } else { &self.whole };
        Ok(Some(Relation { schema: String::new(), kind: RelationKind::Table(table.clone()), primary_key: Vec::new() }))
    }

    fn check_select(&self, _: Oid, _: Option<Oid>) -> Result<()> {
        Ok(())
    }

    fn functions(&self, _: &QualifiedName, _: Option<Oid>) -> Result<Vec<SqlFunction>> {
        Ok(Vec::new())
    }

    fn check_execute(&self, _: Oid, _: Option<Oid>) -> Result<()> {
        Ok(())
    }
}
