//! The store in a PostgreSQL database. `docs/architecture.md` follows a round through it.

mod address;
mod call;
mod connection;
mod duties;
mod fault;
mod job;
mod joined;
mod pool;
mod reader;
mod recent_keys;
mod schema;
mod scope;
mod site;
mod tables;
mod tls;
mod writer;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use async_trait::async_trait;
use erelong_core::{Caller, ClockKind, Command, Query, Reply, Request, Result, Time};
use tokio::sync::{oneshot, watch};
use tokio::task::LocalSet;
use tokio::time::timeout;

use self::address::Address;
use self::job::{Job, Mail};
pub use self::joined::{Joining, Refusal};
use self::recent_keys::RecentKeys;
pub use self::schema::SCHEMA;
use self::site::{Shared, Site};
use crate::intake::{self, closed, unanswered};
use crate::telemetry::Observer;
use crate::{OpenError, Store, Term};

/// How to open a [`PostgresStore`].
#[derive(Clone, Debug)]
pub struct PostgresOptions {
    /// The real clock is the database's. A store keeps the kind of clock that it was created with.
    pub clock: ClockKind,
    /// The most connections that this process opens, from 3. One writes, one listens, and the others read.
    pub connections: usize,
    /// Whether this process stands for leader. One on the database must, or no saga times out and no schedule runs.
    pub may_lead: bool,
}

impl Default for PostgresOptions {
    fn default() -> Self {
        Self { clock: ClockKind::Real, connections: 6, may_lead: true }
    }
}

/// A store in the schema `erelong` of a PostgreSQL database, which any number of processes can share.
pub struct PostgresStore {
    shared: Arc<Shared>,
    store_id: String,
    location: String,
    recent_keys: RecentKeys,
    stopped: watch::Receiver<Option<Result<()>>>,
    thread: Option<JoinHandle<()>>,
}

impl PostgresStore {
    /// Connects to the database at `url`, and creates the schema unless it is there.
    pub async fn open(url: &str, options: PostgresOptions) -> Result<Self, OpenError> {
        let address = Address::parse(url).map_err(OpenError::Refused)?;
        let Some(readers) = options.connections.checked_sub(2).filter(|readers| (1..=998).contains(readers)) else {
            return Err(OpenError::Refused("connections: the number is out of range; give 3 to 1000".into()));
        };
        let location = address.to_string();
        let refused = |cause: &dyn std::fmt::Display| OpenError::Refused(format!("cannot use {location}: {cause}"));

        let (shared, receivers) = Shared::new();
        let ((report, stopped), (announce, opened)) = (watch::channel(None), oneshot::channel());
        let life = {
            let shared = Arc::clone(&shared);
            async move || match Site::open(shared, address, readers, options.may_lead).await {
                Ok((site, moment)) => {
                    if announce.send(Ok(site.store_id.clone())).is_err() {
                        _ = site.shared.mail.send(Mail::Stop(None));
                    }
                    Ok(site.live(moment, receivers).await?)
                }
                Err(fault) => {
                    _ = announce.send(Err(fault));
                    Ok(())
                }
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|it| refused(&it))?;
        let thread = thread::Builder::new().name("erelong-postgres".into()).spawn(move || {
            let outcome = LocalSet::new().block_on(&runtime, life());
            // A name lookup that hangs must not hold up the close.
            runtime.shutdown_background();
            report.send_replace(Some(outcome));
        });
        let thread = Some(thread.map_err(|cause| refused(&cause))?);
        let store_id = opened.await.map_err(|cause| refused(&cause))?.map_err(|fault| refused(&advised(&fault)))?;

        let store =
            Self { shared, store_id, location: location.clone(), recent_keys: RecentKeys::new(), stopped, thread };
        let initialize =
            async { store.execute(Request::new(Caller::Owner, Command::Initialize(options.clock), None)?).await };
        if let Err(cause) = initialize.await {
            _ = store.close().await;
            return Err(refused(&cause));
        }
        Ok(store)
    }

    /// The database's URL, without its password and parameters.
    pub fn location(&self) -> &str {
        &self.location
    }
}

/// Adds the fix for what most often keeps a first connection from being made.
fn advised(fault: &fault::Fault) -> String {
    let cause = fault.to_string();
    let advice = if cause.contains("does not support TLS") {
        "; turn TLS on there, or add sslmode=disable to the URL if the network is private"
    } else if ["UnsupportedCertVersion", "CaUsedAsEndEntity"].iter().any(|name| cause.contains(name)) {
        "; give the database a certificate of version 3 that is not a CA's, with its name as a subjectAltName"
    } else if cause.contains("certificate") {
        "; add sslrootcert=FILE to the URL, with the certificate of the database's CA"
    } else if cause.contains("error connecting") {
        "; check the host and port, and that PostgreSQL is running"
    } else {
        ""
    };
    cause + advice
}

#[async_trait]
impl Store for PostgresStore {
    async fn execute(&self, request: Request) -> Result<Reply> {
        let (share, (reply, answer)) = (self.shared.room.take(&request).await?, oneshot::channel());
        let mut job = Job::new(request);
        (job.share, job.reply) = (Some(share), Some(reply));
        self.shared.mail.send(Mail::Job(job)).map_err(|_| closed())?;
        let mut answer = answer.await.map_err(|_| unanswered())?;
        if answer.reply.is_ok() {
            answer.handover.0 = None;
        }
        answer.reply
    }

    async fn read(&self, caller: Caller, query: Query) -> Result<Reply> {
        self.shared.run(async move |site| site.answer(caller, query).await).await?
    }

    async fn recognize(&self, caller: Caller) -> Result<()> {
        if !self.recent_keys.has(caller) {
            self.read(caller, Query::Authenticate).await?;
            self.recent_keys.add(caller);
        }
        Ok(())
    }

    async fn leadership(&self) -> Result<Option<Term>> {
        if self.shared.mail.is_closed() {
            return Ok(None);
        }
        self.shared.run(async |site| site.pool.run(async |it| duties::campaign(it, site).await).await).await
    }

    async fn leadership_changed(&self, from: Option<Term>) {
        _ = self.shared.term.subscribe().wait_for(|term| *term != from).await;
    }

    async fn first_due(&self, wait: Duration) -> Result<Option<Time>> {
        let look = || self.shared.run(async |site| site.first_due().await);
        if wait.is_zero() {
            return Ok(look().await?.ok());
        }
        let wait_for_first = async {
            let mut pulse = self.shared.pulse.subscribe();
            loop {
                match look().await? {
                    Ok(first) => return Ok(Some(first)),
                    Err(pause) => _ = timeout(pause, pulse.changed()).await,
                }
            }
        };
        tokio::select! {
            biased;
            first = timeout(wait, wait_for_first) => first.unwrap_or(Ok(None)),
            _ = self.stopped() => Err(closed()),
        }
    }

    fn observe(&self, observer: &Arc<dyn Observer>) {
        self.shared.observers.add(observer);
    }

    fn is_ready(&self) -> bool {
        !self.shared.mail.is_closed() && self.shared.is_connected.load(Ordering::Relaxed)
    }

    async fn stopped(&self) -> Result<()> {
        intake::ending(&self.stopped).await
    }

    async fn close(&self) -> Result<()> {
        _ = self.shared.mail.send(Mail::Stop(None));
        self.stopped().await
    }
}

/// Waits for the thread, so that another process can lead at once.
impl Drop for PostgresStore {
    fn drop(&mut self) {
        _ = self.shared.mail.send(Mail::Stop(None));
        _ = self.thread.take().map(JoinHandle::join);
    }
}
