//! The pump from a broker into a queue: receive, store, and only then acknowledge.
//!
//! While one batch is stored, the one before it is acknowledged and the next is received.

use std::collections::VecDeque;
use std::fmt;
use std::future::pending;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select_all};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::sleep;
use tokio::{select, try_join};
use tokio_util::sync::CancellationToken;

use super::committer::{BATCH_BYTES_MAX, Committer, Stored};
use super::outage::Vigil;
use super::{Arrival, Incoming, Origin, Outage};
use crate::limits::BATCH_MAX;
use crate::{Code, Error, Queue, Result};

/// How long a commit that is under way at a stop gets, with its acknowledgement.
const LAST_COMMIT: Duration = Duration::from_secs(5);

/// A broker's queue or stream, which keeps each message until it is acknowledged.
///
/// After any [`Outage`] the pump calls [`close`](Self::close), forgets its receipts, waits, and connects again.
pub trait Source: Send {
    /// What the broker needs to be told about one message.
    type Receipt: Send;

    /// The name of the queue or stream. Ids are unique within it, so it is a part of each message's key.
    fn name(&self) -> &str;

    /// Connects and subscribes.
    fn connect(&mut self) -> impl Future<Output = Result<(), Outage>> + Send;

    /// Waits for a message, and returns it with any others that have arrived.
    ///
    /// It is dropped whenever there is something to acknowledge, so it must lose no message if dropped while it waits.
    fn receive(&mut self) -> impl Future<Output = Result<Vec<(Incoming, Self::Receipt)>, Outage>> + Send;

    /// Tells the broker that these are stored. Every message received before them is acknowledged or rejected already.
    fn acknowledge(&mut self, receipts: Vec<Self::Receipt>) -> impl Future<Output = Result<(), Outage>> + Send;

    /// Hands a message that is too large to store to the broker's own dead letters.
    fn reject(&mut self, receipt: Self::Receipt) -> impl Future<Output = Result<(), Outage>> + Send;

