//! States as bytes. Equal neighbours are stored as one run.

use std::num::NonZeroU64;

use erelong_core::tables::{GroupId, KeyRole, LastError, Membership, Phase, State, Turn, Weight};
use erelong_core::{Interval, Time};
use serde::{Deserialize, Serialize};

use super::Malformed;

/// Six times, of up to ten bytes each, a group and some small fields.
const RUN_BYTES_MAX: usize = 112;

/// Appends the runs that cover `states`.
pub fn put_runs(states: &[Option<State>], row: &mut Vec<u8>) {
    let (mut base, mut scratch) = (0, [0; RUN_BYTES_MAX]);
    for run in states.chunk_by(PartialEq::eq) {
        let run = (run.len() as u8, run[0].as_ref().map(|state| Packed::new(state, &mut base)));
        row.extend_from_slice(postcard::to_slice(&run, &mut scratch).expect("a run fits"));
    }
}

/// Fills `free` from the runs that cover it.
pub fn take_runs(mut runs: &[u8], mut free: &mut [Option<State>]) -> Result<(), Malformed> {
    let mut base = 0;
    while !free.is_empty() {
        let ((length, packed), rest): ((u8, Option<Packed>), _) =
            postcard::take_from_bytes(runs).map_err(|_| Malformed("page"))?;
        let run = free.split_off_mut(..usize::from(length)).ok_or(Malformed("page"))?;
        run.fill(packed.map(|packed| packed.unpack(&mut base)));
        runs = rest;
    }
    Ok(())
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
