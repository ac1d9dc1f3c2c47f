//! Tests against real files. Dropping a disk without closing it leaves what a killed process would.

mod batches;
mod cleaning;
mod damaged_files;
mod damaged_journals;
mod dumps;
mod opening;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::{Disk, DiskError, DiskOptions, OpenError, Slice, Snapshot, Space};

type Write = (Space, Slice, Option<Slice>);
type Rows = BTreeMap<(Space, Slice), Slice>;

/// A data directory in a temporary folder.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join("data").join(file)
    }

    fn try_open(&self) -> Result<Disk, OpenError> {
        Disk::open(&self.path(""), &DiskOptions::default())
    }

    fn open(&self) -> Disk {
        self.try_open().unwrap()
    }

    /// Every file but the ballast, with its bytes.
    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        walk(&self.path("")).into_iter().map(|file| (file.clone(), fs::read(file).unwrap())).collect()
    }

    /// Puts back exactly the files that `files` returned.
    fn restore(&self, files: &BTreeMap<PathBuf, Vec<u8>>) {
        walk(&self.path("")).into_iter().for_each(|file| fs::remove_file(file).unwrap());
        for (file, bytes) in files {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, bytes).unwrap();
        }
    }

    /// Expects a refusal that changes no file.
    #[track_caller]
    fn refusal(&self) -> OpenError {
        let before = self.files();
        let error = self.try_open().err().expect("the store should be refused");
        assert!(self.files() == before, "a file changed before the refusal: {error}");
        error
    }
}

fn walk(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .filter(|path| !path.ends_with("ballast"))
        .flat_map(|path| if path.is_dir() { walk(&path) } else { vec![path] })
        .collect()
}

fn put(space: Space, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Write {
    (space, key.as_ref().into(), Some(value.as_ref().into()))
}

fn delete(space: Space, key: impl AsRef<[u8]>) -> Write {
    (space, key.as_ref().into(), None)
}

/// A row in every space, with a value long enough for a blob file.
fn everywhere(key: &str) -> [Write; 5] {
    Space::ALL.map(|space| put(space, key, key.repeat(200 / key.len())))
}

fn try_rows(snapshot: &Snapshot) -> Result<Rows, DiskError> {
    let in_space =
        |space| snapshot.range(space, &[], &[0xFF; 32]).map(move |row| row.map(|(key, value)| ((space, key), value)));
    Space::ALL.into_iter().flat_map(in_space).collect()
}

fn rows(disk: &Disk) -> Rows {
    try_rows(&disk.snapshot()).unwrap()
}

fn flip(file: &Path, offset: u64, bit: u64) {
    let file = File::options().read(true).write(true).open(file).unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, offset).unwrap();
    file.write_all_at(&[byte[0] ^ (1 << bit)], offset).unwrap();
}

fn length(file: &Path) -> u64 {
    fs::metadata(file).unwrap().len()
}

#[track_caller]
fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_done() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}
