//! What every store does.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use erelong_core::{Caller, Error, Query, Reply, Request, Result, Time};
use futures_util::stream::BoxStream;

use crate::telemetry::{Observer, Vitals};

/// One unbroken spell of leadership. Each start or change of leader begins a new one, unlike any before it in this
/// store, and so ends the hold of the earlier leader's jobs on their shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term(pub u64);

/// A whole store as of one instant, on its way out. The store holds on to files for it until it ends or is dropped.
pub struct Backup {
    /// Roughly how long it is, for showing progress.
    pub estimated_bytes: u64,
    /// Its bytes, each piece read when it is asked for. Nothing follows an error.
    pub pieces: BoxStream<'static, Result<Bytes>>,
}

/// Runs the rules against durable tables. A store decides no rule itself.
///
/// To bring your own, implement [`erelong_core::tables::Tables`], call [`erelong_core::rules`] from these methods,
/// and run the contract suite against it.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Applies a command, and replies once it is durable.
    ///
    /// A lease waits here for as long as it asks. If the future is dropped, the wait ends, and messages that were
    /// leased but not handed over are released. After a command that [may revoke](erelong_core::Command::may_revoke)
    /// a right, waiting leases are applied again, so that those who lost it are refused at once.
    async fn execute(&self, request: Request) -> Result<Reply>;

    /// Answers a query from a consistent view that holds every acknowledged write and nothing that is not durable.
    async fn read(&self, caller: Caller, query: Query) -> Result<Reply>;

    /// Checks cheaply that `caller` is known, or was a moment ago. That is enough to keep strangers from taking
    /// memory, and no more: each request is still authorized when it is applied.
    async fn recognize(&self, caller: Caller) -> Result<()> {
        self.read(caller, Query::Authenticate).await.map(drop)
    }

    /// Starts a backup that holds every acknowledged write. Only an admin or the owner may.
    async fn backup(&self, caller: Caller) -> Result<Backup> {
        self.read(caller, Query::AuthorizeAdmin).await?;
        Err(Error::invalid("this kind of store makes no backups; use the tools of its database"))
    }

    /// The term in which this process leads, confirmed as of this call, or `None` if it does not. Only a leader
    /// sweeps and runs jobs.
    async fn leadership(&self) -> Result<Option<Term>>;

    /// Resolves once [`leadership`](Self::leadership) may no longer be `from`.
    async fn leadership_changed(&self, from: Option<Term>);

    /// The time of the first record in the [due index](erelong_core::tables::Family::Due), if the store's clock
    /// has reached it. If not, it waits up to `wait` for that instant, with no polling and no scan.
    async fn first_due(&self, wait: Duration) -> Result<Option<Time>>;

    /// From now on, tells `observer` of each commit that this process decides. Without this, counters stay at zero.
    fn observe(&self, _observer: &Arc<dyn Observer>) {}

    /// How its disk and its cluster are.
    async fn vitals(&self) -> Vitals {
        Vitals::default()
    }

    /// Whether it can serve requests now.
    fn is_ready(&self) -> bool;

    /// Resolves once the store has stopped: `Ok` after [`close`](Self::close), or with the failure that stopped it.
    async fn stopped(&self) -> Result<()>;

    /// Finishes the work it has accepted, ends waiting leases empty, and lets go of its files or connections.
    /// Later calls get [`Code::Unavailable`](erelong_core::Code::Unavailable).
    async fn close(&self) -> Result<()>;
}
