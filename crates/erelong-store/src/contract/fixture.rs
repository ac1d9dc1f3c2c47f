//! How the suite gets at a store.

use std::sync::Arc;

use async_trait::async_trait;
use erelong_core::{Caller, Command, IdempotencyKey, KeyHash, Name, NewKey, Query, Reply, Request, Result};

use crate::Store;

/// The files, database or cluster of one scenario. Scenarios run side by side, so fixtures share no data.
///
/// Its methods run on a Tokio runtime that lasts as long as the scenario, and panic if they fail.
#[async_trait]
pub trait Fixture: Send + 'static {
    /// Opens an empty store on the manual clock, with `admin_key` as its admin's key: see [`set_admin_key`].
    async fn create(&mut self, admin_key: &str) -> Arc<dyn Endpoint>;

    /// Opens the same data again. The suite has closed the endpoint that it had.
    async fn reopen(&mut self) -> Arc<dyn Endpoint>;

    /// How many runs of random steps to hold against the model. Each is some thousands of calls.
    fn model_runs(&self) -> u64 {
        12
    }
}

/// What scenarios call. Every [`Store`] is one.
///
/// Keys are passed as text, where a store gets only their hashes, so that a network client can be one too.
#[async_trait]
pub trait Endpoint: Send + Sync + 'static {
    /// Applies a command for whoever holds `api_key`.
    async fn command(&self, api_key: &str, command: Command, idempotency_key: Option<&IdempotencyKey>)
    -> Result<Reply>;

    /// Answers a query for whoever holds `api_key`.
    async fn query(&self, api_key: &str, query: Query) -> Result<Reply>;

    /// Gives a principal a new key, for whoever holds `api_key`.
    async fn create_key(&self, api_key: &str, principal: Name) -> Result<NewKey>;

    /// Stops the store as [`Store::close`] does.
    async fn shut_down(&self) -> Result<()>;

    /// The store itself, which the engine's own callers need. A network client has none.
    fn store(&self) -> Option<&dyn Store> {
        None
    }
}

#[async_trait]
impl<S: Store> Endpoint for S {
    async fn command(
        &self,
        api_key: &str,
        command: Command,
        idempotency_key: Option<&IdempotencyKey>,
    ) -> Result<Reply> {
        self.execute(Request::new(Caller::with_key(api_key), command, idempotency_key)?).await
    }

    async fn query(&self, api_key: &str, query: Query) -> Result<Reply> {
        self.read(Caller::with_key(api_key), query).await
    }

    async fn create_key(&self, api_key: &str, principal: Name) -> Result<NewKey> {
        crate::create_key(self, Caller::with_key(api_key), principal).await
    }

    async fn shut_down(&self) -> Result<()> {
        self.close().await
    }

    fn store(&self) -> Option<&dyn Store> {
        Some(self)
    }
}

/// Gives the admin of a new store its key.
pub async fn set_admin_key(store: &dyn Store, admin_key: &str) -> Result<()> {
    let command = Command::SetAdminKey(KeyHash::of(admin_key));
    store.execute(Request::new(Caller::Owner, command, None)?).await.map(drop)
}
