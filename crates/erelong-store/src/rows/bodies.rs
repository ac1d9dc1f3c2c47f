//! Writing, reading and thinning the chunks of one page.

use bytes::Bytes;
use erelong_core::tables::{Content, Erase, LastError, Phase, Row, State};
use erelong_core::{Body, QueueId, Seq};

use super::Malformed;
use super::chunk::{put_entry, read_entry, take_entry};
use super::page::{ChunkMap, PageNumber, SLOTS, bits, seq_at, slot_of};
use super::revision::Revision;

/// Messages that fall due one by one each cost a read of their whole chunk.
const SCATTERED_CHUNK_BYTES: usize = 4 << 10;

/// Where chunks are kept, each under the number of its first message, and the texts of errors beside them.
pub(crate) trait LoadChunks {
    type Error: From<Malformed>;

    fn load_chunk(&self, queue: QueueId, first: Seq) -> Result<Bytes, Self::Error>;

    fn load_error_text(&self, queue: QueueId, seq: Seq) -> Result<Option<impl AsRef<[u8]>>, Self::Error>;
}

pub(crate) trait StoreChunks: LoadChunks {
    /// The size of chunk for messages that fall due together, and so are read together.
    const BYTES_MAX: usize;

    fn store_chunk(&mut self, queue: QueueId, first: Seq, entries: Option<&[u8]>);
}

/// The chunks of one page.
#[derive(Clone, Copy)]
pub(crate) struct Chunks {
    pub queue: QueueId,
    pub page: PageNumber,
}

impl Chunks {
    /// The number of the chunk that holds exactly `slots`.
    pub fn first(self, slots: u64) -> Seq {
        seq_at(self.page, slots.trailing_zeros() as usize)
    }

    /// Adds the content of each of `neighbours`, which are in order, to `contents`.
    pub fn read<L: LoadChunks>(
        self,
        rows: &L,
        map: ChunkMap,
        neighbours: &[Row],
        contents: &mut Vec<Content>,
    ) -> Result<(), L::Error> {
        let (start, mut wanted) = (contents.len(), slots_of(neighbours));
        while wanted != 0 {
            let slots = map.chunk_of(wanted.trailing_zeros() as usize)?;
            let chunk = rows.load_chunk(self.queue, self.first(slots))?;
            let mut entries = &chunk[..];
            for slot in bits(slots) {
                let entry = take_entry(&mut entries)?;
                if wanted >> slot & 1 == 1 {
                    contents.push(Content { body: read_entry(&chunk, entry)?, error: None });
                }
            }
            wanted &= !slots;
        }
        for (row, content) in neighbours.iter().zip(&mut contents[start..]) {
            if let LastError::Text(_) = row.state.error {
                let text = rows.load_error_text(self.queue, row.seq)?.ok_or(Malformed("error"))?;
                content.error = Some(str::from_utf8(text.as_ref()).map_err(|_| Malformed("error"))?.into());
            }
        }
        Ok(())
    }

    /// Stores new messages, numbered from `first` on: their bodies in chunks, and their states in `page`.
    pub fn append<S: StoreChunks>(self, batch: &mut S, page: &mut Revision, first: Seq, messages: &[(State, &Body)]) {
        let due = |state: &State| state.visible_after.filter(|_| state.phase == Phase::Scheduled);
        let together = messages.array_windows().all(|[(one, _), (next, _)]| due(one) == due(next));
        let mut writer = self.writer(batch, page.chunks(), if together { S::BYTES_MAX } else { SCATTERED_CHUNK_BYTES });
        for (slot, (_, body)) in (slot_of(first)..).zip(messages) {
            writer.add(slot, body.bytes(), |chunk| put_entry(chunk, body));
        }
        writer.finish();
        (first..).zip(messages).for_each(|(seq, (state, _))| _ = page.set(seq, Some(*state)));
    }

    /// Puts a new body in `slot`. Returns the bytes of the chunk that this replaces.
    pub fn replace<S: StoreChunks>(
        self,
        batch: &mut S,
        map: &mut ChunkMap,
        slot: usize,
        body: &Body,
    ) -> Result<usize, S::Error> {
        let slots = map.chunk_of(slot)?;
        self.rewrite(batch, map, slots, slots, Some((slot, body)))
    }

