//! The pauses between tries of a call that failed for now.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(10);
/// Short, because it is also how late a client notices that its server is back.
const LONGEST: Duration = Duration::from_millis(500);

/// Pauses that double, with jitter so that clients do not return all at once.
pub(crate) struct Pauses {
    next: Duration,
    longest: Duration,
}

impl Pauses {
    pub fn new() -> Self {
        Self::up_to(LONGEST)
    }

    pub fn up_to(longest: Duration) -> Self {
        Self { next: FIRST, longest }
    }

    pub fn next(&mut self) -> Duration {
        let pause = self.next.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.next = self.longest.min(self.next * 2);
        pause
    }
}
