//! Holding callers back while a writer has too much waiting.

use std::sync::Arc;
use std::time::Duration;

use erelong_core::{Code, Request, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::closed;

/// Room is counted in shares of this size, and each request takes at least one.
const SHARE_BYTES: usize = 4 << 10;
const SHARES: usize = (64 << 20) / SHARE_BYTES;
/// How long a request waits for room. A burst is held back, and only lasting overload is refused.
const PATIENCE: Duration = Duration::from_secs(1);
/// A request with more new bytes than this is heavy.
pub(crate) const LIGHT_BYTES_MAX: usize = 64 << 10;

/// Bounds the bytes of the requests that wait for a writer. Heavy ones cannot crowd light ones out.
pub(crate) struct Room {
    light: Arc<Semaphore>,
    heavy: Arc<Semaphore>,
}

/// A request's part of the room, given back when dropped.
pub(crate) struct Share {
    _permit: OwnedSemaphorePermit,
    bytes: usize,
}

impl Share {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_heavy(&self) -> bool {
        self.bytes > LIGHT_BYTES_MAX
    }
}

impl Default for Room {
    fn default() -> Self {
        Self { light: Arc::new(Semaphore::new(SHARES)), heavy: Arc::new(Semaphore::new(SHARES)) }
    }
}

impl Room {
    pub async fn take(&self, request: &Request) -> Result<Share> {
        let bytes = request.command().new_bytes();
        let shares = 1 + (bytes / SHARE_BYTES) as u32;
        let room = if bytes > LIGHT_BYTES_MAX { &self.heavy } else { &self.light };
        if let Ok(_permit) = Arc::clone(room).try_acquire_many_owned(shares) {
            return Ok(Share { _permit, bytes });
        }
        match tokio::time::timeout(PATIENCE, Arc::clone(room).acquire_many_owned(shares)).await {
            Ok(permit) => Ok(Share { _permit: permit.map_err(|_| closed())?, bytes }),
            Err(_) => {
                Err(Code::Overloaded.because("the store has more writes waiting than it can take; retry shortly"))
            }
        }
    }
}
