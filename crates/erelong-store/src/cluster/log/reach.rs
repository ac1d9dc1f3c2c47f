//! How far the log is known to have been synced.
//!
//! raft-log opens without complaint if its newest chunk is deleted or cut short. A node that forgot those entries
//! could elect a leader that lacks them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use super::tail::Tail;
use crate::OpenError;
use crate::local::disk::identity::write_whole;

const FILE: &str = "reach";

/// An offset in the log and its complement. It needs no sync: a mark that lags only asks less of the next start.
pub(in crate::cluster) struct Reach {
    file: File,
    synced: AtomicU64,
    /// Where the chunks ended at the start, which may be past the mark.
    found: u64,
}

impl Reach {
    pub fn create(folder: &Path) -> io::Result<()> {
        write_whole(&folder.join(FILE), encode(0).as_flattened())
    }

    /// Leaves the chunks with nothing but whole, synced records past the mark, unless they are damaged.
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        let (path, chunks, synced) = (folder.join(FILE), folder.join(super::CHUNKS), Self::check(folder)?);
        Tail::of(&chunks)
            .and_then(|tail| tail.map_or(Ok(()), |tail| tail.settle(synced)))
            .map_err(OpenError::io(&chunks))?;
        let file = File::options().write(true).open(&path).map_err(OpenError::required(&path))?;
        Ok(Self { file, synced: synced.into(), found: end_of_chunks(&chunks).map_err(OpenError::required(&chunks))? })
    }

    pub fn note(&self, offset: u64) {
        if self.synced.fetch_max(offset, Ordering::Relaxed) < offset {
            _ = self.file.write_all_at(encode(offset).as_flattened(), 0);
        }
    }

    /// What no crash can take away, and so what other nodes may hold this one to.
    pub fn synced(&self) -> u64 {
        self.synced.load(Ordering::Relaxed)
    }

    pub fn covers(&self, offset: u64) -> bool {
        offset <= self.synced().max(self.found)
    }

    /// Makes every later start ask for `offset`, which the log has lost.
    pub fn insist_on(&self, offset: u64) {
        self.note(offset);
        _ = self.file.sync_data();
    }

    /// Checks that the chunks reach the mark, and returns it. It changes nothing.
    pub fn check(folder: &Path) -> Result<u64, OpenError> {
        let file = folder.join(FILE);
        let bytes = fs::read(&file).map_err(OpenError::required(&file))?;
        let reach = bytes.first_chunk().map(|offset| u64::from_le_bytes(*offset));
        let reach = reach
            .filter(|&reach| encode(reach).as_flattened() == bytes)
            .ok_or_else(|| OpenError::damaged(&file, "it fails its check"))?;
        let chunks = folder.join(super::CHUNKS);
        let end = end_of_chunks(&chunks).map_err(OpenError::required(&chunks))?;
        if end < reach {
            return Err(OpenError::damaged(&chunks, format!("it ends at offset {end}, but was synced up to {reach}")));
        }
        Ok(reach)
    }
}

fn encode(offset: u64) -> [[u8; 8]; 2] {
    [offset, !offset].map(u64::to_le_bytes)
}

fn end_of_chunks(folder: &Path) -> io::Result<u64> {
    Ok(Tail::of(folder)?.map_or(0, |tail| tail.end))
}
