//! The pauses between tries of a call that failed for now.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(10);
/// Short, because it is also how late a client notices that its server is back.
const LONGEST: Duration = Duration::from_millis(500);

/// Pauses that double, with jitter so that clients do not return all at once.
pub(crate) struct Pauses(Duration);

impl Pauses {
    pub fn new() -> Self {
        Self(FIRST)
    }

    pub fn next(&mut self) -> Duration {
        let pause = self.0.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.0 = LONGEST.min(self.0 * 2);
        pause
    }
}
