//! fjall's journals: written so that damage shows, and checked before fjall replays them.

mod batch;
mod files;
mod scan;
mod witness;

use fjall::{AbstractTree, PersistMode, Slice};

pub use self::files::{Listing, retire};
pub use self::scan::Scan;
pub use self::witness::{Tips, WITNESS_KEY};
use self::{files::Newest, witness::Witness};
use super::Space;
use super::directory::Directory;
use super::engine::Engine;

/// Appends batches to the newest journal.
pub struct Journal {
    salt: [u8; 16],
    tips: Tips,
    newest: Newest,
    /// About how much the newest journal holds.
    pub bytes: u64,
}

impl Journal {
    pub fn new(directory: &Directory, listing: &Listing, scan: &Scan) -> Self {
        let newest = Newest::new(&directory.folder, listing);
        Self { salt: directory.identity.salt, tips: scan.tips, newest, bytes: scan.bytes() }
    }

    /// Writes and syncs one batch, then makes it visible.
    pub fn append(
        &mut self,
        engine: &Engine,
        writes: impl Iterator<Item = (Space, Slice, Option<Slice>)>,
    ) -> fjall::Result<()> {
        self.begin(engine)?;
        self.write(engine, writes)
    }

    /// Notices that fjall has sealed the journal and started another, and says whether it has.
    pub fn follow_rotation(&mut self, engine: &Engine) -> fjall::Result<bool> {
        let rotated = self.newest.has_rotated();
        if rotated {
            self.bytes = 0;
            self.begin(engine)?;
        }
        Ok(rotated)
    }

    /// Whether the tables hold every batch, so that the journals can go.
    pub fn is_flushed(&self, engine: &Engine) -> bool {
        self.tips == Space::ALL.map(|space| engine.keyspace(space).tree.get_highest_persisted_seqno().unwrap_or(0))
    }

    /// Starts a journal with a bare witness, which vouches for the journals before it.
    fn begin(&mut self, engine: &Engine) -> fjall::Result<()> {
        if !self.newest.is_begun() {
            self.write(engine, std::iter::empty())?;
            // If fjall created the file and then failed to move to it, the batch went to the old one.
            if !self.newest.is_written()? {
                return Err(fjall::Error::Poisoned);
            }
            self.newest.mark_begun()?;
        }
        Ok(())
    }

    fn write(
        &mut self,
        engine: &Engine,
        writes: impl Iterator<Item = (Space, Slice, Option<Slice>)>,
    ) -> fjall::Result<()> {
        let rows = writes.size_hint().0 + Space::ALL.len();
        // A sync after the commit would come too late: readers would already see the rows.
        let mut batch = fjall::OwnedWriteBatch::with_capacity(engine.database.clone(), rows)
            .durability(Some(PersistMode::SyncData));
        let records = engine.keyspace(Space::Records);
        let witness = Witness { salt: self.salt, floor: engine.database.seqno(), tips: self.tips };
        batch.insert(records, WITNESS_KEY, witness.encode());
        self.bytes += batch::WITNESS_OFFSET + Witness::BYTES as u64;

        let mut wrote = Space::ALL.map(|space| space == Space::Records);
        for (space, key, value) in writes {
            assert!(*key != WITNESS_KEY, "the witness's key is reserved");
            let keyspace = engine.keyspace(space);
            if !std::mem::replace(&mut wrote[space as usize], true) {
                batch.insert(keyspace, WITNESS_KEY, Slice::empty());
            }
            self.bytes += (batch::ROW_HEADER_BYTES + key.len() + value.as_ref().map_or(0, |value| value.len())) as u64;
            match value {
                Some(value) => batch.insert(keyspace, key, value),
                None => batch.remove(keyspace, key),
            }
        }
        batch.commit()?;

        let seqno = records.tree.get_highest_memtable_seqno().or_else(|| records.tree.get_highest_persisted_seqno());
        let seqno = seqno.expect("the witness was just written");
        self.tips = std::array::from_fn(|space| if wrote[space] { seqno } else { self.tips[space] });
        Ok(())
    }
}
