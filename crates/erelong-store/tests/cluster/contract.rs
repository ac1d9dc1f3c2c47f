//! The contract suite. Calls enter through each node in turn, and the replicas' rows are compared at each stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use erelong_core::{Command, IdempotencyKey, Name, NewKey, Query, Reply, Result};
use erelong_store::Store;
use erelong_store::cluster::ClusterStore;
use erelong_store::contract::{Endpoint, Fixture, async_trait, set_admin_key};
use futures_util::future::try_join_all;
use tokio::runtime::Handle;

use crate::trio::{PATIENT, Trio};

struct Cluster {
    trio: Trio,
    leader: u64,
}

/// The leader comes last.
struct Entrances {
    nodes: Vec<Arc<ClusterStore>>,
    turn: AtomicUsize,
}

impl Cluster {
    /// The last leader starts last, and so is elected again without waiting for a timeout.
    async fn start(&mut self) -> Arc<Entrances> {
        let mut ids = [1, 2, 3];
        ids.sort_by_key(|&id| id == self.leader);
        self.trio.nodes.clear();
        self.trio.open(ids).await;
        self.leader = on_this_thread(self.trio.leader());
        ids.sort_by_key(|&id| id == self.leader);
        let nodes = ids.iter().map(|id| Arc::clone(&self.trio.nodes[id])).collect();
        Arc::new(Entrances { nodes, turn: AtomicUsize::new(0) })
    }
}

/// For futures that are not `Send`.
fn on_this_thread<T>(work: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| Handle::current().block_on(work))
}

#[async_trait]
impl Fixture for Cluster {
    async fn create(&mut self, admin_key: &str) -> Arc<dyn Endpoint> {
        let entrances = self.start().await;
        set_admin_key(entrances.next(), admin_key).await.unwrap();
        entrances
    }

    async fn reopen(&mut self) -> Arc<dyn Endpoint> {
        self.start().await
    }

    /// The rules and tables are those of one node, which has all the runs.
    fn model_runs(&self) -> u64 {
        3
    }
}

impl Entrances {
    fn next(&self) -> &ClusterStore {
        &self.nodes[self.turn.fetch_add(1, Ordering::Relaxed) % self.nodes.len()]
    }
}

#[async_trait]
impl Endpoint for Entrances {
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
        if !std::thread::panicking() && self.nodes.iter().all(|node| node.is_ready()) {
            on_this_thread(crate::trio::assert_equal_rows(self.nodes.iter()));
        }
        // Together, so that there is nobody to hand over to.
        try_join_all(self.nodes.iter().map(|node| node.close())).await.map(drop)
    }

    fn store(&self) -> Option<&dyn Store> {
        self.nodes.last().map(|leader| &**leader as &dyn Store)
    }
}

erelong_store::contract_tests!(Cluster { trio: Trio::new(PATIENT), leader: 1 });
