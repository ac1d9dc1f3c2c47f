//! Reads one batch in fjall's framing, without keeping its rows.
//!
//! ```text
//! start  1, rows: u32, sequence number: u64
//! row    2, type: u8, compression: u8, keyspace: u64, key length: u16,
//!        value length: u32, stored length: u32, key, stored value
//! end    3, XXH3 of the rows: u64, "FJL" 3
//! ```

use std::io::{self, BufRead, ErrorKind};

use xxhash_rust::xxh3::Xxh3Default;

use super::witness::{WITNESS_KEY, Witness};
use crate::local::disk::Space;
use crate::local::disk::fields::{field_at, next};

const START_BYTES: usize = 13;
pub const ROW_HEADER_BYTES: usize = 21;
const END_BYTES: usize = 13;
/// Where the witness lies in a batch.
pub const WITNESS_OFFSET: u64 = (START_BYTES + ROW_HEADER_BYTES + WITNESS_KEY.len()) as u64;
/// More flushes and compactions than can finish between reading the floor and starting the batch.
const FLOOR_SLACK: u64 = 1 << 20;

/// What the scan needs to know of a sound batch.
pub struct Batch {
    pub bytes: u64,
    pub seqno: u64,
    pub witness: Witness,
    pub wrote: [bool; Space::ALL.len()],
    pub deleted_bodies: bool,
}

/// The batch at the reader's position, or `None` if no whole, sound batch of this store is there.
pub fn read(reader: &mut impl BufRead, salt: &[u8; 16]) -> io::Result<Option<Batch>> {
    match parse(reader, salt) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
        outcome => outcome,
    }
}

fn parse(reader: &mut impl BufRead, salt: &[u8; 16]) -> io::Result<Option<Batch>> {
    let start: [u8; START_BYTES] = next(reader)?;
    if start[0] != 1 {
        return Ok(None);
    }
    let rows = field_at(&start, 1).map_or(0, u32::from_le_bytes);
    let seqno = field_at(&start, 5).map_or(0, u64::from_le_bytes);

    let mut checksum = Xxh3Default::new();
    checksum.update(&next::<{ ROW_HEADER_BYTES + WITNESS_KEY.len() }>(reader)?);
    let witness = next(reader)?;
    checksum.update(&witness);
    let witness = Witness::decode(&witness);
    if rows == 0 || witness.salt != *salt || seqno.wrapping_sub(witness.floor) >= FLOOR_SLACK {
        return Ok(None);
    }

    let bytes = WITNESS_OFFSET + (Witness::BYTES + END_BYTES) as u64;
    let wrote = Space::ALL.map(|space| space == Space::Records);
    let mut batch = Batch { bytes, seqno, witness, wrote, deleted_bodies: false };
    for _ in 1..rows {
        let header: [u8; ROW_HEADER_BYTES] = next(reader)?;
        let keyspace = field_at(&header, 3).map_or(0, u64::from_le_bytes);
        let (2, Some(space)) = (header[0], Space::ALL.into_iter().find(|space| space.keyspace_id() == keyspace)) else {
            return Ok(None);
        };
        let length = u64::from(field_at(&header, 11).map_or(0, u16::from_le_bytes))
            + u64::from(field_at(&header, 17).map_or(0, u32::from_le_bytes));
        checksum.update(&header);
        hash_next(reader, length, &mut checksum)?;
        batch.bytes += ROW_HEADER_BYTES as u64 + length;
        batch.wrote[space as usize] = true;
        batch.deleted_bodies |= space == Space::Bodies && header[1] != 0;
    }

    let end: [u8; END_BYTES] = next(reader)?;
    let is_sound = end[0] == 3 && end[1..9] == checksum.digest().to_le_bytes() && end[9..] == *b"FJL\x03";
    Ok(is_sound.then_some(batch))
}

/// Hashes in place, so that a damaged length allocates nothing.
fn hash_next(reader: &mut impl BufRead, mut length: u64, checksum: &mut Xxh3Default) -> io::Result<()> {
    while length > 0 {
        let buffered = reader.fill_buf()?;
        if buffered.is_empty() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let count = length.min(buffered.len() as u64) as usize;
        checksum.update(&buffered[..count]);
        reader.consume(count);
        length -= count as u64;
    }
    Ok(())
}
