//! When the writer leads: from a won election to a lost quorum, or to a handover.

use std::sync::Arc;

use openraft::{Instant as _, RaftMetrics};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::node::Node;
use super::replica::{Mandate, Order};
use super::types::{Raft, Types};
use crate::Term;

impl Node {
    /// Leads whenever Raft lets it, until the node closes.
    pub(super) async fn hold_office(self: &Arc<Self>, raft: &Raft) {
        loop {
            let (mandate, mut ended) = tokio::select! {
                biased;
                () = self.calls_have_ended() => break,
                won = self.win_mandate(raft) => won,
            };
            tracing::info!(term = mandate.since.leader_id.term, "this node leads");
            self.replica.order(Order::Lead(mandate));
            tokio::select! {
                _ = &mut ended => {}
                never = self.watch_quorum() => match never {},
                never = async {
                    self.calls_have_ended().await;
                    self.replica.order(Order::Resign);
                    std::future::pending::<std::convert::Infallible>().await
                } => match never {},
            }
            tracing::info!("this node no longer leads");
        }
        _ = timeout(self.options.silence_max(), self.hand_over(raft)).await;
    }

    async fn calls_have_ended(&self) {
        self.closing.cancelled().await;
        self.calls.close();
        self.calls.wait().await;
    }

    fn has_quorum(&self, metrics: &RaftMetrics<Types>) -> bool {
        metrics.state.is_leader()
            && metrics.last_quorum_acked.is_some_and(|at| at.elapsed() < self.options.silence_max())
    }

    /// Once its blank entry is applied, the rows hold all that was ever committed, and no older proposal can follow.
    async fn win_mandate(self: &Arc<Self>, raft: &Raft) -> (Mandate, oneshot::Receiver<()>) {
        loop {
            let wait = raft.wait(None);
            if wait.metrics(|metrics| self.has_quorum(metrics), "a quorum").await.is_ok()
                && let Ok(blank) = raft.write_blank().await
            {
                let cluster = self.link.cluster().unwrap_or_default();
                let term = Term(xxh3_64_with_seed(&cluster, blank.log_id.index));
                let (_ended, ended) = oneshot::channel();
                let (node, raft) = (Arc::clone(self), raft.clone());
                return (Mandate { node, raft, since: blank.log_id, term, _ended }, ended);
            }
            sleep(self.options.heartbeat() / 4).await;
        }
    }

    async fn watch_quorum(&self) -> std::convert::Infallible {
        loop {
            sleep(self.options.heartbeat() / 2).await;
            if self.metrics(|metrics| self.has_quorum(metrics)) != Some(true) {
                self.replica.order(Order::Depose);
            }
        }
    }

    /// Has the most advanced voter that will stay take over, so that nobody waits for an election timeout.
    async fn hand_over(&self, raft: &Raft) {
        let candidates = self.metrics(|metrics| {
            let voters = metrics.membership_config.membership().voter_ids().filter(|&id| id != self.id());
            let matched = metrics.replication.as_ref().filter(|_| self.has_quorum(metrics))?;
            Some(voters.map(|id| (matched.get(&id).copied().flatten(), id)).collect::<Vec<_>>())
        });
        let mut candidates = candidates.flatten().unwrap_or_default();
        candidates.sort_unstable();
        while let Some((_, heir)) = candidates.pop() {
            if self.ask_report(heir, &self.address_of(heir)).await.is_ok_and(|report| report.is_voting) {
                _ = raft.trigger().transfer_leader(heir).await;
                let is_replaced =
                    |metrics: &RaftMetrics<Types>| metrics.current_leader.is_some_and(|id| id != self.id());
                _ = raft.wait(None).metrics(is_replaced, "a new leader").await;
                return;
            }
        }
    }
}
