//! The HTTP API. It parses, calls the store and prints; it holds no rules.

mod backup;
mod body;
mod budget;
mod call;
mod connection;
mod endpoint;
mod listener;
mod operating;
mod pace;
mod params;
mod principals;
mod problem;
mod routes;
mod sagas;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use erelong_core::{Caller, Query, Result};
use erelong_store::Store;
use tokio_util::sync::CancellationToken;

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
        address: SocketAddr,
        limits: Limits,
        stopping: CancellationToken,
    ) -> &'static Self {
        let requests = Budget::new(limits.buffer_bytes, "large requests");
        let replies = Budget::new(limits.buffer_bytes, "replies that clients have yet to read");
        Box::leak(Box::new(Self { store, address, limits, requests, replies, stopping }))
    }

    async fn authenticate(&self, caller: Caller) -> Result<()> {
        self.store.read(caller, Query::Authenticate).await.map(drop)
    }
}
