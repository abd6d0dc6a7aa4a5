//! Plans made against a small catalog of statistics, with no files behind it.

mod catalog;
mod golden;
mod search;
