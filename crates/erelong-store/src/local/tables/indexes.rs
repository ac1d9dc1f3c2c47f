//! A queue's counts and indexes, which follow from its pages.

use erelong_core::Time;
use erelong_core::tables::{Queue, Timer};
use roaring::RoaringTreemap;

use super::batch::Batch;
use super::source::{Rows, decode_set};
use super::window::Window;
use crate::local::disk::{DiskError, Slice};
use crate::local::format::keys::{self, SET_PAGES};
use crate::local::format::tally::Tally;
use crate::rows::page::{PageNumber, SLOTS, Summary};
use crate::rows::shelf::{READY, SHELVES, Shelf};

const OVERDUE_PAGES_PER_MESSAGE: usize = 16;

pub struct QueueIndexes {
    pub queue: Queue,
    pub tally: Tally,
    timers: [Window; Timer::ALL.len()],
    /// The pages that hold a ready message, from the first lease on.
    ready: Option<RoaringTreemap>,
}

impl QueueIndexes {
    /// Reads nothing: each index is loaded when it is first needed.
    pub fn new(queue: Queue, tally: Tally) -> Self {
        let timers = Timer::ALL.map(|timer| match tally.timetable.earliest[timer as usize] {
            Some(earliest) => Window::new(keys::timers_from(queue.id, timer, earliest)),
            None => Window::empty(keys::timers_from(queue.id, timer, Time::MIN)),
        });
        Self { ready: (tally.counts[READY] == 0).then(RoaringTreemap::new), queue, tally, timers }
    }

    /// Takes over the ready set of the same queue's `old` indexes, since it can be large to read again.
    pub fn with_ready_of(self, old: Option<Self>) -> Self {
        match old {
            Some(old) => Self { ready: old.ready, ..self },
            None => self,
        }
    }

    pub fn set_ready(&mut self, page: PageNumber, has_ready: bool) {
        match &mut self.ready {
            Some(ready) if has_ready => drop(ready.insert(page)),
            Some(ready) => drop(ready.remove(page)),
            None => {}
        }
    }

    /// Brings everything in line with a page that changed from `old` to `new`.
    pub fn follow(
        &mut self,
        batch: &mut Batch,
        page: PageNumber,
        old: &Summary,
        new: &Summary,
    ) -> Result<(), DiskError> {
        for shelf in 0..SHELVES {
            let (before, after) = (old.counts[shelf], new.counts[shelf]);
            self.tally.counts[shelf] = self.tally.counts[shelf] + u64::from(after) - u64::from(before);
            if (before == 0) != (after == 0) {
                self.set_membership(batch, shelf, page, after > 0)?;
            }
        }
        for timer in Timer::ALL {
            let (before, after) = (old.earliest[timer as usize], new.earliest[timer as usize]);
            if before == after {
                continue;
            }
            let window = &mut self.timers[timer as usize];
            for (time, value) in [(after, Some(Slice::new(&[]))), (before, None)] {
                if let Some(time) = time {
                    window.set(batch, keys::timer(self.queue.id, timer, time, page), value);
                }
            }
            let first = window.first(batch)?;
            self.tally.timetable.earliest[timer as usize] = first.map(|key| keys::time_and_page_of_timer(key).0);
        }
        if new.assumed > old.assumed {
            self.tally.timetable.assumed = self.tally.timetable.assumed.max(new.assumed);
        }
        Ok(())
    }

    fn set_membership(
        &mut self,
        batch: &mut Batch,
        shelf: Shelf,
        page: PageNumber,
        is_member: bool,
    ) -> Result<(), DiskError> {
        let address = keys::status_set(self.queue.id, shelf, page);
        let bit = 1 << (page % SET_PAGES);
        let others = batch.get(&address)?.map_or(Ok(0), |row| decode_set(&row))? & !bit;
        let set = if is_member { others | bit } else { others };
        batch.set(address, (set != 0).then(|| set.to_le_bytes().into()));
        if shelf == READY {
            self.set_ready(page, is_member);
        }
        Ok(())
    }

    pub fn ready_pages(&mut self, batch: &Batch, from: PageNumber, limit: usize) -> Result<Vec<PageNumber>, DiskError> {
        let ready = match &mut self.ready {
            Some(ready) => ready,
            None => {
                self.ready.insert(batch.load_pages_with(self.queue.id, READY, 0, usize::MAX)?.into_iter().collect())
            }
        };
        let mut pages = ready.iter();
        pages.advance_to(from);
        Ok(pages.take(limit).collect())
    }

    /// The `limit` pages whose `timer` is earliest, among those where it is at or before `until`.
    pub fn due_pages(
        &mut self,
        batch: &Batch,
        timer: Timer,
        until: Time,
        limit: usize,
    ) -> Result<Vec<PageNumber>, DiskError> {
        if self.tally.timetable.earliest[timer as usize].is_none_or(|earliest| earliest > until) {
            return Ok(Vec::new());
        }
        let due = self.timers[timer as usize].due(batch, limit, |key| keys::time_and_page_of_timer(key).0 <= until)?;
        Ok(due.map(|key| keys::time_and_page_of_timer(key).1).collect())
    }

    /// The first `limit` pages that hold a message which is ready or could be by `until`, unless too many are overdue.
    pub fn visible_pages(
        &mut self,
        batch: &Batch,
        until: Time,
        limit: usize,
    ) -> Result<Option<Vec<PageNumber>>, DiskError> {
        // Timers are in order of time, so all that are due must be seen. A small lease must not pay much for that.
        let overdue_max = (limit * OVERDUE_PAGES_PER_MESSAGE).max(SLOTS);
        let mut pages = self.ready_pages(batch, 0, limit)?;
        for timer in [Timer::Visible, Timer::Lapse] {
            let due = self.due_pages(batch, timer, until, overdue_max + 1)?;
            if due.len() > overdue_max {
                return Ok(None);
            }
            pages.extend(due);
        }
        pages.sort_unstable();
        pages.dedup();
        pages.truncate(limit);
        Ok(Some(pages))
    }
}
