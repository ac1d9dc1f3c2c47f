//! Jobs, and the entries that record them in a shard's journal.
//!
//! An entry is the byte [`VERSION`], then its postcard form. Variants and fields are never reordered.

use std::borrow::Cow;
use std::collections::BTreeMap;

use erelong_core::Due;
use serde::{Deserialize, Serialize};

use super::trace::Trace;

pub(super) const VERSION: u8 = 1;

/// A job's number in its shard.
pub(super) type JobId = u64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Job {
    pub id: JobId,
    /// How many of its runs have failed.
    pub retries: u32,
    pub trace: Trace,
    pub task: Task,
}

/// What a job is to do. It holds ids and expectations only, and the commit that it leads to checks them all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Task {
    Fire(Due),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Entry<'a> {
    Schedule(Cow<'a, [Job]>),
    Remove(Cow<'a, [JobId]>),
    Retry(Cow<'a, [JobId]>),
    /// Stands for all that came before it.
    Snapshot(Cow<'a, [Job]>),
}

impl Entry<'_> {
    pub fn encode(&self) -> Vec<u8> {
        postcard::serialize_with_flavor(self, vec![VERSION]).expect("an entry has a binary form")
    }
}

/// What a shard's entries add up to.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Ledger {
    pub(super) live: BTreeMap<JobId, Job>,
    /// How many jobs take up room in the journal although they were removed.
    pub finished: usize,
}

impl Ledger {
    /// Fails on anything but whole entries of this version.
    pub fn replay(mut bytes: &[u8]) -> Result<Self, String> {
        let (mut ledger, length) = (Self::default(), bytes.len());
        while let Some((&version, rest)) = bytes.split_first() {
            let offset = length - bytes.len();
            if version != VERSION {
                return Err(format!("the entry at byte {offset} has the unknown version {version}"));
            }
            let entry;
            (entry, bytes) = postcard::take_from_bytes(rest)
                .map_err(|cause| format!("the entry at byte {offset} is malformed: {cause}"))?;
            ledger.apply(&entry);
        }
        Ok(ledger)
    }

    pub(super) fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Schedule(jobs) => self.live.extend(jobs.iter().map(|job| (job.id, job.clone()))),
            Entry::Remove(ids) => self.finished += ids.iter().filter_map(|id| self.live.remove(id)).count(),
            Entry::Retry(ids) => {
                for id in ids.iter() {
                    if let Some(job) = self.live.get_mut(id) {
                        job.retries = job.retries.saturating_add(1);
                    }
                }
            }
            Entry::Snapshot(jobs) => {
                *self = Self { live: jobs.iter().map(|job| (job.id, job.clone())).collect(), finished: 0 };
            }
        }
    }

    /// The live jobs, oldest first.
    pub(super) fn jobs(&self) -> Vec<Job> {
        self.live.values().cloned().collect()
    }
}
