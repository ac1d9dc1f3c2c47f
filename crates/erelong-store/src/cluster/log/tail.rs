//! The end of the log as a crash left it.
//!
//! raft-log refuses a last write that is garbled, and takes one that is whole for synced, which it may not be.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use raft_log::codeq::Decode;
use raft_log::{RaftLogRecord, chunked_wal};

use super::Stored;

/// The newest chunk that holds anything. Those before it were synced before it was written to.
pub(super) struct Tail {
    path: PathBuf,
    start: u64,
    pub end: u64,
}

impl Tail {
    /// A chunk is named for the offset at which it starts.
    pub fn of(chunks: &Path) -> io::Result<Option<Self>> {
        let mut newest = None::<Self>;
        for entry in chunks.read_dir()? {
            let entry = entry?;
            if let Ok(start) = chunked_wal::Config::parse_chunk_file_name(&entry.file_name().to_string_lossy())
                && newest.as_ref().is_none_or(|newest| newest.start < start)
                && let length @ 1.. = entry.metadata()?.len()
            {
                newest = Some(Self { path: entry.path(), start, end: start.saturating_add(length) });
            }
        }
        Ok(newest)
    }

    /// Drops a torn write, and syncs the rest of what lies past `synced`. Damage is left for raft-log to refuse.
    pub fn settle(&self, synced: u64) -> io::Result<()> {
        let (mut file, mut bytes) = (File::options().read(true).write(true).open(&self.path)?, Vec::new());
        let from = file.seek(SeekFrom::Start(synced.saturating_sub(self.start)))?;
        file.read_to_end(&mut bytes)?;
        let Some(whole) = whole_records(&bytes).filter(|_| !bytes.is_empty()) else { return Ok(()) };
        file.set_len(from + whole.len() as u64)?;
        // After a failed sync these may be in the page cache alone, marked as clean, and a second sync would skip them.
        file.write_all_at(whole, from)?;
        file.sync_all()
    }
}

/// `bytes` without a torn write at their end, or `None` if a sound record follows an unreadable one.
pub(crate) fn whole_records(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes;
    loop {
        let (whole, unread) = bytes.split_at(bytes.len() - rest.len());
        match RaftLogRecord::<Stored>::decode(&mut rest) {
            Ok(_) => {}
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => return Some(whole),
            Err(_) => {
                let is_record = |offset| RaftLogRecord::<Stored>::decode(&unread[offset..]).is_ok();
                return (!(1..unread.len()).any(is_record)).then_some(whole);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use raft_log::codeq::Encode;
    use raft_log::{RaftLogAction, WALRecord};

    use super::*;
    use crate::cluster::log::Coded;
    use crate::cluster::types::Vote;

    fn record() -> Vec<u8> {
        let (vote, mut bytes) = (RaftLogAction::SaveVote(Coded(Vote::new(1, 2))), Vec::new());
        let vote: RaftLogRecord<Stored> = WALRecord::Action(vote);
        vote.encode(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn a_flip_in_any_byte_of_a_record_tears_it_only_if_it_is_the_last() {
        let sound = record();
        for offset in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[offset] ^= 1 << (offset % 8);

            assert_eq!(whole_records(&[&sound[..], &flipped].concat()), Some(&sound[..]), "{offset}");
            assert_eq!(whole_records(&[&sound[..], &sound[..offset]].concat()), Some(&sound[..]), "{offset}");
            assert_eq!(whole_records(&[&flipped[..], &sound].concat()), None, "{offset}");
        }
    }
}
