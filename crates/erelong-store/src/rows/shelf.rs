//! How messages are counted and indexed: by status, with those that wait their turn in a group apart.

use erelong_core::tables::{Phase, State};
use erelong_core::{Counts, Status};

/// A status's number, or [`HELD`].
pub type Shelf = usize;

/// Only those that a lease can take.
pub const READY: Shelf = Status::Ready as Shelf;
pub const HELD: Shelf = Status::ALL.len();
pub const SHELVES: usize = HELD + 1;

#[inline]
pub fn shelf_of(state: &State) -> Shelf {
    if matches!(state.phase, Phase::Held) { HELD } else { state.status() as Shelf }
}

pub fn by_status([mut counts @ .., held]: [u64; SHELVES]) -> Counts {
    counts[READY] += held;
    counts.into()
}

pub fn shelves_of(statuses: &[Status]) -> impl Iterator<Item = Shelf> {
    statuses.iter().map(|&status| status as Shelf).chain(statuses.contains(&Status::Ready).then_some(HELD))
}
