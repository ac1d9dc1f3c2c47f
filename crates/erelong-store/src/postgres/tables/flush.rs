//! Turning a draft into the calls that store it.

use bytes::Bytes;
use erelong_core::tables::Family;
use erelong_core::{Seq, Time};

use super::stock::{Index, Stock};
use super::{Cell, Draft, sql_ids};
use crate::postgres::call::{Blob, Call};
use crate::rows::page::{page_of, slot_of};

// The columns of each table, as its function in `sql/writing.sql` takes them.
type Pages = (Vec<i32>, Vec<i64>, Vec<Option<Blob>>);
type Marks = (Vec<i32>, Vec<i16>, Vec<i64>, Vec<i64>, Vec<bool>);
type Tallies = (Vec<i32>, Vec<i64>, Vec<Blob>, Vec<i64>, Vec<Option<i64>>);
type Chores = (Vec<i32>, Vec<Option<i64>>);
type Keys = (Vec<i32>, Vec<String>, Vec<Option<i64>>, Vec<bool>);
type Records = (Vec<Blob>, Vec<Blob>, Vec<bool>);
type Bodies = (Vec<i32>, Vec<i64>, Vec<Blob>);
type Errors = (Vec<i32>, Vec<i64>, Vec<Option<Blob>>);

impl Draft {
    /// The calls that store every change, or none if there is none. The likeliest to be refused come first.
    pub fn flush(&mut self, now: Time) -> Vec<Call> {
        let mut calls = self.flush_cells();
        let (mut pages, mut marks, mut tallies, mut chores) = <(Pages, Marks, Tallies, Chores)>::default();
        let mut row = Vec::new();
        for (&id, stock) in &mut self.stocks {
            let (id, mut has_changed) = (id as i32, false);
            for (&number, original) in &stock.originals {
                let page = &stock.pages[&number];
                if page == original {
                    continue;
                }
                has_changed = true;
                page.encode(&mut row);
                pages.extend([(id, number as i64, (page.chunks.stored != 0).then(|| Blob::of(&row)))]);
                let (old, new) = (original.summary, page.summary);
                for index in Index::all() {
                    let (old, new) = (index.mark(number, &old), index.mark(number, &new));
                    for (mark, is_set) in [(old, false), (new, true)].into_iter().filter(|_| old != new) {
                        marks.extend(mark.map(|(time, page)| (id, index.kind(), time, page as i64, is_set)));
                    }
                }
            }
            let definition = stock.flush_definition();
            has_changed |= definition.is_some();
            calls.extend(definition);
            if stock.is_dropped {
                continue;
            }
            if stock.plan_chore(now) {
                chores.extend([(id, stock.tally.chore.map(Time::as_micros))]);
            }
            stock.tally.trim();
            if has_changed || stock.tally != stock.stored.tally {
                stock.tally.stamp = fastrand::u64(..);
                let tally = Blob(postcard::to_vec(&stock.tally).expect("a tally has a binary form").into());
                let (pending, assumed) = (stock.tally.by_status().pending as i64, stock.tally.head.assumed);
                tallies.extend([(id, stock.stored.version, tally, pending, assumed.map(Time::as_micros))]);
            }
        }
        if !pages.0.is_empty() {
            let call = Call::function("write_pages").with(pages.0).with(pages.1).with(pages.2);
            calls.push(call.with(marks.0).with(marks.1).with(marks.2).with(marks.3).with(marks.4));
        }
        if !chores.0.is_empty() {
            calls.push(Call::function("write_chores").with(chores.0).with(chores.1));
        }
        if !tallies.0.is_empty() {
            let call = Call::function("write_tallies").with(tallies.0).with(tallies.1).with(tallies.2);
            calls.push(call.with(tallies.3).with(tallies.4));
        }
        calls
    }

    fn flush_cells(&self) -> Vec<Call> {
        let (mut keys, mut records, mut chunks, mut errors) = <(Keys, Records, Bodies, Errors)>::default();
        let (mut gone_records, mut gone_chunks) = (Vec::new(), Vec::new());
        for (cell, value) in &self.written {
            let (stored, blob) = (self.known.get(cell), value.clone().map(Blob));
            if stored == Some(value) {
                continue;
            }
            match (cell, blob) {
                (Cell::Record(key), None) => gone_records.push(Blob::of(key)),
                (Cell::Record(key), Some(value)) => {
                    let is_new = stored == Some(&None) && key[0] == Family::Receipt as u8;
                    records.extend([(Blob::of(key), value, is_new)]);
                }
                (Cell::Key(queue, key), _) => {
                    let seq =
                        value.as_ref().and_then(|seq: &Bytes| seq.first_chunk()).map(|it| i64::from_be_bytes(*it));
                    keys.extend([(*queue as i32, key.to_string(), seq, self.absorbed_keys.contains(cell))]);
                }
                (&Cell::Chunk(queue, seq), entries) => {
                    gone_chunks.extend(self.stocks[&queue].stores_chunk(seq).then_some((queue, seq)));
                    chunks.extend(entries.map(|entries| (queue as i32, seq as i64, entries)));
                }
                (&Cell::Error(queue, seq), text) => errors.extend([(queue as i32, seq as i64, text)]),
            }
        }
        let mut calls = Vec::new();
        if !keys.0.is_empty() {
            calls.push(Call::function("write_keys").with(keys.0).with(keys.1).with(keys.2).with(keys.3));
        }
        if !records.0.is_empty() || !gone_records.is_empty() {
            calls.push(
                Call::function("write_records").with(gone_records).with(records.0).with(records.1).with(records.2),
            );
        }
        if !gone_chunks.is_empty() {
            let (queues, seqs) = sql_ids(gone_chunks);
            calls.push(Call::function("delete_chunks").with(queues).with(seqs));
        }
        if !chunks.0.is_empty() {
            calls.push(Call::function("insert_chunks").with(chunks.0).with(chunks.1).with(chunks.2));
        }
        if !errors.0.is_empty() {
            calls.push(Call::function("write_errors").with(errors.0).with(errors.1).with(errors.2));
        }
        calls
    }
}

impl Stock {
    /// Whether the database has a chunk that starts at `first`.
    fn stores_chunk(&self, first: Seq) -> bool {
        let number = page_of(first);
        self.originals.get(&number).unwrap_or(&self.pages[&number]).chunks.starts >> slot_of(first) & 1 == 1
    }

    fn flush_definition(&self) -> Option<Call> {
        if !self.is_dropped && self.stored.queue.as_ref() == Ok(&self.queue) {
            return None;
        }
        let definition = serde_json::to_string(&self.queue).expect("a queue has a JSON form");
        let call = Call::function("write_queue").with(self.queue.id as i32).with(self.queue.name.to_string());
        let call = call.with(self.stored.queue.as_ref().err().copied()).with(self.queue.deleted);
        Some(call.with((!self.is_dropped).then_some(definition)))
    }

    /// Says whether the queue's row in `erelong.chores` must change. That may be early, so a busy queue seldom
    /// rewrites it.
    fn plan_chore(&mut self, now: Time) -> bool {
        let (due, planned) = (self.chore_due(now), self.tally.chore);
        let is_late = due.is_some_and(|due| planned.is_none_or(|planned| planned > due));
        let has_passed = planned.is_some_and(|planned| planned <= now) && due.is_none_or(|due| due > now);
        if is_late || has_passed {
            self.tally.chore = due;
        }
        is_late || has_passed
    }
}
