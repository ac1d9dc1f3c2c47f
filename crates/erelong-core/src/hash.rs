//! Short names for long things.

use sha2::{Digest, Sha256};

/// The first `N` bytes of the SHA-256 of `parts`, one after another.
pub fn short_hash<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let hash = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    *hash.first_chunk().expect("a hash has 32 bytes")
}
