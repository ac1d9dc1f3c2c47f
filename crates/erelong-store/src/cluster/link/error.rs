//! Why a call got no reply.

use std::io;

use super::{BODY_BYTES_MAX, Contract};

/// Why a call got no reply, and so whether it may have been handled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    /// It never left this node.
    #[error("{0}")]
    NotSent(String),
    /// It may have been handled.
    #[error("{0}")]
    Unknown(String),
    /// It was not handled.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// Why two nodes do not talk, or one request was turned away.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Refusal {
    #[error("it has another cluster secret; give every node the same ERELONG_CLUSTER_SECRET")]
    Secret,
    #[error("it belongs to another cluster; check the addresses in --cluster and each node's --data")]
    Cluster,
    #[error(
        "it has format epoch {} and reader contract {}, and this node has {} and {}; run releases that agree",
        theirs.format_epoch, theirs.reader_contract, ours.format_epoch, ours.reader_contract
    )]
    Contract { theirs: Contract, ours: Contract },
    #[error("it has another kind of clock; give every node the same --clock")]
    Clock,
    #[error("a call for node {wanted} reached node {found}; check --node and the addresses in --cluster")]
    WrongNode { wanted: u64, found: u64 },
    #[error("only one of the two nodes uses TLS between nodes; set it on all or on none")]
    TlsOnOneSide,
    #[error("TLS failed ({0}); check the certificates for TLS between nodes")]
    Tls(String),
    #[error("it does not speak Erelong's protocol between nodes; check that --cluster lists no --listen address")]
    Protocol,
    #[error("a frame was unsigned, altered or replayed; check the network between the nodes")]
    Signature,
    #[error("the request had expired when it arrived")]
    Expired,
    #[error("a body of {bytes} bytes is over the limit of {BODY_BYTES_MAX} between nodes")]
    TooLarge { bytes: usize },
}

/// Why a connection ended or never opened.
#[derive(Debug, thiserror::Error)]
pub(super) enum Broken {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the other node fell silent")]
    Silent,
    #[error(transparent)]
    Refused(#[from] Refusal),
}
