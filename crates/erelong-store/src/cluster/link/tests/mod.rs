//! Links on loopback, with a handler that does what the body says.

mod calls;
mod clocks;
mod frames;
mod network;
mod refusals;
mod tls;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tracing::Dispatch;

use super::*;

const LONG: Duration = Duration::from_secs(60);
const CONTRACT: Contract = Contract { format_epoch: 1, reader_contract: 1 };

#[derive(Default)]
struct Echo {
    seen: Mutex<Vec<(Peer, Purpose, Bytes)>>,
    waiting: AtomicUsize,
}

struct Counted<'a>(&'a AtomicUsize);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

#[async_trait]
impl Handler for Echo {
    async fn handle(&self, from: Peer, purpose: Purpose, body: Bytes) -> Bytes {
        self.seen.lock().push((from, purpose, body.clone()));
        match &body[..] {
            b"wait" => {
                self.waiting.fetch_add(1, Ordering::SeqCst);
                let _counted = Counted(&self.waiting);
                std::future::pending().await
            }
            b"too much" => vec![0; BODY_BYTES_MAX + 1].into(),
            _ => body,
        }
    }
}

struct Node {
    id: u64,
    link: Link,
    address: String,
    echo: Arc<Echo>,
}

impl Node {
    async fn start(id: u64) -> Self {
        Self::with(id, |_| ()).await
    }

    async fn with(id: u64, change: impl FnOnce(&mut LinkOptions)) -> Self {
        let mut options = LinkOptions::new(id, "127.0.0.1:0", Secret::new("the usual"), CONTRACT);
        options.patience = LONG;
        change(&mut options);
        let echo = Arc::new(Echo::default());
        let link = Link::start(options, echo.clone()).await.unwrap();
        Self { id, address: link.local_address().to_string(), link, echo }
    }

    async fn ask(&self, to: &Node, body: impl Into<Bytes>) -> Result<Bytes, LinkError> {
        self.link.call(to.id, &to.address, Purpose::Vote, body.into(), LONG).await
    }

    fn bodies(&self) -> Vec<Bytes> {
        self.echo.seen.lock().iter().map(|(_, _, body)| body.clone()).collect()
    }

    async fn until_waiting(&self, count: usize) {
        until(|| self.echo.waiting.load(Ordering::SeqCst) == count).await;
    }
}

/// The warnings logged on this thread, which in these tests runs every node.
#[derive(Clone, Default)]
struct Warnings(Arc<Mutex<Vec<u8>>>);

impl Warnings {
    fn capture() -> (Self, tracing::subscriber::DefaultGuard) {
        // With a single subscriber, tracing asks only the thread that first logs a line whether it is wanted.
        static SECOND: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(tracing_subscriber::registry()));
        LazyLock::force(&SECOND);
        let warnings = Self::default();
        let sink = warnings.clone();
        let log = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(move || sink.clone());
        (warnings, tracing::subscriber::set_default(log.finish()))
    }

    fn count(&self, text: &str) -> usize {
        String::from_utf8_lossy(&self.0.lock()).matches(text).count()
    }
}

impl io::Write for Warnings {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn until(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + LONG;
    while !holds() {
        assert!(Instant::now() < deadline, "it never came about");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
