//! A server's files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Server;

/// Every file in a data directory but the ballast, with its bytes.
#[derive(PartialEq)]
pub struct Image(pub BTreeMap<PathBuf, Vec<u8>>);

impl Image {
    pub fn of(server: &Server) -> Self {
        Self(walk(&server.data()).into_iter().map(|file| (file.clone(), fs::read(file).unwrap())).collect())
    }

    /// Kills the server and puts back exactly these files.
    pub fn restore(&self, server: &mut Server) {
        server.kill();
        walk(&server.data()).into_iter().for_each(|file| fs::remove_file(file).unwrap());
        self.0.iter().for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    }
}

pub fn walk(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let entries = entries.filter(|path| !path.ends_with("ballast"));
    entries.flat_map(|path| if path.is_dir() { walk(&path) } else { vec![path] }).collect()
}

pub fn edit(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

/// The bit is within a journal's first write, a table's first block and a blob's payload.
pub fn flip_a_bit(file: &Path) {
    edit(file, |bytes| {
        let offset = (bytes.len() / 2).min(90);
        if let Some(byte) = bytes.get_mut(offset) {
            *byte ^= 4;
        }
    });
}

/// The end of a file's path, which an error must name however it spells the directory.
pub fn name_within(server: &Server, file: &Path) -> String {
    file.strip_prefix(server.data()).unwrap().display().to_string()
}

/// Expects a start that fails and changes no file, and returns what it logged.
#[track_caller]
pub fn refusal(server: &mut Server) -> String {
    let before = Image::of(server);
    assert!(!server.try_restart(), "the server started");
    assert!(server.wait().code().is_some_and(|code| code != 0), "the server crashed or reported success");
    assert!(Image::of(server) == before, "a file changed before the refusal");
    server.stderr()
}
