//! The worker: leases messages, runs a handler on each, and settles them.
//!
//! Its parts run side by side and meet only at the [`desk`]. The leaser puts messages on it, runners take them and
//! leave outcomes, the keeper marks leases that need extending, and the settler carries outcomes and extensions to the
//! store. Each call to the store takes whatever has gathered, so batches grow with the load and nothing waits for one.

mod committer;
mod delivery;
mod desk;
mod failure;
mod keeper;
mod leaser;
mod pace;
mod runner;
mod settler;
mod shift;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

pub use self::delivery::{Delivery, LeaseSignal};
pub use self::failure::{BatchOutcome, Failure};
use self::runner::Handler;
use crate::limits::BATCH_MAX;
use crate::{Error, Interval, Queue, Result};

const CONCURRENCY_MAX: usize = 100_000;

/// Runs a handler on a queue's messages. [`Queue::worker`] and [`Queue::batch_worker`] make one.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> anyhow::Result<()> {
/// # let directory = tempfile::tempdir()?;
/// # let erelong = erelong::Erelong::open(&directory).await?;
/// use erelong::Failure;
///
/// let refunds = erelong.queue::<i64>("refunds")?;
/// refunds.send_batch(&[1250, -1]).await?;
///
/// let worker = refunds.worker(|message| async move {
///     let cents = u64::try_from(message.payload).map_err(Failure::give_up)?;
///     println!("refunding {cents} cents");
///     Ok(())
/// });
/// let summary = worker.concurrency(8).until_empty().run().await?;
/// assert_eq!((summary.completed, summary.given_up), (1, 1));
/// # Ok(erelong.close().await?) }
/// ```
#[must_use = "a worker does nothing until it is run"]
pub struct Worker<T> {
    queue: Queue<T>,
    handler: Handler<T>,
    options: Options,
    stops: Vec<BoxFuture<'static, ()>>,
}

#[derive(Clone, Copy, Debug)]
struct Options {
    concurrency: usize,
    batch_size: usize,
    prefetch_max: usize,
    lease: Option<Interval>,
    drain_timeout: Duration,
    until_empty: bool,
}

/// What became of the messages that a worker's handlers were given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Done.
    pub completed: u64,
    /// Attempts that failed, whether or not they were the last.
    pub failed: u64,
    /// Made dead by [`Failure::give_up`].
    pub given_up: u64,
    /// Put off by [`Failure::snooze`].
    pub snoozed: u64,
    /// Outcomes that the store did not take, because the lease was lost.
    pub lost: u64,
}

impl<T: Send + 'static> Queue<T> {
    /// A worker that runs `handler` on each message. `Ok` completes the message; see [`Failure`] for the rest.
    pub fn worker<F>(&self, handler: impl Fn(Delivery<T>) -> F + Send + Sync + 'static) -> Worker<T>
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        self.new_worker(
            1,
            Arc::new(move |deliveries| {
                let delivery = deliveries.pop().expect("a handler is called with a message");
                handler(delivery).map(|result| result.map(<()>::each)).boxed()
            }),
        )
    }

    /// A worker that runs `handler` on 1 to `size` messages at a time: those that are there, without waiting for more.
    ///
    /// An error or a panic fails the whole batch. To tell messages apart, return a result for each in `Ok`.
    pub fn batch_worker<F, O>(
        &self,
        size: usize,
        handler: impl Fn(Vec<Delivery<T>>) -> F + Send + Sync + 'static,
    ) -> Worker<T>
    where
        F: Future<Output = Result<O, Failure>> + Send + 'static,
        O: BatchOutcome,
    {
        self.new_worker(
            size,
            Arc::new(move |deliveries| handler(std::mem::take(deliveries)).map(|result| result.map(O::each)).boxed()),
        )
    }

    fn new_worker(&self, batch_size: usize, handler: Handler<T>) -> Worker<T> {
        let options = Options {
            concurrency: 1,
            batch_size,
            prefetch_max: 2 * BATCH_MAX,
            lease: None,
            drain_timeout: Duration::from_secs(30),
            until_empty: false,
        };
        Worker { queue: self.clone(), handler, options, stops: Vec::new() }
    }
}

impl<T: Send + 'static> Worker<T> {
    /// How many handlers run at once. With the default of 1, messages are handled in the order they are leased.
    pub fn concurrency(mut self, handlers: usize) -> Self {
        self.options.concurrency = handlers;
        self
    }

    /// How long a message stays held after this worker dies. The default is the queue's `lease`, but at least a second.
    /// While the worker lives it extends its leases, so this does not limit a handler.
    pub fn lease(mut self, length: impl Into<Interval>) -> Self {
        self.options.lease = Some(length.into());
        self
    }

    /// The most messages to lease ahead of a free handler: 2,000 by default. Within that, the worker takes only what
    /// its handlers have lately got through in 25 ms, so with slow handlers it takes none.
    pub fn prefetch_max(mut self, messages: usize) -> Self {
        self.options.prefetch_max = messages;
        self
    }

    /// Stops the worker when `signal` resolves, such as
    /// [`token.cancelled_owned()`](crate::CancellationToken::cancelled_owned). It then drains: running handlers finish,
    /// messages not yet started are released, and everything is settled.
    pub fn until(mut self, signal: impl Future + Send + 'static) -> Self {
        self.stops.push(signal.map(drop).boxed());
        self
    }

    /// Stops the worker once the queue has nothing pending or leased. It waits for scheduled messages and retries.
    pub fn until_empty(mut self) -> Self {
        self.options.until_empty = true;
        self
    }

    /// How long running handlers get after a stop: 30 seconds by default. Then they are dropped, and their attempts fail.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.options.drain_timeout = timeout;
        self
    }

    /// Works until it is stopped, and waits out a store that is away or overloaded.
    ///
    /// It drains and returns an error if waiting cannot help, as when the key is refused or the handle is closed.
    /// Dropping this future drops the handlers too, and leaves their leases to run out.
    pub async fn run(self) -> Result<Summary> {
        let Options { concurrency, batch_size, .. } = self.options;
        for (name, value, max) in [("concurrency", concurrency, CONCURRENCY_MAX), ("size", batch_size, BATCH_MAX)] {
            if !(1..=max).contains(&value) {
                return Err(Error::invalid(format!("{name}: {value} is out of range; give 1 to {max}")));
            }
        }
        shift::run(self).await
    }
}

impl<T> fmt::Debug for Worker<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Worker").field(&self.queue).field(&self.options).finish()
    }
}
