//! A small typed description of a loop in, machine code out. Knows no SQL.
//!
//! A [`Loop`] is a shape: it names widths and operations, while pointers, bases and literals arrive
//! as arguments, so one compilation serves every query and block of that shape. The [`Compiler`]
//! caches [`Kernel`]s by shape and compiles the hot ones in the background.

mod compiler;
mod ir;
mod jit;
mod shape;

pub use compiler::{Compiler, Slot};
pub use jit::Kernel;
pub use shape::{Binary, Fold, Loop, Test, Value, Width};
