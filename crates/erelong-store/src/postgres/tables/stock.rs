//! One queue, as a transaction has it.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use erelong_core::tables::{Queue, Timer, Timetable};
use erelong_core::{Counts, Seq, Time};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::front::{Front, Mark};
use crate::rows::Malformed;
use crate::rows::page::{Page, PageNumber, Summary};
use crate::rows::shelf::{self, READY, SHELVES, Shelf};

/// One of the indexes that point at a queue's pages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Index {
    Shelf(Shelf),
    Timer(Timer),
}

impl Index {
    pub const READY: Self = Self::Shelf(READY);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..SHELVES).map(Self::Shelf).chain(Timer::ALL.map(Self::Timer))
    }

    /// Its number in `erelong.marks`.
    pub fn kind(self) -> i16 {
        match self {
            Self::Shelf(shelf) => shelf as i16,
            Self::Timer(timer) => 16 + timer as i16,
        }
    }

    pub fn mark(self, page: PageNumber, summary: &Summary) -> Option<Mark> {
        match self {
            Self::Shelf(shelf) => (summary.counts[shelf] > 0).then_some((0, page)),
            Self::Timer(timer) => summary.earliest[timer as usize].map(|time| (time.as_micros(), page)),
        }
    }
}

/// The row that changes with every write to a queue.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// Random at each commit, so that cached pages are used only if nobody else has written since.
    pub stamp: u64,
    pub head: Head,
    /// By shelf.
    pub counts: [u64; SHELVES],
    /// The queue's row in `erelong.chores`.
    pub chore: Option<Time>,
    ready: Front,
    timers: [Front; Timer::ALL.len()],
}

/// The part of a tally that does not follow from the pages.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub next_seq: Seq,
    /// The numbers from `next_seq` up to this one are the queue's to give out.
    pub reserved_end: Seq,
    pub assumed: Option<Time>,
    pub rewind_from: Option<Seq>,
}

impl Tally {
    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        postcard::from_bytes(bytes).map_err(|_| Malformed("queue tally"))
    }

    pub fn by_status(&self) -> Counts {
        shelf::by_status(self.counts)
    }

    /// Only the indexes that leases and upkeep take from have one.
    pub fn front(&mut self, index: Index) -> Option<&mut Front> {
        match index {
            Index::Shelf(shelf) => (shelf == READY).then_some(&mut self.ready),
            Index::Timer(timer) => Some(&mut self.timers[timer as usize]),
        }
    }

    pub fn trim(&mut self) {
        self.timers.iter_mut().chain([&mut self.ready]).for_each(Front::trim);
    }

    /// A time in it is too early if that timer's front has run out.
    pub fn timetable(&self) -> Timetable {
        let earliest = self.timers.each_ref().map(|front| front.bound().map(|(time, _)| Time::from_micros(time)));
        Timetable { earliest, assumed: self.head.assumed, rewind_from: self.head.rewind_from }
    }

    /// No lease finds anything before this.
    pub fn leasable_at(&self) -> Option<Time> {
        if self.counts[READY] > 0 { Some(Time::MIN) } else { self.timetable().next_change() }
    }
}

pub struct Stock {
    pub queue: Queue,
    /// Whether it is deleted and empty, and so to be forgotten.
    pub is_dropped: bool,
    pub tally: Tally,
    pub stored: Stored,
    /// Those that have been read or changed.
    pub pages: HashMap<PageNumber, Arc<Page>>,
    /// Those that have been changed, as they are stored.
    pub originals: BTreeMap<PageNumber, Arc<Page>>,
}

/// A queue as the database has it.
pub struct Stored {
    /// For a queue that this transaction creates, how many have had its name, with itself.
    pub queue: Result<Queue, i32>,
    pub version: i64,
    pub tally: Tally,
}

impl Stock {
    pub fn new(queue: Queue, stored: Stored) -> Self {
        let (tally, pages, originals) = (stored.tally.clone(), HashMap::default(), BTreeMap::new());
        Self { queue, is_dropped: false, tally, stored, pages, originals }
    }

    /// Keeps a page that was read, unless it is at hand already, and so perhaps changed.
    pub fn take_in(&mut self, number: PageNumber, row: Option<&[u8]>) -> Result<(), Malformed> {
        if let Entry::Vacant(place) = self.pages.entry(number) {
            place.insert(Arc::new(row.map_or(Ok(Page::EMPTY), Page::decode)?));
        }
        Ok(())
    }

    /// The only way to change a page, and with it the counts and fronts. Returns the page as it was.
    pub fn put(&mut self, number: PageNumber, page: Arc<Page>) -> Arc<Page> {
        let new = page.summary;
        let before = self.pages.insert(number, page).expect("a page is read before it is changed");
        let old = before.summary;
        self.originals.entry(number).or_insert_with(|| Arc::clone(&before));
        for (shelf, count) in self.tally.counts.iter_mut().enumerate() {
            *count = *count + u64::from(new.counts[shelf]) - u64::from(old.counts[shelf]);
        }
        for index in Index::all() {
            if let Some(front) = self.tally.front(index) {
                front.replace(index.mark(number, &old), index.mark(number, &new));
            }
        }
        if new.assumed > old.assumed {
            self.tally.head.assumed = self.tally.head.assumed.max(new.assumed);
        }
        before
    }

    /// When it next needs upkeep, or a little before.
    pub fn chore_due(&self, now: Time) -> Option<Time> {
        let timetable = self.tally.timetable();
        let rewind = timetable.rewind(now).map(|_| Time::MIN);
        let times = [rewind, timetable.next_change(), timetable.next_removal(&self.queue)];
        times.into_iter().flatten().min().filter(|_| !self.is_dropped)
    }

    /// Whether a lease that waits in another process may now fare better, or sooner.
    pub fn may_wake_others(&self) -> bool {
        let Ok(before) = &self.stored.queue else { return true };
        let is_limited = before.settings.max_leased.is_some() || before.settings.rate.is_some();
        let sooner = |at: Time| self.stored.tally.leasable_at().is_none_or(|before| at < before);
        self.tally.stamp != self.stored.tally.stamp && (is_limited || self.tally.leasable_at().is_some_and(sooner))
    }

    pub fn needs_upkeep(&self, now: Time) -> bool {
        self.chore_due(now).is_some_and(|due| due <= now)
    }
}
