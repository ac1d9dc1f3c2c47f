//! All the rows of a snapshot as one stream, for backups and for bringing a replica up to date.
//!
//! [`Snapshot::dump`] makes the stream and a [`Loader`] builds a store from it. Each holds a frame or so, whatever
//! the size of the store. `docs/storage-format.md` gives the bytes.

mod frame;
mod load;
mod read;
mod write;

pub(crate) use self::frame::MAGIC;
#[cfg_attr(not(feature = "cluster"), allow(unused_imports, reason = "only a cluster loads a stream"))]
pub(crate) use self::load::{Builder, Loader};
pub(crate) use self::read::{Decoder, DumpError};
pub(super) use self::write::Dumps;
use super::{DiskError, Slice, Snapshot, Space};

#[cfg(any(test, feature = "cluster"))]
impl write::Dump {
    /// A hash of all the rows. It does not depend on how they were batched, flushed or compacted, so it is equal on
    /// replicas.
    pub fn hash(self) -> Result<u128, DiskError> {
        let mut hash = xxhash_rust::xxh3::Xxh3Default::new();
        for frame in self {
            hash.update(&frame?);
        }
        Ok(hash.digest128())
    }
}

impl Snapshot {
    /// The rows of `space` from the key `from` to its end.
    pub fn rows_from(
        &self,
        space: Space,
        from: &[u8],
    ) -> impl Iterator<Item = Result<(Slice, Slice), DiskError>> + use<> {
        self.range(space, from, &super::journal::WITNESS_KEY)
    }
}
