//! Values, commands and rules of Erelong, the durable engine for messages that are due later.
//!
//! Applications use the `erelong` crate. This one is for stores: it never reads a clock, a random source or a file,
//! and needs no async runtime.

mod access;
mod api;
mod error;
mod hash;
pub mod journal;
pub mod json;
pub mod limits;
pub mod rules;
pub mod tables;
mod values;

pub use access::{Actor, Caller, Grant, KeyHash};
pub use api::*;
pub use error::{Code, Error, Result, quote};
pub use hash::short_hash;
pub use values::*;
