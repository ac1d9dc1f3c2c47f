//! Making a new store from a backup, over which nothing that the old store issued has power.

use std::path::Path;

use erelong_core::tables::Queue;
use erelong_core::{QueueId, Seq};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{BackupSize, file};
use crate::local::disk::dump::Builder;
use crate::local::disk::{OpenError, Space};
use crate::local::format::keys::{self, Address};
use crate::local::format::tally::Tally;
use crate::rows::page::SLOTS;

/// The old store may have gone on after the backup. Each queue skips from one to two times this many ids, which is
/// more than it can have given out since.
const SEQ_GAP: Seq = 1 << 43;
/// The same for the ids of queues, which are part of their messages' ids.
const QUEUE_GAP: QueueId = 1 << 19;
const SEQ_END: Seq = 1 << 56;

/// Builds a new store in `directory`, which must be missing or empty, from the backup in `file`. It blocks.
///
/// The store has a new id, and lease tokens and later message ids of the old one mean nothing to it. Every restore of
/// one file gives the same rows. A refusal changes nothing, and a crash leaves a whole store or none.
///
/// It tells `progress` the bytes done and the bytes in all, which are twice the file's: it verifies before it writes.
pub fn restore(
    file: impl AsRef<Path>,
    directory: impl AsRef<Path>,
    mut progress: impl FnMut(u64, u64),
) -> Result<BackupSize, OpenError> {
    let (file, directory) = (file.as_ref(), directory.as_ref());
    if let Some(name) = Builder::obstacle_in(directory)? {
        let directory = directory.display();
        return Err(OpenError::Refused(format!(
            "{directory} is not empty: it holds {name:?}; restore into a new directory, or move this one away"
        )));
    }
    let verified @ (_, seed) = file::read(file, |done, total| progress(done, 2 * total), |_, _, _| Ok(()))?;
    let renewal = Renewal { seed, file };
    let mut builder = Builder::begin(directory)?;
    let mut has_last_queue_id = false;
    let loaded = file::read(
        file,
        |done, total| progress(total + done, 2 * total),
        |space, key, value| {
            // The old cluster's members, and its place in its log, mean nothing to the new store.
            if is_at(&keys::log_place(), space, key) {
                return Ok(());
            }
            has_last_queue_id |= is_at(&keys::last_queue_id(), space, key);
            builder.put(space, key, renewal.of(space, key, value)?.as_deref().unwrap_or(value))
        },
    )?;
    if loaded != verified {
        return Err(OpenError::Refused(format!("{} changed during the restore; run it again", file.display())));
    }
    if !has_last_queue_id {
        let Address { space, key } = keys::last_queue_id();
        builder.put(space, &key, &renewal.last_queue_id(&[])?)?;
    }
    builder.finish().map(|()| loaded.0)
}

/// What changes in the rows. It all follows from the file, so that nodes restored apart agree.
struct Renewal<'a> {
    /// The file's checksum, so that restores of different backups skip to different ids.
    seed: u64,
    file: &'a Path,
}

impl Renewal<'_> {
    /// The new value of a row, if it gets one.
    fn of(&self, space: Space, key: &[u8], value: &[u8]) -> Result<Option<Vec<u8>>, OpenError> {
        if space != Space::Records {
            return Ok(None);
        }
        let unreadable = || OpenError::Refused(format!("{} holds a queue that cannot be read", self.file.display()));
        let id = keys::number(&key[1..]) as QueueId;
        Ok(if is_at(&keys::queue_definition(id), space, key) {
            let mut queue: Queue = serde_json::from_slice(value).map_err(|_| unreadable())?;
            queue.secret = xxh3_64_with_seed(&queue.secret.to_le_bytes(), self.seed);
            Some(serde_json::to_vec(&queue).expect("a queue has a JSON form"))
        } else if is_at(&keys::queue_tally(id), space, key) {
            let mut tally = Tally::decode(value).map_err(|_| unreadable())?;
            let next = (tally.next_seq.min(SEQ_END) + SEQ_GAP + self.seed % SEQ_GAP).next_multiple_of(SLOTS as Seq);
            tally.next_seq = Some(next).filter(|next| next + SEQ_GAP < SEQ_END).ok_or_else(|| self.out_of_ids())?;
            Some(tally.encode())
        } else if is_at(&keys::last_queue_id(), space, key) {
            Some(self.last_queue_id(value)?.into())
        } else {
            None
        })
    }

    fn last_queue_id(&self, old: &[u8]) -> Result<[u8; 4], OpenError> {
        let last = (keys::number(old) as QueueId).checked_add(QUEUE_GAP + self.seed as QueueId % QUEUE_GAP);
        last.filter(|&last| last < keys::QUEUE_ID_END - QUEUE_GAP)
            .map(QueueId::to_be_bytes)
            .ok_or_else(|| self.out_of_ids())
    }

    fn out_of_ids(&self) -> OpenError {
        let file = self.file.display();
        OpenError::Refused(format!("{file} comes from over a thousand restores in a row, which have used up its ids"))
    }
}

fn is_at(address: &Address, space: Space, key: &[u8]) -> bool {
    address.space == space && *address.key == *key
}
