//! All the rows of a snapshot as one stream, for backups and for bringing a replica up to date.
//!
//! [`Snapshot::dump`] makes the stream and a [`Loader`] builds a store from it. Each holds a frame or so, whatever
//! the size of the store. `docs/storage-format.md` gives the bytes.

mod frame;
mod load;
mod read;
mod write;

use xxhash_rust::xxh3::Xxh3Default;

pub(crate) use self::frame::MAGIC;
pub(crate) use self::load::{Builder, Loader};
pub(crate) use self::read::{Decoder, DumpError};
pub(super) use self::write::Dumps;
use super::{DiskError, Slice, Snapshot, Space};

impl Snapshot {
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
