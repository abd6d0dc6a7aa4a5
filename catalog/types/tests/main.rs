//! Seeded property tests of the types.

mod forms;
mod numeric;
