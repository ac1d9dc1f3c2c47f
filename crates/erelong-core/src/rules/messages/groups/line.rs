//! The messages that wait behind the first of a group, by number.
//!
//! The earliest few are in the group's own record, and each of the others has a row. So joining or leaving a line
//! reads nothing more, however long it is.

use serde::{Deserialize, Serialize};

use crate::tables::{Family, GroupId, ReadTables, RecordKey, decode, encode};
use crate::{QueueId, Result, Seq};

/// How many are kept in the group's record, and so how many one scan brings there.
const NEAR_MAX: usize = 32;

/// Records to write, or with `None` to delete.
pub type Writes = Vec<(RecordKey, Option<Vec<u8>>)>;

/// A group of one queue.
#[derive(Clone, Copy)]
pub struct GroupKey {
    pub queue: QueueId,
    pub id: GroupId,
}

impl GroupKey {
    pub fn record(self) -> RecordKey {
        RecordKey::new(Family::Group, &[&self.queue.to_be_bytes(), &self.id.0])
    }

    fn far(self, seq: Seq) -> RecordKey {
        RecordKey::new(Family::GroupLine, &[&self.queue.to_be_bytes(), &self.id.0, &seq.to_be_bytes()])
    }

    /// The first `limit` of the line's own rows, from `from` on.
    pub async fn far_rows(
        self,
        tables: &mut impl ReadTables,
        from: Seq,
        limit: usize,
    ) -> Result<Vec<(Seq, RecordKey)>> {
        let rows = tables.records(&self.far(from)..&self.far(Seq::MAX), limit).await?;
        let seq_of = |row: &RecordKey| Seq::from_be_bytes(*row.parts().last_chunk().expect("a key ends with a number"));
        Ok(rows.into_iter().map(|(row, _)| (seq_of(&row), row)).collect())
    }
}

/// A group's record. A group has one while it has a first message.
#[derive(Default, Serialize, Deserialize)]
pub struct Line {
    /// The holder, or else the earliest that is due.
    pub first: Option<Seq>,
    /// Rising, and all before the far ones. Each is stored as its distance from the one before.
    pub near: Vec<Seq>,
    /// How many have a row of their own.
    pub far: u64,
    /// No such row is before this, so a scan need not step over those that have left.
    pub far_from: Seq,
}

impl Line {
    pub fn decode(record: Option<&[u8]>) -> Result<Self> {
        let mut line: Self = record.map(|bytes| decode(Family::Group, bytes)).transpose()?.unwrap_or_default();
        let mut before: Seq = 0;
        for seq in &mut line.near {
            before = before.saturating_add(*seq);
            *seq = before;
        }
        Ok(line)
    }

    pub fn encode(mut self) -> Option<Vec<u8>> {
        let mut before = 0;
        for seq in &mut self.near {
            *seq -= std::mem::replace(&mut before, *seq);
        }
        self.first.map(|_| encode(&self))
    }

    /// How many wait behind the first.
    pub fn len(&self) -> u64 {
        self.near.len() as u64 + self.far
    }

    fn is_far(&self, seq: Seq) -> bool {
        self.far > 0 && seq >= self.far_from
    }

    pub fn join(&mut self, key: GroupKey, mut seq: Seq, writes: &mut Writes) {
        if !self.is_far(seq) {
            self.near.insert(self.near.partition_point(|&other| other < seq), seq);
            if self.near.len() <= NEAR_MAX {
                return;
            }
            seq = self.near.remove(NEAR_MAX);
            self.far_from = seq;
        }
        self.far += 1;
        writes.push((key.far(seq), Some(Vec::new())));
    }

    pub fn leave(&mut self, key: GroupKey, seq: Seq, writes: &mut Writes) {
        if self.is_far(seq) {
            self.far -= 1;
            writes.push((key.far(seq), None));
        } else {
            self.near.retain(|&other| other != seq);
        }
    }

    /// Whether [`advance`](Self::advance) needs a [`refill`](Self::refill) to find the next first.
    pub fn needs_refill(&self) -> bool {
        self.first.is_none() && self.near.is_empty() && self.far > 0
    }

    /// Brings the earliest of the far ones near. `tables` must hold all that joining and leaving wrote.
    pub async fn refill(&mut self, tables: &mut impl ReadTables, key: GroupKey, writes: &mut Writes) -> Result<()> {
        let limit = self.far.min(NEAR_MAX as u64) as usize;
        for (seq, row) in key.far_rows(tables, self.far_from, limit).await? {
            self.near.push(seq);
            (self.far, self.far_from) = (self.far - 1, seq + 1);
            writes.push((row, None));
        }
        Ok(())
    }

    /// Makes the earliest message first, and returns it unless it was first already. An earlier first goes back in
    /// line, so this is not for a group that is held.
    pub fn advance(&mut self, key: GroupKey, writes: &mut Writes) -> Option<Seq> {
        let next = *self.near.first().filter(|&&next| self.first.is_none_or(|first| next < first))?;
        self.near.remove(0);
        if let Some(overtaken) = self.first.replace(next) {
            self.join(key, overtaken, writes);
        }
        Some(next)
    }
}
