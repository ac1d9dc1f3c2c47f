//! All the rows of a snapshot as one stream, for backups and for bringing a replica up to date.
//!
//! [`Snapshot::dump`] makes the stream and a [`Loader`] builds a store from it. Each holds a frame or so, whatever
//! the size of the store. `docs/storage-format.md` gives the bytes.

mod frame;
mod load;
mod read;

use bytes::Bytes;
use xxhash_rust::xxh3::Xxh3Default;

use self::frame::{Chain, FRAME_BYTES, TRAILER};
pub(crate) use self::load::{Builder, Loader};
pub(crate) use self::read::{Decoder, DumpError};
use super::{DiskError, Slice, Snapshot, Space};

/// Yields the header, frames of about 1 MiB and the trailer. It reads the disk, so it may block.
///
/// It pins its snapshot until it has yielded the last row, has failed or is dropped.
pub(crate) struct Dump {
    /// Absent once there is nothing more to read.
    snapshot: Option<Snapshot>,
    /// Absent before the header.
    chain: Option<Chain>,
    /// The spaces not yet finished.
    spaces: &'static [Space],
    /// The least key in the first of them that has not been yielded.
    from: Vec<u8>,
    rows: u64,
}

impl Snapshot {
    /// Every row but the witness, in order.
    pub fn dump(&self) -> Dump {
        Dump { snapshot: Some(self.clone()), chain: None, spaces: &Space::ALL, from: Vec::new(), rows: 0 }
    }

    /// A hash of the rows that [`dump`](Self::dump) yields. It does not depend on how they were batched, flushed or
    /// compacted, so it is equal on replicas. It reads the whole store.
    pub fn hash(&self) -> Result<u128, DiskError> {
        let mut hash = Xxh3Default::new();
        for space in Space::ALL {
            for row in self.rows_from(space, &[]) {
                let (key, value) = row?;
                hash.update(&[space as u8]);
                frame::row_parts(&key, &value, |part| hash.update(part));
            }
        }
        Ok(hash.digest128())
    }

    /// The rows of `space` from the key `from` to its end.
    pub fn rows_from(
        &self,
        space: Space,
        from: &[u8],
    ) -> impl Iterator<Item = Result<(Slice, Slice), DiskError>> + use<> {
        self.range(space, from, &super::journal::WITNESS_KEY)
    }
}

impl Iterator for Dump {
    type Item = Result<Bytes, DiskError>;

    fn next(&mut self) -> Option<Self::Item> {
        let snapshot = self.snapshot.take()?;
        let Some(chain) = &mut self.chain else {
            let (header, chain) = frame::header();
            (self.snapshot, self.chain) = (Some(snapshot), Some(chain));
            return Some(Ok(header.into()));
        };
        while let [space, later @ ..] = self.spaces {
            let (mut frame, rows_before) = (frame::begin(*space as u8, FRAME_BYTES), self.rows);
            let mut stopped_at = None;
            for row in snapshot.rows_from(*space, &self.from) {
                let (key, value) = match row {
                    Ok(row) => row,
                    Err(failure) => return Some(Err(failure)),
                };
                if self.rows > rows_before && frame.len() + key.len() + value.len() > FRAME_BYTES {
                    stopped_at = Some(key.to_vec());
                    break;
                }
                frame::row_parts(&key, &value, |part| frame.extend_from_slice(part));
                self.rows += 1;
            }
            if stopped_at.is_none() {
                self.spaces = later;
            }
            self.from = stopped_at.unwrap_or_default();
            if self.rows > rows_before {
                self.snapshot = Some(snapshot);
                return Some(Ok(chain.seal(frame).into()));
            }
        }
        let mut trailer = frame::begin(TRAILER, size_of::<u64>());
        trailer.extend(self.rows.to_le_bytes());
        Some(Ok(chain.seal(trailer).into()))
    }
}
