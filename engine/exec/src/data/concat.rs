//! Many columns into one.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{BinaryViewType, DataType, StringViewType};
use oribi_types::Result;

use super::{BATCH_ROWS, Bounds, Column, Data, Interner, Ints, Offset, Offsets, views, with_offsets};

/// Joins one or more columns of one type end to end, keeping them narrow or coded where all of them are.
pub(crate) fn concat(parts: &[Column]) -> Result<Data> {
    if let [only] = parts {
        return Ok(match only.data() {
            Data::Array(array) => Data::narrowed(array),
            coded => coded,
        });
    }
    let first = &parts[0].vector.data;
    if let Data::Dictionary(_, entries) = first {
        let dictionaries = || {
            parts.iter().map(|part| match &part.vector.data {
                Data::Dictionary(_, entries) => Some(entries),
                _ => None,
            })
        };
        if dictionaries().all(|other| other.is_some_and(|other| Arc::ptr_eq(other, entries))) {
            let codes: Vec<Ints> = parts.iter().filter_map(Column::codes).collect();
            if let Some(codes) = concat_ints(&codes) {
                return Ok(first.with_codes(codes));
            }
        }
        if entries.data_type() == &DataType::Utf8View && dictionaries().all(|entries| entries.is_some()) {
            return Ok(concat_dictionaries(parts));
        }
    }
    if let Some(ints) = parts.iter().map(Column::ints).collect::<Option<Vec<_>>>()
        && let Some(ints) = concat_ints(&ints)
        && let like @ Data::Ints(..) = Data::narrowed(parts[0].slice(0, 0).array())
    {
        return Ok(like.with_codes(ints));
    }
    let arrays: Vec<ArrayRef> = parts.iter().map(Column::array).collect();
    Ok(Data::Array(match arrays[0].data_type() {
        DataType::Utf8View => views::concat::<StringViewType>(&arrays),
        DataType::BinaryView => views::concat::<BinaryViewType>(&arrays),
        _ => arrow::compute::concat(&arrays.iter().map(ArrayRef::as_ref).collect::<Vec<_>>())?,
    }))
}

pub(super) fn concat_dictionaries(parts: &[Column]) -> Data {
    let mut interner = Interner::default();
    let codes: Vec<Ints> = parts.iter().map(|part| interner.intern(part)).collect();
    interner.into_text(&concat_ints(&codes).expect("ids have 32 bits"))
}

fn concat_ints(parts: &[Ints]) -> Option<Ints> {
    // A lone NULL, as an outer join appends, says nothing about the range.
    let is_null = |part: &&Ints| part.len() == 1 && part.value(0).is_none();
    let mut known = parts.iter().filter(|part| !is_null(part)).map(|part| part.bounds);
    let first = known.next().unwrap_or(parts[0].bounds);
    let mut bounds = known.try_fold(first, |all, bounds| all.union(&bounds))?;
    bounds.nullable |= parts.iter().any(|part| part.bounds.nullable);
    let offsets = match bounds.bits() {
        0..=8 => at_width::<u8>(parts, &bounds),
        9..=16 => at_width::<u16>(parts, &bounds),
        17..=32 => at_width::<u32>(parts, &bounds),
        _ => at_width::<u64>(parts, &bounds),
    };
    Some(Ints { offsets, bounds })
}

fn at_width<O: Offset>(parts: &[Ints], bounds: &Bounds) -> Offsets {
    let mut all: Vec<O> = Vec::with_capacity(parts.iter().map(Ints::len).sum());
    for part in parts {
        if !part.bounds.nullable {
            let delta = part.bounds.base.wrapping_sub(bounds.base) as u64;
            with_offsets!(&part.offsets, offsets => all.extend(offsets.iter().map(|offset| O::narrow(offset.wide() + delta))));
            continue;
        }
        for start in (0..part.len()).step_by(BATCH_ROWS) {
            let mut codes = vec![0; BATCH_ROWS.min(part.len() - start)];
            part.slice(start, codes.len()).recode(bounds, 0, &mut codes);
            all.extend(codes.into_iter().map(O::narrow));
        }
    }
    O::wrap(all)
}
