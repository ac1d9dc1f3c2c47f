//! The transports of the `erelong` binary, and the ingresses and outboxes that its config file sets up.

pub mod amqp;
mod config;
mod endpoint;
pub mod nats;
mod webhook;

use std::borrow::Cow;
use std::time::Duration;

use anyhow::{Context, Result};
use erelong::transport::{Destination, Source};
use erelong::{CancellationToken, Erelong, Name, Queue, QueueKind};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use tokio::task::JoinSet;
use tokio::time::sleep;

pub use self::config::{Ingress, Outbox};
pub use self::endpoint::Endpoint;

/// How long connecting gets, with logging in and subscribing.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a broker gets to confirm a batch.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a broker gets to take its leave.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a store that is not ready is asked again.
const STORE_RECHECK: Duration = Duration::from_millis(100);
/// A broker's messages in flight are split into this many batches, so that some are written while others wait.
const BATCHES: usize = 4;

/// How a link is told to stop.
#[derive(Clone)]
pub struct Stop {
    pub signal: CancellationToken,
    /// How long it may wait for confirmations.
    pub drain_timeout: Duration,
}

/// An ingress or an outbox whose settings are checked, and which has yet to connect.
pub struct Link {
    queue: Name,
    run: Box<dyn FnOnce(Queue, Stop) -> BoxFuture<'static, erelong::Result<()>> + Send>,
}

impl Link {
    /// Checks the tables, and reads the variables and files that they name.
    pub fn prepare_all(ingresses: &[Ingress], outboxes: &[Outbox]) -> Result<Vec<Self>> {
        let ingresses = ingresses.iter().enumerate().map(|(index, it)| (it.prepare(), format!("ingress[{index}]")));
        let outboxes = outboxes.iter().enumerate().map(|(index, it)| (it.prepare(), format!("outbox[{index}]")));
        ingresses.chain(outboxes).map(|(link, table)| link.context(table)).collect()
    }

    fn ingress(table: &Ingress, source: impl Source + 'static, prefetch: usize) -> Self {
        let Ingress { trust_headers, deduplicate, .. } = *table;
        let run = move |queue: Queue, stop: Stop| {
            let ingress = queue.ingress(source).trust_headers(trust_headers).deduplicate(deduplicate);
            ingress.batch(prefetch / 2).until(stop.signal.cancelled_owned()).run().boxed()
        };
        Self { queue: table.queue.clone(), run: Box::new(run) }
    }

    fn outbox(queue: &Name, destination: impl Destination, batches: usize, batch: usize) -> Self {
        let run = move |queue: Queue, stop: Stop| {
            let dispatcher = queue.dispatcher(destination).concurrency(batches).batch(batch);
            let dispatcher = dispatcher.drain_timeout(stop.drain_timeout).until(stop.signal.clone().cancelled_owned());
            async move {
                stop.signal.run_until_cancelled(mark_as_outbox(&queue)).await;
                dispatcher.run().await
            }
            .boxed()
        };
        Self { queue: queue.clone(), run: Box::new(run) }
    }

    fn outbox_to_broker(queue: &Name, destination: impl Destination, in_flight: usize) -> Self {
        let batches = BATCHES.min(in_flight);
        Self::outbox(queue, destination, batches, in_flight / batches)
    }

    /// Works until it is stopped.
    pub async fn run(self, erelong: Erelong, stop: Stop) -> erelong::Result<()> {
        (self.run)(erelong.raw_queue(&self.queue)?, stop).await
    }
}

/// Runs the links once the store is ready, and returns when all have stopped.
pub async fn run(links: Vec<Link>, erelong: Erelong, stop: Stop) {
    while !links.is_empty() && !erelong.is_ready().await {
        if stop.signal.run_until_cancelled(sleep(STORE_RECHECK)).await.is_none() {
            return;
        }
    }
    let mut running = JoinSet::new();
    for link in links {
        let queue = link.queue.clone();
        running.spawn(link.run(erelong.clone(), stop.clone()).map(move |result| {
            result.unwrap_or_else(|error| tracing::error!(%queue, %error, "an ingress or outbox has stopped"));
        }));
    }
    while running.join_next().await.is_some() {}
}

/// Text as it is, and any other bytes percent-encoded.
fn escaped(bytes: &[u8]) -> Cow<'_, str> {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
    str::from_utf8(bytes).map_or_else(|_| percent_encode(bytes, ESCAPED).into(), Cow::Borrowed)
}

/// A queue's kind only names its metrics, so publishing goes ahead if it cannot be set.
async fn mark_as_outbox(queue: &Queue) {
    while let Err(error) = queue.configure().kind(QueueKind::Outbox).await {
        if !error.code.is_transient() {
            return tracing::warn!(queue = %queue.name(), %error, "the queue's kind could not be set to outbox");
        }
        sleep(STORE_RECHECK).await;
    }
}
