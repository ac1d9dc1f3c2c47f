//! What a message's state says of its group.

use crate::{Group, short_hash};

/// A grouped message's group, and where that group's records have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Membership {
    /// Its group.
    pub id: GroupId,
    /// Only the code that writes the group's records changes this. Anyone else stores a new message as
    /// [`Turn::Outside`], and leaves an old one's as it is.
    pub turn: Turn,
}

/// The first 12 bytes of the SHA-256 of a group's text. In PostgreSQL that is
/// `substring(sha256(convert_to(text, 'UTF8')) for 12)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(pub [u8; 12]);

impl GroupId {
    /// The id of `group`, which is the same in every queue and store.
    pub fn of(group: &Group) -> Self {
        Self(short_hash(&[group.as_str().as_bytes()]))
    }
}

/// Where a group's records have a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Nowhere: it is scheduled, finished, or not yet filed.
    Outside = 0,
    /// In line, behind the group's first message.
    Behind = 1,
    /// First, until it is leased or an earlier message falls due.
    First = 2,
    /// First since it was leased, until it is finished.
    Holder = 3,
}

impl Turn {
    /// Every turn, in the order of their numbers.
    pub const ALL: [Self; 4] = [Self::Outside, Self::Behind, Self::First, Self::Holder];
}
