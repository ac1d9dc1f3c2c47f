//! The contract suite. Calls enter through each node in turn, and the replicas' rows are compared at each stop.

use std::sync::Arc;

use erelong_store::Store;
use erelong_store::cluster::ClusterStore;
use erelong_store::contract::{Endpoint, Fixture, InTurn, async_trait, set_admin_key};
use tokio::runtime::Handle;

use crate::trio::{PATIENT, Trio};

struct Cluster {
    trio: Trio,
    leader: u64,
}

impl Cluster {
    /// The last leader starts last, and so is elected again without waiting for a timeout.
    async fn start(&mut self) -> Arc<InTurn<ClusterStore>> {
        let mut ids = [1, 2, 3];
        ids.sort_by_key(|&id| id == self.leader);
        self.trio.nodes.clear();
        self.trio.open(ids).await;
        self.leader = on_this_thread(self.trio.leader());
        ids.sort_by_key(|&id| id == self.leader);
        let nodes = ids.iter().map(|id| Arc::clone(&self.trio.nodes[id])).collect();
        Arc::new(InTurn::new(nodes, 1).checking(compare_rows))
    }
}

fn compare_rows(nodes: &[Arc<ClusterStore>]) {
    if !std::thread::panicking() && nodes.iter().all(|node| node.is_ready()) {
        on_this_thread(crate::trio::assert_equal_rows(nodes.iter()));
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
        set_admin_key(entrances.next_store(), admin_key).await.unwrap();
        entrances
    }

    async fn reopen(&mut self) -> Arc<dyn Endpoint> {
        self.start().await
    }

    /// The rules and tables are those of one node, which has all the runs.
    fn model_runs(&self) -> u64 {
        1
    }
}

erelong_store::contract_tests!(Cluster { trio: Trio::new(PATIENT), leader: 1 });
