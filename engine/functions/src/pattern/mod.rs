//! Pattern matching: `LIKE`, `SIMILAR TO` and regular expressions.

mod like;
pub mod regex;
mod regexp;
mod similar;
mod sweep;

use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    like::register(r);
    similar::register(r);
    regexp::register(r);
}
