//! How each node is, as it tells the others.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::link::{ClusterId, Purpose};
use super::log::Marks;
use super::node::Node;
use super::types::{LogIdentity, Members, Vote};
use crate::{ClusterStatus, NodeStatus};

/// A hash of all of one node's rows. Nodes that have applied the same entries have the same hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateHash {
    /// The last log entry that the rows hold.
    pub applied: Option<u64>,
    /// The hash.
    pub hash: u128,
}

/// What a node says of itself to any other that has the secret.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub log: LogIdentity,
    /// How far its log is synced.
    pub reach: u64,
    /// How far it has seen the others' logs reach.
    pub witnessed: Marks,
    pub cluster: Option<ClusterId>,
    /// As it was started with.
    pub voters: BTreeSet<u64>,
    /// As it has been told.
    pub members: Members,
    /// Whether it holds a restored store, to start a cluster from.
    pub is_seeded: bool,
    /// Whether Raft runs on it, and will go on running.
    pub is_voting: bool,
    pub vote: Option<Vote>,
    pub applied: Option<u64>,
    /// Whether its disk has room for new messages.
    pub has_room: bool,
    pub obstacle: Option<String>,
}

impl Node {
    pub(super) fn report(&self) -> Report {
        let cluster = self.charter.get().map(|charter| charter.cluster);
        Report {
            log: self.files.log_identity,
            reach: self.reach.synced(),
            witnessed: self.witness.marks(),
            cluster,
            voters: self.options.voters.keys().copied().collect(),
            members: self.members(),
            is_seeded: cluster.is_none() && self.files.seed().is_some(),
            is_voting: self.raft.get().is_some() && !self.closing.is_cancelled(),
            applied: self.metrics(|metrics| metrics.last_applied).flatten().map(|id| id.index),
            vote: self.metrics(|metrics| metrics.vote),
            has_room: self.replica.shared.has_room(),
            obstacle: self.raft.get().is_none().then(|| self.obstacle.lock().clone()),
        }
    }

    pub(super) async fn ask_report(&self, node: u64, address: &str) -> Result<Report, String> {
        if node == self.id() {
            return Ok(self.report());
        }
        let timeout: Duration = self.options.election_timeout;
        let reply = self.link.call(node, address, Purpose::Status, Bytes::new(), timeout).await;
        let report: Option<Report> =
            postcard::from_bytes(&reply.map_err(|cause| cause.to_string())?).map_err(|cause| cause.to_string())?;
        report.ok_or_else(|| "it is starting".to_owned())
    }

    /// Asks every node. It must run on the node's own thread.
    pub(super) async fn status(&self) -> ClusterStatus {
        let (term, membership) =
            self.metrics(|now| (now.current_term, now.membership_config.clone())).unwrap_or_default();
        let mut ids: Vec<u64> = membership.membership().nodes().map(|(&id, _)| id).collect();
        if ids.is_empty() {
            ids.extend(self.options.voters.keys());
        }
        let mut nodes = join_all(ids.into_iter().map(|id| self.status_of(id))).await;
        let newest = nodes.iter().filter_map(|node| node.applied).max();
        for node in nodes.iter_mut().filter(|node| node.reachable) {
            node.lag = newest.map(|newest| node.applied.map_or(newest + 1, |applied| newest - applied));
        }
        let learners: BTreeSet<u64> = membership.membership().non_write_voter_ids().collect();
        let (learners, voters) = nodes.into_iter().partition(|node| learners.contains(&node.id));
        let leader = self.leading().map(|_| self.id()).or_else(|| self.other_leader());
        ClusterStatus { node: self.id(), leader, term, voters, learners }
    }

    async fn status_of(&self, id: u64) -> NodeStatus {
        let address = self.address_of(id);
        let report = self.ask_report(id, &address).await;
        NodeStatus {
            id,
            address,
            reachable: report.is_ok(),
            applied: report.as_ref().ok().and_then(|report| report.applied),
            lag: None,
            clock_offset_micros: if id == self.id() { Some(0) } else { self.link.clock_offsets().remove(&id) },
            problem: report.map_or_else(Some, |report| {
                let is_full = || (!report.has_room).then(|| "its disk is nearly full, so sends are refused".into());
                report.obstacle.or_else(is_full)
            }),
        }
    }
}
