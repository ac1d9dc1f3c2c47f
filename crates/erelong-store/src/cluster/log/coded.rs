//! How raft-log writes our values.

use std::io::{self, ErrorKind};

use raft_log::codeq::{Decode, Encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::cluster::types::encode;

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
    fn decode<R: io::Read>(mut reader: R) -> io::Result<Self> {
        let mut head = [[0; 4]; 2];
        reader.read_exact(head.as_flattened_mut())?;
        let [length, complement] = head.map(u32::from_le_bytes);
        if length != !complement {
            return Err(io::Error::new(ErrorKind::InvalidData, "a length fails its check"));
        }
        let mut bytes = vec![0; length as usize];
        reader.read_exact(&mut bytes)?;
        postcard::from_bytes(&bytes).map(Self).map_err(|cause| io::Error::new(ErrorKind::InvalidData, cause))
    }
}
