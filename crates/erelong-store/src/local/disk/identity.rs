//! The identity record: a small file that says what a store is, read before anything else.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::OpenError;
use super::fields::field_at;

const RECORD_BYTES: usize = 56;

/// What this release writes, and the only values it reads, for one kind of store.
pub(crate) struct Format {
    pub magic: [u8; 8],
    pub epoch: u32,
    pub reader_contract: u32,
}

/// What sets one store apart from all others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Identity {
    pub store_id: [u8; 16],
    /// Marks the store's own writes in a log. It is never shown, so no payload can imitate them.
    pub salt: [u8; 16],
}

impl Identity {
    pub fn random() -> io::Result<Self> {
        let mut identity = Self { store_id: [0; 16], salt: [0; 16] };
        getrandom::fill(&mut identity.store_id).map_err(io::Error::other)?;
        getrandom::fill(&mut identity.salt).map_err(io::Error::other)?;
        Ok(identity)
    }

    /// Reads and checks the record, changing nothing.
    pub fn read(file: &Path, format: &Format) -> Result<Self, OpenError> {
        let mut record = Vec::new();
        File::open(file)
            .and_then(|opened| opened.take(4096).read_to_end(&mut record))
            .map_err(OpenError::required(file))?;
        if !record.starts_with(&format.magic) {
            return Err(OpenError::Foreign { file: file.to_owned() });
        }
        // Another format may have another length and checksum, so these two come first.
        for (field, offset, known) in
            [("format epoch", 8, format.epoch), ("reader contract", 12, format.reader_contract)]
        {
            let found = field_at(&record, offset).map_or(0, u32::from_le_bytes);
            if found != known {
                return Err(OpenError::Format { file: file.to_owned(), field, found, known });
            }
        }
        field_at(&record, 16)
            .zip(field_at(&record, 32))
            .map(|(store_id, salt)| Self { store_id, salt })
            .filter(|identity| identity.store_id != [0; 16] && identity.encode(format) == record)
            .ok_or_else(|| OpenError::damaged(file, "its checksum does not match"))
    }

    pub fn write(&self, file: &Path, format: &Format) -> io::Result<()> {
        write_whole(file, &self.encode(format))
    }

    fn encode(&self, format: &Format) -> Vec<u8> {
        let mut record = Vec::with_capacity(RECORD_BYTES);
        record.extend(format.magic);
        record.extend(format.epoch.to_le_bytes());
        record.extend(format.reader_contract.to_le_bytes());
        record.extend(self.store_id);
        record.extend(self.salt);
        record.extend(xxh3_64(&record).to_le_bytes());
        record
    }
}

/// Writes a small file so that a crash leaves all of it or none.
pub(crate) fn write_whole(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = file.with_added_extension("new");
    let mut opened = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    opened.write_all(bytes)?;
    opened.sync_all()?;
    fs::rename(&draft, file)?;
    super::directory::sync_parent(file)
}
