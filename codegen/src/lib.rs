//! Typed loops compiled to machine code.
