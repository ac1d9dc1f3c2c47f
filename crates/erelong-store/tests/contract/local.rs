use std::sync::Arc;

use erelong_store::contract::{Endpoint, Fixture, async_trait, set_admin_key};
use erelong_store::{Clock, LocalOptions, LocalStore};
use tempfile::TempDir;

struct Directory(TempDir);

impl Directory {
    fn open(&self) -> LocalStore {
        let options = LocalOptions { clock: Clock::Manual, ..LocalOptions::default() };
        LocalStore::open(self.0.path(), options).unwrap()
    }
}

#[async_trait]
impl Fixture for Directory {
    async fn create(&mut self, admin_key: &str) -> Arc<dyn Endpoint> {
        let store = self.open();
        set_admin_key(&store, admin_key).await.unwrap();
        Arc::new(store)
    }

    async fn reopen(&mut self) -> Arc<dyn Endpoint> {
        Arc::new(self.open())
    }
}

erelong_store::contract_tests!(Directory(TempDir::new().unwrap()));
