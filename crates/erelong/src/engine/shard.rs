//! A shard: one journal of jobs, with one owner at a time.

use std::fmt;
use std::ops::Range;

use erelong_core::journal::{Header, OWNER, PAGE_BYTES_MAX, POISON};
use erelong_store::Term;

use super::entry::{self, Entry, Job, JobId, Ledger, Task};
use super::journal::{Journal, Journals};
use super::trace::Trace;
use crate::{Code, Interval, Result, Time};

/// The names of shards start with this. Other journals are left alone.
pub(super) const PREFIX: &str = "jobs/";
/// The property that marks a shard as taking no new jobs.
pub(super) const CLOSED: &str = "closed";
/// The property that counts the owners in a row that died holding a shard.
pub(super) const ADOPTIONS: &str = "adoptions";
const FORMAT: &str = "format";

/// The adoption that poisons a shard, since its jobs may be what kills its owners.
const POISONING_ADOPTION: u32 = 4;
/// The due times that one shard covers. It is long, so that hardly any job waits for a shard to be created.
const WINDOW: Interval = Interval::from_secs(3600);
/// A journal smaller than this is not worth a snapshot.
const SNAPSHOT_BYTES_MIN: usize = 16 << 10;

/// A runtime, during one term of leadership.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub term: Term,
    pub runtime: u64,
}

/// Who holds a shard, as one owner sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    Nobody,
    Me,
    /// Another runtime in the same term.
    Live,
    Dead,
}

impl Owner {
    pub fn holder_of(self, header: &Header) -> Holder {
        match header.properties.get(OWNER) {
            None => Holder::Nobody,
            Some(owner) if *owner == self.to_string() => Holder::Me,
            Some(owner) if owner.starts_with(&format!("{:x}/", self.term.0)) => Holder::Live,
            Some(_) => Holder::Dead,
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:x}/{:x}", self.term.0, self.runtime)
    }
}

/// After a write fails, what the journal holds is unknown: drop the shard, and claim it again.
pub(super) struct Shard {
    journal: Journal,
    pub ledger: Ledger,
    /// The due times for which it takes new jobs. Empty if it is closed.
    window: Range<Time>,
    next_id: JobId,
    length: usize,
}

impl Shard {
    /// Creates an open shard for the window that `due` lies in.
    pub async fn create(journals: &Journals, owner: Owner, due: Time) -> Result<Self> {
        let start = Time::from_micros(due.as_micros() - due.as_micros().rem_euclid(WINDOW.as_micros() as i64));
        let name = format!("{PREFIX}{start}/{:016x}", fastrand::u64(..));
        let properties = [(OWNER.into(), owner.to_string()), (FORMAT.into(), entry::VERSION.to_string())];
        let journal = journals.create(name, properties.into()).await?;
        Ok(Self { journal, ledger: Ledger::default(), window: start..start + WINDOW, next_id: 0, length: 0 })
    }

    /// Takes over, closes and replays a shard that has no other live owner.
    ///
    /// Returns nothing if it changed since `header` was read, or was poisoned and so is now gone.
    pub async fn claim(journals: &Journals, owner: Owner, header: &Header) -> Result<Option<Self>> {
        let counted = header.properties.get(ADOPTIONS).and_then(|count| count.parse().ok()).unwrap_or(0u32);
        let is_adopted = owner.holder_of(header) == Holder::Dead;
        let adoptions = counted.saturating_add(is_adopted.into());
        if adoptions >= POISONING_ADOPTION || header.properties.contains_key(POISON) {
            return clear_away(journals, header, "its owners keep dying").await.map(|()| None);
        }
        let (owner, adoptions) = (owner.to_string(), adoptions.to_string());
        let changes = [(OWNER, Some(&*owner)), (CLOSED, Some("")), (ADOPTIONS, Some(&*adoptions))];
        let Some(header) = journals.open(header).update_metadata(Some(header.etag), &changes).await? else {
            return Ok(None);
        };
        // The claim fenced the handle that made it.
        let journal = journals.open(&header);
        let replayed = match journal.read(PAGE_BYTES_MAX).await {
            Ok(bytes) => Ledger::replay(&bytes),
            Err(damage) if damage.code == Code::JournalDamaged => Err(damage.detail),
            Err(error) => return Err(error),
        };
        match replayed {
            Ok(ledger) => {
                if is_adopted {
                    journals.counts().adopted += 1;
                    tracing::info!(
                        shard = header.name,
                        jobs = ledger.live.len(),
                        "adopted the shard of an earlier leader"
                    );
                }
                Ok(Some(Self { journal, ledger, window: Time::MIN..Time::MIN, next_id: 0, length: header.length }))
            }
            Err(mut fault) => {
                fault.truncate(fault.floor_char_boundary(256));
                clear_away(journals, &header, &fault).await.map(|()| None)
            }
        }
    }

    /// Gives a shard up, so that the next owner's claim counts as no adoption.
    pub async fn release(journals: &Journals, header: &Header) -> Result<()> {
        journals.open(header).update_metadata(Some(header.etag), &[(OWNER, None), (ADOPTIONS, None)]).await.map(drop)
    }

    pub fn name(&self) -> &str {
        self.journal.name()
    }

    pub fn takes(&self, due: Time) -> bool {
        // The last window is cut short by the end of time, which must still lie in it.
        self.window.contains(&due) || (due == Time::MAX && self.window.end == due)
    }

    pub async fn schedule(&mut self, tasks: Vec<Task>) -> Result<Vec<Job>> {
        let job = |(id, task)| Job { id, retries: 0, trace: Trace::new(), task };
        let jobs: Vec<_> = (self.next_id..).zip(tasks).map(job).collect();
        self.next_id += jobs.len() as JobId;
        self.record(Entry::Schedule(jobs.as_slice().into())).await?;
        Ok(jobs)
    }

    pub async fn retry(&mut self, ids: &[JobId]) -> Result<()> {
        self.record(Entry::Retry(ids.into())).await
    }

    pub async fn remove(&mut self, ids: &[JobId]) -> Result<()> {
        self.record(Entry::Remove(ids.into())).await
    }

    pub async fn delete(&self) -> Result<()> {
        self.journal.delete().await.map(drop)
    }

    /// One commit: the entry, or once finished jobs dominate a snapshot that includes it.
    async fn record(&mut self, entry: Entry<'_>) -> Result<()> {
        self.ledger.apply(&entry);
        if self.length >= SNAPSHOT_BYTES_MIN && self.ledger.finished > self.ledger.live.len() {
            let snapshot = Entry::Snapshot(self.ledger.jobs().into()).encode();
            (self.length, self.ledger.finished) = (snapshot.len(), 0);
            return self.journal.replace(snapshot).await;
        }
        let bytes = entry.encode();
        self.length += bytes.len();
        self.journal.append(bytes).await
    }
}

/// Poisons a shard unless it is so already, reports it and deletes it. Its sagas are still due, so none is stranded.
async fn clear_away(journals: &Journals, header: &Header, reason: &str) -> Result<()> {
    let reason = header.properties.get(POISON).map_or(reason, String::as_str);
    let poisoned = journals.open(header).update_metadata(Some(header.etag), &[(POISON, Some(reason))]).await?;
    if let Some(header) = poisoned {
        tracing::error!(shard = header.name, reason, "deleting a poisoned shard; its sagas will get new jobs");
        journals.open(&header).delete().await?;
        journals.counts().poisoned += 1;
    }
    Ok(())
}
