//! Real stored bytes to start from: those of the newest samples. `docs/storage-format.md` gives the layouts.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/samples");

pub const BACKUP_HEADER_BYTES: usize = 36;
pub const BODIES: u8 = 0;
pub const PAGES: u8 = 1;
const TRAILER: u8 = 0xFF;

/// A keyspace, a key and a value.
pub type Row = (u8, Vec<u8>, Vec<u8>);

pub fn unpack(kind: &str) -> TempDir {
    let formats = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let newest =
        formats.max_by_key(|name| Vec::from_iter(name.split('.').map(|number| number.parse::<u32>().unwrap())));
    let (archive, folder) = (format!("{FOLDER}/{}/{kind}.tar.gz", newest.unwrap()), TempDir::new().unwrap());
    assert!(Command::new("tar").args(["-xzf", &archive]).current_dir(&folder).status().unwrap().success());
    folder
}

pub fn file(kind: &str, name: &str) -> Vec<u8> {
    fs::read(unpack(kind).path().join(name)).unwrap()
}

pub fn raft_log() -> Vec<u8> {
    file("cluster", "node-1/log/chunks/r-00_000_000_000_000_000_000.wal")
}

/// Our values in a Raft log, each of which follows its length and the complement of that.
pub fn log_values(log: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..log.len()).filter_map(|offset| {
        let length = length_at(log, offset)?;
        (length_at(log, offset + 4)? == !(length as u32) as usize).then(|| log[offset + 8..].get(..length))?
    })
}

pub fn length_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

/// The header and the rows of the backup.
pub fn backup() -> (Vec<u8>, Vec<Row>) {
    let (bytes, mut rows) = (file("backup", "backup"), Vec::new());
    let (header, mut rest) = bytes.split_at(BACKUP_HEADER_BYTES);
    while rest[0] != TRAILER {
        let (space, length) = (rest[0], length_at(rest, 1).unwrap());
        let mut frame = &rest.split_off(..5 + length + 8).unwrap()[5..5 + length];
        while let Some(&[low, high, ..]) = frame.first_chunk::<6>() {
            let lengths = [6, u16::from_le_bytes([low, high]).into(), length_at(frame, 2).unwrap()];
            let [_, key, value] = lengths.map(|length| frame.split_off(..length).unwrap().to_vec());
            rows.push((space, key, value));
        }
    }
    (header.into(), rows)
}

/// A backup of `rows`, a frame each, whose checksums are yet to be filled in.
pub fn unsealed_backup(header: &[u8], rows: &[Row]) -> Vec<u8> {
    let frame =
        |space: u8, content: &[u8]| [&[space][..], &(content.len() as u32).to_le_bytes(), content, &[0; 8]].concat();
    let frames = rows.iter().flat_map(|(space, key, value)| {
        frame(
            *space,
            &[&(key.len() as u16).to_le_bytes()[..], &(value.len() as u32).to_le_bytes(), key, value].concat(),
        )
    });
    header.iter().copied().chain(frames).chain(frame(TRAILER, &(rows.len() as u64).to_le_bytes())).collect()
}
