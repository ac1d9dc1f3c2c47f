//! A page: the states of 64 consecutive messages in one row.
//!
//! Equal neighbours are stored as one run, so a page that was sent, leased and completed together takes a few dozen
//! bytes. Indexes point at pages rather than messages, which makes them up to 64 times smaller too.

use std::num::NonZeroU64;

use erelong_core::tables::{GroupId, KeyRole, LastError, Membership, Phase, Row, State, Timer, Turn, Weight};
use erelong_core::{Interval, Seq, Time};
use serde::{Deserialize, Serialize};

use super::Malformed;
use super::shelf::{SHELVES, shelf_of};

pub const SLOTS: usize = 64;

/// Six times, of up to ten bytes each, a group and some small fields.
const RUN_BYTES_MAX: usize = 112;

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

    /// Reads the map at the start of a page's row, and returns the rest.
    pub fn decode(row: &[u8]) -> Result<(Self, &[u8]), Malformed> {
        let (head, rest) = row.split_first_chunk().ok_or(Malformed("page"))?;
        let both = u128::from_le_bytes(*head);
        Ok((Self { starts: both as u64, stored: (both >> 64) as u64 }, rest))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    pub chunks: ChunkMap,
    pub states: [Option<State>; SLOTS],
}

/// What the indexes and counts know of a page.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// By shelf.
    pub counts: [u8; SHELVES],
    /// By timer.
    pub earliest: [Option<Time>; Timer::ALL.len()],
    pub assumed: Option<Time>,
}

impl Page {
    pub const EMPTY: Self = Self { chunks: ChunkMap { starts: 0, stored: 0 }, states: [None; SLOTS] };

    pub fn rows(&self, page: PageNumber) -> impl Iterator<Item = Row> {
        (seq_at(page, 0)..).zip(&self.states).filter_map(|(seq, state)| Some(Row { seq, state: (*state)? }))
    }

    /// The slots that hold a message.
    pub fn live(&self) -> u64 {
        self.states.iter().rev().fold(0, |mask, state| mask << 1 | u64::from(state.is_some()))
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        for state in self.states.iter().flatten() {
            summary.counts[shelf_of(state)] += 1;
            summary.assumed = summary.assumed.max(state.assumes());
            if let Some((timer, time)) = state.timer() {
                let earliest = &mut summary.earliest[timer as usize];
                *earliest = Some(earliest.map_or(time, |other| other.min(time)));
            }
        }
        summary
    }

    /// Writes the page's row into `row`, which it clears first.
    pub fn encode(&self, row: &mut Vec<u8>) {
        row.clear();
        row.extend(self.chunks.starts.to_le_bytes());
        row.extend(self.chunks.stored.to_le_bytes());
        let (mut base, mut scratch) = (0, [0; RUN_BYTES_MAX]);
        for run in self.states.chunk_by(PartialEq::eq) {
            let run = (run.len() as u8, run[0].map(|state| Packed::new(&state, &mut base)));
            row.extend_from_slice(postcard::to_slice(&run, &mut scratch).expect("a run fits"));
        }
    }

    pub fn decode(row: &[u8]) -> Result<Self, Malformed> {
        let (chunks, mut rest) = ChunkMap::decode(row)?;
        let mut page = Self { chunks, ..Self::EMPTY };
        let (mut free, mut base) = (&mut page.states[..], 0);
        while !free.is_empty() {
            let ((length, packed), after): ((u8, Option<Packed>), _) =
                postcard::take_from_bytes(rest).map_err(|_| Malformed("page"))?;
            let run = free.split_off_mut(..usize::from(length)).ok_or(Malformed("page"))?;
            run.fill(packed.map(|packed| packed.unpack(&mut base)));
            rest = after;
        }
        Ok(page)
    }
}

/// A state as stored. `created_at` counts from that of the run before and other times from it, in microseconds, so
/// that most are short varints.
#[derive(Serialize, Deserialize)]
struct Packed {
    created_at: i64,
    phase: PackedPhase,
    due: PackedDue,
    attempts: u32,
    holder: Option<[u8; 8]>,
    weight: u8,
    error: PackedError,
    key: PackedKey,
    expires_at: Option<i64>,
    group: Option<(PackedTurn, [u8; 12])>,
}

#[derive(Serialize, Deserialize)]
enum PackedPhase {
    Scheduled,
    Ready,
    Leased(i64, u64),
    Completed(i64),
    Dead(i64),
    Cancelled(i64),
    Held,
}

