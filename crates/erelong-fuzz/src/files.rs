//! Files and frames, which have checksums or signatures. Each `seal` makes those match, so that a change gets past them.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Target;
use crate::samples::{self, BACKUP_HEADER_BYTES, length_at};

/// Writes each input to a file of this name, and gives `accepts` the path.
fn in_a_file(name: &'static str, accepts: impl Fn(&Path, &[u8]) -> bool) -> impl Fn(&[u8]) -> bool {
    let folder = TempDir::new().unwrap();
    move |input| {
        let file = folder.path().join(name);
        fs::write(&file, input).unwrap();
        accepts(&file, input)
    }
}

pub fn identity() -> Target {
    let seal = |record: &mut [u8]| {
        if let Some((content, checksum)) = record.split_last_chunk_mut() {
            *checksum = xxh3_64(content).to_le_bytes();
        }
    };
    let accepts = in_a_file("identity", |file, _| erelong::fuzz::identity(file));
    Target::sealed([samples::file("node", "data/identity")], seal, accepts)
}

/// A write in a journal is 13 bytes, its rows, the byte 3, the checksum of its rows, and this.
const END_OF_A_WRITE: &[u8] = b"FJL\x03";
/// Where the store's salt is in the first write.
const SALT_OFFSET: usize = 50;

fn ends_of_writes(journal: &[u8]) -> Vec<usize> {
    journal.windows(4).zip(4..).filter(|(bytes, _)| *bytes == END_OF_A_WRITE).map(|(_, end)| end).collect()
}

pub fn journal() -> Target {
    let seal = |journal: &mut [u8]| {
        let mut start = 0;
        for end in ends_of_writes(journal) {
            if let Some(rows) = journal.get(start + 13..end.saturating_sub(13)) {
                let checksum = xxh3_64(rows).to_le_bytes();
                journal[end - 12..end - 4].copy_from_slice(&checksum);
            }
            start = end;
        }
    };
    let whole = samples::file("cluster", "node-1/state/fjall/0.jnl");
    let seeds = ends_of_writes(&whole).into_iter().take_while(|end| *end < 4000).map(|end| &whole[..end]);
    let accepts = in_a_file("0.jnl", |file, input| {
        let salt = input.get(SALT_OFFSET..).and_then(<[u8]>::first_chunk).unwrap_or(&[0; _]);
        erelong::fuzz::journals(file.parent().unwrap(), salt)
    });
    Target::sealed(seeds, seal, accepts)
}

pub fn seal_backup(mut rest: &mut [u8]) {
    let (mut length, mut chain) = (Some(BACKUP_HEADER_BYTES), 0);
    while let Some((content, checksum)) = length.and_then(|length| rest.split_off_mut(..length)?.split_last_chunk_mut())
    {
        chain = xxh3_64_with_seed(content, chain);
        *checksum = chain.to_le_bytes();
        length = length_at(rest, 1).map(|rows| 5 + rows + 8);
    }
}

pub fn backup() -> Target {
    let (header, mut rows) = samples::backup();
    rows.retain(|(.., value)| value.len() < 100);
    let seeds = rows.chunks(8).map(|rows| samples::unsealed_backup(&header, rows));
    Target::sealed(seeds, seal_backup, in_a_file("backup", |file, _| erelong::check_backup(file, |_, _| {}).is_ok()))
}

/// It needs no seal, since a record is parsed before its checksum is compared.
pub fn raft_log() -> Target {
    let log = samples::raft_log();
    let ends = (1..log.len().min(1500)).filter(|&end| erelong::fuzz::log_records(&log[..end]));
    Target::new(Vec::from_iter(ends.map(|end| &log[..end])), erelong::fuzz::log_records)
}

const LINK_KEY: [u8; 32] = [7; 32];
const FRAME_HEADER_BYTES: usize = 38;

pub fn link_frames() -> Target {
    let seal = |mut rest: &mut [u8]| {
        let mut place = 0_u64;
        while let Some(length) = length_at(rest, 0)
            && let Some(frame) = rest.split_off_mut(..FRAME_HEADER_BYTES + length + blake3::OUT_LEN)
            && let Some((content, signature)) = frame.split_last_chunk_mut()
        {
            place += 1;
            *signature = blake3::keyed_hash(&LINK_KEY, &[&place.to_le_bytes()[..], content].concat()).into();
        }
    };
    let frame = |kind: u8| [&[3, 0, 0, 0, kind][..], &[1; FRAME_HEADER_BYTES - 5], b"abc", &[0; 32]].concat();
    Target::sealed([frame(1), [frame(2), frame(3)].concat()], seal, |bytes| {
        erelong::fuzz::count_frames(LINK_KEY, bytes) > 0
    })
}
