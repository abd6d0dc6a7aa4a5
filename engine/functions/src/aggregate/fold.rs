//! Aggregates that fold each row into a small state for its group.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder};
use arrow::buffer::NullBuffer;
use oribi_types::{Result, Type};

use super::{Accumulator, AggregateCall};
use crate::kernel::{Input, Output, Reader};

/// The state of one group; the default is that of no rows.
pub trait Fold: Default + Send + 'static {
    /// A tuple of the arguments.
    type Row<'a>: Row<'a>;

    /// A row is skipped if any of this many first arguments is NULL.
    const STRICT: usize = usize::MAX;

    fn add(&mut self, row: Self::Row<'_>) -> Result<()>;

    fn save(&self, out: &mut Vec<u8>);

    /// Adds the rows of a [`save`](Self::save)d state.
    fn merge(&mut self, saved: Saved) -> Result<()>;

    fn heap_bytes(&self) -> usize {
        0
    }
}

/// What is left to read of a saved state.
pub struct Saved<'a>(pub &'a [u8]);

/// Saves an integer seven bits to a byte, so that a state of small ones fits inside its Arrow view.
#[inline]
pub fn save_integer(value: i128, out: &mut Vec<u8>) {
    let mut rest = (value << 1 ^ value >> 127).cast_unsigned();
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

impl Saved<'_> {
    #[inline]
    pub fn take_integer(&mut self) -> i128 {
        let (mut bits, mut shift) = (0_u128, 0);
        loop {
            let [byte] = self.take();
            bits |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return (bits >> 1).cast_signed() ^ -(bits & 1).cast_signed();
            }
            shift += 7;
        }
    }

    pub fn take<const N: usize>(&mut self) -> [u8; N] {
        let (bytes, rest) = self.0.split_first_chunk().expect("a state is read as it was saved");
        self.0 = rest;
        *bytes
    }
}

pub trait Row<'a> {
    fn reader(arguments: &'a [ArrayRef], types: &[Type]) -> impl Fn(usize) -> Self;
}

impl<'a, A: Input<'a>> Row<'a> for (A,) {
    fn reader(arguments: &'a [ArrayRef], types: &[Type]) -> impl Fn(usize) -> Self {
        let a = Reader::of_array(&arguments[0], &types[0]);
        move |row| (a.get(row),)
    }
}

impl<'a, A: Input<'a>, B: Input<'a>> Row<'a> for (A, B) {
    fn reader(arguments: &'a [ArrayRef], types: &[Type]) -> impl Fn(usize) -> Self {
        let (a, b) = (Reader::of_array(&arguments[0], &types[0]), Reader::of_array(&arguments[1], &types[1]));
        move |row| (a.get(row), b.get(row))
    }
}

type Finish<F> = Box<dyn FnOnce(Vec<F>, &Type) -> Result<ArrayRef> + Send>;

impl AggregateCall {
    /// An accumulator of `F`s, of which `finish` gives the results.
    pub fn fold<F: Fold, R: Output>(self, finish: impl Fn(F) -> R + Send + 'static) -> Result<Box<dyn Accumulator>> {
        let finish: Finish<F> = Box::new(move |states, ty| {
            let mut builder = R::builder(states.len());
            states.into_iter().try_for_each(|state| finish(state).append(&mut builder))?;
            R::finish(builder, ty)
        });
        Ok(Box::new(Folder { call: self, states: Vec::new(), heap_bytes: 0, finish }))
    }
}

struct Folder<F> {
    call: AggregateCall,
    states: Vec<F>,
    heap_bytes: usize,
    finish: Finish<F>,
}

/// The rows in which some argument is NULL.
pub fn any_null(arguments: &[ArrayRef]) -> Option<NullBuffer> {
    arguments.iter().fold(None, |nulls, argument| NullBuffer::union(nulls.as_ref(), argument.nulls()))
}

/// Changes a state, keeping count of what it holds on the heap.
#[inline]
fn change<F: Fold>(state: &mut F, heap_bytes: &mut usize, f: impl FnOnce(&mut F) -> Result<()>) -> Result<()> {
    *heap_bytes -= state.heap_bytes();
    let result = f(state);
    *heap_bytes += state.heap_bytes();
    result
}

impl<F: Fold> Accumulator for Folder<F> {
    fn update(&mut self, group_count: usize, groups: &[u32], arguments: &[ArrayRef]) -> Result<()> {
        self.states.resize_with(group_count, F::default);
        let nulls = any_null(&arguments[..F::STRICT.min(arguments.len())]);
        let read = F::Row::reader(arguments, &self.call.types);
        for (row, group) in groups.iter().enumerate() {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                change(&mut self.states[*group as usize], &mut self.heap_bytes, |state| state.add(read(row)))?;
            }
        }
        Ok(())
    }

    fn merge(&mut self, group_count: usize, groups: &[u32], state: &ArrayRef) -> Result<()> {
        self.states.resize_with(group_count, F::default);
        for (group, saved) in groups.iter().zip(state.as_binary_view().bytes_iter()) {
            change(&mut self.states[*group as usize], &mut self.heap_bytes, |state| state.merge(Saved(saved)))?;
        }
        Ok(())
    }

    fn state(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.states.resize_with(group_count, F::default);
        let mut builder = BinaryViewBuilder::with_capacity(group_count);
        let mut saved = Vec::new();
        for state in self.states {
            saved.clear();
            state.save(&mut saved);
            builder.append_value(&saved);
        }
        Ok(Arc::new(builder.finish()))
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.states.resize_with(group_count, F::default);
        (self.finish)(self.states, &self.call.result)
    }

    fn memory(&self) -> usize {
        self.states.capacity() * size_of::<F>() + self.heap_bytes
    }
}
