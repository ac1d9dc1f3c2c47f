//! The network between nodes: a relay in front of each, which can hold back what one node sends to another.
//!
//! Held bytes are late rather than lost, as with TCP. So a healed link also delivers stale requests.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::wait_until;

/// A caller's first bytes end with its id. Under TLS they mean nothing, and no fault can be aimed.
const GREETING_BYTES: usize = 9;

/// The way that some bytes take.
#[derive(Clone, Copy)]
pub struct Hop {
    pub from: usize,
    pub to: usize,
    /// The one of the two that opened the connection.
    pub caller: usize,
}

type Rule = Arc<dyn Fn(Hop) -> bool + Send + Sync>;
/// Sees all bytes on their way, and may answer with what to hold from then on.
type Trap = Box<dyn FnMut(Hop, &[u8]) -> Option<Rule> + Send>;

#[derive(Default)]
struct Faults {
    held: watch::Sender<Option<Rule>>,
    trap: Mutex<Option<Trap>>,
}

pub struct Network {
    faults: Arc<Faults>,
    runtime: Runtime,
}

impl Network {
    pub fn new() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Self { faults: Arc::default(), runtime }
    }

    /// Relays to `node`, which listens at `target`, and returns the address at which the others reach it.
    pub fn expose(&self, node: usize, target: SocketAddr) -> SocketAddr {
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, faults) = (listener.local_addr().unwrap(), self.faults.clone());
        self.runtime.spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                tokio::spawn(relay(faults.clone(), caller, node, target));
            }
        });
        address
    }

    /// From now on, holds back just the bytes that `rule` picks.
    pub fn hold(&self, rule: impl Fn(Hop) -> bool + Send + Sync + 'static) {
        self.faults.held.send_replace(Some(Arc::new(rule)));
    }

    pub fn isolate(&self, node: usize) {
        self.hold(move |hop| hop.from == node || hop.to == node);
    }

    pub fn heal(&self) {
        self.faults.held.send_replace(None);
    }

    /// Lets the first bytes that `springs` through, and from then on holds back all that is sent to their sender.
    pub fn deafen_the_sender_of(&self, mut springs: impl FnMut(Hop, &[u8]) -> bool + Send + 'static) {
        self.set_trap(Box::new(move |sprung, bytes| {
            springs(sprung, bytes).then(|| Arc::new(move |hop: Hop| hop.to == sprung.from) as Rule)
        }));
    }

    /// Isolates `node` once it has been sent this many more bytes.
    pub fn isolate_after(&self, node: usize, mut allowance: usize) {
        self.set_trap(Box::new(move |hop, bytes| {
            allowance = allowance.saturating_sub(if hop.to == node { bytes.len() } else { 0 });
            (allowance == 0).then(|| Arc::new(move |hop: Hop| hop.from == node || hop.to == node) as Rule)
        }));
    }

    /// Sets a trap that holds nothing back.
    pub fn look_out_for(&self, mut springs: impl FnMut(Hop, &[u8]) -> bool + Send + 'static) {
        self.set_trap(Box::new(move |hop, bytes| springs(hop, bytes).then(|| Arc::new(|_| false) as Rule)));
    }

    fn set_trap(&self, trap: Trap) {
        *self.faults.trap.lock() = Some(trap);
    }

    #[track_caller]
    pub fn wait_for_the_trap(&self) {
        wait_until("the trap to spring", || self.has_sprung());
    }

    pub fn has_sprung(&self) -> bool {
        self.faults.trap.lock().is_none()
    }
}

async fn relay(faults: Arc<Faults>, mut inbound: TcpStream, node: usize, target: SocketAddr) -> io::Result<()> {
    let mut greeting = [0; GREETING_BYTES];
    inbound.read_exact(&mut greeting).await?;
    let caller = greeting[GREETING_BYTES - 1].into();
    let (there, back) = (Hop { from: caller, to: node, caller }, Hop { from: node, to: caller, caller });
    faults.wait_until_open(there).await;
    let mut outbound = TcpStream::connect(target).await?;
    inbound.set_nodelay(true)?;
    outbound.set_nodelay(true)?;
    outbound.write_all(&greeting).await?;
    let ((from_caller, to_caller), (from_node, to_node)) = (inbound.into_split(), outbound.into_split());
    tokio::join!(faults.pump(there, from_caller, to_node), faults.pump(back, from_node, to_caller));
    Ok(())
}

impl Faults {
    async fn wait_until_open(&self, hop: Hop) {
        _ = self.held.subscribe().wait_for(|held| !held.as_ref().is_some_and(|rule| rule(hop))).await;
    }

    async fn pump(&self, hop: Hop, mut source: OwnedReadHalf, mut sink: OwnedWriteHalf) {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let count = source.read(&mut buffer).await.unwrap_or(0);
            self.wait_until_open(hop).await;
            self.trap
                .lock()
                .take_if(|trap| trap(hop, &buffer[..count]).map(|rule| self.held.send_replace(Some(rule))).is_some());
            if count == 0 || sink.write_all(&buffer[..count]).await.is_err() {
                return;
            }
        }
    }
}
