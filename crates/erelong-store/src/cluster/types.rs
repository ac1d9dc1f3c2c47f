//! The types that openraft runs on. Their postcard forms are stored in the log.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use openraft::type_config::alias;
use serde::{Deserialize, Serialize};

use super::replica::Replica;

openraft::declare_raft_types!(pub(super) Types: D = Round, R = (), Node = Member);

pub(super) type Raft = openraft::Raft<Types, Replica>;
pub(super) type Entry = alias::EntryOf<Types>;
pub(super) type LogId = alias::LogIdOf<Types>;
pub(super) type Vote = alias::VoteOf<Types>;
pub(super) type Membership = alias::StoredMembershipOf<Types>;
pub(super) type Members = BTreeMap<u64, Member>;

/// The random id in the identity record of a node's log. A node that lost its disk has another.
pub(super) type LogIdentity = [u8; 16];

/// A node as the cluster knows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Member {
    pub address: String,
    pub log: LogIdentity,
}

/// The [transcript](crate::local::format::transcript) of one round of the leader's writer.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Round(pub Bytes);

/// Roughly what an entry takes in memory.
pub(super) fn bytes_of(payload: &alias::PayloadOf<Types>) -> usize {
    64 + if let openraft::EntryPayload::Normal(Round(bytes)) = payload { bytes.len() } else { 0 }
}

/// A round holds payloads and seeds, which no log line may show.
impl fmt::Debug for Round {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "a round of {} bytes", self.0.len())
    }
}

impl fmt::Display for Round {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// The postcard form of `value`, in one allocation.
pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::serialize_with_flavor(value, Vec::with_capacity(encoded_bytes(value)))
        .expect("a vector takes any number of bytes")
}

pub(super) fn encoded_bytes(value: &impl Serialize) -> usize {
    postcard::serialized_size(value).expect("it has a postcard form")
}
