//! What a request is for, and so which connection carries it.

/// What a request is for. It is signed with the body, so one kind cannot pass for another.
///
/// The numbers go over the wire, and never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Asks for a vote.
    Vote = 1,
    /// Asks whether a vote would be given.
    PreVote = 2,
    /// Shows that the leader lives, without entries.
    Heartbeat = 3,
    /// Carries log entries.
    Append = 4,
    /// Carries part of a snapshot.
    Snapshot = 5,
    /// Hands leadership over.
    Transfer = 6,
    /// A client's command, on its way to the leader.
    ForwardedWrite = 7,
    /// A client's query, or its read barrier, on its way to the leader.
    ForwardedRead = 8,
    /// Asks how a node is.
    Status = 9,
    /// Changes who is in the cluster.
    Membership = 10,
}

/// Requests that share a connection, and may wait behind each other's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Control,
    Log,
    Snapshot,
    Writes,
    Reads,
}

impl Purpose {
    const ALL: &[Self] = &[
        Self::Vote,
        Self::PreVote,
        Self::Heartbeat,
        Self::Append,
        Self::Snapshot,
        Self::Transfer,
        Self::ForwardedWrite,
        Self::ForwardedRead,
        Self::Status,
        Self::Membership,
    ];

    pub(super) fn from_number(number: u8) -> Option<Self> {
        Self::ALL.iter().copied().find(|purpose| *purpose as u8 == number)
    }

    pub(super) fn lane(self) -> Lane {
        match self {
            Self::Vote | Self::PreVote | Self::Heartbeat | Self::Transfer | Self::Status | Self::Membership => {
                Lane::Control
            }
            Self::Append => Lane::Log,
            Self::Snapshot => Lane::Snapshot,
            Self::ForwardedWrite => Lane::Writes,
            Self::ForwardedRead => Lane::Reads,
        }
    }
}
