//! The rows that hold messages on every store: pages of states, and chunks of bodies.
//!
//! `docs/storage-format.md` describes their bytes, and stored data depends on every one.

pub(crate) mod bodies;
pub(crate) mod chunk;
pub(crate) mod page;
pub(crate) mod revision;
mod runs;
pub(crate) mod shelf;

/// A row that passed its checksum and still makes no sense.
#[derive(Debug, thiserror::Error)]
#[error("a stored {0} is missing or cannot be read")]
pub(crate) struct Malformed(pub &'static str);
