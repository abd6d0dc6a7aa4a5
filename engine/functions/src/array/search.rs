//! Functions that compare an array's elements with other values.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, DynComparator, make_comparator};
use arrow::compute::SortOptions;
use foldhash::HashSet;
use oribi_types::array::{from_shape, shape, unwrap};
use oribi_types::column::{to_values, value_at};
use oribi_types::{Result, Type, Value, bail};

use super::Elements;
use crate::comparable;
use crate::kernel::Call;
use crate::registry::Registry;

/// Up to this many pairs of elements are compared one by one; more go through a hash table.
const MAX_DIRECT_PAIRS: usize = 1024;

pub fn register(r: &mut Registry) {
    r.scalar("@>(anyarray, anyarray) -> bool", |c| includes(c, 0, 1, true));
    r.scalar("<@(anyarray, anyarray) -> bool", |c| includes(c, 1, 0, true));
    r.scalar("&&(anyarray, anyarray) -> bool", |c| includes(c, 0, 1, false));
    r.scalar("array_position(anycompatiblearray, anycompatible, int4 = 1) -> int4", position).lenient();
    r.scalar("array_positions(anycompatiblearray, anycompatible) -> int4[]", positions).lenient();
    r.scalar("array_remove(anycompatiblearray, anycompatible) -> anycompatiblearray", remove).lenient();
    r.scalar("array_replace(anycompatiblearray, anycompatible, anycompatible) -> anycompatiblearray", replace)
        .lenient();
    r.scalar("width_bucket(anycompatible, anycompatiblearray) -> int4", width_bucket);
}

/// The elements of two arguments, ready to compare. NULL equals NULL here.
struct Search {
    haystack: Elements,
    needles: Elements,
    keys: [ArrayRef; 2],
    compare: DynComparator,
}

impl Search {
    fn new(call: &Call, haystack: usize, needles: usize) -> Result<Search> {
        let keys =
            |elements: &Elements, argument: usize| comparable(elements.values(), unwrap(&call.types[argument]).1);
        let sides = (Elements::new(call, haystack), Elements::new(call, needles));
        let keys = [keys(&sides.0, haystack)?, keys(&sides.1, needles)?];
        let compare = make_comparator(&keys[0], &keys[1], SortOptions::default())?;
        Ok(Search { haystack: sides.0, needles: sides.1, keys, compare })
    }

    /// For each element of a row's array, its index and whether it is the row's one needle.
    fn matches(&self, row: usize) -> impl Iterator<Item = (usize, bool)> {
        let needle = self.needles.range(row).start;
        self.haystack.range(row).map(move |index| (index, (self.compare)(index, needle).is_eq()))
    }

    fn key_values(&self, side: usize, range: Range<usize>) -> Vec<Value> {
        to_values(&self.keys[side].slice(range.start, range.len()))
    }
}

/// Whether the haystack has all of the needles, or any. NULLs are never found.
fn includes(call: &Call, haystack: usize, needles: usize, all: bool) -> Result<ArrayRef> {
    let search = Search::new(call, haystack, needles)?;
    call.map_rows(|row| {
        let (haystack, mut needles) = (search.haystack.range(row), search.needles.range(row));
        let table: Option<HashSet<Value>> = (haystack.len() * needles.len() > MAX_DIRECT_PAIRS)
            .then(|| search.key_values(0, haystack.clone()).into_iter().collect());
        let found = |needle: usize| {
            search.keys[1].is_valid(needle)
                && match &table {
                    Some(table) => table.contains(&value_at(&search.keys[1], needle)),
                    None => haystack.clone().any(|index| (search.compare)(index, needle).is_eq()),
                }
        };
        if all { needles.all(found) } else { needles.any(found) }
    })
}

/// A search of a one-dimensional array for one value.
fn flat_search(call: &Call) -> Result<Search> {
    if unwrap(&call.types[0]).0 > 1 {
        bail!(FeatureNotSupported, "searching for elements in multidimensional arrays is not supported");
    }
    Search::new(call, 0, 1)
}

fn has_array(call: &Call, row: usize) -> bool {
    call.arguments[0].array.is_valid(call.arguments[0].index(row))
}

fn position(call: &Call) -> Result<ArrayRef> {
    let (search, starts) = (flat_search(call)?, call.reader::<Option<i64>>(2));
    let seeks_null = |row| call.arguments[1].array.is_null(call.arguments[1].index(row));
    call.map_rows(|row| match starts.get(row) {
        _ if !has_array(call, row) => Ok(None),
        None if search.haystack.range(row).is_empty() => Ok(None),
        None if seeks_null(row) && search.matches(row).all(|(_, found)| !found) => Ok(None),
        None => bail!(NullValueNotAllowed, "initial position must not be null"),
        Some(start) => {
            Ok((1_i64..).zip(search.matches(row)).find(|(at, (_, found))| *found && *at >= start).map(|hit| hit.0))
        }
    })
}

fn positions(call: &Call) -> Result<ArrayRef> {
    let search = flat_search(call)?;
    call.map_rows(|row| {
        let hits = (1..).zip(search.matches(row)).filter(|(_, (_, found))| *found);
        has_array(call, row).then(|| hits.map(|(at, _)| Value::Int(at)).collect::<Vec<_>>())
    })
}

fn remove(call: &Call) -> Result<ArrayRef> {
    let search = flat_search(call)?;
    call.map_rows(|row| {
        let kept = search.matches(row).filter(|(_, found)| !found);
        has_array(call, row)
            .then(|| kept.map(|(index, _)| value_at(search.haystack.values(), index)).collect::<Vec<_>>())
    })
}

fn replace(call: &Call) -> Result<ArrayRef> {
    let (search, arrays, replacements) = (element_search(call)?, call.reader::<Value>(0), call.reader::<Value>(2));
    call.map_rows(|row| {
        let array = arrays.get(row);
        let mut elements = search.matches(row).map(|(index, found)| match found {
            true => replacements.get(row),
            false => value_at(search.haystack.values(), index),
        });
        match shape(&array, call.result) {
            shape if shape.is_empty() => array,
            shape => from_shape(&shape, &mut elements),
        }
    })
}

fn element_search(call: &Call) -> Result<Search> {
    if matches!(call.types[1], Type::Array(_)) {
        bail!(UndefinedFunction, "array_replace replaces elements, not sub-arrays");
    }
    Search::new(call, 0, 1)
}

fn width_bucket(call: &Call) -> Result<ArrayRef> {
    if unwrap(&call.types[1]).0 > 1 {
        bail!(ArraySubscriptError, "thresholds must be one-dimensional array");
    }
    let search = Search::new(call, 1, 0)?;
    call.map_rows(|row| {
        let (thresholds, operand) = (search.haystack.range(row), search.needles.range(row).start);
        if search.keys[0].null_count() > 0 && thresholds.clone().any(|index| search.keys[0].is_null(index)) {
            bail!(NullValueNotAllowed, "thresholds array must not contain NULLs");
        }
        let (mut low, mut high) = (thresholds.start, thresholds.end);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if (search.compare)(middle, operand).is_gt() { (low, middle) } else { (middle + 1, high) };
        }
        Ok((low - thresholds.start) as i64)
    })
}
