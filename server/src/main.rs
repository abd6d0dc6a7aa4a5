//! The oribi binary.

fn main() {}
