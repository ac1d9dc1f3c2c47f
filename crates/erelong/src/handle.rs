//! The one handle, embedded or remote.

use std::fmt;
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::Arc;

use erelong_core::{Caller, Request};
use erelong_store::{LocalOptions, LocalStore, OpenError};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::call::{Call, Plain};
use crate::engine::Engine;
use crate::remote::Remote;
use crate::{
    ClockMove, ClockReading, Command, IdempotencyKey, Interval, Name, NewKey, Paging, Payload, Query, Queue, QueuePage,
    RemoteOptions, Reply, Result, Store, Time,
};

/// A store in this process or a server elsewhere, behind the same calls. Clones are cheap and share it.
#[derive(Clone)]
pub struct Erelong {
    backend: Backend,
    /// The store behind an embedded backend, if calls can join transactions on its database.
    #[cfg(feature = "postgres")]
    pub(crate) postgres: Option<Arc<erelong_store::postgres::PostgresStore>>,
}

#[derive(Clone)]
enum Backend {
    Embedded(Arc<dyn Store>),
    Remote(Arc<Remote>),
}

impl Erelong {
    fn on(backend: Backend) -> Self {
        Self {
            backend,
            #[cfg(feature = "postgres")]
            postgres: None,
        }
    }

    /// Opens the store in `directory`, creating it if need be. One handle, with its clones, can have it open at a time.
    ///
    /// ```
    /// # #[tokio::main]
    /// # async fn main() -> anyhow::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// use erelong::{Erelong, OpenError};
    ///
    /// let erelong = Erelong::open(&directory).await?;
    /// assert!(matches!(Erelong::open(&directory).await, Err(OpenError::InUse { .. })));
    /// erelong.close().await?;
    /// # Ok(()) }
    /// ```
    pub async fn open(directory: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_with(directory, LocalOptions::default()).await
    }

    /// Like [`open`](Self::open), with options such as the [`Clock`](crate::Clock).
    pub async fn open_with(directory: impl AsRef<Path>, options: LocalOptions) -> Result<Self, OpenError> {
        let directory = directory.as_ref().to_owned();
        let opened = tokio::task::spawn_blocking(move || LocalStore::open(&directory, options)).await;
        let store = opened.unwrap_or_else(|failure| resume_unwind(failure.into_panic()))?;
        Self::started_on(Arc::new(store)).await
    }

    /// A handle on `store`, once that is ready.
    pub(crate) async fn started_on(store: Arc<dyn Store>) -> Result<Self, OpenError> {
        let engine = Engine::start(store);
        engine.started().await.map_err(|cause| OpenError::Refused(cause.detail))?;
        Ok(Self::on(Backend::Embedded(Arc::new(engine))))
    }

    /// A client of the server at `url`, which presents `key`. The first call makes the first connection.
    ///
    /// For a cluster, give the URL of each node, with commas between them. Calls then move on from a node that is
    /// down, cut off or hung, under the same idempotency key.
    ///
    /// ```
    /// use erelong::Erelong;
    ///
    /// assert!(Erelong::connect("http://127.0.0.1:7420", "secret").is_ok());
    /// assert!(Erelong::connect("http://127.0.0.1:7420,http://127.0.0.1:7421", "secret").is_ok());
    /// assert!(Erelong::connect("127.0.0.1:7420", "secret").is_err());
    /// ```
    pub fn connect(url: impl AsRef<str>, key: impl AsRef<str>) -> Result<Self> {
        Self::connect_with(url, key, RemoteOptions::default())
    }

    /// Like [`connect`](Self::connect), with options.
    pub fn connect_with(url: impl AsRef<str>, key: impl AsRef<str>, options: RemoteOptions) -> Result<Self> {
        Ok(Self::on(Backend::Remote(Arc::new(Remote::new(url.as_ref(), key.as_ref(), options)?))))
    }

    /// Like [`connect_with`](Self::connect_with), with the nodes of a cluster as a list.
    pub fn connect_to_any(
        urls: impl IntoIterator<Item: AsRef<str>>,
        key: impl AsRef<str>,
        options: RemoteOptions,
    ) -> Result<Self> {
        let urls: Vec<_> = urls.into_iter().map(|url| url.as_ref().to_owned()).collect();
        Self::connect_with(urls.join(","), key, options)
    }

    /// A handle on any store. Its calls are made as the store's owner.
    ///
    /// It starts the thread that times the store's sagas out, and is [ready](Self::is_ready) once that has checked its
    /// stored state. If the check fails, the store is closed and [`closed`](Self::closed) says why.
    pub fn with_store(store: Arc<dyn Store>) -> Self {
        Self::on(Backend::Embedded(Arc::new(Engine::start(store))))
    }

    /// The store, if it is in this process.
    pub fn store(&self) -> Option<&Arc<dyn Store>> {
        match &self.backend {
            Backend::Embedded(store) => Some(store),
            Backend::Remote(_) => None,
        }
    }

