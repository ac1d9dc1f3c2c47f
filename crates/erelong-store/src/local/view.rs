//! What readers see: the last commit.

use erelong_core::Time;

use super::disk::Snapshot;

#[derive(Clone)]
pub(crate) struct View {
    pub snapshot: Snapshot,
    /// The time, if the clock is manual.
    pub manual_time: Option<Time>,
    /// The time of the writer's last round.
    pub as_of: Time,
    pub next_chore: Option<Time>,
    /// When the first saga or schedule that is not blocked is due.
    pub first_due: Option<Time>,
    /// The bytes that may be written before sends are refused.
    pub headroom: u64,
}

impl View {
    /// Whether its counts and indexes are still right at `now`.
    pub fn holds_at(&self, now: Time) -> bool {
        self.as_of <= now && self.next_chore.is_none_or(|due| now < due)
    }
}
