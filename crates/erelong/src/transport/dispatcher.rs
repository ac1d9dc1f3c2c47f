//! The dispatcher: a worker whose handler publishes, and which stands still while its destination is away.

use std::fmt;
use std::future::pending;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, select_all};
use tokio::select;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::outage::Vigil;
use super::{Outage, Outgoing};
use crate::telemetry::spans::Publishing;
use crate::{Code, Delivery, Failure, Name, Payload, Queue, Result};

/// How much longer the worker drains than publishing goes on, so that it never fails a message that was cut short.
const DRAIN_MARGIN: Duration = Duration::from_secs(1);

/// Where a [`Dispatcher`] publishes: a broker, a webhook, or anything else that confirms what it takes.
pub trait Destination: Send + Sync + 'static {
    /// What the log calls it. Keep secrets out of it.
    fn name(&self) -> &str;

    /// Gets ready to publish. It is called at the start and after each [`Outage`], until it succeeds.
    fn connect(&self) -> impl Future<Output = Result<(), Outage>> + Send {
        async { Ok(()) }
    }

    /// Returns `Ok` once the destination has confirmed the message. It must give up after a time of its own.
    fn publish(&self, message: &Outgoing) -> impl Future<Output = Result<(), PublishError>> + Send;

    /// Publishes a [batch](Dispatcher::batch), and returns a result for each message, in order.
    fn publish_all(&self, messages: &[Outgoing]) -> impl Future<Output = Vec<Result<(), PublishError>>> + Send {
        join_all(messages.iter().map(|message| self.publish(message)))
    }

    /// Lets go of the connection, after an outage or at a stop.
    fn close(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// Why a message was not confirmed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PublishError {
    /// No message would have got through. This one keeps its attempt, and the dispatcher pauses.
    Outage(Outage),
    /// This message failed, as in any worker. Others go on.
    Failed(Failure),
}

impl From<Outage> for PublishError {
    fn from(outage: Outage) -> Self {
        Self::Outage(outage)
    }
}

impl From<Failure> for PublishError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// Publishes a queue's messages as they fall due. [`Queue::dispatcher`] makes one.
#[must_use = "a dispatcher does nothing until it is run"]
pub struct Dispatcher<D> {
    outbox: Outbox<D>,
    stops: Vec<BoxFuture<'static, ()>>,
}

struct Outbox<D> {
    queue: Queue,
    destination: Arc<D>,
    concurrency: usize,
    batch: usize,
    drain_timeout: Duration,
}

impl Queue {
    /// A worker that publishes each message to `destination`, and completes it once that is confirmed.
    pub fn dispatcher<D: Destination>(&self, destination: D) -> Dispatcher<D> {
        let outbox = Outbox {
            queue: self.clone(),
            destination: Arc::new(destination),
            concurrency: 1,
            batch: 1,
            drain_timeout: Duration::from_secs(30),
        };
        Dispatcher { outbox, stops: vec![pending().boxed()] }
    }
}

impl<D: Destination> Dispatcher<D> {
    /// How many batches are published at once: 1 by default.
    pub fn concurrency(mut self, concurrency: usize) -> Self {
        self.outbox.concurrency = concurrency;
        self
    }

    /// The most messages in a batch: 1 by default. A batch is settled as a whole, so it suits a destination that
    /// confirms all its messages at much the same speed.
    pub fn batch(mut self, batch: usize) -> Self {
        self.outbox.batch = batch;
        self
    }

    /// Stops the dispatcher when `signal` resolves.
    pub fn until(mut self, signal: impl Future + Send + 'static) -> Self {
        self.stops.push(signal.map(drop).boxed());
        self
    }

    /// How long to wait for confirmations at a stop or a pause: 30 seconds by default. Messages that are still
    /// unconfirmed then go back with their attempts.
    pub fn drain_timeout(mut self, drain_timeout: Duration) -> Self {
        self.outbox.drain_timeout = drain_timeout;
        self
    }