    /// Deletes the bodies of the `removed` slots where that is due. Returns about how many bytes go.
    pub fn thin<S: StoreChunks>(
        self,
        batch: &mut S,
        page: &mut Revision,
        mut removed: u64,
        erase: Erase,
    ) -> Result<usize, S::Error> {
        const GUESSED_BODY_BYTES: usize = 256;
        let (live, mut garbage) = (page.page().live(), 0);
        while removed != 0 {
            let slots = page.chunks().chunk_of(removed.trailing_zeros() as usize)?;
            let kept = slots & live;
            if kept == 0 {
                self.delete(batch, page.chunks(), slots);
                garbage += slots.count_ones() as usize * GUESSED_BODY_BYTES;
            } else if is_worth_rewriting(slots, kept, erase) {
                garbage += self.rewrite(batch, page.chunks(), slots, kept, None)?;
            }
            removed &= !slots;
        }
        Ok(garbage)
    }

    fn delete(self, batch: &mut impl StoreChunks, map: &mut ChunkMap, slots: u64) {
        batch.store_chunk(self.queue, self.first(slots), None);
        map.starts &= !slots;
        map.stored &= !slots;
    }

    fn rewrite<S: StoreChunks>(
        self,
        batch: &mut S,
        map: &mut ChunkMap,
        slots: u64,
        kept: u64,
        replacement: Option<(usize, &Body)>,
    ) -> Result<usize, S::Error> {
        let old = batch.load_chunk(self.queue, self.first(slots))?;
        self.delete(batch, map, slots);
        let mut writer = self.writer(batch, map, SCATTERED_CHUNK_BYTES);
        let mut entries = &old[..];
        for slot in bits(slots) {
            let entry = take_entry(&mut entries)?;
            match replacement {
                Some((replaced, body)) if replaced == slot => {
                    writer.add(slot, body.bytes(), |chunk| put_entry(chunk, body))
                }
                _ if kept >> slot & 1 == 1 => writer.add(slot, entry.len(), |chunk| chunk.extend_from_slice(entry)),
                _ => {}
            }
        }
        writer.finish();
        Ok(old.len())
    }

    fn writer<'a, S: StoreChunks>(
        self,
        batch: &'a mut S,
        map: &'a mut ChunkMap,
        bytes_max: usize,
    ) -> ChunkWriter<'a, S> {
        let bytes_max = bytes_max.min(S::BYTES_MAX);
        ChunkWriter { chunks: self, batch, map, bytes_max, entries: Vec::with_capacity(bytes_max), slots: 0 }
    }
}

/// Cuts `messages`, numbered from `first` on, where pages end. Each piece comes with the number of its first.
pub fn cut_at_pages<T>(first: Seq, messages: &[T]) -> impl Iterator<Item = (Seq, &[T])> {
    let (head, rest) = messages.split_at(messages.len().min(SLOTS - slot_of(first)));
    let later = (first + head.len() as Seq..).step_by(SLOTS).zip(rest.chunks(SLOTS));
    (!head.is_empty()).then_some((first, head)).into_iter().chain(later)
}

pub fn slots_of(neighbours: &[Row]) -> u64 {
    neighbours.iter().fold(0, |mask, row| mask | 1 << slot_of(row.seq))
}

/// One dead message must not keep its neighbours' bodies for ever, so a chunk is rewritten once half has gone.
pub fn is_worth_rewriting(slots: u64, kept: u64, erase: Erase) -> bool {
    erase == Erase::Now || kept.count_ones() * 2 <= slots.count_ones()
}

/// Cuts entries into chunks of at most `bytes_max`. A larger entry gets a chunk of its own.
struct ChunkWriter<'a, S> {
    chunks: Chunks,
    batch: &'a mut S,
    map: &'a mut ChunkMap,
    bytes_max: usize,
    entries: Vec<u8>,
    slots: u64,
}

impl<S: StoreChunks> ChunkWriter<'_, S> {
    fn add(&mut self, slot: usize, bytes: usize, write: impl FnOnce(&mut Vec<u8>)) {
        if self.entries.len() + bytes > self.bytes_max {
            self.finish();
        }
        write(&mut self.entries);
        self.slots |= 1 << slot;
    }

    fn finish(&mut self) {
        if self.slots != 0 {
            self.batch.store_chunk(self.chunks.queue, self.chunks.first(self.slots), Some(&self.entries));
            self.map.starts |= 1 << self.slots.trailing_zeros();
            self.map.stored |= self.slots;
            self.entries.clear();
            self.slots = 0;
        }
    }
}
