//! The row that changes with every write to a queue.

use erelong_core::Seq;
use erelong_core::tables::Timetable;
use serde::{Deserialize, Serialize};

use super::Malformed;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub next_seq: Seq,
    /// By status.
    pub counts: [u64; 6],
    /// Its earliest times are also where scans of the timer rows start, past the tombstones of older ones.
    pub timetable: Timetable,
}

impl Tally {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a tally has a binary form")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        postcard::from_bytes(bytes).map_err(|_| Malformed("queue tally"))
    }
}
