//! The writer's view: the last commit, with the changes that will make the next.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use erelong_core::tables::{Family, Queue, RecordKey, Timer, Timetable};
use erelong_core::{Name, QueueId, Time};
use foldhash::HashMap;

use super::batch::Batch;
use super::indexes::QueueIndexes;
use super::pages::Pages;
use super::recent::RecentRecords;
use super::source::{Rows, Source, decode_queue};
use super::window::Window;
use crate::local::disk::{Disk, DiskError, Slice, Snapshot};
use crate::local::format::keys::{self, Address};
use crate::local::format::tally::Tally;
use crate::rows::Malformed;
use crate::rows::page::{ChunkMap, Page, PageNumber};
use crate::rows::revision::Revision;
use crate::rows::shelf::{READY, Shelf};
use crate::telemetry::Activity;

const HOT_RECORDS_MAX: usize = 256;

pub struct Draft {
    pub(super) batch: Batch,
    queues: HashMap<QueueId, QueueIndexes>,
    names: HashMap<Name, QueueId>,
    timelines: HashMap<Family, Window>,
    hot_records: HashMap<RecordKey, Bytes>,
    groups: RecentRecords,
    pub(super) pages: Pages,
    /// Their tallies are encoded once a commit.
    changed_queues: BTreeSet<QueueId>,
    /// What the running command has replaced in memory, oldest first.
    undo: Vec<Undo>,
    /// Each queue that the running command has changed, as it was before.
    queues_before: Vec<(QueueId, Option<(Queue, Tally)>)>,
    /// Roughly how many bytes of bodies were deleted since the last commit.
    pub(super) garbage_bytes: u64,
    pub activity: Activity,
}

enum Undo {
    Page(QueueId, PageNumber, Arc<Page>),
    Timeline(Family, Address),
}

impl Draft {
    /// Loads each queue's definition and tally, and nothing about its messages.
    pub fn load(disk: &Disk) -> Result<Self, DiskError> {
        let mut draft = Self {
            batch: Batch::new(disk.snapshot()),
            queues: HashMap::default(),
            names: HashMap::default(),
            timelines: HashMap::default(),
            hot_records: HashMap::default(),
            groups: RecentRecords::default(),
            pages: Pages::default(),
            changed_queues: BTreeSet::new(),
            undo: Vec::new(),
            queues_before: Vec::new(),
            garbage_bytes: 0,
            activity: Activity::default(),
        };
        let snapshot = disk.snapshot();
        for row in Rows::range(&snapshot, &keys::queue_definitions()) {
            let queue = decode_queue(&row?.1)?;
            let tally = snapshot.load_tally(queue.id)?;
            draft.remember(queue.id, Some((queue, tally)));
        }
        Ok(draft)
    }

    /// Whether the running command has changed anything.
    pub fn is_changed_by_command(&self) -> bool {
        self.batch.is_changed_by_command() || !self.undo.is_empty() || !self.queues_before.is_empty()
    }

    #[cfg(feature = "cluster")]
    pub fn set_log_place(&mut self, place: Vec<u8>) {
        self.batch.put(keys::log_place(), place);
        self.batch.keep();
    }

    /// Ends a command that succeeded.
    pub fn keep(&mut self) {
        self.batch.keep();
        self.undo.clear();
        self.queues_before.clear();
    }

    /// Ends a command that failed, leaving no trace of it.
    pub fn take_back(&mut self) {
        if self.batch.is_changed_by_command() {
            self.groups.clear();
        }
        self.batch.take_back();
        self.hot_records.clear();
        while let Some((id, before)) = self.queues_before.pop() {
            self.remember(id, before);
        }
        while let Some(undo) = self.undo.pop() {
            match undo {
                Undo::Page(queue, number, page) => {
                    if let Some(indexes) = self.queues.get_mut(&queue) {
                        indexes.set_ready(number, page.summary.counts[READY] > 0);
                    }
                    self.pages.put_back((queue, number), page);
                }
                Undo::Timeline(family, address) => {
                    let (window, batch) = self.timeline(family);
                    // A new window will meet the failure again, and report it.
                    if window.reread(batch, address).is_err() {
                        self.timelines.remove(&family);
                    }
                }
            }
        }
    }

