//! What every store does.

use async_trait::async_trait;
use erelong_core::{Caller, Query, Reply, Request, Result};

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

    /// Whether it can serve requests now.
    fn is_ready(&self) -> bool;

    /// Resolves once the store has stopped: `Ok` after [`close`](Self::close), or with the failure that stopped it.
    async fn stopped(&self) -> Result<()>;

    /// Finishes the work it has accepted, ends waiting leases empty, and lets go of its files or connections.
    /// Later calls get [`Code::Unavailable`](erelong_core::Code::Unavailable).
    async fn close(&self) -> Result<()>;
}
