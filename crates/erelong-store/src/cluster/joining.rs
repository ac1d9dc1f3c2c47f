//! How a node comes to belong to a cluster: it founds one, finds itself listed in one, or stays out.
//!
//! A cluster lists each node with the identity of its log. A node that lost its disk has a new one, so it can tell,
//! before it votes, that it has forgotten what it promised.

use std::sync::Arc;
use std::time::Duration;

use erelong_core::Result;
use openraft::type_config::alias::CommittedLeaderIdOf;

use super::files::{Charter, how_to_replace};
use super::log::Log;
use super::neighbours::Reports;
use super::network::Dialer;
use super::node::{Node, pauses, stopped_by};
use super::replica::Place;
use super::types::{LogId, Member, Members, Membership, Raft, Types};

const POLL_MAX: Duration = Duration::from_millis(250);

enum Finding {
    Belongs(Charter),
    Waits(String),
}

impl Node {
    /// Starts Raft, as soon as that is safe.
    pub(super) async fn join(self: &Arc<Self>, log: Log) -> Result<&Raft> {
        let charter = match self.charter.get() {
            Some(charter) => self.hear_witnesses().await.map(|()| charter)?,
            None => self.find_charter().await?,
        };
        // Raft stores a vote of term 0 before the first members, and a crash may have come between the two.
        let is_founding = !charter.founders.is_empty() && log.vote().is_none_or(|vote| vote.leader_id.term == 0);
        let founders = openraft::Membership::from(charter.founders.clone());
        if is_founding {
            self.wait_for_a_majority(charter.founders.len()).await;
            if let Some(seed) = self.files.seed() {
                // The seed counts as the first entry, already purged, so the others get it as a snapshot.
                let applied = Some(LogId::new(CommittedLeaderIdOf::<Types> { term: 0, node_id: self.id() }, 0));
                let place = Place { applied, membership: Membership::new(applied, founders.clone()) };
                self.replica.plant(seed, place).await.map_err(stopped_by)?;
            }
        }
        let (config, network) = (Arc::new(self.options.raft()), Dialer(Arc::downgrade(self)));
        let raft = Raft::new(self.id(), config, network, log, self.replica.clone()).await;
        let raft = raft.map_err(|cause| stopped_by(format!("{cause}, so {}", how_to_replace(self.id()))))?;
        let raft = self.raft.get_or_init(|| raft);
        if is_founding && raft.is_initialized().await.map_err(stopped_by)? {
            raft.trigger().elect(false).await.map_err(stopped_by)?;
        } else if is_founding {
            raft.initialize(founders).await.map_err(stopped_by)?;
        }
        Ok(raft)
    }

    async fn find_charter(&self) -> Result<&Charter> {
        let mut pause = pauses(POLL_MAX);
        let charter = loop {
            match self.judge(self.ask_others().await)? {
                Finding::Belongs(charter) => break charter,
                Finding::Waits(obstacle) => self.wait_because(obstacle),
            }
            pause().await;
        };
        self.files.write_charter(&charter).map_err(|cause| stopped_by(format!("cannot write its charter: {cause}")))?;
        self.link.set_cluster(charter.cluster);
        Ok(self.charter.get_or_init(|| charter))
    }

    /// An election before this would fail, and the next would come only after a timeout.
    async fn wait_for_a_majority(&self, founders: usize) {
        let mut pause = pauses(POLL_MAX);
        while self.ask_others().await.values().flatten().filter(|report| report.is_voting).count() < founders / 2 {
            self.wait_because("the other voters have yet to join it".into());
            pause().await;
        }
    }

    pub(super) fn wait_because(&self, obstacle: String) {
        let mut known = self.obstacle.lock();
        if *known != obstacle {
            tracing::info!(reason = obstacle, "this node is waiting to join a cluster");
            *known = obstacle;
        }
    }

    fn judge(&self, mut reports: Reports) -> Result<Finding> {
        let (node, own) = (self.id(), self.report());
        let mut clusters = reports.values().flatten().filter_map(|report| Some((report.cluster?, &report.members)));
        if let Some((cluster, listed)) = clusters.clone().find_map(|(id, members)| Some((id, members.get(&node)?))) {
            if listed.log != own.log {
                return Err(stopped_by(format!(
                    "the cluster knows node {node} by a log that is not in this directory. If --data is right, the \
                     node has lost writes that it acknowledged, so {}",
                    how_to_replace(node)
                )));
            }
            if !own.is_seeded {
                return Ok(Finding::Belongs(Charter { node, cluster, founders: Members::new() }));
            }
        }
        if clusters.next().is_some() {
            if own.is_seeded {
                return Err(stopped_by(
                    "it was restored to start a new cluster, but the other nodes are in one; give them empty directories",
                ));
            }
            return Ok(Finding::Waits(format!(
                "the cluster does not list node {node}; if it replaces another, run `erelong cluster replace`"
            )));
        }
        reports.insert(node, Ok(own));
        self.judge_founding(reports)
    }

    /// Every voter must have answered, which proves its secret and its reader contract.
    fn judge_founding(&self, reports: Reports) -> Result<Finding> {
        let (mut founders, mut seeded) = (Members::new(), Vec::new());
        for (id, report) in reports {
            let report = match report {
                Ok(report) if report.voters.iter().eq(self.options.voters.keys()) => report,
                Ok(_) => {
                    return Ok(Finding::Waits(format!("node {id} lists other voters; give all the same --cluster")));
                }
                Err(cause) => {
                    return Ok(Finding::Waits(format!(
                        "a new cluster needs every voter, and node {id} failed: {cause}"
                    )));
                }
            };
            seeded.extend(report.is_seeded.then_some(id));
            founders.insert(id, Member { address: self.address_of(id), log: report.log });
        }
        if seeded.len() > 1 {
            return Ok(Finding::Waits(format!(
                "nodes {seeded:?} were all restored; restore one, and start the others on empty directories"
            )));
        }
        let founder = *seeded.first().or(founders.keys().next()).expect("this node is a voter");
        if founder != self.id() {
            return Ok(Finding::Waits(format!("node {founder} has yet to found the cluster")));
        }
        let mut cluster = [0; 16];
        getrandom::fill(&mut cluster).map_err(stopped_by)?;
        Ok(Finding::Belongs(Charter { node: founder, cluster, founders }))
    }
}
