//! The messages that wait behind the first of a group, by number.
//!
//! Both ends of a line are in the group's own record, and its middle is in runs of a row each. So a message that joins
//! at the back and leaves at the front costs no row of its own, however long the line is.

use serde::{Deserialize, Serialize};

use super::broken;
use crate::tables::{Family, GroupId, ReadTables, RecordKey, decode, encode};
use crate::{QueueId, Result, Seq};

/// The most messages in a run.
const RUN: usize = 32;
/// This many at the front give up a run. Enough are left that it is not needed again at once.
const FRONT_FULL: usize = RUN + RUN / 2;

/// Records to write, or with `None` to delete.
pub type Writes = Vec<(RecordKey, Option<Vec<u8>>)>;

/// A group of one queue.
#[derive(Clone, Copy)]
pub struct GroupKey {
    pub queue: QueueId,
    pub id: GroupId,
}

/// Neighbours in the middle of a line. One that is stored is never empty.
pub struct Run {
    /// Ends the row's key. No member is above it, and all those of later runs are.
    pub bound: Seq,
    /// Rising.
    pub seqs: Vec<Seq>,
}

impl GroupKey {
    pub fn record(self) -> RecordKey {
        RecordKey::new(Family::Group, &[&self.queue.to_be_bytes(), &self.id.0])
    }

    fn run(self, bound: Seq) -> RecordKey {
        RecordKey::new(Family::GroupLine, &[&self.queue.to_be_bytes(), &self.id.0, &bound.to_be_bytes()])
    }

    /// The first run whose bound is `from` or later.
    pub async fn run_from(self, tables: &mut impl ReadTables, from: Seq) -> Result<Option<Run>> {
        let Some((key, row)) = tables.records(&self.run(from)..&self.run(Seq::MAX), 1).await?.pop() else {
            return Ok(None);
        };
        let bound = Seq::from_be_bytes(*key.parts().last_chunk().expect("a key ends with a number"));
        let mut seqs: Vec<Seq> = decode(Family::GroupLine, &row)?;
        from_distances(&mut seqs);
        Ok(Some(Run { bound, seqs }))
    }

    /// Stores a run, or deletes it if it is empty.
    fn write_run(self, Run { bound, mut seqs }: Run, writes: &mut Writes) {
        to_distances(&mut seqs);
        writes.push((self.run(bound), (!seqs.is_empty()).then(|| encode(&seqs))));
    }
}

/// A group's record. A group has one while it has a first message.
#[derive(Default, Serialize, Deserialize)]
pub struct Line {
    /// The holder, or else the earliest that is due.
    pub first: Option<Seq>,
    /// Rising: the front, which is before all runs, then the back, which is after them.
    pub ends: Vec<Seq>,
    /// How many are in runs.
    pub middle: u64,
    /// No member of a run is before this, so a scan need not step over the runs that have left.
    pub middle_from: Seq,
    /// No run's bound is after this.
    pub middle_to: Seq,
    /// Those that are yet to join (`true`) or leave the middle.
    #[serde(skip)]
    edits: Vec<(Seq, bool)>,
}

impl Line {
    pub fn decode(record: Option<&[u8]>) -> Result<Self> {
        let mut line: Self = record.map(|bytes| decode(Family::Group, bytes)).transpose()?.unwrap_or_default();
        from_distances(&mut line.ends);
        Ok(line)
    }

    pub fn encode(mut self) -> Option<Vec<u8>> {
        to_distances(&mut self.ends);
        self.first.map(|_| encode(&self))
    }

    /// How many wait behind the first.
    pub fn len(&self) -> u64 {
        self.ends.len() as u64 + self.middle
    }

    pub fn is_in_middle(&self, seq: Seq) -> bool {
        self.middle > 0 && (self.middle_from..=self.middle_to).contains(&seq)
    }

    fn front_len(&self) -> usize {
        if self.middle == 0 { self.ends.len() } else { self.ends.partition_point(|&seq| seq < self.middle_from) }
    }

    /// [`edit_middle`](Self::edit_middle) must follow.
    pub fn join(&mut self, seq: Seq) {
        if self.is_in_middle(seq) { self.edits.push((seq, true)) } else { insert(&mut self.ends, seq) }
    }

    /// [`edit_middle`](Self::edit_middle) must follow.
    pub fn leave(&mut self, seq: Seq) {
        if self.is_in_middle(seq) { self.edits.push((seq, false)) } else { self.ends.retain(|&other| other != seq) }
    }

