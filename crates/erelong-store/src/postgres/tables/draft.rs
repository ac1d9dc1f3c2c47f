//! What a transaction has read, and what it will write. Nothing reaches the database before the commit.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use erelong_core::tables::{Family, Queue, RecordKey};
use erelong_core::{Key, Name, QueueId, Seq, Time};
use foldhash::{HashMap, HashSet};

use super::stock::{Head, Stock, Stored, Tally};
use crate::rows::Malformed;
use crate::rows::bodies::{LoadChunks, StoreChunks};
use crate::rows::page::{Page, PageNumber};
use crate::rows::revision::Revision;
use crate::telemetry::Activity;

/// How many decoded pages, of about 8 KiB each, and how many principals' records may outlive a transaction.
const CACHED_PAGES_MAX: usize = 2048;
const HOT_RECORDS_MAX: usize = 1024;

/// A row that is only ever read or written whole.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cell {
    Record(Vec<u8>),
    Key(QueueId, Key),
    Chunk(QueueId, Seq),
    Error(QueueId, Seq),
}

impl Cell {
    pub fn record(key: &RecordKey) -> Self {
        Self::Record(key.as_bytes().to_vec())
    }
}

type Pages = HashMap<PageNumber, Arc<Page>>;

/// What one round leaves to the next.
#[derive(Default)]
pub struct Cache {
    /// With the stamp of the tally that they belong to.
    pages: HashMap<QueueId, (u64, Pages)>,
    page_count: usize,
    access: i64,
    hot_records: HashMap<Cell, Option<Bytes>>,
}

#[derive(Default)]
pub struct Draft {
    pub stocks: BTreeMap<QueueId, Stock>,
    /// The names that have been looked up, and their queues.
    pub names: HashMap<Name, Option<QueueId>>,
    /// The names with arrivals that are not absorbed.
    pub awaited: BTreeSet<Name>,
    /// Cells as the database has them.
    pub known: HashMap<Cell, Option<Bytes>>,
    pub written: BTreeMap<Cell, Option<Bytes>>,
    /// The keys that arrivals replaced. They move without their rows, which an application may hold.
    pub absorbed_keys: HashSet<Cell>,
    /// Whether a record that other processes cache was written.
    pub changes_access: bool,
    pub bytes: usize,
    pub activity: Activity,
    /// What the running command has replaced, oldest first.
    undo: Vec<Undo>,
    cache: Cache,
}

enum Undo {
    Cell(Cell, Option<Option<Bytes>>),
    Page(QueueId, PageNumber, Arc<Page>),
    Head(QueueId, Head),
    Queue(Queue),
    Creation(QueueId),
}

impl Draft {
    pub fn new(mut cache: Cache, access: i64) -> Self {
        if mem::replace(&mut cache.access, access) != access || cache.hot_records.len() > HOT_RECORDS_MAX {
            cache.hot_records.clear();
        }
        Self { cache, ..Self::default() }
    }

    /// What is worth keeping once the transaction has committed.
    pub fn into_cache(mut self) -> Cache {
        if self.cache.page_count > CACHED_PAGES_MAX {
            (self.cache.pages, self.cache.page_count) = (HashMap::default(), 0);
        }
        for (id, stock) in self.stocks {
            if (1..=CACHED_PAGES_MAX).contains(&stock.pages.len()) {
                self.cache.page_count += stock.pages.len();
                self.cache.pages.insert(id, (stock.tally.stamp, stock.pages));
            }
        }
        self.cache
    }

    /// Takes in a queue's rows.
    pub fn stock_up(&mut self, definition: &str, version: i64, tally: &[u8]) -> Result<QueueId, Malformed> {
        let queue: Queue = serde_json::from_str(definition).map_err(|_| Malformed("queue"))?;
        let id = queue.id;
        if !self.stocks.contains_key(&id) {
            let mut stock =
                Stock::new(queue.clone(), Stored { queue: Ok(queue), version, tally: Tally::decode(tally)? });
            if let Some((stamp, pages)) = self.cache.pages.remove(&id) {
                self.cache.page_count -= pages.len();
                if stamp == stock.tally.stamp {
                    stock.pages = pages;
                }
            }
            self.stocks.insert(id, stock);
        }
        Ok(id)
    }

    pub fn stock(&mut self, id: QueueId) -> &mut Stock {
        self.stocks.get_mut(&id).expect("a rule finds a queue before it uses its id")
    }

    pub fn stock_named(&self, name: &Name) -> Option<&Stock> {
        self.stocks.get(self.names.get(name)?.as_ref()?)
    }

    /// A cell's value, if it is at hand.
    pub fn cell(&self, cell: &Cell) -> Option<&Option<Bytes>> {
        self.written.get(cell).or_else(|| self.known.get(cell)).or_else(|| self.cache.hot_records.get(cell))
    }

