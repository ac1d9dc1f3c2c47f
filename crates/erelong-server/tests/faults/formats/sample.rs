//! A sample: a folder of stored data with its notes, kept as an archive under `tests/samples`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use erelong_testbed::run;
use tempfile::TempDir;

use super::story::Notes;
use crate::support::Server;

const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/samples");
const ARCHIVE_BYTES_MAX: u64 = 64 << 10;

pub struct Sample(TempDir);

impl Sample {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn notes(&self) -> Notes {
        serde_json::from_slice(&fs::read(self.path("notes.json")).unwrap()).unwrap()
    }

    /// A copy of the sample of this kind from each format that there has been.
    pub fn all_kept(kind: &str) -> Vec<Self> {
        let formats = Vec::from_iter(fs::read_dir(KEPT).unwrap().map(|entry| entry.unwrap().path()));
        let current = Path::new(KEPT).join(current_format());
        assert!(formats.contains(&current), "this format has no samples; run scripts/make-samples");
        formats.iter().map(|format| Self::unpack(&format.join(format!("{kind}.tar.gz")))).collect()
    }

    /// Packs it, keeps the archive if `scripts/make-samples` asks for that, and returns what the archive holds.
    pub fn pack(self, kind: &str, notes: &Notes) -> Self {
        fs::write(self.path("notes.json"), serde_json::to_vec(notes).unwrap()).unwrap();
        let outside = TempDir::new().unwrap();
        let archive = outside.path().join(format!("{kind}.tar.gz"));
        let anonymous = ["--owner=0", "--group=0", "--numeric-owner", "--mtime=@0", "--sort=name", "--exclude=ballast"];
        run(Command::new("tar").args(anonymous).arg("-czSf").arg(&archive).arg(".").current_dir(&self.0));

        assert!(fs::metadata(&archive).unwrap().len() < ARCHIVE_BYTES_MAX);
        let content = run(Command::new("tar").arg("-xzOf").arg(&archive));
        for place in [self.0.path().parent().unwrap().join(".tmp"), env!("CARGO_MANIFEST_DIR").into()] {
            assert!(!content.contains(place.to_str().unwrap()), "the sample holds a path of this machine");
        }
        if std::env::var_os("ERELONG_KEEP_SAMPLES").is_some() {
            let folder = Path::new(KEPT).join(current_format());
            fs::create_dir_all(&folder).unwrap();
            fs::copy(&archive, folder.join(archive.file_name().unwrap())).unwrap();
        }
        Self::unpack(&archive)
    }

    fn unpack(archive: &Path) -> Self {
        println!("opening {}", archive.display());
        let sample = Self::new();
        run(Command::new("tar").args(["--no-same-owner", "-xzf"]).arg(archive).current_dir(&sample.0));
        sample
    }
}

/// The format epoch and the reader contract in the identity record of a new store.
fn current_format() -> String {
    let server = Server::start();
    let record = fs::read(server.data().join("identity")).unwrap();
    let [epoch, contract] = [8, 12].map(|offset| u32::from_le_bytes(*record[offset..].first_chunk().unwrap()));
    format!("{epoch}.{contract}")
}