    /// Finishes the joining and leaving, with one read of each run that it touches.
    pub async fn edit_middle(
        &mut self,
        tables: &mut impl ReadTables,
        key: GroupKey,
        writes: &mut Writes,
    ) -> Result<()> {
        let mut edits = std::mem::take(&mut self.edits);
        edits.sort_unstable();
        let mut rest = &edits[..];
        while let Some(&(from, _)) = rest.first() {
            // There is none if all that were in the last run have left.
            let mut run = key.run_from(tables, from).await?.unwrap_or(Run { bound: self.middle_to, seqs: Vec::new() });
            let within;
            (within, rest) = rest.split_at(rest.partition_point(|&(seq, _)| seq <= run.bound).max(1));
            for &(seq, joins) in within {
                match (run.seqs.binary_search(&seq), joins) {
                    (Err(index), true) => {
                        run.seqs.insert(index, seq);
                        self.middle += 1;
                    }
                    (Ok(index), false) => {
                        run.seqs.remove(index);
                        self.middle = self.middle.checked_sub(1).ok_or_else(broken)?;
                    }
                    _ => return Err(broken()),
                }
            }
            while run.seqs.len() > RUN {
                let seqs: Vec<_> = run.seqs.drain(..RUN / 2).collect();
                key.write_run(Run { bound: seqs[RUN / 2 - 1], seqs }, writes);
            }
            key.write_run(run, writes);
        }
        Ok(())
    }

    /// Whether the earliest in line is in a run.
    pub fn needs_refill(&self) -> bool {
        self.middle > 0 && self.front_len() == 0
    }

    /// Makes the earliest run the front, which is empty. `tables` must hold all that editing the middle wrote.
    pub async fn refill(&mut self, tables: &mut impl ReadTables, key: GroupKey, writes: &mut Writes) -> Result<()> {
        let Run { bound, mut seqs } = key.run_from(tables, self.middle_from).await?.ok_or_else(broken)?;
        self.middle = self.middle.checked_sub(seqs.len() as u64).ok_or_else(broken)?;
        self.middle_from = bound + 1;
        seqs.append(&mut self.ends);
        self.ends = seqs;
        writes.push((key.run(bound), None));
        Ok(())
    }

    /// Makes the earliest message first, and returns it unless it was first already. An earlier first goes back in
    /// line, so this is not for a group that is held.
    pub fn advance(&mut self) -> Option<Seq> {
        let next = *self.ends.first().filter(|&&next| self.first.is_none_or(|first| next < first))?;
        self.ends.remove(0);
        if let Some(overtaken) = self.first.replace(next) {
            // A first that holds nothing is before all runs.
            insert(&mut self.ends, overtaken);
        }
        Some(next)
    }

    /// Moves what is too much for the ends into new runs. It comes after [`advance`](Self::advance).
    pub fn spill(&mut self, key: GroupKey, writes: &mut Writes) {
        let mut front = self.front_len();
        while front >= FRONT_FULL {
            front -= RUN;
            self.spill_run(key, front, writes);
        }
        while self.ends.len() - front >= RUN {
            self.spill_run(key, front, writes);
        }
    }

    fn spill_run(&mut self, key: GroupKey, start: usize, writes: &mut Writes) {
        let seqs: Vec<_> = self.ends.drain(start..start + RUN).collect();
        let (from, bound) = (seqs[0], seqs[RUN - 1]);
        (self.middle_from, self.middle_to) = match self.middle {
            0 => (from, bound),
            _ => (self.middle_from.min(from), self.middle_to.max(bound)),
        };
        self.middle += RUN as u64;
        key.write_run(Run { bound, seqs }, writes);
    }
}

fn insert(seqs: &mut Vec<Seq>, seq: Seq) {
    seqs.insert(seqs.partition_point(|&other| other < seq), seq);
}

/// Each number is stored as its distance from the one before.
fn to_distances(seqs: &mut [Seq]) {
    let mut before = 0;
    for seq in seqs {
        *seq -= std::mem::replace(&mut before, *seq);
    }
}

fn from_distances(seqs: &mut [Seq]) {
    let mut before: Seq = 0;
    for seq in seqs {
        before = before.saturating_add(*seq);
        *seq = before;
    }
}