    /// Has later transactions find a record that was read, until `erelong.store.access` changes.
    pub fn keep_hot(&mut self, cell: &Cell) {
        if let Some((cell, value)) = self.known.remove_entry(cell) {
            self.cache.hot_records.insert(cell, value);
        }
    }

    pub fn set_cell(&mut self, cell: Cell, value: Option<Bytes>) {
        self.bytes += 64 + value.as_ref().map_or(0, Bytes::len);
        let before = self.written.insert(cell.clone(), value);
        self.undo.push(Undo::Cell(cell, before));
    }

    pub fn head_mut(&mut self, id: QueueId) -> &mut Head {
        let head = self.stock(id).tally.head;
        self.undo.push(Undo::Head(id, head));
        &mut self.stock(id).tally.head
    }

    /// Changes a page that is at hand.
    pub fn change_page(
        &mut self,
        id: QueueId,
        number: PageNumber,
        change: impl FnOnce(&mut Revision, &mut Self) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let old = Arc::clone(&self.stock(id).pages[&number]);
        let Some(new) = old.revise(|page| change(page, self))? else { return Ok(()) };
        self.head_mut(id);
        let queue = &self.stocks[&id].queue;
        new.changes(&old).for_each(|(old, new)| self.activity.note(queue, old, new));
        let before = self.stock(id).put(number, new.page);
        self.bytes += 256;
        self.undo.push(Undo::Page(id, number, before));
        Ok(())
    }

    pub fn create_queue(&mut self, queue: Queue, generation: i32) {
        self.undo.push(Undo::Creation(queue.id));
        self.names.insert(queue.name.clone(), Some(queue.id));
        let stored = Stored { queue: Err(generation), version: 0, tally: Tally::default() };
        self.stocks.insert(queue.id, Stock::new(queue, stored));
    }

    pub fn save_queue(&mut self, queue: Queue, is_dropped: bool) {
        let stock = self.stock(queue.id);
        stock.is_dropped = is_dropped;
        let before = mem::replace(&mut stock.queue, queue);
        self.undo.push(Undo::Queue(before));
    }

    /// Whether it files something in the due index, which the sweep waits on.
    pub fn has_new_due(&self) -> bool {
        self.first_written(Family::Due).is_some()
    }

    /// The earliest time that it files on a timeline.
    pub fn first_written(&self, family: Family) -> Option<Time> {
        let cells = Cell::Record(vec![family as u8])..Cell::Record(vec![family as u8 + 1]);
        self.written.range(cells).find_map(|(cell, value)| match (cell, value) {
            (Cell::Record(key), Some(_)) => Some(Time::from_sorted_bytes(*key[1..].first_chunk()?)),
            _ => None,
        })
    }

    /// Whether the running command has changed what an application's open transaction may hold: a key, or that a queue exists.
    pub fn may_be_contended(&self) -> bool {
        self.undo.iter().any(|undo| match undo {
            Undo::Cell(cell, _) => matches!(cell, Cell::Key(..)),
            Undo::Queue(before) => !before.deleted && self.stocks[&before.id].queue.deleted,
            _ => false,
        })
    }

    /// Ends a command that succeeded.
    pub fn keep(&mut self) {
        self.undo.clear();
    }

    /// Ends a command that failed, leaving no trace of it.
    pub fn take_back(&mut self) {
        while let Some(undo) = self.undo.pop() {
            match undo {
                Undo::Cell(cell, Some(value)) => drop(self.written.insert(cell, value)),
                Undo::Cell(cell, None) => drop(self.written.remove(&cell)),
                Undo::Page(id, number, page) => drop(self.stock(id).put(number, page)),
                Undo::Head(id, head) => self.stock(id).tally.head = head,
                Undo::Queue(queue) => {
                    let stock = self.stock(queue.id);
                    (stock.queue, stock.is_dropped) = (queue, false);
                }
                Undo::Creation(id) => {
                    self.names.extend(self.stocks.remove(&id).map(|stock| (stock.queue.name, None)));
                }
            }
        }
    }
}

impl LoadChunks for Draft {
    type Error = Malformed;

    fn load_chunk(&self, queue: QueueId, first: Seq) -> Result<Bytes, Malformed> {
        self.cell(&Cell::Chunk(queue, first)).cloned().flatten().ok_or(Malformed("body"))
    }

    fn load_error_text(&self, queue: QueueId, seq: Seq) -> Result<Option<impl AsRef<[u8]>>, Malformed> {
        Ok(self.cell(&Cell::Error(queue, seq)).cloned().flatten())
    }
}

impl StoreChunks for Draft {
    /// Two fill one of PostgreSQL's blocks, and neither needs its table for large values.
    const BYTES_MAX: usize = 4000;

    fn store_chunk(&mut self, queue: QueueId, first: Seq, entries: Option<&[u8]>) {
        self.set_cell(Cell::Chunk(queue, first), entries.map(Bytes::copy_from_slice));
    }
}
