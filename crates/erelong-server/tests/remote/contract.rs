//! The store contract suite, through the client, HTTP and the binary.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use erelong::{Command, Erelong, IdempotencyKey, Name, NewKey, Query, RemoteOptions, Reply, Result};
use erelong_store::contract::{Endpoint, Fixture, async_trait};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::patient;
use crate::support::Server;

erelong_store::contract_tests!(Served(None));

struct Served(Option<Arc<Mutex<Server>>>);

#[async_trait]
impl Fixture for Served {
    async fn create(&mut self, admin_key: &str) -> Arc<dyn Endpoint> {
        let launch = Server::launch().manual_clock().env("ERELONG_ADMIN_KEY", admin_key);
        let server = spawn_blocking(|| launch.start()).await.unwrap();
        Clients::of(self.0.insert(Arc::new(Mutex::new(server))).clone())
    }

    /// The rules are those of the local store, which runs every seed. `ERELONG_MODEL_SEEDS` asks for more.
    fn model_runs(&self) -> u64 {
        1
    }

    async fn reopen(&mut self) -> Arc<dyn Endpoint> {
        let server = self.0.clone().unwrap();
        spawn_blocking(move || {
            server.lock().restart();
            Clients::of(server)
        })
        .await
        .unwrap()
    }
}

/// A client for each key that a scenario presents.
struct Clients {
    server: Arc<Mutex<Server>>,
    url: String,
    by_key: Mutex<HashMap<String, Erelong>>,
}

impl Clients {
    fn of(server: Arc<Mutex<Server>>) -> Arc<dyn Endpoint> {
        let url = server.lock().url();
        Arc::new(Self { server, url, by_key: Mutex::default() })
    }

    fn with_key(&self, key: &str) -> Erelong {
        // Retries would hide a failure that the suite should see.
        let options = RemoteOptions { retry_deadline: Duration::ZERO, ..patient() };
        let connect = || Erelong::connect_with(&self.url, key, options).unwrap();
        self.by_key.lock().entry(key.into()).or_insert_with(connect).clone()
    }
}

#[async_trait]
impl Endpoint for Clients {
    async fn command(&self, key: &str, command: Command, idempotency_key: Option<&IdempotencyKey>) -> Result<Reply> {
        self.with_key(key).execute(command, idempotency_key.cloned()).await
    }

    async fn query(&self, key: &str, query: Query) -> Result<Reply> {
        self.with_key(key).read(query).await
    }

    async fn create_key(&self, key: &str, principal: Name) -> Result<NewKey> {
        self.with_key(key).principal(principal)?.create_key().await
    }

    async fn shut_down(&self) -> Result<()> {
        let server = self.server.clone();
        assert!(spawn_blocking(move || server.lock().stop()).await.unwrap().success());
        Ok(())
    }
}
