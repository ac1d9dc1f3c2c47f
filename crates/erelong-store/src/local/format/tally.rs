//! The row that changes with every write to a queue.

use erelong_core::tables::Timetable;
use erelong_core::{Counts, Seq};
use serde::{Deserialize, Serialize};

use crate::rows::Malformed;
use crate::rows::shelf::{self, SHELVES};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub next_seq: Seq,
    /// By shelf.
    pub counts: [u64; SHELVES],
    /// Its earliest times are also where scans of the timer rows start, past the tombstones of older ones.
    pub timetable: Timetable,
}

impl Tally {
    pub fn by_status(&self) -> Counts {
        shelf::by_status(self.counts)
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_vec(self).expect("a tally has a binary form")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        postcard::from_bytes(bytes).map_err(|_| Malformed("queue tally"))
    }
}
