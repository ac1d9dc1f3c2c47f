//! Writing, reading and thinning the chunks of one page.

use bytes::Bytes;
use erelong_core::tables::{Erase, Phase, State};
use erelong_core::{Body, QueueId};

use super::batch::Batch;
use super::source::Rows;
use crate::local::disk::{DiskError, Slice};
use crate::local::format::Malformed;
use crate::local::format::chunk::{put_entry, read_entry, take_entry};
use crate::local::format::keys::{self, Address};
use crate::local::format::page::{ChunkMap, Page, PageNumber, bits, seq_at};

/// Messages that fall due together are read together, so few large rows are cheapest.
const CHUNK_BYTES: usize = 32 << 10;
/// Messages that fall due one by one each cost a read of their whole chunk.
const SCATTERED_CHUNK_BYTES: usize = 4 << 10;

/// The chunks of one page.
#[derive(Clone, Copy)]
pub struct Chunks {
    pub queue: QueueId,
    pub page: PageNumber,
}

impl Chunks {
    /// The row of the chunk that holds exactly `slots`.
    fn address(self, slots: u64) -> Address {
        keys::chunk(self.queue, seq_at(self.page, slots.trailing_zeros() as usize))
    }

    fn load(self, rows: &impl Rows, slots: u64) -> Result<Slice, DiskError> {
        Ok(rows.get(&self.address(slots))?.ok_or(Malformed("body"))?)
    }

    /// Passes on the body in each of the `wanted` slots, in order.
    pub fn read(
        self,
        rows: &impl Rows,
        map: ChunkMap,
        mut wanted: u64,
        mut each: impl FnMut(Body),
    ) -> Result<(), DiskError> {
        while wanted != 0 {
            let slots = map.chunk_of(wanted.trailing_zeros() as usize)?;
            let chunk = Bytes::from_owner(self.load(rows, slots)?);
            let mut entries = &chunk[..];
            for slot in bits(slots) {
                let entry = take_entry(&mut entries)?;
                if wanted >> slot & 1 == 1 {
                    each(read_entry(&chunk, entry)?);
                }
            }
            wanted &= !slots;
        }
        Ok(())
    }

    /// Stores the bodies of new messages, from `first_slot` on.
    pub fn append(self, batch: &mut Batch, map: &mut ChunkMap, first_slot: usize, messages: &[(State, &Body)]) {
        let due = |state: &State| state.visible_after.filter(|_| state.phase == Phase::Scheduled);
        let together = messages.array_windows().all(|[(one, _), (next, _)]| due(one) == due(next));
        let mut writer = self.writer(batch, map, if together { CHUNK_BYTES } else { SCATTERED_CHUNK_BYTES });
        for (slot, (_, body)) in (first_slot..).zip(messages) {
            writer.add(slot, body.bytes(), |chunk| put_entry(chunk, body));
        }
        writer.finish();
    }

    /// Puts a new body in `slot`. Returns the bytes of the chunk that this replaces.
    pub fn replace(self, batch: &mut Batch, map: &mut ChunkMap, slot: usize, body: &Body) -> Result<usize, DiskError> {
        let slots = map.chunk_of(slot)?;
        self.rewrite(batch, map, slots, slots, Some((slot, body)))
    }

    /// Deletes the bodies of the `removed` slots where that is due. Returns about how many bytes go.
    ///
    /// One dead message must not keep its neighbours' bodies for ever, so a chunk is rewritten once half has gone.
    pub fn thin(self, batch: &mut Batch, page: &mut Page, mut removed: u64, erase: Erase) -> Result<usize, DiskError> {
        const GUESSED_BODY_BYTES: usize = 256;
        let (live, mut garbage) = (page.live(), 0);
        while removed != 0 {
            let slots = page.chunks.chunk_of(removed.trailing_zeros() as usize)?;
            let kept = slots & live;
            if kept == 0 {
                self.delete(batch, &mut page.chunks, slots);
                garbage += slots.count_ones() as usize * GUESSED_BODY_BYTES;
            } else if erase == Erase::Now || kept.count_ones() * 2 <= slots.count_ones() {
                garbage += self.rewrite(batch, &mut page.chunks, slots, kept, None)?;
            }
            removed &= !slots;
        }
        Ok(garbage)
    }

    fn delete(self, batch: &mut Batch, map: &mut ChunkMap, slots: u64) {
        batch.set(self.address(slots), None);
        map.starts &= !slots;
        map.stored &= !slots;
    }

    fn rewrite(
        self,
        batch: &mut Batch,
        map: &mut ChunkMap,
        slots: u64,
        kept: u64,
        replacement: Option<(usize, &Body)>,
    ) -> Result<usize, DiskError> {
        let old = self.load(batch, slots)?;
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

    fn writer<'a>(self, batch: &'a mut Batch, map: &'a mut ChunkMap, bytes_max: usize) -> ChunkWriter<'a> {
        ChunkWriter { chunks: self, batch, map, bytes_max, entries: Vec::with_capacity(bytes_max), slots: 0 }
    }
}

/// Cuts entries into chunks of at most `bytes_max`. A larger entry gets a chunk of its own.
struct ChunkWriter<'a> {
    chunks: Chunks,
    batch: &'a mut Batch,
    map: &'a mut ChunkMap,
    bytes_max: usize,
    entries: Vec<u8>,
    slots: u64,
}

impl ChunkWriter<'_> {
    fn add(&mut self, slot: usize, bytes: usize, write: impl FnOnce(&mut Vec<u8>)) {
        if self.entries.len() + bytes > self.bytes_max {
            self.finish();
        }
        write(&mut self.entries);
        self.slots |= 1 << slot;
    }

    fn finish(&mut self) {
        if self.slots != 0 {
            self.batch.put(self.chunks.address(self.slots), Slice::new(&self.entries));
            self.map.starts |= 1 << self.slots.trailing_zeros();
            self.map.stored |= self.slots;
            self.entries.clear();
            self.slots = 0;
        }
    }
}
