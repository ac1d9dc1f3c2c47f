//! Signed calls between nodes, over TCP.
//!
//! A node opens one connection to a peer for each lane, so that bulk never holds up a vote. The handshake proves who
//! is at each end and makes keys for that connection alone. Every frame after it is signed, with its place in line.

mod answering;
mod calling;
mod clocks;
mod error;
mod frame;
mod handshake;
mod local;
mod purpose;
mod session;
#[cfg(test)]
mod tests;
mod transport;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::time::{Instant, timeout_at};

use self::calling::Lines;
pub use self::clocks::CLOCK_TOLERANCE;
pub use self::error::{LinkError, Refusal};
pub use self::frame::BODY_BYTES_MAX;
#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub use self::frame::count_frames;
use self::local::Local;
pub use self::purpose::Purpose;
pub use self::transport::LinkTls;
use crate::{Clock, host};

/// What sets one cluster apart from all others. It is never all zeros.
pub type ClusterId = [u8; 16];

/// What two nodes must agree on before they talk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contract {
    /// The format of what the nodes store and exchange.
    pub format_epoch: u32,
    /// The oldest reader that can make sense of it.
    pub reader_contract: u32,
}

/// The key that all nodes of a cluster share.
#[derive(Clone)]
pub struct Secret([u8; 32]);

impl Secret {
    /// Derives the key from a text, which should be long and random.
    pub fn new(text: &str) -> Self {
        Self(blake3::derive_key("erelong 2027-01-05 cluster link", text.as_bytes()))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}

/// How to start a [`Link`].
#[derive(Clone, Debug)]
pub struct LinkOptions {
    /// This node's id.
    pub node: u64,
    /// Where to listen for other nodes, as `HOST:PORT`.
    pub listen: String,
    /// The key that signs every frame.
    pub secret: Secret,
    /// What peers must agree on.
    pub contract: Contract,
    /// The cluster that this node is in, if it knows yet. See [`Link::set_cluster`].
    pub cluster: Option<ClusterId>,
    /// Peers must have the same kind of clock, and are told its time.
    pub clock: Clock,
    /// Encrypts connections. All nodes have it or none does.
    pub tls: Option<LinkTls>,
    /// How long a connection may be silent, or take to open, before it counts as broken.
    pub patience: Duration,
}

impl LinkOptions {
    /// No cluster yet, the system's clock, no TLS, and two seconds of patience.
    pub fn new(node: u64, listen: impl Into<String>, secret: Secret, contract: Contract) -> Self {
        let (listen, patience) = (listen.into(), Duration::from_secs(2));
        Self { node, listen, secret, contract, cluster: None, clock: Clock::System, tls: None, patience }
    }
}

/// The proved sender of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    /// Its id.
    pub node: u64,
    /// The cluster it was in when it signed, if it knew. If this node knows its own too, they are the same.
    pub cluster: Option<ClusterId>,
}

/// Answers other nodes.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    /// Answers one request. The future is dropped if the caller gives up or the connection breaks.
    ///
    /// Requests from one node with one purpose start in the order they were sent. Each runs up to its first wait
    /// before the next is read, so it must not block.
    async fn handle(&self, from: Peer, purpose: Purpose, body: Bytes) -> Bytes;
}

/// One node's end of all its connections. Dropping it closes them.
pub struct Link {
    local: Arc<Local>,
    lines: Lines,
    address: SocketAddr,
}

impl Link {
    /// Listens for other nodes, and gives their requests to `handler`.
    pub async fn start(options: LinkOptions, handler: Arc<dyn Handler>) -> io::Result<Self> {
        let local = Arc::new(Local::new(options));
        if let Some(simulator) = host::simulator() {
            local.spawn(answering::listen_simulated(local.clone(), simulator.listen(), handler));
            return Ok(Self { local, lines: Lines::default(), address: ([0; 4], 0).into() });
        }
        let listener = TcpListener::bind(&local.options.listen).await?;
        let address = listener.local_addr()?;
        local.spawn(answering::listen(local.clone(), listener, handler));
        Ok(Self { local, lines: Lines::default(), address })
    }

    /// Where it listens.
    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    /// Sends a request to the node `to`, which is at `address`, and waits for the reply.
    ///
    /// The request expires after `timeout`. Dropping the future cancels the remote handler.
    pub async fn call(
        &self,
        to: u64,
        address: &str,
        purpose: Purpose,
        body: Bytes,
        timeout: Duration,
    ) -> Result<Bytes, LinkError> {
        if body.len() > BODY_BYTES_MAX {
            return Err(Refusal::TooLarge { bytes: body.len() }.into());
        }
        let deadline = Instant::now() + timeout;
        let line = timeout_at(deadline, self.lines.open(&self.local, to, address, purpose.lane()))
            .await
            .map_err(|_| LinkError::NotSent("no connection was made in time".into()))??;
        timeout_at(deadline, line.call(purpose, body, deadline))
            .await
            .map_err(|_| LinkError::Unknown("no reply came in time".into()))?
    }

    /// The cluster that this node is in, if it knows yet.
    pub fn cluster(&self) -> Option<ClusterId> {
        self.local.cluster.get().copied()
    }

    /// Says which cluster this node is in, unless it already knows, and returns the one that holds.
    ///
    /// From then on a node of another cluster is refused, on open connections too. One that knows no cluster is not.
    pub fn set_cluster(&self, cluster: ClusterId) -> ClusterId {
        *self.local.cluster.get_or_init(|| cluster)
    }

    /// By how many microseconds each peer's wall clock was ahead of this node's when it was last heard.
    pub fn clock_offsets(&self) -> BTreeMap<u64, i64> {
        self.local.clock_offsets.lock().clone()
    }

    /// Stops listening and breaks every connection. Later calls are not sent.
    pub async fn close(&self) {
        self.local.closed.cancel();
        self.local.tasks.close();
        self.local.tasks.wait().await;
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.local.closed.cancel();
    }
}
