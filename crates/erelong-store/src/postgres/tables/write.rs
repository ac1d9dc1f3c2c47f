//! Writing, to the draft.

use std::slice;
use std::sync::Arc;

use bytes::Bytes;
use erelong_core::tables::{Erase, Family, Queue, ReadTables, RecordKey, Row, State, Tables, Timer, Timetable};
use erelong_core::{Body, Key, Name, QueueId, Result, Seq, Settings, Time};

use super::read::chunks_holding;
use super::stock::Index;
use super::{Cell, Draft, Halt, SqlTables};
use crate::postgres::call::Call;
use crate::postgres::schema::numbers_behind;
use crate::postgres::scope::Scope;
use crate::rows::bodies::{Chunks, cut_at_pages, is_worth_rewriting};
use crate::rows::page::{SLOTS, page_of, seq_at, slot_of};
use crate::rows::revision::Revision;

/// How many numbers a queue takes from the shared sequence at once. It gives up the rest when a message arrives with
/// a later one.
const RESERVED: usize = 1 << 16;

impl SqlTables<'_> {
    /// The first of `count` consecutive numbers that are after those of all committed messages.
    async fn take_numbers(&mut self, queue: QueueId, count: usize) -> Result<Seq> {
        let mut head = self.draft.stock(queue).tally.head;
        if let Some(seq) = self.mode.absorbs {
            if seq >= head.next_seq {
                (head.next_seq, head.reserved_end) = (seq + 1, 0);
                *self.draft.head_mut(queue) = head;
            }
            return Ok(seq);
        }
        if head.next_seq + count as Seq > head.reserved_end {
            let reserved = count.max(RESERVED).next_multiple_of(SLOTS);
            let rows = self.ask(Call::function("take_numbers").with(reserved as i64)).await?;
            let first = rows[0].get::<_, i64>(0) as Seq;
            head.next_seq = self.check(if first < head.next_seq { Err(numbers_behind()) } else { Ok(first) })?;
            head.reserved_end = head.next_seq + reserved as Seq;
        }
        let first = head.next_seq;
        head.next_seq += count as Seq;
        *self.draft.head_mut(queue) = head;
        Ok(first)
    }
}

