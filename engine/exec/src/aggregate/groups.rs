//! Numbers the distinct rows of keys of any type, by first making each key an integer.

use arrow::array::new_empty_array;
use oribi_functions::compares_as_stored;
use oribi_types::{Layout, Result, Type};

use super::numbering::Numbering;
use crate::data::{Column, Data, Interner, Ints, Positions, concat};
use crate::expression::comparable_column;

/// With no keys there is always exactly one group.
pub(crate) struct Groups {
    keys: Vec<Key>,
    numbering: Numbering,
}

struct Key {
    ty: Type,
    /// Numbers the values, unless they are integers already.
    interner: Option<Interner>,
    /// Each group's first value, where its number does not tell what that was.
    originals: Option<Vec<Column>>,
    originals_memory: usize,
}

impl Groups {
    pub fn new<'a>(types: impl IntoIterator<Item = &'a Type>) -> Groups {
        let key = |ty: &Type| {
            let is_text = compares_as_stored(ty) && ty.layout() == Layout::Text;
            let is_integer = ty.orders_as_integer() || *ty == Type::Bool;
            let (interner, originals) = (is_text.then(Interner::default), (!is_text && !is_integer).then(Vec::new));
            Key { ty: ty.clone(), interner, originals, originals_memory: 0 }
        };
        Groups { keys: types.into_iter().map(key).collect(), numbering: Numbering::default() }
    }

    pub fn len(&self) -> usize {
        self.lone_interner().map_or_else(|| if self.keys.is_empty() { 1 } else { self.numbering.len() }, Interner::len)
    }

    /// The interner of the only key, whose ids are then the groups' numbers.
    fn lone_interner(&self) -> Option<&Interner> {
        if let [only] = self.keys.as_slice() { only.interner.as_ref() } else { None }
    }

    pub fn memory(&self) -> usize {
        let key = |key: &Key| key.interner.as_ref().map_or(0, Interner::memory) + key.originals_memory;
        self.numbering.memory() + self.keys.iter().map(key).sum::<usize>()
    }

    /// Whether finding a group gets slower as there are more.
    pub(super) fn is_hashed(&self) -> bool {
        self.numbering.is_hashed() || self.keys.iter().any(|key| key.interner.is_some())
    }

    /// The first key of the last group, if it is an integer by which the groups are in order.
    pub(super) fn ascends_to(&self) -> Option<i64> {
        self.keys.first().filter(|key| key.interner.is_none() && key.originals.is_none())?;
        self.numbering.ascends_to()
    }

    /// The number of each row's group.
    pub fn assign(&mut self, rows: usize, columns: &[Column]) -> Result<Positions> {
        if self.keys.is_empty() || rows == 0 {
            return Ok(vec![0; rows].into());
        }
        let before = self.len();
        let codes = columns.iter().enumerate().map(|(index, column)| self.encode(index, column));
        let codes = codes.collect::<Result<Vec<_>>>()?;
        let groups =
            if self.lone_interner().is_some() { codes[0].positions() } else { self.numbering.assign(&codes).into() };
        if self.len() > before && self.keys.iter().any(|key| key.originals.is_some()) {
            let first_rows = first_rows(&groups, before);
            for (key, column) in self.keys.iter_mut().zip(columns) {
                if let Some(originals) = &mut key.originals {
                    key.originals_memory += originals.push_mut(column.select(&first_rows).retained()).memory();
                }
            }
        }
        Ok(groups)
    }

    /// The rows whose keys have not been seen before, in this batch or another.
    pub fn unseen(&mut self, rows: usize, columns: &[Column]) -> Result<Positions> {
        let before = if self.keys.is_empty() { 0 } else { self.len() };
        Ok(first_rows(&self.assign(rows, columns)?, before))
    }

    /// Each key's value for each group.
    pub fn finish(self) -> Result<Vec<Column>> {
        if self.len() == 0 {
            return Ok(self.keys.iter().map(|key| new_empty_array(&key.ty.arrow()).into()).collect());
        }
        let mut codes = self.numbering.keys().into_iter();
        let values = |key: Key| match (key.originals, key.interner, codes.next()) {
            (Some(originals), ..) => Ok(concat(&originals)?.into()),
            (None, Some(interner), Some(codes)) => Ok(interner.into_text(&codes).into()),
            (None, Some(interner), None) => Ok(interner.into_entries().into()),
            (None, None, codes) => Ok(Data::Ints(codes.expect("integer keys are numbered"), key.ty.layout()).into()),
        };
        self.keys.into_iter().map(values).collect()
    }

    fn encode(&mut self, index: usize, column: &Column) -> Result<Ints> {
        let column = comparable_column(column.clone(), &self.keys[index].ty)?;
        if self.keys[index].interner.is_none() {
            match column.ints() {
                Some(ints) if self.numbering.can_hold(index, &ints.bounds) => return Ok(ints),
                _ => self.start_interning(index),
            }
        }
        Ok(self.keys[index].interner.get_or_insert_default().intern(&column))
    }

    /// For a key that turns out not to fit in 64 bits. The groups so far keep their numbers.
    fn start_interning(&mut self, index: usize) {
        let (key, mut known) = (&mut self.keys[index], self.numbering.keys());
        let interner = key.interner.insert(Interner::default());
        let Some(values) = known.get_mut(index) else {
            key.originals.get_or_insert_default();
            return;
        };
        key.originals.get_or_insert_with(|| vec![Data::Ints(values.clone(), key.ty.layout()).into()]);
        *values = interner.intern(&Data::Ints(values.clone(), Layout::I128).into());
        self.numbering = Numbering::default();
        self.numbering.assign(&known);
    }
}

/// The row at which each group from number `next` on first appears.
fn first_rows(groups: &[u32], mut next: usize) -> Positions {
    let is_first = |(_, group): &(u32, &u32)| {
        let is_first = **group as usize == next;
        next += usize::from(is_first);
        is_first
    };
    (0..).zip(groups).filter(is_first).map(|(row, _)| row).collect()
}
