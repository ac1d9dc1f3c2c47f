//! How far the other nodes' logs were seen to reach.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::types::LogIdentity;

const FILE: &str = "witness";

pub(in crate::cluster) type Marks = BTreeMap<LogIdentity, u64>;

/// A log's identity, an offset in it, and a checksum of both.
type Record = [u8; 32];

/// The file needs no sync, and a torn record is left out: a witness that forgets only accuses less.
pub(in crate::cluster) struct Witness {
    file: File,
    marks: Mutex<Marks>,
}

impl Witness {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(folder.join(FILE))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self { file, marks: Mutex::new(bytes.as_chunks().0.iter().filter_map(decode).collect()) })
    }

    pub fn marks(&self) -> Marks {
        self.marks.lock().clone()
    }

    pub fn note(&self, log: LogIdentity, reach: u64) {
        let mut marks = self.marks.lock();
        let mark = marks.entry(log).or_default();
        *mark = reach.max(*mark);
    }

    /// It may block.
    pub fn save(&self, marks: &Marks) {
        _ = self.file.write_all_at(Vec::from_iter(marks.iter().map(encode)).as_flattened(), 0);
    }
}

fn encode((log, reach): (&LogIdentity, &u64)) -> Record {
    let mut record = Record::default();
    record[..16].copy_from_slice(log);
    record[16..24].copy_from_slice(&reach.to_le_bytes());
    let checksum = xxh3_64(&record[..24]);
    record[24..].copy_from_slice(&checksum.to_le_bytes());
    record
}

fn decode(record: &Record) -> Option<(LogIdentity, u64)> {
    let (log, rest) = record.split_first_chunk()?;
    let reach = u64::from_le_bytes(*rest.first_chunk()?);
    (encode((log, &reach)) == *record).then_some((*log, reach))
}
