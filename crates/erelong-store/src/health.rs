//! How a cluster is. Clients read this too, so it needs no feature.

use erelong_core::json::schema::nulls_count;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The cluster as one node sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = nulls_count)]
pub struct ClusterStatus {
    /// The node that was asked.
    pub node: u64,
    /// The leader, if this node is it or has heard from it lately.
    pub leader: Option<u64>,
    /// Rises with each election.
    pub term: u64,
    /// The nodes that vote, by id.
    pub voters: Vec<NodeStatus>,
    /// Replacements that are catching up, and do not vote yet.
    pub learners: Vec<NodeStatus>,
}

/// One node of a [`ClusterStatus`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = nulls_count)]
pub struct NodeStatus {
    /// Its id.
    pub id: u64,
    /// Where the other nodes call it.
    pub address: String,
    /// Whether it answered.
    pub reachable: bool,
    /// The last log entry that it has applied.
    pub applied: Option<u64>,
    /// How many entries it is behind the most advanced node.
    pub lag: Option<u64>,
    /// How far its wall clock was ahead of the asked node's when it was last heard.
    pub clock_offset_micros: Option<i64>,
    /// Why it did not answer, or what it is waiting for.
    pub problem: Option<String>,
}
