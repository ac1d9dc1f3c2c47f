//! Keeping the log short. It loses only entries that the stored rows hold.

use std::convert::Infallible;

use openraft::async_runtime::WatchReceiver;
use openraft::{Instant as _, RaftMetrics};
use tokio::time::sleep;

use super::ClusterOptions;
use super::log::Log;
use super::node::Node;
use super::types::{Raft, Types};

/// For a node that is catching up, the log may grow to this many times its usual size. Without that, a snapshot
/// would be out of date again by the time it arrived.
const STRETCH_MAX: u64 = 32;

impl Node {
    pub(super) async fn compact(&self, raft: &Raft, log: &Log) -> Infallible {
        let options = &self.options;
        loop {
            sleep(options.heartbeat() * 2).await;
            // Leases and settlements go on when the disk is short of room, and their entries must not fill it.
            let has_room = self.replica.shared.has_room();
            let keep_bytes = if has_room { options.log_bytes } else { log.chunk_bytes };
            let Some(unneeded) = log.last_before(keep_bytes) else { continue };
            let overdue = log.last_before(keep_bytes.saturating_mul(if has_room { STRETCH_MAX } else { 1 }));
            let metrics = raft.metrics().borrow_watched().clone();
            let last = Some(unneeded).min(slowest_follower(&metrics, options).max(overdue));
            let Some(last) = last.filter(|&last| Some(last) > metrics.purged.map(|id| id.index)) else { continue };
            // If Raft has stopped, the node learns why elsewhere.
            _ = match metrics.snapshot {
                Some(saved) if saved.index >= last => raft.trigger().purge_log(last).await,
                _ => raft.trigger().snapshot().await,
            };
        }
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
