//! Fixed-width fields of binary records.

use std::io::{self, Read};

/// The `N` bytes at `offset`, if `bytes` reaches that far.
pub(super) fn field_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// The next `N` bytes.
pub(super) fn next<const N: usize>(reader: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes)?;
    Ok(bytes)
}