    /// Whether `other` is this handle or a clone of it.
    pub(crate) fn is(&self, other: &Self) -> bool {
        match (&self.backend, &other.backend) {
            (Backend::Embedded(one), Backend::Embedded(other)) => Arc::ptr_eq(one, other),
            (Backend::Remote(one), Backend::Remote(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    /// The queue `name`, whose payloads are `T` written as JSON. Its first send or change of settings creates it.
    pub fn queue<T: Serialize + DeserializeOwned>(&self, name: impl AsRef<str>) -> Result<Queue<T>> {
        Queue::new(self, name.as_ref(), Payload::encode, |payload| payload.decode())
    }

    /// The queue `name`, whose payloads are passed on as they are.
    pub fn raw_queue(&self, name: impl AsRef<str>) -> Result<Queue<Payload>> {
        Queue::new(self, name.as_ref(), |payload| Ok(payload.clone()), Ok)
    }

    /// One page of the queues, by name.
    pub async fn queues(&self, paging: Paging) -> Result<QueuePage> {
        self.read(Query::Queues(paging)).await?.try_into()
    }

    /// The time by the store's clock, which alone decides when a message is due.
    pub async fn now(&self) -> Result<Time> {
        time_in(self.read(Query::Clock).await?)
    }

    /// Moves a manual clock forward. Returns the new time once all that fell due has taken effect.
    pub fn advance_clock(&self, interval: impl Into<Interval>) -> Call<Plain<Time>> {
        Call::plain(self, Ok(Command::MoveClock(ClockMove::Advance(interval.into()))), time_in)
    }

    /// Sets a manual clock, backwards too. Returns the new time once all that fell due has taken effect.
    pub fn set_clock(&self, time: impl Into<Time>) -> Call<Plain<Time>> {
        Call::plain(self, Ok(Command::MoveClock(ClockMove::Set(time.into()))), time_in)
    }

    /// Whether the store can serve requests now. Each address is asked once, and the key is not checked.
    pub async fn is_ready(&self) -> bool {
        match &self.backend {
            Backend::Embedded(store) => store.is_ready(),
            Backend::Remote(remote) => remote.is_ready().await,
        }
    }

    /// Applies a write. Every other write of this crate but a new API key goes through here.
    pub async fn execute(&self, command: Command, idempotency_key: Option<IdempotencyKey>) -> Result<Reply> {
        match &self.backend {
            Backend::Embedded(store) => {
                store.execute(Request::new(Caller::Owner, command, idempotency_key.as_ref())?).await
            }
            Backend::Remote(remote) => remote.execute(command, idempotency_key).await,
        }
    }

    pub(crate) async fn create_key(&self, principal: &Name) -> Result<NewKey> {
        match &self.backend {
            Backend::Embedded(store) => erelong_store::create_key(&**store, Caller::Owner, principal.clone()).await,
            Backend::Remote(remote) => remote.create_key(principal).await,
        }
    }

    /// The client, if this is one.
    pub(crate) fn remote(&self) -> Option<&Remote> {
        match &self.backend {
            Backend::Embedded(_) => None,
            Backend::Remote(remote) => Some(remote),
        }
    }

    pub(crate) async fn start_backup(&self) -> Result<crate::Backup> {
        match &self.backend {
            Backend::Embedded(store) => store.backup(Caller::Owner).await,
            Backend::Remote(remote) => remote.backup().await,
        }
    }

    /// Answers a read. Every other read of this crate goes through here.
    pub async fn read(&self, query: Query) -> Result<Reply> {
        match &self.backend {
            Backend::Embedded(store) => store.read(Caller::Owner, query).await,
            Backend::Remote(remote) => remote.read(&query).await,
        }
    }

    /// Lets go of the store's files or the server's connections, for every clone. Waiting leases end empty, and later
    /// calls get [`Code::Unavailable`](crate::Code::Unavailable). Stop workers first.
    pub async fn close(&self) -> Result<()> {
        match &self.backend {
            Backend::Embedded(store) => store.close().await,
            Backend::Remote(remote) => {
                remote.close();
                Ok(())
            }
        }
    }

    /// Resolves once no call can succeed again: `Ok` after [`close`](Self::close), or with the failure that stopped
    /// an embedded store.
    pub async fn closed(&self) -> Result<()> {
        match &self.backend {
            Backend::Embedded(store) => store.stopped().await,
            Backend::Remote(remote) => {
                remote.closed().await;
                Ok(())
            }
        }
    }
}

fn time_in(reply: Reply) -> Result<Time> {
    ClockReading::try_from(reply).map(|reading| reading.now)
}

impl fmt::Debug for Erelong {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.backend {
            Backend::Embedded(_) => formatter.write_str("Erelong(embedded)"),
            Backend::Remote(remote) => write!(formatter, "Erelong({})", remote.url()),
        }
    }
}
