//! Rows in flight. A [`Batch`] is a set of [`Column`]s, and each is a selection from a shared
//! [`Vector`], so filters and joins move row numbers and leave the values where they are.

mod batch;
mod bounds;
mod concat;
pub(crate) mod hash;
pub(crate) mod hash_index;
mod interner;
mod ints;
pub(crate) mod leaves;
pub(crate) mod mask;
pub(crate) mod serial;
mod vector;
mod views;

pub(crate) use batch::{BATCH_ROWS, Batch, Column, Positions, Rows};
pub(crate) use bounds::Bounds;
pub(crate) use concat::concat;
pub(crate) use interner::Interner;
pub(crate) use ints::{Ints, NO_CODE, Offset, Offsets, gather, integers, with_offsets};
pub(crate) use vector::{Data, Vector};