    /// Makes all changes durable, and moves on to a new snapshot.
    pub fn commit(&mut self, disk: &mut Disk) -> Result<(), DiskError> {
        self.pages.flush(&mut self.batch);
        for id in mem::take(&mut self.changed_queues) {
            self.batch.set(keys::queue_tally(id), self.queues.get(&id).map(|indexes| indexes.tally.encode().into()));
        }
        disk.commit(self.batch.drain())?;
        disk.note_garbage(mem::take(&mut self.garbage_bytes));
        self.batch.base = disk.snapshot();
        Ok(())
    }

    /// Roughly how much work the next commit is, in bytes.
    pub fn size(&self) -> usize {
        self.batch.bytes + self.pages.changed() * size_of::<Page>()
    }

    #[cfg(test)]
    pub fn cached_pages(&self) -> usize {
        self.pages.cached()
    }

    pub fn queue_id(&self, name: &Name) -> Option<QueueId> {
        self.names.get(name).copied()
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.batch.base
    }

    pub fn queue_ids(&self) -> impl Iterator<Item = QueueId> {
        self.queues.keys().copied()
    }

    /// The queues that have changed since the last commit.
    pub fn changed_queues(&self) -> impl Iterator<Item = QueueId> {
        self.changed_queues.iter().copied()
    }

    pub fn queue(&self, id: QueueId) -> Option<(&Queue, &Timetable)> {
        self.queues.get(&id).map(|indexes| (&indexes.queue, &indexes.tally.timetable))
    }

    /// From when a lease on this queue finds a message or has work to do, limits aside.
    pub fn leasable_at(&self, id: QueueId) -> Option<Time> {
        let Tally { counts, timetable, .. } = &self.queues.get(&id)?.tally;
        let timers = [Timer::Visible, Timer::Lapse].map(|timer| timetable.earliest[timer as usize]);
        if counts[READY] > 0 { Some(Time::MIN) } else { timers.into_iter().flatten().min() }
    }

    /// The time of a timeline's first record.
    pub fn timeline_start(&mut self, family: Family) -> Result<Option<Time>, DiskError> {
        let (window, batch) = self.timeline(family);
        Ok(window.first(batch)?.map(|key| keys::record_key(family, key).split_time().0))
    }

    pub(super) fn timeline(&mut self, family: Family) -> (&mut Window, &mut Batch) {
        (self.timelines.entry(family).or_insert_with(|| Window::new(keys::records_of(family))), &mut self.batch)
    }

    pub(super) fn set_record(&mut self, key: &RecordKey, value: Option<Slice>) {
        if key.family().is_hot() {
            self.hot_records.remove(key);
        }
        if key.family().is_timeline() {
            let address = keys::record(key);
            self.undo.push(Undo::Timeline(key.family(), address.clone()));
            let (window, batch) = self.timeline(key.family());
            window.set(batch, address, value);
        } else if key.family() == Family::Group {
            self.groups.set(&mut self.batch, key, value);
        } else {
            self.batch.set(keys::record(key), value);
        }
    }

    /// Adds, changes or with `None` forgets a queue.
    pub(super) fn set_queue(&mut self, id: QueueId, queue: Option<&Queue>) {
        self.note_change(id);
        let definition = queue.map(|queue| serde_json::to_vec(queue).expect("a queue has a JSON form").into());
        self.batch.set(keys::queue_definition(id), definition);
        if let Some(queue) = queue {
            self.batch.set(keys::queue_name(&queue.name), (!queue.deleted).then(|| id.to_be_bytes().into()));
        }
        let tally = self.queues.get(&id).map(|indexes| indexes.tally).unwrap_or_default();
        self.remember(id, queue.map(|queue| (queue.clone(), tally)));
    }

