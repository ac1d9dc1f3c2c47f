//! The writer's decoded pages, and the rows in which a page is stored.
//!
//! Where neighbours go separate ways, each step of one would rewrite the states of all. So a page of many runs is
//! split into parts of a row each, and a commit writes only the parts that changed.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::mem;
use std::sync::Arc;

use erelong_core::tables::Timer;
use erelong_core::{QueueId, Time};
use foldhash::HashMap;

use super::batch::Batch;
use super::source::Rows;
use crate::local::disk::{DiskError, Slice};
use crate::local::format::keys;
use crate::rows::page::{ChunkMap, PART_SLOTS, PARTS, Page, PageNumber};
use crate::rows::revision::Revised;

/// How many decoded pages, of 7 KiB each, may outlive a commit.
const CACHED_MAX: usize = 2048;

type PageId = (QueueId, PageNumber);

#[derive(Default)]
pub struct Pages {
    cached: HashMap<PageId, Arc<Page>>,
    /// These are encoded once a commit, however many commands changed them.
    changed: BTreeMap<PageId, Change>,
}

struct Change {
    /// What the page's first row holds, if it is stored split.
    split_under: Option<ChunkMap>,
    slots: u64,
}

impl Pages {
    pub fn get(&mut self, batch: &Batch, id @ (queue, number): PageId) -> Result<&Arc<Page>, DiskError> {
        Ok(match self.cached.entry(id) {
            Entry::Occupied(cached) => cached.into_mut(),
            Entry::Vacant(vacant) => vacant.insert(Arc::new(batch.load_page(queue, number)?)),
        })
    }

    /// Spares a look on disk for a page that no message has reached yet.
    pub fn start(&mut self, id: PageId) {
        self.cached.entry(id).or_insert_with(|| Arc::new(Page::EMPTY));
    }

    pub fn replace(&mut self, id: PageId, old: &Page, new: Revised) {
        let unchanged = Change { split_under: old.is_split().then_some(old.chunks), slots: 0 };
        self.changed.entry(id).or_insert(unchanged).slots |= new.slots;
        self.cached.insert(id, new.page);
    }

    /// Takes back a [`replace`](Self::replace).
    pub fn put_back(&mut self, id: PageId, page: Arc<Page>) {
        self.cached.insert(id, page);
    }

    pub fn changed(&self) -> usize {
        self.changed.len()
    }

    #[cfg(test)]
    pub fn cached(&self) -> usize {
        self.cached.len()
    }

    /// Adds the rows of the changed pages to `batch`.
    pub fn flush(&mut self, batch: &mut Batch) {
        let mut row = Vec::new();
        for (id @ (queue, number), Change { split_under, slots }) in mem::take(&mut self.changed) {
            let page = &self.cached[&id];
            if !page.is_split() {
                page.encode(&mut row);
                batch.set(keys::page(queue, number), (page.chunks.stored != 0).then(|| Slice::new(&row)));
                if split_under.is_some() {
                    (0..PARTS).for_each(|part| batch.set(keys::page_part(queue, number, part), None));
                }
                continue;
            }
            if split_under != Some(page.chunks) {
                batch.put(keys::page(queue, number), page.chunks.encode());
            }
            for part in 0..PARTS {
                if split_under.is_none() || slots >> (part * PART_SLOTS) & ((1 << PART_SLOTS) - 1) != 0 {
                    page.encode_part(part, &mut row);
                    batch.put(keys::page_part(queue, number, part), Slice::new(&row));
                }
            }
        }
        if self.cached.len() > CACHED_MAX {
            self.evict();
        }
    }

    /// Timers tell which pages are needed next, so those stay.
    fn evict(&mut self) {
        let needed_at = |page: &Page| match page.summary.earliest {
            earliest if earliest[Timer::Lapse as usize].is_some() => Time::MIN,
            earliest => earliest[Timer::Visible as usize].unwrap_or(Time::MAX),
        };
        let mut pages: Vec<_> = self.cached.iter().map(|(&id, page)| (needed_at(page), id)).collect();
        let (_, _, needed_last) = pages.select_nth_unstable(CACHED_MAX * 7 / 8);
        needed_last.iter().for_each(|(_, id)| drop(self.cached.remove(id)));
    }
}
