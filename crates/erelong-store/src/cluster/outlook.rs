//! What a node can say of its cluster at once, without asking any other.

use std::collections::BTreeMap;

use erelong_core::{Caller, Query, Reply, Result};

use super::ClusterStore;

impl ClusterStore {
    /// This node's id.
    pub fn id(&self) -> u64 {
        self.node().id()
    }

    /// The leader, if this node is it or has heard from it lately.
    pub fn leader(&self) -> Option<u64> {
        let node = self.node();
        node.leading().map(|_| node.id()).or_else(|| node.other_leader())
    }

    /// The nodes that vote, and where this one calls them.
    pub fn voters(&self) -> BTreeMap<u64, String> {
        let node = self.node();
        match Some(node.voter_ids()).filter(|ids| !ids.is_empty()) {
            Some(ids) => ids.into_iter().map(|id| (id, node.address_of(id))).collect(),
            None => node.options.voters.clone(),
        }
    }

    /// Answers a small query from this node's own rows. It needs no quorum, and so the answer may be out of date.
    pub fn read_own_rows(&self, caller: Caller, query: &Query) -> Result<Reply> {
        self.node().replica.shared.read_last_commit(caller, query)
    }
}
