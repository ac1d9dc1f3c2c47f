//! Reading, for the writer and for readers alike.

use std::ops::Range;

use bytes::Bytes;
use erelong_core::tables::{Content, Queue, ReadTables, RecordKey, Row};
use erelong_core::{Counts, Key, Name, QueueId, Result, Seq, Status};

use super::LocalTables;
use super::source::{Rows, Source};
use crate::local::format::keys::{self, Span};
use crate::rows::bodies::Chunks;
use crate::rows::page::{page_of, slot_of};
use crate::rows::shelf::{READY, shelf_of, shelves_of};

impl<S: Source> ReadTables for LocalTables<S> {
    async fn record(&mut self, key: &RecordKey) -> Result<Option<Bytes>> {
        self.with(|source| source.record(key))
    }

    async fn records(&mut self, range: Range<&RecordKey>, limit: usize) -> Result<Vec<(RecordKey, Bytes)>> {
        let (from, before) = (keys::record(range.start), keys::record(range.end));
        let span = Span { space: from.space, before: before.key.max(from.key.clone()), from: from.key };
        let record = |(key, value): (_, _)| {
            (keys::record_key(range.start.family(), AsRef::<[u8]>::as_ref(&key)), Bytes::from_owner(value))
        };
        self.with(|source| source.rows().range(&span).take(limit).map(|row| row.map(record)).collect())
    }

    async fn queue_named(&mut self, name: &Name) -> Result<Option<Queue>> {
        self.with(|source| source.queue_named(name))
    }

    async fn queues(&mut self, from: Option<&Name>, limit: usize) -> Result<Vec<Queue>> {
        let names = keys::queue_names_from(from);
        self.with(|source| {
            source.rows().range(&names).take(limit).map(|row| source.rows().load_queue(&row?.1)).collect()
        })
    }

    async fn counts(&mut self, queue: QueueId) -> Result<Counts> {
        self.with(|source| Ok(source.tally(queue)?.by_status()))
    }

    async fn rows(&mut self, queue: QueueId, seqs: &[Seq]) -> Result<Vec<Row>> {
        self.with(|source| {
            let mut rows = Vec::with_capacity(seqs.len());
            for neighbours in seqs.chunk_by(|&one, &next| page_of(one) == page_of(next)) {
                let page = source.page(queue, page_of(neighbours[0]))?;
                rows.extend(neighbours.iter().filter_map(|&seq| Some(Row { seq, state: page.states[slot_of(seq)]? })));
            }
            Ok(rows)
        })
    }

    async fn scan(&mut self, queue: QueueId, statuses: &[Status], seqs: Range<Seq>, limit: usize) -> Result<Vec<Row>> {
        self.with(|source| {
            // Each page holds a match, except that those of the first may all lie before the start.
            let mut pages = Vec::new();
            for shelf in shelves_of(statuses) {
                pages.extend(source.pages_with(queue, shelf, page_of(seqs.start), limit + 1)?);
            }
            pages.sort_unstable();
            pages.dedup();
            let mut rows = Vec::with_capacity(if pages.is_empty() { 0 } else { limit });
            for number in pages {
                if rows.len() == limit || number > page_of(seqs.end) {
                    break;
                }
                let page = source.page(queue, number)?;
                let is_match = |row: &Row| statuses.contains(&row.state.status()) && seqs.contains(&row.seq);
                rows.extend(page.rows(number).filter(is_match).take(limit - rows.len()));
            }
            Ok(rows)
        })
    }

    async fn first_ready(&mut self, queue: QueueId, limit: usize) -> Result<Vec<Row>> {
        self.with(|source| {
            let mut rows = Vec::new();
            for number in source.pages_with(queue, READY, 0, limit)? {
                let page = source.page(queue, number)?;
                rows.extend(page.rows(number).filter(|row| shelf_of(&row.state) == READY).take(limit - rows.len()));
                if rows.len() == limit {
                    break;
                }
            }
            Ok(rows)
        })
    }

    async fn contents(&mut self, queue: QueueId, rows: &[Row]) -> Result<Vec<Content>> {
        self.with(|source| {
            let mut contents = Vec::with_capacity(rows.len());
            for neighbours in rows.chunk_by(|one, next| page_of(one.seq) == page_of(next.seq)) {
                let page = page_of(neighbours[0].seq);
                let map = source.chunk_map(queue, page)?;
                Chunks { queue, page }.read(source.rows(), map, neighbours, &mut contents)?;
            }
            Ok(contents)
        })
    }

    async fn key_holders(&mut self, queue: QueueId, wanted: &[&Key]) -> Result<Vec<Option<Seq>>> {
        self.with(|source| {
            // In order, each lookup finds much of its path in the processor's cache.
            let mut addresses: Vec<_> = wanted.iter().map(|key| keys::key_holder(queue, key)).zip(0..).collect();
            addresses.sort_unstable_by(|(one, _), (other, _)| one.key.cmp(&other.key));
            let mut holders = vec![None; wanted.len()];
            for (address, index) in addresses {
                holders[index] = source.rows().get(&address)?.map(|seq| keys::number(&seq));
            }
            Ok(holders)
        })
    }
}
