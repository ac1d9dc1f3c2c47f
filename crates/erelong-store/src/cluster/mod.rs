//! The store that is replicated over several nodes. `docs/architecture.md` follows a request through it.

mod compaction;
mod desk;
mod elections;
mod files;
mod joining;
pub mod link;
mod lives;
mod log;
mod neighbours;
mod network;
mod node;
mod office;
mod options;
mod outlook;
mod replacing;
mod replica;
mod route;
mod status;
#[cfg(test)]
mod tests;
mod transfer;
mod types;

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use erelong_core::{Caller, Code, Command, Leased, Query, Reply, Request, Result, Time};
use futures_util::future::BoxFuture;
use tokio::sync::{oneshot, watch};
use tokio_util::task::task_tracker::TaskTrackerToken;

pub(crate) use self::files::inspect;
use self::lives::Lives;
#[cfg(feature = "fuzz")]
pub(crate) use self::log::tail::whole_records;
use self::node::Node;
pub use self::options::ClusterOptions;
use self::replacing::Replacement;
use self::route::Errand;
pub use self::status::StateHash;
use crate::host::{Thread, spawn_blocking};
use crate::intake::{self, closed};
use crate::local::backup;
use crate::local::disk::Snapshot;
use crate::telemetry::{Observer, Vitals};
use crate::{Backup, OpenError, Store, Term};
pub use crate::{ClusterStatus, NodeStatus};

/// One node of a store that Raft replicates. Any node serves any request, for as long as most are up.
///
/// Dropping it stops the node at once. [`close`](Store::close) first hands leadership over.
pub struct ClusterStore {
    lives: Arc<Lives>,
    stopped: watch::Receiver<Option<Result<()>>>,
    thread: Option<Thread>,
}

impl ClusterStore {
    /// Opens the node in `directory`, or creates one there, and listens for the others.
    ///
    /// It does not wait for them: [`is_ready`](Store::is_ready) says when there is a leader. A node that turns out to
    /// have no place in the cluster stops, and [`stopped`](Store::stopped) says why. One whose disk fills to the
    /// last byte stays out until there is room.
    pub async fn open(directory: &Path, options: ClusterOptions) -> Result<Self, OpenError> {
        options.check()?;
        let ((started, start), (report, stopped)) = (oneshot::channel(), watch::channel(None));
        let lives = Arc::<Lives>::default();
        let thread = Arc::clone(&lives).spawn(directory.to_owned(), options, started, report);
        let thread = thread.map_err(|cause| OpenError::Refused(format!("cannot start the node's thread: {cause}")))?;
        match start.await {
            Ok(opened) => opened.map(|()| Self { lives, stopped, thread: Some(thread) }),
            Err(_) => resume_unwind(thread.join().expect_err("a thread that says nothing has panicked")),
        }
    }

    /// Where to restore a store, so that the node in `directory` starts a new cluster from it. The other nodes start
    /// empty, and get it from this one.
    pub fn seed_directory(directory: &Path) -> PathBuf {
        directory.join(files::SEED)
    }

    /// Asks every node how it is. It needs no quorum, and waits at most an election timeout.
    pub async fn status(&self) -> Result<ClusterStatus> {
        let node = self.node();
        let asked = Arc::clone(&node);
        node.on_own_thread(async move { asked.status().await }).await.ok_or_else(|| self.lives.absence())
    }

    /// Puts the node `new`, which listens at `address`, in the place of the voter `old`, once it has caught up.
    ///
    /// The new node must be running on an empty directory, with an id above all others.
    pub async fn replace_node(&self, old: u64, new: u64, address: &str) -> Result<()> {
        self.errand(Errand::Replace(Replacement { old, new, address: address.to_owned() })).await.map(drop)
    }

    /// Hashes this node's rows, which reads them all.
    pub async fn state_hash(&self) -> Result<StateHash> {
        let unreadable = |cause: &dyn std::fmt::Display| Code::Unavailable.because(format!("cannot read: {cause}"));
        let replica = &self.node().replica;
        // This fails only if the node stops leading, and a follower commits when it is asked for its rows.
        _ = replica.shared.catch_up().await;
        let (snapshot, place) = replica.saved().await.map_err(|_| closed())?;
        let dump = snapshot.dump();
        drop(snapshot);
        let hash = spawn_blocking(move || dump.hash()).await.map_err(|_| closed())?;
        Ok(StateHash { applied: place.applied.map(|id| id.index), hash: hash.map_err(|cause| unreadable(&cause))? })
    }

