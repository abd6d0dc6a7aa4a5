//! Columns that are gathered only when somebody reads them.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;
use oribi_functions::ColumnId;

use super::{Bounds, Data, Ints, NO_CODE, Vector, gather, integers};

/// Rows per step of a pipeline: enough to hide per-batch work, few enough to stay in the CPU's cache.
pub(crate) const BATCH_ROWS: usize = 4096;

pub(crate) type Positions = ScalarBuffer<u32>;

/// Which rows of a vector a column shows. Every position lies within the vector.
#[derive(Clone, Debug)]
pub(crate) enum Rows {
    Range { start: usize, count: usize },
    At(Positions),
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub vector: Arc<Vector>,
    pub rows: Rows,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub rows: usize,
    pub columns: Vec<(ColumnId, Column)>,
}

impl Rows {
    fn slice(&self, skipped: usize, count: usize) -> Rows {
        match self {
            Rows::Range { start, .. } => Rows::Range { start: start + skipped, count },
            Rows::At(positions) => Rows::At(positions.slice(skipped, count)),
        }
    }

    fn select(&self, selected: &Positions) -> Rows {
        Rows::At(match self {
            Rows::Range { start: 0, .. } => selected.clone(),
            Rows::Range { start, .. } => selected.iter().map(|position| position + *start as u32).collect(),
            Rows::At(positions) => gather(positions, selected).into(),
        })
    }

    fn is_same(&self, other: &Rows) -> bool {
        match (self, other) {
            (Rows::Range { start, .. }, Rows::Range { start: other, .. }) => start == other,
            (Rows::At(positions), Rows::At(other)) => positions.ptr_eq(other),
            _ => false,
        }
    }
}

impl From<Arc<Vector>> for Column {
    fn from(vector: Arc<Vector>) -> Self {
        Column { rows: Rows::Range { start: 0, count: vector.data.len() }, vector }
    }
}

impl From<Data> for Column {
    fn from(data: Data) -> Self {
        Arc::new(Vector { data, resident: false }).into()
    }
}

impl From<ArrayRef> for Column {
    fn from(array: ArrayRef) -> Self {
        Data::Array(array).into()
    }
}

impl Column {
    /// For data whose owner accounts for it and outlives the pipelines that read it.
    pub fn resident(data: Data) -> Column {
        Arc::new(Vector { data, resident: true }).into()
    }

    pub fn len(&self) -> usize {
        match &self.rows {
            Rows::Range { count, .. } => *count,
            Rows::At(positions) => positions.len(),
        }
    }

    pub fn slice(&self, start: usize, rows: usize) -> Column {
        Column { vector: self.vector.clone(), rows: self.rows.slice(start, rows) }
    }

    pub fn select(&self, selected: &Positions) -> Column {
        Column { vector: self.vector.clone(), rows: self.rows.select(selected) }
    }

    /// The column's own rows, side by side.
    pub fn data(&self) -> Data {
        match &self.rows {
            Rows::Range { start, count } => self.vector.data.slice(*start, *count),
            Rows::At(positions) => self.vector.data.take(positions),
        }
    }

    pub fn array(&self) -> ArrayRef {
        self.data().to_array()
    }

    /// `None` unless the values are integers that fit in 64 bits.
    pub fn ints(&self) -> Option<Ints> {
        match &self.vector.data {
            Data::Ints(..) => self.codes(),
            Data::Dictionary(_, values) | Data::Array(values) => {
                let is_integer =
                    values.data_type().is_primitive() || values.data_type() == &arrow::datatypes::DataType::Boolean;
                is_integer.then(|| Ints::from_array(&self.array())).flatten()
            }
        }
    }

    pub fn codes(&self) -> Option<Ints> {
        let codes = self.vector.data.codes()?;
        Some(match &self.rows {
            Rows::Range { start, count } => codes.slice(*start, *count),
            Rows::At(positions) => codes.take(positions),
        })
    }

    /// [`Ints::recode`] for integers of any size.
    pub fn recode(&self, target: &Bounds, shift: u32, words: &mut [u64]) {
        if let Some(ints) = self.ints() {
            return ints.recode(target, shift, words);
        }
        for (word, value) in words.iter_mut().zip(integers(&self.array())) {
            let code = match value {
                Some(value) => target.codes_between(value, value).map(|(code, _)| code),
                None => target.nullable.then(|| target.null_code()),
            };
            *word |= code.map_or(NO_CODE, |code| code << shift);
        }
    }