/// `visible_after`, and `asked_for` only where that differs.
#[derive(Serialize, Deserialize)]
enum PackedDue {
    AtOnce,
    AsAsked(i64),
    Moved(Option<i64>, Option<i64>),
}

#[derive(Serialize, Deserialize)]
enum PackedError {
    None,
    LeaseExpired,
    Text(u8),
    Expired,
}

#[derive(Serialize, Deserialize)]
enum PackedTurn {
    Outside,
    Behind,
    First,
    Holder,
}

#[derive(Serialize, Deserialize)]
enum PackedKey {
    None,
    Holds,
    Superseded,
}

impl Packed {
    fn new(state: &State, base: &mut i64) -> Self {
        let created_at = state.created_at.as_micros();
        let offset = |time: Time| time.as_micros() - created_at;
        Self {
            created_at: created_at - std::mem::replace(base, created_at),
            phase: match state.phase {
                Phase::Scheduled => PackedPhase::Scheduled,
                Phase::Ready => PackedPhase::Ready,
                Phase::Held => PackedPhase::Held,
                Phase::Leased { until, length } => PackedPhase::Leased(offset(until), length.as_micros()),
                Phase::Completed { at } => PackedPhase::Completed(offset(at)),
                Phase::Dead { at } => PackedPhase::Dead(offset(at)),
                Phase::Cancelled { at } => PackedPhase::Cancelled(offset(at)),
            },
            due: match (state.visible_after, state.asked_for) {
                (None, None) => PackedDue::AtOnce,
                (Some(time), Some(asked)) if time == asked => PackedDue::AsAsked(offset(time)),
                (time, asked) => PackedDue::Moved(time.map(offset), asked.map(offset)),
            },
            attempts: state.attempts,
            holder: state.holder.map(|nonce| nonce.get().to_le_bytes()),
            weight: state.weight.0,
            error: match state.error {
                LastError::None => PackedError::None,
                LastError::LeaseExpired => PackedError::LeaseExpired,
                LastError::Expired => PackedError::Expired,
                LastError::Text(weight) => PackedError::Text(weight.0),
            },
            key: match state.key {
                KeyRole::None => PackedKey::None,
                KeyRole::Holds => PackedKey::Holds,
                KeyRole::Superseded => PackedKey::Superseded,
            },
            expires_at: state.expires_at.map(offset),
            group: state.group.map(|Membership { id, turn }| {
                let turn = match turn {
                    Turn::Outside => PackedTurn::Outside,
                    Turn::Behind => PackedTurn::Behind,
                    Turn::First => PackedTurn::First,
                    Turn::Holder => PackedTurn::Holder,
                };
                (turn, id.0)
            }),
        }
    }

    fn unpack(self, base: &mut i64) -> State {
        *base = base.saturating_add(self.created_at);
        let time = |offset: i64| Time::from_micros(base.saturating_add(offset));
        let (visible_after, asked_for) = match self.due {
            PackedDue::AtOnce => (None, None),
            PackedDue::AsAsked(offset) => (Some(offset), Some(offset)),
            PackedDue::Moved(offset, asked) => (offset, asked),
        };
        State {
            created_at: time(0),
            phase: match self.phase {
                PackedPhase::Scheduled => Phase::Scheduled,
                PackedPhase::Ready => Phase::Ready,
                PackedPhase::Held => Phase::Held,
                PackedPhase::Leased(until, length) => {
                    Phase::Leased { until: time(until), length: Interval::from_micros(length) }
                }
                PackedPhase::Completed(at) => Phase::Completed { at: time(at) },
                PackedPhase::Dead(at) => Phase::Dead { at: time(at) },
                PackedPhase::Cancelled(at) => Phase::Cancelled { at: time(at) },
            },
            visible_after: visible_after.map(time),
            asked_for: asked_for.map(time),
            attempts: self.attempts,
            holder: self.holder.and_then(|nonce| NonZeroU64::new(u64::from_le_bytes(nonce))),
            weight: Weight(self.weight),
            error: match self.error {
                PackedError::None => LastError::None,
                PackedError::LeaseExpired => LastError::LeaseExpired,
                PackedError::Expired => LastError::Expired,
                PackedError::Text(weight) => LastError::Text(Weight(weight)),
            },
            key: match self.key {
                PackedKey::None => KeyRole::None,
                PackedKey::Holds => KeyRole::Holds,
                PackedKey::Superseded => KeyRole::Superseded,
            },
            expires_at: self.expires_at.map(time),
            group: self.group.map(|(turn, id)| Membership { id: GroupId(id), turn: Turn::ALL[turn as usize] }),
        }
    }
}
