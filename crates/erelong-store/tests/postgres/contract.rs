//! The contract suite. Calls go through two stores on one database in turn, so neither can trust its caches.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use erelong_core::{ClockKind, Command, IdempotencyKey, Name, NewKey, Query, Reply, Result};
use erelong_store::Store;
use erelong_store::contract::{Endpoint, Fixture, async_trait, set_admin_key};
use erelong_store::postgres::{PostgresOptions, PostgresStore};
use erelong_testbed::Database;

use crate::rig::open_manual;

struct Shared(Database);

/// The first leads.
struct Pair {
    stores: [PostgresStore; 2],
    turn: AtomicUsize,
}

#[async_trait]
impl Fixture for Shared {
    async fn create(&mut self, admin_key: &str) -> Arc<dyn Endpoint> {
        let pair = self.reopen().await;
        set_admin_key(pair.store().unwrap(), admin_key).await.unwrap();
        pair
    }

    /// Each call takes several round trips. `ERELONG_MODEL_SEEDS` asks for more.
    fn model_runs(&self) -> u64 {
        2
    }

    async fn reopen(&mut self) -> Arc<dyn Endpoint> {
        let follower = PostgresOptions { clock: ClockKind::Manual, may_lead: false, ..PostgresOptions::default() };
        let stores = [open_manual(self.0.url()).await, PostgresStore::open(self.0.url(), follower).await.unwrap()];
        Arc::new(Pair { stores, turn: AtomicUsize::new(0) })
    }
}

impl Pair {
    /// Three calls each, so that caches are used as well as outdated.
    fn next(&self) -> &PostgresStore {
        &self.stores[self.turn.fetch_add(1, Ordering::Relaxed) / 3 % 2]
    }
}

#[async_trait]
impl Endpoint for Pair {
    async fn command(&self, api_key: &str, command: Command, key: Option<&IdempotencyKey>) -> Result<Reply> {
        self.next().command(api_key, command, key).await
    }

    async fn query(&self, api_key: &str, query: Query) -> Result<Reply> {
        self.next().query(api_key, query).await
    }

    async fn create_key(&self, api_key: &str, principal: Name) -> Result<NewKey> {
        self.next().create_key(api_key, principal).await
    }

    async fn shut_down(&self) -> Result<()> {
        self.stores[1].close().await.and(self.stores[0].close().await)
    }

    fn store(&self) -> Option<&dyn Store> {
        Some(&self.stores[0])
    }
}

erelong_store::contract_tests!(
    #[ignore = "needs PostgreSQL; run scripts/test"]
    Shared(Database::create())
);
