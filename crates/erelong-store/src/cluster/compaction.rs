//! Keeping the log short. It loses only entries that the stored rows hold.

use std::io;

use openraft::async_runtime::WatchReceiver;
use openraft::{Instant as _, RaftMetrics};
use tokio::time::{Instant, sleep};

use super::ClusterOptions;
use super::log::Log;
use super::node::Node;
use super::types::{Raft, Types};

/// For a node that is catching up, the log may grow to this many times its usual size. Without that, a snapshot
/// would be out of date again by the time it arrived.
const STRETCH_MAX: u64 = 32;

impl Node {
    /// Runs until a write to the log fails.
    pub(super) async fn compact(&self, raft: &Raft, log: &Log) -> io::Error {
        let options = &self.options;
        let (mut expired, mut expired_at) = (None, Instant::now());
        loop {
            sleep(options.heartbeat() * 2).await;
            // Leases and settlements go on when the disk is short of room, and their entries must not fill it.
            let has_room = self.replica.shared.has_room();
            let keep_bytes = if has_room { options.log_bytes } else { log.chunk_bytes };
            if has_room && expired_at.elapsed() >= options.log_age {
                expired_at = Instant::now();
                if let Some(applied) = self.applied_everywhere().await {
                    expired = Some(applied);
                    if let Err(cause) = log.seal().await {
                        return cause;
                    }
                }
            }
            let overdue = log.last_before(keep_bytes.saturating_mul(if has_room { STRETCH_MAX } else { 1 }));
            let metrics = raft.metrics().borrow_watched().clone();
            let last = log.last_before(keep_bytes).min(slowest_follower(&metrics, options).max(overdue)).max(expired);
            let Some(last) = last.filter(|&last| Some(last) > metrics.purged.map(|id| id.index)) else { continue };
            // If Raft has stopped, the node learns why elsewhere.
            _ = match metrics.snapshot {
                Some(saved) if saved.index >= last => raft.trigger().purge_log(last).await,
                _ => raft.trigger().snapshot().await,
            };
        }
    }

    /// No node needs the log up to here. `None` while one is away, which would otherwise need a snapshot.
    async fn applied_everywhere(&self) -> Option<u64> {
        let others = self.ask_others().await.into_values().map(|report| report.ok()?.applied);
        others.chain([self.report().applied]).min()?
    }
}

/// The last entry that every follower in touch with this leader has.
fn slowest_follower(metrics: &RaftMetrics<Types>, options: &ClusterOptions) -> Option<u64> {
    let is_in_touch = |id: &u64| {
        let heard_at = metrics.heartbeat.as_ref().and_then(|heard| *heard.get(id)?);
        heard_at.is_some_and(|at| at.elapsed() < options.round_max())
    };
    let followers = metrics.replication.iter().flatten().filter(|(id, _)| is_in_touch(id));
    followers.map(|(_, matched)| matched.map(|id| id.index)).min().unwrap_or(Some(u64::MAX))
}
