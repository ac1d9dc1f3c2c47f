//! What tables read from.

use std::sync::Arc;

use bytes::Bytes;
use erelong_core::tables::{Queue, RecordKey};
use erelong_core::{Name, QueueId, Seq};

use crate::local::disk::{DiskError, Slice, Snapshot};
use crate::local::format::keys::{self, Address, SET_PAGES, Span};
use crate::local::format::tally::Tally;
use crate::rows::Malformed;
use crate::rows::bodies::LoadChunks;
use crate::rows::page::{ChunkMap, PARTS, Page, PageNumber, bits};
use crate::rows::shelf::Shelf;

/// Ordered rows.
pub(in crate::local) trait Rows {
    fn get(&self, address: &Address) -> Result<Option<Slice>, DiskError>;

    fn range(&self, span: &Span) -> impl Iterator<Item = Result<(Slice, Slice), DiskError>>;

    fn load_record(&self, key: &RecordKey) -> Result<Option<Bytes>, DiskError> {
        Ok(self.get(&keys::record(key))?.map(Bytes::from_owner))
    }

    fn load_page(&self, queue: QueueId, page: PageNumber) -> Result<Page, DiskError> {
        let Some(row) = self.get(&keys::page(queue, page))? else { return Ok(Page::EMPTY) };
        let (chunks, runs) = ChunkMap::decode(&row)?;
        if !runs.is_empty() {
            return Ok(Page::assemble(chunks, &[runs])?);
        }
        let span = keys::page_parts(queue, page);
        let parts = self.range(&span).take(PARTS).map(|row| Ok(row?.1)).collect::<Result<Vec<_>, DiskError>>()?;
        Ok(Page::assemble(chunks, parts.as_array::<PARTS>().ok_or(Malformed("page"))?)?)
    }

    fn load_tally(&self, queue: QueueId) -> Result<Tally, DiskError> {
        Ok(Tally::decode(&self.get(&keys::queue_tally(queue))?.ok_or(Malformed("queue tally"))?)?)
    }

    /// The queue that a name's row points to.
    fn load_queue(&self, name_row: &[u8]) -> Result<Queue, DiskError> {
        let definition = self.get(&keys::queue_definition(keys::number(name_row) as QueueId))?;
        Ok(decode_queue(&definition.ok_or(Malformed("queue"))?)?)
    }

    /// The first `limit` pages, from `from` on, that hold a message on `shelf`.
    fn load_pages_with(
        &self,
        queue: QueueId,
        shelf: Shelf,
        from: PageNumber,
        limit: usize,
    ) -> Result<Vec<PageNumber>, DiskError> {
        let mut pages = Vec::new();
        for row in self.range(&keys::status_sets_from(queue, shelf, from)) {
            let (key, set) = row?;
            let first = keys::first_page_of_set(&key);
            pages.extend(bits(decode_set(&set)?).map(|bit| first + bit as u64).filter(|&page| page >= from));
            if pages.len() >= limit {
                break;
            }
        }
        pages.truncate(limit);
        Ok(pages)
    }
}

impl<R: Rows> LoadChunks for R {
    type Error = DiskError;

    fn load_chunk(&self, queue: QueueId, first: Seq) -> Result<Bytes, DiskError> {
        Ok(Bytes::from_owner(self.get(&keys::chunk(queue, first))?.ok_or(Malformed("body"))?))
    }

    fn load_error_text(&self, queue: QueueId, seq: Seq) -> Result<Option<impl AsRef<[u8]>>, DiskError> {
        self.get(&keys::error_text(queue, seq))
    }
}

pub fn decode_queue(definition: &[u8]) -> Result<Queue, Malformed> {
    serde_json::from_slice(definition).map_err(|_| Malformed("queue"))
}

pub fn decode_set(row: &[u8]) -> Result<u128, Malformed> {
    const { assert!(SET_PAGES == u128::BITS as u64) };
    row.try_into().map(u128::from_le_bytes).map_err(|_| Malformed("status set"))
}

/// Rows, and the things decoded from them, which a source may have at hand.
pub(in crate::local) trait Source {
    fn rows(&self) -> &impl Rows;

    fn record(&mut self, key: &RecordKey) -> Result<Option<Bytes>, DiskError> {
        self.rows().load_record(key)
    }

    fn queue_named(&mut self, name: &Name) -> Result<Option<Queue>, DiskError> {
        self.rows().get(&keys::queue_name(name))?.map(|row| self.rows().load_queue(&row)).transpose()
    }

    fn tally(&mut self, queue: QueueId) -> Result<Tally, DiskError> {
        self.rows().load_tally(queue)
    }

    fn page(&mut self, queue: QueueId, page: PageNumber) -> Result<Arc<Page>, DiskError> {
        self.rows().load_page(queue, page).map(Arc::new)
    }

    fn chunk_map(&mut self, queue: QueueId, page: PageNumber) -> Result<ChunkMap, DiskError> {
        Ok(ChunkMap::decode(&self.rows().get(&keys::page(queue, page))?.ok_or(Malformed("page"))?)?.0)
    }

    fn pages_with(
        &mut self,
        queue: QueueId,
        shelf: Shelf,
        from: PageNumber,
        limit: usize,
    ) -> Result<Vec<PageNumber>, DiskError> {
        self.rows().load_pages_with(queue, shelf, from, limit)
    }
}

impl Rows for Snapshot {
    fn get(&self, address: &Address) -> Result<Option<Slice>, DiskError> {
        Snapshot::get(self, address.space, &address.key)
    }

    fn range(&self, span: &Span) -> impl Iterator<Item = Result<(Slice, Slice), DiskError>> {
        Snapshot::range(self, span.space, &span.from, &span.before)
    }
}

impl Source for Snapshot {
    fn rows(&self) -> &impl Rows {
        self
    }
}
