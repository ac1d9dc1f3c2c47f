//! Putting a new node in the place of one that is lost. Each step can be repeated, so an interrupted change is
//! finished by asking for it again.

use std::collections::BTreeSet;
use std::sync::Arc;

use erelong_core::{Code, Error, Result};
use openraft::ChangeMembers;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::node::Node;
use super::types::{Member, Raft};
use crate::intake::closed;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Replacement {
    pub old: u64,
    pub new: u64,
    pub address: String,
}

fn interrupted(cause: impl std::fmt::Display) -> Error {
    Code::UnknownOutcome.because(format!("the replacement was interrupted ({cause}); ask for it again"))
}

impl Node {
    /// Runs on the leader, and to its end even if the caller goes: half a change needs more nodes for a quorum.
    pub(super) async fn replace(self: &Arc<Self>, change: Replacement) -> Result<()> {
        let (node, raft) = (Arc::clone(self), self.raft.get().ok_or_else(closed)?.clone());
        let replaced = self.runtime.spawn(async move { node.change_voters(&raft, change).await });
        replaced.await.map_err(interrupted)?
    }

    async fn change_voters(&self, raft: &Raft, Replacement { old, new, address }: Replacement) -> Result<()> {
        let members = self.members();
        let voters: BTreeSet<u64> = raft.voter_ids().collect();
        if voters.contains(&new) && !members.contains_key(&old) {
            return Ok(());
        }
        if !voters.contains(&old) {
            return Err(Error::invalid(format!("node {old} is not a voter; the voters are {voters:?}")));
        }
        let is_joint =
            self.metrics(|now| now.membership_config.membership().get_joint_config().len() > 1) == Some(true);
        let is_resumed = members.contains_key(&new) && (is_joint || !voters.contains(&new));
        // So the highest id only ever rises, and no list of the retired ones is needed.
        let highest = members.keys().copied().max().unwrap_or(old);
        if new <= highest && !is_resumed {
            return Err(Error::invalid(format!(
                "a node's id is never used again; give the new one an id above {highest}"
            )));
        }
        let report = self.ask_report(new, &address).await.map_err(|cause| {
            Error::invalid(format!("node {new} does not answer ({cause}); start it first, on an empty directory"))
        })?;
        match members.get(&new) {
            Some(listed) if listed.log == report.log => {}
            None if report.cluster.is_none() && !report.is_seeded => {}
            _ => {
                return Err(Error::invalid(format!(
                    "node {new} has a past; start one with a new id on an empty directory"
                )));
            }
        }

        if !voters.contains(&new) {
            let learner = Member { address: address.clone(), log: report.log };
            tokio::select! {
                added = raft.add_learner(new, learner, true) => added.map(drop).map_err(interrupted)?,
                cause = self.falls_silent(new, &address) => return Err(interrupted(cause)),
            }
        }
        // A learner that is left from a replacement which was given up.
        let strays: BTreeSet<u64> = raft.learner_ids().filter(|&id| id != new).collect();
        if !strays.is_empty() {
            raft.change_membership(ChangeMembers::RemoveNodes(strays), false).await.map_err(interrupted)?;
        }
        let voters = voters.into_iter().filter(|&id| id != old).chain([new]).collect();
        raft.change_membership(ChangeMembers::ReplaceAllVoters(voters), false).await.map(drop).map_err(interrupted)
    }

    async fn falls_silent(&self, node: u64, address: &str) -> String {
        let mut failures = 0;
        loop {
            sleep(self.options.election_timeout).await;
            match self.ask_report(node, address).await {
                Ok(_) => failures = 0,
                Err(cause) if failures == 10 => return format!("node {node} stopped answering: {cause}"),
                Err(_) => failures += 1,
            }
        }
    }
}
