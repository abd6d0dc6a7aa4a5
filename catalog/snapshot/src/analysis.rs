//! What `ANALYZE` found in a table, and how that joins what its footers say.

use std::sync::{Arc, Mutex, PoisonError};

use oribi_types::{Type, Value};
use serde::{Deserialize, Serialize};

use crate::{ColumnSource, ColumnStatistics, Object, Table, TableData};

/// An analysis describes a table until this share of its rows has come or gone.
pub const STALE_SHARE: f64 = 0.1;

#[derive(Debug, Default)]
pub struct Analysis {
    /// By column key.
    pub columns: Vec<(String, ColumnStatistics)>,
    pub survey: Arc<Survey>,
    /// A lake table as it was last discovered, and the same with this analysis. Queries must see one set of files.
    applied: Mutex<Option<(Arc<Table>, Arc<Table>)>>,
}

/// What has been read of a table, in a form to which the next `ANALYZE` adds only the files that are new.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// The fingerprint and the rows of each of the table's files.
    pub files: Vec<(u64, u64)>,
    /// Those of the files, and of any that were read and have since gone.
    pub rows: u64,
    pub columns: Vec<SurveyedColumn>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SurveyedColumn {
    pub key: String,
    pub ty: Type,
    pub nulls: u64,
    /// The result of `ndv_sketch`.
    pub sketch: Value,
    /// `None` if its values are too long to keep.
    pub sample: Option<Arc<[Value]>>,
}

impl Analysis {
    pub(crate) fn new(columns: Vec<(String, ColumnStatistics)>, survey: Arc<Survey>) -> Analysis {
        Analysis { columns, survey, applied: Mutex::default() }
    }

    /// [`apply`](Self::apply), once for each version of a lake table.
    pub(crate) fn apply_to_discovered(&self, object: &Object, found: Arc<Table>) -> Arc<Table> {
        let mut applied = self.applied.lock().unwrap_or_else(PoisonError::into_inner);
        applied.take_if(|(source, table)| !Arc::ptr_eq(source, &found) || table.name != object.name);
        let table = || Table { oid: object.oid, name: object.name.clone(), ..Table::clone(&found) };
        applied.get_or_insert_with(|| (found.clone(), Arc::new(self.apply(object, table())))).1.clone()
    }

    /// Its counts are better than those guessed from footers, until the table has changed much.
    pub(crate) fn apply(&self, object: &Object, mut table: Table) -> Table {
        let TableData::Files(files) = &mut table.data else { return table };
        let files = Arc::make_mut(files);
        let is_fresh = files.rows.abs_diff(self.survey.rows) as f64 <= files.rows as f64 * STALE_SHARE;
        files.statistics.resize(table.columns.len(), ColumnStatistics::default());
        for (column, known) in table.columns.iter().zip(&mut files.statistics) {
            let key = object.column_key(&column.name);
            let surveyed = self.survey.columns.iter().find(|it| is_fresh && it.key == key && it.ty == column.ty);
            if let Some((_, found)) = self.columns.iter().find(|(analyzed, _)| analyzed == key) {
                let counted = found.distinct.map(|distinct| distinct.min(files.rows));
                let is_better = surveyed.is_some() && !matches!(column.source, ColumnSource::Partition(_));
                known.distinct = if is_better { counted } else { known.distinct.or(counted) };
                known.nulls = known.nulls.or(found.nulls);
            }
            known.sample = surveyed.and_then(|surveyed| surveyed.sample.clone());
        }
        table
    }
}
