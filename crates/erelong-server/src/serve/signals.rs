//! Stopping on SIGTERM and SIGINT.

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use crate::signals::Signals;

/// A token that the first signal cancels. The second ends the process, which loses nothing that was acknowledged.
pub fn watch() -> Result<CancellationToken> {
    let mut signals = Signals::listen().context("cannot handle SIGTERM and SIGINT")?;
    let token = CancellationToken::new();
    let stopping = token.clone();
    tokio::spawn(async move {
        signals.next().await;
        stopping.cancel();
        tracing::info!("stopping; a second signal exits at once");
        let kind = signals.next_kind().await;
        tracing::warn!("exiting at once on a second signal");
        std::process::exit(128 + kind.as_raw_value());
    });
    Ok(token)
}
