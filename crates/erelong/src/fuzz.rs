//! The way in to the private parsers, for `erelong-fuzz`. Each says whether it accepted its input.

pub use erelong_store::fuzz::*;

/// Replays a shard's journal.
pub fn job_entries(journal: &[u8]) -> bool {
    crate::engine::entry::Ledger::replay(journal).is_ok()
}
