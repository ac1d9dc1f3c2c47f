//! The readiness gate, which opens once the protected identity and the catalog are known to be sound.

use std::sync::Arc;

use erelong_core::journal::JournalCommand;
use erelong_core::{Caller, Request};
use tokio::sync::SetOnce;
use tokio::time::sleep;

use crate::backoff::Pauses;
use crate::{Command, Result, Store};

/// Clones share one gate.
#[derive(Clone, Default)]
pub(super) struct Gate(Arc<SetOnce<Result<()>>>);

impl Gate {
    /// Bootstraps or verifies, for as long as the store is only unavailable: a cluster may be waiting for its voters.
    pub async fn open(&self, store: &dyn Store) -> Result<()> {
        let bootstrap = Request::new(Caller::Owner, Command::Journal(JournalCommand::BootstrapIdentity), None)?;
        let mut pauses = Pauses::new();
        let outcome = loop {
            match store.execute(bootstrap.clone()).await {
                Err(cause) if cause.code.is_transient() => tracing::debug!(%cause, "the journals are not ready yet"),
                outcome => break outcome.map(drop),
            }
            sleep(pauses.next()).await;
        };
        self.settle(outcome.clone());
        outcome
    }

    /// Opens the gate or shuts it for good, unless either was done before.
    pub fn settle(&self, outcome: Result<()>) {
        _ = self.0.set(outcome);
    }

    /// Waits until the gate opens, or fails with the reason that it never will.
    pub async fn pass(&self) -> Result<()> {
        self.0.wait().await.clone()
    }

    pub fn is_open(&self) -> bool {
        self.0.get().is_some_and(Result::is_ok)
    }
}
