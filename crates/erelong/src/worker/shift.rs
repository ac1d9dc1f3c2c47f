//! One run of a worker, from its start to the end of its drain.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::select;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::desk::{Desk, Outcome};
use super::{Failure, Options, Summary, Worker, keeper, leaser, runner, settler};
use crate::backoff::Pauses;
use crate::{Code, Error, Interval, Queue, Result, Settings};

/// How long the store gets to take the last outcomes, past the drain timeout.
const LAST_SETTLEMENT: Duration = Duration::from_secs(5);
const EMPTY_RECHECK: Duration = Duration::from_millis(100);

/// What the parts of a running worker share.
pub(super) struct Shift {
    pub queue: Queue,
    pub options: Options,
    pub desk: Mutex<Desk>,
    pub summary: Mutex<Summary>,
    pub bells: Bells,
    pub stop: CancellationToken,
    /// The first error that waiting cannot mend.
    fault: OnceLock<Error>,
}

/// Each is rung when the desk may have something for its part.
#[derive(Default)]
pub(super) struct Bells {
    pub leaser: Notify,
    pub runners: Notify,
    pub keeper: Notify,
    pub settler: Notify,
    /// For whoever waits for the desk to be clear.
    pub clear: Notify,
}

pub(super) async fn run<T: Send + 'static>(Worker { queue, handler, options, stops }: Worker<T>) -> Result<Summary> {
    let shift = Arc::new(Shift {
        queue: queue.erelong.raw_queue(queue.name())?,
        options,
        desk: Mutex::new(Desk::new(options, options.lease.unwrap_or(Settings::default().lease))),
        summary: Mutex::default(),
        bells: Bells::default(),
        stop: CancellationToken::new(),
        fault: OnceLock::new(),
    });
    // A task of their own, so that what the caller does beside `run` cannot hold up extensions.
    let mut clerks = JoinSet::new();
    let shared = shift.clone();
    clerks.spawn(async move { tokio::join!(settler::run(&shared), keeper::run(&shared)) });
    let mut crew = JoinSet::new();
    for _ in 0..options.concurrency {
        crew.spawn(runner::run(shift.clone(), queue.clone(), handler.clone()));
    }

    let mut stops = FuturesUnordered::from_iter(stops);
    let mut leasing = pin!(futures_util::future::maybe_done(leaser::run(&shift)));
    select! {
        biased;
        Some(()) = stops.next() => {}
        () = shift.stop.cancelled() => {}
        closed = queue.erelong.closed() => shift.fail(why_closed(closed)),
        () = &mut leasing => {}
        () = shift.queue_emptied(), if options.until_empty => {}
    }

    shift.begin_drain();
    let handlers_done = async { while crew.join_next().await.is_some() {} };
    let in_time = timeout(options.drain_timeout, async {
        tokio::join!(&mut leasing, handlers_done);
        shift.cleared().await;
    });
    if in_time.await.is_err() {
        shift.abandon_handlers();
        let last = timeout(LAST_SETTLEMENT, async {
            tokio::join!(leasing, crew.shutdown());
            shift.cleared().await;
        });
        if last.await.is_err() && !shift.desk.lock().is_clear() {
            let detail =
                "the worker stopped before the store took every outcome; those messages will be delivered again";
            shift.fail(Code::UnknownOutcome.because(detail));
        }
    }
    shift.fault.get().cloned().map_or_else(|| Ok(*shift.summary.lock()), Err)
}

fn why_closed(closed: Result<()>) -> Error {
    closed
        .err()
        .unwrap_or_else(|| Code::Unavailable.because("the handle was closed under a worker; stop workers first"))
}

impl Shift {
    /// Waits until `look` finds something on the desk.
    pub async fn when<R>(&self, bell: &Notify, mut look: impl FnMut(&mut Desk) -> Option<R>) -> R {
        loop {
            if let Some(found) = look(&mut self.desk.lock()) {
                return found;
            }
            // Listening begins before a second look, or a ring between the look and the wait would be missed.
            let mut rung = pin!(bell.notified());
            rung.as_mut().enable();
            if let Some(found) = look(&mut self.desk.lock()) {
                return found;
            }
            rung.await;
        }
    }

    /// Repeats a call for as long as its failures may pass.
    pub async fn persist<R, F>(&self, mut call: impl FnMut() -> F) -> Result<R>
    where
        F: IntoFuture<Output = Result<R>>,
    {
        let mut pauses = Pauses::new();
        let mut reported = false;
        loop {
            let error = match call().await {
                Err(error) if error.code.is_transient() || error.code == Code::StorageFull => error,
                answer => return answer,
            };
            if !std::mem::replace(&mut reported, true) {
                tracing::warn!(queue = %self.queue.name(), %error, "the worker will keep trying");
            }
            if let Ok(closed) = timeout(pauses.next(), self.queue.erelong.closed()).await {
                return Err(why_closed(closed));
            }
        }
    }

    /// Stops the worker, which will return `error` unless another came first.
    pub fn fail(&self, error: Error) {
        _ = self.fault.set(error);
        self.stop.cancel();
    }

    fn begin_drain(&self) {
        self.stop.cancel();
        self.desk.lock().stopping = true;
        self.bells.runners.notify_waiters();
    }

    fn abandon_handlers(&self) {
        let mut desk = self.desk.lock();
        desk.release_waiting(0);
        let cut_off = Failure::retry_after(Interval::ZERO, "the worker stopped before the handler finished");
        for (id, hold) in std::mem::take(&mut desk.holds) {
            hold.lost.cancel();
            desk.outcomes.push_back(Outcome { id, token: hold.token, result: Err(cut_off.clone()) });
        }
        desk.abandoned = true;
        desk.busy = 0;
        self.bells.settler.notify_one();
    }

    async fn cleared(&self) {
        self.when(&self.bells.clear, |desk| desk.is_clear().then_some(())).await;
    }

    /// Resolves once the queue has nothing pending or leased. It asks only while this worker has nothing to do.
    async fn queue_emptied(&self) {
        loop {
            self.when(&self.bells.clear, |desk| (desk.ran_dry && desk.is_clear()).then_some(())).await;
            match self.persist(|| self.queue.info()).await {
                Ok(info) if info.counts.pending + info.counts.leased > 0 => sleep(EMPTY_RECHECK).await,
                Err(error) if error.code != Code::NotFound => return self.fail(error),
                _ => return,
            }
        }
    }
}