    fn remember(&mut self, id: QueueId, queue: Option<(Queue, Tally)>) {
        let old = self.queues.remove(&id);
        if let Some(old) = old.as_ref().filter(|old| !old.queue.deleted) {
            self.names.remove(&old.queue.name);
        }
        if let Some((queue, tally)) = queue {
            if !queue.deleted {
                self.names.insert(queue.name.clone(), id);
            }
            self.queues.insert(id, QueueIndexes::new(queue, tally).with_ready_of(old));
        }
    }

    fn note_change(&mut self, id: QueueId) {
        self.changed_queues.insert(id);
        if self.queues_before.iter().all(|(noted, _)| *noted != id) {
            let before = self.queues.get(&id).map(|indexes| (indexes.queue.clone(), indexes.tally));
            self.queues_before.push((id, before));
        }
    }

    pub(super) fn indexes(&mut self, id: QueueId) -> Result<(&mut QueueIndexes, &mut Batch), DiskError> {
        Ok((self.queues.get_mut(&id).ok_or(Malformed("queue"))?, &mut self.batch))
    }

    pub(super) fn tally_mut(&mut self, id: QueueId) -> Result<&mut Tally, DiskError> {
        self.note_change(id);
        Ok(&mut self.indexes(id)?.0.tally)
    }

    /// Changes one page, and with it the queue's counts and indexes.
    pub(super) fn change_page(
        &mut self,
        queue: QueueId,
        number: PageNumber,
        change: impl FnOnce(&mut Revision, &mut Batch) -> Result<(), DiskError>,
    ) -> Result<(), DiskError> {
        let old = self.page(queue, number)?;
        let Some(new) = old.revise(|page| change(page, &mut self.batch))? else { return Ok(()) };
        self.note_change(queue);
        let indexes = self.queues.get_mut(&queue).ok_or(Malformed("queue"))?;
        indexes.follow(&mut self.batch, number, &old.summary, &new.page.summary)?;
        new.changes(&old).for_each(|(old, new)| self.activity.note(&indexes.queue, old, new));
        self.pages.replace((queue, number), &old, new);
        self.undo.push(Undo::Page(queue, number, old));
        Ok(())
    }
}

impl Source for Draft {
    fn rows(&self) -> &impl Rows {
        &self.batch
    }

    fn record(&mut self, key: &RecordKey) -> Result<Option<Bytes>, DiskError> {
        if key.family() == Family::Group {
            return self.groups.get(&self.batch, key);
        }
        if !key.family().is_hot() {
            return self.batch.load_record(key);
        }
        if let Some(record) = self.hot_records.get(key) {
            return Ok(Some(record.clone()));
        }
        if self.hot_records.len() == HOT_RECORDS_MAX {
            self.hot_records.clear();
        }
        // A copy, since the row shares its memory with a whole block.
        let record = self.batch.load_record(key)?.map(|record| Bytes::copy_from_slice(&record));
        self.hot_records.extend(record.clone().map(|record| (key.clone(), record)));
        Ok(record)
    }

    fn queue_named(&mut self, name: &Name) -> Result<Option<Queue>, DiskError> {
        Ok(self.names.get(name).map(|id| self.queues[id].queue.clone()))
    }

    fn tally(&mut self, queue: QueueId) -> Result<Tally, DiskError> {
        Ok(self.indexes(queue)?.0.tally)
    }

    fn page(&mut self, queue: QueueId, page: PageNumber) -> Result<Arc<Page>, DiskError> {
        self.pages.get(&self.batch, (queue, page)).cloned()
    }

    fn chunk_map(&mut self, queue: QueueId, page: PageNumber) -> Result<ChunkMap, DiskError> {
        Ok(self.page(queue, page)?.chunks)
    }

    fn pages_with(
        &mut self,
        queue: QueueId,
        shelf: Shelf,
        from: PageNumber,
        limit: usize,
    ) -> Result<Vec<PageNumber>, DiskError> {
        let (indexes, batch) = self.indexes(queue)?;
        match shelf {
            _ if indexes.tally.counts[shelf] == 0 => Ok(Vec::new()),
            READY => indexes.ready_pages(batch, from, limit),
            _ => batch.load_pages_with(queue, shelf, from, limit),
        }
    }
}
