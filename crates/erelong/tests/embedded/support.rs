//! A store in a temporary folder, behind a tap that records its commands and can refuse them.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use erelong::{Clock, Code, Command, Erelong, LocalOptions, Query, Queue, Reply, Result, Store, Summary, Worker};
use erelong_core::{Caller, Request};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

/// How long anything that should happen may take on a heavily loaded machine.
const PATIENCE: Duration = Duration::from_secs(90);

pub struct Site {
    pub erelong: Erelong,
    pub jobs: Queue<u64>,
    tap: Arc<Tap>,
    _directory: TempDir,
}

impl Site {
    pub async fn new(clock: Clock) -> Self {
        let directory = TempDir::new().unwrap();
        let opened = Erelong::open_with(&directory, LocalOptions { clock, ..LocalOptions::default() }).await.unwrap();
        let store = opened.store().unwrap().clone();
        let tap = Arc::new(Tap { store, commands: Mutex::default(), refusal: Mutex::default() });
        let erelong = Erelong::with_store(tap.clone());
        // The handle starts up through the tap too, and closes the store if that is refused for good.
        eventually(async || erelong.store().unwrap().is_ready()).await;
        Self { jobs: erelong.queue("jobs").unwrap(), erelong, tap, _directory: directory }
    }

    pub async fn manual() -> Self {
        Self::new(Clock::Manual).await
    }

    /// Sends the numbers from 0 up to `count`.
    pub async fn fill(&self, count: u64) {
        for batch in Vec::from_iter(0..count).chunks(1000) {
            self.jobs.send_batch(batch).await.unwrap();
        }
    }

    /// From now on every command fails with this code.
    pub fn refuse(&self, code: Option<Code>) {
        *self.tap.refusal.lock() = code;
    }

    /// How many commands have been answered, or refused, for which `matches` holds.
    pub fn count(&self, matches: impl Fn(&Command) -> bool) -> usize {
        self.tap.commands.lock().iter().filter(|command| matches(command)).count()
    }

    pub fn leases(&self) -> usize {
        self.count(|command| matches!(command, Command::Lease { .. }))
    }

    pub fn extensions(&self) -> usize {
        self.count(|command| matches!(command, Command::Settle { request, .. } if !request.extend.is_empty()))
    }
}

struct Tap {
    store: Arc<dyn Store>,
    commands: Mutex<Vec<Command>>,
    refusal: Mutex<Option<Code>>,
}

#[async_trait]
impl Store for Tap {
    async fn execute(&self, request: Request) -> Result<Reply> {
        let command = request.command().clone();
        let refusal = *self.refusal.lock();
        let reply = match refusal {
            Some(code) => Err(code.because("refused by the test")),
            None => self.store.execute(request).await,
        };
        self.commands.lock().push(command);
        reply
    }

    async fn read(&self, caller: Caller, query: Query) -> Result<Reply> {
        self.store.read(caller, query).await
    }

    /// The store behind the tap has its own jobs.
    async fn leadership(&self) -> Result<Option<erelong::Term>> {
        Ok(None)
    }

    async fn leadership_changed(&self, _: Option<erelong::Term>) {
        std::future::pending().await
    }

    async fn first_due(&self, wait: Duration) -> Result<Option<erelong::Time>> {
        self.store.first_due(wait).await
    }

    fn is_ready(&self) -> bool {
        self.store.is_ready()
    }

    async fn stopped(&self) -> Result<()> {
        self.store.stopped().await
    }

    async fn close(&self) -> Result<()> {
        self.store.close().await
    }
}

/// A worker in the background.
pub struct Running {
    pub stop: CancellationToken,
    task: JoinHandle<Result<Summary>>,
}

impl Running {
    pub fn start<T: Send + 'static>(worker: Worker<T>) -> Self {
        let stop = CancellationToken::new();
        Self { task: tokio::spawn(worker.until(stop.clone().cancelled_owned()).run()), stop }
    }

    pub async fn result(self) -> Result<Summary> {
        soon(self.task).await.unwrap()
    }

    pub async fn stop(self) -> Summary {
        self.stop.cancel();
        self.result().await.unwrap()
    }
}

/// Runs a worker until its queue is empty.
pub async fn work_off<T: Send + 'static>(worker: Worker<T>) -> Summary {
    soon(worker.until_empty().run()).await.unwrap()
}

/// A way for handlers to tell the test something.
pub fn reports<T>() -> (impl Fn(T) + Clone, mpsc::UnboundedReceiver<T>) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (move |report| _ = sender.send(report), receiver)
}

pub async fn soon<T>(future: impl IntoFuture<Output = T>) -> T {
    timeout(PATIENCE, future).await.expect("it happens in time")
}

pub async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    soon(async {
        while !condition().await {
            sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}
