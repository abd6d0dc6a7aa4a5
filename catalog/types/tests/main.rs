//! Seeded property tests of the types.

mod calendar;
mod forms;
mod generate;
mod nesting;
mod numeric;
mod round_trip;
