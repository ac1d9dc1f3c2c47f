//! The read-only check of the journals that comes before fjall sees them.
//!
//! fjall takes most damage for the end of the journal and truncates there. Here a batch counts as
//! torn only if no later batch was begun: the writer begins one only after it has synced the last.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::batch::{self, WITNESS_OFFSET};
use super::files::{Listing, journal_path};
use super::witness::{Tips, Witness};
use crate::local::disk::OpenError;

const READ_BYTES: usize = 256 << 10;

/// What the journals hold, once they have passed every check.
pub struct Scan {
    pub tips: Tips,
    pub deleted_bodies: bool,
    journals: Vec<Journal>,
}

struct Journal {
    id: u64,
    path: PathBuf,
    /// The last sound batch. It is empty if there is none.
    last: Range<u64>,
}

impl Scan {
    /// Checks that the journals carry on from the tables, whose tips are `flushed`, with no gap.
    pub fn run(folder: &Path, listing: &Listing, salt: &[u8; 16], flushed: &Tips) -> Result<Self, OpenError> {
        let mut scan = Self { tips: *flushed, deleted_bodies: false, journals: Vec::new() };
        for &id in &listing.ids {
            scan.read_journal(folder, id, salt, flushed)?;
        }
        // Only the journal of the last sound batch, and those after it, can hide a later one.
        let from = scan.journals.iter().rposition(Journal::has_batches).unwrap_or(0);
        let newest_seqno = if scan.last_written().is_some() { scan.tips.into_iter().max().unwrap_or(0) } else { 0 };
        let mut begun = None;
        for journal in &scan.journals[from..] {
            for offset in begun_batches(journal, salt, newest_seqno).map_err(OpenError::io(&journal.path))? {
                if begun.is_some() || offset > journal.last.end {
                    let damaged: &Journal = begun.unwrap_or(journal);
                    return Err(
                        damaged.damage(damaged.last.end, "the write there is unreadable, and later writes follow it")
                    );
                }
                begun = Some(journal);
            }
        }
        if let Some(journal) =
            scan.journals.iter().find(|journal| Some(journal.id) == listing.begun && !journal.has_batches())
        {
            return Err(journal.damage(0, "it has lost all its writes"));
        }
        if let Some(journal) = scan.last_written()
            && flushed.iter().zip(&scan.tips).any(|(flushed, journaled)| flushed > journaled)
        {
            return Err(journal.damage(journal.last.end, "it ends there, but the tables hold later writes"));
        }
        Ok(scan)
    }

    /// The bytes that the next start would replay.
    pub fn bytes(&self) -> u64 {
        self.journals.iter().map(|journal| journal.last.end).sum()
    }

    /// Drops a torn last write and the unused space after it.
    pub fn cut_tail(&self) -> Result<(), OpenError> {
        let last_written = self.last_written().map(|journal| journal.id);
        self.journals
            .iter()
            .try_for_each(|journal| journal.cut(Some(journal.id) == last_written).map_err(OpenError::io(&journal.path)))
    }

    fn last_written(&self) -> Option<&Journal> {
        self.journals.iter().rfind(|journal| journal.has_batches())
    }

    fn read_journal(&mut self, folder: &Path, id: u64, salt: &[u8; 16], flushed: &Tips) -> Result<(), OpenError> {
        let path = journal_path(folder, id);
        let mut reader = BufReader::with_capacity(READ_BYTES, File::open(&path).map_err(OpenError::io(&path))?);
        let mut journal = Journal { id, path: path.clone(), last: 0..0 };
        while let Some(batch) = batch::read(&mut reader, salt).map_err(OpenError::io(&path))? {
            let before = batch.witness.tips;
            let missing = || OpenError::Missing { file: journal_path(folder, id.saturating_sub(1)) };
            match (journal.has_batches(), self.last_written()) {
                (false, None) if before.iter().zip(flushed).all(|(needed, flushed)| needed <= flushed) => {}
                _ if before == self.tips => {}
                (true, _) => return Err(journal.damage(journal.last.start, "the write there is out of sequence")),
                (false, _) => {
                    return Err(match self.journals.last() {
                        Some(older) if older.id + 1 == id => {
                            older.damage(older.last.end, "its writes end there, short of the next journal's")
                        }
                        _ => missing(),
                    });
                }
            }
            self.tips = std::array::from_fn(|space| if batch.wrote[space] { batch.seqno } else { before[space] });
            self.deleted_bodies |= batch.deleted_bodies;
            journal.last = journal.last.end..journal.last.end + batch.bytes;
        }
        self.journals.push(journal);
        Ok(())
    }
}

impl Journal {
    fn has_batches(&self) -> bool {
        !self.last.is_empty()
    }

    fn damage(&self, offset: u64, cause: &str) -> OpenError {
        OpenError::Damaged { file: self.path.clone(), offset: Some(offset), cause: cause.to_owned() }
    }

    fn cut(&self, holds_last_write: bool) -> io::Result<()> {
        let file = File::options().read(true).write(true).open(&self.path)?;
        file.set_len(self.last.end)?;
        if holds_last_write {
            // If its sync failed, the last write may be in the page cache alone, marked as clean.
            // Writing it again keeps new writes from landing after a hole.
            let mut bytes = vec![0; (self.last.end - self.last.start) as usize];
            file.read_exact_at(&mut bytes, self.last.start)?;
            file.write_all_at(&bytes, self.last.start)?;
        }
        file.sync_all()
    }
}

/// The offsets of the first two batches begun after the journal's sound ones, found by their
/// witnesses. A payload that holds a copy of this journal has only witnesses from the past.
fn begun_batches(journal: &Journal, salt: &[u8; 16], newest_seqno: u64) -> io::Result<Vec<u64>> {
    static UNUSED: [u8; READ_BYTES] = [0; READ_BYTES];
    let mut file = File::open(&journal.path)?;
    let (mut offsets, mut window) = (Vec::new(), Vec::with_capacity(READ_BYTES));
    let mut position = journal.last.end + WITNESS_OFFSET;
    loop {
        // fjall makes a new journal 64 MiB long, and reading that hole would fill the page cache with zeros.
        match rustix::fs::seek(&file, rustix::fs::SeekFrom::Data(position)) {
            Ok(data) => position = position.max(data.saturating_sub(Witness::BYTES as u64)),
            Err(Errno::NXIO) => return Ok(offsets),
            Err(cause) => return Err(cause.into()),
        }
        window.clear();
        file.seek(SeekFrom::Start(position))?;
        file.by_ref().take(READ_BYTES as u64).read_to_end(&mut window)?;
        if window != UNUSED[..window.len()] {
            let found = window.array_windows().zip(position..).filter(|(bytes, _)| {
                bytes[0] == salt[0] && bytes.starts_with(salt) && Witness::decode(bytes).floor > newest_seqno
            });
            offsets.extend(found.map(|(_, offset)| offset - WITNESS_OFFSET).take(2));
        }
        if window.len() < READ_BYTES || offsets.len() >= 2 {
            return Ok(offsets);
        }
        position += (READ_BYTES - Witness::BYTES + 1) as u64;
    }
}
