//! The row that opens every batch and ties it to the batches before it.
//!
//! fjall gives a batch's sequence number no checksum and keeps no count of its journals. Rows are
//! checksummed, so each batch repeats in one of them what its predecessors' numbers were.

use crate::local::disk::Space;
use crate::local::disk::fields::field_at;

/// Holds the witness in `Records`, and an empty row in each other space that a batch writes. That
/// row is never deleted, so the newest sequence number in a space's tables never falls.
pub const WITNESS_KEY: [u8; 16] = [0xFF; 16];

/// For each space, the sequence number of the last batch that wrote to it, or 0.
pub type Tips = [u64; Space::ALL.len()];

pub struct Witness {
    pub salt: [u8; 16],
    /// fjall's next sequence number just before the batch. A flush may take it first.
    pub floor: u64,
    /// The tips before the batch.
    pub tips: Tips,
}

impl Witness {
    pub const BYTES: usize = 24 + size_of::<Tips>();

    pub fn encode(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        let (salt, numbers) = bytes.split_at_mut(16);
        salt.copy_from_slice(&self.salt);
        for (slot, number) in numbers.as_chunks_mut().0.iter_mut().zip([self.floor].iter().chain(&self.tips)) {
            *slot = number.to_le_bytes();
        }
        bytes
    }

    pub fn decode(bytes: &[u8; Self::BYTES]) -> Self {
        let number = |index: usize| field_at(bytes, 16 + 8 * index).map_or(0, u64::from_le_bytes);
        Self {
            salt: std::array::from_fn(|index| bytes[index]),
            floor: number(0),
            tips: std::array::from_fn(|space| number(1 + space)),
        }
    }
}
