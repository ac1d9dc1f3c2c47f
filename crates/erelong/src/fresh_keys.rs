//! Idempotency keys for the writes that this library repeats by itself.

use core::fmt::NumBuffer;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Code, IdempotencyKey, Result};

/// Makes keys that no other process or start shares: a random half, and a count.
pub(crate) struct FreshKeys {
    random: u128,
    prefix: String,
    made: AtomicU64,
}

impl FreshKeys {
    pub fn new() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)
            .map_err(|cause| Code::Unavailable.because(format!("the system gave no random bytes: {cause}")))?;
        let random = u128::from_ne_bytes(bytes);
        Ok(Self { random, prefix: format!("{random:032x}"), made: AtomicU64::new(0) })
    }

    /// Tells these keys' maker from any other.
    pub fn id(&self) -> u64 {
        self.random as u64
    }

    pub fn text(&self) -> String {
        [&self.prefix, self.made.fetch_add(1, Ordering::Relaxed).format_into(&mut NumBuffer::new())].concat()
    }

    pub fn key(&self) -> IdempotencyKey {
        self.text().parse().expect("digits are a key")
    }
}