    /// This node's rows, once they hold every write that was acknowledged before the call.
    async fn snapshot(&self, node: &Node) -> Result<Snapshot> {
        let committed = self.errand(Errand::Barrier).await?.index();
        let raft = node.raft.get().ok_or_else(closed)?;
        raft.wait(Some(node.options.round_max())).applied_index_at_least(committed, "a barrier").await.map_err(
            |_| {
                Code::Unavailable.because("this node is behind the leader; try another, or again once it has caught up")
            },
        )?;
        node.replica.saved().await.map(|(snapshot, _)| snapshot).map_err(|_| closed())
    }

    fn node(&self) -> Arc<Node> {
        self.lives.node()
    }

    /// Closing waits for the token.
    fn admit(&self) -> Result<(Arc<Node>, TaskTrackerToken)> {
        let node = self.node();
        let token = node.calls.token();
        if node.closing.is_cancelled() { Err(self.lives.absence()) } else { Ok((node, token)) }
    }

    fn errand(&self, errand: Errand) -> BoxFuture<'_, Result<route::Found>> {
        Box::pin(async {
            let node = self.node();
            node.closing.run_until_cancelled(node.run_errand(errand)).await.unwrap_or_else(|| Err(self.lives.absence()))
        })
    }
}

#[async_trait]
impl Store for ClusterStore {
    async fn execute(&self, request: Request) -> Result<Reply> {
        let (node, _call) = self.admit()?;
        if matches!(request.command(), Command::Lease { request, .. } if request.wait.as_micros() > 0) {
            let leased = node.closing.run_until_cancelled(node.execute(request)).await;
            return leased.unwrap_or_else(|| Ok(Leased::default().into()));
        }
        node.execute(request).await
    }

    async fn read(&self, caller: Caller, query: Query) -> Result<Reply> {
        let (node, _call) = self.admit()?;
        Ok(node.run_errand(Errand::Read(caller, query)).await?.reply())
    }

    async fn backup(&self, caller: Caller) -> Result<Backup> {
        self.read(caller, Query::AuthorizeAdmin).await?;
        let node = self.node();
        let inbox = Arc::clone(&node.replica.shared.inbox);
        Ok(backup::stream(&self.snapshot(&node).await?, move |failure| inbox.report(failure)))
    }

    async fn leadership(&self) -> Result<Option<Term>> {
        let node = self.node();
        if node.leading().is_none() {
            return Ok(None);
        }
        let unconfirmed = || Code::Unavailable.because("this node cannot confirm that it leads; ask again");
        node.confirm().await.map(Some).ok_or_else(unconfirmed)
    }

    async fn leadership_changed(&self, from: Option<Term>) {
        _ = self.lives.spell.subscribe().wait_for(|spell| *spell != from).await;
    }

    async fn first_due(&self, wait: Duration) -> Result<Option<Time>> {
        Ok(self.errand(Errand::FirstDue(wait)).await?.due())
    }

    fn observe(&self, observer: &Arc<dyn Observer>) {
        self.lives.observe(observer);
    }

    async fn vitals(&self) -> Vitals {
        let node = self.node();
        let (disk, cluster) = tokio::join!(node.replica.shared.disk_use(&node.files.path), self.status());
        Vitals { disk, cluster: cluster.ok(), ..Vitals::default() }
    }

    fn is_ready(&self) -> bool {
        let node = self.node();
        !node.closing.is_cancelled() && (node.leading().is_some() || node.other_leader().is_some())
    }

    /// A node's own rows spare each large request a round trip to a quorum.
    async fn recognize(&self, caller: Caller) -> Result<()> {
        if self.read_own_rows(caller, &Query::Authenticate).is_err() {
            self.read(caller, Query::Authenticate).await?;
        }
        Ok(())
    }

    async fn stopped(&self) -> Result<()> {
        intake::ending(&self.stopped).await
    }

    async fn close(&self) -> Result<()> {
        self.lives.closing.cancel();
        self.stopped().await
    }
}

/// Waits for the node's thread, so that the directory can be opened again at once.
impl Drop for ClusterStore {
    fn drop(&mut self) {
        self.lives.halt.cancel();
        _ = self.thread.take().map(Thread::join);
    }
}
