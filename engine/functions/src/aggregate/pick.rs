//! `min`, `max` and `any_value`, which pick one of their inputs and so are their own partial states.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, UInt32Array, new_null_array};
use arrow::compute::{interleave, take};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
};
use oribi_types::column::{compact, from_values, value_at};
use oribi_types::numeric::Numeric;
use oribi_types::{Layout, Result, Type, Value, bail};

use super::{Accumulator, AggregateCall, Fold, Saved};
use crate::comparable::{append_key, float_order};
use crate::registry::Registry;
use crate::scalar::operator::{ORDERED_TYPES, same_type};
use crate::{comparable, is_comparable};

pub fn register(r: &mut Registry) {
    for ty in ORDERED_TYPES.into_iter().filter(|ty| !["name", "char", "jsonb"].contains(ty)) {
        r.aggregate(format!("min({ty}) -> {ty}"), |a| extreme(a, Ordering::Less)).prepare(same_type);
        r.aggregate(format!("max({ty}) -> {ty}"), |a| extreme(a, Ordering::Greater)).prepare(same_type);
    }
    r.aggregate("any_value(anyelement) -> anyelement", |a| {
        let chunks = vec![new_null_array(&a.result.arrow(), 1)];
        Ok(Box::new(AnyValue { chunks, places: Vec::new(), bytes: 0 }))
    });
}

/// Keeps the value that is `wanted` in comparison with all others. Of equal values that print differently, such as
/// `1.0` and `1.00`, PostgreSQL keeps the last, but the first of strings.
fn extreme(call: AggregateCall, wanted: Ordering) -> Result<Box<dyn Accumulator>> {
    fn numbers<T: ArrowPrimitiveType, K: Ord>(
        wanted: Ordering,
        key: impl Fn(T::Native) -> K + Send + 'static,
    ) -> Box<dyn Accumulator> {
        let beats = move |new, old| key(old).cmp(&key(new)) != wanted;
        Box::new(ExtremeNumber::<T, _> { best: Vec::new(), seen: Vec::new(), beats })
    }
    let ty = call.result.clone();
    Ok(match ty.layout() {
        Layout::I16 => numbers::<Int16Type, _>(wanted, |value| value),
        Layout::I32 => numbers::<Int32Type, _>(wanted, |value| value),
        Layout::I64 => numbers::<Int64Type, _>(wanted, |value| value),
        Layout::I128 if ty.orders_as_integer() => numbers::<Decimal128Type, _>(wanted, |value| value),
        Layout::F32 => numbers::<Float32Type, _>(wanted, |value| float_order(value.into())),
        Layout::F64 => numbers::<Float64Type, _>(wanted, float_order),
        _ if ty == Type::Numeric && wanted.is_lt() => call.fold(|least: ExtremeNumeric<-1>| least.0)?,
        _ if ty == Type::Numeric => call.fold(|greatest: ExtremeNumeric<1>| greatest.0)?,
        _ if is_comparable(&ty) => {
            Box::new(ExtremeByKey { ty, wanted, best: Vec::new(), starts: Vec::new(), bytes: 0 })
        }
        _ => bail!(UndefinedFunction, "could not identify a comparison function for type {ty}"),
    })
}

/// The methods of an accumulator whose result is its state.
macro_rules! result_is_state {
    () => {
        fn merge(&mut self, group_count: usize, groups: &[u32], state: &ArrayRef) -> Result<()> {
            self.update(group_count, groups, std::slice::from_ref(state))
        }

        fn state(self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
            self.finish(group_count)
        }
    };
}

struct ExtremeNumber<T: ArrowPrimitiveType, F> {
    best: Vec<T::Native>,
    seen: Vec<bool>,
    beats: F,
}

impl<T: ArrowPrimitiveType, F: Fn(T::Native, T::Native) -> bool + Send> Accumulator for ExtremeNumber<T, F> {
    result_is_state!();

    fn update(&mut self, group_count: usize, groups: &[u32], arguments: &[ArrayRef]) -> Result<()> {
        self.best.resize(group_count, T::Native::default());
        self.seen.resize(group_count, false);
        let values = arguments[0].as_primitive::<T>();
        let mut offer = |group: u32, value| {
            let (best, seen) = (&mut self.best[group as usize], &mut self.seen[group as usize]);
            *best = if !*seen | (self.beats)(value, *best) { value } else { *best };
            *seen = true;
        };
        match values.nulls() {
            Some(nulls) => nulls.valid_indices().for_each(|row| offer(groups[row], values.value(row))),
            None => groups.iter().zip(values.values()).for_each(|(group, value)| offer(*group, *value)),
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.best.resize(group_count, T::Native::default());
        self.seen.resize(group_count, false);
        let nulls = self.seen.contains(&false).then(|| self.seen.as_slice().into());
        Ok(Arc::new(PrimitiveArray::<T>::new(self.best.into(), nulls)))
    }

    fn memory(&self) -> usize {
        self.best.capacity() * size_of::<T::Native>() + self.seen.capacity()
    }
}

/// The least for -1, and the greatest for 1.
#[derive(Default)]
struct ExtremeNumeric<const WANTED: i8>(Option<Numeric>);

impl<const WANTED: i8> Fold for ExtremeNumeric<WANTED> {
    type Row<'a> = (Numeric,);

