//! One ordered table for everything small.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ReadTables, Tables};
use crate::{Code, QueueId, Result, Time};

/// What a record is. Its number is the first byte of the key, and is never changed or reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// Facts about the whole store.
    Store = 1,
    /// API keys, by hash.
    ApiKey = 2,
    /// The outcomes of writes, by principal and idempotency key.
    Receipt = 3,
    /// When each receipt is forgotten.
    ReceiptExpiry = 4,
    /// Principals, by number.
    Principal = 5,
    /// Principals' numbers, by name.
    PrincipalName = 6,
    /// The numbers of the admins that have a key.
    KeyedAdmin = 7,
    /// How many messages were removed, by queue.
    Removed = 15,
    /// Sagas, by phase or reason for being blocked, then id.
    Saga = 16,
    /// Large states and messages, by saga or schedule.
    Part = 17,
    /// The sagas and schedules that have a message to send and are not blocked, by when they are due.
    Due = 18,
    /// Blocked sagas and schedules, by cause.
    Blocked = 19,
    /// How many of those wait for room, by queue.
    Waitlist = 20,
    /// The causes of blocks that may have been mended. Each is due at once.
    Recheck = 21,
    /// When finished sagas are removed.
    SagaRemoval = 22,
    /// Each group's first message and both ends of its line, by queue and group.
    Group = 24,
    /// The middles of long lines, in runs, by queue, group and message.
    GroupLine = 25,
    /// How many messages wait behind the first of their group, and how many behind a holder, by queue.
    GroupTotals = 26,
    /// The leases that count against a rate, by queue.
    RecentLeases = 27,
    /// The protected identity. This family and the next three are version 1 of journals; another takes new numbers.
    JournalIdentity = 32,
    /// The list of journals.
    JournalCatalog = 33,
    /// Journals' headers, by name.
    JournalHeader = 34,
    /// Journals' content, by instance and position.
    JournalBlock = 35,
    /// Schedules, by name.
    Schedule = 48,
}

impl Family {
    /// Whether its keys start with a time, and its records are taken from the front as that time comes.
    pub fn is_timeline(self) -> bool {
        matches!(self, Self::ReceiptExpiry | Self::Due | Self::Recheck | Self::SagaRemoval)
    }

    /// Whether nearly every request reads one of its few records.
    pub fn is_hot(self) -> bool {
        matches!(self, Self::ApiKey | Self::Principal | Self::JournalIdentity)
    }

    /// Whether it can hold millions of records whose keys are in no useful order.
    pub fn is_scattered(self) -> bool {
        matches!(
            self,
            Self::Group | Self::GroupLine | Self::Receipt | Self::Saga | Self::Part | Self::Blocked | Self::Schedule
        )
    }
}

/// A record's key. Keys sort by their bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordKey {
    family: Family,
    bytes: Vec<u8>,
}

impl RecordKey {
    /// The key made of `parts`, one after another.
    pub fn new(family: Family, parts: &[&[u8]]) -> Self {
        let mut bytes = Vec::with_capacity(1 + parts.iter().map(|part| part.len()).sum::<usize>());
        bytes.push(family as u8);
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        Self { family, bytes }
    }

    /// The key of the one record that a queue has in `family`.
    pub fn of_queue(family: Family, queue: QueueId) -> Self {
        Self::new(family, &[&queue.to_be_bytes()])
    }

    /// A key on a timeline.
    pub fn timed(family: Family, time: Time, rest: &[u8]) -> Self {
        Self::new(family, &[&time.to_sorted_bytes(), rest])
    }

    /// Its family.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The whole key: the family's number, then the parts.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What follows the family's number.
    pub fn parts(&self) -> &[u8] {
        &self.bytes[1..]
    }

    /// The time and the rest of a key that [`timed`](Self::timed) made.
    pub fn split_time(&self) -> (Time, &[u8]) {
        let (time, rest) = self.parts().split_first_chunk().expect("a timeline's keys start with a time");
        (Time::from_sorted_bytes(*time), rest)
    }
}

pub(crate) fn decode<T: DeserializeOwned>(family: Family, bytes: &[u8]) -> Result<T> {
    postcard::from_bytes_exact(bytes).map_err(|cause| {
        Code::Unavailable.because(format!("a stored {family:?} record cannot be read ({cause}); restore a backup"))
    })
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::serialize_with_flavor(value, Vec::with_capacity(64)).expect("records have a binary form")
}

pub(crate) async fn load<T: DeserializeOwned>(tables: &mut impl ReadTables, key: &RecordKey) -> Result<Option<T>> {
    tables.record(key).await?.map(|bytes| decode(key.family, &bytes)).transpose()
}

pub(crate) async fn save(tables: &mut impl Tables, key: &RecordKey, value: &impl Serialize) -> Result<()> {
    tables.set_record(key, Some(&encode(value))).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_with_bytes_left_over_is_refused() {
        assert_eq!(decode(Family::Store, &[7]), Ok(7_u64));
        assert!(decode::<u64>(Family::Store, &[7, 0]).is_err());
    }
}