impl Tables for SqlTables<'_> {
    /// Arrivals are stored one by one, and then filed together.
    fn keeps_groups(&self) -> bool {
        self.mode.absorbs.is_none()
    }

    async fn set_record(&mut self, key: &RecordKey, value: Option<&[u8]>) -> Result<()> {
        let (cell, family) = (Cell::record(key), key.family());
        let is_new_receipt = value.is_some()
            && (family == Family::ReceiptExpiry
                || family == Family::Receipt && self.draft.known.get(&cell) == Some(&None));
        self.require_record(key, !is_new_receipt)?;
        self.draft.changes_access |= family.is_hot();
        self.draft.set_cell(cell, value.map(Bytes::copy_from_slice));
        Ok(())
    }

    async fn timeline(&mut self, family: Family, until: Time, limit: usize) -> Result<Vec<RecordKey>> {
        let after = u64::from_be_bytes(until.to_sorted_bytes()) + 1;
        let (from, before) = (RecordKey::new(family, &[]), RecordKey::new(family, &[&after.to_be_bytes()]));
        Ok(self.records(&from..&before, limit).await?.into_iter().map(|(key, _)| key).collect())
    }

    async fn queue(&mut self, id: QueueId) -> Result<Option<Queue>> {
        if !self.draft.stocks.contains_key(&id) {
            let rows = self.ask(Call::function("read_queue").with(id as i32)).await?;
            let Some(row) = rows.first() else { return Ok(None) };
            let stocked = self.draft.stock_up(row.get(0), row.get(1), row.get(2));
            self.check(stocked)?;
            let name = self.draft.stock(id).queue.name.clone();
            if let Err(error) = self.require(Scope::Queue(name)) {
                self.draft.stocks.remove(&id);
                return Err(error);
            }
        }
        let stock = self.draft.stock(id);
        match (stock.queue.clone(), stock.is_dropped) {
            (_, true) => Ok(None),
            (queue, _) if queue.deleted => Ok(Some(queue)),
            (queue, _) => self.queue_named(&queue.name).await,
        }
    }

    async fn create_queue(&mut self, name: &Name, secret: u64, settings: Settings) -> Result<Queue> {
        if self.draft.stock_named(name).is_some() {
            // It was deleted in this round, and the next id depends on that being stored.
            return Err(self.stop(Halt::Later));
        }
        let row = self.ask(Call::function("queue_id").with(name.to_string())).await?.remove(0);
        let queue = Queue { id: row.get::<_, i32>(0) as QueueId, name: name.clone(), secret, settings, deleted: false };
        if self.draft.stocks.contains_key(&queue.id) {
            return Err(self.stop(Halt::Later));
        }
        self.draft.create_queue(queue.clone(), row.get(1));
        Ok(queue)
    }

    async fn save_queue(&mut self, queue: &Queue) -> Result<()> {
        self.draft.save_queue(queue.clone(), false);
        Ok(())
    }

    async fn drop_queue(&mut self, queue: QueueId) -> Result<()> {
        let queue = self.draft.stock(queue).queue.clone();
        self.draft.save_queue(queue, true);
        Ok(())
    }

    async fn end_seq(&mut self, queue: QueueId) -> Result<Seq> {
        Ok(self.draft.stock(queue).tally.head.next_seq)
    }

    async fn append(&mut self, queue: QueueId, messages: &[(State, &Body)]) -> Result<Seq> {
        if messages.is_empty() {
            return self.end_seq(queue).await;
        }
        let first = self.take_numbers(queue, messages.len()).await?;
        for (seq, neighbours) in cut_at_pages(first, messages) {
            let number = page_of(seq);
            if slot_of(seq) == 0 && self.mode.absorbs.is_none() {
                // The whole page is reserved, so no message has reached it yet.
                let started = self.draft.stock(queue).take_in(number, None);
                self.check(started)?;
            }
            self.need_pages(queue, [number].into_iter()).await?;
            let changed = self.draft.change_page(queue, number, |page, draft| {
                Chunks { queue, page: number }.append(draft, page, seq, neighbours);
                Ok(())
            });
            self.check(changed)?;
        }
        Ok(first)
    }

    async fn update(&mut self, queue: QueueId, rows: &[Row]) -> Result<()> {
        for neighbours in rows.chunk_by(|one, next| page_of(one.seq) == page_of(next.seq)) {
            let changed = self.draft.change_page(queue, page_of(neighbours[0].seq), |page, draft| {
                neighbours.iter().for_each(|row| set_state(page, draft, queue, row.seq, Some(row.state)));
                Ok(())
            });
            self.check(changed)?;
        }
        Ok(())
    }

    async fn replace_body(&mut self, queue: QueueId, seq: Seq, body: &Body) -> Result<()> {
        let number = page_of(seq);
        let slots = self.draft.stock(queue).pages[&number].chunks.chunk_of(slot_of(seq));
        let chunk = Cell::Chunk(queue, seq_at(number, self.check(slots)?.trailing_zeros() as usize));
        self.need_cells(slice::from_ref(&chunk)).await?;
        let changed = self.draft.change_page(queue, number, |page, draft| {
            Chunks { queue, page: number }.replace(draft, page.chunks(), slot_of(seq), body).map(drop)
        });
        self.check(changed)
    }

    async fn set_errors(&mut self, queue: QueueId, errors: &[(Seq, &str)]) -> Result<()> {
        for &(seq, text) in errors {
            self.draft.set_cell(Cell::Error(queue, seq), Some(Bytes::copy_from_slice(text.as_bytes())));
        }
        Ok(())
    }

    async fn set_keys(&mut self, queue: QueueId, keys: &[(&Key, Option<Seq>)]) -> Result<()> {
        for &(key, seq) in keys {
            self.draft
                .set_cell(Cell::Key(queue, key.clone()), seq.map(|seq| Bytes::copy_from_slice(&seq.to_be_bytes())));
        }
        Ok(())
    }

    async fn remove(&mut self, queue: QueueId, seqs: &[Seq], erase: Erase) -> Result<()> {
        let by_page = || seqs.chunk_by(|&one, &next| page_of(one) == page_of(next));
        let slots_of = |neighbours: &[Seq]| neighbours.iter().fold(0, |mask, &seq| mask | 1 << slot_of(seq));
        let mut rewritten = Vec::new();
        for neighbours in by_page() {
            let (chunks, removed) = (Chunks { queue, page: page_of(neighbours[0]) }, slots_of(neighbours));
            let page = Arc::clone(&self.draft.stock(queue).pages[&chunks.page]);
            let kept = page.live() & !removed;
            for slots in self.check(chunks_holding(page.chunks, removed))? {
                let is_read = slots & kept != 0 && is_worth_rewriting(slots, slots & kept, erase);
                rewritten.extend(is_read.then(|| Cell::Chunk(queue, chunks.first(slots))));
            }
        }
        self.need_cells(&rewritten).await?;
        for neighbours in by_page() {
            let number = page_of(neighbours[0]);
            let changed = self.draft.change_page(queue, number, |page, draft| {
                for &seq in neighbours {
                    draft.bytes += page.page().states[slot_of(seq)].map_or(0, |state| state.weight.guessed_bytes());
                    set_state(page, draft, queue, seq, None);
                }
                Chunks { queue, page: number }.thin(draft, page, slots_of(neighbours), erase).map(drop)
            });
            self.check(changed)?;
        }
        Ok(())
    }

    async fn timetable(&mut self, queue: QueueId) -> Result<Timetable> {
        for timer in Timer::ALL {
            self.first_marks(queue, Index::Timer(timer), i64::MAX, 1, false).await?;
        }
        Ok(self.draft.stock(queue).tally.timetable())
    }

    async fn due(&mut self, queue: QueueId, timer: Timer, until: Time, limit: usize) -> Result<Vec<Row>> {
        let marks =
            self.first_marks(queue, Index::Timer(timer), until.as_micros(), limit.div_ceil(SLOTS), true).await?;
        let mut pages: Vec<_> = marks.into_iter().map(|(_, page)| page).collect();
        pages.sort_unstable();
        let is_due = |row: &Row| row.state.timer().is_some_and(|(kind, time)| kind == timer && time <= until);
        self.matching(queue, &pages, usize::MAX, &is_due).await
    }

    async fn visible(&mut self, queue: QueueId, until: Time, limit: usize) -> Result<Option<Vec<Row>>> {
        self.find_visible(queue, until, limit).await
    }

    async fn mark_rewound(&mut self, queue: QueueId, assumed: Time, rewind_from: Option<Seq>) -> Result<()> {
        let head = self.draft.head_mut(queue);
        (head.assumed, head.rewind_from) = (Some(assumed), rewind_from);
        Ok(())
    }
}

/// Sets or clears a slot, and deletes an error's text once no state refers to it.
fn set_state(page: &mut Revision, draft: &mut Draft, queue: QueueId, seq: Seq, state: Option<State>) {
    if page.set(seq, state) {
        draft.set_cell(Cell::Error(queue, seq), None);
    }
}
