//! A page: the states of 64 consecutive messages in one row.
//!
//! Equal neighbours are stored as one run, so a page that was sent, leased and completed together takes a few dozen
//! bytes. Indexes point at pages rather than messages, which makes them up to 64 times smaller too.

use erelong_core::tables::{Row, State, Timer};
use erelong_core::{Seq, Time};

use super::Malformed;
use super::runs::{put_runs, take_runs};
use super::shelf::{SHELVES, shelf_of};

pub const SLOTS: usize = 64;

/// The embedded store splits a page of more runs than this into parts of a row each.
const WHOLE_RUNS_MAX: u8 = 16;
pub const PARTS: usize = 8;
pub const PART_SLOTS: usize = SLOTS / PARTS;

pub type PageNumber = u64;

pub fn page_of(seq: Seq) -> PageNumber {
    seq / SLOTS as u64
}

pub fn slot_of(seq: Seq) -> usize {
    (seq % SLOTS as u64) as usize
}

pub fn seq_at(page: PageNumber, slot: usize) -> Seq {
    page * SLOTS as u64 + slot as u64
}

/// The positions of the bits that are set, lowest first.
pub fn bits(mask: impl Into<u128>) -> impl Iterator<Item = usize> {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// Which chunk holds each slot's body. A chunk never reaches beyond its page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChunkMap {
    /// The slots at which a chunk starts.
    pub starts: u64,
    /// The slots whose bodies are in a chunk, which a removed message's may still be.
    pub stored: u64,
}

impl ChunkMap {
    /// All the slots in the chunk that holds `slot`.
    pub fn chunk_of(self, slot: usize) -> Result<u64, Malformed> {
        let up_to_slot = u64::MAX >> (SLOTS - 1 - slot);
        let start = (self.starts & up_to_slot).checked_ilog2().filter(|_| self.stored >> slot & 1 == 1);
        let later_starts = self.starts & !up_to_slot;
        let before_next_start = later_starts.wrapping_sub(1) & !later_starts;
        Ok(self.stored & before_next_start & u64::MAX << start.ok_or(Malformed("body"))?)
    }

    pub fn encode(self) -> [u8; 16] {
        (u128::from(self.stored) << 64 | u128::from(self.starts)).to_le_bytes()
    }

    /// Reads the map at the start of a page's row, and returns the rest.
    pub fn decode(row: &[u8]) -> Result<(Self, &[u8]), Malformed> {
        let (head, rest) = row.split_first_chunk().ok_or(Malformed("page"))?;
        let both = u128::from_le_bytes(*head);
        Ok((Self { starts: both as u64, stored: (both >> 64) as u64 }, rest))
    }
}

/// Only [`revise`](Self::revise) changes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    pub chunks: ChunkMap,
    pub states: [Option<State>; SLOTS],
    pub summary: Summary,
}

/// What the indexes and counts know of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    /// By shelf.
    pub counts: [u8; SHELVES],
    /// By timer.
    pub earliest: [Option<Time>; Timer::ALL.len()],
    pub assumed: Option<Time>,
    /// How many runs of equal states it has, not counting empty slots.
    runs: u8,
}

impl Summary {
    const EMPTY: Self = Self { counts: [0; _], earliest: [None; _], assumed: None, runs: 0 };

    pub(super) fn of(states: &[Option<State>; SLOTS]) -> Self {
        let mut summary = Self::EMPTY;
        for run in states.chunk_by(PartialEq::eq) {
            let Some(state) = &run[0] else { continue };
            summary.runs += 1;
            summary.counts[shelf_of(state)] += run.len() as u8;
            summary.assumed = summary.assumed.max(state.assumes());
            if let Some((timer, time)) = state.timer() {
                let earliest = &mut summary.earliest[timer as usize];
                *earliest = Some(earliest.map_or(time, |other| other.min(time)));
            }
        }
        summary
    }
}

impl Page {
    pub const EMPTY: Self =
        Self { chunks: ChunkMap { starts: 0, stored: 0 }, states: [None; SLOTS], summary: Summary::EMPTY };

    pub fn rows(&self, page: PageNumber) -> impl Iterator<Item = Row> {
        self.rows_where(page, |_| true)
    }

    /// Copies only the states that match, which may be one in 64.
    pub fn rows_where(&self, page: PageNumber, is_match: impl Fn(&State) -> bool) -> impl Iterator<Item = Row> {
        let row = move |(seq, state): (_, &Option<State>)| {
            Some(Row { seq, state: *state.as_ref().filter(|it| is_match(it))? })
        };
        (seq_at(page, 0)..).zip(&self.states).filter_map(row)
    }

    /// The slots that hold a message.
    pub fn live(&self) -> u64 {
        self.states.iter().rev().fold(0, |mask, state| mask << 1 | u64::from(state.is_some()))
    }

    /// Whether the embedded store has it in parts.
    pub fn is_split(&self) -> bool {
        self.summary.runs > WHOLE_RUNS_MAX
    }

    /// Writes the whole page into `row`, which it clears first.
    pub fn encode(&self, row: &mut Vec<u8>) {
        row.clear();
        row.extend(self.chunks.encode());
        put_runs(&self.states, row);
    }

    /// The same for one of its parts.
    pub fn encode_part(&self, part: usize, row: &mut Vec<u8>) {
        row.clear();
        put_runs(&self.states[part * PART_SLOTS..][..PART_SLOTS], row);
    }

    #[cfg(any(feature = "postgres", feature = "fuzz"))]
    pub fn decode(row: &[u8]) -> Result<Self, Malformed> {
        let (chunks, runs) = ChunkMap::decode(row)?;
        Self::assemble(chunks, &[runs])
    }

    /// From the runs of equal parts, or of the whole.
    pub fn assemble(chunks: ChunkMap, parts: &[impl AsRef<[u8]>]) -> Result<Self, Malformed> {
        let mut page = Self { chunks, ..Self::EMPTY };
        for (states, runs) in page.states.chunks_mut(SLOTS / parts.len()).zip(parts) {
            take_runs(runs.as_ref(), states)?;
        }
        page.summary = Summary::of(&page.states);
        Ok(page)
    }
}
