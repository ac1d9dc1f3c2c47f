//! One node from start to stop. All its tasks share a thread, so that a busy program cannot make heartbeats late.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use erelong_core::{Code, Error, Result};
use openraft::async_runtime::WatchReceiver;
use openraft::{Instant as _, RaftMetrics};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::ClusterOptions;
use super::desk::Desk;
use super::files::{Charter, Files};
use super::link::Link;
use super::lives::Lives;
use super::log::{Log, Reach, Witness};
use super::replica::{Ending, Order, Replica};
use super::transfer::Arrival;
use super::types::{Members, Membership, Raft, Types};
use crate::intake::closed;
use crate::local::disk::DiskError;
use crate::{OpenError, Term};

pub(super) struct Node {
    pub options: ClusterOptions,
    pub files: Arc<Files>,
    pub reach: Arc<Reach>,
    pub witness: Witness,
    pub link: Link,
    pub replica: Replica,
    pub runtime: Handle,
    pub charter: OnceLock<Charter>,
    /// The members as the rows had them at the start.
    stored_members: Members,
    /// Set once this node is known to belong to its cluster. Until then it neither votes nor stores an entry.
    pub raft: OnceLock<Raft>,
    /// What keeps it from joining, for callers and the log.
    pub obstacle: Mutex<String>,
    /// The spell of leading in which the writer takes jobs.
    pub spell: watch::Sender<Option<Term>>,
    /// The calls that closing waits for.
    pub calls: TaskTracker,
    pub closing: CancellationToken,
    /// Stops it at once, without handing over.
    pub halt: CancellationToken,
    /// The snapshot that is on its way here.
    pub arrival: Mutex<Option<Arrival>>,
    /// Dropping one ends a lease that another node forwarded, by that node and its number for the call.
    pub forwarded_leases: Mutex<BTreeMap<(u64, u64), oneshot::Sender<Infallible>>>,
}

impl Node {
    /// Starts listening. It must run on the node's own runtime.
    pub async fn start(
        options: &ClusterOptions,
        lives: &Lives,
        files: Arc<Files>,
        charter: Option<Charter>,
        log: &Log,
        replica: Replica,
    ) -> Result<Arc<Self>, OpenError> {
        let witness = Witness::open(&files.log()).map_err(OpenError::io(&files.log()))?;
        let (_, place) = replica.saved().await.map_err(OpenError::io(&files.state()))?;
        let (desk, mut link_options) = (Arc::new(Desk::default()), options.link());
        link_options.cluster = charter.as_ref().map(|charter| charter.cluster);
        let address = link_options.listen.clone();
        let link = Link::start(link_options, desk.clone()).await.map_err(|cause| {
            OpenError::Refused(format!("cannot listen for other nodes on {address}: {cause}; check --cluster"))
        })?;
        let node = Arc::new(Self {
            options: options.clone(),
            files,
            reach: Arc::clone(&log.reach),
            witness,
            link,
            replica,
            runtime: Handle::current(),
            charter: charter.map_or_else(OnceLock::new, OnceLock::from),
            stored_members: members_of(&place.membership),
            raft: OnceLock::new(),
            obstacle: Mutex::new("it is starting".into()),
            spell: lives.spell.clone(),
            calls: TaskTracker::new(),
            closing: lives.closing.child_token(),
            halt: lives.halt.child_token(),
            arrival: Mutex::default(),
            forwarded_leases: Mutex::default(),
        });
        desk.open(Arc::clone(&node));
        Ok(node)
    }

    /// Runs until it is closed or fails. By the end the writer has closed its files. The failure is
    /// [`Code::StorageFull`] if nothing is wrong but a lack of room.
    pub async fn live(self: &Arc<Self>, log: Log, mut ending: Ending) -> Result<()> {
        let (mut outcome, mut written) = (Ok(()), None);
        tokio::select! {
            biased;
            () = self.halt.cancelled() => {}
            ended = &mut ending => written = Some(ended),
            served = self.serve(log.clone()) => outcome = served,
        }
        self.closing.cancel();
        self.halt.cancel();
        if let Some(raft) = self.raft.get() {
            _ = raft.shutdown().await;
        }
        self.link.close().await;
        self.arrival.lock().take();
        self.replica.order(Order::Stop);
        let written = match written {
            Some(written) => written,
            None => ending.await,
        };
        let outcome = match (written.map_err(|_| closed())?, log.failure()) {
            (Err(broken), _) if broken.code != Code::StorageFull => return Err(broken),
            (Err(full), None) => return Err(full),
            (_, Some(cause)) if DiskError::of_write("writing the log", &cause) == DiskError::Full => {
                return Err(Code::StorageFull.because("the log has no room"));
            }
            (_, Some(cause)) => outcome.and(Err(disk_failed(cause))),
            (Ok(()), None) => outcome,
        };
        outcome.inspect_err(|cause| tracing::error!(%cause, "the node has stopped"))
    }

