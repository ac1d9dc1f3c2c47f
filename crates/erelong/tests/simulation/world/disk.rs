//! Real files in memory, with syncs of the log that take simulated time and that a crash cuts short.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::time;
use crate::history::Micros;
use crate::story;

type Sync = Box<dyn FnOnce() -> io::Result<()> + Send>;

/// The syncs that were asked for. Until one is done, the log keeps its bytes in memory.
#[derive(Default)]
pub(super) struct Disk(Mutex<VecDeque<Sync>>);

impl Disk {
    pub fn sync_after(&'static self, delay: Micros, sync: Sync) {
        self.0.lock().push_back(sync);
        tokio::spawn(async move {
            time::sleep(delay).await;
            self.sync_oldest();
        });
    }

    fn sync_oldest(&self) {
        let sync = self.0.lock().pop_front();
        sync.expect("each sync has one turn")().unwrap();
    }

    /// Leaves in `directory` what a power cut would: of the write under way, nothing or any first part.
    pub fn cut_power(&self, directory: &Path) {
        if self.0.lock().is_empty() {
            return;
        }
        if fastrand::bool() {
            return story::tell("a write to the log was not synced, and is gone");
        }
        let (chunks, mark) = (directory.join("log/chunks"), directory.join("log/reach"));
        let (before, marked) = (lengths(&chunks), fs::read(&mark).unwrap());
        self.sync_oldest();
        let after = lengths(&chunks);
        // The log removes a chunk only after a sync.
        if before.keys().eq(after.keys()) {
            for (chunk, synced) in before {
                let kept = fastrand::u64(synced..=after[&chunk]);
                File::options().write(true).open(chunk).unwrap().set_len(kept).unwrap();
            }
            fs::write(mark, marked).unwrap();
            story::tell("a write to the log was not synced, and is torn");
        }
    }
}

fn lengths(folder: &Path) -> BTreeMap<PathBuf, u64> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.path(), entry.metadata().unwrap().len())).collect()
}

/// A crashed node still holds the locks on its folders and lock files, so the next start gets all else in new folders.
pub(super) fn move_files(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let new = to.join(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            move_files(&entry.path(), &new);
        } else if entry.file_name().eq_ignore_ascii_case("lock") {
            File::create(new).unwrap();
        } else {
            fs::rename(entry.path(), new).unwrap();
        }
    }
}
