//! The embedded store. `docs/architecture.md` follows a message through it.

mod agenda;
pub(crate) mod backup;
mod check;
pub(crate) mod disk;
pub(crate) mod format;
mod head_start;
pub(crate) mod inbox;
mod job;
pub(crate) mod lifetime;
mod loan;
pub(crate) mod machine;
pub(crate) mod quorum;
mod recovery;
pub(crate) mod shared;
mod tables;
mod view;
mod wake;
pub(crate) mod writer;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use async_trait::async_trait;
use erelong_core::{Caller, Query, Reply, Request, Result, Time};
use tokio::sync::watch;

pub use self::check::{Findings, check};
pub use self::disk::OpenError;
use self::disk::{Disk, DiskOptions};
use self::shared::{Shared, Submitted};
use crate::intake::{self, closed};
use crate::telemetry::{Observer, Vitals};
use crate::{Backup, Clock, Store, Term};

/// How to open a [`LocalStore`].
#[derive(Clone, Debug)]
pub struct LocalOptions {
    /// The clock that decides when messages are due.
    pub clock: Clock,
    /// How much memory to spend on recently read rows. It is at least 4 MiB for each core, with those rounded up to a
    /// power of two and counted up to 64.
    pub cache_bytes: u64,
}

impl Default for LocalOptions {
    fn default() -> Self {
        Self { clock: Clock::System, cache_bytes: DiskOptions::default().cache_bytes }
    }
}

/// A store in a directory on this machine, which one process at a time can open.
pub struct LocalStore {
    directory: PathBuf,
    shared: Arc<Shared>,
    stopped: watch::Receiver<Option<Result<()>>>,
    writer: Option<JoinHandle<()>>,
    /// Random at each opening. Whoever has the directory leads.
    term: Term,
}

impl LocalStore {
    /// Opens the store in `directory`, or creates one there. It blocks while it checks and recovers the files.
    pub fn open(directory: &Path, options: LocalOptions) -> Result<Self, OpenError> {
        let mut disk = Disk::open(directory, &DiskOptions { cache_bytes: options.cache_bytes })?;
        let shared = Shared::new(options.clock);
        let machine = lifetime::start(&mut disk, &shared)?;
        let (report, stopped) = watch::channel(None);
        let writer = thread::Builder::new().name("erelong-writer".into()).spawn({
            let shared = Arc::clone(&shared);
            move || lifetime::live(disk, machine, &shared, &report)
        });
        let writer =
            writer.map_err(|cause| OpenError::Refused(format!("cannot start the writer's thread: {cause}")))?;
        let term = Term(RandomState::new().hash_one(()));
        Ok(Self { directory: directory.to_owned(), shared, stopped, writer: Some(writer), term })
    }
}

#[async_trait]
impl Store for LocalStore {
    async fn execute(&self, request: Request) -> Result<Reply> {
        match self.shared.submit(request).await? {
            Submitted::Answered(reply) => Ok(reply),
            Submitted::Returned(_) => Err(closed()),
        }
    }

    async fn read(&self, caller: Caller, query: Query) -> Result<Reply> {
        self.shared.read(caller, query).await
    }

    async fn backup(&self, caller: Caller) -> Result<Backup> {
        self.read(caller, Query::AuthorizeAdmin).await?;
        let inbox = Arc::clone(&self.shared.inbox);
        Ok(backup::stream(&self.shared.current().await?.0, move |failure| inbox.report(failure)))
    }

    async fn leadership(&self) -> Result<Option<Term>> {
        Ok(self.is_ready().then_some(self.term))
    }

    async fn leadership_changed(&self, from: Option<Term>) {
        match (from, self.is_ready()) {
            (Some(term), true) if term == self.term => _ = self.stopped().await,
            (None, false) => std::future::pending().await,
            _ => {}
        }
    }

    async fn first_due(&self, wait: Duration) -> Result<Option<Time>> {
        tokio::select! {
            biased;
            first = self.shared.first_due(wait) => first,
            _ = self.stopped() => Err(closed()),
        }
    }

    fn observe(&self, observer: &Arc<dyn Observer>) {
        self.shared.observers.add(observer);
    }

    async fn vitals(&self) -> Vitals {
        Vitals { disk: self.shared.disk_use(&self.directory).await, ..Vitals::default() }
    }

    fn is_ready(&self) -> bool {
        !self.shared.inbox.is_closed()
    }

    async fn stopped(&self) -> Result<()> {
        intake::ending(&self.stopped).await
    }

    async fn close(&self) -> Result<()> {
        self.shared.inbox.close();
        self.stopped().await
    }
}

/// Waits for the writer, so that the directory can be opened again at once.
impl Drop for LocalStore {
    fn drop(&mut self) {
        self.shared.inbox.close();
        _ = self.writer.take().map(JoinHandle::join);
    }
}
