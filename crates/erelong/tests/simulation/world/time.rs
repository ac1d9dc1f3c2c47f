//! True time. Each machine reads it off its own runtime's paused clock.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::{Instant, Sleep};

use crate::history::{MS, Micros};

/// Two seconds before an hour, when jobs move on to a new shard.
pub const START: Micros = 1_800_000_000_000 * MS - 2000 * MS;

thread_local! {
    /// What the running machine's steady clock showed at [`START`].
    static ORIGIN: Cell<Option<Instant>> = const { Cell::new(None) };
    /// Where the last turn ended.
    static REACHED: Cell<Micros> = const { Cell::new(START) };
}

pub fn now() -> Micros {
    ORIGIN.get().map_or(REACHED.get(), |origin| START + origin.elapsed().as_micros() as Micros)
}

pub fn duration(length: Micros) -> Duration {
    Duration::from_micros(length.max(0) as u64)
}

pub fn sleep(length: Micros) -> Sleep {
    tokio::time::sleep(duration(length))
}

pub fn sleep_until(instant: Micros) -> Sleep {
    sleep(instant - now())
}

pub fn end_turn(at: Micros) {
    REACHED.set(at);
}

pub(super) fn set_origin(origin: Option<Instant>) {
    ORIGIN.set(origin);
}