    #[inline]
    fn add(&mut self, (value,): (Numeric,)) -> Result<()> {
        if self.0.as_ref().is_none_or(|best| best.cmp(&value) as i8 != WANTED) {
            self.0 = Some(value);
        }
        Ok(())
    }

    fn save(&self, out: &mut Vec<u8>) {
        self.0.iter().for_each(|best| best.encode(out));
    }

    fn merge(&mut self, saved: Saved) -> Result<()> {
        if saved.0.is_empty() { Ok(()) } else { self.add((Numeric::decode(saved.0),)) }
    }
}

struct ExtremeByKey {
    ty: Type,
    wanted: Ordering,
    /// Each group's value, with its comparable form as bytes.
    best: Vec<(Value, Vec<u8>)>,
    /// For text, the first four bytes of each. A view has those at hand, and they rule out most rows.
    starts: Vec<u32>,
    bytes: usize,
}

impl Accumulator for ExtremeByKey {
    result_is_state!();

    fn update(&mut self, group_count: usize, groups: &[u32], arguments: &[ArrayRef]) -> Result<()> {
        self.best.resize(group_count, (Value::Null, Vec::new()));
        let keys = comparable(&arguments[0], &self.ty)?;
        let (texts, mut buffer) = (keys.as_string_view_opt(), Vec::new());
        let (nulls, is_least) = (keys.nulls(), self.wanted.is_lt());
        self.starts.resize(group_count, if is_least { u32::MAX } else { 0 });
        for (row, group) in groups.iter().enumerate().filter(|(row, _)| nulls.is_none_or(|nulls| nulls.is_valid(*row)))
        {
            if let Some(texts) = texts {
                let (start, best) =
                    (((texts.views()[row] >> 32) as u32).swap_bytes(), &mut self.starts[*group as usize]);
                if if is_least { start > *best } else { start < *best } {
                    continue;
                }
                *best = start;
            }
            let key = match texts {
                Some(texts) => texts.value(row).as_bytes(),
                None if *keys.data_type() == DataType::BinaryView => keys.as_binary_view().value(row),
                None => {
                    buffer.clear();
                    append_key(&keys, row, &mut buffer);
                    &buffer
                }
            };
            let (value, best_key) = &mut self.best[*group as usize];
            let order = key.cmp(best_key);
            if value.is_null() || order == self.wanted || (order.is_eq() && texts.is_none()) {
                // A value takes about as much room as its key.
                self.bytes = self.bytes + 2 * key.len() - 2 * best_key.len();
                *value = value_at(&arguments[0], row);
                key.clone_into(best_key);
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.best.resize(group_count, (Value::Null, Vec::new()));
        Ok(from_values(&self.ty, self.best.iter().map(|(value, _)| value)))
    }

    fn memory(&self) -> usize {
        self.best.capacity() * (size_of::<(Value, Vec<u8>)>() + size_of::<u32>()) + self.bytes
    }
}

/// Keeps each group's first value that is not NULL.
struct AnyValue {
    /// The values kept from each batch, after a first chunk of one NULL.
    chunks: Vec<ArrayRef>,
    /// The chunk and row of each group's value.
    places: Vec<(usize, usize)>,
    bytes: usize,
}

impl Accumulator for AnyValue {
    result_is_state!();

    fn update(&mut self, group_count: usize, groups: &[u32], arguments: &[ArrayRef]) -> Result<()> {
        self.places.resize(group_count, (0, 0));
        let (nulls, mut kept) = (arguments[0].nulls(), Vec::new());
        for (row, group) in groups.iter().enumerate() {
            let place = &mut self.places[*group as usize];
            if place.0 == 0 && nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                *place = (self.chunks.len(), kept.len());
                kept.push(row as u32);
            }
        }
        if !kept.is_empty() {
            let chunk = compact(&take(&arguments[0], &UInt32Array::from(kept), None)?);
            self.bytes += chunk.get_array_memory_size();
            self.chunks.push(chunk);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.places.resize(group_count, (0, 0));
        Ok(interleave(&self.chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &self.places)?)
    }

    fn memory(&self) -> usize {
        self.places.capacity() * size_of::<(usize, usize)>() + self.bytes
    }
}