    /// A column fit to keep: it holds on to no memory but what [`memory`](Self::memory) reports.
    pub fn retained(&self) -> Column {
        if self.vector.resident {
            return self.clone();
        }
        let is_whole = matches!(self.rows, Rows::Range { count, .. } if count == self.vector.data.len());
        let own = match &self.rows {
            // A slice would keep all of its buffer alive.
            Rows::Range { start, count } if !is_whole => {
                self.vector.data.take(&(*start as u32..(start + count) as u32).collect())
            }
            _ => self.data(),
        };
        own.trimmed().into()
    }

    /// The bytes that a copy of these rows would take; for a resident vector, by its average row.
    pub fn memory(&self) -> usize {
        const SAMPLE_ROWS: usize = 64;
        let rows = self.len();
        match &self.vector.data {
            data if !self.vector.resident => data.memory(),
            Data::Ints(codes, _) | Data::Dictionary(codes, _) => rows * (codes.memory() / codes.len().max(1)).max(4),
            Data::Array(_) if rows == 0 => 0,
            Data::Array(_) => rows * self.slice(0, rows.min(SAMPLE_ROWS)).data().memory() / rows.min(SAMPLE_ROWS),
        }
    }
}

impl Batch {
    pub fn new(rows: usize, columns: impl IntoIterator<Item = (ColumnId, Column)>) -> Batch {
        Batch { rows, columns: columns.into_iter().collect() }
    }

    pub fn get(&self, id: ColumnId) -> Option<&Column> {
        self.columns.iter().find(|(found, _)| *found == id).map(|(_, column)| column)
    }

    pub fn column(&self, id: ColumnId) -> &Column {
        &self.columns[self.position(id)].1
    }

    pub fn position(&self, id: ColumnId) -> usize {
        let position = self.columns.iter().position(|(found, _)| *found == id);
        position.unwrap_or_else(|| panic!("the plan reads {id:?} where it is not in scope"))
    }

    /// Only those of its columns that are among `ids`.
    pub fn only(&self, ids: &[ColumnId]) -> Batch {
        Batch::new(self.rows, self.columns.iter().filter(|(id, _)| ids.contains(id)).cloned())
    }

    pub fn slice(&self, start: usize, rows: usize) -> Batch {
        Batch::new(rows, self.columns.iter().map(|(id, column)| (*id, column.slice(start, rows))))
    }

    /// Slices of at most `rows` rows.
    pub fn chunks(self, rows: usize) -> impl Iterator<Item = Batch> + Send + use<> {
        (0..self.rows).step_by(rows).map(move |start| self.slice(start, rows.min(self.rows - start)))
    }

    /// The rows at `selected`. Columns that came through the same selections share the new one.
    pub fn select(&self, selected: &Positions) -> Batch {
        let mut composed: Vec<(&Rows, Rows)> = Vec::new();
        let columns = self.columns.iter().map(|(id, column)| {
            let rows = match composed.iter().find(|(from, _)| from.is_same(&column.rows)) {
                Some((_, rows)) => rows.clone(),
                None => composed.push_mut((&column.rows, column.rows.select(selected))).1.clone(),
            };
            (*id, Column { vector: column.vector.clone(), rows })
        });
        Batch::new(selected.len(), columns)
    }

    /// [`select`](Self::select) for ascending positions without repeats, which are often all of them.
    pub fn keep(self, kept: &Positions) -> Batch {
        if kept.len() == self.rows { self } else { self.select(kept) }
    }

    /// This batch with the columns of `other`, which has as many rows.
    pub fn beside(mut self, other: Batch) -> Batch {
        self.columns.extend(other.columns);
        self
    }

    pub fn with(mut self, id: ColumnId, column: impl Into<Column>) -> Batch {
        self.columns.push((id, column.into()));
        self
    }

    pub fn retained(&self) -> Batch {
        Batch::new(self.rows, self.columns.iter().map(|(id, column)| (*id, column.retained())))
    }

    pub fn memory(&self) -> usize {
        self.columns.iter().map(|(_, column)| size_of::<(Column, Vector)>() + column.memory()).sum()
    }
}
