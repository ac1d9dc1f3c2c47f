//! How many messages to lease ahead of the handlers.

use std::time::Duration;

/// Enough work to cover a round trip to the store, and little enough that other workers do not miss it.
const HORIZON: Duration = Duration::from_millis(25);

/// An allowance that starts at nothing, at most doubles with each round of messages, and stays within what the
/// handlers get through in the horizon.
pub(super) struct Pace {
    /// How many messages the handlers take at once.
    capacity: usize,
    allowance_max: usize,
    allowance: usize,
    /// A moving mean of how long a handler takes.
    nanos_per_call: Option<f64>,
}

impl Pace {
    pub fn new(capacity: usize, allowance_max: usize) -> Self {
        Self { capacity, allowance_max, allowance: 0, nanos_per_call: None }
    }

    pub fn allowance(&self) -> usize {
        self.allowance
    }

    /// Notes that one call of the handler took this long for this many messages.
    pub fn handled(&mut self, messages: usize, took: Duration) {
        let nanos = took.as_secs_f64() * 1e9;
        let mean = self.nanos_per_call.map_or(nanos, |mean| mean + (nanos - mean) / 16.0);
        self.nanos_per_call = Some(mean);
        let within_horizon = self.capacity as f64 * HORIZON.as_secs_f64() * 1e9 / mean.max(1.0);
        self.allowance = (self.allowance + messages).min(within_horizon as usize).min(self.allowance_max);
    }

    /// Starts again from `messages`, since what is to come may not be like what went before.
    pub fn shrink_to(&mut self, messages: usize) {
        self.allowance = self.allowance.min(messages);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowance_after(calls: usize, took: Duration) -> usize {
        let mut pace = Pace::new(4, 2000);
        (0..calls).for_each(|_| pace.handled(1, took));
        pace.allowance()
    }

    #[test]
    fn the_allowance_is_earned_and_follows_the_handlers_speed() {
        assert_eq!(allowance_after(3, Duration::ZERO), 3);
        assert_eq!(allowance_after(5000, Duration::ZERO), 2000);
        assert_eq!(allowance_after(5000, Duration::from_millis(8)), 12);
        assert_eq!(allowance_after(5000, Duration::from_secs(1)), 0);
    }
}
