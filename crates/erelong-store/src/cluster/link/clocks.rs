//! What one node knows of another's clocks.
//!
//! Expiry is written in the receiver's steady clock, which only counts up. So it holds however far wall clocks
//! disagree, and whichever way they jump. Wall clocks are compared only to warn.

use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// How far two nodes' wall clocks may disagree without a warning.
pub const CLOCK_TOLERANCE: Duration = Duration::from_millis(500);

/// By the real clock, since the machines of a simulation share it and each pauses a clock of its own.
static START: LazyLock<Instant> = LazyLock::new(|| std::time::Instant::now().into());

/// This process's steady clock, in microseconds.
pub(super) fn steady_now() -> i64 {
    steady(Instant::now())
}

pub(super) fn steady(instant: Instant) -> i64 {
    instant.duration_since(*START).as_micros() as i64
}

/// What each end of a connection says several times a second, in microseconds.
#[derive(Serialize, Deserialize)]
pub(super) struct Beat {
    steady: i64,
    wall: i64,
    /// The least that the receiver's steady clock could show when this was sent.
    yours_at_least: i64,
}

/// By how much a peer's clocks are ahead of ours.
pub(super) struct PeerClock {
    /// From the last thing heard, as if it had taken no time to arrive.
    steady_at_least: i64,
    steady: i64,
    wall: i64,
}

impl PeerClock {
    pub fn new(their_steady: i64, steady: i64) -> Self {
        Self { steady_at_least: their_steady - steady, steady: their_steady - steady, wall: 0 }
    }

    /// What the peer's steady clock shows when ours shows `steady`.
    pub fn theirs(&self, steady: i64) -> i64 {
        steady + self.steady
    }

    pub fn beat(&self, steady: i64, wall: i64) -> Beat {
        Beat { steady, wall, yours_at_least: steady + self.steady_at_least }
    }

    /// Learns from a beat, and returns by how much the peer's wall clock is ahead.
    ///
    /// A beat bounds each offset, the more loosely the longer it took. An estimate moves only as far as it must to
    /// stay in bounds, so a slow beat does not spoil it, and drift is followed.
    pub fn hear(&mut self, beat: &Beat, steady: i64, wall: i64) -> i64 {
        let delay_at_most = (steady - beat.yours_at_least).max(0);
        let within = |estimate: i64, least: i64| estimate.clamp(least, least + delay_at_most);
        self.steady_at_least = beat.steady - steady;
        self.steady = within(self.steady, self.steady_at_least);
        self.wall = within(self.wall, beat.wall - wall);
        self.wall
    }
}
