//! What runs beside every embedded store to time sagas out and run schedules. See `docs/journals-and-jobs.md`.

pub(crate) mod entry;
mod gate;
mod handler;
mod jobs;
mod journal;
mod leader;
mod shard;
mod sweep;
#[cfg(test)]
mod tests;
mod trace;

use std::future::ready;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use erelong_core::{Caller, Request};
use erelong_store::Term;
use erelong_store::host::{Runtime, Thread};
use erelong_store::telemetry::{JobCounts, Observer, Vitals};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::gate::Gate;
use crate::telemetry::spans;
use crate::{ClockMove, Code, Command, Error, Interval, Query, Reply, Result, Store, Time};

/// How long a move of the clock waits for what is due while none of it makes progress.
const STALL_MAX: Duration = Duration::from_secs(30);
/// How soon a move of the clock looks again. It hears only of this process's jobs, and another may be leading.
const RECHECK: Duration = Duration::from_millis(20);

/// A store with the sweep and jobs running beside it.
///
/// They have a thread of their own, so that a busy application cannot make timeouts late, and so that dropping the
/// engine can wait until they have let go of the store.
pub(crate) struct Engine {
    shared: Arc<Shared>,
    is_closing: AtomicBool,
    joined: CancellationToken,
    thread: Option<Thread>,
}

struct Shared {
    store: Arc<dyn Store>,
    gate: Gate,
    stop: CancellationToken,
    /// Changes whenever jobs have moved entries out of the due index.
    progress: watch::Sender<()>,
    /// Why the engine closed the store unasked.
    failure: OnceLock<Error>,
    counts: Arc<Mutex<JobCounts>>,
}

impl Engine {
    pub fn start(store: Arc<dyn Store>) -> Self {
        let (gate, stop, progress, failure, counts) = Default::default();
        let shared = Arc::new(Shared { store, gate, stop, progress, failure, counts });
        let joined = CancellationToken::new();
        let thread = Thread::spawn("erelong-jobs", {
            let (shared, joined) = (Arc::clone(&shared), joined.clone().drop_guard());
            let runtime = Runtime::new().expect("the system has the descriptors for a runtime");
            move || {
                runtime.block_on(shared.live());
                drop((runtime, joined));
            }
        });
        Self { shared, is_closing: false.into(), joined, thread: Some(thread.expect("the system can start a thread")) }
    }

    /// Resolves once the protected identity and the catalog are known to be sound.
    pub async fn started(&self) -> Result<()> {
        self.shared.gate.pass().await
    }

    async fn move_clock(&self, request: Request) -> Result<Reply> {
        // A saga that was just released is due as of now, and going back would hide it though its deadline has passed.
        if let Command::MoveClock(ClockMove::Set(_)) = request.command() {
            let stand_still = Command::MoveClock(ClockMove::Advance(Interval::ZERO));
            // Whatever refuses this refuses the move too, except jobs that are stuck, which must not pin the clock.
            _ = self.move_and_settle(Request::new(*request.caller(), stand_still, None)?).await;
        }
        self.move_and_settle(request).await
    }

    async fn move_and_settle(&self, request: Request) -> Result<Reply> {
        let reply = self.shared.store.execute(request).await?;
        self.wait_until_none_is_due().await.map_err(|cause| {
            Code::UnknownOutcome
                .because(format!("the clock has moved, but some sagas or schedules are still due: {cause}"))
        })?;
        Ok(reply)
    }

    async fn wait_until_none_is_due(&self) -> Result<()> {
        let (mut progress, mut progressed_at) = (self.shared.progress.subscribe(), Instant::now());
        while self.shared.store.first_due(Duration::ZERO).await?.is_some() {
            if timeout(RECHECK, progress.changed()).await.is_ok() {
                progressed_at = Instant::now();
            } else if progressed_at.elapsed() > STALL_MAX {
                return Err(Code::Unavailable.because("their jobs make no progress; the log says why"));
            }
        }
        Ok(())
    }
}

impl Shared {
    /// Runs until it is told to stop or the store stops. A store whose sagas cannot time out must not go on serving.
    async fn live(&self) {
        let work = AssertUnwindSafe(async { tokio::try_join!(self.open_gate(), leader::follow_terms(self)) });
        let outcome = tokio::select! {
            biased;
            _ = self.store.stopped() => Ok(()),
            outcome = work.catch_unwind() => match outcome {
                Ok(outcome) => outcome.map(drop),
                Err(_) => Err(Code::Unavailable.because("the jobs broke an invariant; restart, and report the log")),
            },
        };
        self.gate.settle(Err(closed()));
        if let Err(cause) = outcome {
            tracing::error!(%cause, "sagas cannot time out, so the store is closing");
            _ = self.failure.set(cause);
            _ = self.store.close().await;
        }
    }

    async fn open_gate(&self) -> Result<()> {
        self.stop.run_until_cancelled(self.gate.open(&*self.store)).await.unwrap_or(Ok(()))
    }
}

fn closed() -> Error {
    Code::Unavailable.because("the store is closed; open it again, or wait for the server to restart")
}

#[async_trait]
impl Store for Engine {
    // This and `read` are spelt out to hand on the store's own future, where `async fn` would box a second one.
    fn execute<'this: 'future, 'future>(&'this self, request: Request) -> BoxFuture<'future, Result<Reply>> {
        match request.command() {
            _ if self.is_closing.load(Ordering::Relaxed) => Box::pin(ready(Err(closed()))),
            Command::MoveClock(_) => Box::pin(self.move_clock(request)),
            _ if spans::is_on() => Box::pin(spans::execute(&*self.shared.store, request)),
            _ => self.shared.store.execute(request),
        }
    }

    fn read<'this: 'future, 'future>(&'this self, caller: Caller, query: Query) -> BoxFuture<'future, Result<Reply>> {
        if self.is_closing.load(Ordering::Relaxed) {
            return Box::pin(ready(Err(closed())));
        }
        self.shared.store.read(caller, query)
    }

    async fn recognize(&self, caller: Caller) -> Result<()> {
        self.shared.store.recognize(caller).await
    }

    async fn backup(&self, caller: Caller) -> Result<crate::Backup> {
        self.shared.store.backup(caller).await
    }

    async fn leadership(&self) -> Result<Option<Term>> {
        self.shared.store.leadership().await
    }

    async fn leadership_changed(&self, from: Option<Term>) {
        self.shared.store.leadership_changed(from).await;
    }

    async fn first_due(&self, wait: Duration) -> Result<Option<Time>> {
        self.shared.store.first_due(wait).await
    }

    fn observe(&self, observer: &Arc<dyn Observer>) {
        self.shared.store.observe(observer);
    }

    async fn vitals(&self) -> Vitals {
        let vitals = self.shared.store.vitals().await;
        Vitals { jobs: *self.shared.counts.lock(), ..vitals }
    }

    fn is_ready(&self) -> bool {
        self.shared.gate.is_open() && !self.is_closing.load(Ordering::Relaxed) && self.shared.store.is_ready()
    }

    async fn stopped(&self) -> Result<()> {
        self.shared.store.stopped().await?;
        self.shared.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Public requests end first. The store closes last, since jobs need it to release their shards.
    async fn close(&self) -> Result<()> {
        self.is_closing.store(true, Ordering::Relaxed);
        self.shared.stop.cancel();
        self.joined.cancelled().await;
        self.shared.store.close().await
    }
}

/// Waits for the thread, so that the store is dropped with the last handle and can be opened again at once.
impl Drop for Engine {
    fn drop(&mut self) {
        self.shared.stop.cancel();
        _ = self.thread.take().map(Thread::join);
    }
}