    async fn serve(self: &Arc<Self>, log: Log) -> Result<()> {
        let last_vote = log.vote();
        let Some(joined) = self.closing.run_until_cancelled(self.join(log.clone())).await else { return Ok(()) };
        let raft = joined?;
        tokio::select! {
            () = self.hold_office(raft) => Ok(()),
            cause = self.compact(raft, &log) => Err(disk_failed(cause)),
            never = self.call_elections(raft, last_vote) => match never {},
            loss = self.keep_in_touch() => Err(loss),
            cause = self.failure() => Err(disk_failed(cause)),
        }
    }

    /// It looks now and then, since the metrics change several times in every round.
    async fn failure(&self) -> impl std::fmt::Display {
        loop {
            if let Some(Err(cause)) = self.metrics(|metrics| metrics.running_state.clone()) {
                return cause;
            }
            tokio::time::sleep(self.options.heartbeat()).await;
        }
    }

    pub fn id(&self) -> u64 {
        self.options.node
    }

    pub fn leading(&self) -> Option<Term> {
        *self.spell.borrow()
    }

    /// Looks at Raft's state, if it runs. Raft waits meanwhile.
    pub fn metrics<T>(&self, look: impl FnOnce(&RaftMetrics<Types>) -> T) -> Option<T> {
        Some(look(&self.raft.get()?.metrics().borrow_watched()))
    }

    /// The other node that leads, if it was heard from lately.
    pub fn other_leader(&self) -> Option<u64> {
        self.metrics(|metrics| {
            let is_heard = metrics.last_leader_contact.is_some_and(|at| at.elapsed() < self.options.silence_max());
            metrics.current_leader.filter(|_| is_heard)
        })?
    }

    /// Who is in the cluster, as far as this node knows.
    pub fn members(&self) -> Members {
        let logged = self.metrics(|metrics| members_of(&metrics.membership_config)).filter(|it| !it.is_empty());
        let stored = || Some(self.stored_members.clone()).filter(|members| !members.is_empty());
        let founders = || self.charter.get().map(|charter| charter.founders.clone());
        logged.or_else(stored).or_else(founders).unwrap_or_default()
    }

    /// Empty until Raft runs and knows of any.
    pub fn voter_ids(&self) -> BTreeSet<u64> {
        self.metrics(|metrics| metrics.membership_config.membership().voter_ids().collect()).unwrap_or_default()
    }

    pub fn address_of(&self, node: u64) -> String {
        let logged = || self.members().remove(&node).map(|member| member.address);
        self.options.voters.get(&node).cloned().or_else(logged).unwrap_or_default()
    }

    /// Runs `work` on the node's thread, so that no connection depends on a caller's runtime. `None` if it has stopped.
    pub async fn on_own_thread<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Option<T> {
        AbortOnDropHandle::new(self.runtime.spawn(work)).await.ok()
    }
}

fn members_of(stored: &Membership) -> Members {
    stored.membership().nodes().map(|(&id, member)| (id, member.clone())).collect()
}

pub(super) fn stopped_by(cause: impl std::fmt::Display) -> Error {
    Code::Unavailable.because(format!("the node has stopped: {cause}"))
}

fn disk_failed(cause: impl std::fmt::Display) -> Error {
    stopped_by(format!("{cause}; check the disk, then start it again"))
}

/// Pauses that start short, for what is usually over in a moment.
pub(super) fn pauses(longest: Duration) -> impl FnMut() -> tokio::time::Sleep + Send {
    let mut pause = Duration::from_millis(1);
    move || {
        pause = (pause * 3 / 2).min(longest);
        tokio::time::sleep(pause)
    }
}
