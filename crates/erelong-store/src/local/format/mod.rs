//! The bytes of each row. `docs/storage-format.md` describes them, and stored data depends on every one.

pub(crate) mod chunk;
pub(crate) mod keys;
pub(crate) mod page;
pub(crate) mod revision;
mod runs;
pub(crate) mod shelf;
pub(super) mod tally;
pub(crate) mod transcript;

/// A row that passed its checksum and still makes no sense.
#[derive(Debug, thiserror::Error)]
#[error("a stored {0} is missing or cannot be read")]
pub(crate) struct Malformed(pub &'static str);
