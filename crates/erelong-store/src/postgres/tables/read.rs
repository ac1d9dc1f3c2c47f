//! Reading, for rounds and for readers alike.

use std::collections::BTreeMap;
use std::ops::Range;
use std::slice;

use bytes::Bytes;
use erelong_core::tables::{Content, Family, LastError, Phase, Queue, ReadTables, RecordKey, Row};
use erelong_core::{Counts, Key, Name, QueueId, Result, Seq, Status};

use super::stock::Index;
use super::{Cell, Draft, Halt, SqlTables};
use crate::postgres::call::{Blob, Call};
use crate::postgres::scope::Scope;
use crate::rows::Malformed;
use crate::rows::bodies::{Chunks, slots_of};
use crate::rows::page::{ChunkMap, page_of, slot_of};

pub fn read_queues<'a>(names: impl IntoIterator<Item = &'a Name>) -> Call {
    Call::function("read_queues").with(names.into_iter().map(Name::to_string).collect::<Vec<_>>())
}

impl Draft {
    /// Takes in what [`read_queues`] returned.
    pub fn take_in_queues<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a Name>,
        rows: &[tokio_postgres::Row],
    ) -> Result<(), Malformed> {
        for (name, row) in names.into_iter().zip(rows) {
            let id = row.get::<_, Option<&str>>(0).map(|definition| self.stock_up(definition, row.get(1), row.get(2)));
            self.names.insert(name.clone(), id.transpose()?);
            if row.get(3) {
                self.awaited.insert(name.clone());
            }
        }
        Ok(())
    }
}

/// The cells that hold the contents of `rows`, whose pages are at hand.
pub fn chunks_for(draft: &Draft, queue: QueueId, rows: &[Row]) -> Result<Vec<Cell>, Malformed> {
    let mut cells = Vec::new();
    for neighbours in rows.chunk_by(|one, next| page_of(one.seq) == page_of(next.seq)) {
        let chunks = Chunks { queue, page: page_of(neighbours[0].seq) };
        let holding = chunks_holding(draft.stocks[&queue].pages[&chunks.page].chunks, slots_of(neighbours))?;
        cells.extend(holding.into_iter().map(|slots| Cell::Chunk(queue, chunks.first(slots))));
    }
    let failed = rows.iter().filter(|row| matches!(row.state.error, LastError::Text(_)));
    cells.extend(failed.map(|row| Cell::Error(queue, row.seq)));
    Ok(cells)
}

/// All the slots of each chunk that holds one of the `wanted` slots.
pub fn chunks_holding(map: ChunkMap, mut wanted: u64) -> Result<Vec<u64>, Malformed> {
    let mut chunks = Vec::new();
    while wanted != 0 {
        let slots = map.chunk_of(wanted.trailing_zeros() as usize)?;
        wanted &= !slots;
        chunks.push(slots);
    }
    Ok(chunks)
}

fn read_contents(draft: &Draft, queue: QueueId, rows: &[Row]) -> Result<Vec<Content>, Malformed> {
    let mut contents = Vec::with_capacity(rows.len());
    for neighbours in rows.chunk_by(|one, next| page_of(one.seq) == page_of(next.seq)) {
        let page = page_of(neighbours[0].seq);
        let map = draft.stocks[&queue].pages[&page].chunks;
        Chunks { queue, page }.read(draft, map, neighbours, &mut contents)?;
    }
    Ok(contents)
}

impl SqlTables<'_> {
    async fn look_up(&mut self, names: &[Name]) -> Result<()> {
        let unknown: Vec<_> = names.iter().filter(|name| !self.draft.names.contains_key(*name)).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let rows = self.ask(read_queues(unknown.iter().copied())).await?;
        let taken = self.draft.take_in_queues(unknown, &rows);
        self.check(taken)
    }

    /// Has the next round trip bring what describing a queue reads, so that a list needs none for each.
    fn expect_description(&mut self, queue: QueueId) {
        let records = [Family::GroupTotals, Family::Removed].map(|it| Cell::record(&RecordKey::of_queue(it, queue)));
        self.wants.add(&self.draft, &records);
        let ready = self.draft.stock(queue).tally.front(Index::READY).and_then(|front| front.first(0, 2).ok());
        self.wants.pages.extend(ready.into_iter().flatten().map(|(_, page)| (queue, page)));
    }

    async fn names(&mut self, call: Call) -> Result<Vec<Name>> {
        let names = self.ask(call).await?.iter().map(|row| row.get::<_, &str>(0).parse()).collect::<Result<_>>();
        self.check(names.map_err(|_| Malformed("queue name")))
    }
}

