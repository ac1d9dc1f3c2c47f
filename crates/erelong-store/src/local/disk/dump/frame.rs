//! The bytes of a dump. Numbers are little-endian.
//!
//! ```text
//! header   "ERELONGB", the store's magic, format epoch: u32, reader contract: u32, version: u32, checksum: u64
//! frame    space: u8, length: u32, rows, checksum: u64
//! row      key length: u16, value length: u32, key, value
//! trailer  a frame for space 255 that holds the number of rows: u64
//! ```

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::DumpError;
use crate::local::disk::directory::FORMAT;
use crate::local::disk::fields::field_at;

pub const MAGIC: [u8; 8] = *b"ERELONGB";
const VERSION: u32 = 1;
pub const HEADER_BYTES: usize = 36;
/// The space and the length.
pub const PREFIX_BYTES: usize = 5;
pub const CHECKSUM_BYTES: usize = 8;
pub const TRAILER: u8 = 0xFF;
/// A frame ends before the row that would take it past this, unless that row is its first.
pub const FRAME_BYTES: usize = 1 << 20;
/// Well above the largest row, which is the receipt of a request of 16 MiB.
pub const FRAME_BYTES_MAX: usize = 64 << 20;

/// The last checksum. It seeds the next, so no frame can be dropped, repeated or moved.
pub struct Chain(u64);

impl Chain {
    /// Fills in the length of a frame from [`begin`], and appends its checksum.
    pub fn seal(&mut self, mut frame: Vec<u8>) -> Vec<u8> {
        let length = (frame.len() - PREFIX_BYTES) as u32;
        frame[1..PREFIX_BYTES].copy_from_slice(&length.to_le_bytes());
        frame.extend(self.advance(&frame));
        frame
    }

    /// Stands for every byte so far.
    pub fn digest(&self) -> u64 {
        self.0
    }

    /// What comes before the checksum, if that matches.
    pub fn open<'a>(&mut self, sealed: &'a [u8]) -> Option<&'a [u8]> {
        let (content, checksum) = sealed.split_last_chunk()?;
        (self.advance(content) == *checksum).then_some(content)
    }

    fn advance(&mut self, content: &[u8]) -> [u8; CHECKSUM_BYTES] {
        self.0 = xxh3_64_with_seed(content, self.0);
        self.0.to_le_bytes()
    }
}

pub fn header() -> (Vec<u8>, Chain) {
    let mut header = [MAGIC, FORMAT.magic].concat();
    header.extend([FORMAT.epoch, FORMAT.reader_contract, VERSION].into_iter().flat_map(u32::to_le_bytes));
    let mut chain = Chain(0);
    header.extend(chain.advance(&header));
    (header, chain)
}

/// Checks a header, or what there is of one.
pub fn check_header(header: &[u8]) -> Result<Chain, DumpError> {
    if !header.starts_with(&[MAGIC, FORMAT.magic].concat()) {
        return Err(DumpError::Foreign);
    }
    // Another format may have another length and checksum, so these come first.
    for (field, offset, known) in
        [("format epoch", 16, FORMAT.epoch), ("reader contract", 20, FORMAT.reader_contract), ("version", 24, VERSION)]
    {
        let found = field_at(header, offset).map_or(0, u32::from_le_bytes);
        if found != known {
            return Err(DumpError::Format { field, found, known });
        }
    }
    let mut chain = Chain(0);
    match chain.open(header) {
        Some(_) => Ok(chain),
        None => Err(DumpError::Damaged { offset: 0, cause: "the checksum of its header does not match" }),
    }
}

pub fn begin(space: u8, capacity: usize) -> Vec<u8> {
    let mut frame = Vec::with_capacity(PREFIX_BYTES + capacity + 2 * CHECKSUM_BYTES);
    frame.extend([space, 0, 0, 0, 0]);
    frame
}

/// Gives `write` the bytes of a row, piece by piece.
pub fn row_parts(key: &[u8], value: &[u8], write: impl FnMut(&[u8])) {
    let (key_length, value_length) = ((key.len() as u16).to_le_bytes(), (value.len() as u32).to_le_bytes());
    [&key_length[..], &value_length, key, value].into_iter().for_each(write);
}

/// Takes the first key and value off `rows`.
pub fn take_row<'a>(rows: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let lengths = rows.split_off(..6)?;
    let key = rows.split_off(..usize::from(u16::from_le_bytes(field_at(lengths, 0)?)))?;
    Some((key, rows.split_off(..u32::from_le_bytes(field_at(lengths, 2)?) as usize)?))
}
