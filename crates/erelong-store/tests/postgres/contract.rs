//! The contract suite. Calls go through two stores on one database in turn, so neither can trust its caches.

use std::sync::Arc;

use erelong_core::ClockKind;
use erelong_store::contract::{Endpoint, Fixture, InTurn, async_trait, set_admin_key};
use erelong_store::postgres::{PostgresOptions, PostgresStore};
use erelong_testbed::Database;

use crate::rig::open_manual;

struct Shared(Database);

#[async_trait]
impl Fixture for Shared {
    async fn create(&mut self, admin_key: &str) -> Arc<dyn Endpoint> {
        let pair = self.reopen().await;
        set_admin_key(pair.store().unwrap(), admin_key).await.unwrap();
        pair
    }

    /// Each call takes several round trips. `ERELONG_MODEL_SEEDS` asks for more.
    fn model_runs(&self) -> u64 {
        1
    }

    async fn reopen(&mut self) -> Arc<dyn Endpoint> {
        let follower = PostgresOptions { clock: ClockKind::Manual, may_lead: false, ..PostgresOptions::default() };
        let leader = open_manual(self.0.url()).await;
        let follower = PostgresStore::open(self.0.url(), follower).await.unwrap();
        // Three calls each, so that caches are used as well as outdated.
        Arc::new(InTurn::new(vec![Arc::new(follower), Arc::new(leader)], 3))
    }
}

erelong_store::contract_tests!(
    #[ignore = "needs PostgreSQL; run scripts/test"]
    Shared(Database::create())
);