impl ReadTables for SqlTables<'_> {
    async fn record(&mut self, key: &RecordKey) -> Result<Option<Bytes>> {
        Ok(self.records_at(slice::from_ref(key)).await?.remove(0))
    }

    async fn records_at(&mut self, keys: &[RecordKey]) -> Result<Vec<Option<Bytes>>> {
        keys.iter().try_for_each(|key| self.require_record(key, false))?;
        let cells: Vec<_> = keys.iter().map(Cell::record).collect();
        self.need_cells(&cells).await?;
        keys.iter().zip(&cells).filter(|(key, _)| key.family().is_hot()).for_each(|(_, it)| self.draft.keep_hot(it));
        Ok(cells.iter().map(|cell| self.draft.cell(cell).cloned().flatten()).collect())
    }

    async fn records(&mut self, keys: Range<&RecordKey>, limit: usize) -> Result<Vec<(RecordKey, Bytes)>> {
        self.require_record(keys.start, false)?;
        let (from, before) = (keys.start.as_bytes(), keys.end.as_bytes());
        if from >= before {
            return Ok(Vec::new());
        }
        let cells = Cell::record(keys.start)..Cell::record(keys.end);
        let deleted = self.draft.written.range(cells.clone()).filter(|(_, value)| value.is_none()).count();
        let count = i64::try_from(limit.saturating_add(deleted)).unwrap_or(i64::MAX);
        let rows =
            self.ask(Call::function("list_records").with(Blob::of(from)).with(Blob::of(before)).with(count)).await?;

        let stored = |row: &tokio_postgres::Row| (Cell::Record(row.get(0)), Some(Bytes::copy_from_slice(row.get(1))));
        let mut found: BTreeMap<_, _> = rows.iter().map(stored).collect();
        found.extend(self.draft.written.range(cells).map(|(cell, value)| (cell.clone(), value.clone())));
        let record = |(cell, value): (Cell, Option<Bytes>)| match cell {
            Cell::Record(key) => Some((RecordKey::new(keys.start.family(), &[&key[1..]]), value?)),
            _ => None,
        };
        Ok(found.into_iter().filter_map(record).take(limit).collect())
    }

    async fn queue_named(&mut self, name: &Name) -> Result<Option<Queue>> {
        self.require(Scope::Queue(name.clone()))?;
        self.look_up(slice::from_ref(name)).await?;
        if let Some(locks) = self.locks.filter(|_| self.draft.awaited.contains(name)) {
            // A round absorbs only for the queues that it names, and only so many arrivals.
            if !locks.queues.contains(name) {
                return Err(self.stop(Halt::Needs(Scope::Queue(name.clone()))));
            } else if !self.mode.ignores_arrivals {
                return Err(self.stop(Halt::Later));
            }
        }
        Ok(self.draft.stock_named(name).map(|stock| stock.queue.clone()).filter(|queue| !queue.deleted))
    }

    async fn queues(&mut self, from: Option<&Name>, limit: usize) -> Result<Vec<Queue>> {
        self.require(Scope::Whole)?;
        // A queue that has only arrivals is yet to be created.
        let awaited = self.names(Call::function("queues_with_arrivals")).await?;
        self.draft.awaited.extend(awaited);
        let list = Call::function("list_queues").with(from.map(Name::to_string).unwrap_or_default()).with(limit as i64);
        let names = self.names(list).await?;
        self.look_up(&names).await?;
        let queues: Vec<_> =
            names.iter().filter_map(|name| Some(self.draft.stock_named(name)?.queue.clone())).collect();
        queues.iter().for_each(|queue| self.expect_description(queue.id));
        Ok(queues)
    }

    async fn counts(&mut self, queue: QueueId) -> Result<Counts> {
        Ok(self.draft.stock(queue).tally.by_status())
    }

    async fn rows(&mut self, queue: QueueId, seqs: &[Seq]) -> Result<Vec<Row>> {
        let by_page = || seqs.chunk_by(|&one, &next| page_of(one) == page_of(next));
        self.need_pages(queue, by_page().map(|neighbours| page_of(neighbours[0]))).await?;
        let (stock, mut rows) = (self.draft.stock(queue), Vec::with_capacity(seqs.len()));
        for neighbours in by_page() {
            let page = &stock.pages[&page_of(neighbours[0])];
            rows.extend(neighbours.iter().filter_map(|&seq| Some(Row { seq, state: page.states[slot_of(seq)]? })));
        }
        Ok(rows)
    }

    async fn scan(&mut self, queue: QueueId, statuses: &[Status], seqs: Range<Seq>, limit: usize) -> Result<Vec<Row>> {
        self.find_by_status(queue, statuses, seqs, limit).await
    }

    async fn first_ready(&mut self, queue: QueueId, limit: usize) -> Result<Vec<Row>> {
        self.find_first(queue, &[], limit, &|row| row.state.phase == Phase::Ready).await
    }

    async fn contents(&mut self, queue: QueueId, rows: &[Row]) -> Result<Vec<Content>> {
        let cells = self.check(chunks_for(&self.draft, queue, rows))?;
        self.need_cells(&cells).await?;
        self.check(read_contents(&self.draft, queue, rows))
    }

    async fn key_holders(&mut self, queue: QueueId, keys: &[&Key]) -> Result<Vec<Option<Seq>>> {
        let cells: Vec<_> = keys.iter().map(|&key| Cell::Key(queue, key.clone())).collect();
        self.need_cells(&cells).await?;
        let mut holders = Vec::with_capacity(keys.len());
        for cell in &cells {
            let value = self.draft.cell(cell).and_then(Option::as_deref).and_then(<[u8]>::split_first_chunk);
            // More after the number says that an arrival has the key.
            if value.is_some_and(|(_, more)| !more.is_empty()) && self.locks.is_some() && self.mode.absorbs.is_none() {
                return Err(self.stop(Halt::Blocked));
            }
            holders.push(value.map(|(seq, _)| Seq::from_be_bytes(*seq)));
        }
        Ok(holders)
    }
}
