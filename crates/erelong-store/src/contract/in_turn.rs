//! Several stores on the same data, as one endpoint.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use erelong_core::{Command, IdempotencyKey, Name, NewKey, Query, Reply, Result};
use futures_util::future::join_all;

use super::Endpoint;
use crate::Store;

/// Calls each of several stores in turn, so that none can trust what it remembers.
pub struct InTurn<S> {
    stores: Vec<Arc<S>>,
    calls_each: usize,
    calls: AtomicUsize,
    last_check: fn(&[Arc<S>]),
}

impl<S: Store> InTurn<S> {
    /// Gives each of `stores` that many calls in a row. The one that leads comes last.
    pub fn new(stores: Vec<Arc<S>>, calls_each: usize) -> Self {
        Self { stores, calls_each, calls: AtomicUsize::new(0), last_check: |_| {} }
    }

    /// Runs `check` on the stores before they are closed.
    pub fn checking(self, check: fn(&[Arc<S>])) -> Self {
        Self { last_check: check, ..self }
    }

    /// The store whose turn it is.
    pub fn next_store(&self) -> &S {
        &self.stores[self.calls.fetch_add(1, Ordering::Relaxed) / self.calls_each % self.stores.len()]
    }
}

#[async_trait]
impl<S: Store> Endpoint for InTurn<S> {
    async fn command(&self, api_key: &str, command: Command, key: Option<&IdempotencyKey>) -> Result<Reply> {
        self.next_store().command(api_key, command, key).await
    }

    async fn query(&self, api_key: &str, query: Query) -> Result<Reply> {
        self.next_store().query(api_key, query).await
    }

    async fn create_key(&self, api_key: &str, principal: Name) -> Result<NewKey> {
        self.next_store().create_key(api_key, principal).await
    }

    async fn shut_down(&self) -> Result<()> {
        (self.last_check)(&self.stores);
        // Together, so that a leader has nobody to hand over to.
        join_all(self.stores.iter().map(|store| store.close())).await.into_iter().collect()
    }

    fn store(&self) -> Option<&dyn Store> {
        self.stores.last().map(|leader| &**leader as &dyn Store)
    }
}
