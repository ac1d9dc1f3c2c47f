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

/// Bounds the bytes of the requests that wait for a writer.
pub(crate) struct Room(Arc<Semaphore>);

impl Default for Room {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(SHARES)))
    }
}

impl Room {
    pub async fn take(&self, request: &Request) -> Result<OwnedSemaphorePermit> {
        let shares = 1 + (request.command().new_bytes() / SHARE_BYTES) as u32;
        if let Ok(share) = Arc::clone(&self.0).try_acquire_many_owned(shares) {
            return Ok(share);
        }
        match tokio::time::timeout(PATIENCE, Arc::clone(&self.0).acquire_many_owned(shares)).await {
            Ok(share) => share.map_err(|_| closed()),
            Err(_) => {
                Err(Code::Overloaded.because("the store has more writes waiting than it can take; retry shortly"))
            }
        }
    }
}
