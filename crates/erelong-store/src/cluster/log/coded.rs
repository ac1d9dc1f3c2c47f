//! How raft-log writes our values.

use std::io::{self, ErrorKind, Read};

use raft_log::codeq::{Decode, Encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::cluster::types::encode;

/// Beyond this, memory follows the bytes that are there, and not the length that is claimed.
const PRESUMED_BYTES_MAX: usize = 1 << 20;

/// A length, its complement, and the value in postcard.
///
/// raft-log takes a record that runs past the end of the file for a torn one, and drops all from there on. The
/// complement keeps a damaged length from passing for that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Coded<T>(pub T);

impl<T: Serialize> Encode for Coded<T> {
    fn encode<W: io::Write>(&self, mut writer: W) -> io::Result<usize> {
        let bytes = encode(&self.0);
        let length = bytes.len() as u32;
        writer.write_all([length.to_le_bytes(), (!length).to_le_bytes()].as_flattened())?;
        writer.write_all(&bytes)?;
        Ok(8 + length as usize)
    }
}

impl<T: DeserializeOwned> Decode for Coded<T> {
    fn decode<R: Read>(mut reader: R) -> io::Result<Self> {
        let mut head = [[0; 4]; 2];
        reader.read_exact(head.as_flattened_mut())?;
        let [length, complement] = head.map(u32::from_le_bytes);
        if length != !complement {
            return Err(io::Error::new(ErrorKind::InvalidData, "a length fails its check"));
        }
        let mut bytes = Vec::with_capacity((length as usize).min(PRESUMED_BYTES_MAX));
        if reader.take(length.into()).read_to_end(&mut bytes)? < length as usize {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        postcard::from_bytes(&bytes).map(Self).map_err(|cause| io::Error::new(ErrorKind::InvalidData, cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file that has ended.
    struct End;

    impl Read for End {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            assert!(buffer.len() <= PRESUMED_BYTES_MAX, "{} bytes were set aside", buffer.len());
            Ok(0)
        }
    }

    #[test]
    fn a_length_of_four_gibibytes_takes_no_such_memory() {
        let head = [0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0];
        assert_eq!(Coded::<()>::decode(head.chain(End)).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    }
}
