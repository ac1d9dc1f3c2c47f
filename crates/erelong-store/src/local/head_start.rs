//! Starting a round a little before a message is due, so that its sync is over by then.
//!
//! Such a round runs at the due time, and nothing of it is shown or answered until the clock has got there. So no
//! caller can tell it from a round that began at that instant and took no time.

use std::time::Duration;

use erelong_core::Time;

use crate::{Clock, host};

/// Other requests can be held up for this long.
const MAX: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct HeadStart {
    /// A moving average over the rounds that had a head start.
    usual_round: Duration,
    /// The time of the running round, while that is still to come.
    held_until: Option<Time>,
}

impl HeadStart {
    /// Twice the usual round, which also covers the time it takes to wake up. There is none on a clock that jumps.
    pub fn length(&self, clock: &Clock) -> Duration {
        if clock.jumps() { Duration::ZERO } else { (2 * self.usual_round).clamp(MAX / 8, MAX) }
    }

    /// The time at which to run a round that starts `now`, with something `due` that a caller waits for.
    pub fn round_time(&mut self, clock: &Clock, now: Time, due: Option<Time>) -> Time {
        self.held_until = due.filter(|&due| now < due && due <= now + self.length(clock).into());
        self.held_until.unwrap_or(now)
    }

    /// Whether the running round's answers must be held.
    pub fn is_ahead(&self) -> bool {
        self.held_until.is_some()
    }

    /// Waits until the round's time has come. The round `took` this long so far.
    pub fn sit_out(&mut self, clock: &Clock, took: Duration) {
        let Some(time) = self.held_until.take() else { return };
        self.usual_round = (7 * self.usual_round + took.min(MAX)) / 8;
        // A longer wait would mean that the clock was set back, which is no different from that happening just after.
        while let left = Duration::from(time.since(clock.outside_time()))
            && (Duration::from_nanos(1)..=MAX).contains(&left)
        {
            host::sleep(left);
        }
    }
}

#[cfg(test)]
mod tests {
    use erelong_core::Interval;

    use super::*;

    #[test]
    fn a_round_that_runs_ahead_is_held_until_its_time() {
        let (mut head_start, clock) = (HeadStart { usual_round: MAX, held_until: None }, Clock::System);
        let now = clock.outside_time();
        let due = now + MAX.into();

        assert_eq!(head_start.round_time(&clock, now, Some(due + Interval::from_micros(1))), now);
        assert_eq!(head_start.round_time(&Clock::Manual, now, Some(due)), now);
        assert_eq!(head_start.round_time(&clock, now, Some(due)), due);
        head_start.sit_out(&clock, Duration::ZERO);

        assert!(clock.outside_time() >= due);
    }
}
