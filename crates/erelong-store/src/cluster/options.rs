//! How to open a node, and the times that follow from it.

use std::collections::BTreeMap;
use std::time::Duration;

use openraft::{Config, SnapshotPolicy};

use super::link::{Contract, LinkOptions, LinkTls, Secret};
use crate::local::disk::directory::FORMAT;
use crate::{LocalOptions, OpenError};

/// How to open a [`ClusterStore`](super::ClusterStore).
#[derive(Clone, Debug)]
pub struct ClusterOptions {
    /// This node's id.
    pub node: u64,
    /// Where this node reaches each voter, itself included, as `HOST:PORT`.
    ///
    /// A new cluster is made of these. Later the log says who is in it, and these only override addresses. A node that
    /// replaces another lists the voters as they will be, and waits until it is let in.
    pub voters: BTreeMap<u64, String>,
    /// Where to listen for other nodes, if not at this node's address in `voters`.
    pub listen: Option<String>,
    /// The key that all nodes share.
    pub secret: Secret,
    /// Encrypts connections between nodes.
    pub tls: Option<LinkTls>,
    /// The clock and the cache.
    pub local: LocalOptions,
    /// A silent leader is replaced within twice this, and a call without a quorum fails within seven times this.
    pub election_timeout: Duration,
    /// How much of the log to keep, so that a node which was away briefly needs no snapshot.
    pub log_bytes: u64,
    /// How often to drop the entries that every node has applied, so that purged payloads leave a quiet log too.
    pub log_age: Duration,
}

impl ClusterOptions {
    /// No TLS, the system's clock, an election timeout of 700 ms, and 64 MiB or five minutes of log.
    pub fn new(node: u64, voters: BTreeMap<u64, String>, secret: Secret) -> Self {
        Self {
            node,
            voters,
            listen: None,
            secret,
            tls: None,
            local: LocalOptions::default(),
            election_timeout: Duration::from_millis(700),
            log_bytes: 64 << 20,
            log_age: Duration::from_secs(300),
        }
    }

    pub(super) fn check(&self) -> Result<(), OpenError> {
        let fault = if !self.voters.contains_key(&self.node) {
            format!("node {} is not among the voters; add it to --cluster, or correct --node", self.node)
        } else if self.voters.len() < 3 {
            "a cluster needs three nodes to survive the loss of one; list at least three in --cluster".to_owned()
        } else if let Err(cause) = self.raft().validate() {
            format!("the election timeout does not work ({cause}); give at least 50 ms")
        } else {
            return Ok(());
        };
        Err(OpenError::Refused(fault))
    }

    pub(super) fn link(&self) -> LinkOptions {
        let listen = self.listen.as_ref().unwrap_or(&self.voters[&self.node]);
        let contract = Contract { format_epoch: FORMAT.epoch, reader_contract: FORMAT.reader_contract };
        LinkOptions {
            clock: self.local.clock.clone(),
            tls: self.tls.clone(),
            patience: self.election_timeout * 3,
            ..LinkOptions::new(self.node, listen, self.secret.clone(), contract)
        }
    }

    pub(super) fn raft(&self) -> Config {
        let timeout = self.election_timeout.as_millis() as u64;
        Config {
            cluster_name: "erelong".into(),
            // The maximum is also the leader's lease, during which a follower votes for nobody else.
            election_timeout_min: timeout / 2,
            election_timeout_max: timeout,
            heartbeat_interval: self.heartbeat().as_millis() as u64,
            // See `elections`.
            enable_elect: false,
            enable_leader_restore: Some(false),
            // This would silence a leader after any hiccup. One that cannot hear is silenced by its links ending.
            quorum_loss_probe_interval: None,
            broadcast_submitted_on_append: Some(true),
            backoff: Some("50ms".into()),
            // openraft counts entries, and ours range from bytes to megabytes. See `compaction`.
            snapshot_policy: SnapshotPolicy::Never,
            max_in_snapshot_log_to_keep: u64::MAX,
            ..Config::default()
        }
    }

    pub(super) fn heartbeat(&self) -> Duration {
        (self.election_timeout / 7).min(Duration::from_millis(250))
    }

    /// After this long without a word, a leader counts its quorum as lost, and a follower its leader.
    pub(super) fn silence_max(&self) -> Duration {
        self.election_timeout * 2
    }

    /// How long a call looks for a leader.
    pub(super) fn search_max(&self) -> Duration {
        self.election_timeout * 7 / 2
    }

    /// How long a round or a vote waits for nodes that are in touch but do not store it.
    pub(super) fn round_max(&self) -> Duration {
        self.election_timeout * 6
    }
}
