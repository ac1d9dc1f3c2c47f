//! The bytes that only the embedded store and the cluster have, beside [those of every store](crate::rows).
//!
//! `docs/storage-format.md` describes them, and stored data depends on every one.

pub(crate) mod keys;
pub(super) mod tally;
pub(crate) mod transcript;
