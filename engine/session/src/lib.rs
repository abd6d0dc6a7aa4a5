//! Statement in, rows out.
