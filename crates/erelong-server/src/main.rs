//! The `erelong` binary.

fn main() {}
