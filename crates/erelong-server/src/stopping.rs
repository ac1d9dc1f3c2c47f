//! What a server's stop does to the writes in flight.

use erelong_core::{Command, Interval, Leased, Reply, Request, Result};
use erelong_store::Store;
use tokio_util::sync::CancellationToken;

/// A lease that waits ends empty once the server is `stopping`. Any other write is finished and answered.
pub async fn execute(store: &dyn Store, stopping: &CancellationToken, request: Request) -> Result<Reply> {
    if !matches!(request.command(), Command::Lease { request, .. } if request.wait > Interval::ZERO) {
        return store.execute(request).await;
    }
    tokio::select! {
        biased;
        reply = store.execute(request) => reply,
        () = stopping.cancelled() => Ok(Leased::default().into()),
    }
}