    /// Lets go of the connection, and so leaves the broker to deliver again what was not acknowledged.
    fn close(&mut self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// Moves messages from a [`Source`] into a queue. [`Queue::ingress`] makes one.
#[must_use = "an ingress does nothing until it is run"]
pub struct Ingress<S> {
    queue: Queue,
    source: S,
    trust_headers: bool,
    deduplicate: bool,
    batch: usize,
    stops: Vec<BoxFuture<'static, ()>>,
}

impl Queue {
    /// A pump that stores what `source` delivers. The store must be in this process.
    pub fn ingress<S: Source>(&self, source: S) -> Ingress<S> {
        let stops = vec![pending().boxed()];
        Ingress { queue: self.clone(), source, trust_headers: false, deduplicate: true, batch: BATCH_MAX, stops }
    }
}

impl<S: Source> Ingress<S> {
    /// Whether the broker's publishers may set a tenant and an idempotency key. By default those are discarded.
    pub fn trust_headers(self, trust_headers: bool) -> Self {
        Self { trust_headers, ..self }
    }

    /// Whether a message's id becomes its key, as by default. Turn it off if publishers use an id more than once;
    /// a redelivery is then stored again.
    pub fn deduplicate(self, deduplicate: bool) -> Self {
        Self { deduplicate, ..self }
    }

    /// The most messages in one commit, from 1 to the default of 1,000. Give half of what the broker delivers ahead of
    /// its acknowledgements, so that the other half can arrive during the commit.
    pub fn batch(self, batch: usize) -> Self {
        Self { batch: batch.clamp(1, BATCH_MAX), ..self }
    }

    /// Stops the pump when `signal` resolves. A commit that is under way is finished and acknowledged first.
    pub fn until(mut self, signal: impl Future + Send + 'static) -> Self {
        self.stops.push(signal.map(drop).boxed());
        self
    }

    /// Works until it is stopped, and waits out a broker that is away or a store that is full or unavailable.
    /// It returns an error only if the handle is remote, or is closed under it.
    pub async fn run(mut self) -> Result<()> {
        let erelong = self.queue.erelong.clone();
        if erelong.store().is_none() {
            let detail = "an ingress needs its store in this process; add an [[ingress]] to the server's config file";
            return Err(Error::invalid(detail));
        }
        let mut committer = Committer::new(&self.queue, self.source.name(), self.batch)?;
        let (stop, stops) = (CancellationToken::new(), std::mem::take(&mut self.stops));
        let stopped = async {
            select_all(stops).await;
            stop.cancel();
            sleep(LAST_COMMIT).await;
        };
        let result = select! {
            () = self.keep_pumping(&mut committer, &stop) => Ok(()),
            () = stopped => Ok(()),
            closed = erelong.closed() => {
                closed.and(Err(Code::Unavailable.because("the handle was closed under an ingress; stop it first")))
            }
        };
        self.source.close().await;
        result
    }

    async fn keep_pumping(&mut self, committer: &mut Committer, stop: &CancellationToken) {
        let mut vigil = Vigil::new(self.queue.name(), format!("ingress from {:?}", self.source.name()));
        while let Err(outage) = self.pump(committer, stop, &mut vigil).await {
            self.source.close().await;
            stop.run_until_cancelled(vigil.failed(outage.to_string())).await;
        }
    }

    /// Works one connection, and returns `Ok` at a stop.
    async fn pump(
        &mut self,
        committer: &mut Committer,
        stop: &CancellationToken,
        vigil: &mut Vigil,
    ) -> Result<(), Outage> {
        let Some(()) = stop.run_until_cancelled(self.source.connect()).await.transpose()? else { return Ok(()) };
        let ((to_store, arrivals), (reports, stored)) = (unbounded_channel(), unbounded_channel());
        try_join!(committer.run(arrivals, reports, stop).map(Ok), self.exchange(to_store, stored, vigil)).map(drop)
    }

    /// Receives and acknowledges until the committer ends. It holds two batches at most, and so holds the broker back.
    async fn exchange(
        &mut self,
        to_store: UnboundedSender<Arrival>,
        mut stored: UnboundedReceiver<Stored>,
        vigil: &mut Vigil,
    ) -> Result<(), Outage> {
        let (mut receipts, mut bytes_held) = (VecDeque::new(), 0);
        loop {
            let has_room = receipts.len() < 2 * self.batch && bytes_held < 2 * BATCH_BYTES_MAX;
            select! {
                biased;
                stored = stored.recv() => {
                    let Some(Stored { count, bytes }) = stored else { return Ok(()) };
                    bytes_held -= bytes;
                    self.source.acknowledge(receipts.drain(..count).collect()).await?;
                    vigil.succeeded();
                }
                received = vigil.succeed_if_lasting(self.source.receive()), if has_room => {
                    for (incoming, receipt) in received? {
                        let Some(arrival) = self.map(incoming) else {
                            self.source.reject(receipt).await?;
                            continue;
                        };
                        bytes_held += arrival.message.body.bytes();
                        receipts.push_back(receipt);
                        _ = to_store.send(arrival);
                    }
                }
            }
        }
    }

    /// `None` for a message that is too large to store.
    fn map(&self, incoming: Incoming) -> Option<Arrival> {
        let (queue, source) = (self.queue.name(), self.source.name());
        let mapped = incoming.map(Origin::Broker { source, trust_headers: self.trust_headers });
        let warn = |error: &Error| tracing::warn!(%queue, source, %error, "a message is rejected to the broker's dead letters");
        let mut arrival = mapped.inspect_err(warn).ok()?;
        if let Some(instant) = arrival.passed_over.take() {
            instant.report();
        }
        arrival.message.body.key.take_if(|_| !self.deduplicate);
        Some(arrival)
    }
}

impl<S> fmt::Debug for Ingress<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Ingress").field(&self.queue).finish()
    }
}
