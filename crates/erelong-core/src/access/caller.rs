//! Who is calling.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Actor;

/// Who sends a request. Every request names its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caller {
    /// Whoever presents a key. The rules look it up inside the commit.
    Key(KeyHash),
    /// The program that opened the store, and so could change its files anyway.
    Owner,
    /// The store's own timers, which may run only [`Command::Upkeep`](crate::Command::Upkeep).
    Upkeep,
    /// The protected identity, which may run journal commands and reads and nothing else.
    Journal,
    /// The sweep, which may only read and mend the due index.
    Sweep,
    /// A job acting as the creator of some sagas or schedules, which may only send what is due of those.
    Creator(Actor),
}

impl Caller {
    /// The caller who presents `key`.
    pub fn with_key(key: impl AsRef<[u8]>) -> Self {
        Self::Key(KeyHash::of(key))
    }
}

/// The SHA-256 of an API key, which is all that a store ever sees of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyHash(pub(crate) [u8; 32]);

impl KeyHash {
    /// The hash of `key`.
    pub fn of(key: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(key).into())
    }
}

/// A weak key could be guessed from its hash, so logs never get it.
impl fmt::Debug for KeyHash {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("KeyHash(..)")
    }
}
