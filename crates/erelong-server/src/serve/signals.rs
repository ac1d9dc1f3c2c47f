//! Stopping on SIGTERM and SIGINT.

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// A token that the first signal cancels. The second ends the process, which loses nothing that was acknowledged.
pub fn watch() -> Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot handle SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot handle SIGINT")?;
    let token = CancellationToken::new();
    let stopping = token.clone();
    tokio::spawn(async move {
        for is_repeat in [false, true] {
            let kind = tokio::select! {
                _ = terminate.recv() => SignalKind::terminate(),
                _ = interrupt.recv() => SignalKind::interrupt(),
            };
            if is_repeat {
                tracing::warn!("exiting at once on a second signal");
                std::process::exit(128 + kind.as_raw_value());
            }
            stopping.cancel();
            tracing::info!("stopping; a second signal exits at once");
        }
    });
    Ok(token)
}