    /// Works until it is stopped. It returns an error only where a [worker](crate::Worker::run) would.
    pub async fn run(self) -> Result<()> {
        let Self { outbox, stops } = self;
        let stop = CancellationToken::new();
        select! {
            never = select_all(stops).map(|_| stop.cancel()).then(|()| pending()) => never,
            result = outbox.run(&stop) => result,
        }
    }
}

impl<D: Destination> Outbox<D> {
    async fn run(&self, stop: &CancellationToken) -> Result<()> {
        let mut vigil = Vigil::new(self.queue.name(), format!("dispatch to {}", self.destination.name()));
        while let Some(connected) = stop.run_until_cancelled(self.destination.connect()).await {
            let ended = match connected {
                Ok(()) => self.work(stop, &mut vigil).await,
                Err(outage) => Ok(Some(outage)),
            };
            self.destination.close().await;
            let Some(outage) = ended? else { break };
            stop.run_until_cancelled(vigil.failed(outage.to_string())).await;
        }
        Ok(())
    }

    /// Runs a worker until a stop, or until the outage that it returns.
    async fn work(&self, stop: &CancellationToken, vigil: &mut Vigil) -> Result<Option<Outage>> {
        let spell = Arc::new(Spell {
            queue: self.queue.name().clone(),
            destination: self.destination.clone(),
            answered: Notify::new(),
            ending: stop.child_token(),
            cut: CancellationToken::new(),
            outage: OnceLock::new(),
        });
        let shared = spell.clone();
        let worker = self.queue.batch_worker(self.batch, move |batch| shared.clone().publish(batch).map(Ok));
        let worker = worker.concurrency(self.concurrency).until(spell.ending.clone().cancelled_owned());
        let watch = async {
            // Connecting proves little: a destination may take connections and no messages.
            if spell.ending.run_until_cancelled(spell.answered.notified()).await.is_some() {
                vigil.succeeded();
            }
            spell.ending.cancelled().await;
            sleep(self.drain_timeout).await;
            spell.cut.cancel();
            pending().await
        };
        select! {
            never = watch => never,
            ran = worker.drain_timeout(self.drain_timeout.saturating_add(DRAIN_MARGIN)).run() => match ran {
                // A store that is away during a pause is no reason to stop. Its leases run out by themselves.
                Err(error) if error.code != Code::UnknownOutcome || stop.is_cancelled() => Err(error),
                Err(error) => Ok(Some(Outage::new(error))),
                Ok(_) => Ok(spell.outage.get().cloned()),
            },
        }
    }
}

/// What the handlers of one worker share.
struct Spell<D> {
    queue: Name,
    destination: Arc<D>,
    /// Rung when the destination has answered for a message.
    answered: Notify,
    /// Cancelled by an outage or a stop.
    ending: CancellationToken,
    /// Cancelled when confirmations are no longer waited for.
    cut: CancellationToken,
    outage: OnceLock<Outage>,
}

impl<D: Destination> Spell<D> {
    async fn publish(self: Arc<Self>, batch: Vec<Delivery<Payload>>) -> Vec<Result<(), Failure>> {
        let spans = Publishing::start(&self.queue, &batch);
        let messages: Vec<_> = batch.into_iter().map(|delivery| Outgoing::new(&self.queue, delivery)).collect();
        let given_back = || vec![Err(Failure::UNSTARTED); messages.len()];
        if self.ending.is_cancelled() {
            return given_back();
        }
        let Some(results) = self.cut.run_until_cancelled(self.destination.publish_all(&messages)).await else {
            return given_back();
        };
        spans.end(&results);
        if results.iter().any(|result| !matches!(result, Err(PublishError::Outage(_)))) {
            self.answered.notify_one();
        }
        results.into_iter().map(|result| result.map_err(|error| self.failure(error))).collect()
    }

    fn failure(&self, error: PublishError) -> Failure {
        match error {
            PublishError::Failed(failure) => failure,
            PublishError::Outage(outage) => {
                _ = self.outage.set(outage);
                self.ending.cancel();
                Failure::UNSTARTED
            }
        }
    }
}

impl<D> fmt::Debug for Dispatcher<D> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Dispatcher").field(&self.outbox.queue).finish()
    }
}
