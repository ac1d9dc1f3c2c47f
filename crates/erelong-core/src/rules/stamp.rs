//! What a command knows of the world outside its tables.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use crate::Time;

/// The time, randomness and room that a store gives to one command.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stamp {
    /// The store's time.
    pub now: Time,
    /// Random, fresh for each command, and never shown to callers.
    pub seed: u64,
    /// Whether the store has room for the command's [`new_bytes`](crate::Command::new_bytes).
    pub has_room: bool,
}

/// What a random number is for, so that no two uses share one.
#[derive(Clone, Copy)]
pub(crate) enum Draw {
    QueueSecret,
    LeaseNonce,
    Jitter,
    KeyId,
    SagaRemoval,
}

impl Stamp {
    pub(crate) fn random(&self, draw: Draw, index: u64) -> u64 {
        let mut hasher = SipHasher13::new_with_keys(self.seed, draw as u64);
        hasher.write(&index.to_le_bytes());
        hasher.finish()
    }
}
