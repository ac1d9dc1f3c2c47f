//! Makes a dump a frame at a time.
//!
//! A fjall snapshot keeps every later memtable in memory for as long as it lives. So a dump holds none: it opens a
//! cursor on each space at once, and a cursor keeps only the memtables and files of its own instant.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use fjall::AbstractTree;
use lsm_tree::Guard;
use parking_lot::Mutex;

use super::frame::{self, Chain, FRAME_BYTES, TRAILER};
use crate::local::disk::engine::Engine;
use crate::local::disk::journal::WITNESS_KEY;
use crate::local::disk::{DiskError, Slice, Snapshot, Space};

/// Yields the header, frames of about 1 MiB and the trailer. It reads the disk, so it may block.
///
/// It keeps deleted files on disk until it has yielded the trailer, has failed or is dropped. It never holds up
/// closing or reopening the disk, which [interrupt](Self::was_interrupted) it.
pub(crate) struct Dump {
    source: Arc<Mutex<Option<Source>>>,
    /// Absent before the header.
    chain: Option<Chain>,
    rows: u64,
    estimated_bytes: u64,
    is_over: bool,
    was_interrupted: bool,
}

struct Source {
    /// The spaces not yet finished.
    cursors: VecDeque<(Space, Cursor)>,
    /// The row that did not fit in the last frame.
    left_over: Option<(Slice, Slice)>,
    engine: Arc<Engine>,
}

type Cursor = Box<dyn Iterator<Item = lsm_tree::Result<(Slice, Slice)>> + Send>;

/// The dumps that read from one engine.
#[derive(Default)]
pub(in crate::local::disk) struct Dumps(Mutex<Vec<Weak<Mutex<Option<Source>>>>>);

impl Dumps {
    pub fn is_empty(&self) -> bool {
        self.0.lock().iter().all(|source| source.strong_count() == 0)
    }

    /// Takes the engine away from each, waiting at most for the frame that it is reading.
    pub fn end_all(&self) {
        let sources = std::mem::take(&mut *self.0.lock());
        sources.iter().filter_map(Weak::upgrade).for_each(|source| *source.lock() = None);
    }
}

impl Snapshot {
    /// Every row but the witness, in order. The dump does not need the snapshot, so drop that.
    pub fn dump(&self) -> Dump {
        let engine = self.engine();
        let cursor = |space| -> Cursor {
            let rows = engine.keyspace(space).tree.range(..WITNESS_KEY, self.seqno(), None);
            Box::new(rows.map(Guard::into_inner))
        };
        let bytes = |space| {
            let keyspace = engine.keyspace(space);
            keyspace.disk_space().saturating_sub(keyspace.fragmented_blob_bytes()) + engine.memtable_bytes(space)
        };
        let cursors = Space::ALL.map(|space| (space, cursor(space))).into();
        let source = Arc::new(Mutex::new(Some(Source { cursors, left_over: None, engine: Arc::clone(engine) })));
        let estimated_bytes = Space::ALL.into_iter().map(bytes).sum();
        let mut dumps = engine.dumps.0.lock();
        dumps.retain(|source| source.strong_count() > 0);
        dumps.push(Arc::downgrade(&source));
        Dump { source, chain: None, rows: 0, estimated_bytes, is_over: false, was_interrupted: false }
    }
}

impl Dump {
    pub fn estimated_bytes(&self) -> u64 {
        self.estimated_bytes
    }

    /// Whether it failed because the disk was closed or reopened, which says nothing against the files.
    pub fn was_interrupted(&self) -> bool {
        self.was_interrupted
    }

    fn next_frame(&mut self) -> Result<Vec<u8>, DiskError> {
        let Some(chain) = &mut self.chain else {
            let (header, chain) = frame::header();
            self.chain = Some(chain);
            return Ok(header);
        };
        let Some(source) = &mut *self.source.lock() else {
            self.was_interrupted = true;
            return Err(DiskError::Fatal("the store closed its files, to stop or to free space".into()));
        };
        let frame = source.fill(&mut self.rows)?.unwrap_or_else(|| {
            self.is_over = true;
            let mut trailer = frame::begin(TRAILER, size_of::<u64>());
            trailer.extend(self.rows.to_le_bytes());
            trailer
        });
        Ok(chain.seal(frame))
    }
}

impl Iterator for Dump {
    type Item = Result<Bytes, DiskError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_over {
            return None;
        }
        let frame = self.next_frame();
        self.is_over |= frame.is_err();
        if self.is_over {
            self.source = Arc::default();
        }
        Some(frame.map(Bytes::from))
    }
}

impl Source {
    /// The next frame that has a row, unsealed. Its rows are added to `rows`.
    fn fill(&mut self, rows: &mut u64) -> Result<Option<Vec<u8>>, DiskError> {
        while let Some((space, cursor)) = self.cursors.front_mut() {
            let (mut frame, rows_before) = (frame::begin(*space as u8, FRAME_BYTES), *rows);
            while let Some((key, value)) = match self.left_over.take() {
                None => self.engine.read(*space, || Ok(cursor.next().transpose()?))?,
                left_over => left_over,
            } {
                if *rows > rows_before && frame.len() + key.len() + value.len() > FRAME_BYTES {
                    self.left_over = Some((key, value));
                    return Ok(Some(frame));
                }
                frame::row_parts(&key, &value, |part| frame.extend_from_slice(part));
                *rows += 1;
            }
            self.cursors.pop_front();
            if *rows > rows_before {
                return Ok(Some(frame));
            }
        }
        Ok(None)
    }
}
