//! The embedded store.

#[allow(dead_code, unused_imports)]
mod disk;
