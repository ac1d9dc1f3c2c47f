//! The HTTP API. It parses, calls the store and prints; it holds no rules.

mod backup;
mod body;
mod budget;
mod call;
mod cluster;
mod connection;
mod dashboard;
mod endpoint;
mod ingress;
mod listener;
mod mcp;
mod messages;
mod metrics;
mod openapi;
mod operating;
mod pace;
mod params;
mod principals;
mod problem;
mod queues;
mod route;
mod routes;
mod sagas;
mod schedules;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use erelong_core::{Caller, Code, Query, Result};
use erelong_store::Store;
use erelong_store::cluster::ClusterStore;
use tokio_util::sync::CancellationToken;

use crate::telemetry::Scraper;
use budget::Budget;
pub use listener::serve;

/// What clients may cost the server.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most connections served at once.
    pub connections: usize,
    /// The most bytes held for large requests, and again for large replies.
    pub buffer_bytes: usize,
    /// How long a client may take over a TLS handshake, or over each MiB of a body or a reply.
    pub client_timeout: Duration,
    /// How long a connection may take to bring the headers of its next request.
    pub idle_timeout: Duration,
}

/// What all requests share.
pub struct Api {
    store: Arc<dyn Store>,
    /// The same store, if it is a node of a cluster.
    cluster: Option<Arc<ClusterStore>>,
    scraper: Scraper,
    is_open: AtomicBool,
    address: SocketAddr,
    limits: Limits,
    requests: Budget,
    /// Apart from `requests`, so that workers can still drain a server that senders have filled.
    replies: Budget,
    stopping: CancellationToken,
}

impl Api {
    /// The API on `store`, which stops taking work once `stopping` is cancelled.
    ///
    /// It lives as long as the process, so that requests share it without counting references.
    pub fn new(
        store: Arc<dyn Store>,
        cluster: Option<Arc<ClusterStore>>,
        scraper: Scraper,
        address: SocketAddr,
        limits: Limits,
        stopping: CancellationToken,
    ) -> &'static Self {
        let requests = Budget::new(limits.buffer_bytes, "large requests");
        let replies = Budget::new(limits.buffer_bytes, "replies that clients have yet to read");
        Box::leak(Box::new(Self {
            store,
            cluster,
            scraper,
            is_open: false.into(),
            address,
            limits,
            requests,
            replies,
            stopping,
        }))
    }

    /// Says that the store has its admin key. Before that, a right key could be called wrong.
    pub fn open(&self) {
        self.is_open.store(true, Ordering::Relaxed);
    }

    fn refuse_until_open(&self) -> Result<()> {
        if !self.is_open.load(Ordering::Relaxed) {
            return Err(Code::Unavailable.because("this node has yet to reach its cluster; retry, or try another node"));
        }
        Ok(())
    }

    /// Answers a query about the caller's rights. A node that knows of no leader goes by its own rows, which may be
    /// stale, so use this only to show how the cluster is.
    async fn admit_observer(&self, caller: Caller, query: Query) -> Result<()> {
        if let Some(cluster) = self.cluster.as_ref().filter(|cluster| !cluster.is_ready())
            && cluster.read_own_rows(caller, &query).is_ok()
        {
            return Ok(());
        }
        self.store.read(caller, query).await.map(drop).or_else(|error| self.refuse_until_open().and(Err(error)))
    }

    async fn authenticate(&self, caller: Caller) -> Result<()> {
        self.store.read(caller, Query::Authenticate).await.map(drop)
    }
}
