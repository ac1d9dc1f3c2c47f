//! The pump from a broker into a queue: receive, store, and only then acknowledge.

use std::fmt;
use std::future::pending;
use std::time::Duration;

use erelong_core::Unfit;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select_all};
use tokio::select;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::outage::Vigil;
use super::{Arrival, Incoming, Origin, Outage};
use crate::limits::{BATCH_MAX, REQUEST_BYTES_MAX};
use crate::{Code, Command, Error, IdempotencyKey, Queue, Result, SendRequest};

/// After a small batch, how long the next may gather. A commit costs much the same for one message as for hundreds.
const GATHERING: Duration = Duration::from_millis(4);
/// A batch of this many is worth its commit.
const BATCH_WORTHWHILE: usize = 200;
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

    /// Waits for a message, and returns it with any others that have arrived. It is dropped midway only at a stop.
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
    stops: Vec<BoxFuture<'static, ()>>,
}

impl Queue {
    /// A pump that stores what `source` delivers. The store must be in this process.
    pub fn ingress<S: Source>(&self, source: S) -> Ingress<S> {
        let stops = vec![pending().boxed()];
        Ingress { queue: self.clone(), source, trust_headers: false, deduplicate: true, stops }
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
        let (stop, stops) = (CancellationToken::new(), std::mem::take(&mut self.stops));
        let stopped = async {
            select_all(stops).await;
            stop.cancel();
            sleep(LAST_COMMIT).await;
        };
        let result = select! {
            () = self.keep_pumping(&stop) => Ok(()),
            () = stopped => Ok(()),
            closed = erelong.closed() => {
                closed.and(Err(Code::Unavailable.because("the handle was closed under an ingress; stop it first")))
            }
        };
        self.source.close().await;
        result
    }

    async fn keep_pumping(&mut self, stop: &CancellationToken) {
        let mut vigil = Vigil::new(self.queue.name(), format!("ingress from {:?}", self.source.name()));
        while let Err(outage) = self.pump(stop, &mut vigil).await {
            self.source.close().await;
            stop.run_until_cancelled(vigil.failed(outage.to_string())).await;
        }
    }

    /// Works one connection, and returns `Ok` at a stop.
    async fn pump(&mut self, stop: &CancellationToken, vigil: &mut Vigil) -> Result<(), Outage> {
        let Some(()) = stop.run_until_cancelled(self.source.connect()).await.transpose()? else { return Ok(()) };
        while let Some(received) =
            stop.run_until_cancelled(vigil.succeed_if_lasting(self.source.receive())).await.transpose()?
        {
            let (began, count) = (Instant::now(), received.len());
            let (arrivals, receipts) = self.map(received).await?;
            self.store(&arrivals, receipts, stop, vigil).await?;
            if count < BATCH_WORTHWHILE {
                sleep_until(began + GATHERING).await;
            }
        }
        Ok(())
    }

    async fn map(&mut self, received: Vec<(Incoming, S::Receipt)>) -> Result<(Vec<Arrival>, Vec<S::Receipt>), Outage> {
        let (mut arrivals, mut receipts) = (Vec::with_capacity(received.len()), Vec::with_capacity(received.len()));
        for (incoming, receipt) in received {
            let source = self.source.name();
            match incoming.map(Origin::Broker { source, trust_headers: self.trust_headers }) {
                Ok(mut arrival) => {
                    if let Some(instant) = &arrival.passed_over {
                        instant.report();
                    }
                    arrival.message.body.key.take_if(|_| !self.deduplicate);
                    arrivals.push(arrival);
                    receipts.push(receipt);
                }
                Err(error) => {
                    let queue = self.queue.name();
                    tracing::warn!(%queue, source, %error, "a message is rejected to the broker's dead letters");
                    self.source.reject(receipt).await?;
                }
            }
        }
        Ok((arrivals, receipts))
    }

    /// Stores and acknowledges them in order, in as few commits as the store takes. Nothing more is received
    /// meanwhile, which holds the broker back.
    async fn store(
        &mut self,
        mut arrivals: &[Arrival],
        mut receipts: Vec<S::Receipt>,
        stop: &CancellationToken,
        vigil: &mut Vigil,
    ) -> Result<(), Outage> {
        let (mut count_max, mut repeat_key) = (BATCH_MAX, None);
        while !arrivals.is_empty() {
            let batch = &arrivals[..fitting(arrivals).min(count_max)];
            // Only an idempotency key makes it safe to repeat a message that has no key of its own.
            if batch.iter().any(|arrival| arrival.message.body.key.is_none()) {
                repeat_key.get_or_insert_with(new_idempotency_key);
            }
            match self.queue.erelong.execute(self.command(batch), repeat_key.clone()).await {
                Ok(_) => {
                    vigil.succeeded();
                    let later = receipts.split_off(batch.len());
                    self.source.acknowledge(std::mem::replace(&mut receipts, later)).await?;
                    (arrivals, count_max, repeat_key) = (&arrivals[batch.len()..], 2 * batch.len(), None);
                }
                // The queue may have room for some.
                Err(error) if error.code == Code::QueueFull && batch.len() > 1 => {
                    (count_max, repeat_key) = (batch.len() / 2, None);
                }
                Err(error) => {
                    if stop.run_until_cancelled(vigil.failed(error.detail)).await.is_none() {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    fn command(&self, batch: &[Arrival]) -> Command {
        let faults = batch.iter().enumerate().filter_map(|(index, it)| Some((index, it.fault.clone()?.detail)));
        Command::Ingest {
            queue: self.queue.name().clone(),
            request: SendRequest { messages: batch.iter().map(|arrival| arrival.message.clone()).collect() },
            unfit: Unfit::Bury(faults.collect()),
        }
    }
}

/// How many of the first make a request that leaves the store room for others.
fn fitting(arrivals: &[Arrival]) -> usize {
    let mut bytes = 0;
    let fits = |arrival: &&Arrival| {
        bytes += arrival.message.body.bytes();
        bytes <= REQUEST_BYTES_MAX / 2
    };
    arrivals.iter().take(BATCH_MAX).take_while(fits).count()
}

fn new_idempotency_key() -> IdempotencyKey {
    let random = [(); 2].map(|()| getrandom::u64().expect("the system gives random bytes"));
    format!("ingress-{:016x}{:016x}", random[0], random[1]).parse().expect("this is a key")
}

impl<S> fmt::Debug for Ingress<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Ingress").field(&self.queue).finish()
    }
}
