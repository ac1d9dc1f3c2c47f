//! The way in to this crate's private parsers, for `erelong-fuzz`. Each says whether it accepted its input.

use std::path::Path;

use bytes::Bytes;

pub use crate::cluster::link::count_frames;
use crate::local::disk::directory::FORMAT;
use crate::local::disk::identity::Identity;
use crate::local::disk::{Listing, Scan};
use crate::local::format::transcript::Transcript;
use crate::rows::chunk::{read_entry, take_entry};
use crate::rows::page::Page;

/// Reads a page, and panics unless it is the same once it has been written again.
pub fn page(row: &[u8]) -> bool {
    let (Ok(page), mut again) = (Page::decode(row), Vec::new()) else { return false };
    page.encode(&mut again);
    assert_eq!(Page::decode(&again).unwrap(), page);
    true
}

/// Reads every body in a chunk.
pub fn chunk(row: &[u8]) -> bool {
    let chunk = Bytes::copy_from_slice(row);
    let mut entries = &chunk[..];
    while !entries.is_empty() {
        if take_entry(&mut entries).and_then(|entry| read_entry(&chunk, entry)).is_err() {
            return false;
        }
    }
    true
}

/// Reads every step of a round.
pub fn round(entry: &[u8]) -> bool {
    Transcript::read(&Bytes::copy_from_slice(entry)).is_ok_and(|mut steps| steps.all(|step| step.is_ok()))
}

/// Reads the end of a Raft log, and accepts it if none of it is torn.
pub fn log_records(bytes: &[u8]) -> bool {
    crate::cluster::whole_records(bytes) == Some(bytes)
}

/// Scans the journals in `folder`, and accepts them if they hold a write.
pub fn journals(folder: &Path, salt: &[u8; 16]) -> bool {
    let scan = Listing::read(folder).and_then(|listing| Scan::run(folder, &listing, salt, &[0; _]));
    scan.is_ok_and(|scan| scan.bytes() > 0)
}

/// Reads a store's identity record.
pub fn identity(file: &Path) -> bool {
    Identity::read(file, &FORMAT).is_ok()
}
